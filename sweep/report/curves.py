"""Figures with a panel for each probe set: dimensions, DET, CMC and score distributions."""

from collections.abc import Callable, Sequence
from math import ceil
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from sweep.report.names import method_label, metric_label
from sweep.report.queries import Singles, Variant, first_of_each
from sweep.report.style import COLOURS, WIDTH, label
from sweep.storage.summary import Winner

STRATEGY_LINES = {"mean": (0, (4, 1.5)), "weighted": (0, (1, 1.2))}
MARKERS = "os^Dv"
MOST_MARKERS = 25
DET_TICKS = (1e-6, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
deviate = np.vectorize(NormalDist().inv_cdf, otypes=[float])


class Curves:
    """Draws some probe sets side by side, with one colour for each method throughout."""

    def __init__(self, singles: Singles, probe_sets: Sequence[str]) -> None:
        self.singles, self.probe_sets = singles, probe_sets
        self.outcomes = singles.answer.probe_sets
        methods = dict.fromkeys(variant.method for variant in singles.variants)
        self.colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(methods)}

    def against_dimension(self, metric: str) -> Figure:
        singles = self.singles
        variants = [v for v in singles.variants if v.matcher]
        matchers = list(dict.fromkeys(variant.matcher for variant in variants))

        def draw(axes: Axes, name: str) -> None:
            best = first_of_each(singles.ranked[name], lambda row: (Variant.of(row), row["dim"]))
            largest = []
            for variant in variants:
                points = sorted((d, r[metric]) for (v, d), r in best.items() if v == variant and d)
                if not points:
                    continue
                dims, values = np.array(points, dtype=float).T
                largest.append(dims[-1])
                strategy = "" if variant.strategy == "concat" else f", {variant.strategy}"
                marker = MARKERS[matchers.index(variant.matcher) % len(MARKERS)]
                is_sparse = len(dims) <= (1 if strategy else MOST_MARKERS)  # dots hide dashes
                is_marked = is_sparse or len(matchers) > 1
                axes.plot(
                    dims,
                    100 * values,
                    color=self.colours[variant.method],
                    linestyle=STRATEGY_LINES.get(variant.strategy or "", "-"),
                    marker=marker if is_marked else "",
                    markersize=2.5 if len(matchers) == 1 else 4,
                    markevery=ceil(len(dims) / MOST_MARKERS),
                    label=label(singles.label(variant)) + strategy,
                )
            for winner in self.outcomes[name].winners:
                if winner.config.get("dim") and (value := winner.metrics[metric]) is not None:
                    colour = self.colours[winner.name]
                    axes.plot(
                        winner.config["dim"],
                        100 * value,
                        "*",
                        ms=9,
                        mec="k",
                        mew=0.5,
                        c=colour,
                        zorder=3,
                    )
            if max(largest) > 4 * min(largest):  # ten columns beside hundreds of components
                axes.set_xscale("log")
                axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
                axes.xaxis.set_major_formatter("{x:g}")
            else:
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            _within_percent(axes)

        return self._panels(draw, "Dimension", f"{metric_label(metric)} (%)")

    def det(self) -> Figure:
        def draw(axes: Axes, name: str) -> None:
            outcome = self.outcomes[name]
            least = 0.5 / (outcome.n_genuine * self.singles.answer.repeats)
            for winner in self._winners(name):
                fnmr = np.clip(winner.det, 1e-12, 1 - 1e-12)  # 0 and 1 lie beyond any axis
                axes.plot(deviate(outcome.det_fmr), deviate(fnmr), **self._line(winner))
            highest = max(winner.det[0] for winner in outcome.winners)
            ranges = (
                (min(outcome.det_fmr[0], 0.05), 0.85),
                (min(least, 0.01), min(max(highest + 0.05, 0.55), 0.97)),
            )
            for axis, (low, high) in zip((axes.xaxis, axes.yaxis), ranges, strict=True):
                ticks = [tick for tick in DET_TICKS if low <= tick <= high]
                axis.set_ticks(deviate(ticks), [f"{100 * tick:g}" for tick in ticks])
            axes.set(xlim=deviate(ranges[0]), ylim=deviate(ranges[1]))
            axes.axline((0, 0), slope=1, color="#aaaaaa", linewidth=0.5, zorder=1)
            if not any(winner.det[1] for winner in outcome.winners):
                _say(axes, "No errors in this range")

        return self._panels(draw, "FMR (%)", "FNMR (%)")

    def cmc(self) -> Figure:
        def draw(axes: Axes, name: str) -> None:
            for winner in self._winners(name):
                rates = 100 * np.array(winner.cmc)
                axes.plot(np.arange(1, len(rates) + 1), rates, **self._line(winner))
            if not len(rates):
                return _say(axes, "No ranks")
            axes.set_xscale("log")
            steps = (1, 2, 5) if len(rates) < 200 else (1,)
            axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
            axes.xaxis.set_major_formatter("{x:g}")
            axes.set_xlim(1, max(len(rates), 2))
            _within_percent(axes)

        return self._panels(draw, "Rank", "Identification rate (%)")

    def distributions(self) -> Figure:
        def draw(axes: Axes, name: str) -> None:
            winner = self.outcomes[name].overall
            for kind, colour in (("impostor", COLOURS[5]), ("genuine", COLOURS[0])):
                shares, edges = 100 * np.array(winner.histogram[kind]), winner.histogram["edges"]
                axes.stairs(
                    shares,
                    edges,
                    fill=True,
                    fc=(colour, 0.4),
                    ec=colour,
                    lw=0.7,
                    label=kind.capitalize(),
                )
            if self.singles.answer.repeats == 1:  # a mean threshold fits no one repeat's scores
                threshold = "EER threshold" + " of dev" * (len(self.singles.answer.parts) > 1)
                axes.axvline(
                    winner.chosen_on["eer_threshold"] or 0, c="k", ls="--", lw=0.7, label=threshold
                )
            axes.locator_params(nbins=5, steps=[1, 2, 5, 10])

        return self._panels(draw, "Score", "Share of the class (%)")

    def _winners(self, probe_set: str) -> list[Winner]:
        """In the experiment's order, so that every legend reads the same."""
        places = {method: place for place, method in enumerate(self.colours)}
        return sorted(
            self.outcomes[probe_set].winners, key=lambda w: places.get(w.name, len(places))
        )

    def _line(self, winner: Winner) -> dict[str, Any]:
        if winner.kind == "single":
            return {"color": self.colours[winner.name], "label": label(method_label(winner.name))}
        if winner.kind == "fusion":
            return {"color": "k", "linewidth": 1.5, "label": "Fusion", "zorder": 3}
        return {"color": "#777777", "linestyle": "--", "linewidth": 0.9, "label": "Logistic"}

    def _panels(self, draw: Callable[[Axes, str], None], x: str, y: str) -> Figure:
        """The legend takes a spare cell of the grid, or else a strip on the right."""
        count = len(self.probe_sets)
        columns = 2 if count == 4 else min(count, 3)
        rows = ceil(count / columns)
        figure = Figure((4.9, 2.9) if count == 1 else (WIDTH, 0.2 + 2.15 * rows))
        grid = figure.add_gridspec(rows, columns)
        lines: dict[str, Any] = {}
        for place, name in enumerate(self.probe_sets):
            axes = figure.add_subplot(grid[place])
            draw(axes, name)
            axes.set_title("" if list(self.outcomes) == ["probes"] else label(name))
            axes.set_xlabel(x if place + columns >= count else "")
            axes.set_ylabel("" if place % columns else y)
            for artist in (*axes.patches, *axes.lines):
                if not str(artist.get_label()).startswith("_child"):
                    lines.setdefault(str(artist.get_label()), artist)
        names = list(lines)
        entries = [lines[name] for name in names], names
        if len(names) > 10 or count in (3, 6):
            figure.set_figheight(figure.get_figheight() + 0.2 * ceil(len(names) / 3))
            figure.legend(*entries, loc="outside lower center", ncols=3 if count == 1 else 4)
        elif count < rows * columns:
            spare = figure.add_subplot(grid[count])
            spare.set_axis_off()
            spare.legend(*entries, loc="center").set_in_layout(False)
        else:
            figure.legend(*entries, loc="outside right center")
        return figure


def _within_percent(axes: Axes) -> None:
    low, high = axes.get_ylim()
    margin = 0.04 * (min(high, 100) - max(low, 0))
    axes.set_ylim(max(low, -margin), min(high, 100 + margin))
    axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", backgroundcolor="w")

"""Figures with a panel for each case: dimensions, sizes, DET, CMC, open set and scores."""

from collections.abc import Callable, Sequence
from math import ceil
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from sweep.protocol.settings import ONLY_PROBE_SET
from sweep.report.names import method_label, metric_label
from sweep.report.panels import panel_figure
from sweep.report.paper_tables import winners_by_size
from sweep.report.singles import Singles, Variant
from sweep.report.style import COLOURS, label
from sweep.report.winner_tables import winner_label
from sweep.storage.configs import Config
from sweep.storage.ranking import Row
from sweep.storage.summary import BASELINE, Winner

DASHES = "-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 3)), (0, (8, 2))
MARKERS = "os^DvP"
MOST_MARKERS = 25
DET_TICKS = (1e-6, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
deviate = np.vectorize(NormalDist().inv_cdf, otypes=[float])


class Curves:
    """Draws some cases side by side, with one colour for each method throughout."""

    def __init__(self, singles: Singles, names: Sequence[str]) -> None:
        self.singles, self.names = singles, names
        self.outcomes = singles.answer.probe_sets
        self.colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(singles.methods)}

    def against_dimension(self, metric: str) -> Figure:
        """The metric on eval at each dimension. A method without one is a level line."""
        singles = self.singles
        line_of, styles = self._dimension_lines()

        def draw(axes: Axes, name: str) -> None:
            best = singles.best(name, lambda row: (line_of[row["config_id"]], row["dim"]))
            points: dict[str, list[tuple[int | None, float]]] = {line: [] for line in styles}
            for (line, dim), row in best.items():
                if row[metric] is not None:
                    points[line].append((dim, 100 * row[metric]))
            largest = []
            for line, own in points.items():
                if own and own[0][0] is None:
                    axes.axhline(own[0][1], **styles[line]).set(marker="", linewidth=0.8)
                elif own:
                    dims, values = np.array(sorted(own)).T
                    largest.append(dims[-1])
                    every = ceil(len(dims) / MOST_MARKERS)
                    (drawn,) = axes.plot(dims, values, markevery=every, **styles[line])
                    if len(dims) == 1:
                        drawn.set_marker(styles[line]["marker"] or "o")
            # A mean of the folds' own winners belongs to no one dimension.
            for winner in () if singles.answer.chooses_each_repeat else self.outcomes[name].winners:
                dim, value = winner.config.get("dim"), winner.metrics[metric]
                if dim and value is not None:
                    colour = self.colours[winner.name]
                    axes.plot(dim, 100 * value, "*", ms=9, mec="k", mew=0.5, c=colour, zorder=3)
            if largest and max(largest) > 4 * min(largest):  # ten columns, hundreds of components
                _logarithmic(axes, (1, 3))
            else:
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            _within_percent(axes)

        return self._panels(draw, "Dimension", f"{metric_label(metric)} (%)")

    def _dimension_lines(self) -> tuple[dict[str, str], dict[str, dict[str, Any]]]:
        """Each configuration's line, and each line's style.

        A method has a line for each chain of features or, where there is only one, for each
        matcher and strategy. Both at once would be too many to read.
        """
        singles = self.singles
        chains = list(singles.record.experiment.get("features", ()))
        matchers = list(dict.fromkeys(variant.matcher for variant in singles.variants))

        def line(row: Row) -> tuple[int, int, int, str]:
            """Its method, marker and dashes, by number, and its name."""
            method = singles.methods.index(row["method"])
            if singles.has_several_features and row["features"]:
                name = f"{label(method_label(row['method']))}, {label(row['features'])}"
                return method, 0, chains.index(row["features"]), name
            dashes = ["concat", "mean", "weighted"].index(row["strategy"] or "concat")
            name = label(singles.label(Variant.of(row))) + (
                f", {row['strategy']}" if dashes else ""
            )
            return method, matchers.index(row["matcher"]), dashes, name

        lines = {row["config_id"]: line(row) for row in singles.rows}
        has_markers = any(marker for _, marker, _, _ in lines.values())
        styles = {
            name: {
                "color": self.colours[singles.methods[method]],
                "linestyle": DASHES[dashes % len(DASHES)],
                "marker": MARKERS[marker % len(MARKERS)] if has_markers else "",
                "markersize": 3,
                "label": name,
            }
            for method, marker, dashes, name in sorted(set(lines.values()))
        }
        return {config_id: own[-1] for config_id, own in lines.items()}, styles

    def against_size(self, metric: str) -> Figure:
        """The winners' metric at each enrolment size. `names` must be probe sets, not cases."""

        def draw(axes: Axes, probe_set: str) -> None:
            for by_size in winners_by_size(self.singles, probe_set).values():
                rates = np.array([w.metrics[metric] for w in by_size.values()], float)
                spread = np.array([w.spread.get(metric) for w in by_size.values()], float)
                line = self._style(next(iter(by_size.values())))
                sizes = np.array(list(by_size))
                axes.plot(sizes, 100 * rates, marker="o", **line)
                ends = 100 * (rates - spread), 100 * (rates + spread)
                axes.fill_between(sizes, *ends, color=line["color"], alpha=0.1, linewidth=0)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
            _within_percent(axes)

        return self._panels(draw, "Images enrolled", f"{metric_label(metric)} (%)")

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
            if not (count := len(self.outcomes[name].overall.cmc)):
                return _say(axes, "No ranks")
            for winner in self._winners(name):
                axes.plot(np.arange(1, count + 1), 100 * np.array(winner.cmc), **self._line(winner))
            _logarithmic(axes, (1, 2, 5) if count < 200 else (1,))
            axes.set_xlim(1, max(count, 2))
            _within_percent(axes)

        return self._panels(draw, "Rank", "Identification rate (%)")

    def open_set(self) -> Figure:
        def draw(axes: Axes, name: str) -> None:
            if not len(fpir := 100 * np.array(self.outcomes[name].open_set_fpir)):
                return _say(axes, "Everyone is enrolled")
            for winner in self._winners(name):
                axes.plot(fpir, 100 * np.array(winner.open_set), **self._line(winner))
            _logarithmic(axes, (1, 3) if fpir[0] > 0.1 else (1,))
            _within_percent(axes)

        return self._panels(draw, "FPIR (%)", "FNIR (%)")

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
                # Results of format 1 have no `thresholds`.
                [threshold] = winner.thresholds.get("eer", [winner.chosen_on["eer_threshold"]])
                title = "EER threshold" + " of dev" * (len(self.singles.answer.parts) > 1)
                axes.axvline(threshold or 0, c="k", ls="--", lw=0.7, label=title)
            axes.locator_params(nbins=5, steps=[1, 2, 5, 10])

        return self._panels(draw, "Score", "Share of the class (%)")

    def _winners(self, probe_set: str) -> list[Winner]:
        """In the experiment's order, so that every legend reads the same."""
        places = {method: place for place, method in enumerate(self.colours)}
        return sorted(
            self.outcomes[probe_set].winners, key=lambda w: places.get(w.name, len(places))
        )

    def _line(self, winner: Winner) -> dict[str, Any]:
        """A winner's style, labelled with any features, pooling and norm that all panels share."""
        style = self._style(winner)
        if winner.kind != "single":
            return style
        but = "dim", "strategy", "matcher", "kernel", "c", "params"
        details, *others = {
            ", ".join(self.singles.details(Config.of(config), but))
            for name in self.names
            for own in self.outcomes[name].winners
            if own.name == winner.name
            for config in own.configs or [own.config]
        }
        return (
            style | {"label": f"{style['label']}, {label(details)}"}
            if details and not others
            else style
        )

    def _style(self, winner: Winner) -> dict[str, Any]:
        name = label(winner_label(winner))
        if winner.kind == "single":
            rounds = self.singles.methods.index(winner.name) // len(COLOURS)  # colours recur
            dashes = DASHES[rounds % len(DASHES)]
            return {"color": self.colours[winner.name], "linestyle": dashes, "label": name}
        if winner.kind == "fusion":
            return {"color": "k", "linewidth": 1.5, "label": name, "zorder": 3}
        dashes = DASHES[1 if winner.name == BASELINE else 3 if winner.kind == "overall" else 2]
        return {"color": "#777777", "linestyle": dashes, "linewidth": 0.9, "label": name}

    def _panels(self, draw: Callable[[Axes, str], None], x: str, y: str) -> Figure:
        titles = {name: name for name in self.names}
        if self.singles.record.probe_sets == [ONLY_PROBE_SET]:  # only the enrolment size, if any
            titles = {name: name.partition(", ")[2] for name in self.names}
        return panel_figure(titles, draw, x, y)


def _logarithmic(axes: Axes, steps: tuple[int, ...]) -> None:
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


def _within_percent(axes: Axes) -> None:
    low, high = axes.get_ylim()
    margin = 0.04 * (min(high, 100) - max(low, 0))
    axes.set_ylim(max(low, -margin), min(high, 100 + margin))
    axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", backgroundcolor="w")

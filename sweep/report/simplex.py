"""A metric over the fusion weights: a curve, a triangle, slices, or each member's profile."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Polygon

from sweep.arrays import Floats
from sweep.metrics.names import higher_is_better
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import WEIGHT_LETTERS, metric_label, printable
from sweep.report.style import COLOURS, WIDTH
from sweep.storage.configs import Config
from sweep.storage.ranking import Row

CORNERS = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])  # where alpha, beta and gamma are 1
_ANGLES = np.radians(np.arange(30, 390, 60))
HEXAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 3**0.5  # tiles a unit lattice
SLICES = 4
KEY_LINE, KEY_CHARACTER = 0.16, 0.072  # inches
MOST_VECTOR_CELLS = 1500
STAR: dict[str, Any] = {
    "marker": "*",
    "ms": 12,
    "mfc": "w",
    "mec": "k",
    "mew": 0.8,
    "ls": "",
    "clip_on": False,
    "zorder": 5,
}


def simplex_figure(rows: Sequence[Row], marked: Row, metric: str = "eer") -> Figure:
    """Draw `simplex_rows` in each part, with a star at the weights of the fusion `marked`.

    Members are letters in the drawing and have their titles below it, where any length fits.
    """
    names = [name for name in WEIGHT_NAMES if name in marked]
    table = np.array([[row[column] for column in (*names, metric)] for row in rows], dtype=float)
    parts = np.array([row["part"] for row in rows])
    surface = _Surface(
        {part: table[parts == part, :-1] for part in sorted(set(parts))},
        {part: 100 * table[parts == part, -1] for part in sorted(set(parts))},
        np.array([marked[name] for name in names]),
        [Config.of(marked, f"{name}_").title() for name in names],
        metric,
    )
    return {2: _curves, 3: _triangles, 4: _triangles}.get(len(names), _profiles)(surface)


@dataclass(frozen=True)
class _Surface:
    """The dictionaries go by part, dev first. All parts have the same weights in one order."""

    weights: dict[str, Floats]
    values: dict[str, Floats]
    star: Floats
    members: list[str]
    metric: str

    @property
    def title(self) -> str:
        return f"{metric_label(self.metric)} (%)"

    def figure(self, width: float, height: float) -> tuple[Figure, SubFigure]:
        """A figure that ends with the key to the letters, and the room above that key."""
        lines = [
            line
            for letter, member in zip(WEIGHT_LETTERS, self.members, strict=False)
            for line in textwrap.wrap(
                f"{letter}: {printable(member)}",
                int(width / KEY_CHARACTER),
                subsequent_indent="    ",
            )
        ]
        key_height = 0.12 + KEY_LINE * len(lines)
        figure = Figure((width, height + key_height))
        drawing = figure.add_subfigure(
            figure.add_gridspec(2, height_ratios=[height, key_height])[0]
        )
        left = max(0.1, (width - 0.8 * KEY_CHARACTER * max(map(len, lines))) / 2)
        for above, line in enumerate(reversed(lines)):
            figure.text(left / width, (0.08 + above * KEY_LINE) / (height + key_height), line)
        return figure, drawing

    def colours(self, values: Sequence[Floats]) -> dict[str, Any]:
        known = np.ma.masked_invalid(np.concatenate(values, axis=None)).compressed()
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        return {
            "norm": Normalize(low, high if high > low else low + 1),
            "cmap": "viridis" if higher_is_better(self.metric) else "viridis_r",
        }

    def add_scale(self, drawing: SubFigure, width: float, cells: Any) -> None:
        scale = drawing.add_axes((1 - 0.7 / width, 0.17, 0.1 / width, 0.72))
        drawing.colorbar(cells, scale, label=self.title)


def _curves(surface: _Surface) -> Figure:
    figure, drawing = surface.figure(4.9, 2.6)
    axes = drawing.add_axes((0.12, 0.18, 0.85, 0.7))
    first, second = WEIGHT_LETTERS[0], WEIGHT_LETTERS[1]
    axes.set(xlabel=f"{first}   ({second} has the rest)", ylabel=surface.title)
    for colour, (part, values) in zip(COLOURS, surface.values.items(), strict=False):
        alpha, star = surface.weights[part][:, 0], surface.star[0]
        axes.plot(alpha, values, color=colour, marker="o" if len(alpha) <= 51 else "", label=part)
        axes.plot(star, values[alpha == star], **STAR)
    if len(surface.values) > 1:
        drawing.legend(loc="upper center", ncols=2, borderaxespad=0)
    return figure


def _triangles(surface: _Surface) -> Figure:
    """A triangle for each part or, with four members, for each part and some values of delta."""
    star, parts = surface.star, list(surface.values)
    is_sliced, weights = len(star) == 4, surface.weights[parts[0]]
    deltas = weights[:, 3] if is_sliced else np.zeros(len(weights))
    slices = _slices(np.unique(deltas), star[3]) if is_sliced else [0.0]
    shape = (len(parts), len(slices)) if is_sliced else (1, len(parts))
    width, height = (WIDTH, 0.1 + 1.65 * shape[0]) if is_sliced else (0.9 + 2.9 * shape[1], 2.7)
    figure, drawing = surface.figure(width, height)
    margins = {"left": 0.02, "right": 1 - 0.85 / width, "wspace": 0.05, "bottom": 0.0}
    margins["top"] = 1 - 0.25 / height if is_sliced else 0.97
    grid = drawing.subplots(*shape, squeeze=False, gridspec_kw=margins)
    colours = surface.colours([own[np.isin(deltas, slices)] for own in surface.values.values()])
    step = weights[weights > 0].min()
    for axes, (part, delta) in zip(grid.flat, product(parts, slices), strict=True):
        chosen, side = deltas == delta, 1 - delta
        cells = _triangle(
            axes, weights[chosen, :3], surface.values[part][chosen], step, side, colours
        )
        _name_corners(axes, side)
        if is_sliced:
            axes.set_title(f"{part}, " * (len(parts) > 1) + f"δ = {delta:g}", y=1)
        else:
            _ticks(axes)
            axes.set_title(part if len(parts) > 1 else "", loc="left", y=0.85)
        if not is_sliced or delta == star[3]:
            axes.plot(*_place(star[:3], side), **STAR)
    surface.add_scale(drawing, width, cells)
    return figure


def _profiles(surface: _Surface) -> Figure:
    """For each member and weight, the fusion that is best on dev among those with that weight."""
    (dev, weights), count = next(iter(surface.weights.items())), len(surface.star)
    levels = np.unique(weights)
    loss = surface.values[dev] * (-1 if higher_is_better(surface.metric) else 1)
    order = np.lexsort([(weights != surface.star).any(axis=1), loss])  # the winner leads its ties
    best = np.array([order[np.unique(own, return_index=True)[1]] for own in weights[order].T])
    height = max(2.0, 0.75 + 0.2 * count)
    figure, drawing = surface.figure(WIDTH, height)
    margins = {"left": 0.05, "right": 1 - 0.95 / WIDTH, "wspace": 0.12}
    margins |= {"top": 1 - 0.27 / height, "bottom": 0.48 / height}
    grid = drawing.subplots(1, len(surface.values), squeeze=False, gridspec_kw=margins)
    colours = surface.colours([values[best] for values in surface.values.values()])
    for axes, (part, values) in zip(grid.flat, surface.values.items(), strict=True):
        cells = axes.pcolormesh(levels, np.arange(count), values[best], **colours)
        axes.plot(surface.star, np.arange(count), **STAR | {"ms": 9})
        axes.set_yticks(range(count), list(WEIGHT_LETTERS[:count]))
        axes.set(xlabel="Weight", title=part if len(surface.values) > 1 else "")
        axes.invert_yaxis()
    surface.add_scale(drawing, WIDTH, cells)
    return figure


def _slices(levels: Floats, marked: float) -> list[float]:
    """Evenly spread values of delta, of which the nearest gives way to the marked one."""
    spread = np.unique(levels[np.arange(SLICES) * (len(levels) - 1) // SLICES])
    spread[np.abs(spread - marked).argmin()] = marked
    return spread.tolist()


def _place(weights: Floats, side: float) -> Floats:
    """Where weights that sum to `side` lie. Smaller triangles keep the full one's centre."""
    return weights @ CORNERS + (1 - side) * CORNERS.mean(axis=0)


def _triangle(
    axes: Axes, weights: Floats, values: Floats, step: float, side: float, colours: dict[str, Any]
) -> PolyCollection:
    outline = Polygon(_place(side * np.eye(3), side), fill=False, linewidth=0.7, zorder=3)
    cells = PolyCollection(
        list(_place(weights, side)[:, None] + step * HEXAGON),
        array=values,
        edgecolors="face",
        linewidths=0.3,
        rasterized=len(values) > MOST_VECTOR_CELLS,
        **colours,
    )
    axes.add_patch(outline)
    axes.add_collection(cells)
    if side:
        cells.set_clip_path(outline)
    axes.set(xlim=(-0.13, 1.13), ylim=(-0.2, 1.0), aspect="equal")
    axes.set_axis_off()
    return cells


def _ticks(axes: Axes) -> None:
    """Each weight is marked along an edge that rises to its corner, in line with its level."""
    unit, marks = np.eye(3), []
    for own in range(3):
        start, other = (own + 2) % 3, (own + 1) % 3
        outward = CORNERS[start] - CORNERS[other]
        for weight in (0.2, 0.4, 0.6, 0.8):
            point = (weight * unit[own] + (1 - weight) * unit[start]) @ CORNERS
            marks.append([point, point + 0.025 * outward])
            x, y = point + 0.075 * outward
            axes.text(x, y, f"{weight:g}", ha="center", va="center", fontsize=7.5, color="#444444")
        middle = (CORNERS[own] + CORNERS[start]) / 2
        x, y = middle + 0.55 * (middle - CORNERS.mean(axis=0))
        axes.text(x, y, WEIGHT_LETTERS[own], ha="center", va="center")
    axes.add_collection(LineCollection(marks, colors="k", linewidths=0.6))


def _name_corners(axes: Axes, side: float) -> None:
    places = _place(side * np.eye(3), side) + 0.12 * (CORNERS - CORNERS.mean(axis=0))
    for letter, (x, y) in zip(WEIGHT_LETTERS, places, strict=False):
        axes.text(x, y, letter, ha="center", va="center")

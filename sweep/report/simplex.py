"""A metric over the fusion weights: a curve, a triangle, or slices of a tetrahedron."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from sweep.arrays import Floats
from sweep.metrics.names import higher_is_better
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import WEIGHT_LETTERS, method_label, metric_label
from sweep.report.style import COLOURS, WIDTH, label
from sweep.storage.ranking import Row

CORNERS = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])  # where alpha, beta and gamma are 1
_ANGLES = np.radians(np.arange(30, 390, 60))
HEXAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 3**0.5  # tiles a unit lattice
SLICES = 4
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
    """Draw `simplex_rows` in each part, with a star at the weights of the fusion `marked`."""
    names = [name for name in WEIGHT_NAMES if name in marked]
    members = [
        f"{letter}: {label(method_label(marked[f'{name}_method']))}"
        for letter, name in zip(WEIGHT_LETTERS, names, strict=False)
    ]
    table = np.array([[row[column] for column in (*names, metric)] for row in rows], dtype=float)
    weights, values = table[:, :-1], 100 * table[:, -1]
    in_part = {
        part: np.array([row["part"] == part for row in rows])
        for part in sorted({row["part"] for row in rows})
    }
    star, title = np.array([marked[name] for name in names]), f"{metric_label(metric)} (%)"
    if len(names) == 2:
        return _curves(weights[:, 0], values, in_part, star[0], members, title)

    is_sliced = len(names) == 4
    deltas = weights[:, 3] if is_sliced else np.zeros(len(rows))
    slices = _slices(np.unique(deltas), star[3]) if is_sliced else [0.0]
    panels = [(part, delta) for part in in_part for delta in slices]
    shape = (len(in_part), len(slices)) if is_sliced else (1, len(in_part))
    width, height = (WIDTH, 0.3 + 1.65 * shape[0]) if is_sliced else (0.9 + 2.9 * shape[1], 2.8)
    figure = Figure((width, height))
    figure.set_layout_engine("none")  # placed by hand, which is far quicker
    margins = {"left": 0.02, "right": 1 - 0.85 / width, "wspace": 0.05}
    margins |= (
        {"top": 1 - 0.25 / height, "bottom": 0.3 / height}
        if is_sliced
        else {"top": 0.97, "bottom": 0.03}
    )
    grid = figure.subplots(*shape, squeeze=False, gridspec_kw=margins)
    drawn = values[np.isin(deltas, slices)]
    low, high = drawn.min(), drawn.max()
    colours = {
        "norm": Normalize(low, high if high > low else low + 1),
        "cmap": "viridis" if higher_is_better(metric) else "viridis_r",
    }
    step = weights[weights > 0].min()
    for axes, (part, delta) in zip(grid.flat, panels, strict=True):
        chosen = in_part[part] & (deltas == delta)
        cells = _triangle(axes, weights[chosen, :3], values[chosen], step, 1 - delta, colours)
        if not is_sliced:
            _ticks(axes)
            _name_corners(axes, members, 1, 0.12)
            axes.set_title(part if len(in_part) > 1 else "", loc="left", y=0.85)
        else:
            _name_corners(axes, list(WEIGHT_LETTERS), 1 - delta, 0.03)
            axes.set_title(f"{part}, " * (len(in_part) > 1) + f"δ = {delta:g}")
        if not is_sliced or delta == star[3]:
            axes.plot(*_place(star[:3], 1 - delta), **STAR)
    if is_sliced:
        figure.supxlabel("     ".join(members), fontsize="medium")
    scale = figure.add_axes((1 - 0.7 / width, 0.17, 0.1 / width, 0.72))
    figure.colorbar(cells, scale, label=title)
    return figure


def _curves(
    alpha: Floats,
    values: Floats,
    in_part: dict[str, Any],
    star: float,
    members: list[str],
    title: str,
) -> Figure:
    figure = Figure((4.9, 2.7))
    axes = figure.add_subplot(xlabel=f"{members[0]}     ({members[1]} has the rest)", ylabel=title)
    for colour, (part, chosen) in zip(COLOURS, in_part.items(), strict=False):
        marker = "o" if chosen.sum() <= 51 else ""
        axes.plot(alpha[chosen], values[chosen], color=colour, marker=marker, label=part)
        axes.plot(star, values[chosen & (alpha == star)], **STAR)
    if len(in_part) > 1:
        figure.legend(loc="outside right center")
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


def _name_corners(axes: Axes, names: list[str], side: float, gap: float) -> None:
    corners = _place(side * np.eye(3), side)
    axes.text(corners[0, 0], corners[0, 1] + 0.04, names[0], ha="center", va="bottom")
    for (x, y), name in zip(corners[1:], names[1:3], strict=True):
        axes.text(x, y - gap, name, ha="center", va="top")

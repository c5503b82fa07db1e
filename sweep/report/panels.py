"""A figure with a panel for each case and one legend."""

from collections.abc import Callable, Mapping
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.report.style import WIDTH, label

# In inches. Placing panels by hand takes a third less time than matplotlib's layout engine.
LEFT, RIGHT, TITLE, BELOW = 0.52, 0.15, 0.26, 0.42
ROW_HEIGHT, LEGEND_LINE = 2.1, 0.18
LEGEND_KEY, LEGEND_CHARACTER = 0.6, 0.06


def panel_figure(
    titles: Mapping[str, str], draw: Callable[[Axes, str], None], x: str, y: str
) -> Figure:
    """Call `draw` for each name in `titles`. Labelled lines and patches go into the legend."""
    count = len(titles)
    columns = 2 if count == 4 else min(count, 3)
    rows = ceil(count / columns)
    width, row_height = (4.9, 2.8) if count == 1 else (WIDTH, ROW_HEIGHT)
    figure = Figure()
    entries: dict[str, Any] = {}
    for place, (name, title) in enumerate(titles.items()):
        axes = figure.add_axes((0, 0, 1, 1))
        draw(axes, name)
        axes.set_title(label(title), y=1)  # given a place, matplotlib does not search for one
        axes.set_xlabel(x if place + columns >= count else "")
        axes.set_ylabel("" if place % columns else y)
        for artist in (*axes.patches, *axes.lines):
            if not str(artist.get_label()).startswith("_child"):
                entries.setdefault(str(artist.get_label()), artist)

    longest = max(map(len, entries), default=0)
    abreast = max(1, int(width / (LEGEND_KEY + LEGEND_CHARACTER * longest)))
    legend_height = 0.08 + LEGEND_LINE * ceil(len(entries) / abreast)
    height = rows * row_height + 0.15 + legend_height
    figure.set_size_inches(width, height)
    cell = (width - 0.15) / columns
    for place, axes in enumerate(figure.axes):
        row, column = divmod(place, columns)
        bottom = height - (row + 1) * row_height + BELOW - 0.15
        size = (cell - LEFT - RIGHT + 0.15) / width, (row_height - TITLE - BELOW + 0.15) / height
        axes.set_position(((LEFT + column * cell) / width, bottom / height, *size))
        axes.xaxis.set_label_coords(0.5, -0.25 / (size[1] * height))
        axes.yaxis.set_label_coords(-0.36 / (size[0] * width), 0.5)
    if entries:
        figure.legend(list(entries.values()), list(entries), loc="lower center", ncols=abreast)
    return figure

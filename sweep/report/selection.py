"""Which components forward selection picked."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweep.report.style import COLOURS, WIDTH
from sweep.storage.ranking import Row


def selection_figure(steps: Sequence[Row]) -> Figure:
    """One selection's picks beside those of plain PCA, and the criterion after each."""
    order, picks, values = ([row[c] for row in steps] for c in ("step", "component", "criterion"))
    figure = Figure((WIDTH, 2.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(order, order, color="#777777", linestyle="--", linewidth=0.9, label="PCA")
    left.plot(order, picks, "o", color=COLOURS[1], label="Forward selection")
    left.set(xlabel="Step", ylabel=f"Component (of a pool of {steps[0]['pool']})")
    left.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    left.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    right.plot(order, values, color=COLOURS[1], marker="o" if len(order) < 25 else "")
    right.set(xlabel="Step", ylabel="Selection criterion")
    for axes in (left, right):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return figure

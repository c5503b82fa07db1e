"""How figures look, and turning them into files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from sweep.report.names import printable

WIDTH = 7.0  # inches: the text of a two-column paper
LONGEST_LABEL = 32
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#5e3c99")
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # names are shown as typed, dollar signs too
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 2.5,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "sweep",  # the same figure gives the same file
}


@contextmanager
def styled() -> Iterator[None]:
    """Figures must be drawn and rendered inside this, whatever the user's own settings are."""
    with style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # captions have the names in full
        yield


def label(name: str) -> str:
    """A user's name, short enough to leave room for the data."""
    half = LONGEST_LABEL // 2
    return printable(name if len(name) <= LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}")


def render(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    figure.savefig(file, format=format, metadata=undated)
    return file.getvalue()

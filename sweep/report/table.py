"""A table laid out for people, and its forms as LaTeX and CSV."""

import csv
import io
import re
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import WEIGHT_LETTERS, printable
from sweep.report.rows import spreadsheet_safe

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # or a row's `\\` would take them
    | {letter: f"$\\{name}$" for letter, name in zip(WEIGHT_LETTERS, WEIGHT_NAMES, strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{MINUS SIGN}": "$-$",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Cell:
    text: str = ""
    aside: str = ""  # follows the text, less prominently
    span: int = 1
    bold: bool = False
    ruled: bool = False  # a heading over other headings


@dataclass(frozen=True)
class Panel:
    """One grid. A table that would be too wide has several, one below another."""

    head: list[list[Cell]]
    body: list[list[Cell]]

    def aligned(self) -> tuple["Panel", list[str]]:
        """With asides in columns of their own, so that figures line up, and LaTeX's alignments."""
        widths = [1 + any(cell.aside for cell in column) for column in zip(*self.body, strict=True)]
        widths[0] = 1

        def widened(row: list[Cell]) -> list[Cell]:
            left = iter(widths)
            return [replace(cell, span=sum(islice(left, cell.span))) for cell in row]

        def split(cell: Cell, width: int) -> list[Cell]:
            return [cell] if width == 1 else [replace(cell, aside=""), Cell(aside=cell.aside)]

        body = [list(chain(*map(split, row, widths))) for row in self.body]
        kinds = ["l", *("r" if width == 1 else "r@{}l" for width in widths[1:])]
        return Panel([widened(row) for row in self.head], body), kinds


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    panels: list[Panel]
    records: list[dict[str, Any]]  # the same figures as flat rows of unrounded fractions
    notes: list[str] = field(default_factory=list)

    def csv(self) -> str:
        names = list(dict.fromkeys(name for record in self.records for name in record))
        rows: list[list[Any]] = [
            names,
            *([record.get(name) for name in names] for record in self.records),
        ]
        text = io.StringIO()
        csv.writer(text).writerows(map(spreadsheet_safe, row) for row in rows)
        return text.getvalue()

    def latex(self) -> str:
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs,graphicx}",
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{latex_text(self.caption)}}}",
                rf"\label{{tab:{self.name}}}",
                *map(_tabular, self.panels),
                *(rf"{{\footnotesize\raggedright {latex_text(note)}\par}}" for note in self.notes),
                "\\end{table}\n",
            ]
        )


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))


def _tabular(panel: Panel) -> str:
    panel, kinds = panel.aligned()
    rules, column = "", 1
    for cell in panel.head[0]:
        if cell.ruled:
            rules += rf"\cmidrule(lr){{{column}-{column + cell.span - 1}}}"
        column += cell.span
    head = [_row(cells) for cells in panel.head]
    return "\n".join(
        [
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(kinds)}}}",
            r"\toprule",
            head[0] + rules,
            *head[1:],
            r"\midrule",
            *map(_row, panel.body),
            r"\bottomrule",
            r"\end{tabular}}\par\smallskip",
        ]
    )


def _row(cells: list[Cell]) -> str:
    def typeset(cell: Cell) -> str:
        text = rf"\textbf{{{latex_text(cell.text)}}}" if cell.bold else latex_text(cell.text)
        text += f"~{latex_text(cell.aside)}" if cell.aside else ""
        return rf"\multicolumn{{{cell.span}}}{{c}}{{{text}}}" if cell.span > 1 else text

    return " & ".join(map(typeset, cells)) + r" \\"

"""A table for people, cut into panels that fit a page, and its figures as CSV."""

import csv
import io
import textwrap
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from sweep.report.rows import spreadsheet_safe

LONGEST_LINE = 26  # characters, beyond which a name or an aside takes another line
SHORTEST_HEADING_LINE = 12
GAP = 2  # between columns. Widths are estimates, in widths of a digit.


@dataclass(frozen=True)
class Cell:
    text: str = "-"
    aside: str = ""  # follows the text, less prominently
    bold: bool = False

    @classmethod
    def of(cls, estimate: str) -> "Cell":
        """What follows the figure, such as its spread and its interval, becomes the aside."""
        figure, _, aside = estimate.partition(" ")
        return cls(figure, aside)


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[Cell]
    group: str = ""  # a heading that it shares with its neighbours
    is_text: bool = False  # rather than figures, which line up on the right
    longest_line: int = LONGEST_LINE
    is_stacked: bool = False  # asides go below their figures

    def lines(self, cell: Cell) -> tuple[list[str], list[str]]:
        """A cell's text and its aside, wrapped. In a column of text they run on as one."""
        if self.is_text:
            return wrapped(f"{cell.text} {cell.aside}", self.longest_line), []
        aside = wrapped(cell.aside, LONGEST_LINE)
        return ([cell.text, *aside], []) if self.is_stacked else ([cell.text], aside)

    @cached_property
    def longest_text(self) -> int:
        return max(len(cell.text) for cell in self.cells)

    @cached_property
    def heading_lines(self) -> list[str]:
        return wrapped_heading(self.heading, self._body_width)

    @cached_property
    def width(self) -> float:
        return GAP + max(self._body_width, widest(self.heading_lines))

    @cached_property
    def _body_width(self) -> float:
        lines = [self.lines(cell) for cell in self.cells]
        bold = 1.15 if any(cell.bold for cell in self.cells) else 1
        text, aside = (widest([x for own in lines for x in own[side]]) for side in (0, 1))
        return bold * text + (aside and aside + 1)


@dataclass(frozen=True)
class Panel:
    """One grid. A table that would be too wide has several, one below another."""

    labels: Column
    columns: list[Column]

    @property
    def groups(self) -> list[tuple[str, list[Column]]]:
        return [(name, list(own)) for name, own in groupby(self.columns, lambda c: c.group)]

    @property
    def width(self) -> float:
        return self.labels.width + sum(group_width(name, own) for name, own in self.groups)

    def rows(self, start: int, count: int) -> "Panel":
        labels, *columns = (
            replace(column, cells=column.cells[start : start + count])
            for column in (self.labels, *self.columns)
        )
        return Panel(labels, columns)


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    labels: Column  # the first column, which every panel repeats
    columns: list[Column]
    records: list[dict[str, Any]]  # the same figures as flat rows of unrounded fractions
    notes: list[str] = field(default_factory=list)

    def panels(self, width: float) -> list[Panel]:
        """The fewest panels that fit a width. A group is split only if it is too wide alone."""
        shares: list[list[Column]] = []
        for name, group in Panel(self.labels, self.columns).groups:
            stays_whole = name and Panel(self.labels, group).width <= width
            for piece in [group] if stays_whole else [[column] for column in group]:
                if not shares or Panel(self.labels, shares[-1] + piece).width > width:
                    shares.append([])
                shares[-1] += piece
        return [Panel(self.labels, columns) for columns in shares]

    def stacked(self) -> "Table":
        return replace(self, columns=[replace(own, is_stacked=True) for own in self.columns])

    def csv(self) -> str:
        names = list(dict.fromkeys(name for record in self.records for name in record))
        rows: list[list[Any]] = [
            names,
            *([record.get(name) for name in names] for record in self.records),
        ]
        text = io.StringIO()
        csv.writer(text).writerows(map(spreadsheet_safe, row) for row in rows)
        return text.getvalue()


def text_column(heading: str, texts: list[str]) -> Column:
    return Column(heading, [Cell(text) for text in texts], is_text=True)


def wrapped(text: str, longest: int) -> list[str]:
    """Lines of at most so many characters, or fewer of wide ones such as capitals."""
    if not (text := text.strip()):
        return []
    longest = int(longest * min(1, 1.25 * len(text) / widest([text])))
    return [text] if len(text) <= longest else textwrap.wrap(text, longest, break_on_hyphens=False)


def wrapped_heading(heading: str, room: float) -> list[str]:
    """A heading's lines within `room`. A word is broken only if no line could hold it."""
    longest = max(int(0.9 * room), SHORTEST_HEADING_LINE)
    lines = textwrap.wrap(heading, longest, break_long_words=False, break_on_hyphens=False)
    return [piece for line in lines for piece in wrapped(line, max(longest, LONGEST_LINE))]


def group_lines(name: str, columns: list[Column]) -> list[str]:
    return wrapped_heading(name, sum(column.width for column in columns) - GAP)


def group_width(name: str, columns: list[Column]) -> float:
    return max(sum(column.width for column in columns), GAP + widest(group_lines(name, columns)))


def widest(lines: list[str]) -> float:
    return max((sum(map(_character_width, line)) for line in lines), default=0)


def _character_width(character: str) -> float:
    """In Computer Modern, which is wider than the other usual fonts of papers."""
    if character in " .,()[]-ijlftr":
        return 0.7
    if character in "MW":
        return 2
    if "a" <= character <= "z" and character not in "mw":
        return 1.1
    return 1 if character.isdigit() else 1.6

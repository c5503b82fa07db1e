"""Tables as LaTeX. They are never scaled: what is too wide or too long is split."""

import re

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.report.names import WEIGHT_LETTERS, printable
from sweep.report.table import Cell, Column, Panel, Table, group_lines

# In widths of a 9 pt digit: the text of the class `article`, and one column of two.
PAGE_WIDTH, COLUMN_WIDTH = 74, 49
PAGE_LINES = 36  # of a table, leaving room for its caption and notes

_ESCAPES = str.maketrans(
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


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_ESCAPES))


def latex_table(table: Table) -> str:
    """One float, or several with the same number where one page cannot hold the panels."""
    panels = table.panels(PAGE_WIDTH)
    if len(panels) > 1 and len(narrower := table.stacked().panels(PAGE_WIDTH)) == 1:
        panels = narrower  # one grid reads better than two
    kind = "table*" if max(panel.width for panel in panels) > COLUMN_WIDTH else "table"
    pages = _pages(panels)
    lines = [r"% Needs \usepackage{booktabs}"]
    for page in pages:
        lines += [rf"\begin{{{kind}}}", r"\centering"]
        if page is pages[0]:
            lines += [rf"\caption{{{latex_text(table.caption)}}}", rf"\label{{tab:{table.name}}}"]
        else:
            lines += [r"\addtocounter{table}{-1}\caption{Continued.}"]
        lines += [r"\fontsize{9}{11}\selectfont\setlength{\tabcolsep}{4pt}", *map(_tabular, page)]
        if page is pages[-1]:
            lines += [rf"{{\raggedright {latex_text(note)}\par}}" for note in table.notes]
        lines += [rf"\end{{{kind}}}"]
    return "\n".join([*lines, ""])


def _pages(panels: list[Panel]) -> list[list[Panel]]:
    pages: list[list[Panel]] = []
    for panel in panels:
        count = PAGE_LINES // max(_row_heights(panel))
        for start in range(0, len(panel.labels.cells), count or 1):
            piece = panel.rows(start, count or 1)
            if not pages or sum(3 + sum(_row_heights(p)) for p in (*pages[-1], piece)) > PAGE_LINES:
                pages.append([])
            pages[-1].append(piece)
    return pages


def _row_heights(panel: Panel) -> list[int]:
    columns = (panel.labels, *panel.columns)
    heights = ([max(1, *map(len, own.lines(cell))) for cell in own.cells] for own in columns)
    return [max(row) for row in zip(*heights, strict=True)]


def _tabular(panel: Panel) -> str:
    columns = [panel.labels, *panel.columns]
    kinds = "".join("l" if c.is_text else "r@{}l" if _span(c) == 2 else "r" for c in columns)
    head = []
    if any(column.group for column in panel.columns):
        headings, rules, start = [""], "", 2
        for name, group in panel.groups:
            span = sum(map(_span, group))
            headings.append(_spanning(span, "c", group_lines(name, group)))
            rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}" if name else ""
            start += span
        head.append(_row(headings) + rules)
    head.append(
        _row([_spanning(_span(c), "l" if c.is_text else "c", c.heading_lines) for c in columns])
    )
    body = zip(*([_cell(column, cell) for cell in column.cells] for column in columns), strict=True)
    return "\n".join(
        [
            rf"\smallskip\begin{{tabular}}{{{kinds}}}",
            r"\toprule",
            *head,
            r"\midrule",
            *(_row(list(cells)) for cells in body),
            r"\bottomrule",
            r"\end{tabular}\par\smallskip",
        ]
    )


def _span(column: Column) -> int:
    """Asides get a column of their own, so that the figures line up."""
    return 2 if any(column.lines(cell)[1] for cell in column.cells) else 1


def _cell(column: Column, cell: Cell) -> str:
    lines, aside = column.lines(cell)
    text = _stacked(lines, "t", "l" if column.is_text else "r")
    text = rf"\textbf{{{text}}}" if cell.bold else text
    if _span(column) == 1:
        return text
    return f"{text} & ~{_stacked(aside, 't', 'l')}" if aside else f"{text} &"


def _spanning(span: int, alignment: str, lines: list[str]) -> str:
    return rf"\multicolumn{{{span}}}{{{alignment}}}{{{_stacked(lines, 'b', alignment)}}}"


def _stacked(lines: list[str], baseline: str, alignment: str) -> str:
    text = r"\\".join(map(latex_text, lines))
    if len(lines) < 2:
        return text
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{alignment}@{{}}}}{text}\end{{tabular}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"

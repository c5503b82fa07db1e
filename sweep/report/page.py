"""The report as files: one page that needs nothing else, and each table and figure on its own."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from sweep.report import PAGE, paper_tables, wording
from sweep.report.axes import axes_table, swept_axes
from sweep.report.latex import latex_table
from sweep.report.names import metric_label
from sweep.report.protocol import protocol_table, settings_in_effect
from sweep.report.queries import role_counts
from sweep.report.singles import Singles
from sweep.report.winner_tables import case_tables, estimate, one_system_tables
from sweep.storage.stored import Stored
from sweep.storage.summary import percent


@dataclass(frozen=True)
class Picture:
    """A finished figure."""

    section: str
    name: str  # of its file
    caption: str
    svg: bytes
    pdf: bytes

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


class Page:
    """The brief page draws nothing and reads no fusion rows, so that every run can write it."""

    def __init__(self, stored: Stored, singles: Singles, is_brief: bool = False) -> None:
        self.record, self.answer, self.is_brief = stored.record, singles.answer, is_brief
        self.axes = swept_axes(singles)
        self.axis_tables = [axes_table(singles, self.axes)] if self.axes else []
        self.one_system = [] if is_brief else list(one_system_tables(stored, self.answer))
        self.winners = list(case_tables(self.answer, self.record.measures))
        papers = (
            *paper_tables.enrolment_tables(singles),
            paper_tables.verification_table(singles),
            paper_tables.identification_table(singles),
        )
        self.papers = [table for table in papers if table]
        counts = role_counts(stored)
        self.protocol = [protocol_table(counts, self.record)] if counts else []
        self.settings = settings_in_effect(singles)

    def files(self, pictures: Sequence[Picture] = ()) -> dict[str, bytes]:
        """Each file's content, by its path in the report."""
        html = _template().render(vars(self), pictures=pictures)
        figures = {f"figures/{picture.name}.pdf": picture.pdf for picture in pictures}
        return {PAGE: html.encode()} | self._table_files | figures

    @cached_property
    def _table_files(self) -> dict[str, bytes]:
        files = {}
        for table in (
            self.axis_tables + self.one_system + self.winners + self.papers + self.protocol
        ):
            # Spreadsheets read UTF-8 only after a byte order mark.
            files[f"tables/{table.name}.csv"] = table.csv().encode("utf-8-sig")
            files[f"tables/{table.name}.tex"] = latex_table(table).encode()
        return files


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("sweep.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"estimate": estimate, "metric_label": metric_label}
    templates.globals |= {"percent": percent, "wording": wording}
    return templates.get_template("page.html")

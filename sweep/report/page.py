"""The report as files: one page that needs nothing else, and each table and figure on its own."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sweep.report import tables
from sweep.report.names import metric_label
from sweep.report.queries import Singles, role_counts
from sweep.storage.stored import Stored

PAGE = "index.html"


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
    """Without pictures it is the brief page, for which nothing is drawn."""

    def __init__(self, stored: Stored, singles: Singles) -> None:
        self.record, self.answer = stored.record, singles.answer
        self.winners = tables.winners_tables(self.answer, self.record.measures.rates)
        papers = tables.verification_table(singles), tables.identification_table(singles)
        self.papers = [table for table in papers if table]
        counts = role_counts(stored)
        self.protocol = [tables.protocol_table(counts, self.record.repeats)] if counts else []
        templates = Environment(
            loader=PackageLoader("sweep.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.globals |= {"estimate": tables.estimate, "metric_label": metric_label}
        self._template = templates.get_template("page.html")

    def files(self, pictures: Sequence[Picture] = ()) -> dict[str, bytes]:
        """Each file's content, by its path in the report."""
        swept = {key: value for key, value in self.record.experiment.items() if key != "mlflow"}
        if swept.get("data", {}).get("source") != "synthetic" and "data" in swept:
            swept["data"] = {k: v for k, v in swept["data"].items() if k != "synthetic"}
        html = self._template.render(vars(self), pictures=pictures, settings=dict(_dotted(swept)))
        files = {PAGE: html.encode()}
        for table in (*self.winners, *self.papers, *self.protocol):
            # Spreadsheets read UTF-8 only after a byte order mark.
            files[f"tables/{table.name}.csv"] = table.csv().encode("utf-8-sig")
            files[f"tables/{table.name}.tex"] = table.latex().encode()
        return files | {f"figures/{picture.name}.pdf": picture.pdf for picture in pictures}


def _dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + key, shown

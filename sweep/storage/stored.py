"""A results folder, opened for reading."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Self

from sweep.errors import SweepError, some, suggest
from sweep.storage.database import Database, literal
from sweep.storage.folder import Folder
from sweep.storage.ranking import Ranking, Row
from sweep.storage.record import RECORD, Record, read_record
from sweep.storage.rows import config_columns
from sweep.storage.summary import SUMMARY_FILE, Summary

OWN_QUERY_MEMORY = "400MB"  # past this DuckDB spills to disk, so the driver stays small


@dataclass(frozen=True)
class Stored:
    folder: Folder
    record: Record

    @classmethod
    def open(cls, location: str | PathLike[str] | Folder) -> Self:
        folder = location if isinstance(location, Folder) else Folder.at(location)
        if record := read_record(folder):
            return cls(folder, record)
        is_folder = folder.local is None or folder.local.is_dir()
        names = folder.names()[:100] if is_folder else []
        if inside := [folder / name for name in names if (folder / name).exists(RECORD)]:
            raise SweepError(f"{folder} holds sweeps but is not one. Name one of: {some(inside)}.")
        raise SweepError(
            f"{folder} holds no sweep. Give a folder that `sweep run` wrote: ROOT/NAME."
        )

    @cached_property
    def database(self) -> Database:
        return Database([(self.folder, self.record)], OWN_QUERY_MEMORY)

    @cached_property
    def answer(self) -> Summary:
        self.require_finished()
        if (content := self.folder.read_json(SUMMARY_FILE)) is None:
            raise SweepError(
                f"{self.folder / SUMMARY_FILE} is missing. Run the sweep again to restore it."
            )
        return Summary.model_validate(content)

    def require_finished(self) -> None:
        if not self.record.finished:
            raise SweepError(
                f"{self.folder} is not finished. Run the sweep again to complete it; "
                "`sweep query` shows the rows so far."
            )

    def ranking(self, probe_set: str | None, metric: str | None = None) -> Ranking:
        return Ranking(self.database, self.record, metric or self.record.select, probe_set)

    def probe_set(self, name: str | None) -> str:
        """The named probe set. The name may be left out where there is only one."""
        known = self.record.probe_sets
        if name is None and len(known) > 1:
            raise SweepError(f"Name a probe set (--probe-set): {', '.join(known)}.")
        if name is not None and name not in known:
            raise SweepError(f"There is no probe set '{name}'. {suggest(name, known)}")
        return name or known[0]

    def find(self, which: str | None, probe_set: str) -> Row:
        """The columns of the overall winner, of a method's or `fusion`'s, or of a `config_id`."""
        outcome = self.answer.probe_sets[probe_set]
        named = {winner.name: winner.config for winner in outcome.winners if winner.config}
        if which is None or which in named:
            return outcome.overall.config if which is None else named[which]
        for table, members in (("single", 0), ("fusion", len(self.record.members))):
            columns = ", ".join(config_columns(members))
            sql = f"SELECT {columns} FROM {table} WHERE config_id = {literal(which)} LIMIT 1"
            if (members or table == "single") and (rows := self.database.rows(sql)):
                return rows[0]
        raise SweepError(
            f"No row has the config_id '{which}'. Give one, or a winner: {', '.join(named)}."
        )

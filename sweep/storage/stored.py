"""A results folder, opened for reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Self

from sweep.console import notice
from sweep.errors import SweepError, some, suggest
from sweep.protocol.scenario import Case
from sweep.storage import format_1
from sweep.storage.block_files import read_blocks
from sweep.storage.blocks import Block
from sweep.storage.configs import System
from sweep.storage.database import OWN_QUERY_LIMITS, Database
from sweep.storage.folder import Folder
from sweep.storage.fusion_means import FusionMeans
from sweep.storage.ranking import Ranking, Row
from sweep.storage.record import FORMAT, RECORD, SPARE_RECORD, Record
from sweep.storage.rows import config_columns
from sweep.storage.single_means import SingleMeans
from sweep.storage.sql import identifiers, in_case, literal
from sweep.storage.summary import SUMMARY_FILE, Outcome, Summary, Winner


def read_record(folder: Folder) -> Record | None:
    """The folder's record in today's form, or None if it holds no sweep."""
    for name in (RECORD, SPARE_RECORD):
        if isinstance(content := folder.read_json(name), dict) and "format" in content:
            break
    else:
        if not folder.exists(RECORD):
            return None
        raise DamagedRecord(f"{folder / RECORD} is damaged. Run the sweep again to restore it.")
    if content["format"] > FORMAT:
        raise SweepError(
            f"{folder} has format {content['format']}, and this version reads up to {FORMAT}. "
            "Upgrade subspace-sweep."
        )
    return Record.model_validate(
        format_1.upgraded_record(content) if content["format"] == 1 else content
    )


class DamagedRecord(SweepError):
    """Neither copy of `sweep.json` can be read."""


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

    def last_finished(self) -> "Stored":
        """This sweep or, while a later run is incomplete, the sweep as it last finished.

        The latter has its winners and their scores, but its tables may have changed since.
        """
        if self.record.finished or not self.record.previous:
            self.require_finished()
            return self
        notice(f"The latest run in {self.folder} has not finished; this is from the one before.")
        return Stored(self.folder, self.record.previous)

    def require_finished(self) -> None:
        if not self.record.finished:
            raise SweepError(
                f"{self.folder} is not finished. Run the sweep again to complete it; "
                "`sweep query` shows the rows so far."
            )

    @cached_property
    def database(self) -> Database:
        return Database([(self.folder, self.record)], OWN_QUERY_LIMITS)

    @cached_property
    def answer(self) -> Summary:
        self.require_finished()
        if (content := self.folder.read_json(SUMMARY_FILE)) is None:
            raise SweepError(
                f"{self.folder / SUMMARY_FILE} is missing or damaged. Run the sweep again to "
                "restore it."
            )
        if self.record.format == 1:
            content = format_1.upgraded_summary(content, self.record)
        return Summary.model_validate(content)

    def ranking(
        self, case: Case, metric: str | None = None, across: bool = False, repeat: int = 0
    ) -> Ranking:
        """The order that chooses a case's winners.

        Args:
            across: by the mean over all probe sets of the case's enrolment size.
            repeat: the one that chooses, where each does. Otherwise all of them choose together.
        """
        record = self.record
        cases = [own for own in record.cases if own.enrol == case.enrol] if across else [case]
        repeats = [repeat] if record.chooses_each_repeat else range(record.repeats)
        metric = metric or record.select
        return Ranking(self._single_means, self._fusion_means, record, metric, cases, repeats)

    def case(self, probe_set: str | None, enrol: int | None = None) -> Case:
        """The named case. Either name may be left out where the sweep has only one."""
        known, sizes = self.record.probe_sets, self.record.sizes
        if probe_set is None and len(known) > 1:
            raise SweepError(f"Name a probe set (--probe-set, or probe_set=): {', '.join(known)}.")
        if probe_set is not None and probe_set not in known:
            raise SweepError(f"There is no probe set '{probe_set}'. {suggest(probe_set, known)}")
        if enrol not in sizes and (enrol is not None or len(sizes) > 1):
            choices = f"one of {', '.join(map(str, sizes))}" if sizes[0] else "none here"
            raise SweepError(
                f"Name an enrolment size (--enrol, or enrol=) of this sweep: {choices}."
            )
        return Case(probe_set or known[0], enrol or sizes[0])

    def outcome(self, case: Case) -> Outcome:
        return self.answer.probe_sets[self.record.case_names[case]]

    def find(self, which: str | None, case: Case, repeat: int) -> Winner | Row:
        """The winner of a name, or with None the best, or else the columns of a `config_id`."""
        if not 0 <= repeat < self.record.repeats:
            raise SweepError(
                f"There is no repeat {repeat}: they run from 0 to {self.record.repeats - 1}."
            )
        if winner := self.outcome(case).winner(which, repeat):
            return winner
        for table, members in (("single", 0), ("fusion", len(self.record.members))):
            columns = identifiers(config_columns(members))
            sql = f"SELECT {columns} FROM {table} WHERE config_id = {literal(str(which))} LIMIT 1"
            if (members or table == "single") and (rows := self.database.rows(sql)):
                self._require_swept(System.of(rows[0]), case)
                return rows[0]
        names = ", ".join(winner.name for winner in self.outcome(case).winners)
        raise SweepError(f"No row has the config_id '{which}'. Give one, or a winner: {names}.")

    def _require_swept(self, system: System, case: Case) -> None:
        """A small gallery may be unable to give a configuration that a larger one has."""
        rows = self.database.rows(f"SELECT DISTINCT config_id FROM single WHERE {in_case(case)}")
        swept = {row["config_id"] for row in rows}
        if absent := [m.config_id for m in system.active().members if m.config_id not in swept]:
            raise SweepError(
                f"With enrol = {case.enrol} the sweep left out {some(absent)}. Name another "
                "enrolment size (--enrol, or enrol=)."
            )

    @cached_property
    def _single_means(self) -> SingleMeans:
        return SingleMeans(self.database, self.record)

    def _fusion_means(self, scenarios: Sequence[tuple[Case, int]]) -> FusionMeans:
        return FusionMeans(self.folder / "fusion", self.fusion_blocks, scenarios)

    @cached_property
    def fusion_blocks(self) -> dict[str, Block]:
        """The block of each file of the table `fusion`, by the file's name."""
        blocks = read_blocks(self.folder / "fusion")
        if damaged := [name for name, block in blocks.items() if block is None]:
            raise SweepError(
                f"Files in {self.folder / 'fusion'} are damaged: {some(damaged)}. Run the sweep "
                "again to replace them."
            )
        return {
            n: format_1.upgraded_block(block, self.record) for n, block in blocks.items() if block
        }

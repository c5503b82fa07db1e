"""What a run reads from its results folder and writes to it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import pyarrow as pa
import tomli_w

from sweep.console import notice
from sweep.datasets.contact_sheet import contact_sheet
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.own_code import reads
from sweep.pipeline import NUMERICS
from sweep.pipeline.continuity import images_table, record_for
from sweep.pipeline.study import Study
from sweep.pipeline.tasks import merge_states
from sweep.storage.block_files import encode_table
from sweep.storage.blocks import Block
from sweep.storage.drop_box import Dropped
from sweep.storage.folder import Folder
from sweep.storage.inventory import SUPERSEDED, Inventory, block_file
from sweep.storage.migration import migrate
from sweep.storage.record import FORMAT, RECORD, Reads, Record
from sweep.storage.scores import are_sound
from sweep.storage.stored import DamagedRecord, Stored, read_record
from sweep.storage.summary import SUMMARY_FILE, Summary

WRITERS = 8  # object storage is slow for each file but takes many at once
TABLES = ("single", "fusion")


class Output:
    """Until `begin`, a finished sweep stays as it is, so a run that fails early spoils nothing.

    Attributes:
        record: this run's, which is stored from `begin` on.
        earlier: the one that the folder had.
        selection: the table of forward selection's picks, if there are any.
    """

    def __init__(self, study: Study, folder: Folder) -> None:
        self.study, self.folder = study, folder
        self.selection: pa.Table | None = None
        self._has_begun = self._has_lost_record = False
        self._rows_added = 0
        self.earlier: Record | None = None
        try:
            self.earlier = read_record(folder)
        except DamagedRecord:
            self._has_lost_record = True
        if not (self.earlier or self._has_lost_record) and folder.names():
            raise SweepError(f"{folder} holds other files. Choose another name or other --results.")
        self.record = record_for(study, folder, self.earlier)
        self._versions = self.record.versions
        if self.earlier and self.earlier.versions["numerics"] == NUMERICS:
            self.record.versions = self.earlier.versions
            self.record.later_versions = list(self.earlier.later_versions)

    def stored(self) -> Stored:
        return Stored(self.folder, self.record)

    def inventory(self, table: str, wanted: Sequence[Block]) -> Inventory:
        if self._has_lost_record:
            return Inventory(self.folder, table, list(wanted), [], {})
        return Inventory.take(self.folder, self.earlier or self.record, table, wanted)

    def open(self) -> None:
        """Make the folder one that this version can add to."""
        if self._has_lost_record:
            self._set_rows_aside()
        if not self.earlier or not self.earlier.finished or self.earlier.format != FORMAT:
            self.begin()

    def begin(self) -> None:
        """Mark the sweep as unfinished, before the first change to its tables."""
        if self._has_begun:
            return
        if earlier := self.earlier:
            if earlier.format != FORMAT:
                migrate(self.folder, earlier)
            self.record.previous = earlier if earlier.finished else earlier.previous
        self.record.save(self.folder)
        self._has_begun = True
        self._describe_inputs()

    def make_room(self, table: str, wanted: Sequence[Block]) -> list[Block]:
        """Move out the rows that are not wanted. Returns those that are missing."""
        inventory = self.inventory(table, wanted)
        if inventory.has_strays:
            self.begin()
            inventory.supersede()
        if self.folder.local:
            (self.folder.local / table).mkdir(exist_ok=True)
        self.record.rows[table] = sum(map(len, wanted))
        if (
            table == "single"
            and not self._rows_added
            and inventory.missing_rows == self.record.rows[table]
        ):
            self.record.versions, self.record.later_versions = self._versions, []
        return inventory.missing

    @contextmanager
    def writer(self, table: str) -> Iterator[Callable[[Block, Any], None]]:
        """A function that stores a block's file in the background. Leaving waits for all files."""
        writing: set[Future[None]] = set()

        def store(name: str, file: Any) -> None:
            if isinstance(file, Dropped):
                return self.folder.publish(file.name, name)
            return self.folder.write(name, file)

        def write(block: Block, file: Any) -> None:
            nonlocal writing
            if not self._rows_added:
                self._note_versions()
            self._rows_added += len(block)
            writing.add(writers.submit(store, block_file(table, block), file))
            written, writing = wait(writing, None if len(writing) > WRITERS else 0, FIRST_COMPLETED)
            for done in written:
                done.result()

        with ThreadPoolExecutor(WRITERS) as writers:
            yield write
            for pending in writing:
                pending.result()

    def note_reads(self, seen: reads.Reads) -> None:
        """Store what users' code read, before anything that came of it is stored."""
        before = {owner: dict(own.states) for owner, own in self.record.reads.items()}
        for owner, states in seen.items():
            merge_states(self.record.reads.setdefault(owner, Reads()).states, states)
        if before != {owner: own.states for owner, own in self.record.reads.items()}:
            self._save()

    def has_winners_of(self, blocks: Sequence[Block]) -> bool:
        """Whether the winners and their scores are stored already, and whole."""
        earlier = self.earlier
        if self._has_begun or not earlier or earlier.finished != self._state(blocks):
            return False
        return bool(self.folder.read_json(SUMMARY_FILE)) and are_sound(
            self.folder, earlier.saved_scores
        )

    def finish(self, blocks: Sequence[Block], summary: Summary | None = None) -> None:
        """Without a summary, the stored winners stand."""
        if summary:
            self.folder.write(SUMMARY_FILE, summary.model_dump_json().encode())
        elif self.earlier:
            self.record.saved_scores = self.earlier.saved_scores
            self._describe_inputs()  # rewrites those files, in case one was damaged
        if self.selection is not None:
            self.folder.write("selection.parquet", encode_table(self.selection))
        elif self.folder.exists("selection.parquet"):
            self.folder.move("selection.parquet", f"{SUPERSEDED}/selection.parquet")
        self.record.finished, self.record.previous = self._state(blocks), None
        self.record.save(self.folder)

    def _save(self) -> None:
        if self._has_begun:
            self.record.save(self.folder)
        self.begin()

    def _note_versions(self) -> None:
        record = self.record
        if self._versions not in (record.versions, *record.later_versions):
            record.later_versions.append(self._versions)
        self._save()

    def _state(self, blocks: Sequence[Block]) -> str:
        """A digest of the rows, and of all else that the winners and their figures depend on."""
        record, experiment = self.record, self.study.experiment
        groups = [scenario.named.groups for scenario in self.study.inputs.design.scenarios]
        inputs = record.fingerprint, record.pixels, record.roles, groups
        failed = [own.config_id for own in record.failed]
        keys = [block.key for block in blocks]
        return digest(inputs, keys, failed, record.select, experiment.protocol.seed)

    def _describe_inputs(self) -> None:
        folder, inputs = self.folder, self.study.inputs
        folder.write("experiment.toml", tomli_w.dumps(self.record.experiment).encode())
        if dataset := inputs.dataset:
            folder.write("images.parquet", encode_table(images_table(self.study)))
            folder.write("roles.parquet", encode_table(inputs.design.roles_table(dataset.table)))
            if folder.local and dataset.pixels:  # faces are personal data, and stay on this machine
                folder.write("faces.png", contact_sheet(dataset))

    def _set_rows_aside(self) -> None:
        place = f"{SUPERSEDED}/without-record-{uuid4().hex[:8]}"
        for table in TABLES:
            for name in (self.folder / table).names():
                self.folder.move(f"{table}/{name}", f"{place}/{table}/{name}")
        self._has_lost_record = False
        notice(
            f"{self.folder / RECORD} is damaged and has no spare copy, so nothing shows what the "
            f"rows were made from. They are now in {self.folder / place}, and are computed again."
        )

"""Which runs are a folder's, when folders are moved, copied, or deleted and swept anew.

A moved folder takes its runs along. A copy gets its own for as long as the original exists.
"""

import platform
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sweep.digest import digest
from sweep.errors import SweepError
from sweep.storage.folder import Folder
from sweep.storage.record import RECORD
from sweep.storage.stored import Stored, read_record
from sweep.tracking.artifacts import home_of
from sweep.tracking.backend import SUMMARY, Backend, Logged
from sweep.tracking.store import Store
from sweep.tracking.tags import FOLDER, KEY, LOCATION, PLACE


@dataclass(frozen=True)
class Owner:
    stored: Stored
    store: Store

    @cached_property
    def location(self) -> str:
        return self._location_of(self.stored.folder)

    @cached_property
    def tags(self) -> dict[str, str]:
        """Where the folder is now."""
        moves_with_store = self.location != self.stored.folder.path
        place = digest(self.location) if moves_with_store else self._place_on_machine
        return {PLACE: place, LOCATION: self.location}

    def runs(self, backend: Backend, experiment: str, last_summary: str | None) -> list[Logged]:
        """The runs logged from here, and those from where the folder was before a move.

        Args:
            last_summary: the id of the summary run that the folder last logged to.
        """
        by_location = self._by_location(backend, experiment, self.stored.record.id)
        own = by_location.pop(self.location, [])
        if _has_summary(own):  # it is tagged last, so no move is half done
            return own
        vacated = [
            runs
            for runs in by_location.values()
            if _id_of(self._logged_from(runs[0])) != self.stored.record.id
        ]
        return own + max(
            vacated, key=lambda runs: any(r.id == last_summary for r in runs), default=[]
        )

    def runs_of_deleted_predecessors(self, backend: Backend, experiment: str) -> list[Logged]:
        """The runs of earlier sweeps in this place, unless one lives on elsewhere in the root."""
        by_id = defaultdict(list)
        for place in {self.tags[PLACE], self._place_on_machine}:
            for run in backend.search(experiment, {PLACE: place}):
                by_id[run.tags[FOLDER]].append(run)
        by_id.pop(self.stored.record.id, None)
        for folder in self._neighbours() if by_id else []:
            if (other := _id_of(folder)) in by_id:
                logged = self._by_location(backend, experiment, other)
                if not _has_summary(logged[self._location_of(folder)]):
                    del by_id[other]  # that folder will take them over
        return [run for runs in by_id.values() for run in runs]

    def _by_location(
        self, backend: Backend, experiment: str, folder_id: str
    ) -> dict[str, list[Logged]]:
        found = defaultdict(list)
        for run in backend.search(experiment, {FOLDER: folder_id}):
            found[self._location_of(self._logged_from(run))].append(run)
        return found

    def _logged_from(self, run: Logged) -> Folder:
        folder, location = self.stored.folder, run.tags.get(LOCATION)
        if location is None:  # where `sweep run` puts this sweep
            return folder.parent / self.stored.record.name
        if folder.local:  # a server on an SQLite file shows where that is only by its artifacts
            base = self._base if self.store.file else home_of(run.artifact_uri)
            location = (base / location).as_posix()
        return replace(folder, path=location)

    @cached_property
    def _place_on_machine(self) -> str:
        folder = self.stored.folder
        return digest(folder.scheme or platform.node(), folder.path)

    def _location_of(self, folder: Folder) -> str:
        """Relative to an SQLite file that is beside or above the folder, as they move together."""
        if self.store.file and folder.local and folder.local.is_relative_to(self._base):
            return folder.local.relative_to(self._base).as_posix()
        return folder.path

    @cached_property
    def _base(self) -> Path:
        return self.store.home.resolve()

    def _neighbours(self) -> list[Folder]:
        """The root's folders, on a disk also those that were tidied into a subfolder."""
        root = self.stored.folder.parent
        if not root.local:
            return [root / name for name in root.names()]
        records = [*root.local.glob(f"*/{RECORD}"), *root.local.glob(f"*/*/{RECORD}")]
        return [Folder.at(record.parent) for record in records]


def _has_summary(runs: list[Logged]) -> bool:
    return any(run.tags[KEY] == SUMMARY for run in runs)


def _id_of(folder: Folder) -> str:
    """Empty where no sweep can be read."""
    try:
        return record.id if (record := read_record(folder)) else ""
    except SweepError:
        return ""

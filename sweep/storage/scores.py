"""The winners' scores, saved with the names of their probes and subjects."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.digest import digest
from sweep.errors import SweepError
from sweep.protocol.named_trials import NamedTrials
from sweep.protocol.scenario import Case
from sweep.storage.configs import Config
from sweep.storage.folder import Folder
from sweep.storage.record import Record, scenario_name

SCORES = "scores"


@dataclass(frozen=True)
class SavedScores:
    """The scores of one case in one repeat. Files are named by what they depend on."""

    folder: Folder
    record: Record
    case: Case
    repeat: int

    def save(self, config: Config, scores: Floats) -> str:
        """Returns the file's name."""
        return self._write(self._name(config), scores=scores)

    def load(self, config: Config) -> Floats | None:
        saved = _read(self.folder, self._name(config))
        return saved and saved["scores"]

    def save_trials(self, named: NamedTrials) -> str:
        return self._write(self._name(None), **named.arrays())

    def load_trials(self) -> NamedTrials:
        if (saved := _read(self.folder, name := self._name(None))) is None:
            raise SweepError(
                f"{self.folder / name} is missing or damaged. Run the sweep again to restore it."
            )
        return NamedTrials.from_arrays(saved)

    def _name(self, config: Config | None) -> str:
        record = self.record
        roles = record.roles[scenario_name(self.case, self.repeat)]
        inputs = record.fingerprint, record.pixels, roles, self.case.probe_set
        system = config and [config.config_id, record.origins.get(config.lineage)]
        return f"{SCORES}/{digest(record.versions['numerics'], *inputs, system)}.npz"

    def _write(self, name: str, **arrays: Any) -> str:
        content = io.BytesIO()
        np.savez(content, **arrays)
        self.folder.write(name, content.getbuffer())
        return name


def are_sound(folder: Folder, names: Iterable[str]) -> bool:
    """Whether these files are there and, on a disk, whole."""
    if folder.local:
        return all(_read(folder, name) for name in names)
    return set(names) <= {f"{SCORES}/{name}" for name in (folder / SCORES).names()}


def _read(folder: Folder, name: str) -> Any:
    """A file's arrays, or None if it is missing or fails the checksums of its archive."""
    if not folder.exists(name):
        return None
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(folder.read(name))) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, ValueError, EOFError):
        return None

"""The winners' scores, saved with the names of their probes and subjects."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.digest import digest
from sweep.protocol.named_trials import NamedTrials
from sweep.storage.configs import Config
from sweep.storage.folder import Folder
from sweep.storage.record import Record

SCORES = "scores"


@dataclass(frozen=True)
class SavedScores:
    """The scores of one probe set in one repeat. Files are named by what they depend on."""

    folder: Folder
    record: Record
    repeat: int
    probe_set: str

    def save(self, config: Config, scores: NDArray[np.float64]) -> None:
        self._write(self._name(config), scores=scores)

    def load(self, config: Config) -> NDArray[np.float64] | None:
        name = self._name(config)
        return self._read(name)["scores"] if self.folder.exists(name) else None

    def save_trials(self, named: NamedTrials) -> None:
        self._write(self._name(None), **named.arrays())

    def load_trials(self) -> NamedTrials:
        return NamedTrials.from_arrays(self._read(self._name(None)))

    def _name(self, config: Config | None) -> str:
        record = self.record
        inputs = record.fingerprint, record.pixels, record.roles[self.repeat], self.probe_set
        system = config and [config.config_id, record.origins.get(config.method)]
        return f"{SCORES}/{digest(record.versions['numerics'], *inputs, system)}.npz"

    def _write(self, name: str, **arrays: Any) -> None:
        content = io.BytesIO()
        np.savez(content, **arrays)
        self.folder.write(name, content.getbuffer())

    def _read(self, name: str) -> Any:
        return np.load(io.BytesIO(self.folder.read(name)), allow_pickle=False)

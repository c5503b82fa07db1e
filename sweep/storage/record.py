"""`sweep.json`: what was swept, on what, and by which versions."""

from typing import Any

from pydantic import BaseModel

from sweep.errors import SweepError
from sweep.metrics.names import Measures
from sweep.storage.folder import Folder

FORMAT = 1
RECORD = "sweep.json"


class Record(BaseModel):
    """Reading results needs nothing but this, so it does not depend on the experiment's schema."""

    format: int = FORMAT
    id: str  # tells this folder's MLflow runs from those of another sweep of the same name
    name: str
    experiment: dict[str, Any]
    versions: dict[str, str]
    description: str
    fingerprint: str  # of the images, or of the trials where there are none
    pixels: str | None  # digest of the images after preprocessing
    roles: list[str]  # a digest for each repeat
    origins: dict[str, str]  # a digest of each outside method's code or file
    probe_sets: list[str]
    parts: list[str]
    measures: Measures
    select: str
    members: list[str] = []  # the methods that are fused
    rows: dict[str, int] = {}
    finished: str | None = None  # a digest of the rows and the choice of winners, once complete

    @property
    def repeats(self) -> int:
        return len(self.roles)

    def save(self, folder: Folder) -> None:
        folder.write_json(RECORD, self.model_dump(mode="json"))


def read_record(folder: Folder) -> Record | None:
    if not folder.exists(RECORD):
        return None
    content = folder.read_json(RECORD)
    if not isinstance(content, dict) or "format" not in content:
        raise SweepError(f"{folder / RECORD} is damaged. Restore it, or sweep under another name.")
    if content["format"] > FORMAT:
        raise SweepError(
            f"{folder} has format {content['format']}, and this version reads up to {FORMAT}. "
            "Upgrade subspace-sweep."
        )
    return Record.model_validate(content)

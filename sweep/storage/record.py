"""`sweep.json`: what was swept, on what, and by which versions."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel

from sweep.datasets.problems import counted
from sweep.metrics.names import Measures
from sweep.protocol.scenario import Case
from sweep.storage.configs import Config
from sweep.storage.folder import Folder

FORMAT = 2
RECORD = "sweep.json"
SPARE_RECORD = ".sweep.json"  # a copy, as no row can be trusted without its record


class Reads(BaseModel):
    """What some code of the user's read while it made the stored rows."""

    states: dict[str, str] = {}  # a digest for each file or folder
    generation: str = ""  # changes whenever one of them has, and with it the rows' labels


class FailedConfig(BaseModel):
    config_id: str
    title: str
    enrol: int | None
    reason: str


class Record(BaseModel):
    """A results folder's manifest. It holds the experiment as plain data, not by its schema."""

    format: int = FORMAT
    id: str  # tells this folder's MLflow runs from those of another sweep of the same name
    name: str
    experiment: dict[str, Any]
    versions: dict[str, str]  # of the libraries that made the first rows
    later_versions: list[dict[str, str]] = []  # those that differed in runs that added rows
    description: str
    fingerprint: str  # of the images, or of the trials where there are none
    pixels: str | None  # digest of the images after preprocessing, if they were decoded
    cases: list[Case]
    repeats: int
    chooses_each_repeat: bool = False
    roles: dict[str, str]  # a digest of each scenario's roles and trials, by `scenario_name`
    origins: dict[str, str]  # a digest of the outside code and files behind each `Config.lineage`
    reads: dict[str, Reads] = {}  # by the key of the settings that name the code
    parts: list[str]
    measures: Measures
    select: str
    members: list[str] = []  # the methods that are fused
    rows: dict[str, int] = {}
    failed: list[FailedConfig] = []
    saved_scores: list[str] = []  # the files that hold the winners' scores and their trials
    finished: str | None = None  # a digest of the rows and the choice of winners, once complete
    previous: "Record | None" = None  # while unfinished: the record of the last finished run

    @property
    def probe_sets(self) -> list[str]:
        return list(dict.fromkeys(case.probe_set for case in self.cases))

    @property
    def sizes(self) -> list[int | None]:
        """The enrolment sizes."""
        return list(dict.fromkeys(case.enrol for case in self.cases))

    @cached_property
    def case_names(self) -> dict[Case, str]:
        """What people see: the probe set, and the enrolment size where there are several."""
        if len(self.sizes) == 1:
            return {case: case.probe_set for case in self.cases}
        return {case: f"{case.probe_set}, enrol {case.enrol}" for case in self.cases}

    def case_named(self, name: str) -> Case:
        return next(case for case, own in self.case_names.items() if own == name)

    def label(self, config: Config) -> str:
        """A configuration's name in a block. It changes with the code or file behind it."""
        origin = self.origins.get(config.lineage)
        return f"{config.config_id}@{origin}" if origin else config.config_id

    def failures(self, most: int = 10) -> str:
        """The configurations that failed, each with its parameters and the cause."""
        lines = [
            f"  {own.title}{f' (enrol {own.enrol})' if self.sizes[1:] else ''}: {own.reason}"
            for own in self.failed[:most]
        ]
        if rest := len(self.failed) - len(lines):
            lines.append(f"  and {rest:,} more, which {RECORD} lists")
        opening = f"{counted(len(self.failed), 'configuration')} failed, and took no part:"
        return "\n".join([opening, *lines])

    def save(self, folder: Folder) -> None:
        content = self.model_dump(mode="json")
        for name in (RECORD, SPARE_RECORD):
            folder.write_json(name, content)


def scenario_name(case: Case, repeat: int) -> str:
    return f"{enrol_label(case.enrol)}/{repeat}/{case.probe_set}"


def enrol_label(enrol: int | None) -> str:
    """An enrolment size along a block's axis."""
    return str(enrol or "")


def enrol_of(label: str) -> int | None:
    """The inverse of `enrol_label`."""
    return int(label) if label else None

"""Reading a sweep's results."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import pyarrow.compute as pc

from sweep.api.dashboards import sql_of
from sweep.console import notice
from sweep.errors import SweepError
from sweep.protocol.scenario import Case
from sweep.report import PAGE
from sweep.report.saved import REPORT, SavedReport
from sweep.report.singles import Singles
from sweep.scores.score_formats import ScoreFormat, write_scores
from sweep.storage.database import Database
from sweep.storage.folder import Folder
from sweep.storage.lock import sole_writer
from sweep.storage.record import RECORD
from sweep.storage.stored import Stored
from sweep.storage.summary import SUMMARY_FILE, Summary
from sweep.tracking.session import Tracking, show

if TYPE_CHECKING:
    import pandas as pd

    from sweep.experiment.schema import Experiment
    from sweep.pipeline.recognizer import Recognizer
    from sweep.pipeline.recompute import Recomputer
    from sweep.pipeline.winners import AnySystem

Location = str | PathLike[str]


def load(folder: Location, experiment: Location | Mapping[str, Any] | None = None) -> "Results":
    """Open the results in `ROOT/NAME`.

    Args:
        experiment: finds the images and users' code, if they have moved since the sweep. Only
            recomputing scores needs them.
    """
    if experiment is None:
        return Results(Stored.open(folder))
    from sweep.experiment.loading import load_experiment

    return Results(Stored.open(folder), load_experiment(experiment))


def query(
    folders: Location | Sequence[Location], sql: str, parameters: Any = None
) -> "pd.DataFrame":
    """SQL, or a saved query by name, over one or more sweeps. Several add a column `sweep`."""
    return database(folders).frame(sql_of(sql), parameters)


def database(folders: Location | Sequence[Location]) -> Database:
    sweeps = [
        Stored.open(f) for f in ([folders] if isinstance(folders, str | PathLike) else folders)
    ]
    for stored in sweeps:
        if not stored.record.finished:
            notice(f"{stored.folder} is not finished, so rows may be missing.")
    return Database([(stored.folder, stored.record) for stored in sweeps])


def ui(root: Location = "results", port: int | None = None) -> None:
    """`Results.ui` for every finished sweep in a folder of results."""
    folder = Folder.at(root)
    names = folder.names() if folder.local is None or folder.local.is_dir() else []
    places = [folder, *(folder / name for name in names)]
    sweeps = [Stored.open(place) for place in places if place.exists(RECORD)]
    if not (finished := [Results(stored) for stored in sweeps if stored.record.finished]):
        raise SweepError(f"{folder} holds no finished sweep. Run one, or name other --results.")
    show([results._tracking() for results in finished], port)


class Results:
    """The results of one sweep.

    Several methods take `config`, which is a row's `config_id`, a winner's name (a method,
    `"fusion"`, `"logistic"` or `"logistic_all"`), or None for the overall winner; and `probe_set`
    and `enrol`, each needed where there are several.
    """

    def __init__(self, stored: Stored, experiment: "Experiment | None" = None) -> None:
        self._opened, self._experiment = stored, experiment
        self._warns_of_failures = True  # False after a run, whose error lists them already
        self._last_recomputer: Recomputer | None = None

    def _current(self) -> Stored:
        """The folder as it is now, as the sweep may have run again since it was opened."""
        if (now := Stored.open(self._opened.folder)).record != self._opened.record:
            self._opened = now
        return self._opened

    def __repr__(self) -> str:
        return f"<Results of {self._opened.record.description} in {self.folder}>"

    @property
    def folder(self) -> str:
        """Where the results are."""
        return str(self._opened.folder)

    @property
    def single(self) -> "pd.DataFrame":
        """A row for each configuration, repeat, probe set and part."""
        return self._database().large_frame("FROM single ORDER BY ALL")

    @property
    def fusion(self) -> "pd.DataFrame":
        """A row for each fusion, repeat, probe set and part. For millions, prefer `query`."""
        return self._database().large_frame("FROM fusion")

    def query(self, sql: str, parameters: Any = None) -> "pd.DataFrame":
        """DuckDB's SQL over `single`, `fusion`, `images`, `roles` and `selection`."""
        return self._database().frame(sql_of(sql), parameters)

    def answer(self, by: str | None = None, across: bool = False) -> Summary:
        """The winners with their intervals and curves.

        Args:
            by: the metric that chooses them, if not the experiment's.
            across: make one choice for all probe sets, by the mean over them.
        """
        stored = self._current()
        if stored.record.failed and self._warns_of_failures:
            notice(stored.record.failures())
        if by in (None, (stored.record.previous or stored.record).select) and not across:
            return stored.last_finished().answer
        stored.require_finished()
        return self._recomputer(stored).answer(by or stored.record.select, across)

    def best(self, by: str | None = None, across: bool = False) -> "pd.DataFrame":
        """`answer` as a row for each probe set and winner."""
        import pandas as pd

        return pd.DataFrame(self.answer(by, across).rows())

    def scores(
        self,
        config: str | None = None,
        probe_set: str | None = None,
        repeat: int = 0,
        *,
        enrol: int | None = None,
    ) -> "pd.DataFrame":
        """Each trial's `probe_key`, `probe_subject`, `claimed_subject`, `score` and `part`."""
        return self._score_table(config, probe_set, repeat, enrol).to_pandas()

    def export(
        self,
        file: Location,
        config: str | None = None,
        probe_set: str | None = None,
        repeat: int = 0,
        part: str | None = None,
        format: ScoreFormat | None = None,
        *,
        enrol: int | None = None,
    ) -> list[Path]:
        """Write `scores`, of all parts or one, for other tools. pyeer's format has two files.

        Args:
            format: by default the one that the file's name stands for.
        """
        if format not in (None, *(formats := get_args(ScoreFormat))):
            raise SweepError(f"There is no format '{format}'. Choose from: {', '.join(formats)}.")
        if part not in (None, *(parts := self._current().record.parts)):
            raise SweepError(f"There is no part '{part}'. This sweep has: {', '.join(parts)}.")
        table = self._score_table(config, probe_set, repeat, enrol)
        return write_scores(
            table.filter(pc.field("part") == part) if part else table, Path(file), format
        )

    def refit(
        self,
        config: str | None = None,
        probe_set: str | None = None,
        repeat: int = 0,
        *,
        enrol: int | None = None,
    ) -> "Recognizer":
        """A system fitted again, as a model that enrols and verifies new images without Ray."""
        recomputer, system, case = self._find_system(config, probe_set, repeat, enrol)
        return recomputer.refit(system, case, repeat)

    def report(self, by: str | None = None, across: bool = False, faces: bool = False) -> str:
        """Write the page, figures and tables to `report/` and to MLflow. Returns the page's path.

        Args:
            by, across: as for `answer`.
            faces: add eigenfaces and reconstructions. MLflow gets the report without them.
        """
        from sweep.report.figures import face_pictures, pictures
        from sweep.report.page import Page

        with sole_writer(self._opened.folder):
            (stored := self._current()).require_finished()
            singles = Singles(stored, self.answer(by, across))
            people = face_pictures(self._recomputer(stored), singles) if faces else []
            page, figures = Page(stored, singles), pictures(stored, singles)
            SavedReport(stored).write(page.files(figures), page.files(figures + people))
            self._tracking().attach_report()
        return str(stored.folder / REPORT / PAGE)

    def ui(self, port: int | None = None) -> None:
        """Print links to the runs and charts in MLflow, and serve a local store until interrupted.

        Args:
            port: on loopback. By default 5000, or a free one if that is taken.
        """
        show([self._tracking()], port)

    def log(self, where: str | None = None, uri: str | None = None) -> int:
        """Bring MLflow up to date. Returns how many configurations it has runs for.

        Args:
            where: an SQL condition on either table's columns. Configurations with such a row
                are sent too.
            uri: the tracking store, if not the experiment's.
        """
        return self._tracking(uri).log(where)

    def _track(self) -> None:
        """Write the report and log after a run. Errors become notices."""
        try:
            SavedReport(self._opened).ensure()
        except SweepError as error:
            notice(f"The results are complete, but the report is not. {error}")
        self._tracking().after_run()

    def _tracking(self, uri: str | None = None) -> Tracking:
        live_uri = self._experiment.mlflow.uri if self._experiment else None
        return Tracking(self._current(), uri or live_uri, self._artifacts)

    def _artifacts(self) -> dict[str, bytes]:
        stored = self._current()
        files = {name: stored.folder.read(name) for name in ("experiment.toml", SUMMARY_FILE)}
        return files | SavedReport(stored).shared()

    def _database(self) -> Database:
        stored = self._current()
        return Database([(stored.folder, stored.record)])

    def _score_table(
        self, config: str | None, probe_set: str | None, repeat: int, enrol: int | None
    ) -> Any:
        recomputer, system, case = self._find_system(config, probe_set, repeat, enrol)
        named, scores = recomputer.scores(system, case, repeat)
        return named.table(scores)

    def _find_system(
        self, config: str | None, probe_set: str | None, repeat: int, enrol: int | None
    ) -> tuple["Recomputer", "AnySystem", Case]:
        from sweep.pipeline.winners import system_of

        stored = self._current().last_finished()
        case = stored.case(probe_set, enrol)
        return self._recomputer(stored), system_of(stored, config, case, repeat), case

    def _recomputer(self, stored: Stored) -> "Recomputer":
        from sweep.pipeline.recompute import Recomputer

        if not self._last_recomputer or self._last_recomputer.stored is not stored:
            self._last_recomputer = Recomputer(stored, self._experiment)
        return self._last_recomputer

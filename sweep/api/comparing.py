"""The winners of several sweeps, side by side."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from sweep.api.results import Location
from sweep.arrays import Floats
from sweep.errors import SweepError
from sweep.protocol.scenario import Case
from sweep.storage.database import sweep_names
from sweep.storage.stored import Stored

if TYPE_CHECKING:
    import pandas as pd

    from sweep.evaluation.comparison import Entry, SideBySide


def compare(folders: Sequence[Location], metric: str | None = None) -> "pd.DataFrame":
    """A row for each probe set, winner and sweep.

    Where a sweep has the first one's eval trials, the row of its overall winner has the paired
    `difference` from the first's, with its interval and a `verdict`.

    Args:
        metric: the one to show. By default the one that chose all the winners, or else the EER.
    """
    import pandas as pd

    return pd.DataFrame(side_by_side(folders, metric).rows())


def side_by_side(folders: Sequence[Location], metric: str | None = None) -> "SideBySide":
    from sweep.evaluation import comparison

    if isinstance(folders, str | PathLike) or len(folders) < 2:
        raise SweepError("Name the folders of two or more sweeps to compare.")
    sweeps = [Stored.open(folder).last_finished() for folder in folders]
    names = sweep_names([(stored.folder, stored.record) for stored in sweeps])
    seed = sweeps[0].record.experiment["protocol"]["seed"]
    return comparison.compare(list(map(_entry, names, sweeps)), metric, seed)


def _entry(name: str, stored: Stored) -> "Entry":
    from sweep.evaluation.comparison import Entry
    from sweep.pipeline.recompute import Recomputer
    from sweep.pipeline.winners import system_of

    saved = Recomputer(stored)

    def scores(case: Case, repeat: int) -> Floats:
        return saved.scores(system_of(stored, None, case, repeat), case, repeat)[1]

    return Entry(name, stored.answer, saved.trials, scores)

from datetime import date, timedelta
from itertools import groupby
from types import SimpleNamespace

import pyarrow as pa

from sweep.datasets.dataset import Dataset
from sweep.protocol.design import design_for_images
from sweep.protocol.settings import Cohort, Protocol


def faces(counts, names=None, copies=()):
    """`counts` images for each subject; `copies` are pairs of paths with equal pixels."""
    names = names or [f"s{number}" for number in range(1, len(counts) + 1)]
    rows = [
        {
            "path": f"{name}/{shot}",
            "subject": name,
            "subject_images": count,
            "shot": shot,
            "date": date(2000, 1, 1) + timedelta(100 * shot),
        }
        for name, count in zip(names, counts, strict=True)
        for shot in range(1, count + 1)
    ]
    digests = [dict(copies).get(row["path"], row["path"]) for row in rows]
    return Dataset(pa.Table.from_pylist(rows), None, digests, "test faces")


def design(data, cohort=None, groups=(), **protocol):
    return design_for_images(data, Protocol(**protocol), cohort and Cohort(**cohort), groups)


def split(data, **protocol):
    """Each repeat's roles, with its probe sets and held-out subjects beside them."""
    repeats = []
    for _, group in groupby(
        design(data, **{"holdout": 0} | protocol).scenarios, lambda s: s.repeat
    ):
        scenarios = list(group)
        named = scenarios[0].named
        held_out = {p for p, held in zip(named.people, named.trials.held_out, strict=True) if held}
        probes = {one.case.probe_set: one.matchups[0].probes for one in scenarios}
        roles = vars(scenarios[0].matchups[0].roles)
        repeats.append(SimpleNamespace(**roles, probes=probes, held_out=held_out))
    return repeats


def paths(data, rows):
    return " ".join(data.table["path"].take(rows).to_pylist())

"""Results of format 1, which had one enrolment size and no features, pooling or cohort norms.

They are read as they are, with the columns that they lack filled in. A run rewrites their files.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sweep.digest import digest
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.protocol.scenario import Case, Scenario
from sweep.storage.blocks import Block
from sweep.storage.configs import NO_PARAMS, PLAIN
from sweep.storage.record import Record, enrol_label, scenario_name
from sweep.storage.rows import table_columns
from sweep.storage.sql import literal

_DISTANCES = ("euclidean", "cosine", "whitened_cosine")


def upgraded_record(content: dict[str, Any]) -> dict[str, Any]:
    """Its `format` stays 1, as the files do. All probe sets of a repeat shared one digest."""
    protocol = content["experiment"]["protocol"]
    if protocol.get("folds"):
        del protocol["enrol"]  # stored, but never used
    is_sized = "data" in content["experiment"] and isinstance(protocol.get("enrol"), int)
    cases = [Case(name, protocol["enrol"] if is_sized else None) for name in content["probe_sets"]]
    roles = {
        scenario_name(case, repeat): roles
        for repeat, roles in enumerate(content["roles"])
        for case in cases
    }
    return content | {"cases": cases, "repeats": len(content["roles"]), "roles": roles}


def upgraded_summary(content: dict[str, Any], record: Record) -> dict[str, Any]:
    for case in record.cases:
        outcome = content["probe_sets"][case.probe_set]
        outcome |= case._asdict()
        for config in (winner["config"] for winner in outcome["winners"]):
            members = 0 if "method" in config else len(record.members)
            for column, (source, values) in (
                _added_columns(record, members).items() if config else ()
            ):
                config[column] = values.get(config[source])
    return content


def upgraded_block(block: Block, record: Record) -> Block:
    if "enrol" in block.axes or "measures" not in block.axes:
        return block
    enrol = [enrol_label(record.cases[0].enrol)]
    return Block({"measures": block.axes["measures"], "enrol": enrol, **block.axes})


def upgraded_columns(record: Record, members: int, metrics: Sequence[str]) -> str:
    """SQL that selects today's columns from a table of format 1."""
    added = {"enrol": literal(record.cases[0].enrol), "n_failed": "0"}
    for column, (source, values) in _added_columns(record, members).items():
        choices = " ".join(f"WHEN {literal(k)} THEN {literal(v)}" for k, v in values.items())
        added[column] = f"CASE {source} {choices} END"
    return ", ".join(
        f"({added[column]})::{kind} AS {column}" if column in added else column
        for column, kind in table_columns(members, metrics).items()
    )


def upgraded_side_table(record: Record, table: str, source: str) -> str:
    """SQL for `roles` or `selection` with today's columns."""
    added = f"{literal(record.cases[0].enrol)}::int64 AS enrol"
    if table == "selection":
        added += f", {literal(PLAIN)} AS features, {literal(NO_PARAMS)} AS feature_params"
    return f"(SELECT *, {added} FROM {source})"


def _added_columns(record: Record, members: int) -> dict[str, tuple[str, Mapping[str, Any]]]:
    """For each new column, the old one that decides it, and its value for each of that one's."""
    methods = record.experiment["methods"]
    of_images = {
        name: None if {"embeddings", "scores"} & own.keys() else PLAIN
        for name, own in methods.items()
    }
    columns: dict[str, tuple[str, Mapping[str, Any]]] = {
        "features": ("method", of_images),
        "feature_params": ("method", dict.fromkeys(methods, NO_PARAMS)),
        "pooling": ("matcher", dict.fromkeys(_DISTANCES, "nearest")),
        "cohort_norm": ("matcher", dict.fromkeys(("svm", *_DISTANCES), "none")),
        "cohort_top": ("method", dict.fromkeys(methods)),
    }
    return {
        prefix + column: (prefix + source, values)
        for prefix in [f"{name}_" for name in WEIGHT_NAMES[:members]] or [""]
        for column, (source, values) in columns.items()
    }


def roles_of(scenarios: Sequence[Scenario], record: Record) -> dict[str, str]:
    """The digests that `record` would have for these scenarios, to compare with its own."""
    by_repeat: dict[int, list[Scenario]] = {}
    for scenario in sorted(scenarios, key=lambda scenario: scenario.case.probe_set):
        if scenario.case in record.cases:
            by_repeat.setdefault(scenario.repeat, []).append(scenario)
    return {
        scenario_name(scenario.case, repeat): _repeat_digest(together)
        for repeat, together in by_repeat.items()
        for scenario in together
    }


def _repeat_digest(scenarios: Sequence[Scenario]) -> str:
    first = scenarios[0]
    held_out = first.named.arrays().get("held_out")
    if held_out is None or not first.matchups:
        return digest(held_out)
    roles = first.matchups[0].roles
    people = sorted(name for name, held in zip(first.named.people, held_out, strict=True) if held)
    probes = (part for s in scenarios for part in (s.case.probe_set, s.matchups[0].probes))
    return digest(roles.train, roles.gallery, people, *probes)

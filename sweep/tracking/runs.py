"""Which runs a sweep has in MLflow, and what each holds. Nothing here imports MLflow."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

from sweep.digest import digest
from sweep.protocol.scenario import Case
from sweep.storage.configs import System
from sweep.storage.ranking import same_members
from sweep.storage.rows import config_columns
from sweep.storage.sql import literal
from sweep.storage.stored import Stored
from sweep.storage.summary import interval_ends

SUMMARY = "summary"


@dataclass
class Run:
    key: str  # the config_id, or SUMMARY
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)

    def points(self) -> list[tuple[str, int, float]]:
        """Each metric's key, step and value. Curves have steps from 1."""
        points = [(key, 0, value) for key, value in self.metrics.items()]
        for key, curve in self.curves.items():
            points += [(key, step, value) for step, value in enumerate(curve, 1)]
        return points


def metric_key(metric: str, probe_set: str, part: str) -> str:
    return f"{metric}/{key_safe(probe_set)}/{part}"


def key_safe(name: str) -> str:
    """A user's name in the characters that MLflow's keys allow; a hash keeps changed ones apart."""
    safe = re.sub(r"[^\w. -]|^\.+$", "_", name)[:80]
    return safe if safe == name else f"{safe}-{digest(name)[:6]}"


def default_keys(stored: Stored, most: int | None) -> list[str]:
    """Winners, then single configurations, then the simplex of each set's winning members."""
    outcomes, database = stored.answer.probe_sets, stored.database
    winners = _in_turn([outcome.overall, *outcome.winners] for outcome in outcomes.values())
    keys = [winner.config["config_id"] for winner in winners if winner.config]
    of_each_size = {case.enrol: case for case in stored.record.cases}.values()
    singles = (stored.ranking(case, across=True).singles() for case in of_each_size)
    keys += [row["config_id"] for row in _in_turn(singles)]
    if most is None:
        keys += [row["config_id"] for row in database.rows("SELECT DISTINCT config_id FROM fusion")]
    elif len(set(keys)) < most:
        simplexes = []
        for probe_set, outcome in outcomes.items():
            for config in (winner.config for winner in outcome.winners if winner.kind == "fusion"):
                ranking = stored.ranking(stored.record.case_named(probe_set))
                simplexes.append(ranking.fusions(most, same_members(config)))
        keys += [row["config_id"] for row in _in_turn(simplexes)]
    return list(dict.fromkeys(keys))[:most]


def _in_turn(lists: Iterable[Sequence[Any]]) -> list[Any]:
    return [item for item in chain(*zip_longest(*lists)) if item is not None]


def keys_where(stored: Stored, condition: str) -> list[str]:
    """The configurations that have a row for which an SQL condition holds, in either table."""
    rows = " UNION ALL BY NAME ".join(
        f"SELECT '{t}' AS kind, * FROM {t}" for t in ("single", "fusion")
    )
    found = stored.database.rows(
        f"SELECT DISTINCT config_id FROM ({rows}) WHERE (\n{condition}\n) ORDER BY 1"
    )
    return [row["config_id"] for row in found]


def configuration_runs(stored: Stored, keys: Sequence[str]) -> list[Run]:
    """The runs of those keys that are in the tables, in their order."""
    record, runs = stored.record, {}
    metrics = record.measures.columns
    means = ", ".join(f"favg({metric} ORDER BY repeat) AS {metric}" for metric in metrics)
    for table, members in (("single", 0), ("fusion", len(record.members))):
        if not (left := [key for key in keys if key not in runs]) or not record.rows[table]:
            continue
        columns = list(config_columns(members))
        for row in stored.database.rows(f"""
            SELECT {", ".join(columns)}, probe_set, enrol, part, {means}
            FROM {table} WHERE config_id IN ({", ".join(map(literal, left))}) GROUP BY ALL
        """):
            if (key := row["config_id"]) not in runs:
                params = {name: str(row[name]) for name in columns if row[name] is not None}
                runs[key] = Run(key, System.of(row).title()[:250], params, {"kind": table})
            case = record.case_names[Case(row["probe_set"], row["enrol"])]
            runs[key].metrics |= _keyed({m: row[m] for m in metrics}, case, row["part"])
    for probe_set, outcome in stored.answer.probe_sets.items():
        for winner in outcome.winners:
            if run := runs.get(winner.config.get("config_id")):
                run.tags["winner"] = "true"
                run.metrics = _keyed(winner.statistics(), probe_set, record.parts[-1]) | run.metrics
                if winner.cmc:
                    run.curves[metric_key("cmc", probe_set, record.parts[-1])] = winner.cmc
    return [runs[key] for key in keys if key in runs]


def summary_run(stored: Stored) -> Run:
    """Each winner's figures under its name, as `2dlda.eer/mild/eval`, and the answer in words."""
    record, answer = stored.record, stored.answer
    run = Run(SUMMARY, f"{record.name}: summary"[:250], {}, {"kind": SUMMARY})
    lines = [record.description, answer.basis()]
    for probe_set, outcome in answer.probe_sets.items():
        lines += ["", f"{probe_set}: {outcome.overall.title}"]
        for winner in outcome.winners:
            for part, figures in (
                (record.parts[0], winner.chosen_on),
                (record.parts[-1], winner.statistics()),
            ):
                named = {
                    f"{key_safe(winner.name)}.{name}": value for name, value in figures.items()
                }
                run.metrics |= _keyed(named, probe_set, part)
        if comparison := outcome.comparison:
            name = f"fusion_minus_single.{comparison.metric}"
            figures = {name: comparison.difference, **interval_ends(name, comparison.interval)}
            run.metrics |= _keyed(figures, probe_set, record.parts[-1])
            lines.append(comparison.sentence())
    # The note is Markdown. Indented, it is a block of plain text.
    note = "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())
    run.tags["mlflow.note.content"] = note[:5000]
    return run


def _keyed(figures: dict[str, float | None], probe_set: str, part: str) -> dict[str, float]:
    return {
        metric_key(n, probe_set, part): value for n, value in figures.items() if value is not None
    }

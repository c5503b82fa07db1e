"""What each of a sweep's runs holds. Nothing here imports MLflow."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import cycle
from math import isfinite
from statistics import fmean
from typing import Any

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.protocol.scenario import Case
from sweep.storage.configs import CONFIG_COLUMNS, Config, System
from sweep.storage.fusion_rows import fusion_rows
from sweep.storage.ranking import Row
from sweep.storage.sql import literals
from sweep.storage.summary import Winner, interval_ends
from sweep.tracking import notes
from sweep.tracking.backend import SUMMARY, Run
from sweep.tracking.keys import key_safe, metric_key, parameters, settings_of
from sweep.tracking.lineup import Candidates, Lineup, has_row
from sweep.tracking.tags import (
    ANSWER,
    CHARTED,
    COLOUR,
    FAILED,
    FINGERPRINT,
    KIND,
    ORDER,
    PARTIAL,
    WINNER,
    WON,
)

LONGEST_NAME = 250
LONGEST_TAG = 5000  # MLflow allows 8,000
MOST_ORDERED = 10_000  # runs beyond these have no `ORDER`, which sorts them last
METHOD_COLOURS = "#0072b2 #e69f00 #009e73 #f4a6d7 #000000 #d62728 #8fd3f4 #7b3fb5 #8c564b #f0e442"
OTHER_COLOUR = "#999999"


class Runs:
    def __init__(self, lineup: Lineup) -> None:
        self._lineup, self._stored, self._record = lineup, lineup.stored, lineup.stored.record
        self._settings = settings_of(self._record.experiment)
        self._colours = dict(zip(self._record.experiment["methods"], cycle(METHOD_COLOURS.split())))

    def of(self, candidates: Candidates) -> list[Run]:
        """The runs of those that the sweep still has, in their order."""
        runs = {run.key: run for run in (*self._singles(candidates), *self._fusions(candidates))}
        for failure in self._record.failed:
            if (key := failure.config_id) in candidates:
                empty = Run(
                    key, failure.title, {"config_id": key}, {KIND: "failed"}, status="FAILED"
                )
                size = f"enrol {failure.enrol}: " if self._record.sizes[1:] else ""
                runs.setdefault(key, empty).tags.setdefault(FAILED, size + failure.reason)
        for key in candidates.keys() & self._lineup.wins.keys():
            case, winner = (wins := self._lineup.wins[key])[0]
            if not has_row(winner):
                runs[key] = self._without_row(key, case, winner)
            self._add_wins(runs[key], wins)
        return [self._completed(runs[key]) for key in candidates if key in runs]

    def summary(self) -> Run:
        """Each winner's figures under its name, as `2dlda.eer/mild/eval`, and the answer."""
        record = self._record
        tags = {KIND: SUMMARY, ANSWER: notes.answer_in_words(self._stored)}
        run = Run(SUMMARY, f"{record.name}: summary", {}, tags)
        for case, outcome in self._stored.answer.probe_sets.items():
            for winner in outcome.winners:
                prefix = f"{key_safe(winner.name)}."
                run.metrics |= _keyed(winner.chosen_on, case, record.parts[0], prefix)
                run.metrics |= _keyed(winner.statistics(), case, record.parts[-1], prefix)
            if comparison := outcome.comparison:
                name = f"fusion_minus_single.{comparison.metric}"
                figures = {name: comparison.difference, **interval_ends(name, comparison.interval)}
                run.metrics |= _keyed(figures, case, record.parts[-1])
        return self._completed(run)

    @cached_property
    def _configs(self) -> dict[str, Config]:
        rows = self._stored.database.rows(
            f"SELECT DISTINCT {', '.join(CONFIG_COLUMNS)} FROM single"
        )
        return {row["config_id"]: Config.of(row) for row in rows}

    def _singles(self, candidates: Candidates) -> Iterator[Run]:
        by_key = defaultdict(list)
        for row in self._stored.database.rows(f"""
            SELECT config_id, probe_set, enrol, part, {", ".join(self._record.measures.columns)}
            FROM single WHERE config_id IN {literals(candidates.keys() & self._configs.keys())}
        """):
            by_key[row["config_id"]].append(row)
        for key, rows in by_key.items():
            config = self._configs[key]
            yield self._averaged(config.title(), config.columns(), "single", rows)

    def _fusions(self, candidates: Candidates) -> Iterator[Run]:
        systems = [system for row in candidates.values() if (system := self._fusion_of(row))]
        by_number = defaultdict(list)
        for number, row in fusion_rows(self._stored, systems, self._record.measures.columns):
            by_number[number].append(row)
        for number, rows in by_number.items():
            yield self._averaged(systems[number].title(), systems[number].columns(), "fusion", rows)

    def _fusion_of(self, row: Mapping[str, Any]) -> System | None:
        """None for another kind of run, or if a member has left the grid."""
        ids = {name: own for name in WEIGHT_NAMES if (own := row.get(f"{name}_config_id"))}
        if not ids or any(own not in self._configs for own in ids.values()):
            return None
        members = tuple(self._configs[own] for own in ids.values())
        return System(members, tuple(float(row[name]) for name in ids), row["norm"])

    def _averaged(self, title: str, columns: Row, kind: str, rows: Sequence[Row]) -> Run:
        """A configuration's run, with its rows' means over the repeats."""
        record = self._record
        run = Run(columns["config_id"], title, parameters(columns), {KIND: kind})
        by_place = defaultdict(list)
        for row in rows:
            case = record.case_names[Case(row["probe_set"], row["enrol"])]
            by_place[case, row["part"]].append(row)
        for (case, part), repeats in by_place.items():
            for metric in record.measures.columns:
                if values := [row[metric] for row in repeats if row[metric] is not None]:
                    run.metrics[metric_key(metric, case, part)] = fmean(values)
            if len(repeats) < record.repeats:  # each fold of a pair list fuses its own best members
                run.tags[PARTIAL] = f"{len(repeats)} of {record.repeats} repeats"
        return run

    def _without_row(self, key: str, case: str, winner: Winner) -> Run:
        """The run of a regression, or of the folds' own choices with the parameters they share."""
        configs = winner.configs or [winner.config]
        shared = {n: v for n, v in configs[0].items() if all(c.get(n) == v for c in configs)}
        kind = "per_fold" if self._record.chooses_each_repeat else winner.kind
        metrics = _keyed(winner.chosen_on, case, self._record.parts[0])
        return Run(key, winner.title, parameters(shared), {KIND: kind}, metrics)

    def _add_wins(self, run: Run, wins: Sequence[tuple[str, Winner]]) -> None:
        outcomes, part = self._stored.answer.probe_sets, self._record.parts[-1]
        titles: dict[str, list[str]] = defaultdict(list, {"overall": []})
        for case, winner in wins:
            is_overall = winner is outcomes[case].overall
            titles["overall" if is_overall else f"best {winner.name}"].append(case)
            run.metrics = _keyed(winner.statistics(), case, part) | run.metrics
            if winner.cmc:
                run.curves[metric_key("cmc", case, part)] = winner.cmc
        won = ", ".join(
            title if len(outcomes) == 1 else f"{title} ({'; '.join(cases)})"
            for title, cases in titles.items()
            if cases
        )
        each = ", as each fold chose" if self._record.chooses_each_repeat else ""
        run.tags |= {WINNER: "true", WON: won + each}

    def _completed(self, run: Run) -> Run:
        run.name = run.name[:LONGEST_NAME]
        run.params |= self._settings
        run.metrics = {key: value for key, value in run.metrics.items() if isfinite(value)}
        run.tags = {key: value[:LONGEST_TAG] for key, value in run.tags.items()}
        run.tags[COLOUR] = self._colours.get(run.params.get("method"), OTHER_COLOUR)
        run.tags[FINGERPRINT] = self._record.fingerprint
        run.tags[CHARTED] = str(run.key in self._lineup.charted).lower()
        if (place := self._lineup.places.get(run.key, MOST_ORDERED)) < MOST_ORDERED:
            run.tags[ORDER] = f"{place:04}"
        return run


def _keyed(
    figures: Mapping[str, float | None], case: str, part: str, prefix: str = ""
) -> dict[str, float]:
    return {metric_key(prefix + n, case, part): v for n, v in figures.items() if v is not None}

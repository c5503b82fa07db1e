"""Saved views of MLflow's UI, which it reads from an experiment's tags. The format is the UI's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweep.metrics.names import metric_title
from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.record import Record
from sweep.tracking.keys import metric_key
from sweep.tracking.lineup import AXES, LOADED_RUNS, Lineup
from sweep.tracking.tags import CHARTED, FAILED, KIND, ORDER, PARTIAL, WON

MOST_METRIC_COLUMNS = 40  # more would overflow a tag


@dataclass(frozen=True)
class Links:
    """Where one folder's views and report are. Folders of one name share an experiment."""

    experiment: str
    summary: str  # the run's id
    view_suffix: str

    def at(self, server: str) -> dict[str, str]:
        runs = f"{server.rstrip('/')}/#/experiments/{self.experiment}/runs"
        view = f"{runs}?workflowType=machine_learning&viewStateShareKey="
        return {
            "Runs": f"{view}runs{self.view_suffix}",
            "Charts": f"{view}charts{self.view_suffix}&compareRunsMode=CHART",
            "Report": f"{runs}/{self.summary}/artifacts/report/index.html",
        }


def experiment_tags(lineup: Lineup, own: Mapping[str, str], view_suffix: str) -> dict[str, str]:
    """The two views.

    Args:
        own: the tags that only this folder's runs have.
    """

    def view(tags: Mapping[str, str], content: Mapping[str, Any]) -> str:
        condition = " AND ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        common = {"searchFilter": condition, "orderByKey": f"tags.`{ORDER}`", "orderByAsc": True}
        return json.dumps({**common, **content}, ensure_ascii=False)

    saved = "mlflow.sharedViewState."
    return {
        "mlflow.experimentKind": "custom_model_development",
        f"{saved}runs{view_suffix}": view(own, _table(lineup)),
        f"{saved}charts{view_suffix}": view({CHARTED: "true", **own}, _charts(lineup)),
    }


def _table(lineup: Lineup) -> dict[str, Any]:
    record, outcomes = lineup.stored.record, lineup.stored.answer.probe_sets
    rates = ["accuracy"] if record.chooses_each_repeat else []
    rates += ["eer", *(rate for rate in record.measures.rates if not rate.startswith("rank"))]
    chosen = [(record.select, part) for part in reversed(record.parts)]
    shown = dict.fromkeys([*chosen, *((rate, record.parts[-1]) for rate in [*rates, "rank1"])])
    metrics = [
        metric_key(metric, case, part)
        for case in lineup.cases
        for metric, part in list(shown)[: MOST_METRIC_COLUMNS // len(lineup.cases)]
        if outcomes[case].overall.metrics.get(metric) is not None
    ]
    weights = _weights(record)
    params = [*_varying_axes(lineup), *weights, *(["norm"] if weights else [])]
    params += [f"{weight}_features" for weight in weights if "features" in params]
    name, won = "attributes.`Run Name`", f"tags.`{WON}`"
    widths = {f"metrics.`{key}`": 45 + 7 * len(key) for key in metrics}  # to show dev or eval
    columns = [won, f"tags.`{PARTIAL}`", *widths]
    columns += [*(f"params.`{key}`" for key in params), f"tags.`{KIND}`", f"tags.`{FAILED}`"]
    return {
        "selectedColumns": columns,
        "columnOrder": [name, *columns],
        "columnWidths": {name: 300, won: 220, **widths},
    }


def _charts(lineup: Lineup) -> dict[str, Any]:
    """Only those that have runs. Cases may fuse other members, so each has its own weights."""
    record = lineup.stored.record
    keys = {case: metric_key(record.select, case, record.parts[0]) for case in lineup.cases}
    charted = [row for row in lineup.singles if row["config_id"] in lineup.charted]
    title = metric_title(record.select)

    def scatter(axis: str, key: str) -> dict[str, Any]:
        x, y = {"key": axis, "type": "PARAM"}, {"key": key, "type": "METRIC"}
        return {"type": "SCATTER", "xaxis": x, "yaxis": y}

    has_dims = any(row["dim"] for row in charted)
    parallel = {"type": "PARALLEL", "selectedParams": _weights(record)}
    sections: dict[str, list[dict[str, Any]]] = {
        f"Fusion weights: {case[:80]}": [parallel | {"selectedMetrics": [keys[case]]}]
        for case, fusions in lineup.weights.items()
        if any(row["config_id"] in lineup.charted for row in fusions)
    }
    sections |= {
        f"{title} against dimension": [scatter("dim", key) for key in keys.values() if has_dims],
        f"{title} against other settings": [
            scatter(axis, keys[lineup.cases[0]])
            for axis in _varying_axes(lineup)
            if charted and axis != "dim"
        ],
    }
    filled = [(str(i), name, cards) for i, (name, cards) in enumerate(sections.items()) if cards]
    return {
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the UI's own sections come first
        "compareRunSections": [
            {"uuid": section, "name": name, "display": True, "columns": min(len(cards), 2)}
            for section, name, cards in filled
        ],
        "compareRunCharts": [
            card
            | {"uuid": f"{section}-{i}", "metricSectionId": section}
            | {"runsCountToCompare": LOADED_RUNS}
            for section, _, cards in filled
            for i, card in enumerate(cards)
        ],
    }


def _weights(record: Record) -> list[str]:
    return list(WEIGHT_NAMES[: len(record.members)])


def _varying_axes(lineup: Lineup) -> list[str]:
    """The method, and the axes along which the single configurations differ."""
    return [
        axis
        for axis in AXES
        if axis == "method" or len({row[axis] for row in lineup.singles} - {None}) > 1
    ]

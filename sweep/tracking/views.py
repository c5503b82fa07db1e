"""Saved views of MLflow's UI, which it reads from an experiment's tags. The format is the UI's."""

import json
from typing import Any

from sweep.metrics.simplex import WEIGHT_NAMES
from sweep.storage.record import Record
from sweep.tracking.runs import metric_key

CHARTED = "charted"  # a tag
LOADED_RUNS = 100  # the UI charts only the runs of its first page
CHARTED_SINGLES = 75  # the default grid
MOST_PROBE_SETS = 8  # more would overflow a tag


def chart_room(record: Record) -> dict[str, int]:
    """How many runs of each kind are `CHARTED`, so that neither crowds the other out."""
    configs = record.rows["single"] // (record.repeats * len(record.cases) * len(record.parts))
    singles = min(configs, CHARTED_SINGLES if record.members else LOADED_RUNS)
    return {"single": singles, "fusion": LOADED_RUNS - singles}


def experiment_tags(record: Record) -> dict[str, str]:
    probe_sets = list(record.case_names.values())[:MOST_PROBE_SETS]
    weights = list(WEIGHT_NAMES[: len(record.members)])
    eers = [metric_key("eer", name, record.parts[0]) for name in probe_sets]
    metrics = [
        metric_key(metric, name, part)
        for name in probe_sets
        for metric in dict.fromkeys(["eer", record.select, "rank1"])
        for part in (record.parts if metric in ("eer", record.select) else record.parts[-1:])
    ]
    params = ["method", "dim", "strategy", "matcher", *weights, *(["norm"] if weights else [])]
    columns = [f"metrics.`{key}`" for key in metrics] + [f"params.`{key}`" for key in params]
    runs = {
        "orderByKey": f"metrics.`{eers[0]}`",
        "orderByAsc": True,
        "selectedColumns": [*columns, "tags.`kind`", "tags.`winner`"],
    }
    dim = {"key": "dim", "type": "PARAM"}
    scatters = [
        {"type": "SCATTER", "xaxis": dim, "yaxis": {"key": k, "type": "METRIC"}} for k in eers
    ]
    parallel = {"type": "PARALLEL", "selectedParams": weights, "selectedMetrics": eers}
    sections: dict[str, list[Any]] = {"Fusion weights": [parallel]} if weights else {}
    sections["EER against dimension"] = scatters
    charts = runs | {
        "searchFilter": f"tags.{CHARTED} = 'true'",
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the UI's own sections come first
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "columns": min(len(cards), 2)}
            for name, cards in sections.items()
        ],
        "compareRunCharts": [
            card
            | {"uuid": f"{name} {i}", "metricSectionId": name, "runsCountToCompare": LOADED_RUNS}
            for name, cards in sections.items()
            for i, card in enumerate(cards)
        ],
    }
    return {
        "mlflow.experimentKind": "custom_model_development",
        "mlflow.sharedViewState.runs": json.dumps(runs, ensure_ascii=False),
        "mlflow.sharedViewState.charts": json.dumps(charts, ensure_ascii=False),
    }


def links(server: str, experiment_id: str) -> dict[str, str]:
    start = f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    return {
        "Runs": f"{start}&viewStateShareKey=runs",
        "Charts": f"{start}&viewStateShareKey=charts&compareRunsMode=CHART",
    }

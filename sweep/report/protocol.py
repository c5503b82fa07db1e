"""What was done: the images in each role, and the settings that had an effect."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from sweep.report.singles import Singles
from sweep.report.table import Cell, Column, Table
from sweep.storage.ranking import Row
from sweep.storage.record import Record

SHORTEST_RANGE = 4


def protocol_table(counts: list[Row], record: Record) -> Table:
    roles = list(dict.fromkeys((row["role"], row["probe_set"], row["part"]) for row in counts))
    labels = [
        Cell(probe_set, f"(probes, {part})")
        if probe_set
        else Cell(role, f"({part})" if part else "")
        for role, probe_set, part in roles
    ]
    columns = []
    for size in dict.fromkeys(row["enrol"] for row in counts):
        own = {(r["role"], r["probe_set"], r["part"]): r for r in counts if r["enrol"] == size}
        for count in ("images", "subjects"):
            cells = [Cell(f"{own[role][count]:,}" if role in own else "0") for role in roles]
            group = f"Enrol {size}" if len(record.sizes) > 1 else ""
            columns.append(Column(count.capitalize(), cells, group))
    first = f", in the first of {record.repeats} repeats" if record.repeats > 1 else ""
    caption = f"Images in each role{first}."
    return Table("protocol", caption, Column("Role", labels, is_text=True), columns, counts)


def settings_in_effect(singles: Singles) -> dict[str, str]:
    """By dotted key. The experiment also holds defaults of steps that this sweep did not have."""
    record = singles.record
    settings = dict(record.experiment)
    has_images, data = record.pixels is not None, settings.get("data")
    is_used = {
        "name": False,
        "mlflow": False,
        "preprocess": has_images,
        "features": any(row["features"] for row in singles.rows),
        "svm": any(row["matcher"] == "svm" for row in singles.rows),
        "fusion": bool(record.members),
    }
    if not data:
        settings["protocol"] = {
            k: v for k, v in settings["protocol"].items() if k in ("seed", "holdout")
        }
    elif data.get("source") != "synthetic":
        settings["data"] = {key: value for key, value in data.items() if key != "synthetic"}
    if not singles.rank:
        settings["metrics"] = {k: v for k, v in settings["metrics"].items() if k != "ranks"}
    settings["methods"] = {
        name: {key: value for key, value in own.items() if key != "distances" or "scores" in own}
        for name, own in settings["methods"].items()
    }
    return dict(_dotted({key: own for key, own in settings.items() if is_used.get(key, True)}))


def _dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(
            _in_words(v) if k == "step" else f"{k}={_in_words(v)}" for k, v in value.items()
        )
    if not isinstance(value, list):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if len(value) >= SHORTEST_RANGE and all(type(item) is int for item in value):
        step, *other_steps = {b - a for a, b in pairwise(value)}
        if step > 0 and not other_steps:
            return f"{value[0]} to {value[-1]}" + (f" by {step}" if step > 1 else "")
    separator = "; " if any(isinstance(item, dict | list) for item in value) else ", "
    return separator.join(map(_in_words, value)) or "none"

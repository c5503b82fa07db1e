"""The names under which MLflow has a sweep's metrics and settings."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sweep.digest import digest

MOST_ENTRIES = 20  # a longer table of settings, as of many probe sets, is one parameter
LONGEST_PARAMETER = 6000  # MLflow's limit


def metric_key(metric: str, probe_set: str, part: str) -> str:
    return f"{metric}/{key_safe(probe_set)}/{part}"


def key_safe(name: str) -> str:
    """A user's name in the characters that MLflow's keys allow; a hash keeps changed ones apart."""
    safe = re.sub(r"[^\w. -]|^\.+$", "_", name)[:80]
    return safe if safe == name else f"{safe}-{digest(name)[:6]}"


def parameters(values: Mapping[str, Any]) -> dict[str, str]:
    """As text, without the nulls. A hash keeps apart the values that are cut."""
    texts = {name: str(value) for name, value in values.items() if value is not None}
    return {
        name: text if len(text) <= LONGEST_PARAMETER else f"{text[:1000]}... {digest(text)}"
        for name, text in texts.items()
    }


def settings_of(experiment: Mapping[str, Any]) -> dict[str, str]:
    """What all of a sweep's runs share, by its dotted keys. The grid is in each run's columns."""
    shared = {name: experiment.get(name, {}) for name in ("preprocess", "protocol", "cohort")}
    shared["cohort"] = {"images": shared["cohort"].get("images")}
    shared["data"] = data = dict(experiment.get("data", {}))
    if data.get("source") != "synthetic":
        data.pop("synthetic", None)
    shared["methods"] = {
        name: files
        for name, method in experiment["methods"].items()
        if (files := {key: method[key] for key in ("embeddings", "scores") if key in method})
    }
    shared["metrics"] = {"select": experiment["metrics"]["select"]}
    return parameters(dict(_flattened("", shared)))


def _flattened(prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key = prefix + key_safe(name)
        if isinstance(value, Mapping) and len(value) <= MOST_ENTRIES:
            yield from _flattened(f"{key}.", value)
        elif value is not None:
            yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

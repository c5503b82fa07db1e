"""What a row describes: one configuration, or a weighted sum of several."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, get_args

from sweep.digest import digest
from sweep.features import STEPS
from sweep.metrics.simplex import WEIGHT_NAMES

PLAIN = "plain"  # the chain without steps that an experiment has by default
NO_PARAMS = "{}"


@dataclass(frozen=True)
class Config:
    """A single configuration. Each field is a column of the results, null where it does not apply.

    Scores from elsewhere have nothing but a method's name.
    """

    method: str  # the name of its table in the experiment
    dim: int | None = None
    strategy: str | None = None
    matcher: str | None = None
    kernel: str | None = None
    c: float | None = None
    params: str = NO_PARAMS
    features: str | None = None  # the chain's name
    feature_params: str = NO_PARAMS  # JSON: each step's parameters, in the chain's order
    pooling: str | None = None
    cohort_norm: str | None = None
    cohort_top: int | None = None
    config_id: str = ""  # made from the others, unless it is given

    def __post_init__(self) -> None:
        if not self.config_id:
            object.__setattr__(self, "config_id", self._spelt_out())

    def __hash__(self) -> int:
        return hash(self.config_id)

    @classmethod
    def of(cls, row: Mapping[str, Any], prefix: str = "") -> Self:
        return cls(**{name: row[prefix + name] for name in CONFIG_COLUMNS})

    def columns(self, prefix: str = "") -> dict[str, Any]:
        return {prefix + name: getattr(self, name) for name in CONFIG_COLUMNS}

    @property
    def lineage(self) -> str:
        """Names the configurations that share their code and files: a method on one chain."""
        is_plain = self.features in (None, PLAIN)
        return self.method if is_plain else json.dumps([self.method, self.features])

    def title(self) -> str:
        """For people: the method and its dimension, then whatever else is not the default."""
        settings = self.settings()
        features = settings.pop("features")
        usual = "", "concat", "linear", "C=10", "nearest"
        details = [text for text in settings.values() if text not in usual]
        return " ".join([self.method, *details, *(["on", features] if self._has_features else [])])

    def settings(self) -> dict[str, str]:
        """Each axis's value for people, empty where the axis does not apply."""
        return {
            "dim": str(self.dim or ""),
            "strategy": self.strategy or "",
            "matcher": self.matcher or "",
            "kernel": self.kernel or "",
            "c": f"C={_number(self.c)}" if self.c else "",
            "params": " ".join(_assignments(json.loads(self.params))),
            "pooling": self.pooling or "",
            "cohort_norm": self.cohort_title(),
            "features": self.features_title(),
        }

    def steps(self) -> str:
        """The names of the chain's steps."""
        return ", ".join(step.partition("#")[0] for step in json.loads(self.feature_params))

    def features_title(self) -> str:
        """The chain's name, with the parameters that are not their step's default."""
        changed = []
        for step, params in json.loads(self.feature_params).items():
            known = STEPS.get(step.partition("#")[0])
            defaults = known.defaults if known else {}
            changed += _assignments({k: v for k, v in params.items() if defaults.get(k, ...) != v})
        return f"{self.features}[{', '.join(changed)}]" if changed else self.features or ""

    def cohort_title(self) -> str:
        if self.cohort_norm in (None, "none"):
            return ""
        return f"{self.cohort_norm}-norm" + (f" top {self.cohort_top}" if self.cohort_top else "")

    @property
    def _has_features(self) -> bool:
        return self.features not in (None, PLAIN) or self.feature_params != NO_PARAMS

    def _spelt_out(self) -> str:
        """Settings at their defaults are left out, so that a new axis changes no earlier id."""
        pieces = [self.method, self.dim, self.strategy, self.matcher or "scores", self.kernel]
        pieces += [None if self.c is None else _number(self.c)]
        pieces += [None if self.params == NO_PARAMS else digest(self.params)[:10]]
        pieces += [None if self.pooling == "nearest" else self.pooling]
        if self.cohort_title():
            pieces += [f"{self.cohort_norm}norm{self.cohort_top or ''}"]
        if self._has_features:
            pieces += [self.features, digest(self.features, self.feature_params)[:8]]
        return "-".join(str(piece) for piece in pieces if piece is not None)


_COLUMN_TYPES: dict[Any, str] = {str: "string", int: "int64", float: "double"}
CONFIG_COLUMNS = {"config_id": "string"} | {
    field.name: _COLUMN_TYPES[(get_args(field.type) or [field.type])[0]] for field in fields(Config)
}


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _assignments(params: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in params.items()
    ]


@dataclass(frozen=True)
class System:
    """The members, weights and norm behind a row. A single configuration is its only member."""

    members: tuple[Config, ...]
    weights: tuple[float, ...] = (1.0,)
    norm: str = "none"

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        if "norm" not in row:
            return cls((Config.of(row),))
        names = [name for name in WEIGHT_NAMES if name in row]
        members = tuple(Config.of(row, f"{name}_") for name in names)
        return cls(members, tuple(row[name] for name in names), row["norm"])

    def columns(self) -> dict[str, Any]:
        """The columns that describe it in the table `fusion`."""
        config_id = f"{combination_id(self.norm, self.members)}-{weights_id(self.weights)}"
        row: dict[str, Any] = {"config_id": config_id, "norm": self.norm}
        row |= zip(WEIGHT_NAMES, self.weights, strict=False)
        for name, member in zip(WEIGHT_NAMES, self.members, strict=False):
            row |= member.columns(f"{name}_")
        return row

    def active(self) -> "System":
        """Without its members of weight zero, which change no score."""
        kept = [index for index, weight in enumerate(self.weights) if weight]
        members, weights = (tuple(items[i] for i in kept) for items in (self.members, self.weights))
        return System(members, weights, self.norm)  # type: ignore[arg-type]

    def title(self) -> str:
        if len(self.members) == 1:
            return self.members[0].title()
        terms = zip(self.active().weights, self.active().members, strict=True)
        total = " + ".join(f"{weight:g} ({member.title()})" for weight, member in terms)
        return total if self.norm == "none" else f"{total}, {self.norm}"


def combination_id(norm: str, members: Sequence[Config]) -> str:
    """The start of a fusion's `config_id`; `weights_id` is its end."""
    return digest("\0".join([norm, *(member.config_id for member in members)]).encode())


def weights_id(weights: Sequence[float]) -> str:
    return "_".join(map(_number, weights))


def span_of(configs: Sequence[Config]) -> str:
    """Names a task's configurations in messages."""
    return configs[0].config_id + (f" to {configs[-1].config_id}" if configs[1:] else "")

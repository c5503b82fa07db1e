"""What a row describes: one configuration, or a weighted sum of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sweep.digest import digest
from sweep.metrics.simplex import WEIGHT_NAMES

CONFIG_COLUMNS = {
    "config_id": "string",
    "method": "string",
    "dim": "int64",
    "strategy": "string",
    "matcher": "string",
    "kernel": "string",
    "c": "double",
    "params": "string",
}


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


@dataclass(frozen=True)
class Config:
    """A single configuration. Scores from elsewhere have nothing but a method's name."""

    method: str
    dim: int | None = None
    strategy: str | None = None
    matcher: str | None = None
    kernel: str | None = None
    c: float | None = None
    params: str = "{}"

    @classmethod
    def of(cls, row: Mapping[str, Any], prefix: str = "") -> Self:
        return cls(*(row[prefix + name] for name in list(CONFIG_COLUMNS)[1:]))

    @cached_property
    def config_id(self) -> str:
        params = None if self.params == "{}" else digest(self.params)[:10]
        c = None if self.c is None else _number(self.c)
        pieces = (
            self.method,
            self.dim,
            self.strategy,
            self.matcher or "scores",
            self.kernel,
            c,
            params,
        )
        return "-".join(str(piece) for piece in pieces if piece is not None)

    def title(self) -> str:
        """For people: the method and its dimension, then whatever else is not the default."""
        details: list[Any] = [self.dim, self.strategy, self.matcher, self.kernel]
        details += [self.c and f"C={_number(self.c)}", self.params]
        usual = None, "concat", "linear", "C=10", "{}"
        return " ".join([self.method, *(str(detail) for detail in details if detail not in usual)])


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


def team_id(norm: str, members: Sequence[Config]) -> str:
    """The start of a fusion's `config_id`; `weights_id` is its end."""
    return digest("\0".join([norm, *(member.config_id for member in members)]).encode())


def weights_id(weights: Sequence[float]) -> str:
    return "_".join(map(_number, weights))

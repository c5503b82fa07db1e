"""A rate in one repeat, and the people and trials that it rests on."""

from dataclasses import dataclass, field
from typing import Literal

from sweep.arrays import Floats

Denominator = Literal["genuine", "impostor", "non_mated", "all"]


@dataclass(frozen=True)
class Rate:
    """A share of eval's trials in one repeat, and in each resample of it. NaN stands for null."""

    value: float
    resampled: Floats
    over: Denominator


@dataclass
class Evidence:
    """The people and trials in a rate's denominator. A probe in several repeats counts once."""

    people: set[str] = field(default_factory=set)
    trials_of_probe: dict[str, int] = field(default_factory=dict)

    @property
    def n_trials(self) -> int:
        return sum(self.trials_of_probe.values())


Census = dict[Denominator, Evidence]

"""The metrics: what each is called, which way is better, and what it needs of the trials."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import Self

from sweep.metrics.trials import Part


def errors_allowed(target: float, trials: int) -> int:
    """The most false matches, or false alarms, among `trials` that stay within a target rate."""
    return floor(Fraction(str(target)) * trials)


def _needs_nothing(part: Part, _: float) -> str | None:
    return None


def _needs_ranks(part: Part, _: float) -> str | None:
    if part.offsets is not None:
        return None
    return (
        "it needs every probe to meet every subject, and these trials are only some of the pairs. "
        "Use the EER or an FNMR instead"
    )


def _too_few(target: float, count: int, what: str, part: Part) -> str | None:
    if errors_allowed(target, count):
        return None
    return (
        f"a target of {target:g} needs {ceil(1 / Fraction(str(target))):,} {what}, and part "
        f"'{part.name}' has {count:,}. Use a larger target"
    )


def _needs_impostors(part: Part, fmr: float) -> str | None:
    return _too_few(fmr, part.n_impostor, "impostor trials", part)


def _needs_non_mated(part: Part, fpir: float) -> str | None:
    if part.offsets is not None and not part.n_non_mated:
        return (
            f"it needs probes of people who are not enrolled, and part '{part.name}' has none. "
            'Leave some people out of the gallery and set protocol.unenrolled = "impostors"'
        )
    probes = "probes of people who are not enrolled"
    return _needs_ranks(part, fpir) or _too_few(fpir, part.n_non_mated, probes, part)


@dataclass(frozen=True)
class Metric:
    """A metric, or a family of them with a rank or a target rate in place of `{}`."""

    pattern: str
    title: str
    higher_is_better: bool = False
    why_null: Callable[[Part, float], str | None] = _needs_nothing
    unit: str = "%"  # on screen

    def name(self, parameter: float) -> str:
        """The column's name: `fnmr_at_0_001` for 0.001."""
        return self.pattern.format(format(Decimal(str(parameter)), "f").replace(".", "_"))


EER = Metric("eer", "EER")
RANK = Metric("rank{}", "rank-{number:.0f}", True, _needs_ranks)
FNMR_AT = Metric("fnmr_at_{}", "FNMR at {percent:g}% FMR", why_null=_needs_impostors)
FNIR_AT = Metric("fnir_at_{}", "FNIR at {percent:g}% FPIR", why_null=_needs_non_mated)

# For winners only: what eval really gets at the threshold that meets a target on dev.
ACTUAL_FMR = Metric("actual_fmr_{}", "actual FMR (threshold set for {percent:g}% FMR)")
ACTUAL_FNMR = Metric("actual_fnmr_{}", "actual FNMR (threshold set for {percent:g}% FMR)")
ACTUAL_FPIR = Metric("actual_fpir_{}", "actual FPIR (threshold set for {percent:g}% FPIR)")
ACTUAL_FNIR = Metric("actual_fnir_{}", "actual FNIR (threshold set for {percent:g}% FPIR)")

METRICS = (
    *(EER, RANK, FNMR_AT, FNIR_AT, ACTUAL_FMR, ACTUAL_FNMR, ACTUAL_FPIR, ACTUAL_FNIR),
    Metric("auc", "AUC", True),
    Metric("cllr", "Cllr", unit="bits"),
    Metric("min_cllr", "minimum Cllr", unit="bits"),
    Metric("accuracy", "accuracy", True),
)


def _look_up(name: str) -> tuple[Metric, float]:
    """A name's metric and parameter. Any other name is an error rate's abbreviation, as `hter`."""
    for metric in METRICS:
        if match := re.fullmatch(metric.pattern.format(r"(\d+(?:_\d+)?)"), name):
            return metric, float(match[1].replace("_", ".")) if match.groups() else 0
    return Metric(name, name.upper()), 0


def metric_title(metric: str) -> str:
    """A metric's name for people: `EER`, `rank-5`, `FNMR at 0.1% FMR`."""
    family, parameter = _look_up(metric)
    return family.title.format(number=parameter, percent=100 * parameter)


def metric_unit(metric: str) -> str:
    return _look_up(metric)[0].unit


def higher_is_better(metric: str) -> bool:
    return _look_up(metric)[0].higher_is_better


def cannot_choose(metric: str) -> str:
    return (
        f"{metric} is null, so it cannot choose winners. Ranks need every probe to meet every "
        "subject, a target FMR needs 1 / FMR impostor trials, and a target FPIR needs 1 / FPIR "
        "probes of people who are not enrolled. Choose another metric."
    )


@dataclass(frozen=True)
class Measures:
    """The ranks (ascending), the target FMRs and the target FPIRs to measure beside the EER."""

    ranks: tuple[int, ...] = (1, 5)
    fmr: tuple[float, ...] = ()
    fpir: tuple[float, ...] = ()

    @classmethod
    def needed_for(cls, metric: str) -> Self:
        """The least that gives a metric."""
        family, parameter = _look_up(metric)
        return cls(
            (int(parameter),) if family is RANK else (1,),
            (parameter,) if family in (FNMR_AT, ACTUAL_FMR, ACTUAL_FNMR) else (),
            (parameter,) if family in (FNIR_AT, ACTUAL_FPIR, ACTUAL_FNIR) else (),
        )

    @property
    def rates(self) -> list[str]:
        """The metrics that are shares of trials, any of which can choose a winner."""
        families = (RANK, self.ranks), (FNMR_AT, self.fmr), (FNIR_AT, self.fpir)
        return ["eer", *(family.name(value) for family, values in families for value in values)]

    @property
    def columns(self) -> list[str]:
        return ["eer", "eer_threshold", *self.rates[1:]]

    def why_null(self, metric: str, part: Part) -> str | None:
        """Why a part cannot give a metric, and the remedy: it follows "`metric` is null: "."""
        family, parameter = _look_up(metric)
        return family.why_null(part, parameter)

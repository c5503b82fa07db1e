"""The `[protocol]` and `[cohort]` tables of the experiment file."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from sweep.section import Section, UserPath, listed, one_of, path_or_table

MAX_REPEATS = 1000
MAX_PROBE_SETS = 1000
MAX_ENROL_SIZES = 100
ONLY_PROBE_SET = "probes"
COHORT_NORMS = ("none", "t", "z", "s")

_GALLERY_KEYS = (
    "gallery",
    "enrol",
    "order",
    "train",
    "repeats",
    "disjoint",
    "unenrolled",
    "keep_duplicates",
    "probes",
)


def _condition_or_fraction(given: Any) -> Any:
    if isinstance(given, str) or (isinstance(given, float) and 0 < given < 1):
        return given
    raise ValueError("give a condition in quotes, or a fraction of the subjects such as 0.5")


ConditionOrFraction = Annotated[str | float, BeforeValidator(_condition_or_fraction)]
CohortNorms = listed(one_of(COHORT_NORMS))
CohortTops = listed(Annotated[int, Field(ge=2, lt=2**31, strict=True)])


class Cohort(Section):
    """People who are set aside, so that scores can be standardised against their images."""

    images: ConditionOrFraction
    norms: CohortNorms = Field(list(COHORT_NORMS))  # type: ignore[valid-type]
    top: CohortTops | None = None  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _top_needs_a_norm(self) -> Self:
        if self.top and self.norms == ["none"]:
            raise ValueError('top has no effect with norms = ["none"]; add "t", "z" or "s"')
        return self


class PairFiles(Section):
    """A pair list for each part, such as LFW's pairsDevTrain.txt and pairsDevTest.txt."""

    dev: UserPath
    eval: UserPath


class Protocol(Section):
    """`gallery`, the probe sets, and text in `train` or `holdout` are SQL conditions."""

    gallery: str | None = None
    enrol: int | list[int] | Literal["all"] = 2
    order: Literal["first", "random"] = "first"
    train: ConditionOrFraction | None = None
    repeats: int = Field(1, ge=1, le=MAX_REPEATS, strict=True)
    folds: int | None = Field(None, ge=2, le=MAX_REPEATS, strict=True)
    seed: int = Field(0, ge=0, lt=2**63, strict=True)
    holdout: float | str = 0.5
    disjoint: bool = False
    unenrolled: Literal["omit", "impostors"] = "omit"
    keep_duplicates: bool = False
    probes: dict[Annotated[str, Field(min_length=1)], str] = Field(
        {ONLY_PROBE_SET: "true"}, min_length=1, max_length=MAX_PROBE_SETS
    )
    pairs: UserPath | PairFiles | None = None

    @field_validator("enrol", mode="before")
    @classmethod
    def _counts_or_all(cls, given: Any) -> Any:
        if isinstance(given, str) and given == "all":
            return given
        is_list = isinstance(given, list | tuple | range)
        sizes = given if is_list else [given]
        if len(sizes) > MAX_ENROL_SIZES:
            raise ValueError(f"give at most {MAX_ENROL_SIZES} sizes")
        if sizes and all(type(size) is int and 1 <= size < 2**63 for size in sizes):
            return sorted(set(sizes)) if is_list else given
        raise ValueError('give the number of images per subject, from 1, a list of them, or "all"')

    @field_validator("holdout", mode="before")
    @classmethod
    def _fraction_or_condition(cls, given: Any) -> Any:
        try:
            fraction = float(given)  # a number in quotes is no condition
        except (TypeError, ValueError):
            if isinstance(given, str) and given.strip():
                return given
        else:
            if 0 <= fraction < 1:
                return fraction
        raise ValueError("give a fraction from 0 and less than 1, or a condition in quotes")

    @field_validator("pairs", mode="before")
    @classmethod
    def _one_file_or_two(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, list):
            raise ValueError('give one file, or { dev = "...", eval = "..." }')
        return path_or_table(given, PairFiles, info)

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        for key, reason in self._ruled_out().items():
            if key in self.model_fields_set and getattr(self, key) is not None:
                raise ValueError(reason)
        if self.folds and self.repeats != 1:
            raise ValueError("each fold is a repeat, so give repeats or folds, not both")
        if self.disjoint and not self.holdout:
            raise ValueError("disjoint needs two parts, but holdout = 0 gives one; remove either")
        return self

    @model_serializer(mode="wrap")
    def _only_what_applies(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out defaults that do not apply, as loading the saved file would refuse them."""
        omitted = set(self._ruled_out())
        if self.pairs and "holdout" not in self.model_fields_set:
            omitted.add("holdout")  # the list may have folds of its own
        return {key: value for key, value in dump(self).items() if key not in omitted}

    def _ruled_out(self) -> dict[str, str]:
        """The keys that cannot stand beside `folds` or `pairs`, each with the reason."""
        if not self.pairs:
            reason = "folds enrol all but one fold, so give enrol or folds, not both"
            return {"enrol": reason} if self.folds else {}
        reasons = {
            key: f"{key} does not apply to pairs, which are followed as listed; remove it"
            for key in _GALLERY_KEYS
        }
        if isinstance(self.pairs, PairFiles):
            for key in ("folds", "holdout"):
                reasons[key] = f"{key} does not apply, as pairs gives dev and eval; remove it"
        elif self.folds:
            reasons["holdout"] = "each fold of pairs is held out in turn, so remove holdout"
        return reasons

"""The experiment file as a whole, validated and with its defaults filled in."""

# mypy: disable-error-code="valid-type"

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import (
    Field,
    StrictInt,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from sweep.console import notice
from sweep.credentials import without_credentials
from sweep.datasets.settings import Data, Preprocess
from sweep.errors import suggest
from sweep.experiment.features import ChainSettings
from sweep.experiment.methods import KEYS_OF_OWN_TRIALS, MethodSettings
from sweep.methods import DEFAULT_FUSION, DEFAULT_METHODS, METHODS
from sweep.metrics.names import Measures
from sweep.metrics.norms import NORMS
from sweep.metrics.simplex import WEIGHT_NAMES, finest_step, simplex_size
from sweep.protocol.settings import Cohort, Protocol
from sweep.section import Section, listed, one_of

MAX_WEIGHTS = 2_000_000
MAX_METRICS = 200
RESERVED_NAMES = ("", "fusion", "logistic", "logistic_all")
SUBSPACES = [name for name, method in METHODS.items() if method.learns]

Rank = Annotated[StrictInt, Field(ge=1, le=1_000_000)]


def _count_or_word(given: Any, least: int, *words: str) -> Any:
    if given in words or (type(given) is int and given >= least):
        return given
    raise ValueError(f"give {' or '.join(f'{w!r}' for w in words)}, or a whole number from {least}")


class Svm(Section):
    kernels: listed(one_of(("linear", "rbf"))) = ["linear"]  # noqa: RUF012
    c: listed(Annotated[float, Field(gt=0, le=1e9)]) = [10.0]  # noqa: RUF012


class Fusion(Section):
    methods: listed(str, least=0) | None = None
    step: float = Field(0.1, gt=0, le=1)
    norms: listed(one_of(NORMS)) = ["none", "zscore"]  # noqa: RUF012
    members: int | Literal["all", "best"] = "all"

    @field_validator("members", mode="before")
    @classmethod
    def _check_members(cls, given: Any) -> Any:
        return _count_or_word(given, 1, "all", "best")

    @field_validator("step")
    @classmethod
    def _divide_one(cls, step: float) -> float:
        if step < 1 / MAX_WEIGHTS:
            raise ValueError(f"{step:g} gives more than the limit of {MAX_WEIGHTS:,} weights")
        if abs(round(1 / step) * step - 1) > 1e-6:
            raise ValueError(f"{step:g} does not divide 1. Use a step such as 0.25, 0.1 or 0.01")
        return step

    @property
    def steps(self) -> int:
        return round(1 / self.step)

    @property
    def best_members(self) -> int | None:
        """How many of each method's configurations are fused, or None for all."""
        return None if self.members == "all" else 1 if self.members == "best" else self.members


class Metrics(Section):
    select: str = "eer"
    ranks: Annotated[listed(Rank, least=0), Field(max_length=MAX_METRICS)] = [1, 5]  # noqa: RUF012
    fmr: listed(Annotated[float, Field(ge=1e-12, lt=1)], least=0) = Field(
        [], max_length=MAX_METRICS
    )
    fpir: listed(Annotated[float, Field(ge=1e-12, lt=1)], least=0) = Field(
        [], max_length=MAX_METRICS
    )
    groups: listed(str, least=0) = []  # noqa: RUF012

    @property
    def measures(self) -> Measures:
        """Rank 1 is always measured, as it breaks ties; so is a rank that selects."""
        selected = re.fullmatch(r"rank([1-9][0-9]{0,5})", self.select)
        ranks = {1, *self.ranks, int(selected[1]) if selected else 1}
        targets = (tuple(sorted(rates, reverse=True)) for rates in (self.fmr, self.fpir))
        return Measures(tuple(sorted(ranks)), *targets)

    @model_validator(mode="after")
    def _select_what_is_measured(self) -> Self:
        if self.select not in (rates := self.measures.rates):
            raise ValueError(
                f"select = '{self.select}' is not measured. {suggest(self.select, rates)}"
            )
        return self


class Mlflow(Section):
    uri: str | None = Field(None, repr=False)
    max_runs: int | Literal["all"] = 250

    @field_validator("max_runs", mode="before")
    @classmethod
    def _check_max_runs(cls, given: Any) -> Any:
        return _count_or_word(given, 0, "all")

    @field_validator("uri")
    @classmethod
    def _place_beside_the_experiment(cls, uri: str | None, info: ValidationInfo) -> str | None:
        if uri and uri.startswith("sqlite:///") and info.context:
            folder = Path(quote(info.context["folder"].as_posix(), safe="/:"))
            return f"sqlite:///{(folder / uri.removeprefix('sqlite:///')).as_posix()}"
        return uri

    @field_serializer("uri")
    def _keep_secrets(self, uri: str | None) -> str | None:
        return uri and without_credentials(uri)


class Experiment(Section):
    """Everything that a sweep is asked to do."""

    name: str
    data: Data | None = None
    preprocess: Preprocess = Preprocess()
    protocol: Protocol = Protocol()
    cohort: Cohort | None = None
    features: dict[Annotated[str, Field(min_length=1)], ChainSettings] = Field(
        {"plain": []}, min_length=1
    )
    methods: dict[str, MethodSettings] = Field({}, validate_default=True)
    svm: Svm = Svm()
    fusion: Fusion = Field(Fusion(), validate_default=True)
    metrics: Metrics = Metrics()
    mlflow: Mlflow = Mlflow()

    @field_validator("name")
    @classmethod
    def _can_name_a_folder(cls, name: str) -> str:
        fits = re.fullmatch(r"[^./\\\s][^/\\]*", name) and len(name.encode(errors="replace")) <= 200
        if not fits or not name.isprintable() or name in ("mlflow.db", "mlflow-artifacts"):
            raise ValueError(
                f"{name!r} cannot name the results folder. Set a name of at most 200 bytes "
                "without slashes or a leading dot"
            )
        return name

    @field_validator("methods")
    @classmethod
    def _complete_methods(
        cls, given: dict[str, MethodSettings], info: ValidationInfo
    ) -> dict[str, MethodSettings]:
        for name, settings in given.items():
            if settings.built_in(name) not in (None, *METHODS):
                raise ValueError(
                    f"unknown method '{name}'. {suggest(name, METHODS)} "
                    "Under a name of your own, give method, class, embeddings or scores."
                )
            is_another = settings.transformer is not None or settings.method not in (None, name)
            if name in RESERVED_NAMES or (name in SUBSPACES and is_another):
                raise ValueError(f"the name '{name}' is taken. Give your method another.")
            chains = info.data.get("features")
            for chain in settings.features or ():
                if chains and chain not in chains:
                    raise ValueError(
                        f"methods.{name}: [features] has no '{chain}'. {suggest(chain, chains)}"
                    )
        methods = given or dict.fromkeys(DEFAULT_METHODS, MethodSettings())
        has_gallery = not info.data.get("protocol", Protocol()).pairs
        return {name: own.completed(name, has_gallery) for name, own in methods.items()}

    @field_validator("fusion")
    @classmethod
    def _complete_fusion(cls, fusion: Fusion, info: ValidationInfo) -> Fusion:
        if (swept := info.data.get("methods")) is None:
            return fusion
        members = fusion.methods
        if members is None:
            members = list(DEFAULT_FUSION) if set(DEFAULT_FUSION) <= set(swept) else []
            if not members and fusion.model_fields_set:
                notice("Nothing is fused: name the members in fusion.methods.")
        for name in members:
            if name not in swept:
                raise ValueError(f"'{name}' is fused but not swept. {suggest(name, swept)}")
        if members and not 2 <= len(members) <= len(WEIGHT_NAMES):
            raise ValueError(f"methods must name 2 to {len(WEIGHT_NAMES)} methods, or none")
        if members and (weights := simplex_size(len(members), fusion.steps)) > MAX_WEIGHTS:
            raise ValueError(
                f"step = {fusion.step:g} gives {weights:,} weights for {len(members)} members, "
                f"and the limit is {MAX_WEIGHTS:,}. The finest step that fits is "
                f"{finest_step(len(members), MAX_WEIGHTS)}"
            )
        return fusion.model_copy(update={"methods": members})

    @model_validator(mode="after")
    def _have_something_to_score(self) -> Self:
        if self.data is not None:
            for name, settings in self.methods.items():
                if given := [key for key in KEYS_OF_OWN_TRIALS if getattr(settings, key)]:
                    raise ValueError(
                        f"methods.{name} takes no {given[0]} beside [data], where the protocol "
                        "gives the trials. Remove it"
                    )
            return self
        if not all(settings.scores for settings in self.methods.values()):
            raise ValueError('there is no [data]. Add it, with path = "your/images"')
        unchanged = Protocol(seed=self.protocol.seed, holdout=self.protocol.holdout)
        of_images = self.cohort or self.metrics.groups or any(self.features.values())
        if self.protocol != unchanged or self.preprocess != Preprocess() or of_images:
            raise ValueError("without [data], only protocol.seed and protocol.holdout apply")
        if self._has_eval_files:
            if lacking := [name for name, settings in self.methods.items() if not settings.eval]:
                raise ValueError(f"methods.{lacking[0]} needs an eval file, as others have one")
            if self.protocol.holdout and "holdout" in self.protocol.model_fields_set:
                raise ValueError("the eval files are the holdout, so none is drawn. Remove holdout")
        return self

    @property
    def _has_eval_files(self) -> bool:
        return any(settings.eval for settings in self.methods.values())

    def as_dict(self) -> dict[str, Any]:
        """Plain values from which the experiment can be built again, without credentials."""
        settings = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        if self._has_eval_files:
            del settings["protocol"]["holdout"]
        return settings

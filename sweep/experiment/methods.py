"""The `[methods.NAME]` tables."""

# mypy: disable-error-code="valid-type"

from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sweep.experiment.own_classes import MAX_PARAMETER_SETS, OwnClass, ParameterGrid, set_on_object
from sweep.matching import MATCHERS, POOLINGS, STRATEGIES
from sweep.methods import METHODS, Method
from sweep.scores.sources import ScoreSource, TwoFiles
from sweep.section import Section, UserPath, listed, one_of, path_or_table

MAX_DIM = 100_000
MATCHERS_FOR_PAIRS = ("cosine",)  # replaces a default of svm, which needs a gallery
# These keys define a score file's own trials. With [data], the protocol gives the trials instead.
KEYS_OF_OWN_TRIALS = ("eval", "label", "key", "eval_key", "missing_as_failures")

Dim = Annotated[StrictInt, Field(ge=1, le=MAX_DIM)]


class DimRange(Section):
    """An inclusive range of dimensions."""

    start: Dim = Field(1, alias="from")
    to: Dim
    step: Dim = 1

    @model_validator(mode="after")
    def _rise(self) -> Self:
        if self.start > self.to:
            raise ValueError(f"from ({self.start}) is above to ({self.to})")
        return self


def _spell_out(dims: Any) -> Any:
    if isinstance(dims, dict):
        span = DimRange.model_validate(dims)
        return range(span.start, span.to + 1, span.step)
    return dims


class GenuineAndImpostor(Section):
    genuine: UserPath
    impostor: UserPath


class MethodSettings(Section):
    """A built-in method or a user's transformer, on images or embeddings; or outside scores."""

    method: one_of(METHODS) | None = None
    features: listed(str) | None = None
    dims: Annotated[listed(Dim), BeforeValidator(_spell_out), AfterValidator(sorted)] | None = None
    strategies: listed(one_of(STRATEGIES)) | None = None
    matchers: listed(one_of(MATCHERS)) | None = None
    pooling: listed(one_of(POOLINGS)) | None = None
    energy: listed(Annotated[float, Field(gt=0, le=1)]) | None = None
    transformer: OwnClass = Field(None, alias="class")
    folder: UserPath | None = None
    dim_param: str | None = None
    params: ParameterGrid = Field(default_factory=dict)
    embeddings: UserPath | None = None
    scores: UserPath | GenuineAndImpostor | None = None
    eval: UserPath | GenuineAndImpostor | None = None
    column: str | None = None
    label: str | None = None
    key: UserPath | None = None
    eval_key: UserPath | None = None
    missing_as_failures: bool | None = None
    distances: bool = False

    @field_validator("scores", "eval", mode="before")
    @classmethod
    def _one_file_or_two(cls, given: Any, info: ValidationInfo) -> Any:
        return path_or_table(given, GenuineAndImpostor, info)

    @model_validator(mode="before")
    @classmethod
    def _complete_a_users_transformer(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("class") is None:
            return given
        params = set_on_object(given["class"])
        params.pop(str(given.get("dim_param")), None)
        if isinstance(own := given.get("params", {}), dict):
            own = params | own
        return {"folder": ".", **given, "params": own}

    @property
    def parameter_grid(self) -> dict[str, Sequence[Any]]:
        return self.params | ({"energy": self.energy} if self.energy else {})

    @property
    def needs_images(self) -> bool:
        return not (self.embeddings or self.scores)

    def source(self, part: Literal["dev", "eval"]) -> ScoreSource:
        """Where outside scores are. Without `eval` files, "dev" has them all."""
        file, key = (self.scores, self.key) if part == "dev" else (self.eval, self.eval_key)
        assert file
        return ScoreSource(
            TwoFiles(file.genuine, file.impostor) if isinstance(file, GenuineAndImpostor) else file,
            self.column,
            self.label,
            key or self.key,
            bool(self.missing_as_failures),
        )

    def built_in(self, name: str) -> str | None:
        """The built-in method that the table of this name uses, if any."""
        if self.scores or self.transformer is not None:
            return None
        return self.method or ("raw" if self.embeddings else name)

    def describe(self, name: str) -> Method:
        """What the sweep needs to know of this method."""
        built_in = self.built_in(name)
        return METHODS[built_in] if built_in else Method("")

    def completed(self, name: str, has_gallery: bool) -> Self:
        """With defaults filled in, once each key is known to apply to this kind of method."""
        method = self.describe(name)
        self._check_keys(name, method)
        if self.scores:
            return self
        strategies = list(STRATEGIES) if method.columns else ["concat"]
        if not set(self.strategies or ()) <= set(strategies):
            raise ValueError(f"methods.{name} has only the strategy concat: it gives no columns.")
        matchers = ("svm",) if self.embeddings and not self.method else method.matchers
        if not has_gallery and not any(MATCHERS[m].is_distance for m in matchers):
            matchers = MATCHERS_FOR_PAIRS
        defaults = {"dims": list(method.dims) or None, "strategies": strategies}
        defaults["matchers"] = list(matchers)
        settings = self.model_copy(update={k: getattr(self, k) or v for k, v in defaults.items()})
        settings._check_matchers(name, method)
        return settings

    def _check_keys(self, name: str, method: Method) -> None:
        allowed = {"features", "embeddings", "matchers", "strategies", "pooling"}
        if self.scores:
            allowed = {"scores", "distances", "column", *KEYS_OF_OWN_TRIALS}
            allowed -= set() if self.eval else {"eval_key"}
        elif self.transformer is not None:
            allowed |= {"transformer", "folder", "dim_param", "dims", "params"}
        else:
            allowed |= {"method", *method.params}
            allowed |= {key for key in ("dims", "params") if getattr(method, key)}
        for key, field in type(self).model_fields.items():
            if getattr(self, key) not in (None, False, {}) and key not in allowed:
                raise ValueError(f"methods.{name} takes no {field.alias or key}. Remove it.")
        if self.transformer is not None and bool(self.dims) != bool(self.dim_param):
            raise ValueError(f"methods.{name} needs both dims and dim_param, or neither.")
        if self.dim_param in self.params:
            raise ValueError(f"methods.{name}: give {self.dim_param} as dims, not in params.")
        if self.transformer is None and (unknown := set(self.params) - set(method.params)):
            raise ValueError(f"methods.{name} has no parameter {min(unknown)}.")
        if prod(map(len, self.parameter_grid.values())) > MAX_PARAMETER_SETS:
            raise ValueError(f"methods.{name}.params has over {MAX_PARAMETER_SETS:,} combinations.")

    def _check_matchers(self, name: str, method: Method) -> None:
        for matcher in self.matchers or ():
            if MATCHERS[matcher].needs_unsigned and method.learns and self.transformer is None:
                raise ValueError(
                    f"methods.{name}: {matcher} takes no negative features, and a subspace gives "
                    'some. Use it with method = "raw".'
                )
        if self.pooling and not any(MATCHERS[m].is_distance for m in self.matchers or ()):
            raise ValueError(
                f"methods.{name}: pooling needs a matcher that is a distance, such as euclidean."
            )

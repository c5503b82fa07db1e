"""Scikit-learn transformers, made from the steps' declarations."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from sweep.arrays import Floats
from sweep.features._step import Layout, Step


class StepTransformer(TransformerMixin, BaseEstimator):
    """Applies a step to a stack (n, height, width) or, if the step takes vectors, (n, length)."""

    step: ClassVar[Step]
    takes_images = True
    takes_batches = True

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the parameters and the stack. Nothing is learned, so this is optional."""
        self._checked(X, reset=True)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The step's result for each image or vector."""
        return self.step.apply(self._checked(X, reset=False), **self.get_params())

    def _checked(self, X: ArrayLike, reset: bool) -> Floats:
        stack = validate_data(self, X, reset=reset, dtype=np.float64, allow_nd=True)
        if stack.ndim > 3:
            raise ValueError(f"X must be grey images (n, height, width), got {stack.shape}")
        self.step.gives(Layout(stack.shape[1:], signed=stack.min() < 0), **self.get_params())
        return stack

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = self.step.takes_vectors
        tags.input_tags.three_d_array = True
        return tags


def transformer_class(step: Step) -> type[StepTransformer]:
    """A class whose constructor has the step's parameters, where scikit-learn looks for them."""
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    defaults = {name: step.defaults.get(name, required) for name in ("self", *step.parameters)}
    signature = inspect.Signature(
        [inspect.Parameter(name, kind, default=default) for name, default in defaults.items()]
    )

    def __init__(self: StepTransformer, *args: Any, **kwargs: Any) -> None:
        given = signature.bind(self, *args, **kwargs)
        given.apply_defaults()
        for name in step.parameters:
            setattr(self, name, given.arguments[name])

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    members = {"__init__": __init__, "__doc__": step.compute.__doc__, "__module__": __package__}
    return type(step.class_name, (StepTransformer,), members | {"step": step})

"""Every kind of model behind one protocol, `Model`. Only this folder knows a surrogate's parts."""

from typing import Any

import numpy as np

from ....inputs.joint import Inputs
from ....surrogates.base import Surrogate
from .base import Model
from .composite import Function
from .fitted import ForeignRegressor, OwnSurrogate
from .route import is_ours, see_through

__all__ = ["Model", "as_model"]


def as_model(model: Any, inputs: Inputs, runs: Any, rng: np.random.Generator) -> Model:
    """`runs` is the training table of a regressor that is not ours."""
    if isinstance(model, type):
        raise TypeError(
            f"Expected a fitted model, got the class itself. Use {model.__name__}().fit(X, y)."
        )
    if isinstance(see_through(model)[1], Surrogate):
        return OwnSurrogate(model, inputs)
    if hasattr(model, "predict"):
        if runs is not None:
            return ForeignRegressor(model, inputs, runs, rng)
        return Function(model, inputs, error_known=is_ours(model))
    if callable(model):
        return Function(model, inputs)
    raise TypeError(
        f"A model is a fitted regressor or a function of (n, d) rows, got {type(model).__name__}."
    )

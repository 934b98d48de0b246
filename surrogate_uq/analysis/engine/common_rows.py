"""Common random numbers: one sample of the inputs, at any values of their intervals."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from ...core.arrays import Array
from ...inputs.epistemic import ImpreciseMarginal
from ...inputs.families import gumbel, laplace, logistic, normal
from ...inputs.marginal import Marginal
from ...sampling.cube import EDGE
from .response import Response
from .variables import Variable, intervals, with_values

_LOCATION_SCALE = (normal, gumbel, laplace, logistic)
_FEW_ROWS = 2048  # below this, exact quantiles are quicker than preparing a marginal for many draws


class CommonRows:
    """The rows at independent normal `scores`. A statistic of them is continuous in the values."""

    def __init__(self, response: Response, scores: Array) -> None:
        inputs = response.inputs
        lowest = with_values(inputs, {each: each.at(0) for each in intervals(inputs)})
        self._base = np.ascontiguousarray(response.under(lowest).from_normal(scores))
        scores = scores[:, : len(inputs)]
        scores = inputs.copula.to_marginal(scores) if inputs.copula else scores
        self._families = {
            j: _FamilySample(marginal, scores[:, j].copy())
            for j, marginal in enumerate(inputs.laws)
            if isinstance(marginal, ImpreciseMarginal)
        }

    def at(self, values: Mapping[Variable, float], which: slice | Array = slice(None)) -> Array:
        """The rows `which`, with these variables set."""
        X = self._base[which].copy()
        for j in {each.column for each in values}:
            own = {each.parameter: x for each, x in values.items() if each.column == j}
            X[:, j] = own[None] if None in own else self._families[j].at(own, which)
        return X


class _FamilySample:
    """The values at normal `scores` of any member of a family of distributions."""

    def __init__(self, marginal: ImpreciseMarginal, scores: Array) -> None:
        self._family, self._scores = marginal.family, scores
        self._given = {**marginal.parameters, **{k: x.low for k, x in marginal.intervals.items()}}
        # Making a scipy distribution is slow. An uncut one of these needs only a shift and a scale.
        uncut = marginal.family in _LOCATION_SCALE and not {"low", "high"} & {*self._given}
        self._standard = marginal.family(mean=0, std=1).from_normal(scores) if uncut else None

    def at(self, values: dict[Any, float], which: slice | Array) -> Array:
        own, z = self._given | values, self._scores[which]
        if self._standard is not None:
            std = own["std"] if "std" in own else own["cov"] * own["mean"]
            return np.asarray(own["mean"] + std * self._standard[which])
        member = _member(self._family, **own)
        few = len(z) <= _FEW_ROWS
        return member.ppf(ndtr(z).clip(EDGE, 1 - EDGE)) if few else member.from_normal(z)


@lru_cache(32)  # a finite difference changes one input at a time
def _member(family: Callable[..., Marginal], **parameters: float) -> Marginal:
    return family(**parameters)

"""`Inputs` as plain values, and back."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtr
from scipy.stats import CensoredData

from ...analysis.calibration.copula import MixtureCopula
from ...analysis.calibration.marginal import Updated
from ...inputs.categorical import Categorical
from ...inputs.continuous import ScipyMarginal, Truncated, WaldMarginal
from ...inputs.copula import Blocks, Copula, DependentCopula
from ...inputs.copulas.archimedean import ARCHIMEDEAN, Archimedean
from ...inputs.copulas.elliptical import GaussianCopula, StudentCopula
from ...inputs.copulas.empirical import EmpiricalCopula
from ...inputs.copulas.learned import LearnedCopula
from ...inputs.epistemic import ImpreciseMarginal, Interval
from ...inputs.families import FAMILIES
from ...inputs.joint import Inputs, as_inputs
from ...inputs.marginal import Marginal
from ...inputs.measured.averaging import Measured
from ...inputs.measured.observed import observed
from ...inputs.measured.scored import Scored
from ...inputs.sample import InputSample
from ...inputs.tabulated import Atoms, IntegerConstant, Tabulated, constant
from ...sampling.mixture import Mixture
from ..scipy_families import SCIPY_FAMILIES

_SCORES = np.linspace(-8, 8, 8001)
# By their names in files: the classes that are saved as these arguments of their constructors.
_MARGINALS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "interval": (Interval, ("low", "high")),
    "atoms": (Atoms, ("values", "probabilities", "text")),
    "tabulated": (Tabulated, ("values", "cumulative")),
    "scored": (Scored, ("knots", "scores", "low", "high", "whole")),
    "updated": (Updated, ("prior", "knots", "scores")),
    "truncated": (Truncated, ("base", "low", "high", "text")),
}
_NESTED = ("prior", "base")  # the arguments that are distributions themselves


def inputs_data(given: Any) -> dict[str, Any] | None:
    inputs = as_inputs(given)
    if inputs.copula is None:
        warnings.warn(
            "A dependent chaospy distribution cannot be saved as data, so the loaded model has "
            "inputs=None. Its predictions and intervals are the same.",
            stacklevel=4,
        )
        return None
    return {
        "laws": {name: _marginal_data(marginal) for name, marginal in inputs.items()},
        "copula": _copula_data(inputs.copula),
        "rarest": {
            name: float(marginal.rarest) for name, marginal in inputs.items() if marginal.rarest
        },
        "samples": [
            [each.values, each.weights, float(each.size), columns, places]
            for each, columns, places in inputs.samples(inputs.names)
        ],
        "named": inputs.named,
        "units": inputs.units,
        "descriptions": inputs.descriptions,
    }


def inputs_from(data: dict[str, Any]) -> Inputs:
    inputs = Inputs(
        {name: _marginal(*marginal) for name, marginal in data["laws"].items()},
        data.get("correlation"),  # older files hold this in place of the copula
        units=data.get("units"),
        descriptions=data.get("descriptions"),
    )
    if "correlation" not in data:
        copula = _copula(*data["copula"])
        if not isinstance(copula, Blocks) or len(copula.pairs) != len(inputs):
            raise ValueError("its copula is not that of its inputs")
        inputs.copula = copula
    for name, rarest in data.get("rarest", {}).items():
        object.__setattr__(inputs[name], "rarest", float(rarest))  # some distributions are frozen
    for values, weights, size, columns, places in data.get("samples", []):
        sample = InputSample(values, weights, size)
        for column, place in zip(columns, places):
            inputs.laws[place].source = sample, column
    inputs.named = data["named"]
    return inputs


def _copula_data(copula: Copula) -> list[Any]:
    match copula:
        case Blocks():
            parts = [[columns, _copula_data(part)] for columns, part in copula.blocks]
            return ["blocks", len(copula.pairs), parts]
        case GaussianCopula():
            return ["gaussian", copula.linear, copula.ranks]
        case StudentCopula():
            return ["student", copula.linear, copula.freedom, copula.ranks]
        case Archimedean():
            return [copula.name, copula.theta, copula.signs, copula.ranks]
        case EmpiricalCopula():
            return ["empirical", copula.scores, copula.weights]
        case MixtureCopula():
            return ["mixture", copula.mixture.shares, copula.mixture.means, copula.mixture.roots]
        case LearnedCopula():
            return ["learned", copula.values, _copula_data(copula.best)]
    raise TypeError(f"Cannot save this model: its inputs have a {type(copula).__name__}.")


def _copula(kind: str, *parts: Any) -> Copula:
    copula: DependentCopula
    match kind, parts:
        case "blocks", (d, blocks):
            return Blocks(d, [(columns, _copula(*part)) for columns, part in blocks])
        case "empirical", (scores, *weights):
            return EmpiricalCopula(scores, *weights)
        case "mixture", (shares, means, roots):
            return MixtureCopula(Mixture.of(shares, means, roots))
        case "learned", (values, best):
            return LearnedCopula(values, _copula(*best))
        case "gaussian", (linear, ranks):
            copula = GaussianCopula(linear)
        case "student", (linear, freedom, ranks):
            copula = StudentCopula(linear, freedom)
        case _, (theta, signs, ranks) if kind in ARCHIMEDEAN:
            copula = ARCHIMEDEAN[kind](theta, signs)
        case _:
            raise ValueError(f"it holds an unknown kind of copula, {kind!r:.60}")
    copula.ranks = ranks
    return copula


def _marginal_data(marginal: Any) -> list[Any]:
    kind = type(marginal)
    for name, (own, keys) in _MARGINALS.items():
        if kind is own:
            parts = {key: getattr(marginal, key) for key in keys}
            return [name, *(_marginal_data(x) if k in _NESTED else x for k, x in parts.items())]
    if kind is ImpreciseMarginal:
        ranges = {name: [ends.low, ends.high] for name, ends in marginal.intervals.items()}
        return ["imprecise", marginal.family.__name__, {**marginal.parameters, **ranges}]
    if kind is Categorical:
        return ["categorical", list(marginal.labels), marginal.probabilities]
    if kind is IntegerConstant:
        return ["integer", int(marginal.values[0])]
    if kind is Measured:
        values = marginal.values if marginal.intervals is None else marginal.intervals
        return ["measured", values, marginal.options]
    if kind in (ScipyMarginal, WaldMarginal) and _is_stock(frozen := marginal.frozen):
        name = "wald" if kind is WaldMarginal else "scipy"
        family = frozen.dist.name, list(frozen.args), frozen.kwds
        return [name, *family, marginal.text, marginal.moments]
    return _marginal_data(_quantile_table(marginal))


def _is_stock(frozen: Any) -> bool:
    """Whether this is one of scipy's own distributions, and not a user's of the same name."""
    return type(frozen.dist) is type(SCIPY_FAMILIES.get(frozen.dist.name))


def _quantile_table(marginal: Marginal) -> Marginal:
    """A distribution that only code defines, as its quantiles out to normal scores of ±8."""
    levels, first = np.unique(ndtr(_SCORES), return_index=True)
    values = np.maximum.accumulate(marginal.from_normal(_SCORES[first]))
    if marginal.discrete:
        distinct = np.unique(values)
        shares = np.diff(marginal.cdf(distinct), prepend=0.0)
        return Atoms(distinct, shares / shares.sum(), repr(marginal))
    finite = np.isfinite(values)
    return Tabulated(values[finite], np.r_[0.0, levels[finite][1:-1], 1.0])


def _marginal(kind: str, *parts: Any) -> Marginal:
    match kind, parts:
        case _ if kind in _MARGINALS:
            build, keys = _MARGINALS[kind]
            given = zip(keys, parts, strict=True)
            return build(*(_marginal(*x) if key in _NESTED else x for key, x in given))
        case "imprecise", (family, given):
            ranges = {name: Interval(*v) for name, v in given.items() if isinstance(v, list)}
            return FAMILIES[family](**given | ranges)
        case "categorical", (labels, shares):
            return Categorical(dict(zip(labels, shares)))
        case "integer", (value,):
            return constant(value)
        case "measured", (values, options):
            given = values if values.ndim == 1 else CensoredData.interval_censored(*values.T)
            return observed(given, **options)
        case "observed", (values, options):  # older files, in which whole repeats were counts
            if options.get("integer") is None and not (values % 1).any():
                options = options | {"integer": len(np.unique(values)) < len(values)}
            return observed(values, **options)
        case "scipy" | "wald", (family, shapes, options, text, moments):
            frozen = SCIPY_FAMILIES[family](*shapes, **options)
            return (WaldMarginal if kind == "wald" else ScipyMarginal)(frozen, text, moments)
    raise ValueError(f"it holds an unknown kind of distribution, {kind!r:.60}")

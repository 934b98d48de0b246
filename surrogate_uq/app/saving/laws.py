"""`Inputs` as plain values, and back."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtr
from scipy.stats import CensoredData

from ...analysis.calibration.copula import MixtureCopula
from ...analysis.calibration.marginal import Updated
from ...inputs.categorical import Categorical
from ...inputs.continuous import ScipyLaw, Truncated, WaldLaw
from ...inputs.copula import Blocks, Copula, DependentCopula
from ...inputs.copulas.archimedean import ARCHIMEDEAN, Archimedean
from ...inputs.copulas.elliptical import GaussianCopula, StudentCopula
from ...inputs.copulas.empirical import EmpiricalCopula
from ...inputs.copulas.learned import LearnedCopula
from ...inputs.epistemic import ImpreciseLaw, Interval
from ...inputs.families import FAMILIES
from ...inputs.joint import Inputs, as_inputs
from ...inputs.law import Law
from ...inputs.measured.averaging import Measured
from ...inputs.measured.observed import observed
from ...inputs.measured.scored import Scored
from ...inputs.sample import Sample
from ...inputs.tabulated import Atoms, IntegerConstant, Tabulated, constant
from ...sampling.mixture import Mixture
from ..scipy_families import SCIPY_FAMILIES

_SCORES = np.linspace(-8, 8, 8001)


def inputs_data(given: Any) -> dict[str, Any] | None:
    inputs = as_inputs(given)
    if inputs.copula is None:
        warnings.warn(
            "A dependent chaospy distribution cannot be saved as data, so the loaded model has "
            "inputs=None. Its predictions and intervals are the same.",
            stacklevel=4,
        )
        return None
    laws = {name: _law_data(law) for name, law in zip(inputs.names, inputs.laws)}
    return {
        "laws": laws,
        "copula": _copula_data(inputs.copula),
        "rarest": {name: float(law.rarest) for name, law in inputs.items() if law.rarest},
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
        {name: _law(*law) for name, law in data["laws"].items()},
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
        sample = Sample(values, weights, size)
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


def _law_data(law: Any) -> list[Any]:
    kind = type(law)
    if kind is Interval:
        return ["interval", law.low, law.high]
    if kind is ImpreciseLaw:
        ranges = {name: [ends.low, ends.high] for name, ends in law.intervals.items()}
        return ["imprecise", law.family.__name__, {**law.parameters, **ranges}]
    if kind is Categorical:
        return ["categorical", list(law.labels), law.probabilities]
    if kind is IntegerConstant:
        return ["integer", int(law.values[0])]
    if kind is Atoms:
        return ["atoms", law.values, law.probabilities, law.text]
    if kind is Tabulated:
        return ["tabulated", law.values, law.cumulative]
    if kind is Measured:
        return ["measured", law.values if law.intervals is None else law.intervals, law.options]
    if kind is Scored:
        return ["scored", law.knots, law.scores, law.low, law.high, law.whole]
    if kind is Updated:
        return ["updated", _law_data(law.prior), law.knots, law.scores]
    if kind is Truncated:
        return ["truncated", _law_data(law.base), law.low, law.high, law.text]
    if kind in (ScipyLaw, WaldLaw) and _is_stock(frozen := law.frozen):
        name = "wald" if kind is WaldLaw else "scipy"
        return [name, frozen.dist.name, list(frozen.args), frozen.kwds, law.text, law.moments]
    return _law_data(_quantile_table(law))


def _is_stock(frozen: Any) -> bool:
    """Whether this is one of scipy's own distributions, and not a user's of the same name."""
    return type(frozen.dist) is type(SCIPY_FAMILIES.get(frozen.dist.name))


def _quantile_table(law: Law) -> Law:
    """A distribution that only code defines, as its quantiles out to normal scores of ±8."""
    levels, first = np.unique(ndtr(_SCORES), return_index=True)
    values = np.maximum.accumulate(law.from_normal(_SCORES[first]))
    if law.discrete:
        distinct = np.unique(values)
        shares = np.diff(law.cdf(distinct), prepend=0.0)
        return Atoms(distinct, shares / shares.sum(), repr(law))
    finite = np.isfinite(values)
    return Tabulated(values[finite], np.r_[0.0, levels[finite][1:-1], 1.0])


def _law(kind: str, *parts: Any) -> Law:
    match kind, parts:
        case "interval", (low, high):
            return Interval(low, high)
        case "imprecise", (family, given):
            ranges = {name: Interval(*v) for name, v in given.items() if isinstance(v, list)}
            return FAMILIES[family](**given | ranges)
        case "categorical", (labels, shares):
            return Categorical(dict(zip(labels, shares)))
        case "integer", (value,):
            return constant(value)
        case "atoms", (values, shares, text):
            return Atoms(values, shares, text)
        case "tabulated", (values, cumulative):
            return Tabulated(values, cumulative)
        case "measured", (values, options):
            given = values if values.ndim == 1 else CensoredData.interval_censored(*values.T)
            return observed(given, **options)
        case "observed", (values, options):  # older files, in which whole repeats were counts
            if options.get("integer") is None and not (values % 1).any():
                options = options | {"integer": len(np.unique(values)) < len(values)}
            return observed(values, **options)
        case "scored", (knots, scores, low, high, whole):
            return Scored(knots, scores, low, high, whole)
        case "updated", (prior, knots, scores):
            return Updated(_law(*prior), knots, scores)
        case "truncated", (base, low, high, text):
            return Truncated(_law(*base), low, high, text)
        case "scipy" | "wald", (family, shapes, options, text, moments):
            frozen = SCIPY_FAMILIES[family](*shapes, **options)
            return (WaldLaw if kind == "wald" else ScipyLaw)(frozen, text, moments)
    raise ValueError(f"it holds an unknown kind of distribution, {kind!r:.60}")

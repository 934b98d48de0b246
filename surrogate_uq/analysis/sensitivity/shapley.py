"""Shapley effects: shares of variance that sum to 1, for correlated inputs too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, choice
from ...core.diagnostics import sound
from ...core.estimate import Estimate
from ...inputs.joint import Inputs
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from .decomposition import measure
from .factors import Factors, Groups
from .importance import event_of
from .result import Sensitivity
from .schemes import Permutations
from .sobol import POLICIES

_LARGEST_ATOM = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyEffects(Sensitivity):
    """What `shapley_effects` gives."""

    title = ranking = "Shapley effects"

    @property
    def effects(self) -> Estimate:
        """`(d,)` or `(m, d)`: each input's share of the variance."""
        return self._on_grid(self._indices(slice(None)))

    def _kinds(self) -> dict[str, Estimate]:
        return {"Shapley": self._indices(slice(None))}

    def _notes(self) -> list[str]:
        if self.shares.response.inputs.independent:
            return []
        return [
            "An input that the model ignores still has a share if it is correlated with others."
        ]


def shapley_effects(
    model: Any,
    inputs: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    where: Callable[[Array], Any] | None = None,
    output: str | int | None = None,
    groups: Groups | None = None,
    n_samples: int | None = None,
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ShapleyEffects:
    """Each input's share of the outputs' variance, with interactions and correlation shared fairly.

    An input's effect is the variance that knowing it explains on top of the inputs known before it,
    averaged over all orders. The cost grows with the number of inputs, not of their subsets.

    Parameters
    ----------
    model, inputs, groups, n_samples, outside, support, runs, n_jobs, random_state
        As for `sobol_indices`, but the inputs may be correlated.
    above, below, where, output : optional
        An event, as in `failure_probability`. The effects then say what drives it, however rare.

    Returns
    -------
    ShapleyEffects

    Examples
    --------
    >>> from surrogate_uq import Inputs, normal
    >>> marginals = {"a": normal(mean=0, std=1), "b": normal(mean=0, std=1)}
    >>> inputs = Inputs(marginals, correlation={("a", "b"): 0.62})
    >>> shapley_effects(lambda X: X[:, 0], inputs, random_state=0).effects.value.round(1)
    array([0.8, 0.2])

    References
    ----------
    Owen (2014), Sobol' indices and Shapley value.
    """
    choice("outside", outside, POLICIES)
    response = Response(
        model,
        inputs,
        random_state,
        what="shapley_effects",
        outside=outside,
        support=support,
        runs=runs,
        n_jobs=n_jobs,
    )
    _require_conditionals(response.inputs, factors := Factors.of(response.inputs, groups))
    require_repeatable(response, "shapley_effects", n_samples)
    event = event_of(response, above, below, where, output)
    shares = measure(response, Permutations(response.inputs, factors), n_samples, event)
    sound(shares.estimate[-1, 0].warnings)
    return ShapleyEffects(shares, factors.names, 0 if event or response.single else None)


def _require_conditionals(inputs: Inputs, factors: Factors) -> None:
    """The scheme conditions on normal scores, which say more than a discrete value does."""
    if inputs.copula is None:
        raise ValueError(
            "shapley_effects needs the inputs' conditional distributions, which a dependent "
            "chaospy distribution does not offer. State it as Inputs({...}, correlation=)."
        )
    levels = (np.arange(1000) + 0.5) / 1000
    for j in np.unique(factors.dependent_pairs(inputs.copula)):
        atom = np.unique(inputs.laws[j].ppf(levels), return_counts=True)[1].max() / len(levels)
        if atom > _LARGEST_ATOM:
            raise ValueError(
                f"Input {inputs.names[j]!r} is correlated and takes one value with probability "
                f"{atom:.0%}; shapley_effects takes up to {_LARGEST_ATOM:.0%}. Put it in one of "
                "groups= with the inputs that it is correlated with."
            )

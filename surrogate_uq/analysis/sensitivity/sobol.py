"""Sobol indices: the shares of variance of independent inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, choice
from ...core.diagnostics import sound
from ...core.estimate import Estimate
from ...core.result import draws_on_axes
from ...inputs.joint import Inputs
from ..engine.notes import shared_notes
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from .decomposition import measure
from .factors import Factors, Groups
from .importance import event_of
from .main_effects import MainEffect, conditional_means
from .result import Sensitivity
from .schemes import PickFreeze

POLICIES = ("use", "clip", "raise")  # redrawing would make the inputs depend on each other
_FREE_PAIRS = 1000  # pairs times outputs, up to which second-order indices come unasked
_MOST_CURVES = 9


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Sensitivity):
    """What `sobol_indices` gives. Each kind of index is an `Estimate` of arrays."""

    second_order: bool
    title, ranking = "Sobol indices", "total Sobol indices"

    @property
    def first(self) -> Estimate:
        """`(d,)` or `(m, d)`: the share of variance that each input explains alone."""
        return self._on_grid(self._kinds()["first"])

    @property
    def total(self) -> Estimate:
        """`(d,)` or `(m, d)`: the share that each input has a part in."""
        return self._on_grid(self._kinds()["total"])

    @property
    def second(self) -> Estimate:
        """`(d, d)` or `(m, d, d)`: the share of each pair's interaction; NaN on the diagonal."""
        if not self.second_order:
            raise AttributeError("Call sobol_indices with second_order=True for these indices.")
        d = len(self.names)
        i, j = np.triu_indices(d, 1)
        places = np.full((d, d), -1)
        places[i, j] = places[j, i] = np.arange(len(i))
        pairs, axis = self._indices(slice(2 * d, None)), 1 if self.column is None else 0
        own = self._indices(slice(1))
        blank = replace(Estimate(*[np.nan * own.value] * 5), diagnostics=own.diagnostics)
        return Estimate.join(
            [pairs, blank], lambda parts: np.concatenate(parts, axis).take(places, axis)
        )

    def _kinds(self) -> dict[str, Estimate]:
        d = len(self.names)
        return {"first": self._indices(slice(d)), "total": self._indices(slice(d, 2 * d))}

    def _notes(self) -> list[str]:
        if not self.second_order or len(self.outputs) > 1 or len(self.names) < 2:
            return []
        second = self._only(0).second
        i, j = np.unravel_index(np.nan_to_num(second.value).argmax(), second.value.shape)
        if not second.value[i, j] >= 0.01:
            return []
        return [f"Strongest interaction: {self.names[i]} with {self.names[j]}, {second[i, j]}."]

    def main_effect(self, name: str) -> MainEffect:
        """The output's mean against one input. For a plain function, this costs more runs."""
        response = self.shares.response
        if self.shares.event is not None:
            raise ValueError(
                "For an event's probability against one input, use "
                f"sweep(model, inputs, Probability(...), over={name!r})."
            )
        if not 0 <= (self.column or 0) < len(self.shares.names):
            raise ValueError("A main effect needs one output, and not their aggregate.")
        self._require_one("A main effect")
        x, mean = conditional_means(response, self.shares.support, name, self.column or 0)
        notes = shared_notes(response, self._columns, self.support.describe())
        mean = mean.flagged(self.warnings)
        return MainEffect(name, self.outputs[0], x, mean, self.warnings, response.glossary, notes)

    @draws_on_axes
    def plot_main_effects(self, names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
        """A panel per input; by default the nine with the largest first-order indices."""
        from ...plotting.analyses.sensitivity import plot_main_effects

        if names is None:
            ranked = [
                self.names[k] for k in np.argsort(-self[self.outputs[0]].first.value, kind="stable")
            ]
            known = self.shares.response.inputs.names
            names = [name for name in ranked if name in known][:_MOST_CURVES]
        if not names:
            raise ValueError("Every input is in a group; name those to plot.")
        curves = [self.main_effect(name) for name in ([names] if isinstance(names, str) else names)]
        return plot_main_effects({c.input: (c.x, c.mean) for c in curves}, self.outputs[0], ax)


def sobol_indices(
    model: Any,
    inputs: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    where: Callable[[Array], Any] | None = None,
    output: str | int | None = None,
    groups: Groups | None = None,
    second_order: bool | None = None,
    n_samples: int | None = None,
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> SobolIndices:
    """Each input's share of the variance, with intervals that include the surrogate's error.

    Parameters
    ----------
    model
        A fitted regressor, or a function from `(n, d)` rows to `(n,)` or `(n, m)`.
    inputs : Inputs
        Independent, except within a group. For correlated inputs use `shapley_effects`.
    above, below, where, output : optional
        An event, as in `failure_probability`. The indices then say what drives it, however rare.
    groups : dict, optional
        `{group name: [input names]}`: inputs that get one index together.
    second_order : bool, optional
        Whether to give `.second`. By default it is given for up to 1,000 pairs over all outputs.
        True also samples every input alike, which narrows the pairs of minor inputs.
    n_samples : int, optional
        How many rows to sample in all; the search for an event comes on top. By default a
        surrogate is sampled until its own error prevails, and a function up to a million times.
    outside : "use", "clip" or "raise"
    support, runs, n_jobs, random_state
        As for `propagate`.

    Returns
    -------
    SobolIndices

    Examples
    --------
    >>> from surrogate_uq import Inputs, normal
    >>> inputs = Inputs({"a": normal(mean=0, std=1), "b": normal(mean=0, std=2)})
    >>> sobol_indices(lambda X: X.sum(1), inputs, random_state=0).first.value.round(2)
    array([0.2, 0.8])
    >>> rare = sobol_indices(lambda X: X.sum(1), inputs, above=8, random_state=0)
    >>> rare.outputs, rare.total.value.round(1)
    (['y > 8'], array([0.8, 1. ]))

    References
    ----------
    Azzini, Mara and Rosati (2021), Comparison of two sets of Monte Carlo estimators of Sobol'
    indices.
    """
    choice("outside", outside, POLICIES)
    response = Response(
        model,
        inputs,
        random_state,
        what="sobol_indices",
        outside=outside,
        support=support,
        runs=runs,
        n_jobs=n_jobs,
    )
    _require_independent(response.inputs, factors := Factors.of(response.inputs, groups))
    require_repeatable(response, "sobol_indices", n_samples)
    event, divisible = event_of(response, above, below, where, output), not second_order
    if second_order is None:
        pairs = len(factors) * (len(factors) - 1) // 2
        second_order = pairs * (1 if event else len(response.names)) <= _FREE_PAIRS
    shares = measure(
        response, PickFreeze(response.inputs, factors, second_order, divisible), n_samples, event
    )
    sound(shares.estimate[-1, 0].warnings)
    return SobolIndices(
        shares, factors.names, 0 if event or response.single else None, second_order
    )


def _require_independent(inputs: Inputs, factors: Factors) -> None:
    if inputs.copula is None:
        raise ValueError(
            "Sobol indices need independent inputs, but this chaospy distribution is dependent. "
            "State it as Inputs({...}, correlation=), and use shapley_effects(model, inputs)."
        )
    for i, j in factors.dependent_pairs(inputs.copula)[:1]:
        raise ValueError(
            f"Sobol indices need independent inputs, but {inputs.names[i]!r} and "
            f"{inputs.names[j]!r} are correlated. Use shapley_effects(model, inputs), or put "
            "correlated inputs in one of groups=."
        )

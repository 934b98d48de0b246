"""What is added to a model's outputs: the simulator's noise, and its own error.

Each random term is a function of a standard normal score. The scores follow the inputs in a row, so
every sampler treats them as it does the inputs, and each draw of a surrogate has the same ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ....core.arrays import Array
from ....core.diagnostics import Diagnostic
from ....core.names import whole_name, with_named_keys
from ....core.parallel import serial_blas
from ....inputs.adapters import as_marginal
from ....inputs.epistemic import Interval
from ....inputs.families import normal
from ....inputs.marginal import Marginal
from ....inputs.tabulated import constant
from ....surrogates.base import Surrogate
from ....surrogates.fields.decoder import Decoder
from ....surrogates.noise.outputs import NoiseModel

_INDEPENDENT = 100  # the most outputs that get a noise of their own; more share one


@dataclass(frozen=True)
class Additions:
    """Each of `distributions` is added to the outputs, times its row of `loads`.

    Attributes
    ----------
    plain : Decoder
        That of the model's own components.
    learned : Noise or None
        The outputs whose noise has a learned distribution. The rest is in `distributions`.
    variance, bound : array (m,)
        Of the simulator's own error: its variance, and its half-width where it is an interval.
    """

    surrogate: Surrogate | None
    plain: Decoder
    distributions: tuple[Marginal, ...]
    loads: Array
    learned: NoiseModel | None
    variance: Array
    bound: Array

    @staticmethod
    def of(
        surrogate: Surrogate | None,
        *,
        noise: bool,
        model_error: Any = None,
        outputs: tuple[list[str], Decoder] | None = None,
    ) -> "Additions":
        """`outputs` are the model's names and decoder, by default the surrogate's."""
        names, plain = outputs or (surrogate.validation_.names, surrogate.fitted_.decoder)  # type: ignore[union-attr]
        terms: list[tuple[Marginal, Array]] = []
        m, learned, (variance, bound) = len(names), None, np.zeros((2, len(names)))
        if noise and surrogate is not None:
            size = np.atleast_1d(np.hypot(surrogate.noise_std_, surrogate.scatter_std_))
            random = learned.random if (learned := surrogate.fitted_.noise) else {}
            for output in random.values():
                _ = output.distribution  # learned once, and not by every thread
            size[list(random)] = 0
            groups = [each.field.columns for each in plain.fields]
            singles = plain.singles if plain.fields else np.arange(m)
            groups += [singles] if len(singles) > _INDEPENDENT else list(singles[:, None])
            sizes = (np.bincount(own, size[own], m) for own in groups)
            terms += [(normal(mean=0, std=1), load) for load in sizes if load.any()]
        for distribution, load in _model_errors(model_error, names):
            if isinstance(distribution, Interval):
                bound += load * (distribution.high - distribution.low) / 2
                distribution = constant((distribution.low + distribution.high) / 2)
            elif distribution.epistemic:
                raise ValueError(
                    f"model_error must be a distribution or an Interval, got {distribution!r}."
                )
            variance += load * distribution.std() ** 2
            terms.append((distribution, load))
        distributions, loads = (
            [distribution for distribution, _ in terms],
            np.reshape([load for _, load in terms], (-1, m)),
        )
        return Additions(surrogate, plain, tuple(distributions), loads, learned, variance, bound)

    @property
    def size(self) -> int:
        """The number of scores in a row."""
        return len(self.distributions) + (len(self.learned.random) if self.learned else 0)

    def __call__(self, rows: Array, components: Array, scores: Array) -> Array:
        """A field's additions become further components; others' are added to the outputs."""
        if not self.size:
            return components
        added = np.array(
            [distribution.from_normal(z) for distribution, z in zip(self.distributions, scores.T)]
        )
        added = added.reshape(len(self.distributions), len(scores)).T
        singles = self._runs(rows, components, scores) + added @ self.loads[:, self._singles]
        if not self.plain.fields:
            return np.asarray(singles)
        return np.hstack([singles, components[:, len(self._singles) :], added])

    @cached_property
    def _singles(self) -> Array:
        """The outputs in no field. They have the first components."""
        return self.plain.singles if self.plain.fields else np.arange(len(self.bound))

    def _decoded(self, components: Array, errors: Array | None = None) -> Array:
        """The outputs in no field."""
        if not self.plain.fields:
            return np.array(self.plain(components, errors=errors))
        empty = (components if errors is None else errors)[..., :0]
        own = (self.plain(components, slice(j, j + 1), errors) for j in self._singles)
        return np.concatenate([empty, *own], axis=-1)

    def _learned(self, scores: Array) -> list[tuple[int, Any, Array]]:
        """Each output of a learned distribution: its component, its noise, and its scores."""
        if not self.learned:
            return []
        correlated = self.learned.correlated(scores[:, len(self.distributions) :])
        own = np.searchsorted(self._singles, list(self.learned.random))
        return list(zip(own, self.learned.random.values(), correlated.T))

    def _runs(self, rows: Array, components: Array, scores: Array) -> Array:
        Y = self._decoded(components)
        for j, output, z in self._learned(scores):
            Y[:, j] = output.run(rows, components[:, j], z)
        return Y

    @serial_blas()
    def errors(self, rows: Array, own: Array, errors: Array, scores: Array, seed: int) -> Array:
        """The draws' errors in what a call gives, from their `errors` in the `own` components."""
        if not self.size:
            return errors
        Y, rng = self._decoded(own, errors), np.random.default_rng([seed, 1, 1])
        if self.learned and self.surrogate is not None:
            # The distribution belongs to the surrogate, from which a foreign regressor differs.
            fitted = self.surrogate.fitted_
            means = fitted.components(rows)[:, [fitted.singles[j] for j in self.learned.random]]
            for (j, output, z), mean in zip(self._learned(scores), means.T):
                Y[..., j] = output.drawn(rows, mean, errors[..., j] + (own[:, j] - mean), z, rng)
        Y -= self._runs(rows, own, scores)
        if not self.plain.fields:
            return Y
        added = np.zeros((*Y.shape[:-1], len(self.distributions)))
        return np.concatenate([Y, errors[..., len(self._singles) :], added], axis=-1)

    @cached_property
    def decoder(self) -> Decoder:
        """From what a call gives to the outputs, which additions take off any point mass."""
        plain, bounds = self.plain, self.plain.bounds
        if not self.size:
            return plain
        if self.learned:  # a run keeps to its own distribution's bounds, if nothing is added to it
            ends = np.outer([-np.inf, np.inf], np.ones(len(self.bound)))
            bounds = ends if bounds is None else bounds.copy()
            for j, output in self.learned.random.items():
                if not self.loads[:, j].any():
                    values = output.distribution.mixtures[0].frame.values
                    bounds[:, j] = values.low, values.high
        loads = np.array(self.loads)
        loads[:, self._singles] = 0  # a call has added those
        return replace(
            plain, loads=loads if plain.fields else None, masses=None, gaps=None, bounds=bounds
        )

    def diagnostics(self, names: Sequence[str] = ()) -> list[Diagnostic]:
        """A distribution that was learned from held-out errors holds the fit's own error too."""
        found = []
        if any(distribution.measurements for distribution in self.distributions):
            found.append(Diagnostic("input_error_left_out", names=["model_error"], subject="this"))
        if self.learned and self.surrogate is not None:
            names = names or self.surrogate.validation_.names
            if unsure := [names[j] for j, each in self.learned.random.items() if each.fit_error]:
                found.append(Diagnostic("scatter_as_noise", dict.fromkeys(unsure, 0.0)))
        return found


def _model_errors(model_error: Any, names: list[str]) -> list[tuple[Marginal, Array]]:
    if model_error is None:
        return []
    if not isinstance(model_error, Mapping):
        return [(as_marginal(model_error), np.ones(len(names)))]
    model_error = with_named_keys(model_error, names)
    keys = np.array([name if name in model_error else whole_name(name) for name in names])
    loads = {name: 1.0 * (keys == name) for name in model_error}
    if unknown := [name for name, load in loads.items() if not load.any()]:
        raise ValueError(f"model_error names {unknown}, but the outputs are {names[:20]}.")
    return [(as_marginal(distribution), loads[name]) for name, distribution in model_error.items()]

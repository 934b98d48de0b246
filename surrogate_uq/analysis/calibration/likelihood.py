"""The likelihood of the observations: normal, with the covariance noise + discrepancy + error(x).

The error is the surrogate's, with a random simulator's own noise if that is included, and with the
modes that a random field omits. The sum over the hypotheses on noise and discrepancy is taken at
each row, so the sampler sees only the inputs.
What depends on where the posterior lies is set from a pilot: a small sample of an earlier version.
"""

from copy import copy
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ...core.arrays import Array
from ...sampling.tempering import CHAINS, MOST_STEPS, sample
from .data.experiment import Experiment
from .data.observations import Group
from .errors.anchors import Anchors, interpolated, mean_squares
from .errors.discrepancy import Hypotheses
from .errors.modes import Spectrum, basis_of
from .errors.scalars import LEAST_FREEDOM, shared_hypotheses
from .errors.truncation import truncation_root

_PILOT_CHAINS, _MANY_CONDITIONS = 16, 16
_LINEARISED, _STEP = 32, 0.1  # rows, and the step there in the pilot's standard deviations
_LONG, _MOST_IN_SINGLE = 128, 1e4  # sites; a mode's terms, which are then rounded by under 1e-3
_BLOCK = 512  # rows that stay in the processor's cache
# The first guess at unknown noise, over the model's scale, and the std of its logarithm.
_FIRST_NOISE, _FIRST_LOG_STD = 0.01, 1.4
_EDGE, _MOST_PILOTS = 3.5, 6  # the grid of unknown noise ends at 4 such standard deviations


@dataclass(frozen=True)
class Residuals:
    """At each row: the sites' `outputs`, their χ², the log likelihood up to a constant, and for
    each output the posterior `weights` `(rows, hypotheses)`.

    The χ² of separate scalars is that under noise alone, whose posterior probability is `plain`.
    """

    outputs: Array
    misfit: Array
    log_likelihood: Array
    weights: list[Array]
    plain: Array


@dataclass(frozen=True)
class Sizes:
    """The stated noise is in `units` of 1, of the output if it is relative, or of a learned size.

    For each output, `log_stds` has the standard deviation of that size's logarithm, and
    `discrepancies` the typical size of its discrepancy. `correlated` names the outputs whose
    residuals are probably correlated noise, for which the kernel's own eigenvectors serve best.
    """

    units: Array
    log_stds: list[float]
    discrepancies: list[float]
    correlated: list[str]


class Likelihood:
    """A function of rows of the prior. It is built around the `scores` of a `pilot`, if any.

    Attributes
    ----------
    noise : array (sites, sites)
        The covariance of the means, for a hypothesis whose factor on the noise is 1.
    modes : tuple of arrays (anchors, modes)
        The variances of the surrogate's error and of a run's noise, along the `basis`.
    truncation : array (modes,)
        The same of what random fields omit.
    """

    def __init__(
        self, experiment: Experiment, pilot: "Likelihood | None" = None, scores: Array | None = None
    ) -> None:
        self.experiment, observed = experiment, experiment.observed
        X = experiment.sample if scores is None else experiment.prior.from_normal(scores)
        self.near: list[Array] = [] if pilot is None or scores is None else [*pilot.near, scores]
        self.sizes = sizes = pilot.learned_sizes(X) if pilot else _first_sizes(experiment)
        self.noise = observed.noise * np.outer(sizes.units, sizes.units)
        self.anchors, draws = (
            Anchors.of(experiment, X)
            if experiment.response.fits
            else Anchors.exact(X.shape[1], len(observed.mean))
        )
        jacobians = None if scores is None else self.jacobians(scores[:_LINEARISED], scores.std(0))
        omitted = truncation_root(experiment, X)
        discrepant = [name for name in experiment.patterned if name not in sizes.correlated]
        self.basis, blocks, starts = basis_of(
            observed.groups,
            self.noise,
            self.anchors.covariance + omitted.T @ omitted,
            sizes.discrepancies,
            {} if jacobians is None else dict.fromkeys(discrepant, jacobians),
        )
        self._stds = np.sqrt(self.noise.diagonal())
        scaled, largest = self.basis * self._stds[:, None], abs(observed.mean - experiment(X[:8]))
        safe = len(scaled) > _LONG and (largest / self._stds @ abs(scaled)).max() < _MOST_IN_SINGLE
        self._single = scaled.astype(np.float32) if safe else None
        error, runs = (mean_squares(each, self.basis) for each in draws)
        self.modes, self.truncation = (error, runs), ((omitted @ self.basis) ** 2).sum(0)
        unexplained = None if jacobians is None else self._unexplained(X[:_LINEARISED], jacobians)
        shared = self._shared(unexplained)
        self.spectra = [
            self._spectrum(k, *own, unexplained, shared.get(k))
            for k, own in enumerate(zip(blocks, starts))
        ]
        if pilot:
            self.spectra = [
                spectrum if k in shared else spectrum.pruned(weights)
                for k, (spectrum, weights) in enumerate(zip(self.spectra, self.fit(X).weights))
            ]

    @staticmethod
    def of(experiment: Experiment, rng: np.random.Generator) -> "Likelihood":
        """After as many pilots as it needs: none if nothing in it depends on the posterior."""
        likelihood, observed = Likelihood(experiment), experiment.observed
        twice = experiment.response.fits or any(group.learned for group in observed.groups)
        once = observed.relative.any() or likelihood.mixed or likelihood.truncation.any()
        left = 2 if twice else int(once)
        while left and len(likelihood.near) < _MOST_PILOTS:
            log_stds = np.array(likelihood.sizes.log_stds)
            likelihood = Likelihood(experiment, likelihood, likelihood.pilot(rng))
            # A grid of noise that had to grow must be refined again.
            left = 2 if (likelihood.sizes.log_stds > _EDGE * log_stds).any() else left - 1
        return likelihood

    @property
    def mixed(self) -> bool:
        """Whether it weighs several kernels, or one against none."""
        return any(np.ptp(spectrum.hypotheses.kernel) for spectrum in self.spectra)

    @property
    def costly(self) -> bool:
        """Whether a row takes so long that the sampler should spare them."""
        return len(self.basis) > _LONG or len(self.experiment.conditions) > _MANY_CONDITIONS

    def pilot(self, rng: np.random.Generator) -> Array:
        """The scores of some draws of the posterior. The first pilot is larger, as it starts from
        the prior and must find every mode.

        With many inputs, the posterior under noise alone is a spike within that under a
        discrepancy, which tempering passes by. So it is sampled apart, and the two are joined.
        """
        d = len(self.experiment.prior)
        few = min(max(_PILOT_CHAINS, 3 * d), CHAINS)
        steps = MOST_STEPS // (1 + 2 * self.costly)
        run = partial(sample, d=d, n=1, rng=rng, each=few, most_thinning=1, most_steps=steps)
        each = few if self.near else max(CHAINS // (1 + self.costly), few)
        scores = run(self.of_scores, near=self.near, each=each)
        if self.mixed and any((spectrum.hypotheses.kernel < 0).any() for spectrum in self.spectra):
            plain = copy(self)
            plain.spectra = [spectrum.plainest() for spectrum in self.spectra]
            near = [scores, run(plain.of_scores, near=[scores])]
            scores = run(self.of_scores, near=near, each=each)
        return rng.permutation(scores)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """At least `n` scores of the posterior."""
        run = partial(sample, self.of_scores, len(self.experiment.prior), n, rng, near=self.near)
        return run(most_thinning=2) if self.costly else run()

    def learned_sizes(self, X: Array) -> Sizes:
        """From draws of its posterior."""
        experiment, observed, fit = self.experiment, self.experiment.observed, self.fit(X)
        units, log_stds, discrepancies = _units(experiment, fit.outputs.mean(0)), [], []
        for spectrum, weights, log_std in zip(self.spectra, fit.weights, self.sizes.log_stds):
            own, logs = spectrum.group.sites, np.log(spectrum.hypotheses.noise)
            centre = (weights := weights.mean(0)) @ logs
            if spectrum.group.learned:
                units[own] = self.sizes.units[own] * np.exp(centre)
            # A posterior that is narrower than the grid's step shows no spread.
            least = max(log_std / 8, (2 * observed.counts[own].sum()) ** -0.5)
            if abs(centre) > _EDGE * log_std:  # it may lie beyond the grid
                least = max(abs(centre), least)
            log_stds.append(max(np.sqrt(weights @ (logs - centre) ** 2), least))
            discrepancies.append(weights @ spectrum.hypotheses.size)
        chances = {
            s.group.name: w.mean(0) @ s.hypotheses.correlated
            for s, w in zip(self.spectra, fit.weights)
        }
        return Sizes(
            units, log_stds, discrepancies, [name for name in chances if chances[name] > 0.5]
        )

    def _shared(self, unexplained: tuple[Array, Array] | None) -> dict[int, Hypotheses]:
        """The hypotheses of the separate scalars, by their place among the outputs."""
        if not (scalars := self.experiment.scalars):
            return {}
        sites = [self.experiment.observed.groups[k].sites for k in scalars]
        stds = np.array([np.median(self._stds[own]) for own in sites])
        free = None if unexplained is None else [unexplained[0][own] for own in sites]
        scales = np.take(self.experiment.scales, scalars)
        return dict(zip(scalars, shared_hypotheses(stds, scales, free)))

    def _spectrum(
        self,
        k: int,
        block: Array,
        starts: Array,
        unexplained: tuple[Array, Array] | None,
        shared: Hypotheses | None,
    ) -> Spectrum:
        experiment, observed = self.experiment, self.experiment.observed
        own, stated = (group := observed.groups[k]).sites, experiment.stated.get(group.name)
        stds, freedom = self._stds[own], observed.freedom[own]
        hypotheses = shared or Hypotheses.of(
            group,
            float(np.median(stds)),
            experiment.scales[k],
            stated,
            self.sizes.log_stds[k],
            unexplained is None,
        )
        if group.name in experiment.assumed:
            hypotheses = hypotheses.take(hypotheses.size > 0)
        variances = hypotheses.variances(group, block, stds)
        if unexplained is not None:
            free, residuals = unexplained[0][own], unexplained[1][:, own]
            if group.learned:
                _require_freedom(group, free.sum() + freedom.sum())
            if stated is None and not shared:
                hypotheses = hypotheses.testable(
                    variances, free, (residuals**2).sum(1).min(), group.learned
                )
        runs = self.anchors.runs[: len(self.anchors.runs) // 2 + 1, own].mean(0) / stds**2
        errors, scatter = np.add(*self.modes)[:, own], runs @ freedom / max(freedom.sum(), 1)
        both = variances + self.truncation[own], errors
        return Spectrum.of(group, hypotheses, starts, both, freedom.sum(), scatter)

    def jacobians(self, scores: Array, spread: Array) -> Array:
        """`(rows, sites, inputs)`: by the prior's scores, whose posterior has this spread."""
        (n, d), steps = scores.shape, _STEP * spread.clip(1e-9)
        moved = scores[:, None] + np.vstack([np.diag(steps), -np.diag(steps)])
        outputs = self.experiment(self.experiment.prior.from_normal(moved.reshape(-1, d)))
        up, down = outputs.reshape(n, 2, d, -1).swapaxes(0, 1)
        changes = np.nan_to_num(up - down, posinf=0, neginf=0)
        return np.asarray(changes.swapaxes(1, 2) / (2 * steps))

    def _unexplained(self, X: Array, jacobians: Array) -> tuple[Array, Array]:
        """The share of each mode that no input can take up, and each row's residuals along the
        modes once the inputs have."""
        errors = interpolated(self.anchors.weights(X), np.add(*self.modes))
        stds = np.sqrt(1 + errors + self.truncation)
        residuals = (self.experiment.observed.mean - self.experiment(X)) @ self.basis / stds
        axes, sizes, _ = np.linalg.svd(self.basis.T @ jacobians / stds[..., None], False)
        leverages = axes**2 @ (sizes**2 / (1 + sizes**2))[..., None]
        along = np.einsum("nmk,nm->nk", axes, residuals) * (sizes > 1)
        taken_up = np.einsum("nmk,nk->nm", axes, along)
        return (1 - leverages[..., 0].mean(0)).clip(0), residuals - taken_up

    def errors(self, X: Array) -> Array:
        """`(rows, sites)`: the variance of the surrogate's error."""
        if not self.experiment.response.fits:
            return self.anchors.errors
        return interpolated(self.anchors.weights(X), self.anchors.errors)

    def of_scores(self, scores: Array) -> Array:
        return self(self.experiment.prior.from_normal(scores))

    def __call__(self, X: Array) -> Array:
        """The log likelihood; -inf where the model gives no number."""
        size = max(_BLOCK, 2**14 // len(self.basis) // len(self.spectra[0].variances))
        blocks = np.array_split(X, -(-len(X) // size))
        values = np.concatenate([self.fit(block).log_likelihood for block in blocks])
        return np.where(np.isfinite(values), values, -np.inf)

    def _along(self, residuals: Array) -> Array:
        """Their modes. For a long curve this takes long, which single precision halves."""
        if self._single is None:
            return np.asarray(residuals @ self.basis)
        scaled = np.divide(residuals, self._stds, out=np.empty(residuals.shape, np.float32))
        return np.asarray(scaled @ self._single, dtype=float)

    @np.errstate(all="ignore")
    def fit(self, X: Array) -> Residuals:
        observed, outputs, units = self.experiment.observed, self.experiment(X), self.sizes.units
        residuals, scatter = observed.mean - outputs, (observed.scatter / units**2)[None]
        misfit, total, weights = np.zeros(len(X)), np.zeros(len(X)), dict[int, Array]()
        if observed.relative.any():  # the noise follows each row's own outputs
            ratios = np.where(observed.relative, units / abs(outputs).clip(1e-3 * units), 1)
            residuals, scatter = residuals * ratios, scatter * ratios**2
            total += np.log(ratios) @ (1 + observed.freedom)
        modes, near = self._along(residuals), self.anchors.weights(X)
        scalars = self.experiment.scalars
        alone = [[k] for k in range(len(self.spectra)) if k not in scalars]
        for together in alone + [scalars] * bool(scalars):
            terms = (self.spectra[k].terms(modes, scatter, near) for k in together)
            squares, logs = (reduce(np.add, each) for each in zip(*terms))
            shares = np.exp((logs - (most := logs.max(1, keepdims=True))).clip(-200))
            total += most[:, 0] + np.log(whole := shares.sum(1))
            shares /= whole[:, None]
            weights |= dict.fromkeys(together, shares)
            misfit += squares[:, 0] if together is scalars else (shares * squares).sum(1)
        plain = weights[scalars[0]][:, 0] if scalars else np.ones(len(X))
        return Residuals(outputs, misfit, total, [weights[k] for k in sorted(weights)], plain)


def _units(experiment: Experiment, outputs: Array) -> Array:
    observed, units = experiment.observed, np.ones(len(outputs))
    for group, scale in zip(observed.groups, experiment.scales):
        own = group.sites
        stated = np.where(observed.relative[own], abs(outputs[own]).clip(1e-6 * scale), 1)
        units[own] = _FIRST_NOISE * scale if group.learned else stated
    return units


def _first_sizes(experiment: Experiment) -> Sizes:
    groups, units = experiment.observed.groups, _units(experiment, experiment.observed.mean)
    stated = [experiment.stated.get(group.name, 0.0) for group in groups]
    return Sizes(units, [_FIRST_LOG_STD] * len(groups), stated, [])


def _require_freedom(group: Group, freedom: float) -> None:
    if freedom < LEAST_FREEDOM:
        raise ValueError(
            f"The observations of {group.name!r} are too few to learn their noise from, as the "
            "inputs can fit nearly all of them. Give noise=, or repeat the measurements. If the "
            'outputs are points of one curve, have the model return them as {"name": array}.'
        )

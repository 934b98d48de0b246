"""Sequential Monte Carlo (Del Moral, Doucet and Jasra 2006) around emcee's Metropolis chains.

The particles start as a sample of the prior, in its normal scores. The likelihood comes in by
powers that rise from 0 to 1; at each the particles are weighted, resampled and moved. So every mode
that the prior's sample feels is followed, and keeps its weight. The particles are resampled within
groups, whose disagreement at the end shows the sampling error.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import emcee
import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import rankdata

from ...core.arrays import Array
from ...core.progress import stage
from .mixture import NormalMixture
from .proposal import fit_proposal, propose

GROUPS, CHAINS = 16, 128  # chains in each group
_MOST_POWERS = 150
_MOST_STEPS = 24  # at one power
_MOST_THINNING = 6
_ACCEPTANCE = 0.3


@dataclass
class Particles:
    """`scores` `(particles, d)` with their `log_likelihoods`, and the tuning of their moves."""

    likelihood: Callable[[Array], Array]
    rng: np.random.Generator
    scores: Array
    log_likelihoods: Array
    power: float = 0.0
    step: float = 0.5
    jumping: float = 0.5

    @staticmethod
    def of_prior(
        likelihood: Callable[[Array], Array], d: int, rng: np.random.Generator
    ) -> "Particles":
        n, scores, values = GROUPS * CHAINS, np.empty((0, d)), np.empty(0)
        for _ in range(100):
            more = likelihood(drawn := rng.standard_normal((n, d)))
            scores, values = (
                np.r_[scores, drawn[more > -np.inf]],
                np.r_[values, more[more > -np.inf]],
            )
            if len(scores) >= n:
                return Particles(likelihood, rng, scores[:n], values[:n])
        raise ValueError("The model gave NaN or infinity for over 99% of the inputs.")

    def raise_power(self) -> NormalMixture:
        """Go as far as leaves half the effective sample size, and resample systematically."""
        values = self.log_likelihoods - self.log_likelihoods.max()

        def surplus(log_rise: float) -> float:
            return float(1 / (softmax(np.exp(log_rise) * values) ** 2).sum() - len(values) / 2)

        most = np.log1p(-self.power)
        last = surplus(most) >= 0
        rise = np.exp(most if last else brentq(surplus, -740, most, xtol=1e-3))
        self.power = 1.0 if last else min(self.power + rise, 1.0)
        proposal = fit_proposal(self.scores[self._resampled(rise * values)], self.rng)
        groups = enumerate((rise * values).reshape(GROUPS, CHAINS))
        rows = np.concatenate([k * CHAINS + self._resampled(each) for k, each in groups])
        self.scores, self.log_likelihoods = self.scores[rows], self.log_likelihoods[rows]
        return proposal

    def _resampled(self, log_weights: Array) -> Array:
        n = len(log_weights)
        return np.searchsorted(
            softmax(log_weights).cumsum()[:-1], (np.arange(n) + self.rng.random()) / n
        )

    def moves(self, proposal: NormalMixture, *, tune: bool) -> Iterator[Array]:
        """The scores after each Metropolis step, without end."""
        (n, d), rng, steps = self.scores.shape, self.rng, np.empty(len(self.scores))

        def proposed(scores: Array, _: np.random.RandomState) -> tuple[Array, Array]:
            local = np.minimum(self.step * np.exp(0.7 * rng.standard_normal(n)), 0.99)
            steps[:] = np.where(rng.random(n) < self.jumping, 1, local)
            return propose(proposal, scores, steps, rng)

        chains = emcee.EnsembleSampler(
            n,
            d,
            lambda scores: _log_prior(scores) + self.power * self.likelihood(scores),
            moves=emcee.moves.MHMove(proposed),
            vectorize=True,
        )
        start = emcee.State(
            self.scores,
            log_prob=_log_prior(self.scores) + self.power * self.log_likelihoods,
            random_state=np.random.RandomState(rng.integers(2**31)).get_state(),
        )
        for state in chains.sample(
            start, iterations=None, store=False, skip_initial_state_check=True
        ):
            accepted, jumps = (state.coords != self.scores).any(1), steps == 1
            self.scores = state.coords.copy()
            self.log_likelihoods = (state.log_prob - _log_prior(self.scores)) / self.power
            if tune:
                self.step = min(self.step * np.exp(2 * (accepted[~jumps].mean() - _ACCEPTANCE)), 1)
                self.jumping = float(np.clip(4 * accepted[jumps].mean(), 0.2, 0.85))
            yield self.scores

    def mix(self, proposal: NormalMixture, correlation: float) -> int:
        """Move until no score keeps more than this correlation with its start; gives the steps."""
        start = _standardised(np.column_stack([self.scores, self.log_likelihoods]))
        for steps, scores in enumerate(self.moves(proposal, tune=True), 1):
            now = _standardised(np.column_stack([scores, self.log_likelihoods]))
            if steps == _MOST_STEPS or (start * now).mean(0).max() < correlation:
                break
        return steps


def _log_prior(scores: Array) -> Array:
    return np.asarray(-(scores**2).sum(1) / 2)


def _standardised(values: Array) -> Array:
    spread = values.std(0)
    return np.asarray((values - values.mean(0)) / np.where(spread > 1e-12, spread, np.inf))


def sample(likelihood: Callable[[Array], Array], d: int, n: int, rng: np.random.Generator) -> Array:
    """At least `n` draws of the posterior's scores, with those of each group together."""
    particles = Particles.of_prior(likelihood, d, rng)
    for _ in range(_MOST_POWERS):
        stage(f"likelihood to the power {particles.power:.2g} of 1")
        particles.mix(particles.raise_power(), 0.4)
        if particles.power == 1:
            break
    else:
        raise ValueError(
            "The posterior is too narrow to sample. Check that the observations and the noise are "
            "in the units of the outputs, and that the model gives the same outputs at every call."
        )
    stage("sampling")
    proposal = fit_proposal(particles.scores, rng)
    # The proposal flatters the very points that it was fitted to, so they are left behind first.
    thinning = int(np.clip(particles.mix(proposal, 0.05) // 3, 1, _MOST_THINNING))
    length = -(-n // (GROUPS * CHAINS))
    draws = islice(particles.moves(proposal, tune=False), thinning - 1, length * thinning, thinning)
    return np.stack(list(draws), axis=1).reshape(-1, d)


def convergence(draws: Array) -> tuple[Array, Array]:
    """Each column's effective sample size and nested R̂ (Margossian and others 2024), of its ranks.

    Both compare the variance between the groups' means with that of all `(groups, draws, d)`.
    """
    ranks = rankdata(draws.reshape(-1, draws.shape[2]), axis=0)
    between = _standardised(ranks).reshape(draws.shape).mean(1).var(0, ddof=1)
    return GROUPS / np.maximum(between, GROUPS / len(ranks)), np.sqrt(1 + between)

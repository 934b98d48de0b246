"""The posterior as `Inputs`, with tails accurate enough for failure probabilities."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...inputs.copula import Blocks, Copula
from ...inputs.copulas.elliptical import GaussianCopula
from ...inputs.joint import Inputs
from ...inputs.joint.sampled import sampled_inputs
from .copula import MixtureCopula, marginal_table
from .likelihood import Likelihood
from .marginal import Updated
from .smoothing import POINTS, Smooth, smooth

_ROWS = 512
_FARTHEST = 8.0  # the normal score up to which the model is called
_FEW = 30  # effective draws in a tail, which give its probability to about a fifth
# An effect is negligible below these shares of the noise and of the surrogate's error.
_OF_NOISE, _OF_ERROR = 0.03, 0.5


@dataclass(frozen=True)
class PosteriorInputs:
    """`inputs` gives probabilities down to `rarest`.

    `error` is the largest relative error that a check found in them; None for a sample's own rows.
    """

    inputs: Inputs
    informed: list[str]
    rarest: float
    error: float | None

    @staticmethod
    def of(
        likelihood: Likelihood, scores: Array, effective: Array, rng: np.random.Generator
    ) -> "PosteriorInputs":
        """From draws of the prior's independent scores. Uninformed inputs keep their prior."""
        prior, declared = likelihood.experiment.prior, likelihood.experiment.declared
        columns = _informed(likelihood, rng.permutation(scores)[:_ROWS], rng)
        if not (names := [prior.names[j] for j in columns]):
            return PosteriorInputs(declared, [], 0.0, 0.0)
        found = _mixture(likelihood, columns, rng.permutation(scores)[:POINTS], rng)
        if found is None:
            X = prior.from_normal(scores)
            part = sampled_inputs(prior, X, prior.to_frame(X)[names], effective[columns].min())
            rarest, error = min(_FEW / effective[columns].min(), 1.0), None
            for marginal in part.laws:
                marginal.rarest = rarest
        else:
            part, rarest, error = _smoothed(prior, names, found), found.rarest, found.error
        inputs = part if prior.copula is None else declared | part
        inputs.named = prior.named
        return PosteriorInputs(inputs, names, rarest, error)


def _informed(likelihood: Likelihood, scores: Array, rng: np.random.Generator) -> Array:
    """The inputs that affect an observed output anywhere, or depend on one that does."""
    prior = likelihood.experiment.prior
    if prior.copula is None:
        return np.arange(len(prior))
    experiment, moves = likelihood.experiment, np.zeros(len(prior), dtype=bool)
    outputs, outside = experiment(X := prior.from_normal(scores)), experiment.excess(X)
    negligible = _OF_NOISE**2 * likelihood.noise.diagonal() + _OF_ERROR**2 * likelihood.errors(X)
    for j in range(len(prior)):
        other = scores.copy()
        other[:, j] = 2 * rng.standard_normal(len(scores))
        again = experiment(X := prior.from_normal(other))
        with np.errstate(over="ignore", invalid="ignore"):
            changes = (again - outputs) ** 2 / (negligible + _OF_ERROR**2 * likelihood.errors(X))
        # Far outside its runs a surrogate shows effects that the simulator does not have.
        moves[j] = not changes[experiment.excess(X) < outside + 1].sum() < len(X)
    for columns, _ in prior.copula.blocks:
        moves[columns] = moves[columns].any()
    return np.flatnonzero(moves)


def _mixture(
    likelihood: Likelihood, columns: Array, scores: Array, rng: np.random.Generator
) -> Smooth | None:
    """Of the informed inputs' marginal scores in the prior, if that has a density."""
    prior = likelihood.experiment.prior
    marginals = [prior.laws[j] for j in columns]
    if prior.copula is None or any(marginal.discrete for marginal in marginals):
        return None
    if (copula := prior.copula.take(columns)).rows:
        return None
    draws = prior.copula.to_marginal(scores)[:, columns]
    medians = prior.from_normal(np.zeros((1, len(prior))))
    limit = max(_FARTHEST, abs(draws).max() + 3)

    def log_density(points: Array) -> Array:
        X, near = medians.repeat(len(points), axis=0), points.clip(-limit, limit)
        X[:, columns] = np.transpose([each.from_normal(z) for each, z in zip(marginals, near.T)])
        return likelihood(X) + copula.log_density(near) - (points**2).sum(1) / 2

    heavy = any(len(spectrum.variances) > 1 for spectrum in likelihood.spectra)
    return smooth(log_density, draws, rng, heavy=heavy, sparing=likelihood.costly)


def _smoothed(prior: Inputs, names: list[str], found: Smooth) -> Inputs:
    mixture = found.mixture
    marginals = (
        Updated.of(prior[name], *marginal_table(mixture, j), found.rarest)
        for j, name in enumerate(names)
    )
    inputs = Inputs(dict(zip(names, marginals)))
    if len(names) > 1:
        copula: Copula = MixtureCopula(mixture)
        if len(mixture.shares) == 1:
            stds = np.linalg.norm(mixture.roots[0], axis=1)
            copula = GaussianCopula(mixture.covariances[0] / np.outer(stds, stds))
        inputs.copula = Blocks(len(names), [(np.arange(len(names)), copula)])
    return inputs

"""What a posterior says besides the inputs: of the noise, the discrepancy, and what widens it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...sampling.mixture import Mixture
from ...sampling.resampling import resample
from ...sampling.tempering import fit_full_mixture, proposal_for
from .errors.anchors import interpolated
from .errors.modes import Spectrum
from .likelihood import Likelihood, Residuals

_LINEARISED, _REMOTE = 256, 2**14
_CONFOUNDED = 1.25  # times as wide


@dataclass(frozen=True)
class Inferred:
    """From draws `X` of the posterior, with their `scores` in the prior and their `fit`."""

    likelihood: Likelihood
    scores: Array
    X: Array
    fit: Residuals

    @staticmethod
    def of(likelihood: Likelihood, scores: Array) -> "Inferred":
        X = likelihood.experiment.prior.from_normal(scores)
        return Inferred(likelihood, scores, X, likelihood.fit(X))

    @property
    def weighted(self) -> list[tuple[Spectrum, Array]]:
        """For each observed output, the posterior probabilities of its hypotheses."""
        return [(s, w.mean(0)) for s, w in zip(self.likelihood.spectra, self.fit.weights)]

    @property
    def scalars(self) -> list[str]:
        """The separate scalars, if they are enough to show a discrepancy by disagreeing."""
        spectra = (self.likelihood.spectra[k] for k in self.likelihood.experiment.scalars)
        return [spectrum.group.name for spectrum in spectra if spectrum.hypotheses.size.any()]

    def variances(self) -> tuple[Array, Array, Array]:
        """At each site: of the noise with that of any run, the discrepancy and the surrogate."""
        likelihood, anchors = self.likelihood, self.likelihood.anchors
        noise, discrepancy = np.zeros((2, len(likelihood.noise)))
        for spectrum, weights in self.weighted:
            own, each = spectrum.group.sites, spectrum.hypotheses
            noise[own] = likelihood.noise.diagonal()[own] * np.exp(2 * weights @ np.log(each.noise))
            discrepancy[own] = _median(each.size, weights) ** 2
        runs = (anchors.weights(self.X) @ anchors.runs).mean(0)
        return noise + runs, discrepancy, likelihood.errors(self.X).mean(0)

    def outputs(self) -> pd.DataFrame:
        experiment, (noise, discrepancy, error) = self.likelihood.experiment, self.variances()
        columns = {
            "observations": experiment.observed.counts.astype(int),
            "observed": experiment.observed.mean,
            "noise": np.sqrt(noise),
            "predicted": self.fit.outputs.mean(0),
            "surrogate_error": np.sqrt(error),
        }
        columns |= {"discrepancy": np.sqrt(discrepancy)} if discrepancy.any() else {}
        return pd.DataFrame(columns, pd.Index(experiment.labels, name="output"))

    def discrepancy(self) -> pd.DataFrame:
        """A row for each output that has one stated, or enough sites to show one."""
        rows, stated, shared = {}, self.likelihood.experiment.stated, self.scalars
        for spectrum, weights in self.weighted:
            name, each = spectrum.group.name, spectrum.hypotheses
            if not stated.get(name, spectrum.group.patterned or name in shared):
                continue
            lengths = np.array([*(kernel.length for kernel in each.kernels), np.nan])[each.kernel]
            own = weights * (each.size > 0)
            sizes = _median(each.size, own), np.nan if name in shared else _median(lengths, own)
            rows[name] = own.sum(), *sizes, weights @ each.correlated
        columns = ["probability", "std", "length", "correlated_noise"]
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="output"), columns, float)

    def undetectable(self) -> dict[str, float]:
        """For each output without a stated discrepancy: the root mean square of one that the inputs
        would take up whole, and that would move the posterior by half of its 95% interval.

        It lies along the first principal component of the simulator's outputs under the posterior.
        """
        found, experiment = {}, self.likelihood.experiment
        for group in experiment.observed.groups:
            own = self.fit.outputs[:, group.sites]
            if not experiment.stated.get(group.name) and np.ptp(own, axis=0).any():
                axis = np.linalg.svd(own[:_LINEARISED] - own.mean(0), full_matrices=False)[2][0]
                width = np.ptp(np.quantile(own @ axis, [0.025, 0.975]))
                found[group.name] = float(width / 2 / np.sqrt(len(axis)))
        return found

    def noise(self) -> dict[str, Estimate]:
        """The standard deviation of one reading, for each output where that was learned."""
        found, units = {}, self.likelihood.sizes.units
        for spectrum, weights in self.weighted:
            if spectrum.group.learned:
                logs = np.log(spectrum.hypotheses.noise * units[spectrum.group.sites][0])
                found[spectrum.group.name] = _on_grid(logs, weights)
        return found

    def _covariances(self, without: str, spread: Array) -> tuple[Array, Array]:
        """`(rows, inputs, inputs)`: Laplace's approximation of the scores' posterior at some of the
        draws, as it is and `without` the "discrepancy" or the "error" of the surrogate."""
        likelihood, some = self.likelihood, slice(_LINEARISED)
        near = likelihood.anchors.weights(self.X[some])
        error, runs = (interpolated(near, each) for each in likelihood.modes)
        both, noise = np.zeros((2, error.shape[1]))
        for spectrum, weights in self.weighted:
            typical = np.exp(weights @ np.log(spectrum.variances)).repeat(spectrum.counts)
            both[spectrum.group.sites] = typical
            noise[spectrum.group.sites] = np.exp(2 * weights @ np.log(spectrum.hypotheses.noise))
        noise += likelihood.truncation
        slopes = likelihood.basis.T @ likelihood.jacobians(self.scores[some], spread)

        def covariance(variances: Array) -> Array:
            information = slopes.swapaxes(1, 2) @ (slopes / variances[..., None])
            return np.linalg.pinv(np.eye(slopes.shape[2]) + information, hermitian=True)

        less = both + runs if without == "error" else noise + runs + error
        return covariance(both + runs + error), covariance(less)

    def confounded(self) -> dict[str, float]:
        """The inputs that the discrepancy or correlated noise widens, with how many times."""
        if all((spectrum.hypotheses.kernel < 0).all() for spectrum, _ in self.weighted):
            return {}
        prior = self.likelihood.experiment.prior
        mixing = np.linalg.lstsq(*(x - x.mean(0) for x in (self.scores, self.X)))[0]
        wide, narrow = (
            (mixing * (c @ mixing)).sum(1)
            for c in self._covariances("discrepancy", self.scores.std(0))
        )
        ratios = np.sqrt(np.median((wide + 1e-300) / (narrow + 1e-300), axis=0))
        varying = np.ptp(self.X, axis=0) > 0
        order = [j for j in np.argsort(-ratios) if varying[j] and ratios[j] > _CONFOUNDED]
        return {prior.names[j]: float(ratios[j]) for j in order}

    def widening(self, rng: np.random.Generator) -> "Widening":
        """By the surrogate's error."""
        if not self.likelihood.experiment.response.fits:
            return Widening(self.X[:1], np.ones(1))
        own = Inferred.of(self.likelihood, self._by_variance(rng))
        wide, narrow = own._covariances("error", self.scores.std(0))
        ratios = np.linalg.eigvals(np.linalg.pinv(narrow, hermitian=True) @ wide).real
        return Widening(own.X, np.sqrt(ratios.max(1).clip(1)))

    def _by_variance(self, rng: np.random.Generator) -> Array:
        """Scores, drawn by their part in the posterior's variance.

        A remote region that the surrogate cannot rule out may hold much of the variance and none of
        the draws. So a sample of the prior stands for all that lies beyond them.
        """
        likelihood, d = self.likelihood, self.scores.shape[1]
        near, weights = proposal_for(self.scores, rng).draw(_REMOTE // 4, rng)
        evidence = logsumexp(likelihood.of_scores(near), b=weights)
        remote = Mixture.wide(d).sample(_REMOTE // (1 + 3 * likelihood.costly), rng)
        masses = np.exp((likelihood.of_scores(remote) - evidence).clip(max=300)) / len(remote)
        (bulk,) = fit_full_mixture(self.scores, 1, rng).parts
        own, far = ((bulk.whiten(each) ** 2).sum(0) for each in (self.scores, remote))
        shares = np.r_[(own + d) / len(own), masses * (far + d) * (far > 2 * own.max())]
        return np.asarray(np.vstack([self.scores, remote])[resample(shares, _LINEARISED)])


@dataclass(frozen=True)
class Widening:
    """At rows `X` that have equal parts in the posterior's variance: how many times the surrogate's
    error widens it there, in the direction where it does so most."""

    X: Array
    local: Array

    @property
    def overall(self) -> float:
        """Without the error, the share 1 / local² of each part would be left."""
        return float(np.mean(self.local**-2.0) ** -0.5)


def _median(values: Array, weights: Array) -> float:
    if not (kept := weights > 0).any():
        return np.nan
    return float(np.quantile(values[kept], 0.5, weights=weights[kept], method="inverted_cdf"))


def _on_grid(logs: Array, weights: Array) -> Estimate:
    """Of a size whose logarithm has these probabilities, each spread evenly over its cell."""
    nodes, own = np.unique(logs, return_inverse=True)
    step = np.diff(nodes).min(initial=1.0)
    edges = np.r_[nodes[0] - step / 2, nodes + step / 2]
    below = np.r_[0, np.bincount(own, weights).cumsum()]

    def ends(z: float) -> tuple[float, float]:
        low, high = np.exp(np.interp(ndtr([-z, z]), below, edges))
        return low, high

    return Estimate.from_ends(ends(0)[0], ends, 0.0, np.nan, np.diff(ends(1))[0] / 2)

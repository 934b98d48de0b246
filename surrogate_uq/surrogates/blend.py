"""One output's final model: a weighted mixture of members, calibrated as a whole."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import Array
from .averaging import assign_draws, mixture
from .data.table import RunTable
from .error.calibration import ErrorCalibration
from .error.draws import Draws, Paths
from .error.grids import BetweenLevels
from .error.heteroscedasticity import error_scale
from .error.systematic import interpolation, systematic_errors
from .member import Member, held_out_moments, latent_paths
from .relevance import relevance


@dataclass(frozen=True)
class Ranked:
    """A candidate's record. Its `weight` is NaN if it was dropped at the screening."""

    family: str
    description: str
    rmse: float
    q2: float
    weight: float

    @staticmethod
    def of(member: Member, table: RunTable, weight: float) -> "Ranked":
        rmse = float(np.sqrt(np.mean((member.held_mean - table.y) ** 2)))
        q2 = 1 - (rmse / float(table.y.std())) ** 2
        return Ranked(member.family, member.description, rmse, q2, float(weight))


@dataclass(frozen=True)
class Blend:
    """`held_mean` and `held_std` predict each run without it. A single family is a blend of one.

    A blend that is clipped at a floor or a cap keeps their unclipped values in `uncensored`,
    `(2, n)`, from which `PointMasses` judges the bound. `residuals` are the held-out ones over
    their standard errors, from which the correlation with other outputs' errors is estimated.
    """

    members: tuple[Member, ...]
    weights: Array
    relevance: Array
    calibration: ErrorCalibration
    between: BetweenLevels
    held_mean: Array
    held_std: Array
    ranking: tuple[Ranked, ...] = ()
    uncensored: Array | None = field(default=None, metadata={"saved": False})
    residuals: Array | None = field(default=None, metadata={"saved": False})

    @staticmethod
    def of(
        table: RunTable,
        members: Sequence[Member],
        weights: Array | None = None,
        held_out: tuple[Array, Array] | None = None,
        *,
        calibrated: bool = False,
    ) -> "Blend":
        """The heaviest member comes first. `held_out` defaults to the moments of their mixture.

        Members that are built of blends are `calibrated` already. Scaling their draws again, or
        mixing them with another output's, would move them into a jump or off a floor.
        """
        weights = np.ones(1) if weights is None else weights
        mean, std = held_out or mixture(weights[:, None], *held_out_moments(members))
        shares = relevance(members[0].predict, table.X)
        between = BetweenLevels.of(table, members[0].predict)
        if calibrated:
            calibration, residuals = ErrorCalibration.identity(table, shares), None
        else:
            calibration, std = ErrorCalibration.of(table, mean, std, shares)
            residuals = (table.y - mean) / np.sqrt(std**2 + table.noise + 1e-300)
        parts = tuple(members), weights, shares, calibration, between, mean, std
        return Blend(*parts, residuals=residuals)

    def extended(self, X: Array, rows: Array) -> "Blend":
        """For a fit of some `rows` of `X`: with its predictions of the others as held-out ones."""
        record, residuals = np.array([self.predict(X), self.std(X)]), np.full(len(X), np.nan)
        uncensored = None if self.uncensored is None else record.copy()
        record[:, rows] = self.held_mean, self.held_std
        if uncensored is not None:
            uncensored[:, rows] = self.uncensored
        if self.residuals is not None:
            residuals[rows] = self.residuals
        mean, std = record
        return replace(
            self, held_mean=mean, held_std=std, uncensored=uncensored, residuals=residuals
        )

    @property
    def nugget_std(self) -> float:
        return float(np.sqrt(self.weights @ [member.nugget_std**2 for member in self.members]))

    def ranking_beside(self, share: float, others: Iterable[Ranked]) -> tuple[Ranked, ...]:
        """Its ranking when it keeps a `share` of the weight and `others` have the rest."""
        own = (replace(entry, weight=share * entry.weight) for entry in self.ranking)
        return tuple(sorted([*own, *others], key=lambda e: -np.nan_to_num(e.weight, nan=-1)))

    def predict(self, X: Array) -> Array:
        first = self.members[0].predict(X)
        others = zip(self.weights[1:], self.members[1:])
        return sum((weight * (member.predict(X) - first) for weight, member in others), first)

    def _moments(self, X: Array, known: Mapping[int, Sequence[Array]]) -> tuple[Array, Array]:
        """The mixture's mean and standard deviation. `known` holds those of some members."""
        own = (known.get(k) or member.predict_with_std(X) for k, member in enumerate(self.members))
        return mixture(self.weights[:, None], *map(np.array, zip(*own)))

    def _factor(self, X: Array, mean: Array) -> Array:
        scale = error_scale(self.calibration.trend, mean, self.held_mean)
        return self.calibration(X, self.relevance) * scale

    def std(self, X: Array) -> Array:
        mean, std = self._moments(X, {})
        std = std * self._factor(X, mean) * self.calibration.scale_std
        return np.hypot(std, np.sqrt(self.between.variance(X)))

    def functions(self, n: int, rng: np.random.Generator) -> Draws:
        """`joint_functions` of this output alone, `(n, rows)`."""
        draws = joint_functions([self], None, n, rng)
        return lambda X: draws(X)[..., 0]

    def errors(self, n: int, rng: np.random.Generator) -> Paths:
        """The mixture's mean m, its calibrated standard error c s, and errors z = (f_k - m) / s.

        f_k is a posterior draw of a member that is chosen by weight.
        """
        owned = dict(assign_draws(self.weights, n, rng))
        counts = [int(chosen.sum()) for chosen in owned.values()]
        latent = latent_paths([self.members[k].latent for k in owned], counts, rng)

        def paths(X: Array) -> tuple[Array, Array, Array]:
            found = {k: self.members[k].drawn(*own) for k, own in zip(owned, latent(X))}
            mean, std = self._moments(X, {k: own[:2] for k, own in found.items()})
            z = np.empty((n, len(X)))
            for k, chosen in owned.items():
                z[chosen] = found[k][2]
            z -= mean
            z /= np.where(std > 0, std, np.inf)
            return mean, std * self._factor(X, mean), z

        return paths

    def describe(self) -> str:
        if len(self.members) == 1:
            return self.members[0].description
        return "; ".join(f"{w:.0%} {m.description}" for w, m in zip(self.weights, self.members))


def joint_functions(
    blends: Sequence[Blend], root: Array | None, n: int, rng: np.random.Generator
) -> Draws:
    """Draws of the simulator `(n, rows, blends)`: f = m + c s [ḡ(m) + t (z A + g(m))] + e.

    `Blend.errors` gives m, c s and z. The `root` A correlates the outputs' errors, ḡ + g is the
    systematic error, t is the error of c, and e the error between the levels of a grid. The
    outputs' t have the same rank in each draw, as they do in a multivariate Student distribution.
    """
    parts = [blend.errors(n, rng) for blend in blends]
    held_out, runs = np.array([b.held_mean for b in blends]), [b.calibration.runs for b in blends]
    biases = systematic_errors(held_out, runs, root, n, rng)
    levels = (rng.permutation(n) + rng.random(n)) / n
    scales = np.array([blend.calibration.scales(levels) for blend in blends])[..., None]
    between = {k: b.between.errors(n, rng) for k, b in enumerate(blends) if b.between.columns}

    def draws(X: Array) -> Array:
        values = np.empty((len(parts), n, len(X)))
        means, stds = np.empty((2, len(parts), len(X)))
        for k, part in enumerate(parts):
            means[k], stds[k], values[k] = part(X)
        if root is not None:
            values = np.tensordot(root, values, axes=(0, 0))
        for own, blend, mean, std, bias, t in zip(values, blends, means, stds, biases, scales):
            own *= t
            own += (blend.calibration.bias + t * bias) @ interpolation(mean, blend.held_mean)
            own *= std
            own += mean
        for k, errors in between.items():
            values[k] += errors(X)
        return np.moveaxis(values, 0, -1)

    return draws

"""A normal mixture on a transformed scale, whose parameters depend on the inputs.

With φ the terms of the inputs and of the mean m, and T the scale, part k has

    log σ = log u + γ·φ,    μ = T(m) + u β·φ + a σ,    weight ∝ exp(α·φ),

where u is the residuals' overall size. With β = 0 and one slope γ for all parts, the noise has one
shape of changing size; β lets a mode stay where it is while the mean moves. It is a mixture of
experts: Jacobs, Jordan, Nowlan and Hinton (1991), Neural Computation 3.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, softmax

from ...core.arrays import Array
from ...inputs.marginal import normal_rule
from .features import terms
from .scales import Scale, ValueSet

LOCATION, WIDTH, SKEW, WEIGHT = ROLES = range(4)  # of β, γ, a and α on the coefficients' first axis
_BISECTIONS = 12
_FEW_NODES, _MANY_NODES = normal_rule(3.6, 11), normal_rule(5, 101)


@dataclass(frozen=True)
class NormalMixture:
    """The mixture at some rows. Arrays are `(parts, ...)`; `centres`, `widths` are on `scale`."""

    scale: Scale
    values: ValueSet
    weights: Array
    centres: Array
    widths: Array

    def cdf(self, t: Array) -> Array:
        return np.asarray((self.weights * ndtr((t - self.centres) / self.widths)).sum(0))

    def quantile(self, z: Array) -> Array:
        """The output at the normal scores `z`. It lies between the parts' own quantiles."""
        own = self.centres + self.widths * z
        low, gap, level = own.min(0), np.ptp(own, axis=0), ndtr(z)
        for _ in range(_BISECTIONS * (len(own) > 1)):
            gap /= 2
            low += gap * (self.cdf(low + gap) < level)
        return self.values(self.scale.inverse(low + gap / 2))

    def means(self) -> tuple[Array, Array]:
        """Each part's mean output, and the change of that as its centre moves by its width.

        A count's first step is taken exactly, and the rounding of the rest averages out.
        """
        low, high = self.values.low, self.values.high
        means, slopes = np.zeros((2, *self.centres.shape))
        if self.values.whole and np.isfinite(low):
            z = (self.centres - self.scale.forward(np.array(low + 0.5))) / self.widths
            means, slopes, low = -ndtr(-z), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), low + 1
        middle = self.scale.inverse(self.centres).clip(low, high)
        for node, weight in zip(*_FEW_NODES):
            step = self.scale.inverse(self.centres + node * self.widths).clip(low, high) - middle
            means += weight * step
            slopes += weight * node * step  # Stein's lemma
        return means + middle, slopes

    def variance(self) -> Array:
        nodes, weights = _MANY_NODES
        points = self.centres[..., None] + self.widths[..., None] * nodes
        y = self.values(self.scale.inverse(points))
        mean = (self.weights * (y @ weights)).sum(0)
        return np.asarray((self.weights * ((y - mean[..., None]) ** 2 @ weights)).sum(0))

    def moved(self, change: Array, span: Array) -> "NormalMixture":
        """With a mean that is higher by `change`.

        The least change that does so tilts the density by 1 + λ (y - mean). It shifts a normal
        distribution, but of two distant modes it changes the weights and leaves each where it is.
        """
        means, slopes = self.means()
        mean = (self.weights * means).sum(0)
        target, weights = mean + change, self.weights
        if len(weights) > 1:
            variance = (weights * ((means - mean) ** 2 + slopes**2)).sum(0) + 1e-300
            weights = weights * (1 + change * (means - mean) / variance).clip(0.05, 4)
            weights /= weights.sum(0)
            mean = (weights * means).sum(0)
        # The rest is a shift on the scale. Mass on a limit does not move, so `gain` scales it up.
        start, end = (self.scale.forward(self.scale.inside(y, span)) for y in (mean, target))
        step = 1e-3 * self.widths.min(0)
        free = (self.scale.inverse(start + step) - self.scale.inverse(start - step)) / (2 * step)
        gain = free / np.maximum((weights * slopes / self.widths).sum(0), free / 4 + 1e-300)
        return replace(self, weights=weights, centres=self.centres + gain * (end - start))


@dataclass(frozen=True)
class Parametrisation:
    """The map from coefficients to a mixture. In φ, T(m) is standardised by `centre`, `spread`.

    `span` holds the least and the greatest run, and `unit` is u.
    """

    scale: Scale
    values: ValueSet
    span: Array
    centre: float
    spread: float
    unit: float

    def base(self, mean: Array) -> Array:
        """T(m)."""
        return self.scale.forward(self.scale.inside(mean, self.span))

    def basis(self, features: Array, mean: Array) -> Array:
        """φ, `(terms, rows)`."""
        return terms(np.vstack([(self.base(mean) - self.centre) / self.spread, features]))

    def parts(self, coefficients: Array, features: Array, mean: Array) -> NormalMixture:
        """For `coefficients` of shape `(roles, parts, ..., terms)`."""
        base, basis = self.base(mean), self.basis(features, mean)
        location, width, skew, weight = coefficients @ basis
        # A part that few runs belong to could be drawn far wider than all the runs together.
        widest = max(np.ptp(self.scale.forward(self.span)) / 2, 2 * self.unit)
        widths = np.minimum(self.unit * np.exp(width.clip(-12, 6)), widest)
        centres = base + self.unit * location + skew * widths
        return NormalMixture(self.scale, self.values, softmax(weight, axis=0), centres, widths)


@dataclass(frozen=True)
class ExpertMixture:
    """The most probable `coefficients` `(roles, parts, terms)`, and their posterior.

    It is normal, with the factor `root` `(roles, parts, terms, free)` of its covariance.
    """

    frame: Parametrisation
    coefficients: Array
    root: Array

    def parts(self, features: Array, mean: Array) -> NormalMixture:
        return self.frame.parts(self.coefficients, features, mean)

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """Coefficients `(roles, parts, n, terms)`."""
        errors = self.root @ rng.standard_normal((self.root.shape[-1], n))
        return np.asarray(self.coefficients[:, :, None] + errors.swapaxes(-1, -2))

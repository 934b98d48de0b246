"""Records that only models first saved in format 1 hold."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...core.arrays import Array
from ...surrogates.member import Member


@dataclass(frozen=True)
class ProcessRegion:
    """A crash region as a Gaussian process of the labels -1 and 1, through a logistic link."""

    labels: Member
    slope: float
    intercept: float

    @property
    def description(self) -> str:
        return "in a region that this older model cannot name; fit it again to see where"

    def chance(self, X: Array) -> Array:
        return np.asarray(expit(self.intercept + self.slope * self.labels.predict(X)))

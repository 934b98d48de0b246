"""What a sample of the outputs says against its own figures."""

from dataclasses import replace

import numpy as np

from ...core.alarms import FailedRunsWarning, TrustWarning
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.parallel import serial_blas
from ..engine.estimator import Estimator
from ..engine.statistics import Statistic
from ..engine.tails import tail_alarms, tail_index
from .evidence import Evidence


@serial_blas()
def screen(evidence: Evidence, names: list[str]) -> tuple[Array, Array]:
    """Each output's share of failed samples, and its tail index."""
    failed, tails = np.zeros(len(names)), np.zeros(len(names))
    for chunk in evidence.chunks(range(len(names))):
        own = evidence.sample(chunk)
        if (own.n == 0).any():
            name = names[chunk][int(np.argmin(own.n))]
            raise ValueError(f"The model gave NaN or infinity for {name!r} in every sample.")
        failed[chunk], tails[chunk] = own.failed, tail_index(own.sample, own.n)
    return failed, tails


def unbounded(estimate: Estimate, endless: Array, statistic: Statistic) -> Estimate:
    """A moment that may not exist has no finite interval."""
    if not endless.any() or estimate.ends is None:
        return estimate
    low = np.where(endless & (statistic.moment % 2 == 1), -np.inf, estimate.low)
    ends = np.where(
        np.stack([np.isinf(low), endless], axis=-1)[:, None], [-np.inf, np.inf], estimate.ends
    )
    return replace(estimate, low=low, high=np.where(endless, np.inf, estimate.high), ends=ends)


def sample_alarms(
    estimator: Estimator, unweighed: list[TrustWarning], failed: Array, tails: Array, columns: slice
) -> list[TrustWarning]:
    return [
        *estimator.alarms(columns),
        *failure_alarms(failed[columns]),
        *unweighed,
        *tail_alarms(estimator.response.names[columns], tails[columns]),
    ]


def failure_alarms(failed: Array) -> list[TrustWarning]:
    if not failed.any():
        return []
    return [
        FailedRunsWarning(
            f"The model gave NaN or infinity for {100 * failed.max():.3g}% "
            "of the samples. The figures "
            "describe the rest; intervals of probabilities and quantiles allow for any value there."
        )
    ]

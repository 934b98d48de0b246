"""What one statistic asks of a sample: which outputs it reads, and how many rows it needs."""

import numpy as np

from ...core.arrays import count
from ..engine.statistics import Probability, Statistic
from ..reliability.limit_state import output_column

RARE = 0.05  # a smaller probability gets importance sampling
_TAIL_POINTS, _LEAST_TAIL_POINTS = 100, 5  # that a sample holds beyond a quantile
_LEAST_SAMPLES, _MOST_VALUES = 256, 2**25


def columns_read(names: list[str], statistic: Statistic, output: str | int | None) -> range:
    """All outputs, or the one that was chosen or that a threshold needs."""
    if output is None and not (isinstance(statistic, Probability) and statistic.where is None):
        return range(len(names))
    column = output_column(names, output, "A threshold")
    return range(column, column + 1)


def sample_size(statistic: Statistic, n: int) -> int:
    """`n`, or as many more as the statistic's tail needs."""
    return int(max(n, 2 ** np.ceil(np.log2(_TAIL_POINTS / statistic.tail_probability))))


def checked_size(statistic: Statistic, n_samples: int | None, usual: int, width: int) -> int:
    """The user's `n_samples` or the default, if so many rows of `width` values fit in memory."""
    most = max(_MOST_VALUES // width, _LEAST_SAMPLES)
    if statistic.tail_probability * most < _LEAST_TAIL_POINTS:
        raise ValueError(
            f"{statistic.label} lies too far out to sample. Ask for the Probability of passing a "
            "threshold, which gets importance sampling."
        )
    if n_samples is None:
        return min(sample_size(statistic, usual), most)
    if (n := count("n_samples", n_samples, _LEAST_SAMPLES)) > most:
        raise ValueError(f"For this model n_samples is limited to {most:,}, got {n:,}.")
    return n

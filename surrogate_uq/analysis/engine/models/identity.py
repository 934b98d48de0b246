"""When two surrogates are the same fit, or fits of the same runs of one simulator."""

from operator import attrgetter

import numpy as np

from ....surrogates.base import Surrogate

_ALIKE = 0.3  # of the outputs' standard deviation: fits that differ more are poor, or unrelated


def _agree(one: Surrogate, other: Surrogate, *attributes: str) -> bool:
    pairs = ((of(one), of(other)) for of in map(attrgetter, attributes))
    return all(a is b or np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def _same_table(one: Surrogate, other: Surrogate) -> bool:
    """The same outputs, from inputs of the same means and standard deviations."""
    return _agree(one, other, "validation_.actual", "fitted_.centre", "fitted_.scale")


def same_fit(one: Surrogate, other: Surrogate) -> bool:
    return (
        _same_table(one, other)
        and _agree(one, other, "validation_.predicted", "fitted_.decoder.bounds")
        and (one.failures_ is other.failures_ or str(one.failures_) == str(other.failures_))
    )


def same_simulator(one: Surrogate, other: Surrogate) -> bool:
    """Tables with swapped columns may look alike, so the fits must also agree at the runs."""
    if not (_same_table(one, other) and (cloud := one.support_.cloud)):
        return False
    first, second = (m.fitted_.decoder(m.fitted_.components(cloud.runs)) for m in (one, other))
    error = np.linalg.norm(one.validation_.rmse + other.validation_.rmse)
    allowed = min(error, _ALIKE * np.linalg.norm(first.std(0)))
    return bool(np.linalg.norm(first - second) <= allowed * np.sqrt(len(first)))

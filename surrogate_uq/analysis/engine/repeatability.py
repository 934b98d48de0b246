"""The check that a function gives the same outputs each time that it is called."""

from typing import Any

import numpy as np

from ...core.arrays import Array, count
from .response import PROBE_ROWS, Response
from .sample import Sample

_MOST_ROWS = 2048
_NEGLIGIBLE_NOISE = 1e-4  # of an output's variance


def require_repeatable(
    response: Response,
    what: str,
    n: Any = None,
    runs: tuple[Array, Array] | None = None,
    least: Any = None,
) -> None:
    """Refuse a random function, whose noise would pass for an effect of the inputs.

    It is called twice on a 64th of the analysis's `n` rows, or once more on the last of the
    `runs` that it has made. The order is reversed, since it may seed itself at each call.
    `least` is the variance that matters, by default a small share of each output's own.
    """
    if response.surrogate is not None or not response.model.error_known:
        return
    rows = _MOST_ROWS if n is None else count("n_samples", n) // 64
    X = runs[0][-1:] if runs else response.points(int(np.clip(rows, PROBE_ROWS, _MOST_ROWS)))
    first, second = map(np.ma.masked_invalid, (runs[1] if runs else response(X), response(X[::-1])))
    if least is None:
        least = _NEGLIGIBLE_NOISE * first.var(0) + (1e-9 * abs(first).max(0)) ** 2
    noise = ((first[::-1][: len(X)] - second) ** 2 / 2).mean(0)
    for j in np.flatnonzero((noise > least).filled(False))[:1]:
        raise ValueError(
            f"The model gives a different {response.names[j]!r} at each call, with a standard "
            f"deviation of {np.sqrt(noise[j]):.2g}, and {what} compares calls. Make its "
            'randomness an input, or fit a surrogate to its runs with noise="random".'
        )


@np.errstate(all="ignore")
def is_unchanged(response: Response, samples: dict[int, Sample], anew: bool = False) -> bool:
    """Whether a call gives what the first of the `samples` holds; if `anew`, what another does."""
    if response.model.fixed or not samples:
        return True
    rows = next(iter(samples.values()))[:16]
    before = response.components(rows.X) if anew else rows.components
    return bool(np.allclose(response.components(rows.X), before, 1e-6, 0, equal_nan=True))


def require_unchanged(response: Response, samples: dict[int, Sample]) -> None:
    """Refuse new samples of a function of surrogates that now gives other, steady values."""
    if (
        response.fits
        and not is_unchanged(response, samples)
        and is_unchanged(response, samples, anew=True)
    ):
        raise ValueError(
            "The model gives other values than when it was propagated, as after a new fit. "
            "Call propagate again."
        )

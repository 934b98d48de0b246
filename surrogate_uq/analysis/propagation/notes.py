"""What a summary says of the noise and of the stated model error."""

import numpy as np

from ...core.arrays import Array
from ..engine.response import Response


def noise_note(response: Response, columns: slice) -> str:
    """Whether the figures include the noise; empty where there is none to speak of."""
    columns = columns if response.surrogate else slice(None)
    known, scatter, spread = (
        np.concatenate(
            [[0.0], *(np.atleast_1d(of(fit.surrogate))[columns] for fit in response.fits)]
        )
        for of in (
            lambda model: model.noise_std_,
            lambda model: model.scatter_std_,
            lambda model: model.validation_.actual.std(0),
        )
    )
    size = f"standard deviation {'up to ' * (len(known) > 2)}"
    if response.include_noise and response.fits:
        return f"Noise: included ({size}{np.hypot(known, scatter).max():.3g})."
    if known.any():
        return f"Noise: left out ({size}{known.max():.3g}); include_noise=True adds it."
    if (scatter > 0.03 * spread).any():
        return (
            "Noise: left out. Scatter that the fit cannot explain may be noise or real structure, "
            "so it widens the intervals; declare noise= or repeat runs to tell."
        )
    return ""


def model_error_notes(shares: Array, *, conditional: bool) -> list[str]:
    """`shares` are of each output's variance, and say nothing of a `conditional` result."""
    most = "up to " if np.size(shares) > 1 else ""
    share = "" if conditional else f"; it makes {most}{np.max(shares):.1%} of the variance"
    return [
        f"Model error: included as stated{share}.",
        "The intervals leave out errors of the stated input laws, and of the simulator beyond "
        "those stated.",
    ]

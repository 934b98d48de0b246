"""What a summary says of the noise and of the stated model error."""

import numpy as np

from ...core.arrays import Array
from ..engine.response import Response


def noise_note(response: Response, columns: slice, noise: Array, included: bool) -> str:
    """Whether the figures include the noise; empty where there is none to speak of."""
    assert response.surrogate is not None
    if included:
        return (
            f"Noise: included (standard deviation {'up to ' * (len(noise) > 1)}{noise.max():.3g})."
        )
    known = np.atleast_1d(response.surrogate.noise_std_)[columns]
    if known.any():
        size = f"{'up to ' * (len(known) > 1)}{known.max():.3g}"
        return f"Noise: left out (standard deviation {size}); include_noise=True adds it."
    if (noise > 0.03 * response.surrogate.validation_.actual[:, columns].std(0)).any():
        return (
            "Noise: left out. Scatter that the fit cannot explain may be "
            "noise or real structure, so it "
            "widens the intervals; declare noise= or repeat runs to tell."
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

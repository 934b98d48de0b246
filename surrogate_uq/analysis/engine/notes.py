"""The sentences below every result's table: its model, support, inputs and noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.result import left_out
from ...inputs.joint import Inputs
from .response import Response
from .support_check import SupportCheck


def shared_notes(
    response: Response,
    columns: slice | Array,
    *support: str,
    noise: str | None = None,
    limits: Sequence[str] = (),
) -> list[str]:
    """What the figures of these outputs rest on, and what their intervals leave out.

    An analysis that treats the `noise` in its own way, or has other `limits`, gives its own words.
    """
    return [
        response.describe(columns),
        *support,
        *response.inputs.inferred,
        _noise_note(response, columns) if noise is None else noise,
        *(limits or [left_out(response.inputs.measured)]),
    ]


def columns_among(response: Response, parts: Sequence[slice]) -> Array:
    """The columns that any of these parts has; all of them if there are none."""
    every = np.arange(len(response.names))
    own = np.unique(np.concatenate([every[:0], *(every[part] for part in parts)]))
    return own if len(own) else every


def outside_note(check: SupportCheck, rows: str) -> str:
    """For an importance sample, whose `rows` need not be typical of the inputs."""
    if check.by_input.empty:
        return ""
    return f"Support: {check.fraction_outside:.0%} of {rows} lie outside the runs."


def _noise_note(response: Response, columns: slice | Array) -> str:
    """Whether the figures include the noise; empty where there is none to speak of."""
    pairs = list(zip(response.fits, response.read_by(columns)))
    known, scatter, spread = (
        np.concatenate([[0.0], *(np.atleast_1d(of(fit.surrogate))[read] for fit, read in pairs)])
        for of in (
            lambda model: model.noise_std_,
            lambda model: model.scatter_std_,
            lambda model: np.nanstd(model.validation_.actual, 0),
        )
    )
    size = f"standard deviation {'up to ' * (len(known) > 2)}"
    if response.include_noise and response.fits:
        return f"Noise: included ({size}{np.hypot(known, scatter).max():.3g})."
    if known.any():
        return (
            f"Noise: left out ({size}{known.max():.3g}), so the figures describe the mean over "
            "repeated runs. For single runs, use propagate or sweep with include_noise=True."
        )
    if (scatter > 0.03 * spread).any():
        return (
            "Noise: left out. Scatter that the fit cannot explain may be noise or real structure, "
            "so it widens the intervals; declare noise= or repeat runs to tell."
        )
    return ""


def measurement_note(
    inputs: Inputs,
    figures: Estimate,
    errors: pd.DataFrame,
    sampling_more: str = "a larger n_samples",
) -> str:
    """Whether runs or measurements would narrow the figures more, and of which input.

    `errors` has a row for each figure, and a column for each measured input.
    """
    own, surrogate, sampling = (
        np.ravel(each)
        for each in (figures.input_error, figures.surrogate_error, figures.sampling_error)
    )
    if not (moved := own > 0).any():
        return ""
    if not (found := errors[moved].any(axis=1).to_numpy()).any():
        return (
            "Measured inputs: their effect cannot be told from the sampling error of reweighting, "
            "which input_error includes."
        )
    surrogate, sampling = (np.nan_to_num(e[moved] / own[moved]) ** 2 for e in (surrogate, sampling))
    share = np.mean(found / (1 + surrogate + sampling))
    name = ((errors[moved].T / own[moved]) ** 2).sum(axis=1).idxmax()
    taken = inputs[str(name)].measurements
    measuring = f"further measurements of {name!r}" + f" ({taken:,} so far)" * bool(taken)
    if source := inputs[str(name)].source:
        measuring = f"a larger sample of {name!r} (effective size {source[0].size:,.0f})"
    running = "further runs" if np.mean(surrogate > sampling) > 0.5 else sampling_more
    first, second = (measuring, running) if share > 0.5 else (running, measuring)
    return (
        f"Measured inputs: they cause {share:.0%} of the error, so {first} would help more than "
        f"{second}."
    )

"""Measured outputs with their noise, reduced to what the likelihood needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.columns import column_names, in_output_order
from ...core.frames import as_pandas


@dataclass(frozen=True)
class Observations:
    """Sufficient statistics, with an entry for each output in `columns`.

    Attributes
    ----------
    mean, variance
        The observations' mean, weighted by their precision, and its variance.
    counts, scatter
        How many they are, and their χ² about that mean.
    averaged
        The share of a variance of each observation's own that is left in the mean: 1/k for k alike.
    """

    columns: list[int]
    names: list[str]
    mean: Array
    variance: Array
    counts: Array
    scatter: Array
    averaged: Array

    @staticmethod
    def of(observations: Any, noise: Any, outputs: list[str]) -> "Observations":
        values = _by_output(observations, outputs)
        statistics = []
        for (name, y), given in zip(values.items(), _noises(noise, list(values))):
            std = _numbers(given, f"The noise of {name!r}")
            if std.size not in (1, len(y)) or not (std > 0).all():
                raise ValueError(
                    f"The noise of {name!r} must be a standard deviation above 0, or one for each "
                    f"of its {len(y)} observations; got {given!r:.80}."
                )
            precision = np.broadcast_to(std**-2.0, y.shape)
            mean = np.average(y, weights=precision)
            scatter, shares = precision @ (y - mean) ** 2, precision / precision.sum()
            statistics.append((mean, 1 / precision.sum(), len(y), scatter, shares @ shares))
        position = {name: j for j, name in enumerate(outputs)}
        return Observations(
            [position[name] for name in values], list(values), *np.transpose(statistics)
        )


def _by_output(observations: Any, outputs: list[str]) -> dict[str, Array]:
    """From an array of all outputs, or from a table or a dict that names some."""
    given = as_pandas(observations)
    if isinstance(given, pd.Series) and set(given.index) <= set(outputs):
        given = {name: given[name] for name in given.index}
    elif isinstance(given, pd.Series) and given.name in outputs:
        given = given.to_frame()
    if isinstance(given, pd.DataFrame) and column_names(given):
        given = dict(given.items())
    if not isinstance(given, Mapping):
        shape = np.shape(given)
        table = np.reshape(given, (-1, 1)) if len(shape) < 2 else np.asarray(given)
        if table.shape[1:] != (len(outputs),):
            raise ValueError(
                f"observations needs a row for each measurement and a column for each of the "
                f"{len(outputs)} outputs, got shape {shape}. To give some outputs only, name them: "
                f"{{{outputs[0]!r}: values}}."
            )
        given = dict(zip(outputs, table.T))
    if not given or set(given) - set(outputs):
        raise ValueError(
            f"observations names {list(given)[:20]}, but the outputs are {outputs[:20]}."
        )
    return {name: _numbers(y, f"The observations of {name!r}") for name, y in given.items()}


def _noises(noise: Any, names: list[str]) -> list[Any]:
    """What was given for each observed output."""
    noise = as_pandas(noise)
    if isinstance(noise, pd.Series) and all(isinstance(label, str) for label in noise.index):
        noise = noise.to_dict()
    if isinstance(noise, Mapping):
        if missing := [name for name in names if name not in noise]:
            raise ValueError(f"noise has no entry for the observed outputs {missing[:20]}.")
        return [noise[name] for name in names]
    if len(names) == 1 or np.ndim(noise) == 0:
        return [noise] * len(names)
    table = np.asarray(in_output_order("noise", noise, names))
    if table.shape[-1] != len(names):
        raise ValueError(
            f"noise must be one standard deviation, or have a column for each of the {len(names)} "
            f"observed outputs; got shape {table.shape}."
        )
    return list(table.T)


def _numbers(given: Any, what: str) -> Array:
    try:
        values = np.atleast_1d(np.squeeze(np.asarray(as_pandas(given), dtype=float)))
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 1 or not len(values) or given is None:
        raise ValueError(f"{what} must be one number or a list of them, got {given!r:.80}.")
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        raise ValueError(
            f"{what} must be finite, got {values[row]} in row {row}. Leave out what was not "
            "measured: in a dict, each output can have its own number of values."
        )
    return values

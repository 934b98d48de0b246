"""Measured outputs with their noise, reduced to what the likelihood needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, unmasked
from ...core.columns import column_labels, in_output_order, pair_by_position
from ...core.frames import as_pandas
from ...core.names import with_named_keys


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
        # A masked value was not measured, but a plain NaN may come from a fault upstream.
        for name, y in _by_output(unmasked(observations, fill=0), outputs).items():
            for row in np.flatnonzero(~np.isfinite(y))[:1]:
                raise ValueError(
                    f"The observations of {name!r} must be finite, got {y[row]} in row {row}. Mask "
                    "what was not measured (np.ma.masked_invalid), or leave it out: in a dict, "
                    "each output can have its own number of values."
                )
        values = _by_output(observations, outputs)
        statistics = {}
        for (name, y), given in zip(values.items(), _noises(noise, list(values), outputs)):
            std = _numbers(given, f"The noise of {name!r}")
            if not (measured := ~np.isnan(y)).any():
                continue
            if std.size not in (1, len(y)) or not (np.isfinite(std) & (std > 0) | ~measured).all():
                raise ValueError(
                    f"The noise of {name!r} must be a standard deviation above 0, or one for each "
                    f"of its {len(y)} observations; got {given!r:.80}."
                )
            y, precision = y[measured], np.broadcast_to(std, y.shape)[measured] ** -2.0
            mean = np.average(y, weights=precision)
            scatter, shares = precision @ (y - mean) ** 2, precision / precision.sum()
            statistics[name] = mean, 1 / precision.sum(), len(y), scatter, shares @ shares
        if not statistics:
            raise ValueError("Every observation is masked. Give at least one value.")
        position = {name: j for j, name in enumerate(outputs)}
        columns = [position[name] for name in statistics]
        return Observations(columns, list(statistics), *np.transpose(list(statistics.values())))


def _are_outputs(labels: Any, outputs: list[str]) -> bool:
    """Whether each label names an output. pandas' default numbering names none."""
    default = isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(labels)))
    return not default and set(with_named_keys(dict.fromkeys(labels), outputs)) <= set(outputs)


def _by_output(observations: Any, outputs: list[str]) -> dict[str, Array]:
    """From an array of all outputs, or from a table or a dict that names some."""
    given = as_pandas(observations)
    if isinstance(given, pd.Series) and _are_outputs(given.index, outputs):
        given = {name: given[name] for name in given.index}
    elif isinstance(given, pd.Series) and _are_outputs([given.name], outputs):
        given = {given.name: given}
    labels = column_labels(given) if isinstance(given, pd.DataFrame) else None
    if labels and not pair_by_position(labels, outputs):
        given = dict(given.items())
    if isinstance(given, Mapping):
        given = with_named_keys(given, outputs)
    else:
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


def _noises(noise: Any, names: list[str], outputs: list[str]) -> list[Any]:
    """What was given for each observed output."""
    noise = as_pandas(noise)
    if isinstance(noise, pd.Series):
        text = all(isinstance(label, str) for label in noise.index)
        noise = noise.to_dict() if text or _are_outputs(noise.index, outputs) else noise
    if isinstance(noise, Mapping):
        noise = with_named_keys(noise, names)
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
    return values

"""A table of the inputs' values, as a distribution for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...core.arrays import Array, unmasked
from ...core.columns import check_row_order, column_names
from ...core.frames import as_table
from ...core.names import check_known
from ...sampling.resampling import effective_size
from ..adapters import as_marginal, naming_input
from ..categorical import Categorical
from ..copula import Blocks
from ..copulas.empirical import EmpiricalCopula
from ..marginal import Marginal
from ..measured.observed import observed
from ..sample import InputSample, effective_rows
from ..tabulated import constant, empirical
from .joining import has_ranks

_MOST_LABELS = 1000
_FEWEST_EFFECTIVE = 20
_NEGLIGIBLE = 1e-12  # a row's probability, below which sums of probabilities cannot resolve it


def checked_frame(table: Any, what: str, fewest: int, advice: str) -> tuple[pd.DataFrame, bool]:
    """A frame with no gaps, and whether the names are the user's own."""
    try:
        frame = pd.DataFrame(as_table(table)).infer_objects()
    except ValueError as error:
        raise ValueError(
            f"{what} needs a table with a row for each sample and a column for each input "
            f"({error})."
        ) from None
    if not (named := column_names(frame) is not None):
        frame.columns = [f"x{j}" for j in range(frame.shape[1])]
    if len(frame) < fewest or frame.empty:
        raise ValueError(f"{what} needs at least {fewest} rows, got shape {frame.shape}. {advice}")
    for i, j in np.argwhere(frame.isna() | frame.isin([np.inf, -np.inf]))[:1]:
        raise ValueError(
            f"{what} needs a finite value in every cell, but {frame.columns[j]!r} is "
            f"{frame.iloc[i, j]} in row {frame.index[i]}. Fill it in or drop the row."
        )
    return frame, named


def row_weights(weights: Any, frame: pd.DataFrame) -> Array:
    """A weight for each row, scaled to a mean of 1."""
    check_row_order(frame, weights, "weights", "table")
    try:
        found = np.ones(len(frame)) if weights is None else np.array(unmasked(weights), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"weights must be numbers ({error}).") from None
    if found.shape != (len(frame),):
        raise ValueError(
            f"weights needs one number for each of {len(frame)} rows, got {found.shape}."
        )
    for i in np.flatnonzero(~np.isfinite(found) | (found < 0))[:1]:
        raise ValueError(
            f"weights must be finite and at least 0, but row {frame.index[i]} has {found[i]:g}. "
            "For logarithms of weights, give np.exp(logs - logs.max())."
        )
    if not found.any():
        raise ValueError("The weights are all 0. Give at least some rows a weight above 0.")
    return np.asarray(found / found.max() / np.mean(found / found.max()))


def sample_parts(frame: pd.DataFrame, weights: Array) -> tuple[dict[str, Marginal], Blocks]:
    """The marginals and the copula that give exactly these rows. The `weights` have a mean of 1."""
    kept = weights > _NEGLIGIBLE * len(weights)
    frame, weights = frame[kept], weights[kept]
    if (size := effective_size(weights)) < _FEWEST_EFFECTIVE:
        raise ValueError(
            f"With these weights the effective sample size is {size:.1f}, and a distribution "
            f"needs {_FEWEST_EFFECTIVE}. Draw more rows where the weights are large."
        )
    marginals, columns = zip(*(_empirical(column, weights) for _, column in frame.items()))
    X = np.column_stack([marginal.from_normal(z) for marginal, z in zip(marginals, columns)])
    scores, shares = np.column_stack(columns), weights / weights.sum()
    sample = InputSample(X, shares, effective_rows(X, shares))
    varying = np.flatnonzero(np.ptp(scores, axis=0))
    for j in varying:
        marginals[j].source = sample, int(j)
    blocks = [(varying, EmpiricalCopula(scores[:, varying], weights))] if len(varying) > 1 else []
    return dict(zip(frame.columns, marginals)), Blocks(len(marginals), blocks)


def _empirical(column: pd.Series, weights: Array) -> tuple[Marginal, Array]:
    """The distribution of exactly these values, and each one's normal score in it."""
    marginal: Marginal
    if column.dtype.kind in "fiu":
        values = column.to_numpy(dtype=float)
        codes = np.unique(values, return_inverse=True)[1]
        marginal = empirical(values, weights) if codes.any() else constant(column.tolist()[0])
    else:
        codes, labels = pd.factorize(column)
        if len(labels) > min(_MOST_LABELS, len(column) / 2):
            raise ValueError(
                f"The column {column.name!r} holds {len(labels):,} different labels, such as "
                f"{labels[0]!r}. Drop it if it is no input, or convert it to numbers."
            )
        shares = np.bincount(codes, weights) / weights.sum()
        marginal = Categorical(dict(zip(labels.tolist(), shares)))
    masses = np.bincount(codes, weights)
    return marginal, ndtri((masses.cumsum() - masses / 2) / weights.sum())[codes]


def learned_marginals(frame: pd.DataFrame, laws: Any) -> dict[str, Marginal]:
    """For each column, what `observed` learns with the options in `laws`, or what that gives."""
    if laws is None or isinstance(laws, str):
        laws = dict.fromkeys(frame, "auto" if laws is None else laws)
    if not isinstance(laws, Mapping):
        raise TypeError(f"laws must be a family's name or a dict by column, got {laws!r:.80}.")
    check_known("laws", laws, names := list(map(str, frame)), "column")
    return {name: _learned(name, frame[name], laws.get(name, {})) for name in names}


def _learned(name: str, column: pd.Series, given: Any) -> Marginal:
    if column.dtype.kind not in "fiu":
        raise ValueError(
            f"Inputs.from_data needs numbers, but {name!r} holds labels. If the others do not "
            "depend on it, join it with | as a Categorical; else use Inputs.from_samples."
        )
    if column.nunique() == 1:
        raise ValueError(f"{name!r} is the same in every row. Join it with | as a constant.")
    given = {"law": given} if isinstance(given, str) else given
    with naming_input(name):
        marginal = observed(column, **given) if isinstance(given, Mapping) else as_marginal(given)
    if not has_ranks(marginal):
        raise ValueError(f"Input {name!r} is {marginal!r}, which has no rank correlation.")
    for value in column[~column.between(*marginal.support())][:1]:
        raise ValueError(
            f"Input {name!r} was measured as {value:.12g}, which {marginal!r} cannot give. "
            "Correct the values or the distribution."
        )
    return marginal

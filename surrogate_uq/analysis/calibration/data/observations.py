"""Measured outputs with their noise, reduced to what the likelihood needs.

Readings of one place under the same conditions are repeats. Their mean is one *site*, and is
sufficient together with their scatter about it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ....core.arrays import Array
from ....core.outputs.layout import GriddedOutput
from .readings import Readings, read_noise, read_observations

MOST_SITES = 640  # of more, neighbours are averaged: the likelihood's cost goes as their square
FEWEST_PLACES = 3


@dataclass(frozen=True)
class Group:
    """The `sites` of one scalar, curve or map, and their coordinates.

    These are its own `axes` first, and then the conditions. `learned` says that its noise is
    unknown, and `independent` that no covariance was given.
    """

    name: str
    sites: slice
    coordinates: Array
    axes: int
    learned: bool
    independent: bool

    @property
    def places(self) -> int:
        """The number of distinct coordinates."""
        return len(np.unique(self.coordinates, axis=0))

    @property
    def varying(self) -> Array:
        """For each coordinate, whether it differs among the sites."""
        return np.asarray(np.ptp(self.coordinates, axis=0) > 0)

    @property
    def patterned(self) -> bool:
        """Whether it has enough of them for a pattern to show."""
        return self.places >= FEWEST_PLACES


@dataclass(frozen=True)
class Observations:
    """An entry for each site.

    Attributes
    ----------
    columns, operator
        The model's outputs that are needed, and the sparse map from those, under each of the
        conditions in turn, to the sites.
    condition, place
        The row of the conditions that it belongs to, and its column, or where between two.
    mean, noise
        The readings' mean, weighted by their precision, and the covariance matrix of these means.
        For a `relative` site, that is in units of the output itself.
    counts, scatter, freedom
        How many readings it has, their χ² about the mean, and its degrees of freedom.
    averaged
        The share of a variance of each reading's own that is left in the mean: 1/k for k alike.
    """

    names: list[str]
    groups: list[Group]
    columns: Array
    operator: Any
    condition: Array
    place: Array
    mean: Array
    noise: Array
    relative: Array
    counts: Array
    scatter: Array
    freedom: Array
    averaged: Array

    def variances(self, values: Array) -> Array:
        """Of each site's noise. A relative noise scales with the `values`."""
        return np.asarray(self.noise.diagonal() * np.where(self.relative, values**2, 1))

    def describe(self) -> str:
        """How many readings there are."""
        count = int(self.counts.sum())
        return f"{count:,} observation{'s' * (count != 1)}"

    @staticmethod
    def of(
        observations: Any,
        noise: Any,
        outputs: list[str],
        fields: Sequence[GriddedOutput] = (),
        conditions: Array | None = None,
        curve: GriddedOutput | None = None,
    ) -> "Observations":
        """`conditions` has a row for each row of observations. The distinct ones are numbered as
        `np.unique` sorts them. The columns of a `curve` are read as scalars, and form one group."""
        readings = read_observations(observations, outputs, fields)
        fields = [curve] if curve else fields
        table, correlation = _long_table(readings, noise, whole_names(outputs, fields), conditions)
        distinct = np.zeros((1, 0)) if conditions is None else np.unique(conditions, axis=0)
        pairs, rows = correlation.tocoo(), table["row"].to_numpy()
        serial = (rows[pairs.row] != rows[pairs.col]).any()  # then repeats have no sufficient mean
        keys = ["group", "condition", "place", *["row"] * int(serial)]
        site = table.groupby(keys).ngroup().to_numpy()
        std, value = table["std"].to_numpy(), table["value"].to_numpy()
        shares = _averaging(site, std**-2.0)
        sites = table.assign(independent=np.diff(correlation.indptr) == 1).groupby(site).first()
        counts, independent = np.bincount(site), sites["independent"].to_numpy()
        scatter = np.bincount(site, ((value - (shares @ value)[site]) / std) ** 2) * independent

        cell = _cells(sites, fields)
        bins = _averaging(cell, np.ones(len(sites)))
        groups = _groups(sites, cell, bins, fields, distinct)
        weights, places, sites = bins @ shares, bins @ sites["place"], sites.groupby(cell).first()
        columns, operator = _interpolation(table, len(distinct))
        scaled = weights.multiply(std)
        return Observations(
            list(sites["label"]),
            groups,
            columns,
            weights @ operator,
            sites["condition"].to_numpy(),
            places,
            weights @ value,
            (scaled @ correlation @ scaled.T).toarray(),
            sites["relative"].to_numpy(),
            np.bincount(cell, counts),
            np.bincount(cell, scatter),
            np.bincount(cell, (counts - 1) * independent),
            bins @ shares.power(2).sum(1),
        )


def _cells(sites: pd.DataFrame, fields: Sequence[GriddedOutput]) -> Array:
    """For each site, the one of about `MOST_SITES` that it is averaged into, within its curve."""
    curve = sites["condition"] * sites["whole"].isin([field.name for field in fields])
    stretch = sites.groupby(["group", curve]).cumcount() // -(-len(sites) // MOST_SITES)
    return np.asarray(sites.groupby(["group", curve, stretch]).ngroup())


def _groups(
    sites: pd.DataFrame, cell: Array, bins: Any, fields: Sequence[GriddedOutput], conditions: Array
) -> list[Group]:
    groups = []
    for name, own in sites.groupby("whole", sort=False):
        at = coordinates_of(own["place"].to_numpy(), fields)
        cells = slice(cell[own.index[0]], cell[own.index[-1]] + 1)
        coordinates = bins[cells][:, own.index] @ np.hstack([at, conditions[own["condition"]]])
        kinds = bool(own["unknown"].any()), bool(own["independent"].all())
        # Averaging leaves rounding errors in a coordinate that does not vary.
        fixed = np.ptp(coordinates, axis=0) < 1e-12 * abs(coordinates[0])
        coordinates[:, fixed] = coordinates[0, fixed]
        groups.append(Group(str(name), cells, coordinates, at.shape[1], *kinds))
    return groups


def _long_table(
    readings: dict[str, Readings], noise: Any, whole: Array, conditions: Array | None
) -> tuple[pd.DataFrame, Any]:
    """A row for each reading that is not missing, and the correlations of their noise."""
    wholes = {name: whole[int(each.places[0])] for name, each in readings.items()}
    stated, parts = read_noise(noise, readings, wholes), []
    for name, each in readings.items():
        if conditions is not None and len(conditions) not in (1, len(each.values)):
            raise ValueError(
                f"conditions has {len(conditions)} rows, but {name!r} has {len(each.values)} rows "
                "of observations. Give one for each, with NaN for what was not measured."
            )
        row, point = np.indices(each.values.shape).reshape(2, -1)
        labels = np.array(each.labels, dtype=object)[point]
        parts.append((each.values.ravel(), row, each.places[point], labels))
    table = pd.DataFrame(
        dict(zip(["value", "row", "place", "label"], map(np.concatenate, zip(*parts))))
    ).assign(std=stated.std, unknown=stated.unknown, relative=stated.relative, condition=0)
    table["whole"] = whole[table["place"].to_numpy().astype(int)]
    if conditions is not None and len(conditions) > 1:
        table["condition"] = np.unique(conditions, axis=0, return_inverse=True)[1][table["row"]]
    kept = np.flatnonzero(table["value"].notna())
    table = table.iloc[kept].assign(group=lambda own: pd.factorize(own["whole"])[0])
    return table, stated.correlation[kept][:, kept]


def whole_names(outputs: list[str], fields: Sequence[GriddedOutput]) -> Array:
    """For each output, the name of its curve or map, or else its own."""
    names = np.array(outputs, dtype=object)
    for field in fields:
        names[field.columns] = field.name
    return names


def coordinates_of(places: Array, fields: Sequence[GriddedOutput]) -> Array:
    """`(places, axes)` within one output, on the scales that plots have."""
    for field in fields:
        if int(places[0]) in field.columns:
            cells = np.unravel_index(field.cells, field.shape)
            axes = (np.log(a.values) if a.logarithmic else a.values for a in field.axes)
            return np.transpose(
                [np.interp(places, field.columns, x[k]) for x, k in zip(axes, cells)]
            )
    return np.zeros((len(places), 0))


def _averaging(labels: Array, weights: Array) -> Any:
    """The sparse matrix that gives the weighted mean of each label's entries."""
    shares = weights / np.bincount(labels, weights)[labels]
    return sparse.csr_array((shares, (labels, np.arange(len(labels)))))


def _interpolation(table: pd.DataFrame, conditions: int) -> tuple[Array, Any]:
    """The columns that the readings lie on or between, and the map from them to the readings."""
    places, n = table["place"].to_numpy(), len(table)
    columns, own = np.unique(np.r_[np.floor(places), np.ceil(places)], return_inverse=True)
    own = own + len(columns) * np.tile(table["condition"], 2)
    entries = np.r_[1 - places % 1, places % 1], (np.tile(np.arange(n), 2), own)
    return columns.astype(int), sparse.csr_array(entries, (n, conditions * len(columns)))

"""What the models that are built from fits of some of the runs have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ..averaging import mixture
from ..blend import Blend
from ..constant import fit_constant, is_constant
from ..data.table import Table
from ..error.record import Record
from ..member import Latent, Member, held_out_moments
from ..validation import LEAST_RUNS
from ..warps import OutputWarp

Search: TypeAlias = Callable[[Table, bool], Blend]  # of a table, and whether to be brief


def record_of(blend: Blend, table: Table) -> Record:
    y, mean, std = (each[:, None] for each in (table.y, blend.held_mean, blend.held_std))
    return Record(table.X, y, mean, std, not table.noise.any(), False)


def too_few(table: Table, rows: Array) -> bool:
    return len(np.unique(table.groups[rows])) < LEAST_RUNS


def fit_part(search: Search, table: Table, rows: Array, brief: bool) -> tuple[Blend, Array]:
    """A fit of some `rows`, and its mean and standard error `(2, n)` at every run, unseen."""
    groups = np.unique(table.groups[rows], return_inverse=True)[1]
    part = replace(table.rows(rows), groups=groups, folds=groups % LEAST_RUNS)
    blend = fit_constant(part) if is_constant(part.y) else search(part, brief)
    record = np.array([blend.predict(table.X), blend.std(table.X)])
    record[:, rows] = blend.held_mean, blend.held_std
    return blend, record


def as_member(latent: Latent, held_out: tuple[Array, Array], family: str, words: str) -> Member:
    """For a model of the output itself, whose parts are calibrated already."""
    return Member(latent, OutputWarp(0.0, 1.0), 1.0, *held_out, family, words)


def unscaled_blend(table: Table, members: Sequence[Member], weights: Array) -> Blend:
    """Of such members: a scaled draw would land on neither side of a jump, nor on a floor."""
    mean, std = mixture(weights[:, None], *held_out_moments(members))
    blend = Blend.of(table, members, weights, (mean, std))
    return blend.recalibrated(std, factor=1.0, freedom=1e6, local=0.0, bias=0.0, trend=0.0)

"""The dependence that two sets of inputs keep when `|` joins them."""

import warnings

import numpy as np

from ..categorical import Categorical
from ..copula import Blocks
from ..epistemic import Interval
from ..marginal import Marginal
from .base import JointDistribution


def has_ranks(marginal: Marginal) -> bool:
    """Whether the input can have a rank correlation."""
    return not isinstance(marginal, Categorical | Interval) and bool(np.ptp(marginal.support()))


def joined_copula(a: JointDistribution, b: JointDistribution, names: list[str]) -> Blocks:
    """The copula of `a | b`, whose inputs have these `names`."""
    assert a.copula is not None and b.copula is not None
    for own, part in a.copula.blocks:
        for name in [a.names[j] for j in own] if part.rows else ():
            if name in b and b[name].measurements and not b.dependent[b.names.index(name)]:
                raise ValueError(
                    f"{name!r} is a column of Inputs.from_samples, whose rows cannot carry the "
                    'error of a measured input. Give observed law="empirical", or drop the column '
                    "from the sample to make it independent."
                )
    linked = {b.names[j] for own, _ in b.copula.blocks for j in own}
    unranked = {name for name in b if b[name] is not a.get(name) and not has_ranks(b[name])}
    taken = np.array([name in linked for name in a])
    stays = ~taken & np.array([name not in unranked for name in a])
    for i, j in np.argwhere(a.copula.pairs & taken[:, None] & stays)[:1]:
        warnings.warn(
            f"{a.names[i]!r} takes its dependence from the right side of |, and so no longer "
            f"depends on {a.names[j]!r}.",
            stacklevel=4,
        )
    blocks = a.copula.moved(np.where(stays, np.arange(len(a)), -1))
    blocks += b.copula.moved(np.array([names.index(name) for name in b]))
    return Blocks(len(names), blocks)

"""Draws of a joint distribution that was learned from measurements."""

import copy
from collections.abc import Collection
from typing import TypeVar

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ..copula import Blocks, Copula
from ..copulas.learned import LearnedCopula
from ..measured.averaging import Measured
from .base import JointDistribution

Joint = TypeVar("Joint", bound=JointDistribution)


def learned_copulas(inputs: JointDistribution) -> list[tuple[list[str], LearnedCopula]]:
    """Each copula that was learned, after the names of the inputs that it joins."""
    return [(_named(inputs, at), x) for at, x in inputs.blocks if isinstance(x, LearnedCopula)]


def _measured_together(inputs: JointDistribution) -> list[tuple[list[str], Copula]]:
    """The learned copulas, and the part of a stated one whose measurements come in rows."""
    found: list[tuple[list[str], Copula]] = list(learned_copulas(inputs))
    for own, part in inputs.blocks:
        marginals = {k: x for k, j in enumerate(own) if isinstance(x := inputs.laws[j], Measured)}
        if len(marginals) < 2 or isinstance(part, LearnedCopula):
            continue
        for n in sorted({marginal.measurements for marginal in marginals.values()}):
            alike = np.array([k for k, marginal in marginals.items() if marginal.measurements == n])
            if len(alike) > 1 and (stated := part.take(alike).correlation) is not None:
                seen = pd.DataFrame({k: marginals[k].values for k in alike}).corr("spearman").values
                # Paired values show about the stated correlation; unpaired ones about none.
                if np.linalg.norm(seen - stated) < np.linalg.norm(seen - np.eye(len(alike))):
                    found.append((_named(inputs, own[alike]), part.take(alike)))
    return found


def plausible_draws(
    inputs: Joint, n: int, rng: np.random.Generator, names: Collection[str] | None
) -> list[Joint]:
    """See `Inputs.plausible`."""
    marginals = [
        marginal.plausible(n, own) if names is None or name in names else [marginal] * n
        for name, marginal, own in zip(inputs.names, inputs.laws, rng.spawn(len(inputs)))
    ]
    # The sample means of paired measurements have about the correlation of the inputs.
    for linked, part in _measured_together(inputs):
        scores = part.to_marginal(rng.spawn(1)[0].standard_normal((n, len(linked))))
        for j, ranks in zip(map(inputs.names.index, linked), scores.argsort(0).argsort(0).T):
            rising = sorted(marginals[j], key=lambda marginal: marginal.mean())
            marginals[j] = [rising[k] for k in ranks]
    draws = [copy.copy(inputs) for _ in range(n)]
    for draw, distributions in zip(draws, zip(*marginals)):
        draw.laws = list(distributions)
    if learned_copulas(inputs):
        blocks = inputs.blocks
        parts = [
            part.plausible(n, own)
            if names is None or set(_named(inputs, at)) <= set(names)
            else [part] * n
            for (at, part), own in zip(blocks, rng.spawn(len(blocks)))
        ]
        for draw, drawn in zip(draws, zip(*parts)):
            draw.copula = Blocks(len(inputs), [(at, each) for (at, _), each in zip(blocks, drawn)])
    return draws


def _named(inputs: JointDistribution, columns: Array) -> list[str]:
    return [inputs.names[j] for j in columns]

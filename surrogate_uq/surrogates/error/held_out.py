"""The runs with their held-out predictions, from which point masses and gaps are inferred."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...core.arrays import Array

T = TypeVar("T", bound=Any)


@dataclass(frozen=True)
class HeldOutRuns:
    """Distinct runs, with their cross-validated predictions and standard errors, all `(n, m)`.

    `deterministic` marks the outputs without known noise, and `discrete` says that no input is
    continuous.
    """

    X: Array
    Y: Array
    predicted: Array
    std: Array
    deterministic: Any
    discrete: bool

    @cached_property
    def scattered(self) -> bool:
        """False for a grid of continuous inputs, whose outputs tie and leave gaps by design."""
        return self.discrete or any(len(np.unique(x)) > len(x) / 2 for x in self.X.T)

    def infer(self, of: Callable[["HeldOutRuns", Array], T | None], among: Array) -> T | None:
        """What `of(runs, columns)` finds for each output in `among`, from the runs that have it.

        That is a dataclass of arrays whose last axis is the output. Zeros stand for nothing found.
        """
        present, every = ~np.isnan(self.Y[:, among]), np.arange(self.Y.shape[1])
        if among.all() and present.all():
            return of(self, every)
        if not among.any():
            return None
        patterns, pattern = np.unique(present, axis=1, return_inverse=True)
        found = []
        for k, rows in enumerate(patterns.T):
            columns = every[among][pattern.ravel() == k]
            Y, mean, std = (each[:, columns][rows] for each in (self.Y, self.predicted, self.std))
            runs = HeldOutRuns(
                self.X[rows], Y, mean, std, self.deterministic[columns], self.discrete
            )
            if rows.sum() > 1 and (part := of(runs, columns)):
                found.append((columns, part))
        if not found:
            return None
        joined = {}
        for name, value in vars(found[0][1]).items():
            if np.ndim(value):
                parts = [(columns, getattr(part, name)) for columns, part in found]
                joined[name] = np.zeros((*max(each.shape[:-1] for _, each in parts), len(every)))
                for columns, each in parts:
                    joined[name][(*map(slice, each.shape[:-1]), columns)] = each
        return replace(found[0][1], **joined)


def draw_uniforms(draws: Array | None, stream: int) -> Array:
    """A number in (0, 1) for each of the `draws`, given by their positions; 1/2 for a prediction.

    Multiples of an irrational number spread evenly modulo 1, however many are taken.
    """
    if draws is None:
        return np.array(0.5)
    return np.asarray((draws[:, None, None] + 1) * (2, 3, 7)[stream] ** 0.5 % 1)

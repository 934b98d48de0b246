"""A prediction at one row as a list of array operations, which NumPy and C both carry out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from ...core.arrays import Array

# By the name of NumPy's or SciPy's function: the C for one element.
ELEMENTWISE = {
    "positive": "A",
    "negative": "-A",
    "add": "A + B",
    "subtract": "A - B",
    "multiply": "A * B",
    "divide": "A / B",
    "power": "pow(A, B)",
    "remainder": "A - B * floor(A / B)",
    "minimum": "A < B ? A : B",
    "maximum": "A > B ? A : B",
    "less": "A < B",
    "less_equal": "A <= B",
    "greater": "A > B",
    "greater_equal": "A >= B",
    "equal": "A == B",
    "not_equal": "A != B",
    "where": "A != 0 ? B : C",
    "absolute": "fabs(A)",
    "sign": "(A > 0) - (A < 0)",
    "spacing": "nextafter(A, copysign(INFINITY, A)) - A",
    "copysign": "copysign(A, B)",
    "hypot": "hypot(A, B)",
    "ndtr": "erfc(-A / sqrt(2)) / 2",
    "expit": "1 / (1 + exp(-A))",
    "take": "b[(long) A]",
    **{f: f"{f}(A)" for f in ("sqrt", "cbrt", "exp", "expm1", "log", "log1p")},
    **{f: f"{f}(A)" for f in ("sin", "tanh", "floor", "rint")},
}
# Over each row: the first value of the result r, and its update.
REDUCTIONS = {
    "vecdot": ("0", "r + A * B"),
    "prod": ("1", "r * A"),
    "min": ("INFINITY", "A < r ? A : r"),
    "max": ("-INFINITY", "A > r ? A : r"),
}
_MOST_VALUES = 2**24  # of working memory, for the rows that NumPy evaluates at once


class View(NamedTuple):
    """Element (i, j) is at `start + i * down + j * across` of a block of memory."""

    block: int
    start: int = 0
    down: int = 0
    across: int = 0


class Step(NamedTuple):
    """An operation on `rows` by `columns` elements. "solve" is a packed lower-triangular solve."""

    operation: str
    rows: int
    columns: int
    operands: tuple[View, ...]
    out: View


@dataclass(frozen=True)
class Program:
    """Its views have two blocks: 0 is the working memory, which starts with x, and 1 `constants`.

    The first `mean_steps` leave the status and then the means at `results[0]`. The others leave the
    standard errors at `results[1]`.
    """

    steps: list[Step]
    constants: Array
    work: int
    mean_steps: int
    results: tuple[int, ...]
    outputs: int

    @staticmethod
    def of(steps: list[Step], blocks: Sequence[int | Array], results: Sequence[int]) -> "Program":
        """Without unused steps, and with memory reused. A block is its size, or its constants."""
        last_use, needed = dict.fromkeys(results, len(steps)), []
        for k, step in reversed(list(enumerate(steps))):
            if step.out.block in last_use:
                needed.append(k)
                for view in step.operands:
                    last_use.setdefault(view.block, k)
        free: dict[int, list[int]] = defaultdict(list)
        starts, ends, constants, placed = {0: 0}, [np.max(blocks[0]), 0], [np.zeros(0)], []

        def place(view: View) -> View:
            block = blocks[view.block]
            space = int(isinstance(block, np.ndarray))
            if view.block not in starts:
                if isinstance(block, int) and free[block]:
                    starts[view.block] = free[block].pop()
                else:
                    starts[view.block] = int(ends[space])
                    ends[space] += block if isinstance(block, int) else len(block)
                    constants.extend([np.asarray(block)] * space)
            return view._replace(block=space, start=starts[view.block] + view.start)

        for k in reversed(needed):
            step = steps[k]
            operands = tuple(map(place, step.operands))
            placed.append(step._replace(operands=operands, out=place(step.out)))
            for own in {view.block for view in step.operands}:
                if last_use[own] == k and isinstance(size := blocks[own], int):
                    free[size].append(starts[own])
        first = [steps[k].out.block for k in reversed(needed)].index(results[0]) + 1
        found, outputs = tuple(starts[k] for k in results), int(blocks[results[0]]) - 1
        return Program(placed, np.concatenate(constants), int(ends[0]), first, found, outputs)

    def __call__(self, X: Array) -> tuple[Array, Array, Array]:
        """What the C gives for each row: the status, the means and the standard errors."""
        parts = np.array_split(X, min(len(X), 1 + len(X) * self.work // _MOST_VALUES))
        with np.errstate(all="ignore"):
            found = np.vstack([self._run(part) for part in parts])
        return found[:, 0], found[:, 1 : self.outputs + 1], found[:, self.outputs + 1 :]

    def _run(self, X: Array) -> Array:
        work = np.full((len(X), self.work), np.nan)
        work[:, : X.shape[1]] = X
        memory = work, self.constants[None]
        for operation, n, k, operands, out in self.steps:
            starts = [memory[view.block][:, view.start :] for view in operands]
            values = [
                np.ndarray((len(own), n, k), float, own, 8 * view.start, (own.strides[0], *steps))
                for view in operands
                for own, steps in [(memory[view.block], (8 * view.down, 8 * view.across))]
            ]
            if operation == "solve":
                lower = np.zeros((k, k))
                lower[np.tril_indices(k)] = starts[1][0, : k * (k + 1) // 2]
                found = solve_triangular(lower, values[0][:, 0].T, lower=True, check_finite=False).T
            elif operation == "take":
                found = np.take_along_axis(starts[1], values[0].astype(int).reshape(-1, n * k), 1)
            else:
                function = getattr(np, operation, None) or getattr(special, operation)
                found = function(*values, **({"axis": -1} if operation in REDUCTIONS else {}))
            found = found.reshape(len(found), -1)
            work[:, out.start : out.start + found.shape[1]] = found
        sizes = self.outputs + 1, self.outputs
        return np.hstack([work[:, k : k + size] for k, size in zip(self.results, sizes)])

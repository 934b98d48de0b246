"""Whole functions that are as consistent with the runs as the fit itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.arrays import Array


@dataclass(frozen=True)
class Functions(Sequence[Any]):
    """What `sample_functions` gives.

    `functions(X)` evaluates all of them: `(n, rows)`, or `(n, rows, m)` for several outputs.
    `functions[k]` is one of them, which can be called like a model.
    """

    n: int
    evaluate: Callable[[Any], Array]

    def __call__(self, X: Any) -> Array:
        return self.evaluate(X)

    def __len__(self) -> int:
        return self.n

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.n)[index]
        if isinstance(chosen, range):
            return Functions(len(chosen), lambda X: self(X)[index])
        return lambda X: self(X)[chosen]

    def __repr__(self) -> str:
        return f"Functions(n={self.n})"

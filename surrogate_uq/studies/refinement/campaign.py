"""The runs of a study so far: the user's, the store's and the new ones."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.columns import names_of_outputs, output_names
from ...core.labels import array_values
from ...core.outputs.flatten import cells_of, has_fields, holds_cells, is_xarray, row_per_run
from ...core.runs import Runs, given_runs
from ...core.warnings import FailedRunsWarning
from ...designs.space import Space
from ...inputs.joint import Inputs
from ...simulation.driver import run
from ...simulation.fills import without_fills
from ...simulation.salvage import attach_runs
from ...simulation.storage.store import cell, opened
from ...simulation.stored import stored_runs
from ...surrogates.data.schema import check_scale
from ...tables.missing import Missing
from .sites import Sites


class Campaign:
    """Rows in the order in which they were asked for. A failed one has its reason."""

    def __init__(
        self,
        simulator: Any,
        inputs: Inputs,
        store: str | os.PathLike[str] | None,
        missing: Missing = None,
        **options: Any,
    ) -> None:
        options["missing"] = ()  # a batch is too small to show a fill value; see `_fail_fills`
        self.simulator, self.inputs, self.options = simulator, inputs, options
        self.missing, self._doubted = missing, False
        self.store = None if store is None else Path(store).expanduser().resolve()
        self.space = Space(inputs)
        self.X = np.empty((0, len(inputs)))
        self.outputs: list[Array | None] = []
        self.reasons: list[str] = []
        self.names: list[str] = []
        self.made = 0

    def __len__(self) -> int:
        return len(self.X)

    @property
    def sites(self) -> Sites:
        return Sites(self.space, self.X, np.array([y is None for y in self.outputs], dtype=bool))

    @property
    def succeeded(self) -> int:
        return sum(y is not None for y in self.outputs)

    @contextmanager
    def keeping_runs(self) -> Iterator[None]:
        """Without a store, attach the runs to any error or interrupt, so that none is lost."""
        try:
            yield
        except BaseException as error:
            if self.store is None:
                advice = "Pass them as runs= to go on; store= keeps them on disk."
                attach_runs(error, self.runs(), advice)
            raise

    def resume(self, given: Any, most: int) -> None:
        """Take up the user's runs and the store's, and finish a batch that was cut short."""
        if given is not None:
            self._add(as_runs(given, self.inputs))
            if len(self):
                check_scale(self.X, self.inputs)
        if self.store is None or not self.store.is_file() or not self.store.stat().st_size:
            return
        if not len(self._stored()):  # if all runs failed the set-up was probably wrong; retry them
            self.options["retry_failed"] = True
            return
        budget = most - len(self) - len(self._stored().to_frame())
        if len(pending := self._pending()[: max(budget, 0)]):
            self._run(pending)
        self._add(self._stored(), once=True)

    def _stored(self) -> Runs:
        assert self.store is not None
        options = {key: self.options[key] for key in ("accept_changed", "missing")}
        return stored_runs(self.store, self.simulator, inputs=self.inputs, **options)

    def _pending(self) -> Array:
        assert self.store is not None
        with opened(self.store) as file:
            rows = [values for values, o in file.everything() if not o or o.again]
            frame = pd.DataFrame(rows, columns=file.header["inputs"])
        for name, labels in self.inputs.categories.items():
            frame[name] = frame[name].map(dict(zip(map(cell, labels), array_values(labels))))
        return np.asarray(frame[self.inputs.names].dropna().to_numpy(dtype=float))

    def _run(self, X: Array) -> Runs:
        self.made += len(X)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FailedRunsWarning)  # the study reports them once
            return run(
                self.simulator, X, self.inputs, store=self.store, stop_after=None, **self.options
            )

    def run(self, X: Array) -> None:
        """Make the runs. Those that stay pending are left out, and do not count as crashes."""
        try:
            runs = self._run(X)
        except BaseException as error:
            if self.store is None and hasattr(error, "runs"):  # the batch's finished runs
                self._add(error.runs)
            raise
        if len(X) and not len(runs) + len(runs.failed):
            raise ConnectionError(runs.notes[-1])
        self._add(runs)

    def _add(self, runs: Runs, *, once: bool = False) -> None:
        """With `once`, leave out the rows that are known already."""
        y = runs.y
        if len(y):
            y, self.names = self._aligned(y)
        X = self.space.rows("runs", pd.concat([runs.X, runs.failed], ignore_index=True))
        outputs = [
            *y.to_numpy(dtype=object if has_fields(y) else float),
            *[None] * len(runs.failed),
        ]
        reasons = [""] * len(y) + list(runs.reasons or ["no output"] * len(runs.failed))
        known, kept = Counter(map(tuple, self.X.tolist() if once else [])), []
        for row in np.argsort(np.r_[runs.X.index, runs.failed.index], kind="stable"):
            known[key := tuple(X[row])] -= 1
            if known[key] < 0:
                kept.append(row)
        self.X = np.vstack([self.X, X[kept]])
        self.outputs += [outputs[row] for row in kept]
        self.reasons += [reasons[row] for row in kept]
        self._fail_fills()

    def _fail_fills(self) -> None:
        """Judge all runs together, as in a table of them."""
        runs, doubts = without_fills(self.runs(), self.missing)
        for row, reason in zip(runs.failed.index, runs.reasons):
            self.outputs[row], self.reasons[row] = None, reason
        if doubts and not self._doubted:
            self._doubted = True
            warnings.warn(doubts[0], FailedRunsWarning, stacklevel=2)

    def _aligned(self, y: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Outputs are matched by name where both sides have names, and else by position.

        Those that the earlier runs lack are left out.
        """
        names = names_of_outputs(y, y.shape[1])
        curve = next((own[0] for own in self.outputs if own is not None and len(own) == 1), 0.0)
        if np.shape(curve) == (len(names),) and not has_fields(y):  # a column for each point
            return row_per_run({self.names[0]: y.to_numpy()}), self.names
        unnamed = output_names(len(names))
        if not self.names or (len(names) == len(self.names) and unnamed in (names, self.names)):
            return y, self.names if self.names and names == unnamed else names
        if not set(self.names) <= set(names):
            raise ValueError(
                f"runs= has the outputs {self.names[:20]}, but the simulator gives {names[:20]}."
            )
        return y.iloc[:, [*map(names.index, self.names)]], self.names

    def runs(self, n: int | None = None) -> Runs:
        """The first `n`, by default all."""
        frame, failed = self.inputs.to_frame(self.X[:n]), self.sites.failed[:n]
        values = [y for y in self.outputs[:n] if y is not None]
        y = pd.DataFrame(np.array(values) if values else None, frame.index[~failed], self.names)
        y = y.infer_objects()  # the scalars beside a curve
        for name in [name for name in y if holds_cells(y[name])]:
            y[name] = cells_of(_with_coordinates(list(y[name])))
        reasons = tuple(reason for reason, bad in zip(self.reasons, failed) if bad)
        return Runs(frame[~failed], y, frame[failed], reasons)


def _with_coordinates(cells: list[Any]) -> list[Any]:
    """Curves and maps that came as arrays take the coordinates that all other runs share.

    The user's runs may have them, and the simulator's not, or the other way round.
    """
    if len({*map(np.shape, cells)}) > 1:
        return cells
    if (grid := next(filter(is_xarray, cells), None)) is not None:
        return [grid.copy(data=each) if isinstance(each, np.ndarray) else each for each in cells]
    if not all(isinstance(each, pd.Series) for each in cells):
        return cells
    grids = [each.index for each in cells if not np.array_equal(each.index, range(len(each)))]
    if not grids or not all(grids[0].equals(grid) for grid in grids):
        return cells
    return [each.set_axis(grids[0]) for each in cells]


def as_runs(given: Any, inputs: Inputs) -> Runs:
    """`Runs` or `(X, y)`, numbered by position."""
    runs = given_runs(given, lambda X: inputs.to_frame(inputs.to_array(X)))
    if pd.api.types.is_integer_dtype(runs.X.index.append(runs.failed.index)):
        return runs
    failed = runs.failed.set_axis(len(runs) + np.arange(len(runs.failed)))
    return replace(runs, X=runs.X.reset_index(drop=True), failed=failed)

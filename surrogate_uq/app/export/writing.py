"""Export: trace a surrogate, check the program against it, and write the file."""

import os
import pickle
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import Array
from ...core.diagnostics import sound
from ...core.export import replacing
from ...core.labels import from_positions
from ...surrogates.base import Surrogate
from .fmu import build_binary, write_fmu
from .program import Program
from .source import TOOL, variables, write_c
from .tracing import trace

_CHECKED_ROWS = 192
_MOST_CONSTANTS = 20_000_000  # 400 MB of source


@dataclass(frozen=True)
class Export:
    """What `export` wrote.

    Attributes
    ----------
    path : Path
    function : str
        The name of the C function.
    difference, tolerance : array (m,)
        For each output: the difference from `predict`, and that allowed, at its worst row.
    binary : str or None
        The platform of an FMU's binary, such as "linux64".
    """

    path: Path
    function: str
    difference: Array
    tolerance: Array
    binary: str | None = None

    def _checked(self) -> str:
        j = (shares := self.difference / self.tolerance).argmax()
        return (
            f"At {_CHECKED_ROWS} rows it differs from the surrogate by at most {shares[j]:.2g} "
            f"times the tolerance ({self.difference[j]:.2g} against {self.tolerance[j]:.2g})."
        )

    def __str__(self) -> str:
        binary = f" and a binary for {self.binary}" if self.binary else ""
        size = self.path.stat().st_size / 1e6
        return (
            f"Wrote {self.path} ({size:.2f} MB), with {self.function}{binary}.\n{self._checked()}"
        )


def export(model: Any, path: str | os.PathLike[str], *, std: bool = True) -> Export:
    """Write a fitted surrogate as one C99 file, or as an FMU, for use without Python.

    The file "part.c" has `int part_predict(const double *x, double *mean, double *std)`, which
    returns 1 outside the support. It is refused if it differs from `predict` by more than a tenth
    of the surrogate's error, or 1e-6 of the output's standard deviation if that is more.

    Parameters
    ----------
    model
        A fitted surrogate of this package.
    path : path
        Ends in ".c" or ".fmu". An FMU (FMI 2.0) has a binary too, if a C compiler is found.
    std : bool
        False gives NaN for the standard error, and a far smaller file for a Gaussian process.

    Returns
    -------
    Export

    Examples
    --------
    >>> import pathlib, tempfile, surrogate_uq as suq
    >>> X = np.linspace(0, 3, 15)[:, None]
    >>> model = suq.GaussianProcessSurrogate(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(model, pathlib.Path(folder, "sine.c")).function
    'sine_predict'
    """
    if getattr(type(model), "predict", None) is not Surrogate.predict:
        raise TypeError(
            f"export(model, path) takes a surrogate of this package, got {type(model).__name__}. "
            "Fit an AutoSurrogate to its predictions, and export that."
        )
    check_is_fitted(model, "fitted_")
    path = Path(path).expanduser()
    name, validation = identifier(path), model.validation_
    with replacing(path) as scratch, tempfile.TemporaryDirectory() as temporary:
        program = _program(model, std)
        done = Export(path, f"{name}_predict", *_differences(model, program, std))
        notes = [
            f"{type(model).__name__} of {len(validation.rows)} runs, exported by {TOOL}.",
            done._checked(),
            "Q2 and RMSE are from cross-validation.",
            "The standard error leaves out the simulator's noise." if std else "std is always NaN.",
            *(f"Warning: {each}" for each in sound(validation.warnings)),
        ]
        if path.suffix.lower() == ".c":
            write_c(scratch, name, program, variables(model), notes)
            return done
        (folder := Path(temporary, "unit")).mkdir()
        write_fmu(folder, name, program, variables(model), notes)
        done = replace(done, binary=build_binary(folder, name))
        shutil.copyfile(shutil.make_archive(str(folder), "zip", folder), scratch)
        return done


def identifier(path: Path) -> str:
    """The name in C of the model in this file."""
    if path.suffix.lower() not in (".c", ".fmu"):
        raise ValueError(f"The file to export to must end in .c or .fmu, got {path.name!r}.")
    name = re.sub(r"[^A-Za-z0-9]", "_", path.stem)
    return name if name[0].isalpha() else f"model_{name}"


def _program(model: Surrogate, std: bool) -> Program:
    try:
        program = trace(model, std=std)
    except (TypeError, AttributeError, pickle.PicklingError) as error:  # in a family of the user's
        raise ValueError(
            f"This {type(model).__name__} cannot be written as C: {error}. Fit an AutoSurrogate to "
            "its predictions, and export that."
        ) from error
    if len(program.constants) > _MOST_CONSTANTS:
        raise ValueError(
            f"This model needs {len(program.constants):,} numbers, and a C file takes up to "
            f"{_MOST_CONSTANTS:,}. A Gaussian process of n runs needs n²/2 for its standard error: "
            "leave that out with std=False (--no-std), or fit fewer outputs."
        )
    return program


def _rows(model: Surrogate) -> Array:
    """A third each: near runs, in their box, and up to a tenth of its width outside."""
    support, rng = model.support_, np.random.default_rng(0)
    unit = rng.random((3, _CHECKED_ROWS // 3, len(support.names)))
    unit[2] = 1.2 * unit[2] - 0.1
    X = support.low + unit * (support.high - support.low)
    if support.cloud:
        X[0] = 0.95 * rng.choice(support.cloud.runs, len(X[0])) + 0.05 * X[0]
    for j in np.flatnonzero(levels := model.schema_.levels):
        X[..., j] = rng.integers(levels[j], size=X.shape[:2])
    return np.vstack(X)


def _differences(model: Surrogate, program: Program, std: bool) -> tuple[Array, Array]:
    """Each output's difference from the model and its tolerance, at its worst row; or a refusal."""
    rows, schema, validation = _rows(model), model.schema_, model.validation_
    X = from_positions(rows, schema.names, schema.categories)
    (status, mean, error), expected = program(X), model.predict_columns(X, return_std=True)
    actual = validation.actual
    size = np.fmin(validation.rmse, np.sqrt(np.nanmean(validation.std**2, axis=0)))
    floor = np.maximum(1e-6 * np.nanstd(actual, axis=0), 64 * np.spacing(np.nanmax(abs(actual), 0)))
    for each in validation.fields.values():  # a cell's rounding error follows the whole field
        floor[each.columns] = floor[each.columns].max()
    # An output's transform magnifies rounding as it does the standard error, as at a resonance.
    least, gaps = np.maximum(size / 10, floor), abs(mean - expected[0])
    tolerance = np.maximum(least, expected[1] / 10)
    faults = {"prediction of": ~(gaps <= tolerance)}
    if std:
        faults["standard error of"] = ~np.isclose(error, expected[1], rtol=0.1, atol=least)
    outside = model.support_.excess(rows) > 0
    outside |= model.failures_.explained(rows) > 0.5 if model.failures_ else False
    faults["support of"] = (status != outside)[:, None]
    for what, wrong in faults.items():
        for row, j in np.argwhere(wrong)[:1]:
            raise ValueError(
                f"Nothing was exported: the {what} {validation.names[j]!r} differs from the "
                f"surrogate's by more than its tolerance of {tolerance[row, j]:.3g} at "
                f"{X[row].tolist()}. Try another family of surrogate."
            )
    worst = (gaps / tolerance).argmax(0), np.arange(gaps.shape[1])
    return gaps[worst], tolerance[worst]

"""Saved models of earlier formats, which keep their predictions and standard errors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from ...core.arrays import Array
from ...surrogates.error.held_out import HeldOutRuns
from ...surrogates.error.point_masses import PointMasses
from ...surrogates.gaussian.kernels import CORRELATIONS
from .tree import unpack

_CORRELATION_NAMES = {code: name for name, code in CORRELATIONS.items()}


def migrated(node: Any, version: int, array: Callable[[int], Array]) -> Any:
    """The model of a JSON value in an earlier format, with these arrays."""
    node = _each_record(node, partial(_with_fields, array))
    if version == 1:
        return _with_point_masses(unpack(_each_record(node, _from_format_1), array))
    model = unpack(_each_record(node, _from_format_2), array)
    if masses := model.fitted_.decoder.masses:  # in format 2, every draw had every point mass
        ones = np.ones(masses.values.shape)
        return _with(model, replace(masses, chances=ones, widest=np.inf * ones))
    return model


def _each_record(node: Any, update: Callable[[Any], None]) -> Any:
    if isinstance(node, list):
        return [_each_record(item, update) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _each_record(value, update) for key, value in node.items()}
    update(node.get("record"))
    return node


def _with_fields(array: Callable[[int], Array], record: Any) -> None:
    """Before format 3, a decoder with a matrix made all outputs one field."""
    match record:
        case ["decoder", dict(fields)]:
            offset, matrix, models = fields.pop("offset"), fields.pop("matrix"), []
            if matrix is not None:
                columns = list(range(len(unpack(offset, array))))
                grid = {"columns": columns, "shape": None, "coordinates": None, "name": ""}
                grid["cells"] = None
                own = {"offset": offset, "matrix": matrix, "truncated": 1}
                models = [{"record": ["modes", {"field": {"record": ["field", grid]}, **own}]}]
            fields.update(fields={"tuple": models}, n_singles=0, loads=None)
        case ["fitted", dict(fields)]:
            fields.update(missing={"tuple": []}, dependence=None, outliers={"tuple": []})
        case ["calibration", dict(fields)]:
            fields["scale_std"] = 1.0
        case ["output_warp", dict(fields)]:
            fields["margin"] = 0.0
        case ["noise", dict(fields)]:
            fields["present"] = None
        case ["validation", dict(fields)]:
            plain = {"fields": {"tuple": []}, "container": "table", "run": ""}
            fields["layout"] = {"record": ["output_layout", plain | {"units": {"dict": []}}]}
            fields.update(wholes={"tuple": []}, outliers={"dict": []})


def _from_format_2(record: Any) -> None:
    match record:
        case ["point_masses", dict(fields)]:
            fields.update(chances=None, widest=None)


def _from_format_1(record: Any) -> None:
    match record:
        case ["kernel" | "enveloped_kernel", dict(fields)]:
            fields["correlation"] = _CORRELATION_NAMES[int(_number(fields.pop("order")))]
        case ["expansion", dict(fields)]:
            fields["uncertain"] = fields.pop("doubtful")
        case ["member", dict(fields)]:
            del fields["tuned"]
        case ["decoder", dict(fields)]:
            fields.update(masses=None, gaps=None, bounds=None)
        case ["fitted", dict(fields)]:
            fields.update(aliasing=None, noise=None)
        case ["validation", dict(fields)]:
            empty: dict[str, Any] = {"dict": []}
            glossary = {"record": ["glossary", {"units": empty, "descriptions": empty}]}
            fields.update(noise_laws=empty, glossary=glossary)
        case ["failure_region", dict(fields)]:
            link = {name: fields.pop(name) for name in ("labels", "slope", "intercept")}
            explained = _number(link["slope"]) != 0
            fields["parts"] = {"tuple": [{"record": ["failure_process", link]}] * explained}
            fields["background"] = 0.0 if explained else float(expit(_number(link["intercept"])))
        case ["calibration", dict(fields)]:
            # Format 1 kept a separate factor for its optimistic cross-validation.
            fields["factor"] = _number(fields["factor"]) * _number(fields.pop("optimism"))
            fields.update(runs=int(_number(fields["freedom"])), bias=0.0, trend=0.0)


def _number(node: Any) -> float:
    return float(unpack(node, [].__getitem__))


def _with_point_masses(model: Any) -> Any:
    """Give a model's draws the tied values of its runs. Its predictions stay as they are."""
    fitted, validation = model.fitted_, model.validation_
    runs = np.unique(np.hstack([validation.actual, validation.predicted, validation.std]), axis=0)
    actual, predicted, std = np.hsplit(runs, 3)
    # The file keeps no inputs beside the outputs, but says which of them lie on a grid.
    gridded = len(fitted.blends[0].between.columns) == model.n_features_in_
    X = np.arange(len(runs))[:, None] * (not gridded)
    masses = PointMasses.of(HeldOutRuns(X, actual, predicted, std, ~validation.noise.any(0), False))
    return _with(model, masses and replace(masses, in_predict=False))


def _with(model: Any, masses: PointMasses | None) -> Any:
    model.fitted_ = replace(model.fitted_, decoder=replace(model.fitted_.decoder, masses=masses))
    return model

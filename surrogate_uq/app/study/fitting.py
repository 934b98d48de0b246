"""The surrogate of a study's runs."""

import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.names import whole_name
from ...core.outputs.layout import OutputTable
from ...core.runs import Runs
from ...core.warnings import GradientWarning
from ...surrogates.auto.surrogate import AutoSurrogate
from ...surrogates.chaos.surrogate import PolynomialChaosSurrogate
from ...surrogates.gaussian.surrogate import GaussianProcessSurrogate
from ...surrogates.mlp.surrogate import MLPSurrogate
from ...surrogates.multifidelity.surrogate import MultiFidelitySurrogate
from ...tables.notes import listing
from .file import Study
from .gathering import gather
from .keys.schema import Output
from .keys.values import NoiseColumn
from .quantities import Quantities, fitted_table
from .simulator import noise_columns

KINDS = {
    "auto": AutoSurrogate,
    "gaussian_process": GaussianProcessSurrogate,
    "chaos": PolynomialChaosSurrogate,
    "mlp": MLPSurrogate,
}


@dataclass(frozen=True)
class StudyFit:
    """The surrogate `model`, which was fitted to `runs`."""

    model: Any
    runs: Runs
    quantities: Quantities

    @property
    def outputs(self) -> dict[str, Output]:
        return self.quantities.outputs

    def giving(self, names: Collection[str]) -> Any:
        return self.quantities.model(self.model, names)

    def model_error(self, names: Collection[str]) -> Any:
        study, stated, errors = self.quantities.study, self.outputs | self.quantities.fields, {}
        for name in names:
            if name in stated and (error := stated[name].model_error):
                with study.about(f"[outputs] {name}.model_error"):
                    errors[name] = error.build(name, study.path.parent)
        return errors or None

    def options(self, names: Collection[str]) -> dict[str, Any]:
        """The keywords that a question about these outputs takes from the study file."""
        study = self.quantities.study
        own = {"model_error": self.model_error(names), "random_state": study.seed}
        return own | study.document.analysis.stated("include_noise", "support")

    def seen(self, name: str) -> Array:
        """An output or an event's margin in the runs, `(runs, 1)`; NaN where they do not tell."""
        inputs, checked = self.quantities.study.inputs, self.model.validation_
        X, known = np.full((len(checked.actual), len(inputs)), np.nan), self.model.schema_.names
        rows = self.runs.X.loc[checked.rows, known]
        X[:, [*map(inputs.names.index, known)]] = self.quantities.study.simulated.to_array(rows)
        found = self.quantities.evaluate(X, fitted_table(self.model, checked.actual), {})
        return found[name][:, None]


def fit_study(study: Study, accept_changed: bool = False) -> StudyFit:
    runs = gather(study, accept_changed)
    return fit_runs(quantities_of(study, runs), runs)


def quantities_of(study: Study, runs: Runs) -> Quantities:
    spreads = set(noise_columns(study)) - set(study.outputs)
    return Quantities(study, [name for name in runs.y if name not in spreads], runs.y)


def fit_runs(quantities: Quantities, runs: Runs) -> StudyFit:
    study, outputs = quantities.study, quantities.fitted
    model, noise = unfitted(study, outputs), _noise(quantities, runs)
    options: dict[str, Any] = {
        "failed": runs.failed[study.simulated.names],
        "gradients": runs.gradients,
    }
    if noise is not None:
        model.set_params(noise="auto")
        options["noise_std"] = noise
    runs = replace(runs, y=runs.y[list(outputs)])
    if study.weight:
        with study.about("[runs] weight"):
            options["sample_weight"] = _weights(runs.X[study.weight])
    if study.fidelity:
        with study.about("[runs] fidelity"):
            options["fidelity"] = levels = levels_of(study, runs)
        counts = ", ".join(
            f"{name}: {n} runs" for name, n in levels.value_counts(sort=False).items()
        )
        note = f"Levels of {study.fidelity}, of which the last is predicted: {counts}."
        runs = replace(runs, notes=(note, *runs.notes))
    if sys.stderr.isatty():  # the fit's progress bar advances only once per output
        print(f"Fitting {len(outputs)} output(s) to {len(runs)} runs ...", file=sys.stderr)
    with study.about("fitting the runs"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GradientWarning)
        warnings.filterwarnings("ignore", "The highest fidelity")  # `levels_of` checks the order
        model.fit(runs.X[study.simulated.names], quantities.table or runs.y, **options)
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)
    notes = [str(warning.message) for warning in caught if warning.category is GradientWarning]
    return StudyFit(model, replace(runs, notes=(*notes, *runs.notes)), quantities)


def _weights(column: pd.Series) -> Array:
    """The simulator's own runs have weight 1."""
    if not pd.api.types.is_numeric_dtype(column):
        raise ValueError(f"the column {column.name!r} holds text; expected numbers.")
    if (column < 0).any():
        raise ValueError(f"{column.name!r} is negative in {column.idxmin()}.")
    return column.fillna(1.0).to_numpy()


def levels_of(study: Study, runs: Runs) -> pd.Series:
    """Each run's level, in order from the coarsest. The simulator's own runs are of the finest."""
    assert study.document.runs is not None
    column, order = runs.X[study.fidelity], study.document.runs.levels
    found = column.dropna().value_counts().sort_index()
    if order is None:
        if not pd.api.types.is_numeric_dtype(column) or found.iloc[-1] > found.iloc[0]:
            raise ValueError(
                f"it is not clear which of {listing(found.index.tolist())} is the finest. List "
                "them from the coarsest to the finest, as levels = [...]."
            )
        order = found.index.tolist()
    if len(set(order)) < len(order) or set(found.index) - set(order):
        raise ValueError(f"levels must list each of {listing(found.index.tolist())} once.")
    column = column.fillna(order[-1])
    if not (column == order[-1]).any():
        raise ValueError(f"no run of the finest level, {order[-1]!r}, has succeeded.")
    labels = {level: level if isinstance(level, str) else f"{level:.12g}" for level in order}
    return column.map(labels).astype(pd.CategoricalDtype(list(labels.values()), ordered=True))


def unfitted(study: Study, outputs: dict[str, Output]) -> Any:
    """The surrogate that [surrogate] describes, with the bounds of these outputs."""
    settings = study.document.surrogate
    model = KINDS[settings.kind](study.simulated, random_state=study.seed)
    options = settings.stated(*settings.model_fields_set - {"kind"})
    if study.fidelity:
        family = {"auto": "auto", "gaussian_process": "gaussian"}.get(settings.kind)
        if family is None or options.keys() - {"noise"}:
            raise ValueError(
                f"{study.path}: with a fidelity column, [surrogate] takes only noise, and kind = "
                '"auto" or "gaussian_process".'
            )
        model = MultiFidelitySurrogate(study.simulated, family=family, random_state=study.seed)
    for key in sorted(options.keys() - model.get_params().keys()):
        owner = next(kind for kind, family in KINDS.items() if key in family().get_params())
        raise ValueError(f'{study.path}: [surrogate] {key} applies only to kind = "{owner}".')
    bounds = {name: (o.bounds.low, o.bounds.high) for name, o in outputs.items() if o.bounds}
    return model.set_params(
        bounds=bounds or None,
        units={
            name: o.unit for name, o in (study.document.coordinates | outputs).items() if o.unit
        },
        descriptions={name: o.description for name, o in outputs.items() if o.description},
        **{k: tuple(v) if isinstance(v, list) else v for k, v in options.items()},
    )


def _noise(quantities: Quantities, runs: Runs) -> Array | OutputTable | None:
    """Each run's and output's standard deviation, where any output states its own."""
    study, outputs, table = quantities.study, quantities.fitted, quantities.table
    if all(output.noise is None for output in outputs.values()):
        return None
    shared = study.document.surrogate.noise
    stated = {name: shared if o.noise is None else o.noise for name, o in outputs.items()}
    if lacking := [name for name, noise in stated.items() if isinstance(noise, str)]:
        raise ValueError(
            f"{study.path}: noise is stated for some outputs but not for {listing(lacking)}. State "
            "it for all (0 for none), or give the others a study of their own."
        )
    if table is None:
        return np.column_stack([_spread(runs, own, runs.y[name]) for name, own in stated.items()])
    columns = (
        _spread(runs, stated.get(whole_name(name), 0.0), y)
        for name, y in zip(table.names, table.values.T)
    )
    return replace(table, values=np.nan_to_num(np.column_stack(list(columns))))


def _spread(runs: Runs, noise: Any, y: Any) -> Array:
    if not isinstance(noise, NoiseColumn):
        return np.full(len(runs), noise)
    spread = runs.y[noise.column]
    if (spread < 0).any():
        raise ValueError(f"The noise {noise.column!r} is negative in {spread.idxmin()}.")
    return np.asarray(spread * abs(y) if noise.relative else spread)

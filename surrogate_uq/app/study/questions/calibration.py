"""[calibration]: measured outputs, and the inputs that they leave."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ....analysis.calibration.calibrate import calibrate
from ....analysis.calibration.data.conditions import conditions_table
from ....analysis.calibration.data.experiment import stated_sizes
from ....analysis.calibration.data.observations import Observations
from ....analysis.calibration.prediction import Prediction
from ....analysis.calibration.result import Calibration
from ....analysis.history_matching.match import history_match
from ....analysis.history_matching.result import HistoryMatch
from ....core.figure import record
from ....core.names import whole_name
from ....core.outputs.numbered import fields_among
from ....inputs.joint import Inputs
from ....studies.refinement.posterior import Posterior
from ....tables.notes import listing
from ..file import Study
from ..holding import described, held, with_priors
from ..quantities import Quantities
from .observations import measured

Calibrator = Callable[[Any], tuple[Calibration | HistoryMatch | None, Inputs]]


def _tests(quantities: Quantities) -> tuple[Inputs, list[str], dict[str, Any]]:
    """The prior, the observed outputs and the likelihood's options, all checked."""
    study, stated = quantities.study, quantities.outputs | quantities.fields
    inputs, settings = study.inputs, study.document.calibration
    assert settings is not None
    with study.about("[calibration] at"):
        for name, dependent in zip(inputs.names, inputs.dependent):
            if dependent and name in settings.at:
                raise ValueError(f"{name!r} depends on other inputs, so it cannot be held alone.")
        prior = held(inputs, settings.at)
    with study.about("[calibration]"):
        if loose := [name for name in prior.epistemic if name not in settings.conditions]:
            raise ValueError(
                f"the prior needs a distribution for {listing(loose)}, or the value "
                f"that it had in the test, as at = {{ {loose[0]} = ... }}."
            )
        options = measured(quantities, settings)
        options |= settings.stated("discrepancy", "include_noise")
        names = [
            *dict.fromkeys(n if n in stated else whole_name(n) for n in options["observations"])
        ]
        if any(stated[name].model_error for name in names):
            raise ValueError("it cannot use model_error of an observed output. State discrepancy.")
        _check(quantities, names, options)
        if settings.predict:
            conditions_table(settings.predict)
    return prior, names, options


def _check(quantities: Quantities, names: list[str], options: dict[str, Any]) -> None:
    """As `calibrate` will, but before the fit."""
    outputs, fields = list(quantities.simulated) if quantities.direct(names) else names, ()
    if quantities.table and quantities.fields.keys() & names:
        if derived := [name for name in names if name not in quantities.fitted]:
            raise ValueError(
                f"{listing(derived)} is derived, and cannot be observed beside a curve."
            )
        outputs, fields = quantities.table.names, quantities.table.layout.fields  # type: ignore[assignment]
    rows = None if options["conditions"] is None else len(conditions_table(options["conditions"]))
    observed = Observations.of(
        options["observations"],
        options["noise"],
        outputs,
        fields_among(outputs, fields),
        None if rows is None else np.zeros((rows, 1)),
    )
    stated_sizes(options.get("discrepancy"), [group.name for group in observed.groups])


def calibrator(quantities: Quantities) -> Calibrator:
    """A function from the surrogate to its calibration, if any, and the inputs that then hold.

    The observations are read and checked here, so that a mistake does not wait for the fit.
    """
    study, inputs = quantities.study, quantities.study.inputs
    if (settings := study.document.calibration) is None:
        return lambda model: (None, inputs)
    prior, names, options = _tests(quantities)
    set_in_test = [name for name in inputs if prior[name] is not inputs[name]]
    options |= study.document.analysis.stated("support") | {"random_state": study.seed}
    options |= settings.stated("n_samples", "threshold", "rank")
    analysis: Any = calibrate if settings.method == "bayesian" else history_match

    def calibrated(model: Any) -> tuple[Calibration | HistoryMatch, Inputs]:
        with study.about("[calibration]"):
            found = analysis(quantities.model(model, names), prior, **options)
        return found, inputs if found.samples.empty else with_priors(
            found.inputs, inputs, set_in_test
        )

    return calibrated


def posterior_target(quantities: Quantities) -> tuple[Posterior, Inputs, list[str]]:
    """With the inputs to run over, and the observed outputs.

    The inputs under `at` become conditions, so that the first runs still cover their range.
    """
    study, settings = quantities.study, quantities.study.document.calibration
    if settings is None or settings.method != "bayesian":
        raise ValueError(f"{study.path}: the target 'posterior' needs a Bayesian [calibration].")
    _, names, options = _tests(quantities)
    if at := {name: value for name, value in settings.at.items() if name in study.inputs}:
        options["conditions"] = conditions_table(options["conditions"]).assign(**at)
    inputs = held(study.inputs, {name: x for name, x in settings.at.items() if name not in at})
    return Posterior(**options, **settings.stated("n_samples")), inputs, names


def forecast(study: Study, found: Calibration | HistoryMatch) -> Prediction | None:
    """Where `predict` asks for one."""
    settings = study.document.calibration
    if not (settings and settings.predict and isinstance(found, Calibration)):
        return None
    with study.about("[calibration] predict"):
        return found.predict(None if settings.predict is True else settings.predict)


def calibration_note(study: Study, found: Calibration | HistoryMatch) -> str:
    assert study.document.calibration is not None
    at = described(study.document.calibration.at, study.inputs.units)
    test = f" at {at}" * bool(at)
    observed = listing([group.name for group in found.experiment.observed.groups])
    if isinstance(found, HistoryMatch):
        which = "all" if found.samples.empty else "some"
        used = "as stated" if found.samples.empty else "that are left"
        return (
            f"The figures use the inputs {used}: the observations of {observed}{test} ruled out "
            f"{which}."
        )
    learned = listing(found.informed) or "no input"
    return (
        f"The figures use the posterior: the observations of {observed}{test} informed {learned}."
    )


def calibration_record(study: Study, found: Calibration | HistoryMatch) -> dict[str, Any]:
    """For the JSON."""
    assert study.document.calibration is not None
    if isinstance(found, HistoryMatch):
        own = {"fraction": record(found.fraction), "threshold": found.threshold}
        return own | {"inputs": _rows(found.ranges()), "outputs": _rows(found.outputs)}
    inputs: dict[str, Any] = {}
    for name, marginal in found.inputs.items():
        if name in study.document.calibration.at or name in found.conditions:
            continue
        if labels := found.prior.categories.get(name):
            inputs[name] = {
                "probabilities": dict(zip(labels, map(float, vars(marginal)["probabilities"])))
            }
        else:
            inputs[name] = record(found.estimate(name), errors=False) | {"std": marginal.std()}
    return {
        "inputs": inputs,
        "informed": found.informed,
        "outputs": _rows(found.outputs),
        "noise": {name: record(each, errors=False) for name, each in found.noise.items()},
        "discrepancy": _rows(found.discrepancy),
        "confounded": found.confounded,
    }


def forecast_record(found: Prediction) -> list[dict[str, Any]]:
    """For the JSON: each output under each of the conditions."""
    return list(_rows(found.to_frame().reset_index()).values())


def _rows(table: pd.DataFrame) -> dict[Any, Any]:
    """With null for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("index")

"""Runs that are chosen for the figures under [refine]."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from joblib import effective_n_jobs

from ...analysis.engine.statistics import ExpectedShortfall, Mean, Quantile, Std
from ...analysis.engine.variables import variable
from ...core.runs import Runs
from ...core.warnings import TrustWarning
from ...designs.plan import design
from ...inputs.joint import Inputs
from ...simulation.stored import store_status
from ...studies.refinement.crossing import Crossing
from ...studies.refinement.loop import MOST_BATCH, refine
from ...studies.refinement.optimum import Optimum
from ...studies.refinement.result import Refinement
from ...studies.refinement.suggestion import suggest
from ...tables.names import Names
from .file import Study
from .fitting import fit_runs, levels_of, quantities_of, unfitted
from .gathering import gather, missing_of, store_runs, table_runs
from .holding import inputs_for
from .keys.section import near_match
from .quantities import Quantities
from .questions.calibration import calibrator, posterior_target
from .questions.optimization import planned_optimum
from .questions.sweeps import planned_sweeps
from .running import Placement, planned, run_options, run_study
from .simulator import settings_of, simulator_of

_NEEDS = {
    "crossing": "a level under [[sweep]]",
    "probability": "above or below under [outputs], or [events]",
    "quantiles": "quantiles under [outputs]",
    "shortfalls": "shortfalls under [outputs]",
}


def has_tolerance(study: Study) -> bool:
    return bool(study.document.refine.stated("rtol", "atol"))


def _seeks_posterior(study: Study) -> bool:
    """With a tolerance, a calibration's posterior is the only target: each run would change it."""
    asked, calibration = study.document.refine.target, study.document.calibration
    if asked and "posterior" in asked and len(asked) > 1:
        raise ValueError(f"{study.path}: [refine]: the target 'posterior' must stand alone.")
    bayesian = calibration is not None and calibration.method == "bayesian"
    return "posterior" in asked if asked else bayesian and has_tolerance(study)


def targets(quantities: Quantities) -> dict[str, list[Any]]:
    """By default the sweeps' levels; or else the events and tails; or else mean and std."""
    study, outputs = quantities.study, quantities.outputs.items()
    settings, names = study.document.refine, quantities.names
    if settings.output not in (None, *names):
        hint = near_match(str(settings.output), names)
        raise ValueError(f"{study.path}: [refine]: no output {settings.output!r}. {hint}")
    offered: dict[str, list[tuple[str, Any]]] = {
        "crossing": [
            (plan.output, Crossing(plan.statistic, over=plan.stated.over, level=level))
            for plan in planned_sweeps(quantities)
            if (level := plan.stated.level) is not None
        ],
        "probability": list(quantities.events.items()),
        "quantiles": [(name, Quantile(p)) for name, o in outputs for p in o.quantiles],
        "shortfalls": [(name, ExpectedShortfall(p)) for name, o in outputs for p in o.shortfalls],
        "mean": [(name, Mean()) for name, _ in outputs],
        "std": [(name, Std()) for name, _ in outputs],
    }
    for kind, pairs in offered.items():
        offered[kind] = [pair for pair in pairs if settings.output in (None, pair[0])]
    asked = [kind for kind in _NEEDS if offered[kind]]
    chosen: dict[str, list[Any]] = {}
    for kind in (
        settings.target or (["crossing"] if "crossing" in asked else asked) or ["mean", "std"]
    ):
        if not offered[kind]:
            need = _NEEDS.get(kind, "an output, not an event")
            raise ValueError(f"{study.path}: the target {kind!r} needs {need}.")
        for name, statistic in offered[kind]:
            chosen.setdefault(name, []).append(statistic)
    return chosen


def _seeks_optimum(study: Study) -> bool:
    return study.document.optimize is not None and not study.document.refine.target


def _target(quantities: Quantities) -> tuple[Any, Inputs, list[str]]:
    """The posterior, the best design or else the `targets`; its inputs; and its outputs."""
    posterior = _seeks_posterior(study := quantities.study)
    if study.document.refine.output is not None and (posterior or _seeks_optimum(study)):
        sought = "posterior" if posterior else "best design"
        raise ValueError(
            f"{study.path}: [refine]: the {sought} names its own outputs. Remove output, or name "
            'another target, as in target = ["mean"].'
        )
    if posterior:
        return posterior_target(quantities)
    if _seeks_optimum(study) and (plan := planned_optimum(quantities)):
        optimum = Optimum(**plan.keywords)
        return optimum, _target_inputs(study, optimum, study.inputs), plan.outputs
    return (
        (chosen := targets(quantities)),
        _target_inputs(study, chosen, study.inputs),
        list(chosen),
    )


def _target_inputs(
    study: Study, target: Optimum | dict[str, list[Any]], posterior: Inputs
) -> Inputs:
    """The inputs under which `analyze` gives those figures."""
    if isinstance(target, Optimum):
        return inputs_for(study, posterior, target.over)
    sought = {getattr(each, "over", None) for some in target.values() for each in some}
    names = [name for name in sought if name is not None]
    with study.about("[refine]"):
        for name in names if len(sought) > 1 else ():
            if (
                name in study.document.analysis.at
                or variable(study.inputs, name).marginal.epistemic
            ):
                raise ValueError(
                    f"cannot seek {name!r} beside another target. Choose one with target = "
                    '["crossing"] and output, or leave one [[sweep]] a level.'
                )
        return inputs_for(study, posterior, names)


def suggestions(study: Study, n: int, accept_changed: bool) -> pd.DataFrame:
    runs = gather(study, accept_changed)
    quantities, names = quantities_of(study, runs), study.simulated.names
    target, inputs, outputs = _target(quantities)
    calibrated, fit = calibrator(quantities), fit_runs(quantities, runs)
    if not _seeks_posterior(study):
        inputs = _target_inputs(study, target, calibrated(fit.model)[1])
    if study.fidelity:  # a new run may repeat the inputs of a coarse one
        finest = (levels := levels_of(study, runs)) == levels.max()
        runs = Runs(runs.X[finest], runs.y[finest], runs.failed[:0])

    def completed(X: pd.DataFrame) -> pd.DataFrame:
        """With arbitrary values for the inputs that are not simulated, which no run depends on."""
        rows = design(inputs, len(X) + 1, method="sobol", random_state=0, as_frame=True)[1:]
        return rows.set_axis(X.index).assign(**{name: X[name] for name in names})

    runs = Runs(completed(runs.X), runs.y, completed(runs.failed))
    options: dict[str, Any] = {"as_frame": True, "random_state": study.seed}
    return suggest(fit.giving(outputs), inputs, n, target=target, runs=runs, **options)[names]


def refine_study(study: Study, most: int | None, placement: Placement) -> Refinement:
    """Run until the tolerance is met, or the study has `most` runs."""
    outputs, settings = study.outputs.values(), study.document.refine
    posterior = _seeks_posterior(study)
    for what, stated in {
        "several levels of fidelity": study.fidelity,
        "noise under [outputs]": any(output.noise is not None for output in outputs),
        "gradients": any(output.gradients for output in outputs),
        "weights": study.weight,
        "a calibration, except for the target 'posterior'": study.document.calibration
        and not posterior,
        "inputs that are not simulated": study.simulated is not study.inputs,
    }.items():
        if stated:
            raise ValueError(
                f"{study.path}: [refine] cannot use {what}. Remove its tolerance, and use "
                "`suggest` or `run -n`."
            )
    sought = [each.over for each in study.document.sweep if each.level is not None]
    if _seeks_optimum(study) and (problem := study.document.optimize):
        sought = problem.over
    with study.about("[refine]"):  # before any run is made
        if not posterior:
            inputs_for(study, study.inputs, sought)
        elif settings.atol:
            raise ValueError("the target 'posterior' takes rtol, not atol.")
    simulator = simulator_of(study)
    assert study.store is not None
    planned(study, simulator, placement)  # drops pending rows of distributions that have changed
    if placement.retry_failed and store_status(study.store).failed:
        run_study(study, None, placement)
    given = table_runs(study) if study.tables else None
    if given is not None and (listed := settings_of(study).outputs):
        # A function's bare numbers are matched to the table's columns by their order.
        order = sorted(given.y, key=Names(list(listed)).named)
        given = replace(given, y=given.y[order])
    names = getattr(simulator, "outputs", None) or (None if given is None else list(given.y))
    if names is None or (given is None and getattr(simulator, "curves", None)):
        given = _first_run(study, placement)
        names = list(given.y)
    quantities = Quantities(study, list(names), None if given is None else given.y)
    target, inputs, read = _target(quantities)
    if isinstance(target, dict):  # `refine` has its own fits for the simulator's outputs
        read = [name for name in read if name not in quantities.simulated]
    limits: dict[str, Any] = settings.stated("rtol", "atol", "max_runs")
    limits |= {"max_runs": most} if most else {}
    with run_options(study, placement) as options, warnings.catch_warnings():
        warnings.simplefilter("ignore", TrustWarning)  # each is in the result's `.warnings`
        del options["stop_after"], options["retry_failed"]
        # On Dask, all the workers that have joined.
        workers = effective_n_jobs(options["n_jobs"] or (-1 if placement.scheduler else 1))
        found = refine(
            simulator,
            inputs,
            target=target,
            batch_size=settings.batch_size or min(max(workers, 1), MOST_BATCH),
            runs=given,
            missing=missing_of(study, list(names)),
            surrogate=unfitted(study, quantities.fitted),
            derived=partial(quantities.model, names=read),
            random_state=study.seed,
            **limits,
            **options,
        )
    return replace(found, glossary=found.glossary | quantities.glossary)


def _first_run(study: Study, placement: Placement, tries: int = 5) -> Runs:
    """A function shows the names of its outputs only by running."""
    assert study.store is not None
    for n in range(1, tries + 1):
        if study.store.exists() and store_status(study.store).succeeded:
            break
        run_study(study, n, replace(placement, retry_failed=n == 1))
    runs = store_runs(study, placement.accept_changed)
    if not len(runs):
        raise ValueError(f"The first {tries} runs all failed. The last: {runs.reasons[-1]}")
    return Runs(runs.X[:1], runs.y[:1])

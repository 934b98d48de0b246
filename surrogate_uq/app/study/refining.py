"""Runs that are chosen for the figures under [refine]."""

import warnings
from dataclasses import replace
from typing import Any

import pandas as pd
from joblib import effective_n_jobs

from ...analysis.engine.statistics import ExpectedShortfall, Mean, Probability, Quantile, Std
from ...core.runs import Runs
from ...core.warnings import TrustWarning
from ...inputs.joint import Inputs
from ...simulation.stored import store_status
from ...studies.refinement.crossing import Crossing
from ...studies.refinement.loop import MOST_BATCH, refine
from ...studies.refinement.result import Refinement
from ...studies.refinement.suggestion import suggest
from .file import Study
from .fitting import fit_runs, outputs_of, unfitted
from .gathering import gather, store_runs, table_runs
from .holding import held, needs_laws, released
from .keys.schema import Output
from .keys.section import near_match
from .questions.calibration import calibrator
from .questions.sweeps import planned_sweeps
from .running import Placement, placed, planned, run_study
from .simulator import simulator_of


def has_tolerance(study: Study) -> bool:
    return bool(study.document.refine.stated("rtol", "atol"))


def targets(study: Study, outputs: dict[str, Output]) -> dict[str, list[Any]]:
    """By default the sweeps' levels; or else the thresholds and tails; or else mean and std."""
    settings = study.document.refine
    crossings: dict[str, list[Any]] = {}
    for plan in planned_sweeps(study, outputs):
        if (level := plan.stated.level) is not None and settings.output in (None, plan.output):
            found = Crossing(plan.statistic, over=plan.stated.over, level=level)
            crossings.setdefault(plan.output, []).append(found)
    if settings.output is not None:
        if settings.output not in outputs:
            hint = near_match(settings.output, outputs)
            raise ValueError(f"{study.path}: [refine]: no output {settings.output!r}. {hint}")
        outputs = {settings.output: outputs[settings.output]}
    offered: dict[str, dict[str, list[Any]]] = {
        "crossing": crossings,
        "shortfalls": {
            name: [*map(ExpectedShortfall, o.shortfalls)]
            for name, o in outputs.items()
            if o.shortfalls
        },
        "mean": {name: [Mean()] for name in outputs},
        "std": {name: [Std()] for name in outputs},
        "probability": {
            name: [Probability(above=output.above, below=output.below)]
            for name, output in outputs.items()
            if output.threshold
        },
        "quantiles": {
            name: [*map(Quantile, output.quantiles)]
            for name, output in outputs.items()
            if output.quantiles
        },
    }
    tails = [kind for kind in ("probability", "quantiles", "shortfalls") if offered[kind]]
    usual = ["crossing"] if crossings else tails or ["mean", "std"]
    chosen: dict[str, list[Any]] = {}
    for kind in settings.target or usual:
        if not offered[kind]:
            key = "above or below" if kind == "probability" else kind
            need = "a level under [[sweep]]" if kind == "crossing" else f"{key} under [outputs]"
            raise ValueError(f"{study.path}: the target {kind!r} needs {need}.")
        for name, statistics in offered[kind].items():
            chosen.setdefault(name, []).extend(statistics)
    return chosen


def _require_laws(study: Study) -> None:
    """Before any run is made. An interval will do for an input that is sought or held."""
    document = study.document
    fixed = [*document.analysis.at, *(s.over for s in document.sweep if s.level is not None)]
    if loose := [name for name in study.inputs.epistemic if name not in fixed]:
        raise ValueError(
            f"{study.path}: choosing runs for a target needs a law for every input, but "
            f"{loose} are intervals. Use `design`, or `run` without a tolerance."
        )


def _aimed(study: Study, target: dict[str, list[Any]], posterior: Inputs) -> Inputs:
    """The inputs under which `analyze` gives those figures."""
    goals, at = [each for some in target.values() for each in some], study.document.analysis.at
    sought = {each.over if isinstance(each, Crossing) else None for each in goals}
    names = [name for name in sought if name is not None]
    for name in names:
        if len(sought) > 1 and (name in at or name in study.inputs.epistemic):
            raise ValueError(
                f"{study.path}: [refine] cannot seek {name!r} beside another target. Choose one "
                'with target = ["crossing"] and output, or leave one [[sweep]] a level.'
            )
    with study.about("[analysis] at"):
        free = released(posterior, study.inputs, names)
        inputs = held(free, {name: value for name, value in at.items() if name not in names})
    if loose := [name for name in inputs.epistemic if name not in names]:
        raise ValueError(f"{study.path}: [refine]: {needs_laws(loose)}")
    return inputs


def suggestions(study: Study, n: int, accept_changed: bool) -> pd.DataFrame:
    _require_laws(study)
    gathered = gather(study, accept_changed)
    outputs = outputs_of(study, gathered)
    target, calibrated = targets(study, outputs), calibrator(study, list(outputs))
    _aimed(study, target, study.inputs)
    fit = fit_runs(study, gathered)
    runs = replace(fit.runs, X=fit.runs.X[study.inputs.names])
    runs = replace(runs, failed=runs.failed[study.inputs.names])
    return suggest(
        fit.model,
        _aimed(study, target, calibrated(fit.model)[1]),
        n,
        target=target,
        runs=None if study.fidelity else runs,
        as_frame=True,
        random_state=study.seed,
    )


def refine_study(study: Study, most: int | None, placement: Placement) -> Refinement:
    """Run until the tolerance is met, or the study has `most` runs."""
    _require_laws(study)
    if study.fidelity or any(output.noise is not None for output in study.outputs.values()):
        raise ValueError(
            f"{study.path}: [refine] takes one level of fidelity, and noise only under "
            "[surrogate]. Remove its tolerance, and use `suggest` or `run -n`."
        )
    if any(output.gradients for output in study.outputs.values()):
        raise ValueError(
            f"{study.path}: [refine] cannot use gradients. Remove its tolerance, and use `suggest` "
            "or `run -n`."
        )
    if study.document.calibration or study.weight:
        what = "weights" if study.weight else "a calibration, which each run would change"
        raise ValueError(
            f"{study.path}: [refine] cannot use {what}. Remove its tolerance, and use `suggest` or "
            "`run -n`."
        )
    simulator, settings = simulator_of(study), study.document.refine
    assert study.store is not None
    planned(study, simulator, placement)  # or `refine` would finish the rows of an earlier law
    if placement.retry_failed and store_status(study.store).failed:
        run_study(study, None, placement)
    given = table_runs(study) if study.tables else None
    names = getattr(simulator, "outputs", None) or (None if given is None else list(given.y))
    if names is None:
        given = _first_run(study, placement)
        names = list(given.y)
    target = targets(study, study.outputs_among(names))
    stated: dict[str, Any] = settings.stated("rtol", "atol", "max_runs")
    stated |= {"max_runs": most} if most else {}
    with placed(study, placement) as options, warnings.catch_warnings():
        warnings.simplefilter("ignore", TrustWarning)  # each is in the result's `.warnings`
        del options["stop_after"], options["retry_failed"]
        # On Dask, all the workers that have joined.
        workers = effective_n_jobs(options["n_jobs"] or (-1 if placement.scheduler else 1))
        return refine(
            simulator,
            _aimed(study, target, study.inputs),
            target=target,
            batch_size=settings.batch_size or min(max(workers, 1), MOST_BATCH),
            runs=given,
            surrogate=unfitted(study, study.outputs_among(names)),
            random_state=study.seed,
            **stated,
            **options,
        )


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

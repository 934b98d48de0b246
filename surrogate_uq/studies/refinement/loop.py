"""`refine`: add runs until each target's interval meets its tolerance."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.engine.notes import shared_notes
from ...analysis.engine.statistics import Probability
from ...core.arrays import Seed, count, generator
from ...core.diagnostics import Diagnostic, sound
from ...core.glossary import Glossary, of_outputs
from ...core.progress import progress
from ...inputs.joint import as_inputs
from ...surrogates.auto.surrogate import AutoSurrogate
from ...surrogates.base import Surrogate
from ...surrogates.validation import LEAST_RUNS, q2_text
from ...tables.missing import Missing
from .campaign import Campaign
from .protocol import Target
from .result import Refinement, figures_of, history_of
from .stopping import unseen_share, with_unseen, without_false_crossing
from .study import AdaptiveStudy, Verdict, diagnostics_of, runs_before_fit
from .target_estimate import TargetEstimate
from .targets import check_inputs, goals_of, tolerances

MOST_BATCH = 1000
_ALL_RUN = "every combination of inputs that matters has been run"
_UNCONFIRMED = "the tolerance is met, but the stopping checks have not confirmed it"


def refine(
    simulator: Any,
    inputs: Any,
    *,
    target: Any,
    rtol: float | None = None,
    atol: float | None = None,
    max_runs: int = 200,
    batch_size: int = 1,
    runs: Any = None,
    output: str | int | None = None,
    surrogate: Surrogate | None = None,
    derived: Callable[[Surrogate], Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    timeout: float | None = None,
    retries: int = 0,
    accept_changed: bool = False,
    missing: Missing = None,
    random_state: Seed = None,
) -> Refinement:
    """Run a simulator where it narrows the target's interval most, until that meets a tolerance.

    Parameters
    ----------
    simulator : callable, Command or UM-Bridge model
    inputs : Inputs
    target : statistic, list, or dict of these by output
        `Mean()`, `Std()`, `Quantile(p)`, `ExpectedShortfall(p)` or `Probability(...)`; or a
        `Crossing` of one, for the value of an input at which it meets a level.
    rtol, atol : float, optional
        The 95% interval's half-width must fall to `max(atol, rtol * abs(value))`. With neither,
        `rtol` is 0.05 for a probability and 0.01 for the others.
    max_runs : int
        The budget. It counts failed runs, and those of `runs` and of the store.
    batch_size : int
        Runs are asked for in multiples of this. Set it to the number of workers.
    runs : Runs or (X, y), optional
        Runs to start from.
    output : str or int, optional
        Which of several outputs the target is about; by default each of them.
    surrogate : optional
        An unfitted surrogate of this package, in place of `AutoSurrogate`.
    derived : callable, optional
        Takes each fitted surrogate, and gives a function of rows that calls it. A target may then
        name an output of that function, which returns a DataFrame.
    store, n_jobs, timeout, retries, accept_changed
        As in `run`. A call that was killed goes on from its store.
    missing : list of float or str, optional
        As in `run`, for all runs together, those of `runs` included.
    random_state : int, optional

    Returns
    -------
    Refinement

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> inputs = {"strength": normal(mean=40, std=4), "load": normal(mean=15, std=3)}
    >>> margin = lambda X: X[:, 0] - X[:, 1]
    >>> result = refine(margin, inputs, target=Probability(below=0), random_state=0)
    >>> result.converged, f"{result.estimate.value:.1e}"
    (True, '2.9e-07')
    """
    inputs, goals = as_inputs(inputs), goals_of(target, output, rtol, atol)
    check_inputs(goals, inputs, "refine")
    most, batch = count("max_runs", max_runs, LEAST_RUNS), batch_of("batch_size", batch_size)
    if not isinstance(surrogate, Surrogate | None):
        raise TypeError(
            "surrogate= must be one of this package's, such as GaussianProcessSurrogate(); "
            f"got {type(surrogate).__name__}."
        )
    options = {"timeout": timeout, "retries": retries, "accept_changed": accept_changed}
    campaign = Campaign(simulator, inputs, store, missing, n_jobs=n_jobs, **options)
    if not campaign.space.varying:
        raise ValueError("Every input is a constant, so there is nothing to refine.")
    seed = int(generator(random_state).integers(2**62))
    template = AutoSurrogate() if surrogate is None else surrogate
    study = AdaptiveStudy(campaign, goals, template, seed, derived, None if goals else target)
    asked = tolerances(rtol, atol, Target.rtol if goals else target.rtol)
    with campaign.keeping_runs():
        campaign.resume(runs, most)
        study.begin(most, batch)
        if not goals:
            return _pursued(study, target, asked, most, batch)
        verdict, steps = _advance(study, most, batch)

    targets, response = verdict.targets, verdict.estimator.response
    short = [] if verdict.converged else [_shortfall(verdict, len(campaign), most)]
    found = [[*short, *diagnostics_of(each, verdict.settled)] for each in targets]
    estimates = {
        each.goal.label: replace(each.estimate, diagnostics=None).flagged(
            own, response.names * bool(np.ndim(each.estimate.value))
        )
        for each, own in zip(targets, found)
    }
    history = [
        (
            made,
            [f for t in some for f in figures_of(t.goal, t.estimate, campaign.names)],
            [x for t in some for x in t.goal.tolerance(t.estimate).ravel()],
        )
        for made, some in steps
    ]
    return Refinement(
        estimates,
        verdict.converged,
        verdict.estimator.model,
        campaign.runs(),
        history_of(history),
        campaign.made,
        max(unseen_share(each, campaign.sites) for each in targets),
        [*_compressions(targets), *shared_notes(response, slice(None))],
        sound(each for own in found for each in own),
        [f for g in goals for f in figures_of(g, estimates[g.label], campaign.names)],
        inputs.measured,
        _glossary(study),
    )


def _glossary(study: AdaptiveStudy) -> Glossary:
    template, campaign = study.template, study.campaign
    declared = of_outputs(template.units, template.descriptions, campaign.names)
    return campaign.inputs.glossary | declared


def _pursued(
    study: AdaptiveStudy, target: Target, asked: tuple[float, float], most: int, batch: int
) -> Refinement:
    """Assess and run in turn."""
    campaign, steps = study.campaign, []
    with progress(None, "Refining", most) as bar:
        while True:
            bar.update(len(campaign) - bar.n)
            surrogate = study.fits().plain.model
            found = target.assess(study.stage(surrogate, *asked))
            steps.append((len(campaign), found.figures, found.tolerances))
            if found.converged or (obstacle := found.obstacle) or len(campaign) >= most:
                break
            n = -(-runs_before_fit(len(campaign), found.ratio) // batch) * batch
            if not len(X := found.next_runs(min(n, most - len(campaign)))):
                obstacle = _ALL_RUN
                break
            campaign.run(X)
    answer, short = found.result(), []
    if not found.converged:
        size = f"{found.ratio:.2g} times" if found.ratio < np.inf else "far from"
        state = f"the error is {size} the tolerance"
        short = [_unmet(obstacle, state if found.ratio > 1 else _UNCONFIRMED, len(campaign), most)]
    figures = [figure.flagged(short) for figure in found.figures]
    return Refinement(
        {str(figure.row[None]): figure.estimate for figure in figures},
        found.converged,
        surrogate,
        campaign.runs(),
        history_of(steps),
        campaign.made,
        np.nan,
        [],
        sound([*short, *answer.warnings]),
        figures,
        campaign.inputs.measured,
        _glossary(study),
        {target.answer: answer},
    )


def batch_of(name: str, n: Any) -> int:
    if count(name, n) > MOST_BATCH:
        raise ValueError(f"{name} is limited to {MOST_BATCH}, got {n!r}. For more, use design.")
    return int(n)


def _advance(
    study: AdaptiveStudy, most: int, batch: int
) -> tuple[Verdict, list[tuple[int, list[TargetEstimate]]]]:
    """Judge and run in turn. Gives the last verdict, and the estimates after each batch."""
    campaign, steps = study.campaign, []
    with progress(None, "Refining", most) as bar:
        while True:
            bar.update(len(campaign) - bar.n)
            verdict = study.judge(last=len(campaign) >= most)
            if verdict.converged or verdict.obstacle or len(campaign) >= most:
                break
            X = study.next_runs(verdict, batch)[: most - len(campaign)]
            if not len(X):
                verdict = replace(verdict, obstacle=_ALL_RUN)
                break
            steps.append((len(campaign), verdict.targets))
            campaign.run(X)
    if not verdict.converged:
        # Where the simulator crashes, the search cannot finish either.
        targets = [
            with_unseen(each, campaign.sites)
            if len(verdict.pending) or np.any(each.crash_width)
            else each
            for each in verdict.targets
        ]
        verdict = replace(verdict, targets=list(map(without_false_crossing, targets)))
    return verdict, [*steps, (len(campaign), verdict.targets)]


def _compressions(targets: list[TargetEstimate]) -> list[str]:
    return [
        f"{each.goal.label} is computed from a fit to the output compressed by asinh about the "
        f"threshold, with Q² {q2_text(each.response.fits[0].surrogate.validation_.q2)}."
        for each in targets
        if each.compressed
    ]


def _shortfall(verdict: Verdict, runs: int, most: int) -> Diagnostic:
    worst = max(verdict.targets, key=lambda target: target.ratio)
    obstacle = verdict.obstacle or (worst.root.obstacle if worst.root else "")
    if worst.ratio <= 1:
        state = _UNCONFIRMED
    elif worst.ratio < np.inf:
        state = f"the half-width for {worst.goal.label} is {worst.ratio:.2g} times the tolerance"
    else:
        state = f"the half-width for {worst.goal.label} is far from the tolerance"
    if len(verdict.pending):
        state += ". The search for unseen failure regions is unfinished, and the interval " + (
            "allows for one" if worst.margin else "does not allow for one"
        )
    near_zero = bool(np.any((worst.estimate.low <= 0) & (worst.estimate.high >= 0)))
    if worst.root:
        near_zero &= bool(np.isfinite(worst.estimate.high - worst.estimate.low))
    elif isinstance(worst.goal.statistic, Probability):  # a wide interval of one always reaches 0
        near_zero = worst.empty
    advice = " A figure near 0 needs atol." if near_zero and not worst.goal.atol else ""
    if worst.input_ratio > 1:
        advice += " No number of runs will meet it: that takes further measurements of the inputs."
    if worst.tied:
        advice += " Many runs tie at the threshold: an output that is not clipped needs far fewer."
    return _unmet(obstacle, state, runs, most, advice)


def _unmet(obstacle: str, state: str, runs: int, most: int, advice: str = "") -> Diagnostic:
    if obstacle:
        reason = f"Stopped short of the tolerance after {runs} runs: {obstacle}"
        return Diagnostic("tolerance_not_met", reason=reason, advice="")
    above = f" above the {runs} runs at hand" if runs > most else ""
    reason = f"The budget of {most} runs is spent: {state}"
    advice = f"Raise max_runs{above} to go on.{advice}"
    return Diagnostic("tolerance_not_met", reason=reason, advice=advice)

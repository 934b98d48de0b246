"""`refine`: add runs until each target's interval meets its tolerance."""

import os
from collections.abc import Callable
from typing import Any

from ...core.arrays import Seed, count, generator
from ...core.diagnostics import Diagnostic, sound
from ...core.glossary import of_outputs
from ...inputs.joint import as_inputs
from ...surrogates.auto.surrogate import AutoSurrogate
from ...surrogates.base import Surrogate
from ...surrogates.validation import LEAST_RUNS
from ...tables.missing import Missing
from .campaign import Campaign
from .precision import as_target
from .protocol import Assessment, Conclusion
from .result import Refinement, history_of
from .study import AdaptiveStudy
from .targets import tolerances

MOST_BATCH = 1000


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
        Takes each fitted surrogate, and gives a function of rows that calls it. A target is then
        about that function, unless it names an output that only the simulator has.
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
    >>> from surrogate_uq import Probability, normal
    >>> inputs = {"strength": normal(mean=40, std=4), "load": normal(mean=15, std=3)}
    >>> margin = lambda X: X[:, 0] - X[:, 1]
    >>> result = refine(margin, inputs, target=Probability(below=0), random_state=0)
    >>> result.converged, f"{result.estimate.value:.1e}"
    (True, '2.9e-07')
    """
    inputs, target = as_inputs(inputs), as_target(target, output, "refine", rtol, atol)
    target.check(inputs, [])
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
    study = AdaptiveStudy(campaign, target, template, seed, derived)
    asked = tolerances(rtol, atol, target.rtol)
    with campaign.keeping_runs():
        campaign.resume(runs, most)
        study.begin(most, batch)
        fitted, found, steps = study.advance(asked, most, batch)
        end = target.conclude(found)
    short = [] if found.converged else [_unmet(found, end, len(campaign), most)]
    return Refinement(
        {label: estimate.flagged(short) for label, estimate in end.estimates.items()},
        found.converged,
        fitted,
        campaign.runs(),
        history_of([*steps, (len(campaign), end.figures, end.tolerances)]),
        campaign.made,
        end.unseen_share,
        end.notes,
        sound([*short, *end.warnings]),
        [figure.flagged(short) for figure in end.figures],
        inputs.measured,
        inputs.glossary | of_outputs(template.units, template.descriptions, campaign.names),
        {name: target.unconfirmed(own, short) for name, own in end.answers.items()},
    )


def batch_of(name: str, n: Any) -> int:
    if count(name, n) > MOST_BATCH:
        raise ValueError(f"{name} is limited to {MOST_BATCH}, got {n!r}. For more, use design.")
    return int(n)


def _unmet(found: Assessment, end: Conclusion, runs: int, most: int) -> Diagnostic:
    if obstacle := found.obstacle or end.obstacle:
        reason = f"Stopped short of the tolerance after {runs} runs: {obstacle}"
        return Diagnostic("tolerance_not_met", reason=reason, advice="")
    above = f" above the {runs} runs at hand" if runs > most else ""
    reason = f"The budget of {most} runs is spent: {end.state}"
    advice = f"Raise max_runs{above} to go on.{end.advice}"
    return Diagnostic("tolerance_not_met", reason=reason, advice=advice)

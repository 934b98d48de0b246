"""`refine`: buy runs until a figure is known well enough."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...analysis.response import Response
from ...analysis.statistics import Probability, Quantile
from ...core.alarms import PoorSurrogateWarning, TrustWarning, sound
from ...core.arrays import Array, Seed, count, generator
from ...core.progress import progress
from ...designs.plan import design
from ...inputs.joint import Inputs, as_inputs
from ...simulation.ledger import SimulatorError
from ...surrogates.auto import AutoSurrogate
from ...surrogates.base import Surrogate
from ...surrogates.validation import LEAST_RUNS, q2_text
from .campaign import Campaign
from .goals import Goal, goals_of
from .narrowing import narrowing_runs
from .probes import probing_runs, unseen_share
from .readers import Readers
from .reading import Reader, Reading
from .result import Refinement, history_of

MOST_BATCH = 1000
_PACE = 0.07  # of the runs so far are added before the next fit, for each halving still needed
_LEAST_PACE = 0.06
_NEARLY = 1.1  # a quick reading this close to the tolerance earns a close one
_SWAMPED = 0.02  # beside what crashes leave open, so small an error is not worth more runs
_STEADY = 1.5  # how far, in tolerances, the last tenth of the runs may have moved the figure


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
    store: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    timeout: float | None = None,
    retries: int = 0,
    accept_changed: bool = False,
    random_state: Seed = None,
) -> Refinement:
    """Run a simulator where it narrows the target's interval most, until that meets a tolerance.

    Parameters
    ----------
    simulator : callable, Command or UM-Bridge model
    inputs : Inputs
    target : statistic, list, or dict of these by output
        `Mean()`, `Std()`, `Quantile(p)` or `Probability(...)`.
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
    store, n_jobs, timeout, retries, accept_changed
        As in `run`. A call that was killed goes on from its store.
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
    inputs.require_aleatory("refine")
    most, batch = count("max_runs", max_runs, LEAST_RUNS), batch_of("batch_size", batch_size)
    if not isinstance(surrogate, Surrogate | None):
        raise TypeError(
            "surrogate= must be one of this package's, such as GaussianProcessSurrogate(); "
            f"got {type(surrogate).__name__}."
        )
    options = {"timeout": timeout, "retries": retries, "accept_changed": accept_changed}
    campaign = Campaign(simulator, inputs, store, n_jobs=n_jobs, **options)
    if not campaign.space.varying:
        raise ValueError("Every input is a constant, so there is nothing to refine.")
    seed = int(generator(random_state).integers(2**62))
    study = Study(campaign, goals, AutoSurrogate() if surrogate is None else surrogate, seed)
    with campaign.keeping_runs():
        campaign.resume(runs, most)
        study.begin(most, batch)
        verdict, steps = _advance(study, most, batch)

    readings, response = verdict.readings, verdict.reader.response
    alarms = [alarm for each in readings for alarm in _alarms(each, verdict.converged)]
    if not verdict.converged:
        alarms.insert(0, TrustWarning(_shortfall(verdict, len(campaign), most)))
    return Refinement(
        {each.goal.label: each.estimate for each in readings},
        verdict.converged,
        verdict.reader.model,
        campaign.runs(),
        history_of(steps, campaign.names),
        campaign.made,
        unseen_share(campaign.sites, max(each.frontier for each in readings)),
        _describe(response, readings),
        sound({str(alarm): alarm for alarm in alarms}.values()),
    )


def batch_of(name: str, n: Any) -> int:
    if count(name, n) > MOST_BATCH:
        raise ValueError(f"{name} is limited to {MOST_BATCH}, got {n!r}. For more, use design.")
    return int(n)


@dataclass(frozen=True)
class Verdict:
    """`owed` are the probes still to run. An `obstacle` says why more runs would not help."""

    reader: Reader
    readings: list[Reading]
    owed: Array
    converged: bool
    obstacle: str = ""


@dataclass(frozen=True)
class Study:
    """Each decision follows from the seed and the runs so far, so a study resumes as it went."""

    campaign: Campaign
    goals: list[Goal]
    template: Surrogate
    seed: int

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.campaign), purpose])

    def begin(self, most: int, batch: int) -> None:
        """A small design, wider for goals in the tails; more of it while too few runs succeed."""
        campaign = self.campaign
        tails = any(isinstance(goal.statistic, Probability | Quantile) for goal in self.goals)
        size = min(first_size(campaign.inputs, len(campaign.space.varying)), most)
        widen = 1.6 if tails else 1.2
        self._check()
        while len(campaign) < most and (
            len(campaign) < size or campaign.succeeded < LEAST_RUNS + 1
        ):
            if len(campaign) >= 2 * size and not campaign.succeeded:
                break
            n = size - len(campaign) if len(campaign) < size else size // 2
            X = design(
                campaign.inputs,
                min(-(-n // batch) * batch, most - len(campaign)),
                extend=campaign.X if len(campaign) else None,
                widen=widen if len(campaign) < size else 1,
                random_state=self._rng(0),
            )
            # Without a store an error loses the runs, so one batch shows the outputs first.
            for rows in np.split(X, [len(X) if campaign.store or campaign.names else batch]):
                if len(rows):
                    campaign.run(rows)
                    self._check()
        if campaign.succeeded < LEAST_RUNS:
            reason = next(filter(None, reversed(campaign.reasons)))
            raise SimulatorError(
                f"Only {campaign.succeeded} of {len(campaign)} runs succeeded, and a surrogate "
                f"needs {LEAST_RUNS}. Mend the cause, or raise max_runs. The last failure: {reason}"
            )

    def _check(self) -> None:
        for goal in self.goals:
            goal.check(self.campaign.names)

    def fits(self, n: int | None = None) -> Readers:
        """Of the first `n` runs, by default all."""
        campaign = self.campaign
        return Readers(self.template, campaign.inputs, campaign.runs(n), self.seed % 2**31)

    def judge(self, *, last: bool) -> Verdict:
        """Fit, read the goals, and decide whether the study is done."""
        fits, rng, sites = self.fits(), self._rng(2), self.campaign.sites
        reader, pairs = fits.plain, [(fits.of(goal), goal) for goal in self.goals]
        readings = [own.read(goal, rng) for own, goal in pairs]
        owed = probing_runs(readings, sites)
        nearly = not len(owed) and all(
            r.open_ratio <= max(_NEARLY, _SWAMPED * r.blind_ratio) or r.empty for r in readings
        )
        if not (nearly or last):
            return Verdict(reader, readings, owed, False)
        readings = [own.read_closely(goal, rng) for own, goal in pairs]
        owed = probing_runs(readings, sites)
        verdict, unmet = (
            Verdict(reader, readings, owed, False),
            [r for r in readings if r.ratio > 1],
        )
        if len(owed):
            return verdict
        if not unmet:
            poor = any(
                isinstance(a, PoorSurrogateWarning) for r in readings for a in _alarms(r, True)
            )
            if poor and self._young():  # later, noise is the likelier cause
                return verdict
            return replace(verdict, converged=self.steady(readings))
        obstacles = [self._obstacle(reading) for reading in unmet]
        return replace(verdict, obstacle=obstacles[0] if all(obstacles) else "")

    def steady(self, readings: list[Reading]) -> bool:
        """Whether a fit without the latest runs gives the same figures."""
        n = len(self.campaign) - max(len(self.campaign) // 10, 2)
        if (~self.campaign.sites.failed[:n]).sum() < LEAST_RUNS:
            return False
        earlier, rng = self.fits(n), self._rng(3)
        for reading in readings:
            then = earlier.of(reading.goal).read(reading.goal, rng).estimate
            moved = np.maximum(
                abs(then.value - reading.estimate.value) - 2 * then.sampling_error, 0
            )
            if reading.goal.ratios(reading.estimate, moved).max() > _STEADY:
                return False
        return True

    def _young(self) -> bool:
        campaign = self.campaign
        return len(campaign) < 3 * first_size(campaign.inputs, len(campaign.space.varying))

    def _obstacle(self, reading: Reading) -> str:
        if self._young():
            return ""
        if reading.empty:
            return "no failure was found; to accept 0, give an atol as large as its upper bound"
        if reading.open_ratio > max(1, _SWAMPED * reading.blind_ratio):
            return ""
        if reading.blind_ratio > 0.9:
            return "the simulator gives no output for too large a share of the inputs"
        if reading.sampling_ratio > 1:
            return "the tolerance is finer than the surrogate can be sampled; loosen it"
        return ""

    def next_runs(self, verdict: Verdict, batch: int) -> Array:
        """The probes that are owed, and more runs the further the goals are from being met."""
        readings, owed, made = verdict.readings, verdict.owed, len(self.campaign)
        halvings = np.log2(np.clip(max(each.open_ratio for each in readings), 1, 8))
        n = max(int(made * max(_PACE * halvings, _LEAST_PACE)), len(owed), 1)
        if halvings >= 3:  # the frontier is not known yet, so the probes could be wasted
            owed = owed[: (n + 1) // 2]
        n = -(-n // batch) * batch - len(owed)
        if not n:
            return owed
        sites = self.campaign.sites.adding(owed)
        return np.vstack([owed, narrowing_runs(readings, sites, n, self._rng(4))])


def _advance(
    study: Study, most: int, batch: int
) -> tuple[Verdict, list[tuple[int, list[Reading]]]]:
    """Judge and run in turn. Gives the last verdict, and the readings at each number of runs."""
    campaign, steps = study.campaign, []
    with progress(None, "Refining", most) as bar:
        while True:
            bar.update(len(campaign) - bar.n)
            verdict = study.judge(last=len(campaign) >= most)
            steps.append((len(campaign), verdict.readings))
            if verdict.converged or verdict.obstacle or len(campaign) >= most:
                return verdict, steps
            X = study.next_runs(verdict, batch)[: most - len(campaign)]
            if not len(X):
                return replace(verdict, obstacle="every row that matters has been run"), steps
            campaign.run(X)


def first_size(inputs: Inputs, d: int) -> int:
    """Enough for a slope along each input and label, with runs to check it on."""
    return max(d + 4 + sum(len(labels) - 1 for labels in inputs.categories.values()), 8)


def _alarms(reading: Reading, converged: bool) -> list[TrustWarning]:
    """Q² does not speak against a probability that has converged.

    Most of its runs lie on the threshold, so the lone probes far from it decide Q².
    """
    alarms = [*reading.response.alarms(), *reading.alarms]
    if converged and isinstance(reading.goal.statistic, Probability):
        return [alarm for alarm in alarms if not isinstance(alarm, PoorSurrogateWarning)]
    return alarms


def _describe(plain: Response, readings: list[Reading]) -> str:
    others = [
        f" {each.goal.label} is read from a fit to the output compressed about the threshold, "
        f"with Q² {q2_text(each.response.q2()[0])}."
        for each in readings
        if each.compressed
    ]
    return "".join([plain.describe(), *others])


def _shortfall(verdict: Verdict, runs: int, most: int) -> str:
    worst = max(verdict.readings, key=lambda reading: reading.ratio)
    if verdict.obstacle:
        return f"Stopped short of the tolerance after {runs} runs: {verdict.obstacle}."
    if worst.ratio <= 1:
        state = "the interval is narrow enough, but the checks for unseen regions are unfinished"
    elif worst.ratio < np.inf:
        state = f"the half-width for {worst.goal.label} is {worst.ratio:.2g} times the tolerance"
    else:
        state = f"the half-width for {worst.goal.label} is far from the tolerance"
    near_zero = bool(np.any((worst.estimate.low <= 0) & (worst.estimate.high >= 0)))
    if isinstance(worst.goal.statistic, Probability):  # a wide interval of one always reaches 0
        near_zero = worst.empty
    above = f" above the {runs} runs at hand" if runs > most else ""
    advice = " A figure near 0 needs atol." if near_zero and not worst.goal.atol else ""
    return f"The budget of {most} runs is spent: {state}. Raise max_runs{above} to go on.{advice}"

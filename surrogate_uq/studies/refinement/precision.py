"""Statistics as a target: each interval is to meet its tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...analysis.engine.notes import columns_among, shared_notes
from ...analysis.engine.statistics import Probability
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.figure import Figure
from ...core.warnings import ExtrapolationWarning, PoorSurrogateWarning
from ...inputs.joint import Inputs
from ...surrogates.validation import q2_text
from .acquisition import narrowing_runs
from .exploration.probes import probing_runs
from .protocol import Assessment, Conclusion, Stage, Target, state_of
from .stopping import CRASHES, early, settled, unseen_share, with_unseen, without_false_crossing
from .study import FAR, whole_batches
from .target_estimate import TargetEstimate
from .targets import Goal, goals_of

# In tolerances: a quick estimate this narrow is repeated with more samples. Its half-width is about
# 10% larger than a precise one's, and varies by 20%.
_NEARLY = 1.4
_BESIDE_CRASHES = 0.02  # of the half-width due to crashes: a smaller error is not worth more runs
_MOST_INPUT_ERROR = 0.8  # in tolerances; with less, more runs can still meet the tolerance
_FIRST_PROBES = 4  # at a time, while no failure has been found


@dataclass(frozen=True)
class Precision(Target):
    """`what` names the caller, for the error messages."""

    goals: list[Goal]
    what: str

    @property
    def widen(self) -> float:
        statistics = [goal.statistic for goal in self.goals]
        tails = any(isinstance(s, Probability) or s.tail_probability < 1 for s in statistics)
        return 2.0 if tails else super().widen

    def check(self, inputs: Inputs, outputs: Sequence[str]) -> None:
        for goal in self.goals:
            goal.check(inputs, outputs, self.what)

    def assess(self, stage: Stage) -> Assessment:
        """By quick estimates, which are repeated with more samples where they may end the study."""
        rng, pairs = stage.rng(2), [(stage.fits.of(goal), goal) for goal in self.goals]
        targets = [own.evaluate(goal, rng) for own, goal in pairs]
        if early(stage):  # so few runs cannot show that a level is crossed nowhere, or twice
            targets = [replace(r, root=r.root and replace(r.root, obstacle="")) for r in targets]
        pending, done, obstacle = probing_runs(targets, stage.sites), False, ""
        nearly = not len(pending) and all(
            r.reducible_ratio <= max(_NEARLY, _BESIDE_CRASHES * r.crash_ratio) or r.empty
            for r in targets
        )
        if nearly or stage.last:
            targets = [own.evaluate_precisely(goal, rng) for own, goal in pairs]
            if not len(pending := probing_runs(targets, stage.sites)):
                done, obstacle = _verdict(targets, stage)
        return Assessment(
            *_figures(targets, stage),
            max(each.reducible_ratio for each in targets),
            done and not obstacle,
            partial(_next_runs, targets, pending, stage),
            partial(_conclusion, targets, stage, len(pending) > 0, done, done and not obstacle),
            obstacle,
        )

    def conclude(self, found: Assessment) -> Conclusion:
        return found.result()

    def suggest(self, stage: Stage, n: int) -> Array:
        targets = [stage.fits.of(goal).evaluate(goal, stage.rng(2)) for goal in self.goals]
        # Once the tolerance is met, only exploration can change the estimate.
        most = n if all(each.reducible_ratio <= 1 for each in targets) else n // 2
        return _filled(targets, probing_runs(targets, stage.sites)[:most], stage, n)


def as_target(target: Any, output: Any, what: str, rtol: Any = None, atol: Any = None) -> Target:
    """From the arguments of `refine` or `suggest`."""
    if not isinstance(target, Target):
        return Precision(goals_of(target, output, rtol, atol), what)
    if output is not None:
        raise ValueError(f"{type(target).__name__} names its own outputs; leave out output=.")
    return target


def _verdict(targets: list[TargetEstimate], stage: Stage) -> tuple[bool, str]:
    """Whether all that runs can do is done, and what keeps them from meeting the tolerance."""
    unmet = [r for r in targets if r.ratio > 1]
    others = [r for r in unmet if r.input_ratio <= _MOST_INPUT_ERROR or r.reducible_ratio > 1]
    if others:
        obstacles = ["" if early(stage) else _obstacle(r) for r in others]
        return False, obstacles[0] if all(obstacles) else ""
    found = (each for r in targets for each in diagnostics_of(r, True))
    poor = any(each.category is PoorSurrogateWarning for each in found)
    # Later, noise is the likelier cause of a poor fit.
    if (poor and early(stage)) or not settled(targets, stage):
        return False, ""
    return True, _measurements(unmet[0]) if unmet else ""


def _obstacle(target: TargetEstimate) -> str:
    if target.root and target.root.obstacle:
        return target.root.obstacle
    if target.empty:
        if np.any(target.crash_width):
            return CRASHES
        return "no failure was found; to accept 0, give an atol as large as its upper bound"
    if target.reducible_ratio > max(1, _BESIDE_CRASHES * target.crash_ratio):
        return ""
    if target.crash_ratio > 0.9:
        return CRASHES
    if target.sampling_ratio > 1:
        return "the sampling error alone exceeds the tolerance; loosen it"
    return ""


def _measurements(target: TargetEstimate) -> str:
    names = (target.section or target).response.inputs.measured
    return (
        f"further measurements of {' or '.join(map(repr, names[:6]))} are what is needed, not "
        f"runs. The error that they leave in {target.goal.label} is {target.input_ratio:.2g} "
        "times the tolerance"
    )


def _next_runs(targets: list[TargetEstimate], pending: Array, stage: Stage, n: int) -> Array:
    """The `pending` exploration runs come first, and may be more than `n`."""
    far = max(each.reducible_ratio for each in targets) >= FAR
    if far and any(each.margin or each.root for each in targets):
        # The search's radius depends on the probability, which is still too uncertain.
        lost = any(each.margin and not each.estimate.value for each in targets)
        pending = pending[: max(n // 3, _FIRST_PROBES * lost)]
    return _filled(targets, pending, stage, whole_batches(max(n, len(pending)), stage.batch))


def _filled(targets: list[TargetEstimate], pending: Array, stage: Stage, n: int) -> Array:
    """The `pending` runs, and up to `n` in all with those that narrow the intervals most."""
    more = narrowing_runs(targets, stage.sites.adding(pending), n - len(pending), stage.rng(4))
    return np.vstack([pending, more])


def _figures(targets: list[TargetEstimate], stage: Stage) -> tuple[list[Figure], list[float]]:
    """With the tolerance of each."""
    figures = []
    for t in targets:
        response = stage.fits.plain.response if t.compressed else t.response
        figures += t.goal.figures(t.estimate, response.names)
    return figures, [x for t in targets for x in t.goal.tolerance(t.estimate).ravel()]


def _conclusion(
    targets: list[TargetEstimate], stage: Stage, searching: bool, done: bool, converged: bool
) -> Conclusion:
    """`searching` says that exploration runs are pending, and `done` that no others would help."""
    response, final = stage.fits.plain.response, []
    for each in targets:
        # Where the simulator crashes, the search cannot finish either.
        if not converged and (searching or np.any(each.crash_width)):
            each = with_unseen(each, stage.sites)
        each = without_false_crossing(each)
        names = each.response.names * bool(np.ndim(each.estimate.value))
        flagged = replace(each.estimate, diagnostics=None).flagged(
            diagnostics_of(each, done), names
        )
        final.append(replace(each, estimate=flagged))
    worst = max(final, key=lambda target: target.ratio)
    own: dict[Any, slice] = {name: slice(k, k + 1) for k, name in enumerate(response.names)}
    read = [own.get(each.goal.output, slice(None)) for each in final]
    return Conclusion(
        {each.goal.label: each.estimate for each in final},
        *_figures(final, stage),
        [warning for each in final for warning in diagnostics_of(each, done)],
        *_shortfall(worst, searching),
        worst.root.obstacle if worst.root else "",
        [*_compressions(final), *shared_notes(response, columns_among(response, read))],
        max(unseen_share(each, stage.sites) for each in final),
    )


def _compressions(targets: list[TargetEstimate]) -> list[str]:
    return [
        f"{each.goal.label} is computed from a fit to the output compressed by asinh about the "
        f"threshold, with Q² {q2_text(each.response.fits[0].surrogate.validation_.q2)}."
        for each in targets
        if each.compressed
    ]


def _shortfall(worst: TargetEstimate, searching: bool) -> tuple[str, str]:
    """The `state` and the `advice` of a `Conclusion`."""
    state = state_of(f"the half-width for {worst.goal.label}", worst.ratio)
    if searching:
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
    return state, advice


def diagnostics_of(target: TargetEstimate, converged: bool) -> list[Diagnostic]:
    """The target's diagnostics, without those that do not apply to a converged probability.

    Most of its runs lie on the threshold, so Q² reflects only the few exploration runs far from it.
    Nor does extrapolation count against a probability of 0, once the search is done.
    """
    if converged and isinstance(target.goal.statistic, Probability):
        moot = (PoorSurrogateWarning, *[ExtrapolationWarning] * bool(target.empty))
        return [each for each in target.diagnostics if each.category not in moot]
    return target.diagnostics

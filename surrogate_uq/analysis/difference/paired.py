"""Two figures on common random numbers and common draws, and their difference."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import Alarms, ExtrapolationWarning, TrustWarning
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...sampling.half_widths import HalfWidths, student_half_widths
from ...sampling.mixture import Mixture
from ...sampling.search import Search, cross_entropy
from ...sampling.stream import REPLICATES, Stream
from ...sampling.weighted import thin_rows
from ..engine.estimator import Estimator, Terms, draw_count, effort
from ..engine.input_draws import InputDraws
from ..engine.response import Response
from ..engine.statistics import Mode, Probability, Quantile, Statistic
from ..engine.support_check import SupportCheck, check_support
from ..engine.tails import may_not_exist
from ..propagation.evidence import Evidence, Replicated, jackknife_error
from ..propagation.screening import sample_alarms, screen, unbounded
from ..reliability.failure import Assessment, Effort, Plan, assess
from ..reliability.limit_state import LimitState
from ..reliability.tally import FEW

_PROBE, _LAYER_ROWS = 4096, 8192
_SCOUT = Effort(4096, 1024, 2, 1024)


@dataclass(frozen=True)
class Side:
    """One set of inputs' own figure, and what speaks against it."""

    estimate: Estimate
    support: SupportCheck
    alarms: Alarms


def sampled(
    responses: list[Response], statistic: Statistic, columns: range, n: int, seed: int
) -> tuple[Estimate, list[Side]]:
    """From one Sobol sample, mapped to each side's inputs."""
    rng, d, m = np.random.default_rng(seed), len(responses[0].inputs), len(responses[0].names)
    streams = (Stream("sobol", d, own) for own in rng.spawn(REPLICATES))
    unit = np.vstack([stream.take(n // REPLICATES) for stream in streams])
    inputs = [response.inputs.from_unit(unit) for response in responses]
    values = [response.in_blocks(X) for response, X in zip(responses, inputs)]
    read = slice(columns.start, columns.stop)
    leading = slice(None) if responses[0].decoder.matrix is not None else read
    tails_of = np.hstack([each[:, leading][:, :3] for each in values])
    rows, weights = thin_rows(tails_of, max(int(_PROBE * effort(m)), 256), rng)

    checks = [check_support(response) for response in responses]
    first = Estimator.of(responses[0], checks[0], rng)
    first = replace(first, extrapolating=any(check.faults for check in checks))
    estimators = [
        first,
        replace(first, response=responses[1], support=checks[1], paired=first.laws),
    ]
    evidence = [Evidence.of(*each, rows, weights) for each in zip(estimators, inputs, values)]
    screens = [screen(each, responses[0].names) for each in evidence]

    chunks = [read] if isinstance(statistic, Probability) else evidence[0].chunks(columns)
    parts = [_compared(evidence, statistic, chunk) for chunk in chunks]
    change, *figures = (Estimate.join(list(each), np.concatenate) for each in zip(*parts))
    if statistic.moment:
        endless = [may_not_exist(tails, statistic.moment) for _, tails in screens]
        figures = [unbounded(f, e[read], statistic) for f, e in zip(figures, endless)]
        far = np.where(np.any(endless, axis=0)[read], np.inf, 0.0)
        ends = change._table() + far[:, None, None] * [-1, 1]
        change = replace(change, low=change.low - far, high=change.high + far, ends=ends)
    else:
        screens = [(failed, np.full(m, np.inf)) for failed, _ in screens]
    return change, [
        Side(
            figure,
            estimator.support,
            partial(sample_alarms, estimator, own.probe.alarms(), *screen),
        )
        for figure, estimator, own, screen in zip(figures, estimators, evidence, screens)
    ]


def _compared(evidence: list[Evidence], statistic: Statistic, chunk: slice) -> list[Estimate]:
    """The difference, and each side's figure."""
    before, after = (each.terms(statistic, chunk) for each in evidence)
    a, b = (each.read(statistic, chunk) for each in evidence)
    error = jackknife_error(b.without_each(statistic) - a.without_each(statistic))
    error = np.hypot(error, _grain(statistic, a, b, before, after))
    tail: Any = statistic.tail_probability
    if isinstance(statistic, Probability):
        tail = np.min([before.value, after.value, 1 - before.value, 1 - after.value], axis=0)
    # The replicates show neither a thin tail's error nor the smoothing of a mode.
    apart = (tail * np.minimum(a.n, b.n) < FEW) | isinstance(statistic, Mode)
    return [each.estimate() for each in (_less(before, after, error, apart), before, after)]


def _grain(statistic: Statistic, a: Replicated, b: Replicated, before: Terms, after: Terms) -> Any:
    """The most that one row adds to the difference, which the replicates seldom show."""
    n = np.maximum(np.minimum(a.n, b.n), 1)
    if isinstance(statistic, Probability):
        return 1.5 / n  # so that with no row changing sides, the interval is the rule of three's
    first, second = (statistic.influence(s.sample, t.value) for s, t in [(a, before), (b, after)])
    if isinstance(statistic, Quantile) or first is None or second is None:
        return 0.0
    return abs(second - first).max(1) / n


def _less(before: Terms, after: Terms, error: Any, apart: Any) -> Terms:
    """With the paired sampling `error`; or where it is taken `apart`, with both sides' own."""
    paired: HalfWidths = student_half_widths(error, REPLICATES - 1)

    def reach(z: float) -> Any:
        return np.where(apart, np.hypot(after.reach(z), before.reach(z)[::-1]), paired(z))

    both = np.hypot(before.sampling_error, after.sampling_error)
    return after.less(before, np.where(apart, both, error), reach)


def importance_sampled(
    states: list[LimitState], n: int, seed: int, *, likely: bool
) -> tuple[Estimate, list[Side]]:
    """On common normal scores, which cover the failures of both sides.

    Of a `likely` event, the opposite is sampled.
    """
    if likely:
        states = [LimitState(s.response, s.event.opposite(), s.output, s.rng) for s in states]
    scouts = [assess(state, np.random.default_rng([seed, 0]), _SCOUT) for state in states]
    searches = [scout.found for scout in scouts if scout.found]
    found = replace(searches[0], failures=_mixed([each.failures for each in searches]))
    changing = _where_they_differ(states, found, np.random.default_rng([seed, 2]))
    found = replace(found, failures=_mixed([found.failures, changing]))
    disputed = _mixed([scout.disagreement.law for scout in scouts if scout.disagreement])
    disputed = disputed and _mixed([disputed, changing])
    far = any(isinstance(a, ExtrapolationWarning) for scout in scouts for a in scout.alarms)
    sides: list[Assessment] = []
    laws = None
    for state in states:
        laws = InputDraws.of(state.inputs, draw_count(state.response), seed, laws)
        plan, rng = Plan(found, disputed, far, laws), np.random.default_rng([seed, 1])
        sides.append(assess(state, rng, Effort(n), "importance", plan=plan))
    a, b = (side.tally for side in sides)
    before, after = (side.terms for side in sides)
    assert before and after and a.replicates is not None and b.replicates is not None
    if likely:
        before, after = before.complement(), after.complement()
    error = np.std(b.replicates - a.replicates, ddof=1) / np.sqrt(REPLICATES)
    grain = max(each.value / max(each.effective_size, 1) for each in (a, b))
    apart = min(a.effective_size, b.effective_size) < FEW
    change = _less(before, after, np.hypot(error, 1.5 * grain), apart).estimate()
    return Estimate.join([change]), [
        Side(Estimate.join([own.estimate()]), side.support, partial(_listed, state, side.alarms))
        for state, side, own in zip(states, sides, (before, after))
    ]


def _where_they_differ(
    states: list[LimitState], found: Search, rng: np.random.Generator
) -> Mixture | None:
    """A law for the scores at which one side fails and the other does not.

    Only these add to the difference. After a small change they form a thin layer along the
    boundary, which a sample of all failures seldom hits.
    """

    def differ(scores: Array) -> Array:
        return np.asarray((states[0](scores) < 0) != (states[1](scores) < 0))

    return found.failures and cross_entropy(differ, found.biasing(), _LAYER_ROWS, 2, rng)


def _mixed(laws: list[Mixture | None]) -> Mixture | None:
    return Mixture.join(*((1.0, law) for law in laws)) if any(laws) else None


def _listed(state: LimitState, alarms: list[TrustWarning], columns: slice) -> list[TrustWarning]:
    return [*state.response.alarms(columns), *alarms]

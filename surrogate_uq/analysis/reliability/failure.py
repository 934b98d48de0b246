"""`failure_probability`: the chance of a rare event, with an interval."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.alarms import FailedRunsWarning, TrustWarning, sound
from ...core.arrays import Array, Seed, choice, count, generator
from ...core.estimate import Estimate
from ...core.parallel import serial_blas
from ...inputs.joint import as_inputs
from ...sampling.mixture import Mixture
from ...sampling.search import Search, search
from ..engine.estimator import Estimator, Terms, draw_count, proportional
from ..engine.input_draws import InputDraws, law_alarms
from ..engine.response import Response
from ..engine.sampling import MOST_SAMPLES
from ..engine.statistics import Probability
from ..engine.support_check import SupportCheck
from .disagreement import Disagreement, find_disagreement, resolved_shifts, with_crashes
from .limit_state import LimitState
from .measured import FailureShifts
from .points import first_order, likeliest_points
from .reliance import check_failures, rarity_alarms
from .result import FailureProbability
from .samplers.biasing import Source, given_source, mixture_source, plain_source
from .tally import FEW, Tally, count_by_subsets, count_failures

METHODS = ("auto", "monte_carlo", "importance", "subset", "form")
SAMPLES = 2**17
LEAST_SAMPLES = 64
_COMMON = 0.1  # from this probability on, a plain sample does as well as any


@dataclass(frozen=True)
class Effort:
    """The sizes of the final sample, of a level of the search, and of the draws' probe."""

    samples: int = SAMPLES
    level: int = 4096
    rounds: int = 3
    probe: int = 4096


@dataclass(frozen=True)
class Plan:
    """What two assessments share so that their errors cancel, in place of their own searches."""

    found: Search
    disputed: Mixture | None
    extrapolating: bool
    laws: InputDraws | None


@dataclass(frozen=True)
class Assessment:
    """All that is found out about one limit state. `blind` is the part that no run can narrow."""

    estimate: Estimate
    method: str
    tally: Tally
    found: Search | None
    disagreement: Disagreement | None
    support: SupportCheck
    alarms: list[TrustWarning]
    blind: tuple[float, float]
    measured: FailureShifts | None = None
    terms: Terms | None = None
    estimator: Estimator | None = None


def failure_probability(
    model: Any,
    inputs: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    where: Callable[[Array], Any] | None = None,
    output: str | int | None = None,
    method: str = "auto",
    biasing: Any = None,
    n_samples: int = SAMPLES,
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> FailureProbability:
    """The probability of failure, however small, with an interval that holds the surrogate's error.

    Parameters
    ----------
    model, inputs, outside, support, runs, n_jobs
        As in `propagate`. The model must be cheap: for a simulator, use `refine`.
    above, below : float, optional
        Failure is an output above or below this value; with both, between them.
    where : callable, optional
        Any other failure set: a function from the outputs `(n, m)` to `n` booleans.
    output : str or int, optional
        Which of several outputs the threshold applies to.
    method : "auto", "monte_carlo", "importance", "subset" or "form"
        "auto" is importance sampling, or Monte Carlo where failure proves common.
    biasing : Inputs or dict, optional
        The law that importance sampling draws from; a dict need name only the inputs that change.
        By default it is a mixture built by cross-entropy.
    n_samples : int
        The size of the final sample. The search for the failure regions comes on top.
    random_state : int, optional

    Returns
    -------
    FailureProbability
        An `Estimate`, with `.reliability_index` and `.failure_points`.

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> inputs = {"strength": normal(mean=40, std=4), "load": normal(mean=15, std=3)}
    >>> result = failure_probability(lambda X: X[:, 0] - X[:, 1], inputs, below=0, random_state=0)
    >>> f"{result.value:.1e}", round(result.reliability_index.value, 2)
    ('2.9e-07', 5.0)
    """
    inputs, rng = as_inputs(inputs), generator(random_state)
    inputs.require_aleatory("failure_probability")
    event = Probability(above=above, below=below, where=where)
    choice("method", method, METHODS)
    if biasing is not None and method not in ("auto", "importance"):
        raise ValueError(f'biasing= belongs to method="importance", got method={method!r}.')
    source = None if biasing is None else given_source(inputs, biasing)
    n = sample_size(n_samples)
    response = Response(
        model, inputs, rng.spawn(1)[0], outside=outside, support=support, runs=runs, n_jobs=n_jobs
    )
    state = LimitState(response, event, output, rng)
    found = assess(state, rng, Effort(n, int(np.clip(n // 32, 512, 4096))), method, source)
    return FailureProbability(
        *(getattr(found.estimate, name) for name in found.estimate.fields),
        method=found.method,
        n_evaluations=state.evaluations,
        effective_sample_size=found.tally.effective_size,
        support=found.support,
        warnings=sound([*response.alarms(state.columns), *found.alarms]),
        state=state,
        failures=found.tally.X,
        weights=found.tally.weights,
        measured=found.measured,
        ends=found.estimate.ends,
    )


def sample_size(n_samples: Any) -> int:
    n = count("n_samples", n_samples, LEAST_SAMPLES)
    if n > MOST_SAMPLES:
        raise ValueError(f"n_samples is limited to {MOST_SAMPLES:.0e}, got {n:.3g}.")
    return n


@serial_blas()
def assess(
    state: LimitState,
    rng: np.random.Generator,
    effort: Effort,
    method: str = "auto",
    source: Source | None = None,
    plan: Plan | None = None,
) -> Assessment:
    """The work of `failure_probability`, with no alarm sounded."""
    response, found, estimator = state.response, plan.found if plan else None, None
    seed = int(rng.integers(2**62)) if state.inputs.measured and not plan else 0
    if not plan and (method != "monte_carlo" or response.surrogate is not None):
        found = search(state, state.d, effort.level, rng, effort.rounds)
    method, tally, slack, alarms = _measure(state, found, method, source, effort.samples, rng)
    if response.outside == "raise" and len(tally.X):
        response.admitted(tally.X)
    support, stretched = check_failures(state, tally.X, tally.weights)
    shifts, probe = np.full(1, np.nan) if response.kind == "unknown" else None, None
    blind = tally.lost * np.array([tally.value, 1 - tally.value])
    laws = plan.laws if plan else InputDraws.of(state.inputs, draw_count(response), seed)
    measured = None if laws is None else FailureShifts.of(state, tally, laws, effort.samples)
    moved = None if measured is None else measured.shifts
    if found and response.surrogate is not None:
        # Where the simulator gives no output is counted whole below, so the draws leave it out.
        estimator = Estimator.of(with_crashes(response, None), support, rng)
        extrapolating = plan.extrapolating if plan else bool(stretched)
        estimator = replace(estimator, extrapolating=extrapolating)
        disputed = plan.disputed if plan else None
        probe = find_disagreement(state, estimator, found, effort.probe, rng, disputed)
        crashing = probe.weights * (response.failure_chance(probe.X) > 0.5)
        if response.outside != "redraw":
            blind += crashing @ probe.fails, crashing @ ~probe.fails
        probe = replace(probe, weights=probe.weights - crashing)
        ratios = np.ones((1, len(probe.X))) if laws is None else laws.ratios(probe.X, probe.weights)
        shifts = resolved_shifts(state, estimator, probe, ratios)
        if (probed := (ratios * probe.weights) @ probe.fails).any():
            shifts = proportional(shifts, tally.value + (0 if moved is None else moved), probed)
    if tally.lost > 1e-3 * tally.value:
        alarms.append(
            FailedRunsWarning(
                f"The model gave NaN or infinity with probability {tally.lost:.2g}. The value "
                "describes the rest; the interval allows for failure there."
            )
        )
    unseen = response.unseen()[state.columns].min() * np.array([tally.value, 1 - tally.value])
    room, limits = (
        slack + blind + unseen,
        np.ravel(state.event.range(response.decoder, state.columns)),
    )
    terms = Terms(tally.value, tally.error, shifts, moved, tally.reach, limits, room)
    rarity = rarity_alarms(state.inputs, tally.value)
    alarms = [*stretched, *alarms, *law_alarms(state.inputs), *rarity]
    return Assessment(
        terms.estimate(),
        method,
        tally,
        found,
        probe,
        support,
        alarms,
        (blind[0], blind[1]),
        measured,
        terms,
        estimator,
    )


def _measure(
    state: LimitState,
    found: Search | None,
    method: str,
    source: Source | None,
    n: int,
    rng: np.random.Generator,
) -> tuple[str, Tally, Array, list[TrustWarning]]:
    """The method that was used, its tally, how far down and up it may be biased, and its alarms."""
    exact = np.zeros(2)
    if method == "auto":
        rare = found and found.failures and found.descent.probability < _COMMON
        method = "importance" if rare or source else "monte_carlo"
    if found is None or method == "monte_carlo" or not (found.failures or source):
        return (
            "monte_carlo",
            count_failures(state, plain_source(state.inputs), n, rng, plain=True),
            exact,
            [],
        )
    own = mixture_source(state.inputs, found.biasing())
    if method == "importance" and source is None:
        tally = count_failures(state, own, n, rng)
        return method, tally, exact, few_alarms(tally.effective_size)
    # The other methods can miss a region or misjudge its shape, and not know it.
    check = count_failures(state, own, max(n // 8, 4096), rng)
    if method == "form":
        tally = _first_order(state, check, rng)
    else:
        tally = count_failures(state, source, n, rng) if source else count_by_subsets(state, n, rng)
    gap, (down, up) = check.value - tally.value, tally.reach(3.0)
    refuted = check.value > 0 and (
        abs(gap) > np.hypot(up if gap > 0 else down, 3 * check.error) or not tally.value
    )
    alarms = few_alarms(tally.effective_size) if source else []
    if refuted and abs(gap) > 0.1 * check.value:
        cause = {
            "form": "The failure boundary is not flat",
            "subset": "The margin's slope leads away from a failure region",
        }.get(method, "The biasing law misses a failure region")
        alarms.append(
            TrustWarning(
                f"{cause}: a check by importance sampling gives {check.value:.3g}, against "
                f'{tally.value:.3g}. The interval holds both; prefer the default method="auto".'
            )
        )
    room = np.maximum([-gap, gap], 0)
    if refuted and method != "form":
        room = room + 2 * check.error
    tally = replace(tally, lost=max(tally.lost, check.lost))
    return method, tally, room if refuted or method == "form" else exact, alarms


def _first_order(state: LimitState, check: Tally, rng: np.random.Generator) -> Tally:
    points = likeliest_points(state, state.inputs.to_normal(check.X), check.weights, rng)
    if not points.distances.all():
        raise ValueError(
            'method="form" needs the inputs\' medians to be safe, but they fail. Use method="auto".'
        )
    return replace(check, value=first_order(points, rng))


def few_alarms(effective_size: float) -> list[TrustWarning]:
    """The alarm for weights so uneven that the sampling error is itself unknown."""
    if effective_size >= FEW:
        return []
    return [
        TrustWarning(
            f"The effective sample size is {effective_size:.0f}, too small to know the sampling "
            "error. Raise n_samples, or use a biasing law that lies nearer to what matters."
        )
    ]

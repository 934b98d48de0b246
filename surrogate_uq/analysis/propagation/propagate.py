"""The main job: from a model and its inputs' law to the outputs' distribution."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import EVERY_OUTPUT, FailedRunsWarning, TrustWarning, sound
from ...core.arrays import Array, Seed, count, generator
from ...core.parallel import each
from ...inputs.joint import as_inputs
from ..engine.estimator import Estimator, effort
from ..engine.response import Response
from ..engine.sampling import KEPT_VALUES, MOST_SAMPLES, REPLICATES, Pass, Stream, evaluate, joined
from ..engine.support_check import check_support, is_outside
from ..engine.tails import tail_alarms, tail_index
from .additions import Additions
from .evidence import Evidence
from .push_forward import PushForward

_SAMPLES = 2**17
_PROBE = 4096
_FIELD_VALUES = 2**25
_MEASURED_ERROR = (
    "model_error is known only from measurements, and the intervals leave out the error of its "
    "law. Make it an input that the model adds, and propagate includes it."
)


def propagate(
    model: Any,
    inputs: Any,
    *,
    n_samples: int | None = None,
    method: str = "sobol",
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    model_error: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> PushForward:
    """The distribution of a model's outputs, with intervals that include the surrogate's error.

    Parameters
    ----------
    model
        A fitted regressor, or a function from `(n, d)` rows to `(n,)` or `(n, m)`. A function is
        taken as the true model, and gets exactly `n_samples` rows.
    inputs : Inputs
    n_samples : int, optional
        131,072 by default, and fewer for hundreds of outputs.
    method : "sobol", "halton", "lhs" or "random"
    outside : "use", "clip", "redraw" or "raise"
        What happens to samples outside the support of the runs.
    support : dict, optional
        `{name: (low, high)}`: the design's bounds, in place of those learned from the runs.
    runs : (X, y) or Runs, optional
        The training table of a regressor that is not ours. Without it there are no intervals.
    include_noise : bool
        Whether the outputs include the simulator's noise.
    model_error : law, Interval, or a dict of these by output, optional
        The simulator's own error (truth less simulator), added to the outputs.
    n_jobs : int, optional
        By default all cores for our surrogates, and one for other models.
    random_state : int, optional

    Returns
    -------
    PushForward

    Examples
    --------
    >>> from surrogate_uq import Inputs, normal
    >>> inputs = Inputs({"x": normal(mean=3, std=1)})
    >>> result = propagate(lambda X: 2 * X[:, 0], inputs, random_state=0)
    >>> round(result.mean().value, 2), round(result.probability(above=8).value, 3)
    (6.0, 0.159)
    """
    inputs, rng = as_inputs(inputs), generator(random_state)
    inputs.require_aleatory("propagate")
    n = None if n_samples is None else count("n_samples", n_samples, 2)
    if n is not None and n > MOST_SAMPLES:
        raise ValueError(
            f"n_samples is limited to {MOST_SAMPLES:.0e}; for rare events use failure_probability."
        )
    fitting, drawing, *seeds = rng.spawn(2 + REPLICATES)
    streams = [Stream(method, len(inputs), seed) for seed in seeds[:n]]
    response = Response(
        model, inputs, fitting, outside=outside, support=support, runs=runs, n_jobs=n_jobs
    )
    # A first few rows show how many outputs there are, and so how many rows fit in memory.
    first = evaluate(response, streams[0], min(16, (n or _SAMPLES) // len(streams)))
    m, additions = len(response.names), Additions.of(response, include_noise, model_error)
    n = n or int(np.clip(2 ** int(np.log2(2**26 / m)), 1024, _SAMPLES))
    width = first[1].shape[1]
    if additions.field and n * width > _FIELD_VALUES:
        raise ValueError(
            f"For this field n_samples is limited to {_FIELD_VALUES // width:,}, got {n:,}."
        )
    kept = 1.0 if additions.field else min(max(KEPT_VALUES / width, 1024) / n, 1.0)
    probed = max(int(_PROBE * effort(m)), 256)

    sizes = np.diff(np.arange(len(streams) + 1) * n // len(streams))
    jobs = [
        (stream, int(size), None if k else first)
        for k, (stream, size) in enumerate(zip(streams, sizes))
    ]
    parts = each(
        Pass(response, additions, width, kept, probed / n), jobs, response.n_jobs, "Sampling"
    )
    starts = [
        np.cumsum([0] + [len(getattr(p, name)) for p in parts[:-1]]) for name in ("values", "joint")
    ]
    part = joined(parts, whole=kept >= 1)
    del parts
    checked = replace(check_support(response), moved=part.moved / part.seen)
    estimator = Estimator.of(response, checked, drawing)
    probe = estimator.probe(part.probe_X, part.probe_weights, part.probe_values)
    evidence = Evidence(
        part,
        starts[0],
        starts[1],
        additions.probed(probe, part, drawing),
        is_outside(response, part.probe_X),
        response.failure_chance(part.probe_X),
        additions.bound,
        response.unseen(),
    )
    failed, tails = _screen(evidence, response.names)
    unweighed = evidence.probe.alarms()
    unweighed += [TrustWarning(_MEASURED_ERROR)] * any(law.measurements for law in additions.laws)
    alarms = partial(_alarms, estimator, unweighed, failed, tails)
    return PushForward(
        response,
        evidence,
        additions,
        checked,
        tails,
        failed,
        n,
        method,
        alarms,
        sound(alarms(EVERY_OUTPUT)),
        range(m),
        response.single,
    )


def _screen(evidence: Evidence, names: list[str]) -> tuple[Array, Array]:
    """Each output's share of failed samples, and its tail index."""
    failed, tails = np.zeros(len(names)), np.zeros(len(names))
    for chunk in evidence.chunks(range(len(names))):
        own = evidence.sample(chunk)
        if (own.n == 0).any():
            name = names[chunk][int(np.argmin(own.n))]
            raise ValueError(f"The model gave NaN or infinity for {name!r} in every sample.")
        failed[chunk], tails[chunk] = own.failed, tail_index(own.sample, own.n)
    return failed, tails


def _alarms(
    estimator: Estimator, unweighed: list[TrustWarning], failed: Array, tails: Array, columns: slice
) -> list[TrustWarning]:
    return [
        *estimator.alarms(columns),
        *_failure_alarms(failed[columns]),
        *unweighed,
        *tail_alarms(estimator.response.names[columns], tails[columns]),
    ]


def _failure_alarms(failed: Array) -> list[TrustWarning]:
    if not failed.any():
        return []
    return [
        FailedRunsWarning(
            f"The model gave NaN or infinity for {100 * failed.max():.3g}% "
            "of the samples. The figures "
            "describe the rest; intervals of probabilities and quantiles allow for any value there."
        )
    ]

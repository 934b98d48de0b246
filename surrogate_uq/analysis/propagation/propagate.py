"""The main job: from a model and its inputs' law to the outputs' distribution."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import EVERY_OUTPUT, sound
from ...core.arrays import Seed, count, generator
from ...core.parallel import meanwhile
from ...inputs.joint import as_inputs
from ...sampling.stream import REPLICATES, Stream
from ..engine.estimator import Estimator, effort
from ..engine.response import Response
from ..engine.route import see_through
from ..engine.sampling import KEPT_VALUES, MOST_SAMPLES, Pass, evaluate
from ..engine.support_check import check_support
from .additions import Additions
from .push_forward import PushForward
from .screening import sample_alarms, screen
from .stages import FIRST_PROBE, FIRST_SAMPLES, Stages, gathered, grown, sampled

_SAMPLES = 2**17
_PROBE = 4096
_FIELD_VALUES = 2**25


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
        By default 131,072, and fewer for hundreds of outputs. A surrogate starts with 16,384, and
        a figure gets more only while its sampling error matters, or for a tail below 1%.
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

    run, taken = Pass(response, additions, width, kept, probed / n), n
    steps, last = see_through(model)
    staged = n_samples is None and response.kind == "surrogate" and outside == "use" and not steps
    if staged and kept >= 1 and n > FIRST_SAMPLES and not (additions.field or additions.runs):
        # Later samples must come from this fit, even if the model is fitted anew meanwhile.
        frozen = Response(copy(last), inputs, fitting, support=support, n_jobs=n_jobs)
        run, taken = replace(run, response=frozen), FIRST_SAMPLES

    sizes = np.diff(np.arange(len(streams) + 1) * taken // len(streams))
    jobs = [
        (stream, int(size), None if k else first)
        for k, (stream, size) in enumerate(zip(streams, sizes))
    ]
    if taken < n and not inputs.measured:
        probed = FIRST_PROBE
    with meanwhile(partial(check_support, response), response.n_jobs) as check:
        streams, parts = sampled(replace(run, probed=probed / taken), jobs)
        moved = sum(part.moved for part in parts) / sum(part.seen for part in parts)
        checked = replace(check(), moved=moved)
    estimator = Estimator.of(run.response, checked, drawing)
    gather = partial(gathered, estimator, additions, whole=kept >= 1, rng=drawing)
    stages = Stages(gather(parts))
    if taken < n:
        grow = partial(grown, run)
        stages = Stages(stages.first, (n // taken).bit_length() - 1, (streams, parts), grow, gather)
    del parts
    failed, tails = screen(stages.first, response.names)
    if stages.doublings and (failed.any() or np.isfinite(tails).any()):
        stages = Stages(stages.whole)  # a few extremes decide these, and the moments with them
        failed, tails = screen(stages.first, response.names)
    unweighed = [*stages.first.probe.alarms(), *additions.alarms()]
    alarms = partial(sample_alarms, estimator, unweighed, failed, tails)
    return PushForward(
        response,
        stages,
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
        int(rng.spawn(1)[0].integers(2**62)),
    )

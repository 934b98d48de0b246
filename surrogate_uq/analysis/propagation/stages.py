"""A sample that grows when a question needs it to."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.parallel import each, serial_blas
from ...core.progress import working
from ...sampling.stream import Stream
from ..engine.estimator import Estimator
from ..engine.sampling import Part, Pass, joined
from ..engine.statistics import (
    ExpectedShortfall,
    Mean,
    Probability,
    Quantile,
    Statistic,
    Std,
    Variance,
)
from ..engine.support_check import is_outside
from .additions import Additions
from .evidence import Evidence

FIRST_SAMPLES, FIRST_PROBE = 2**14, 2048
_SMALL = 0.3  # of the other errors: a sampling error this large widens the interval by 5%
_TAIL = 0.0099  # a rarer tail gets the whole sample, and a probe of its own

Replicates: TypeAlias = tuple[list[Stream], list[Part]]


@serial_blas()
@working("Surrogate error")
def gathered(
    estimator: Estimator,
    additions: Additions,
    parts: list[Part],
    whole: bool,
    rng: np.random.Generator,
) -> Evidence:
    """The replicates as one sample, with the surrogate's draws on their probe rows."""
    response, part = estimator.response, joined(parts, whole=whole)
    probe = estimator.probe(part.probe_X, part.probe_weights, part.probe_values)
    return Evidence(
        part,
        *_starts(parts),
        additions.probed(replace(probe, weighed=part.weighed), part, rng),
        is_outside(response, part.probe_X),
        response.failure_chance(part.probe_X),
        additions.bound,
        response.unseen(),
    )


def _starts(parts: list[Part]) -> tuple[Array, Array]:
    sizes = np.array([(len(part.values), len(part.joint)) for part in parts])
    starts = np.cumsum(sizes, axis=0) - sizes
    return starts[:, 0], starts[:, 1]


def sampled(run: Pass, jobs: list[Any]) -> Replicates:
    """The jobs' streams as they then stand, even if another process took them, and their parts."""
    done = each(partial(_with_stream, run), jobs, run.response.n_jobs, "Sampling")
    return [stream for stream, _ in done], [part for _, part in done]


def _with_stream(run: Pass, job: Any) -> tuple[Stream, Part]:
    return job[0], run(job)


def grown(run: Pass, replicates: Replicates) -> Replicates:
    """With twice the rows."""
    streams, parts = deepcopy(replicates[0]), replicates[1]  # an interruption must not move them
    streams, more = sampled(run, [(s, len(p.joint), None) for s, p in zip(streams, parts)])
    return streams, [joined(list(pair), whole=True) for pair in zip(parts, more)]


@dataclass(eq=False)
class Stages:
    """The `first` sample, and so many `doublings` of it, each made when it is first needed.

    A figure comes from the first stage that is large enough for it, however many exist by then.
    So it does not depend on what was asked before.
    """

    first: Evidence
    doublings: int = 0
    replicates: Replicates | None = None
    grow: Callable[[Replicates], Replicates] | None = None
    gather: Callable[[list[Part]], Evidence] | None = None
    _later: list[Evidence] = field(default_factory=list)

    def _stage(self, k: int) -> Evidence:
        """After `k` doublings, with the first probe."""
        while len(self._later) < k:
            assert self.grow is not None and self.replicates is not None
            streams, parts = self.grow(self.replicates)
            starts, part = _starts(parts)[0], joined(parts, whole=True)
            stage = replace(self.first, part=part, starts=starts, joint_starts=starts, _latest={})
            self.replicates, self._later = (streams, parts), [*self._later, stage]
        return self._later[k - 1]

    @cached_property
    def whole(self) -> Evidence:
        """All the samples, with a probe that reaches their extremes."""
        if not self.doublings:
            return self.first
        self._stage(self.doublings)
        assert self.gather is not None and self.replicates is not None
        return self.gather(self.replicates[1])

    def start(self, statistic: Statistic) -> Evidence:
        """The least that a statistic is read from."""
        if isinstance(statistic, Quantile | ExpectedShortfall):
            return self.first if statistic.tail_probability > _TAIL else self.whole
        usual = isinstance(statistic, Mean | Std | Variance | Probability)
        return self.first if usual else self.whole

    def estimates(self, statistics: Sequence[Statistic], chunk: slice) -> list[Estimate]:
        """As `Evidence.estimate` gives them, each from enough samples."""
        found = [self.start(s).estimate(s, chunk) for s in statistics]
        if not self.doublings:
            return found
        joint = any(getattr(s, "where", None) for s in statistics)  # asked for on its own
        columns = [chunk] if joint else [slice(j, j + 1) for j in range(chunk.start, chunk.stop)]
        by_column = [
            [self._sharpened(s, column, e[k]) for s, e in zip(statistics, found)]
            for k, column in enumerate(columns)
        ]
        return [Estimate.join(list(parts)) for parts in zip(*by_column)]

    def _sharpened(self, statistic: Statistic, column: slice, found: Estimate) -> Estimate:
        if self.start(statistic) is not self.first:
            return found
        if isinstance(statistic, Probability) and min(found.value, 1 - found.value) < _TAIL:
            return self.whole.estimate(statistic, column)[0]
        for k in range(1, self.doublings + 1):
            if found.sampling_error <= _SMALL * np.hypot(found.surrogate_error, found.input_error):
                break
            found = self._stage(k).estimate(statistic, column)[0]
        return found

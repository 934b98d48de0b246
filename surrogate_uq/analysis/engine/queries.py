"""The statistics that can be asked of a distribution, and of a probability box alike."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.figure import Figure, frame
from ...core.names import OutputKey
from ...core.result import Result
from .outputs import OutputRange, S
from .statistics import Mean, Probability, Quantile, Statistic

Answer = TypeVar("Answer")  # an `Estimate`, or `Bounds`
Chance = TypeVar("Chance")  # the same, of a probability


class Queries(Result, OutputRange, Generic[Answer, Chance]):
    """Base of a result that computes a statistic when it is first asked for."""

    warnings: list[Diagnostic]
    standard: ClassVar[Sequence[Statistic]]

    @abstractmethod
    def estimate(self, statistic: Any) -> Answer:
        """Any statistic."""

    @abstractmethod
    def _listed(self, statistics: Sequence[Statistic]) -> list[Figure]:
        """Statistic by statistic, the figures of its subjects."""

    def _select(self, statistic: S) -> tuple[S, Self]:
        """The statistic, told its outputs' names, and the result for those outputs."""
        own = self if statistic.output is None else self[statistic.output]
        return statistic.named(own.names), own

    def _single(self, statistic: S) -> tuple[S, Self]:
        """As `_select`, for a call whose threshold must be of one output."""
        if statistic.output is None and isinstance(statistic, Probability) and not statistic.joint:
            self._require_one("A threshold")
        return self._select(statistic)

    def _subjects(self, statistic: Statistic) -> list[str]:
        """What it gives a figure of: each output, or all together for a `where=`."""
        return [", ".join(self.names)] if statistic.joint else self.names

    def mean(self, *, output: OutputKey | None = None) -> Answer:
        return self.estimate(Mean(output=output))

    def median(self, *, output: OutputKey | None = None) -> Answer:
        return self.estimate(Quantile(0.5, output=output))

    def quantile(self, p: float | Iterable[float], *, output: OutputKey | None = None) -> Answer:
        """At one level, or at several along a new first axis."""
        if not isinstance(p, Iterable):
            return self.estimate(Quantile(p, output=output))
        parts: list[Any] = [self.quantile(float(level), output=output) for level in p]
        return parts[0].join(parts)

    def probability(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        where: Callable[[Array], Any] | None = None,
        output: OutputKey | None = None,
    ) -> Chance:
        """The chance of lying `above` a value, `below` one, between, or `where` a test holds."""
        event = Probability(above=above, below=below, where=where, output=output)
        return cast(Chance, self.estimate(event))

    def figures(self, statistics: Iterable[Statistic] | None = None) -> list[Figure]:
        """Output by output, each statistic; by default those that the result prints."""
        found = self._listed(self.standard if statistics is None else list(statistics))
        places = {name: k for k, name in enumerate(self.names)}
        return sorted(found, key=lambda figure: places.get(figure.output, 0))

    def to_frame(self, statistics: Iterable[Statistic] | None = None) -> pd.DataFrame:
        """A row for each of `figures(statistics)`."""
        return frame(self.figures(statistics), bool(self.response.inputs.measured))

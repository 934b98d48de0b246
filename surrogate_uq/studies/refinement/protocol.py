"""What `refine` and `suggest` ask of a target: statistics, an `Optimum` or a `Posterior`.

`refine` fits, has the target `assess` the fit, and makes the runs that the assessment asks for.
`suggest` takes one such step.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.result import Result
from ...inputs.joint import Inputs
from .fits import Fits
from .sites import Sites


@dataclass(frozen=True)
class Stage:
    """All that a target may decide from, so that a resumed study makes the same runs.

    Attributes
    ----------
    fits
        The models of the runs so far.
    rng : callable
        Gives the generator for a numbered purpose.
    rtol, atol : float
        The user's; with neither, the target's own `rtol`.
    earlier : Fits or None
        Those without the latest runs, where enough are left.
    last : bool
        Whether the budget is spent.
    batch : int
        Runs are asked for in multiples of this.
    """

    fits: Fits
    inputs: Inputs
    sites: Sites
    rng: Callable[[int], np.random.Generator]
    rtol: float
    atol: float = 0.0
    earlier: Fits | None = None
    last: bool = False
    batch: int = 1

    @property
    def model(self) -> Any:
        return self.fits.model

    @cached_property
    def seed(self) -> int:
        return int(self.rng(2).integers(2**62))


@dataclass(frozen=True)
class Assessment:
    """A target on one fit.

    Attributes
    ----------
    figures, tolerances
        What the `history` follows; each figure is `named`.
    ratio : float
        The error that runs can reduce, in tolerances. It sets how many are made before a new fit.
    next_runs : callable
        Gives about so many new rows; `acquisition.narrowing_runs` chooses such rows.
    result : callable
        Gives the full answer, without issuing its warnings. Only `Target.conclude` calls it.
    obstacle : str
        Why no runs would help, if so.
    """

    figures: Sequence[Figure]
    tolerances: Sequence[float]
    ratio: float
    converged: bool
    next_runs: Callable[[int], Array]
    result: Callable[[], Any]
    obstacle: str = ""


@dataclass(frozen=True)
class Conclusion:
    """What a target makes of its last assessment; most fields are those of a `Refinement`.

    Should the study be unconverged, `state` says how far off it is, and `advice` what would help.
    """

    estimates: dict[str, Estimate]
    figures: Sequence[Figure]
    tolerances: Sequence[float]
    warnings: Sequence[Diagnostic]
    state: str
    advice: str = ""
    obstacle: str = ""
    notes: list[str] = field(default_factory=list)
    unseen_share: float = np.nan
    answers: Mapping[str, Result] = field(default_factory=dict)


def state_of(subject: str, ratio: float) -> str:
    """In words, an unconverged study whose `subject` is `ratio` tolerances."""
    if ratio <= 1:
        return "the tolerance is met, but the stopping checks have not confirmed it"
    return f"{subject} is {f'{ratio:.2g} times' if ratio < np.inf else 'far from'} the tolerance"


class Target(ABC):
    """`Refinement` has its result under the name `answer`."""

    answer: ClassVar[str]
    rtol: ClassVar[float] = 0.01

    @property
    def widen(self) -> float:
        """That of the first design."""
        return 1.2

    @abstractmethod
    def check(self, inputs: Inputs, outputs: Sequence[str]) -> None:
        """Refuse what does not fit, before runs are spent on it.

        Parameters
        ----------
        inputs : Inputs
        outputs : list of str
            Empty while they are unknown.
        """

    @abstractmethod
    def assess(self, stage: Stage) -> Assessment:
        """How near the target is on this fit, and what to run next.

        Parameters
        ----------
        stage : Stage

        Returns
        -------
        Assessment
        """

    def conclude(self, found: Assessment) -> Conclusion:
        """The outcome of a study that ends with this assessment."""
        answer, state = found.result(), state_of("the error", found.ratio)
        estimates = {str(figure.row[None]): figure.estimate for figure in found.figures}
        own = estimates, found.figures, found.tolerances, answer.warnings, state
        return Conclusion(*own, answers={self.answer: answer})

    def unconfirmed(self, answer: Any, reasons: Sequence[Diagnostic]) -> Any:
        """The answer of a study that stopped short. Most are valid still, with wider intervals."""
        return answer

    def suggest(self, stage: Stage, n: int) -> Array:
        """Up to `n` rows, for a study that is run by hand."""
        return self.assess(stage).next_runs(n)[:n]

"""The warnings and errors that say a result should not be trusted."""

import warnings
from collections.abc import Callable, Iterable
from typing import TypeAlias


class TrustWarning(UserWarning):
    """A result should not be relied on as it stands. Base class of this package's warnings."""


class ExtrapolationWarning(TrustWarning):
    """The inputs reach where the runs say little."""


class PoorSurrogateWarning(TrustWarning):
    """The surrogate predicts unseen runs too badly to carry the statistics."""


class FailedRunsWarning(TrustWarning):
    """The simulator gave no output for part of the inputs."""


class GradientWarning(UserWarning):
    """The gradients given to a fit disagree with the values. The fit itself is sound."""


class OutsideSupportError(ValueError):
    """Samples fell outside the runs' support, and the `outside=` policy cannot go on."""


# What speaks against the outputs in a slice. An alarm about the inputs or the runs concerns all.
Alarms: TypeAlias = Callable[[slice], list[TrustWarning]]
EVERY_OUTPUT = slice(None)


def whichever_outputs(alarms: list[TrustWarning], columns: slice) -> list[TrustWarning]:
    """With `partial`, the `Alarms` that concern every output alike."""
    return alarms


def sound(alarms: Iterable[TrustWarning]) -> list[str]:
    """Issue each alarm at the line that called the analysis; give the texts for `.warnings`."""
    texts = []
    for alarm in alarms:
        warnings.warn(alarm, stacklevel=3)
        texts.append(str(alarm))
    return texts

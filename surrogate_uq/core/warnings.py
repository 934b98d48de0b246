"""The warnings and errors that say a result should not be trusted."""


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

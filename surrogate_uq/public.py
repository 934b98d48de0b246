"""The public names, which `surrogate_uq` hands out."""

from .core.alarms import (
    ExtrapolationWarning,
    FailedRunsWarning,
    OutsideSupportError,
    PoorSurrogateWarning,
    TrustWarning,
)
from .core.estimate import Estimate
from .core.function import from_function
from .core.runs import Runs
from .designs.plan import design
from .inputs.epistemic import Interval
from .inputs.families import (
    gamma,
    gumbel,
    laplace,
    logistic,
    lognormal,
    normal,
    triangular,
    uniform,
    wald,
    weibull,
)
from .inputs.joint import Inputs
from .inputs.tabulated import Categorical, observed

__all__ = [
    "Categorical",
    "Estimate",
    "ExtrapolationWarning",
    "FailedRunsWarning",
    "Inputs",
    "Interval",
    "OutsideSupportError",
    "PoorSurrogateWarning",
    "Runs",
    "TrustWarning",
    "design",
    "from_function",
    "gamma",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "normal",
    "observed",
    "triangular",
    "uniform",
    "wald",
    "weibull",
]

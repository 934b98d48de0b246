"""The one step from a surrogate's draws to an `Estimate`; `docs/intervals.md` gives the method.

An analysis measures its figure on the model itself, and names a statistic and a few weighted rows.
`Estimator.probe` tries the draws on those rows, `Probe.shifts` applies the statistic, and
`estimate` joins the shifts with the sampling error. Where inputs are known from measurements,
`Probe.input_shifts` gives the shifts that draws of their laws cause, for `estimate` too.
"""

from .draws import DRAWS, Estimator, draw_count, effort
from .interval import Terms, estimate, standard_error
from .probe import CHUNK_VALUES, Probe, proportional

__all__ = [
    "CHUNK_VALUES",
    "DRAWS",
    "Estimator",
    "Probe",
    "Terms",
    "draw_count",
    "effort",
    "estimate",
    "proportional",
    "standard_error",
]

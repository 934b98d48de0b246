"""Whether a probability rests on a curve's keeping the sign that it has in all runs.

The runs of a safety margin can look like those of a concentration (`docs/fields.md`).
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ...core.names import whole_name
from ...surrogates.base import Surrogate
from ...surrogates.fields.decoder import Decoder
from .interval import Terms
from .read_off import ReadOff
from .response import Response
from .statistics import Probability
from .subsample import Subsample, Within

_NEGLIGIBLE = 0.05  # of the probability
_NONE = np.array([[-np.inf], [np.inf]])


@dataclass(frozen=True)
class SignCheck:
    """A subsample's `rows`, and the same rows `free` of any inferred sign."""

    rows: Subsample
    free: Subsample

    @staticmethod
    @np.errstate(all="ignore")
    def of(rows: Subsample) -> "SignCheck | None":
        """None if no sign was inferred."""
        if (response := _without_inferred_signs(rows.response)) is None:
            return None
        components = rows.components if response.surrogate else response.in_blocks(rows.X)
        if isinstance(given := rows.decoder, Within):
            decoder: Decoder = Within.of(
                response.decoder, given.event, given.read, len(response.names)
            )
        else:
            decoder = response.decoder
        own = rows.X, components, rows.weights, decoder, rows.extrapolating
        return SignCheck(rows, Subsample(replace(rows.draws, response=response), *own))

    def decides(self, event: Probability, columns: slice) -> bool:
        """Whether the sign rules the event in or out, or changes it for a part of the rows."""
        both, weights = (self.rows, self.free), self.rows.weights
        kept, lifted = (np.ravel(each.limits(event, columns)) for each in both)
        if not np.array_equal(kept, lifted):
            return True
        signed, free = (event.marks(each.decoder(each.components, columns)) for each in both)
        rarer = min(weights @ (signed == side) for side in (0, 1))
        return bool(weights @ (abs(signed - free) == 1) > _NEGLIGIBLE * rarer)

    def undetermined(self, event: Probability, columns: slice) -> Array:
        """`(2, 1)`: how far down and up the probability's 95% interval reaches without the sign."""
        (signed,) = self.rows.read(event, columns).values
        drawn, weights = self.free.marks(event, columns, False)[1], self.rows.weights
        # The draws share the rows, and so the sampling error of their mean change of the marks.
        changes = np.nan_to_num(drawn - event.holds(signed)).mean(0)
        error = np.linalg.norm(weights * (changes - weights @ changes))
        before, after = (event.value(each.read(event, columns)) for each in (self.rows, self.free))
        found = Terms(after - before, error, self.free.deviations(event, columns)).estimate()
        return np.maximum([-found.low, found.high], 0)


def _without_inferred_signs(response: Response) -> Response | None:
    other = copy(response)
    other.kept = {}  # a function's draws hold its decoders
    if isinstance(other, ReadOff):
        if (parent := _without_inferred_signs(other.parent)) is None:
            return None
        own, before, after = (each.decoder.bounds for each in (other, other.parent, parent))
        if own is not None and np.not_equal(before, after)[:, other.columns].any():  # type: ignore[arg-type]
            other.decoder = Decoder(bounds=np.where(own == 0, _NONE, own))
        other.parent = parent
        return other
    decoders = [_without_signs(fit.surrogate) for fit in response.fits]
    if all(own is fit.surrogate.fitted_.decoder for own, fit in zip(decoders, response.fits)):
        return None
    other.model = response.model.with_decoders(decoders)
    for name in ("additions", "decoder"):
        vars(other).pop(name, None)
    return other


def _without_signs(surrogate: Surrogate) -> Decoder:
    """Its decoder, less each field's bound of 0 that was neither stated nor reached by a run."""
    decoder, runs = surrogate.fitted_.decoder, surrogate.validation_
    if decoder.bounds is None:
        return decoder
    inferred = np.zeros(decoder.bounds.shape, dtype=bool)
    for columns in (each.field.columns for each in decoder.fields):
        stated, name = surrogate.bounds, runs.names[columns[0]]
        if isinstance(stated, Mapping):
            stated = stated.get(name, stated.get(whole_name(name)))
        if (stated is None or 0 not in stated) and runs.actual[:, columns].all():
            inferred[:, columns] = decoder.bounds[:, columns] == 0
    bounds = np.where(inferred, _NONE, decoder.bounds)
    return replace(decoder, bounds=bounds) if inferred.any() else decoder

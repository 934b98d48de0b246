"""Whether the runs reach the place where the failures lie."""

from dataclasses import replace

import numpy as np

from ...core.alarms import ExtrapolationWarning
from ...core.arrays import Array
from ...inputs.joint import Inputs
from ..engine.support_check import SupportCheck, check_support
from .limit_state import LimitState

# Failures lie at the edge of any design, so a little way outside is no fault.
_FAR = 0.25  # of `Support.excess`
_MOST_FAR = 0.3
_FEWEST_ROWS = 30
_MOST_GAP = 0.5  # standard deviations of the runs' margins


def check_failures(
    state: LimitState, X: Array, weights: Array
) -> tuple[SupportCheck, list[ExtrapolationWarning]]:
    """The support check on weighted failing rows, or on the inputs' law where there are none."""
    response = state.response
    checked = check_support(response, *((X, weights) if len(X) else ()))
    if response.support is None or response.outside != "use":
        whole = check_support(response)
        moved = 1 - state.admitted_share if response.outside == "redraw" else whole.fraction_outside
        checked = replace(checked, moved=moved)
        alarms = checked.alarms() or whole.alarms() or _changed_law(checked)
        return checked, alarms + _few_rows(state.inputs, X, weights)
    alarms = [] if len(X) else checked.alarms()
    if len(X):
        far = float(np.average(response.support.excess(response.view(X)) > _FAR, weights=weights))
        checked = checked if far > _MOST_FAR else replace(checked, faults={})
        if far > _MOST_FAR:
            listed = "; ".join(f"{k!r} is {how}" for k, how in list(checked.faults.items())[:6])
            alarms.append(
                ExtrapolationWarning(
                    f"{far:.0%} of the failures lie far outside the runs"
                    f"{f' ({listed})' if listed else ''}, so the probability rests on "
                    "extrapolation. Add runs there with refine or suggest."
                )
            )
    if not alarms and response.surrogate is not None:
        margins = state.of_outputs(response.surrogate.validation_.actual)
        if margins.min() > _MOST_GAP * margins.std():
            alarms.append(
                ExtrapolationWarning(
                    f"None of the {len(margins)} runs fails or comes close, so the probability "
                    "rests on extrapolation. Add runs near failure with refine or suggest."
                )
            )
    return checked, alarms + _few_rows(state.inputs, X, weights)


def _few_rows(inputs: Inputs, X: Array, weights: Array) -> list[ExtrapolationWarning]:
    """A sample that stands for the inputs knows nothing beyond its rows."""
    alarms = []
    for columns, part in inputs.copula.blocks if inputs.copula else ():
        if not part.rows:
            continue
        shares = np.bincount(np.unique(X[:, columns], axis=0, return_inverse=True)[1], weights)
        behind = shares.sum() ** 2 / (shares**2).sum() if len(X) else 0.0
        if behind < _FEWEST_ROWS:
            alarms.append(
                ExtrapolationWarning(
                    f"The probability rests on about {behind:.0f} of the {part.rows:,} rows of "
                    "Inputs.from_samples, whose own error the interval leaves out. Give more rows."
                )
            )
    return alarms


def _changed_law(checked: SupportCheck) -> list[ExtrapolationWarning]:
    if checked.policy not in ("clip", "redraw") or not checked.moved:
        return []
    return [
        ExtrapolationWarning(
            f'outside="{checked.policy}" alters the outer {checked.moved:.2g} of the inputs\' '
            "probability, where rare failures lie. Add runs there with refine or suggest."
        )
    ]

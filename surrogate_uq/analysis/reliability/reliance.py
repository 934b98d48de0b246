"""Whether the runs, and the inputs' laws, reach the place where the failures lie."""

from dataclasses import replace

import numpy as np

from ...core.alarms import ExtrapolationWarning, TrustWarning
from ...core.arrays import Array
from ...inputs.joint import Inputs
from ..engine.support_check import SupportCheck, check_support
from .limit_state import LimitState

# Failures lie at the edge of any design, so a little way outside is no fault.
_FAR = 0.25  # of `Support.excess`
_MOST_FAR = 0.3
_MOST_EMPTY = 0.025  # of the draws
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
        return checked, alarms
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
    return checked, alarms


def rarity_alarms(inputs: Inputs, value: float) -> list[TrustWarning]:
    """Where a probability is less than a posterior among the inputs is fit to give."""
    if not (names := [name for name, law in inputs.items() if value < law.rarest]):
        return []
    text = (
        f"The laws of {names[:6]} give probabilities only down to about "
        f"{max(inputs[name].rarest for name in names):.0e}. As far as they decide this one, its "
        "interval is too narrow. Take the figure as an order of magnitude."
    )
    return [TrustWarning(text)]


def stand_ins(occurs: Array, rng: np.random.Generator) -> tuple[Array, list[TrustWarning]]:
    """For each draw, itself or another in which the event `occurs`, as it must in some.

    A draw without the event has no figure given it, and nothing that drives it.
    """
    others = rng.choice(np.flatnonzero(occurs), len(occurs))
    text = (
        f"The runs leave open whether the event occurs at all: in {1 - occurs.mean():.0%} of the "
        "surrogate's draws it does not. The intervals take it that it does. Add runs near it."
    )
    alarms = [TrustWarning(text)] * bool(1 - occurs.mean() > _MOST_EMPTY)
    return np.where(occurs, np.arange(len(occurs)), others), alarms


def _changed_law(checked: SupportCheck) -> list[ExtrapolationWarning]:
    if checked.policy not in ("clip", "redraw") or not checked.moved:
        return []
    return [
        ExtrapolationWarning(
            f'outside="{checked.policy}" alters the outer {checked.moved:.2g} of the inputs\' '
            "probability, where rare failures lie. Add runs there with refine or suggest."
        )
    ]

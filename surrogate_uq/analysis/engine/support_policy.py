"""Where the runs support a model, and what `outside=` and `support=` do with the other rows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.warnings import OutsideSupportError
from ...surrogates.support import FAR, PREDICTED_POINTS, Support
from .models import Model
from .models.fitted import OwnSurrogate

POLICIES = ("use", "clip", "redraw", "raise")
_BEYOND_RUNS = 0.5  # standard deviations past every run's output, from which no run is near
# A fitted chance of a crash is never quite 0, and its tail would swamp a rare event's probability.
_LEAST_CRASH_CHANCE = 0.1


@dataclass(frozen=True)
class Coverage:
    """For each row: whether it lies `outside` the support or `far` outside, whether its prediction
    is `unreached` by any run, and the chance that the simulator is `crashing` there."""

    outside: Array
    far: Array
    unreached: Array
    crashing: Array


@dataclass(frozen=True, eq=False)
class SupportPolicy:
    """`stated` bounds the inputs themselves, and `points(n)` is a sample of their distribution."""

    model: Model
    outside: str
    stated: Support | None
    points: Callable[[int], Array]

    @property
    def overruled(self) -> bool:
        """Whether stated bounds stand in for all that was learned."""
        return self.stated is not None and _overrules(self.model, self.stated)

    def clipped(self, X: Array) -> Array:
        """The columns that the model takes, with `outside="clip"` applied to stated bounds."""
        X = X[:, : (d := len(self.model.inputs)) + self.model.noise_columns]
        if self.outside != "clip" or self.stated is None:
            return X
        return np.hstack([self.stated.clip(X[:, :d]), X[:, d:]])

    @cached_property
    def _learned(self) -> list[Support]:
        received = self.model.rows(self.clipped(self.points(PREDICTED_POINTS)))
        return [
            replace(fit.surrogate.support_under(fit.support.settled(rows)), names=fit.support.names)
            if fit.support.cloud and len(rows) and not self.overruled
            else fit.support
            for fit, rows in zip(self.model.fits, received)
        ]

    def learned(self, k: int) -> Support:
        """The k-th surrogate's, with its outputs' range as a further limit if inputs pass it."""
        return self._learned[k] if k < len(self._learned) else self.model.fits[k].support

    def supports(self, X: Array) -> list[tuple[Support, Array]]:
        """Each support that applies, with the rows that `X` gives in its coordinates."""
        received = [] if self.overruled else self.model.rows(self.clipped(X))
        found = [(self.learned(k), rows) for k, rows in enumerate(received)]
        return [*found, (self.stated, X[:, : len(self.model.inputs)])] if self.stated else found

    def coverage(
        self, X: Array, only: int | None = None, *, tails: bool = True, unused: Collection[int] = ()
    ) -> Coverage:
        """By all surrogates but the `unused`.

        `far` and `unreached` cost further predictions, and are found only for `tails`.
        """

        def test(k: int, rows: Array) -> Array:
            if k in unused:
                return np.zeros((4, len(rows)))
            fit, excess = self.model.fits[k], self.learned(k).excess(rows)
            chance = fit.crash_chance(fit.support.clip(rows) if self.model.clipping else rows)
            unreached = fit.beyond_runs(rows, only) > _BEYOND_RUNS if tails else 0 * excess
            return np.array([excess > 0, (excess > FAR) & tails, unreached, chance])

        outside, far, unreached, chance = self.model.tested(self.clipped(X), test, 4)
        if self.stated is not None:
            excess = self.stated.excess(X[:, : len(self.model.inputs)])
            learned = not self.overruled
            outside, far = (excess > 0) + learned * outside, (excess > FAR) + learned * far
        crashing = chance * (chance > _LEAST_CRASH_CHANCE)
        return Coverage((outside > 0) | (chance > 0.5), far > 0, unreached > 0, crashing)

    @property
    def may_crash(self) -> bool:
        return any(fit.surrogate.failures_ for fit in self.model.fits)

    def crash_chance(self, X: Array) -> Array:
        """The learned chance that the simulator fails at each row, where the inputs explain it."""
        if not (self.may_crash and len(X)):  # a function need not take an empty table
            return np.zeros(len(X))
        fits = self.model.fits
        found = self.model.tested(self.clipped(X), lambda k, x: fits[k].crash_chance(x)[None], 1)
        return np.asarray(found[0])

    def admitted(self, X: Array) -> Array:
        """Which rows the policy keeps: all, but for "redraw". Raises for "raise"."""
        if self.outside not in ("redraw", "raise"):
            return np.ones(len(X), dtype=bool)
        inside = ~self.coverage(X, tails=False).outside
        if self.outside == "raise" and not inside.all():
            names = [
                support.names[j]
                for support, rows in self.supports(X)
                for j in np.flatnonzero(support.beyond(rows).any(0))
            ]
            where = "in combinations far from every successful run"
            raise OutsideSupportError(
                "Samples fall outside the support of the runs, "
                f"{f'beyond the range of {names}' if names else where}. Add runs there "
                '(design(..., widen=)), narrow the distributions, or use outside="use".'
            )
        return np.asarray(inside)


def state_support(model: Model, bounds: Any, probe: Array) -> Support | None:
    """Bounds replace a surrogate's own range in each column that follows from one of them.

    The rest of its support stays. `probe` has a few rows of the inputs. Gives the bounds that no
    surrogate took; or all of them, if they are to overrule a pipeline's support.
    """
    if not isinstance(bounds, Mapping):
        raise TypeError(f"support= must be {{name: (low, high)}}, got {bounds!r}.")
    names, taken = model.inputs.names, set[str]()
    stated = Support.stated(bounds, names, None)
    ranges: list[dict[str, Any]] = [{} for _ in model.fits]
    for name, pair in bounds.items():
        for k, column, own in _images(model, probe, names.index(name), pair):
            ranges[k][model.fits[k].support.names[column]] = own
            taken.add(name)
    for k, (fit, own) in enumerate(zip(model.fits, ranges)):
        if own:
            support = Support.stated(own, fit.support.names, fit.support)
            model.fits[k] = replace(fit, support=support)
    if not (rest := {name: pair for name, pair in bounds.items() if name not in taken}):
        return None if taken else stated
    return stated if _overrules(model, stated) else Support.stated(rest, names, None)


def _overrules(model: Model, stated: Support) -> bool:
    """A pipeline that mixes the inputs takes no bounds, so a box around them all stands in."""
    bounded = np.isfinite(stated.low) | np.isfinite(stated.high)
    labelled = np.isin(stated.names, [*model.inputs.categories])
    return isinstance(model, OwnSurrogate) and bool(np.all(bounded | labelled))


def _images(model: Model, X: Array, j: int, pair: Any) -> Iterator[tuple[int, int, Any]]:
    """Each surrogate and column that is a monotone function of the j-th input, and the image of
    its bounds there."""
    if isinstance(model, OwnSurrogate) and not model.route.steps:
        yield 0, model.route.order.index(j), pair
        return
    for k, rows in enumerate(model.rows(X)):
        for c, column in enumerate(rows.T if len(rows) else ()):
            if np.array_equal(column, x := np.resize(X[:, j], len(column))):
                yield k, c, pair
            elif np.isfinite(pair).all() and _is_monotone(x, column):
                # It must be so from bound to bound, whatever the other inputs are.
                grid, both = np.linspace(pair[0], pair[1], len(X)), np.array([X, X[::-1]])
                both[..., j] = grid
                with suppress(ValueError, ArithmeticError), np.errstate(all="ignore"):
                    one, other = (model.rows(each)[k][:, c] for each in both)
                    alike = len(one) == len(column) and np.allclose(one, other, 1e-9, 0)
                    if alike and _is_monotone(np.resize(grid, len(one)), one):
                        yield k, c, (one.min(), one.max())


def _is_monotone(x: Array, y: Array) -> bool:
    order = np.argsort(x, kind="stable")
    slopes = np.sign(np.diff(y[order]))[np.diff(x[order]) > 0]
    return len(slopes) > 0 and abs(slopes.sum()) == len(slopes)

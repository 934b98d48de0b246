"""A plain function, which carries the error of any of our surrogates whose `predict` it calls.

While the function runs, `predict` hands its rows to a handler, as numpyro's effect handlers do. A
first pass records the calls. The surrogates' draws are evaluated on those rows, all at once, and
the function is then run once for each draw, with `predict` giving that draw.

In a chain, the rows of a later call differ from draw to draw. The prediction is then made anew, and
the draw's error is taken from the recorded row, which differs from its own at second order.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from threading import Lock
from typing import Any, Self, TypeAlias

import numpy as np

from ....core.arrays import Array
from ....core.diagnostics import Diagnostic, some_of
from ....core.outputs.numbered import fields_among
from ....inputs.joint import Inputs
from ....sampling.distances import squared_distances
from ....surrogates.base import Surrogate
from ....surrogates.error.draws import Draws
from ....surrogates.fields.decoder import Decoder
from ....surrogates.prediction import PREDICT_HANDLER
from ....surrogates.support import Support
from .additions import Additions
from .base import Fit, Model, RowTest
from .hidden import uncarried, unhandled_uses, used_elsewhere
from .identity import same_fit, same_simulator
from .misread import misread

_DRAWN_VALUES = 2**23  # that are held at once
_NEAR = 0.5  # root mean square distance of two rows, in the runs' standard deviations
_PERTURBATION = 2.0, 4.0  # standard deviations of an output, to see what depends on it
_FAR_PERTURBATION = 30.0  # times as much, to pass a threshold that lies far from the runs
_registering = Lock()


@dataclass(frozen=True)
class PredictCall:
    """One call of `predict`, of the `fit`-th surrogate; `scores` are those of its noise."""

    fit: int
    rows: Array
    scores: Array

    def matches(self, other: "PredictCall") -> bool:
        return self.fit == other.fit and np.array_equal(self.rows, other.rows)

    @staticmethod
    def joined(calls: Sequence["PredictCall"]) -> "PredictCall":
        rows, scores = (np.vstack(each) for each in zip(*((c.rows, c.scores) for c in calls)))
        return PredictCall(calls[0].fit, rows, scores)


Answer: TypeAlias = Callable[[PredictCall], Array]  # the outputs `(rows, m)` of `predict`
Recording: TypeAlias = tuple[Array, list[tuple[PredictCall, Array]]]  # outputs; calls and answers


class Function(Model):
    """Exact until it is seen to call a surrogate. Also a regressor whose runs are not known."""

    def __init__(self, model: Any, inputs: Inputs, error_known: bool | None = None) -> None:
        super().__init__(model, inputs)
        self.error_known = error_known is not False
        self._additions: list[Additions] = []
        self._noisy = False
        self._cached: set[str] = set()  # classes whose predictions it does not ask for again
        self._used: dict[int, Array] = {}
        self._unhandled: set[str] = set()  # classes used with no handler while it ran, by anyone

    def include_noise(self, X: Array) -> None:
        """Make each call give runs, not their mean. The rows `X` show which calls there are."""
        self._noisy, self.noise_columns = False, 0
        calls = self._recorded(X)[1]
        self._additions = [Additions.of(fit.surrogate, noise=True) for fit in self.fits]
        self._noisy, self.noise_columns = True, sum(self._additions[c.fit].size for c, _ in calls)

    def with_decoders(self, decoders: Sequence[Decoder]) -> Self:
        other = copy(self)
        other.fits = list(self.fits)
        other._additions = [replace(a, plain=own) for a, own in zip(self._additions, decoders)]
        return other

    def _fit_of(self, surrogate: Surrogate) -> int:
        """A surrogate is known by its fit, so a copy that is loaded for each call is the same."""
        with _registering:
            for k, fit in enumerate(self.fits):
                if same_fit(fit.surrogate, surrogate):
                    return k
            self.fits.append(Fit(copy(surrogate), surrogate.support_))
            self._additions.append(Additions.of(surrogate, noise=self._noisy))
            return len(self.fits) - 1

    def _run(self, X: Array, answer: Answer) -> Array:
        scores = X[:, len(self.inputs) :]

        def predict(surrogate: Surrogate, rows: Array) -> Array:
            nonlocal scores
            k = self._fit_of(surrogate)
            own, scores = np.hsplit(scores, [size := self._additions[k].size])
            if size and own.shape != (len(rows), size):
                raise ValueError(
                    "With include_noise=True, the function must make the same calls of predict "
                    "each time, and each on all of its rows."
                )
            Y = np.full((len(rows), len(surrogate.validation_.names)), np.nan)
            if (valid := np.isfinite(rows).all(1)).any():  # NaN from an earlier step passes through
                Y[valid] = answer(
                    PredictCall(k, rows[valid], own[valid] if size else rows[valid, :0])
                )
            return Y

        token = PREDICT_HANDLER.set(predict if self.error_known else None)
        try:
            with unhandled_uses() as uses:
                Y = self._call(X[:, : len(self.inputs)])
        finally:
            PREDICT_HANDLER.reset(token)
        self._unhandled.update(name for name, _ in uses.copy())
        return Y

    def _received(self, call: PredictCall) -> Array:
        return self.fits[call.fit].support.clip(call.rows) if self.clipping else call.rows

    def _predicted(self, call: PredictCall, draws: Draws | None = None, seed: int = 0) -> Array:
        """The outputs `(rows, m)`, or those of the surrogate's `draws`, `(n, rows, m)`."""
        fit, additions, rows = self.fits[call.fit], self._additions[call.fit], self._received(call)
        own = fit.components(rows, fit.surrogate.n_jobs)
        errors = draws and additions.errors(rows, own, draws(rows) - own, call.scores, seed)
        return additions.decoder(additions(rows, own, call.scores), errors=errors)

    def components(self, X: Array) -> Array:
        widest = max((len(fit.surrogate.validation_.names) for fit in self.fits), default=0)
        blocks, known = np.array_split(X, len(X) * widest // _DRAWN_VALUES + 1), len(self.fits)
        new = set[int]()

        def answer(call: PredictCall) -> Array:
            if call.fit >= known:
                new.add(call.fit)
            return self._predicted(call)

        Y = np.vstack([self._run(block, answer) for block in blocks])
        if new:  # a function that remembers its predictions gives no draws, as a second call shows
            new -= {call.fit for block in blocks for call, _ in self._recorded(block)[1]}
            self._cached.update(type(self.fits[k].surrogate).__name__ for k in new)
        return Y

    def _recorded(self, X: Array, answers: Answer | None = None) -> Recording:
        calls = []

        def answer(call: PredictCall) -> Array:
            calls.append((call, (answers or self._predicted)(call)))
            return calls[-1][1]

        return self._run(X, answer), calls

    def rows(self, X: Array) -> list[Array]:
        calls = [call for call, _ in self._recorded(X)[1]] if self.fits else []
        return [
            np.vstack(
                [np.empty((0, len(fit.support.names))), *(c.rows for c in calls if c.fit == k)]
            )
            for k, fit in enumerate(self.fits)
        ]

    def draws(
        self, n: int, seed: int, left: Sequence[Support | None], crashes: bool
    ) -> Callable[[Array], Array]:
        @cache
        def of_fit(k: int) -> Callable[[PredictCall], Array]:
            if (best := self._best_of_runs(k)) != k:
                return lambda call: of_fit(best)(replace(call, fit=best))
            fit, own = self.fits[k], left[k] if k < len(left) else None
            draws = fit.draws(
                n, np.random.default_rng([seed, k]), own, crashes, fit.surrogate.n_jobs
            )
            return partial(self._predicted, draws=draws, seed=seed + k)

        def drawn(X: Array) -> Array:
            calls = self._recorded(X)[1]
            blocks = min(-(-n * sum(Y.size for _, Y in calls) // _DRAWN_VALUES), len(X))
            if blocks > 1:
                return np.hstack([drawn(block) for block in np.array_split(X, blocks)])
            recorded = {}
            for k in {call.fit for call, _ in calls}:
                own, answers = zip(*((call, Y) for call, Y in calls if call.fit == k))
                whole = PredictCall.joined(own)
                recorded[k] = whole.rows, np.vstack(answers), of_fit(k)(whole)
            return np.array([self._run(X, self._replay(i, recorded, of_fit)) for i in range(n)])

        return drawn

    def _best_of_runs(self, k: int) -> int:
        """Fits of the same runs stand for one simulator, and all take the draws of the best.

        With draws of their own, the mean of m of them would seem sqrt(m) times more accurate.
        """
        own, size = self.fits[k].surrogate, self._additions[k].size
        q2 = {
            j: np.min(fit.surrogate.validation_.q2)
            for j, (fit, added) in enumerate(zip(self.fits, self._additions))
            if j == k or (same_simulator(fit.surrogate, own) and added.size == size)
        }
        return max(q2, key=q2.__getitem__)

    def _replay(
        self, draw: int, recorded: dict[int, tuple[Array, Array, Array]], of_fit: Callable[..., Any]
    ) -> Answer:
        """Gives one draw, from each surrogate's `recorded` rows, predictions and draws."""
        used = dict.fromkeys(recorded, 0)

        def answer(call: PredictCall) -> Array:
            if (k := call.fit) not in recorded:  # a branch that only this draw takes
                return np.asarray(of_fit(k)(call)[draw])
            rows, predicted, drawn = recorded[k]
            own = slice(used[k], used[k] + len(call.rows))
            used[k] = own.stop
            if np.array_equal(call.rows, rows[own]):
                return np.asarray(drawn[draw, own])
            # Where the calls no longer line up, as after a mask, the nearest row stands in.
            fitted = self.fits[k].surrogate.fitted_
            new, old = ((each - fitted.centre) / fitted.scale for each in (call.rows, rows))
            at = np.arange(own.start, own.stop).clip(max=len(rows) - 1)
            if len(far := np.flatnonzero(np.mean((new - old[at]) ** 2, axis=1) > _NEAR**2)):
                some = slice(None, None, -(-len(old) // 4096))
                at[far] = some.step * squared_distances(new[far], old[some]).argmin(1)
            Y, bounds = (
                self._predicted(call) + drawn[draw, at] - predicted[at],
                fitted.decoder.bounds,
            )
            # The error grows beyond the recorded rows, so none of them can stand in there.
            if (beyond := (abs(new - new.clip(old.min(0), old.max(0))) > _NEAR).any(1)).any():
                Y[beyond] = of_fit(k)(PredictCall(k, call.rows[beyond], call.scores[beyond]))[draw]
            return np.asarray(Y if bounds is None else Y.clip(*bounds))

        return answer

    def _perturbation(self, call: PredictCall, rng: np.random.Generator) -> Array:
        """`(rows, m)`. The sizes are random, since equal ones would cancel in a difference."""
        spread = np.nanstd(self.fits[call.fit].surrogate.validation_.actual, 0)
        size = rng.uniform(*_PERTURBATION, (len(call.rows), len(spread)))
        return np.asarray(size * np.where(spread > 0, spread, 1.0))

    def _changed(
        self, X: Array, recording: Recording, where: Callable[[int, PredictCall], Array]
    ) -> Array:
        """Which outputs `(rows, m)` change if the j-th call's are perturbed `where(j, call)`."""
        own, calls = recording

        def answer(sign: int, counter: Any, call: PredictCall) -> Array:
            j = next(counter)
            same = j < len(calls) and calls[j][0].matches(call)
            Y = calls[j][1] if same else self._predicted(call)
            size = self._perturbation(call, np.random.default_rng(j))
            return np.asarray(Y + sign * size * where(j, call))

        with np.errstate(all="ignore"):
            both = np.array([self._run(X, partial(answer, sign, count())) for sign in (-1, 1)])
        origin = np.nan_to_num(own[:1], posinf=0, neginf=0)  # a large offset must not hide a change
        return np.asarray(
            ~np.isclose(both - origin, own - origin, rtol=1e-9, atol=0, equal_nan=True).all(0)
        )

    def tested(self, X: Array, test: RowTest, tests: int) -> Array:
        """A function may mask, stack or ignore rows, so a perturbation shows which it rests on."""
        found = np.zeros((tests, len(X)))
        own, calls = self._recorded(X) if self.fits else (X, [])
        whole = {k: [c for c, _ in calls if c.fit == k] for k in {call.fit for call, _ in calls}}
        results = {k: test(k, PredictCall.joined(each).rows) > 0.5 for k, each in whole.items()}
        marks = []
        for call, _ in calls:
            first, results[call.fit] = np.hsplit(results[call.fit], [len(call.rows)])
            marks.append(first)

        def marked(t: int, j: int, call: PredictCall) -> Array:
            if j < len(calls) and (calls[j][0].fit, marks[j].shape[1]) == (
                call.fit,
                len(call.rows),
            ):
                return np.asarray(marks[j][t, :, None])
            return np.zeros((len(call.rows), 1))

        for t in np.flatnonzero(np.hstack([found[:, :0], *marks]).any(1)).tolist():
            found[t] = self._changed(X, (own, calls), partial(marked, t)).any(1)
        return found

    def uses(self, X: Array) -> Array:
        """A curve or a map counts as one output.

        Each surrogate is perturbed about the predictions, and about values far from them, since it
        may matter only together with another, as in a parallel system.
        """
        if len(self.names) == 1 or not self.fits:
            return super().uses(X)
        own, rng = self._recorded(X), np.random.default_rng(0)

        def scattered(call: PredictCall) -> Array:
            size = _FAR_PERTURBATION * self._perturbation(call, rng)
            return np.asarray(self._predicted(call) + rng.choice([-1, 1], size.shape) * size)

        def changed(k: int, recording: Recording, size: float) -> Array:
            moved = self._changed(X, recording, lambda _, call: np.array(size * (call.fit == k)))
            return np.asarray(moved.any(0))

        try:
            with np.errstate(all="ignore"):
                far = self._recorded(X, scattered)
            trials = (own, 1.0), (own, _FAR_PERTURBATION), (far, _FAR_PERTURBATION)
            fits = range(len(self.fits))
            found = np.array([np.any([changed(k, *trial) for trial in trials], 0) for k in fits])
        except Exception:  # it refuses such values, so no dependence can be ruled out
            return super().uses(X)
        for field in fields_among(self.names, self.layout.fields):
            found[:, field.columns] = found[:, field.columns].any(1, keepdims=True)
        return found

    def _dependence(self, X: Array, k: int, among: Collection[str]) -> Array:
        """`(its outputs, m)`: which outputs depend on each of the k-th surrogate's `among` these.

        The points of a curve or a map are perturbed together.
        """
        validation, recording = self.fits[k].surrogate.validation_, self._recorded(X)
        groups = np.arange(len(validation.names))
        for field in validation.fields.values():
            groups[field.start : field.columns.stop] = field.start
        groups[~np.isin(validation.names, [*among])] = -1
        found = np.zeros((len(groups), len(self.names)), dtype=bool)

        def within(group: Array, j: int, call: PredictCall) -> Array:
            return group if call.fit == k else np.zeros(1)

        for group in groups == np.unique(groups[groups >= 0])[:, None]:
            found[group] = self._changed(X, recording, partial(within, group)).any(0)
        return found

    def _resting_on(
        self, X: Array, k: int, figures: dict[str, float], worst: Any
    ) -> dict[str, float]:
        """The outputs that depend on some of a surrogate's, each with the worst figure."""
        names = self.fits[k].surrogate.validation_.names
        return {
            name: worst(figures[names[j]] for j in np.flatnonzero(read))
            for name, read in zip(self.names, self._dependence(X, k, figures).T)
            if read.any()
        }

    def passed_on(self, points: Callable[[], Array]) -> dict[str, str]:
        Y, calls = self._recorded(points())
        given = {
            column.tobytes(): name
            for call, answer in calls
            for name, column in zip(self.fits[call.fit].surrogate.validation_.names, answer.T)
        }
        return {
            name: given[key] for name, y in zip(self.names, Y.T) if (key := y.tobytes()) in given
        }

    def _kept_dependence(self, points: Callable[[], Array], k: int) -> Array:
        """The `_dependence` on all outputs. It is kept, since the function may change later."""
        if k not in self._used:
            self._used[k] = self._dependence(points(), k, self.fits[k].surrogate.validation_.names)
        return self._used[k]

    def read_by(self, points: Callable[[], Array], columns: slice | Array) -> list[Array]:
        uses = (self._kept_dependence(points, k)[:, columns] for k, _ in enumerate(self.fits))
        return [np.flatnonzero(each.any(1)) for each in uses]

    def diagnostics(self, points: Callable[[], Array]) -> list[Diagnostic]:
        found, rows = [], cache(lambda: self.rows(points()))
        uses = cache(lambda: self.uses(points()))
        for k, fit in enumerate(self.fits):
            received = partial(lambda k: rows()[k], k)
            own = fit.diagnostics(received) + self._additions[k].diagnostics()
            own += misread(self.inputs, fit.surrogate.schema_, points, received)
            seen = self._kept_dependence(points, k).any(0)
            place = (f"Surrogate {k + 1},", type(fit.surrogate).__name__) * (len(self.fits) > 1)
            for each in own:
                if not each.outputs:
                    users = some_of(self.names, seen | uses()[k])
                    found.append(each.about(users).at(*place))
                elif outputs := self._resting_on(points(), k, each.outputs, min):
                    found.append(each.about(outputs).at(*place))
        if not self.error_known:
            return [Diagnostic("unknown_error")]
        names = uncarried(self.model, intercepted=bool(self.fits)) | self._cached
        if self._unhandled - names:
            names |= used_elsewhere(self.components, points())
        if names:
            found.append(Diagnostic("uncarried_error", subject=" and ".join(sorted(names))))
        return found

    def unseen(self, points: Callable[[], Array]) -> Array:
        found = np.zeros(len(self.names))
        for k, fit in enumerate(self.fits):
            pairs = zip(fit.surrogate.validation_.names, fit.unseen)
            if shares := {name: share for name, share in pairs if share}:
                own = self._resting_on(points(), k, shares, max)
                found = np.maximum(found, [own.get(name, 0.0) for name in self.names])
        return found

    def describe(self, points: Callable[[], Array], columns: slice | Array) -> str:
        if not self.error_known:
            return "Model: a regressor without runs=, so its error and the intervals are unknown."
        pairs = zip(self.fits, self.read_by(points, columns))
        texts = [fit.describe(columns=read) for fit, read in pairs]
        if len(texts) > 1:
            each = (f" Surrogate {k}: {text}" for k, text in enumerate(texts, 1))
            return f"Model: a function of {len(texts)} surrogates.{''.join(each)}"
        if texts:
            return f"Model: a function of a surrogate, {texts[0]}"
        return "Model: taken as exact."

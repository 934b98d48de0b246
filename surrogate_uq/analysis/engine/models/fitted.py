"""Models whose outputs are those of one surrogate: ours, or a foreign regressor with its runs."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ....core.arrays import Array
from ....core.columns import column_labels, column_names
from ....core.diagnostics import Diagnostic
from ....core.runs import Runs, given_runs
from ....inputs.joint import Inputs
from ....surrogates.auto.surrogate import AutoSurrogate
from ....surrogates.base import Surrogate
from ....surrogates.fields.decoder import Decoder
from ....surrogates.support import Support
from .base import Fit, Model, RowTest
from .route import Route, see_through


class OwnSurrogate(Model):
    """Perhaps behind a pipeline or a search. A later `fit` of the surrogate does not change it."""

    surrogate: Surrogate

    def __init__(self, model: Any, inputs: Inputs) -> None:
        super().__init__(model, inputs)
        steps, last = see_through(model)
        check_is_fitted(last, "fitted_")
        self._use(steps, copy(last))
        self.names, self.single = last.validation_.names, last.validation_.single
        self.layout = last.validation_.layout
        self.decoder, self.n_jobs, self.fixed = last.fitted_.decoder, last.n_jobs, not steps

    def _use(self, steps: tuple[Any, ...], surrogate: Surrogate) -> None:
        self.surrogate, self.route = surrogate, Route.of(self.inputs, steps, surrogate)
        self.fits = [Fit(surrogate, replace(surrogate.support_, names=self.route.names))]

    def received(self, X: Array) -> Array:
        """The surrogate's rows, after any clipping."""
        return self.fits[0].support.clip(self.route(X)) if self.clipping else self.route(X)

    def with_decoders(self, decoders: Sequence[Decoder]) -> Self:
        other = copy(self)
        if self.decoder is self.surrogate.fitted_.decoder:  # a foreign regressor needs none
            (other.decoder,) = decoders
        return other

    def components(self, X: Array) -> Array:
        return self.surrogate.fitted_.components(self.received(X), self.only)

    def draws(
        self, n: int, seed: int, left: Sequence[Support | None], crashes: bool
    ) -> Callable[[Array], Array]:
        rng = np.random.default_rng([seed, 0])
        draws = self.fits[0].draws(n, rng, left[0], crashes, self.n_jobs, self.only)
        return lambda X: draws(self.received(X))

    def rows(self, X: Array) -> list[Array]:
        return [self.route(X)]

    def tested(self, X: Array, test: RowTest, tests: int) -> Array:
        return test(0, self.route(X))

    def q2(self, points: Callable[[], Array]) -> Array:
        return np.atleast_1d(self.surrogate.validation_.q2)

    def diagnostics(self, points: Callable[[], Array]) -> list[Diagnostic]:
        found = self.fits[0].diagnostics(lambda: self.received(points()), self.q2(points))
        own = dict(zip(self.surrogate.validation_.names, self.names))
        return [each.about({own[name]: x for name, x in each.outputs.items()}) for each in found]

    def unseen(self, points: Callable[[], Array]) -> Array:
        return self.fits[0].unseen

    def read_by(self, points: Callable[[], Array], columns: slice | Array) -> list[Array]:
        return [np.arange(len(self.names))[columns]]

    def describe(self, points: Callable[[], Array], columns: slice | Array) -> str:
        name = type(see_through(self.model)[1]).__name__
        return f"Surrogate: {self.fits[0].describe(name, columns, self.q2(points))}"


class ForeignRegressor(OwnSurrogate):
    """Its draws are those of an `AutoSurrogate` of its runs."""

    def __init__(self, model: Any, inputs: Inputs, runs: Any, rng: np.random.Generator) -> None:
        Model.__init__(self, model, inputs)
        names = getattr(model, "feature_names_in_", None)

        def frame(X: Any) -> pd.DataFrame:
            if names is not None and not column_names(X):  # an array is in the model's own order
                X = pd.DataFrame(np.asarray(X), columns=names)
            return inputs.to_frame(inputs.to_array(X))

        own = given_runs(runs, frame)
        self._labelled = bool(column_labels(runs.y if isinstance(runs, Runs) else runs[1]))
        judge = AutoSurrogate(inputs, random_state=int(rng.integers(2**31)))
        self._use((), judge.fit(frame(own.X), own.y, failed=frame(own.failed)))

    def _named(self, given: list[str] | None, m: int) -> list[str]:
        if len(expected := self.surrogate.validation_.names) != m:
            raise ValueError(f"The model gives {m} outputs, but runs= has {len(expected)}.")
        return expected if self._labelled else given or expected

    def components(self, X: Array) -> Array:
        labelled = [name in self.inputs.categories for name in self.inputs.names]
        return self._call(np.where(labelled, X, self.received(X)) if self.clipping else X)

    def draws(
        self, n: int, seed: int, left: Sequence[Support | None], crashes: bool
    ) -> Callable[[Array], Array]:
        draws = super().draws(n, seed, left, crashes)
        return lambda X: self.surrogate.fitted_.decoder(draws(X))

    def q2(self, points: Callable[[], Array]) -> Array:
        """It counts the distance from our surrogate as error too."""
        ours = self.surrogate.fitted_.decoder(super().components(points()))
        spread = np.nanvar(self.surrogate.validation_.actual, 0)
        gap = np.mean((self.components(points()) - ours) ** 2, axis=0)
        return np.asarray(super().q2(points) - self.surrogate.validation_.ratio(gap, spread))

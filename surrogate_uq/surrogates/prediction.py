"""What a fitted surrogate gives: predictions, gradients, draws and its description."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Array, Seed, count, generator
from ..core.columns import check_row_order, column_labels, in_output_order
from ..core.frames import as_pandas
from ..core.glossary import Glossary
from ..core.outputs.flatten import on_layout
from ..core.parallel import by_rows
from ..inputs.joint import as_inputs
from .data.gradients import column_order, differences
from .data.schema import Schema
from .error.draws import Draws, Functions
from .failures import FailureRegion
from .fitted import Fitted
from .support import CHECKED_POINTS, PREDICTED_POINTS, Support
from .validation import Validation

_PREDICT_ROWS = 16_384
_ERROR_ROWS = 1024
_EXTRAPOLATION = 0.3  # the error at a `Support.excess` of 1, in standard deviations of the output
# An analysis sets this while it runs a user's function. It gives `predict` its outputs, from the
# surrogate and the checked rows, so that the function can be run on each of the surrogate's draws.
PREDICT_HANDLER: ContextVar[Callable[[Any, Array], Array] | None]
PREDICT_HANDLER = ContextVar("PREDICT_HANDLER", default=None)
# Other threads and processes have no handler. While a function runs, its analysis keeps a set here,
# which gets each use that no handler saw: the surrogate's class, and a hash of the rows.
UNHANDLED_USES: dict[int, set[tuple[str, int | None]]] = {}


class Predictor(RegressorMixin, BaseEstimator):
    """The methods of a `Surrogate` that read its fitted attributes."""

    inputs: Any
    n_jobs: int | None
    schema_: Schema
    fitted_: Fitted
    failures_: FailureRegion | None
    validation_: Validation
    support_: Support

    def _rows(self, X: Any, *, strict: bool = True) -> Array:
        check_is_fitted(self, "fitted_")
        return self.schema_.array(X, type(self).__name__, strict=strict)

    def _record_use(self, rows: Array | None) -> None:
        if PREDICT_HANDLER.get() is None:
            for uses in list(UNHANDLED_USES.values()):
                uses.add((type(self).__name__, None if rows is None else hash(rows.tobytes())))

    def __getstate__(self) -> Any:
        self._record_use(None)  # it may be on its way to another process
        return super().__getstate__()

    def _shaped(self, values: Array) -> Any:
        return values[..., 0][()] if self.validation_.single else values

    def _restored(self, values: Array, mean: Array | None = None) -> Any:
        """Flat outputs in the form that `fit` got."""
        layout, names = self.validation_.layout, self.validation_.names
        return self._shaped(values) if layout.plain else layout.restored(values, names, mean)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the outputs.

        Parameters
        ----------
        X : array or DataFrame (rows, d)
        return_std : bool
            Whether to give the surrogate's standard error too.

        Returns
        -------
        array (rows,) or (rows, m)
            Curves and maps have the form that `fit` got. With `return_std`, a pair of these.
        """
        if not return_std:
            return self._restored(self.predict_columns(X))
        mean, std = self.predict_columns(X, return_std=True)
        return self._restored(mean), self._restored(std, mean)

    def predict_columns(self, X: Any, return_std: bool = False) -> Any:
        """`predict` as arrays `(rows, m)`, with a column for each of `validation_.names`."""
        rows = self._rows(X, strict=(handler := PREDICT_HANDLER.get()) is None)
        self._record_use(rows)
        fitted, decoder = self.fitted_, self.fitted_.decoder
        if decoder.masses and not decoder.masses.in_predict:
            decoder = replace(decoder, masses=None)
        components = self._components(rows) if return_std or not handler else rows
        mean = handler(self, rows) if handler else decoder(components)
        if not return_std:
            return mean
        stds = by_rows(fitted.stds, rows, _ERROR_ROWS, self.n_jobs)
        return mean, decoder.std(components, stds)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, averaged over the outputs. Named outputs are matched by name."""
        check_is_fitted(self, "fitted_")
        check_row_order(X, y)
        layout, names = self.validation_.layout, self.validation_.names
        if not layout.plain or isinstance(y, Mapping):
            Y = on_layout(y, layout, names)
            return _whole_r2(Y, self.predict_columns(X), layout.outputs(names), sample_weight)
        y = as_pandas(y)
        if len(names) > 1 and set(column_labels(y) or ()) & set(names):
            y = in_output_order("y", y, names)
        if len(names) > 1 and np.isnan(Y := np.asarray(y, dtype=float)).any():
            return _whole_r2(Y, self.predict_columns(X), layout.outputs(names), sample_weight)
        return float(super().score(X, y, as_pandas(sample_weight)))

    def predict_gradient(self, X: Any) -> Array:
        """The derivatives of `predict` in the inputs, by central differences of the fit.

        They are 0 where the prediction rests on a bound or a tied value, and NaN for a category.

        Parameters
        ----------
        X : array or DataFrame (rows, d)

        Returns
        -------
        array (rows, d) or (rows, m, d)
            The last axis follows the columns of X.
        """
        rows, names = self._rows(X), self.schema_.names
        decoder, components = self.fitted_.decoder, self._components(rows)
        resting = decoder(components) != decoder.smooth(components)
        slopes = self._slopes(rows) * ~resting[..., None]
        slopes = slopes[..., [names.index(name) for name in column_order(X, self.schema_)]]
        return np.asarray(slopes[:, 0] if self.validation_.single else slopes)

    def _components(self, rows: Array) -> Array:
        return by_rows(self.fitted_.components, rows, _PREDICT_ROWS, self.n_jobs)

    def _slopes(self, rows: Array) -> Array:
        smooth, scale = self.fitted_.decoder.smooth, self.fitted_.scale
        levels, positive = self.schema_.levels, self.support_.low >= 0
        return differences(lambda X: smooth(self._components(X)), rows, scale, levels, positive)

    def sample_functions(
        self, n: int, *, inputs: Any = None, random_state: Seed = None
    ) -> Functions:
        """Draw whole functions, each as consistent with the runs as the fit itself.

        They carry all of the surrogate's error: the central 95% of a statistic over them is the
        interval that `propagate` gives.

        Parameters
        ----------
        n : int
        inputs : Inputs, optional
            The distribution under which they will be used; by default that of the fit. If it leaves
            the support of the runs, the functions spread with the distance outside.
        random_state : int, optional

        Returns
        -------
        Functions
            `functions(X)` has shape `(n, rows)` or `(n, rows, m)`, and `functions[k]` is one
            callable model. Curves and maps have the form of `predict`, with a first axis more.
        """
        check_is_fitted(self, "fitted_")
        n, seed = count("n", n), int(generator(random_state).integers(2**62))
        distribution, left = self.inputs if inputs is None else inputs, None
        if distribution is not None and not (distribution := as_inputs(distribution)).epistemic:
            X = distribution.from_unit(qmc.Sobol(len(distribution), rng=0).random(CHECKED_POINTS))
            rows = self._rows(distribution.to_frame(X) if distribution.named else X)
            support = self.support_under(rows[:PREDICTED_POINTS])
            if support.faults(rows, np.full(len(X), 1 / len(X))):
                left = support
        own = copy(self)
        return Functions(partial(own._functions, n, seed, left), own._restored, range(n))

    def support_under(self, rows: Array) -> Support:
        """`support_` for the distribution that these checked rows follow; see `Support.under`."""
        return self.support_.under(rows, self.fitted_, self.validation_.names)

    def _functions(self, n: int, seed: int, left: Support | None) -> Callable[[Any], Array]:
        draws, decoder = self.draw(n, np.random.default_rng(seed), left), self.fitted_.decoder
        return lambda X: decoder(by_rows(draws, self._rows(X), _ERROR_ROWS, self.n_jobs, axis=1))

    def draw(
        self, n: int, rng: np.random.Generator, left: Support | None = None, only: int | None = None
    ) -> Draws:
        """`sample_functions` for the analyses: from checked rows to `(n, rows, components)`.

        Cross-validation says nothing of where the simulator fails, nor of inputs that have `left` a
        support. There the error rises to the order of the output's own standard deviation.
        """
        fitted, region = self.fitted_, self.failures_
        functions, sizes = fitted.functions(n, rng, only), fitted.spreads
        failing, outside = rng.standard_normal((2, n, 1, len(sizes))) * sizes

        def draws(X: Array) -> Array:
            values = functions(X)
            if region and region.parts:
                values += failing * region.explained(X)[:, None]
            if left:
                values += _EXTRAPOLATION * outside * left.excesses(X)
            return values

        return draws

    @property
    def glossary(self) -> Glossary:
        """The units and descriptions of the fit's inputs and outputs."""
        return self.validation_.glossary

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.names)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema_.named:
            raise AttributeError("The surrogate was fitted without column names.")
        return np.array(self.schema_.names, dtype=object)

    @property
    def noise_std_(self) -> Any:
        return self._shaped(np.sqrt(self.validation_.noise.mean(0)))

    @property
    def scatter_std_(self) -> Any:
        fitted = self.fitted_
        nuggets = [blend.nugget_std for blend in fitted.blends] + [0.0] * fitted.truncated
        return self._shaped(fitted.decoder.std(fitted.held_out()[0].mean(0), np.array(nuggets)))

    @property
    def description_(self) -> str:
        fitted, names = self.fitted_, self.validation_.names
        lines = [(names[j], fitted.blends[k].describe()) for j, k in fitted.singles.items()]
        for each, own in zip(fitted.decoder.fields, fitted.decoder.places):
            first = fitted.blends[own[0]].describe()
            lines.append((each.field.label, f"{each.describe()}; the first: {first}"))
        if len(lines) == 1:
            return lines[0][1]
        return "\n".join(f"{name}: {text}" for name, text in lines)


def _whole_r2(Y: Array, predicted: Array, outputs: dict[str, Any], weights: Any) -> float:
    """The mean over the outputs, of which a curve or a map counts as one."""
    actual = np.ma.masked_invalid(Y)
    error, spread = (
        np.ma.filled(np.ma.average((actual - guess) ** 2, 0, weights), 0)
        for guess in (predicted, np.ma.average(actual, 0, weights))
    )
    groups = [getattr(own, "columns", [own]) for own in outputs.values()]
    return float(np.mean([1 - error[j].sum() / max(spread[j].sum(), 1e-300) for j in groups]))

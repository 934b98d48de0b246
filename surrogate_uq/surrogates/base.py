"""What every surrogate shares: the checks and the steps around its family's own fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, Seed, generator
from ..core.diagnostics import sound
from ..core.glossary import Glossary
from ..inputs.categorical import Categorical
from ..inputs.joint import as_inputs
from .blend import Blend
from .checks import check_gradients, check_present, check_table, noise_columns, output_table
from .compiling import fitting
from .constant import fit_constant, is_constant
from .data.bounds import checked_bounds
from .data.field import Field
from .data.given import Given, template_of
from .data.gradients import checked_gradients
from .data.replicates import Merged, declared_variance, merge
from .data.schema import Schema, check_scale
from .data.table import RunTable
from .data.weights import checked_weights, warn_if_unused
from .failures import FailureRegion
from .fields.fitting import FieldFit, FieldRuns, fit_field
from .fields.grouping import MOST_SINGLES, fields_of, needs_noise_model
from .fitted import Fitted, validate
from .noise.outputs import with_noise
from .prediction import Predictor
from .support import Support
from .validation import LEAST_RUNS


class Surrogate(Predictor, ABC):
    """Base of the surrogates. A family supplies `_fit_output`.

    Attributes
    ----------
    validation_ : Validation
        Q², RMSE and interval calibration on unseen runs.
    support_ : Support
        The region that the runs cover.
    description_ : str
        What was fitted, in words.
    noise_std_, scatter_std_ : float or array (m,)
        The noise that was declared or learned, as a root mean square over the runs, and the scatter
        that the fit could not explain besides.
    failures_ : FailureRegion or None
        Where the simulator fails, if `failed=` was given.
    """

    bounds: Any
    noise: Any
    units: Any = None
    descriptions: Any = None
    random_state: Seed
    # The most distinct runs that the family can fit in reasonable time, and the advice for more.
    _most_runs: float = np.inf
    _for_more_runs = "Fit a random part of the runs."
    _aligns = True  # whether a field may be deformed, which makes it nonlinear in its components
    # Improves the fit of one output by its gradients `(n, d)`, in a family that can.
    _with_gradients: Callable[[Blend, RunTable, Array], Blend] | None = None
    # Finds the runs that the others contradict, in a family whose errors can show that.
    _with_outliers: Callable[..., Fitted] | None = None

    @abstractmethod
    def _fit_output(self, table: RunTable, rng: np.random.Generator, minor: bool) -> Blend:
        """Fit one output. A `minor` one is a small component of a field, and gets less search."""

    def _check_size(self, runs: int) -> None:
        if runs > self._most_runs:
            raise ValueError(
                f"{type(self).__name__} takes up to {self._most_runs:,} distinct runs, got "
                f"{runs:,}. {self._for_more_runs}"
            )

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        coordinates: Any = None,
        sample_weight: Any = None,
        gradients: Any = None,
        noise_std: Any = None,
        failed: Any = None,
    ) -> Self:
        """Fit to simulator runs.

        Parameters
        ----------
        X : array or DataFrame (n, d)
        y : array, Series or DataFrame (n,) or (n, m); or curves and maps
            These are arrays (n, k) or (n, a, b[, c]), a list of a Series for each run, an xarray
            DataArray or Dataset whose first dimension is the run, or a dict of these and scalars.
        coordinates : array or dict, optional
            A curve's, or `{name: values}` or `{name: (values, unit)}` for each axis. For a dict of
            outputs it may be a dict of these by output. Series are resampled onto it.
        sample_weight : array (n,), optional
            A run counts like so many repeats: its noise variance is divided by its weight. A run
            of weight 0 is left out.
        gradients : array (n, d) or (n, m, d), DataFrame, or a dict of these by output, optional
            The derivatives of the outputs in the columns of X, NaN where unknown. A DataFrame's
            columns bear the inputs' names, or are pairs (output, input). For `AutoSurrogate` and
            `GaussianProcessSurrogate`, with up to 1,500 distinct runs.
        noise_std : array (n,) or (n, m), optional
            The standard deviation of each run's noise.
        failed : array or DataFrame (k, d), optional
            The inputs of runs that gave no output.

        Returns
        -------
        self
        """
        self._check_takes(gradients)
        table = self._checked(X, y, coordinates)
        weights = checked_weights(sample_weight, X, len(table.Y))
        given, merged = self._merged(table, self._declared(X, table, noise_std), weights)
        self._check_size(len(merged.X))
        random = self._random
        fields = (f for f in given.fields if not needs_noise_model(given.Y, merged, f, random))
        given = replace(given, fields=tuple(fields))
        G = None
        if gradients is not None:
            G = checked_gradients(gradients, X, table, merged, weights > 0)
        rng = generator(self.random_state)
        template = template_of(merged, given.schema, rng, given.marginals)
        fit = partial(self._fit_table, template, int(rng.integers(2**62)))

        def fit_column(runs: Merged, j: int) -> Blend:
            slopes = None if G is None else G[:, j]
            return fit(runs.Y[:, j], runs.noise[:, j], False, slopes, bool(runs.fit_nugget[j]))

        def fit_components(field: Field) -> FieldFit:
            own = field.index
            values = merged.Y[:, own], merged.noise[:, own], None if G is None else G[:, own]
            runs = FieldRuns(field, merged.X, *values, bool(merged.fit_nugget[own].any()), fit)
            return fit_field(runs, align=self._aligns)

        with fitting():
            fits = partial(fit_column, merged), fit_components
            fitted = Fitted.of(merged.X, merged.Y, *fits, fields=given.fields)
            merged, fitted = self._with_noise(given, merged, fitted, fit_column)
            if self._with_outliers:
                fitted = self._with_outliers(fitted, merged, template, fit_column)
            failures = FailureRegion.of(given, failed)
        self._adopt(given, merged, template, fitted, failures)
        if G is not None:
            slopes, names = self._slopes(merged.X), self.schema_.names
            check_gradients(G, slopes, merged, self.validation_, self.fitted_.scale, names)
        return self

    def _check_takes(self, gradients: Any) -> None:
        if gradients is not None and self._with_gradients is None:
            raise ValueError(
                f"{type(self).__name__} cannot use gradients. Leave them out, or use AutoSurrogate "
                "or GaussianProcessSurrogate."
            )

    def _checked(self, X: Any, y: Any, coordinates: Any = None) -> Given:
        inputs = None if self.inputs is None else as_inputs(self.inputs)
        schema = Schema.of(X, inputs)
        owner = type(self).__name__
        rows, (outputs, single) = schema.array(X, owner), output_table(X, y, coordinates, owner)
        Y, names = outputs.values, outputs.names
        check_table(rows, Y, schema.names, names)
        if inputs is not None:
            check_scale(rows, inputs)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(Y))
        marginals = inputs and [
            x.positions if isinstance(x, Categorical) else x for x in inputs.laws
        ]
        bounds = checked_bounds(self.bounds, outputs, list(index))
        layout, glossary = outputs.described(self.units, self.descriptions)
        glossary = Glossary.of([inputs]) | glossary
        fields = fields_of(Y, names) if layout.plain else tuple(map(Field.of, layout.fields))
        return Given(
            rows, Y, index, schema, marginals, names, single, bounds, glossary, fields, layout
        )

    def _declared(self, X: Any, given: Given, noise_std: Any) -> Array | None:
        noise_std = noise_columns(X, noise_std, given.layout, given.names)
        return declared_variance(self.noise, noise_std, given.Y, given.names)

    def _merged(
        self, given: Given, declared: Array | None, weights: Array, runs: str = "runs"
    ) -> tuple[Given, Merged]:
        """The runs that have a weight, and their distinct rows. An error calls them `runs`."""
        kept = weights > 0
        given, declared = given.rows(kept), None if declared is None else declared[kept]
        merged = merge(given.X, given.Y, declared, weights[kept])
        check_present(merged, given.singles, given.names, runs)
        return given, merged

    @property
    def _random(self) -> bool:
        return isinstance(self.noise, str) and self.noise == "random"

    def _with_noise(
        self, given: Given, merged: Merged, fitted: Fitted, refit: Callable[[Merged, int], Blend]
    ) -> tuple[Merged, Fitted]:
        """With each output's noise distribution. A field keeps one noise variance per output."""
        for columns in (each.field.columns for each in fitted.decoder.fields):
            if self._random and merged.fit_nugget[columns].all():
                raise ValueError(
                    f'noise="random" takes up to {MOST_SINGLES} outputs of one fidelity, without '
                    f"NaN in a field; got a field of {len(columns)}. Repeat 8 runs or more, or "
                    "give the size of the noise."
                )
        own = dict(zip(fitted.singles, fitted.blends))
        merged, blends, noise = with_noise(given, merged, own, refit, random=self._random)
        return merged, replace(fitted, blends=blends + fitted.blends[len(own) :], noise=noise)

    def _adopt(
        self,
        given: Given,
        merged: Merged,
        covered: RunTable,
        fitted: Fitted,
        failures: FailureRegion | None,
    ) -> Self:
        """Set the fitted attributes: validation on the `given` runs, and support on `covered`."""
        schema, fitted = given.schema, fitted.completed(given, merged, covered)
        self.schema_, self.fitted_, self.failures_ = schema, fitted, failures
        self.validation_ = replace(
            validate(fitted, merged, given.Y, given.names, given.single, list(given.index)),
            glossary=given.glossary,
            layout=given.layout,
        )
        self.support_ = Support.of(covered.X, schema, fitted.relevance, covered.groups)
        if len(merged.X) < LEAST_RUNS:
            sound(self.validation_.warnings)
        warn_if_unused(merged, np.atleast_1d(self.validation_.q2))
        return self

    def _fit_seeded(self, table: RunTable, seed: int, minor: bool) -> Blend:
        """The `seed` is the same for all outputs, so that no fit depends on the others."""
        if is_constant(table.y):
            return fit_constant(table)
        return self._fit_output(table, np.random.default_rng(seed), minor)

    def _fit_table(
        self,
        template: RunTable,
        seed: int,
        y: Array,
        noise: Array,
        minor: bool,
        slopes: Array | None,
        fit_nugget: bool,
    ) -> Blend:
        """`y` is an output or a field's component, NaN where it is unknown, with any `slopes`."""
        table = replace(template, y=np.array(y), noise=np.array(noise), fit_nugget=fit_nugget)
        table = table if (rows := ~np.isnan(y)).all() else table.part(rows)
        blend = self._fit_seeded(table, seed, minor)
        if self._with_gradients and slopes is not None and not is_constant(table.y):
            known = np.isfinite(slopes[rows]).any()
            blend = self._with_gradients(blend, table, slopes[rows]) if known else blend
        return blend if rows.all() else blend.extended(template.X, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

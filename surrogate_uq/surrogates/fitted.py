"""The fitted state of a surrogate: all of its outputs, on checked arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.parallel import serial_blas
from ..core.progress import stages
from .averaging import assign_draws
from .blend import Blend, joint_functions
from .data.field import Field
from .data.given import Given
from .data.replicates import Merged
from .data.table import RunTable
from .error.aliasing import Aliasing
from .error.dependence import correlation_root
from .error.draws import Draws
from .error.gaps import Gaps
from .error.held_out import HeldOutRuns
from .error.point_masses import PointMasses
from .error.roughness import RoughField
from .failures.region import FailureRegion, missing_regions
from .fields.bounds import with_field_bounds
from .fields.decoder import Decoder
from .fields.fitting import FieldFit
from .fields.modes import Modes
from .fields.reduction import unit_weights
from .noise.outputs import NoiseModel
from .validation import Validation

# Truncation error is partly systematic, as where it blunts every peak. So over the inputs it
# averages out like only so many independent values.
_PATCHES = 4
_MOST_TIED = 2**20  # values of a field


@dataclass(frozen=True)
class Fitted:
    """A blend per component, and the way from components to outputs. Takes checked arrays."""

    blends: tuple[Blend, ...]
    decoder: Decoder
    centre: Array
    scale: Array
    aliasing: Aliasing | None = None
    noise: NoiseModel | None = None
    missing: tuple[tuple[int, FailureRegion], ...] = ()  # by column, where runs lack an output
    dependence: Array | None = None  # the `correlation_root` of the blends' errors
    # By column, the distinct rows that are outliers, and a fit without them.
    outliers: tuple[tuple[int, Array, Blend], ...] = ()

    @staticmethod
    def of(
        X: Array,
        Y: Array,
        fit_column: Callable[[int], Blend],
        fit_field: Callable[[Field], FieldFit],
        *,
        fields: Sequence[Field],
    ) -> "Fitted":
        """A model for each component of the `fields`, and for each other output."""
        single, shared, models = np.ones(Y.shape[1], dtype=bool), [], []
        for field in fields:
            own, model = fit_field(field)
            single[field.columns] = False
            shared += own
            models.append(model)
        columns = np.flatnonzero(single).tolist()
        blends = [fit_column(columns[k]) for k in stages(len(columns), "output")] + shared
        decoder = Decoder(tuple(models), len(columns))
        return Fitted(tuple(blends), decoder, X.mean(0), np.where(X.std(0) > 0, X.std(0), 1.0))

    @property
    def relevance(self) -> Array:
        """Each input's rough share of the component that it matters most to."""
        return np.asarray(np.max([blend.relevance for blend in self.blends], axis=0))

    @cached_property
    def spreads(self) -> Array:
        """Each component's standard deviation over the runs."""
        return np.asarray(self.held_out()[0].std(0))

    @property
    def truncated(self) -> int:
        """How many last components, each with mean 0 and variance 1, carry truncation error."""
        return self.decoder.truncated

    @cached_property
    def singles(self) -> dict[int, int]:
        """From the column of each output that is in no field to its own component."""
        columns = self.decoder.singles.tolist() if self.decoder.fields else range(len(self.blends))
        return {column: k for k, column in enumerate(columns)}

    def labels(self, names: Sequence[str]) -> list[str]:
        """What each fitted component is called, given the outputs' `names`."""
        return [names[j] for j in self.singles] + [
            f"{each.field.name} component {k + 1}".strip()
            for each in self.decoder.fields
            for k in range(each.width - each.truncated)
        ]

    def components(self, X: Array, only: int | None = None) -> Array:
        """`(rows, components)`. If `only` one is needed, the others are 0."""
        zeros, X = np.zeros(len(X)), np.asfortranarray(X)  # every member reads it by columns
        means = [b.predict(X) if only in (None, k) else zeros for k, b in enumerate(self.blends)]
        return np.array(means + [zeros] * self.truncated).T

    def stds(self, X: Array) -> Array:
        stds = [blend.std(X) for blend in self.blends]
        for column, _, without in self.outliers:  # the RMS error, if half of the draws are its
            k = self.singles[column]
            error = np.hypot(without.std(X), without.predict(X) - self.blends[k].predict(X))
            stds[k] = np.hypot(stds[k], error) / np.sqrt(2)
        own = np.array(stds + [np.ones(len(X))] * self.truncated).T
        if self.aliasing is None:
            return own
        return np.hypot(own, np.outer(np.sqrt(self.aliasing.variance(X)), self.spreads))

    def functions(self, n: int, rng: np.random.Generator, only: int | None = None) -> Draws:
        """Gives `(n, rows, components)`. If `only` one is needed, the others mean nothing."""
        blends, root = (
            (self.blends, self.dependence) if only is None else ([self.blends[only]], None)
        )
        with serial_blas():
            joint, parts = joint_functions(blends, root, n, rng), []
        for _ in range(self.truncated):
            rough = RoughField.draw(n, len(self.centre), _PATCHES, rng)
            parts.append(partial(self._standardised, rough))
        unseen = [self.aliasing.errors(n, rng) for _ in self.blends] if self.aliasing else []
        unknown = rng.standard_normal((len(self.missing), n, 1))
        without = self._without_outliers(n, rng, only)

        def draws(X: Array) -> Array:
            values, fitted = joint(X), len(self.blends)
            if self.decoder.fields or only is not None:  # a field reads whole rows
                own, values = values, np.empty((n, len(X), fitted + len(parts)))
                values[..., :fitted] = own
            for k, part in enumerate(parts, fitted):
                values[..., k] = part(X)
            for k, chosen, functions in without:
                values[chosen, :, k] = functions(X)
            for k, effects in enumerate(unseen):
                values[..., k] += self.spreads[k] * effects(X)
            for (column, region), size in zip(self.missing, unknown):
                k = self.singles[column]
                values[..., k] += self.spreads[k] * size * region.explained(X)
            return values

        return draws

    def _without_outliers(
        self, n: int, rng: np.random.Generator, only: int | None
    ) -> list[tuple[int, Array, Draws]]:
        """Each component that has outliers, the half of the draws that omit them, and those."""
        fits = {self.singles[column]: blend for column, _, blend in self.outliers}
        fits = {k: blend for k, blend in fits.items() if only in (None, k)}
        if not fits or (chosen := dict(assign_draws(np.full(2, 0.5), n, rng)).get(1)) is None:
            return []
        with serial_blas():
            return [(k, chosen, own.functions(int(chosen.sum()), rng)) for k, own in fits.items()]

    def _standardised(self, function: Draws, X: Array) -> Array:
        return function(((X - self.centre) / self.scale).T)

    def held_out(self) -> tuple[Array, Array]:
        """The components' cross-validated means and standard errors at the distinct runs."""
        extra = np.ones((self.truncated, len(self.blends[0].held_mean)))
        means = np.vstack([*(blend.held_mean for blend in self.blends), 0 * extra])
        return means.T, np.vstack([*(blend.held_std for blend in self.blends), extra]).T

    def completed(self, given: Given, runs: Merged, design: RunTable) -> "Fitted":
        """With the outputs' point masses, gaps, bounds and dependence, and the aliasing error."""
        unknown = np.full(len(runs.X), np.nan)
        residuals = np.array([unknown if b.residuals is None else b.residuals for b in self.blends])
        bounds = with_field_bounds(given.bounds, given.fields, runs.Y)
        return replace(
            self,
            decoder=replace(self._with_ties(given, runs), bounds=bounds),
            dependence=correlation_root(residuals.T) if len(residuals) > 1 else None,
            missing=missing_regions(given, self.singles),
            aliasing=Aliasing.of(replace(design, marginals=given.marginals), self.relevance),
        )

    def _with_ties(self, given: Given, runs: Merged) -> Decoder:
        """Point masses and gaps, cell by cell, would put spikes into a feature that moves. So only
        a small linear field gets point masses, and no field gets gaps."""
        single = np.isin(np.arange(len(given.names)), list(self.singles))
        tying = single.copy()
        for each in self.decoder.fields:
            Y = runs.Y[:, each.field.index]
            tying[each.field.columns] = (
                isinstance(each, Modes) and Y.size <= _MOST_TIED and np.isfinite(Y).all()
            )
        if not tying.any():
            return self.decoder
        (held_out, std), bounds = self.held_out(), given.bounds
        for k, blend in enumerate(self.blends):
            if blend.uncensored is not None:
                held_out[:, k], std[:, k] = blend.uncensored
        discrete = given.marginals is not None and all(
            marginal.discrete for marginal in given.marginals
        )
        # The fit of a noisy output is its mean, which takes values that no run need take.
        record = HeldOutRuns(
            runs.X,
            runs.Y,
            self.decoder(held_out),
            self.decoder.std(held_out, std),
            ~runs.noise.any(0),
            discrete,
        )
        masses = record.infer(
            lambda own, j: PointMasses.of(own, bounds if bounds is None else bounds[:, j]), tying
        )
        gaps = record.infer(lambda own, _: Gaps.of(own), single)
        return replace(self.decoder, masses=masses, gaps=gaps)


def validate(
    fitted: Fitted, merged: Merged, Y: Array, names: list[str], single: bool, rows: list[Any]
) -> Validation:
    means, stds = (each[merged.source] for each in fitted.held_out())
    predicted, std = fitted.decoder(means), fitted.decoder.std(means, stds)
    unseen = np.array([blend.between.unseen for blend in fitted.blends] + [0.0] * fitted.truncated)
    between = fitted.decoder.std(means.mean(0), np.sqrt(unseen)) ** 2
    notes = fitted.noise.notes(names) if fitted.noise else {}
    fields = (each.field for each in fitted.decoder.fields)
    wholes = tuple(f.columns for f in fields if unit_weights(f, merged.Y[:, f.index]) is None)
    figures = Y, predicted, std, merged.run_noise, between
    outliers = {
        (run, j): (float(blend.held_mean[k]), float(blend.held_std[k]))
        for j, distinct, blend in fitted.outliers
        for k in distinct
        for run in np.flatnonzero((merged.source == k) & ~np.isnan(Y[:, j])).tolist()
    }
    return Validation(
        names, single, rows, len(merged.X), *figures, notes, wholes=wholes, outliers=outliers
    )

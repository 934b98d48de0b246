"""What an analysis may ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from ....core.arrays import Array
from ....core.columns import column_labels, output_names, positions
from ....core.diagnostics import Diagnostic
from ....core.frames import as_table
from ....core.function import with_names
from ....core.outputs.flatten import flatten, has_fields, on_layout
from ....core.outputs.layout import OutputLayout
from ....core.outputs.numbered import fields_among
from ....core.parallel import by_rows
from ....inputs.joint import Inputs
from ....surrogates.base import Surrogate
from ....surrogates.constant import is_constant
from ....surrogates.error.draws import Draws
from ....surrogates.fields.decoder import Decoder
from ....surrogates.fields.grouping import SEPARATE_OUTPUTS
from ....surrogates.support import PredictedRange, Support
from ....surrogates.validation import q2_text
from .route import as_fitted

# A test of the rows that the k-th surrogate receives: `test(k, rows)` is `(tests, rows)`.
RowTest: TypeAlias = Callable[[int, Array], Array]

_DRAWN_ROWS = 1024
_ALIASED = 0.01  # of the variance: effects that the design cannot see matter from here on
_MISSING = 0.01  # the share of cases where the runs lack an output, from which it is a fault


@dataclass(frozen=True)
class Fit:
    """One of our surrogates within a model. Its methods take the surrogate's own checked rows.

    `support` has the columns under the names that the user would give them.
    """

    surrogate: Surrogate
    support: Support

    def components(self, rows: Array, n_jobs: int | None = 1) -> Array:
        return by_rows(self.surrogate.fitted_.components, rows, 16_384, n_jobs)

    def draws(
        self,
        n: int,
        rng: np.random.Generator,
        left: Support | None,
        crashes: bool,
        n_jobs: Any,
        only: int | None = None,
    ) -> Draws:
        """See `Surrogate.draw`. `crashes` adds the error where the simulator fails."""
        surrogate = copy(self.surrogate)
        surrogate.failures_ = surrogate.failures_ if crashes else None
        draws = surrogate.draw(n, rng, left, only)
        return lambda rows: by_rows(draws, rows, _DRAWN_ROWS, n_jobs, axis=1)

    def crash_chance(self, rows: Array) -> Array:
        """The learned chance that the simulator fails, where the inputs explain it."""
        region = self.surrogate.failures_
        return region.explained(rows) if region and region.parts else np.zeros(len(rows))

    def beyond_runs(self, rows: Array, only: int | None) -> Array:
        """How far each row's prediction passes those of all runs, in standard deviations."""
        return abs(self._span.beyond(rows, only)).max(1) if self._span else np.zeros(len(rows))

    @cached_property
    def _span(self) -> PredictedRange | None:
        model, cloud = self.surrogate, self.surrogate.support_.cloud
        return (
            PredictedRange.of(model.fitted_, model.validation_.names, cloud.runs) if cloud else None
        )

    @property
    def unseen(self) -> Array:
        """For each output that was the same in every run, the share of inputs where it may differ.

        n runs all miss a share f with probability (1 - f)^n. The fixed end of a field that varies
        elsewhere is taken as known.
        """
        validation = self.surrogate.validation_
        constant = is_constant(validation.actual)
        for each in self.surrogate.fitted_.decoder.fields:
            constant[each.field.columns] = constant[each.field.columns].all()
        return np.asarray(constant * (1 - 0.025 ** (1 / validation.distinct)))

    def diagnostics(self, rows: Callable[[], Array], q2: Array | None = None) -> list[Diagnostic]:
        """`rows()` gives a sample of what it receives."""
        found, region = self.surrogate.validation_.diagnostics(q2), self.surrogate.failures_
        aliasing = self.surrogate.fitted_.aliasing
        if aliasing and aliasing.variance(rows()).sum() > _ALIASED * len(rows()):
            found.append(Diagnostic("aliasing", effects=aliasing.describe(self.support.names)))
        for column, lacking in self.surrogate.fitted_.missing:
            if (share := lacking.explained(rows()).mean()) > _MISSING:
                where = "; and ".join(part.description for part in lacking.parts)
                name = self.surrogate.validation_.names[column]
                found.append(Diagnostic("missing_region", {name: share}, subject=where))
        if region is not None:
            kind = "crash_region" if region.parts else "crashes"
            by_chance = region.background * (region.total - region.failed)  # crashes elsewhere
            local = bool(region.parts and by_chance <= 0.5)
            found.append(Diagnostic(kind, region=str(region), local=local))
        return found

    def describe(self, name: str = "", columns: slice | Array = slice(None), q2: Any = None) -> str:
        """Its runs and Q², and what it inferred of these outputs."""
        model, validation = self.surrogate, self.surrogate.validation_
        shown = np.arange(len(validation.names))[columns].tolist()
        q2, runs = (
            np.atleast_1d(validation.q2 if q2 is None else q2)[columns],
            len(validation.actual),
        )
        coarser = sum(getattr(model, "levels_", {}).values()) - runs
        text = f"{name or type(model).__name__} on {runs} runs"
        text += f" and {coarser} coarser ones" * (coarser > 0)
        if not shown:
            return f"{text}, which these figures were not seen to use."
        text += f"; Q² on unseen runs {'at least ' * (len(q2) > 1)}{q2_text(q2.min())}."
        if (unseen := self.unseen[columns]).any():
            text += (
                f" {validation.names[shown[unseen.argmax()]]!r} was the same in every run; "
                f"it may still differ for up to {100 * unseen.max():.2g}% of the inputs."
            )
        decoder = model.fitted_.decoder
        fields = fields_among(validation.names, validation.layout.fields)
        wholes = {j: each.start for each in fields for j in each.columns}
        points: dict[int, list[str]] = {}  # of one curve or map, only the first is described
        for j in shown:
            if found := decoder.describe(j):
                words = f"{validation.names[j]!r} has {' and '.join(found)}"
                points.setdefault(wholes.get(j, j), []).append(words)
        inferred = [
            first + f", and the like at {len(more):,} more of the points" * bool(more)
            for first, *more in [*points.values()][:SEPARATE_OUTPUTS]
        ]
        return text + f" Inferred from the runs: {'; '.join(inferred)}." * bool(inferred)


class Model(ABC):
    """A function of rows in the order of its `inputs`, and what is known of its error.

    Attributes
    ----------
    names, single
        The outputs, and whether there is one, given as a 1-D `y`. Unless the model is ours, they
        are known after the first call.
    layout : OutputLayout
        The curves and maps among them.
    decoder : Decoder
        Maps `components` to outputs. Only for a surrogate of ours do they differ.
    fits : list of Fit
        The surrogates that give its error and its support.
    surrogate : Surrogate or None
        The one of them whose outputs are the model's own.
    error_known : bool
        False for a regressor of unknown runs.
    only : int or None
        The one component that is needed, if so. The others then mean nothing.
    fixed : bool
        Whether it is sure to give the same outputs later, as only our own surrogate is.
    clipping : bool
        Whether each surrogate's rows are moved onto the box of its support.
    noise_columns : int
        Normal scores that follow the inputs in each row, for the noise of its surrogates.
    """

    surrogate: Surrogate | None = None
    only: int | None = None
    error_known, fixed, clipping, noise_columns = True, False, False, 0

    def __init__(self, model: Any, inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs
        self.names: list[str] = []
        self.fits: list[Fit] = []
        self.single, self.layout, self.decoder = True, OutputLayout(), Decoder()
        self.n_jobs: int | None = None

    def for_inputs(self, inputs: Inputs) -> Self:
        """For inputs of the same names and labels, of which others may be counts."""
        other = copy(self)
        other.inputs = inputs
        return other

    @abstractmethod
    def with_decoders(self, decoders: Sequence[Decoder]) -> Self:
        """With these in place of the decoders of its `fits`."""

    @abstractmethod
    def components(self, X: Array) -> Array:
        """`(rows, components)`."""

    @abstractmethod
    def draws(
        self, n: int, seed: int, left: Sequence[Support | None], crashes: bool
    ) -> Callable[[Array], Array]:
        """`n` draws of `components`, `(n, rows, components)`; see `Fit.draws`."""

    @abstractmethod
    def rows(self, X: Array) -> list[Array]:
        """What each surrogate receives."""

    @abstractmethod
    def tested(self, X: Array, test: RowTest, tests: int) -> Array:
        """`(tests, rows)`: the results for the surrogates' rows that each row of `X` rests on."""

    @abstractmethod
    def diagnostics(self, points: Callable[[], Array]) -> list[Diagnostic]:
        """What speaks against it, whatever is asked. `points()` gives a sample of the inputs."""

    @abstractmethod
    def unseen(self, points: Callable[[], Array]) -> Array:
        """`Fit.unseen` for each of its own outputs."""

    @abstractmethod
    def read_by(self, points: Callable[[], Array], columns: slice | Array) -> list[Array]:
        """For each surrogate, its outputs that these depend on."""

    @abstractmethod
    def describe(self, points: Callable[[], Array], columns: slice | Array) -> str:
        """A sentence or two on the model and its error."""

    def uses(self, X: Array) -> Array:
        """`(fits, m)`: whether each output depends on each surrogate, at these rows."""
        return np.ones((len(self.fits), len(self.names)), dtype=bool)

    def passed_on(self, points: Callable[[], Array]) -> dict[str, str]:
        """A function's outputs that are a surrogate's as they stand, with their names there."""
        return {}

    def _call(self, X: Array) -> Array:
        """The outputs `(rows, m)` of a function or a foreign regressor."""
        inputs, rows, n = self.inputs, np.array(X, order="C"), len(X)
        if hasattr(self.model, "predict"):
            result = self.model.predict(as_fitted(self.model, inputs, rows))
        else:
            function = with_names(self.model, inputs.names, inputs.categories, inputs.integers)
            result = function(rows)
        if (values := self._gridded(result, n)) is not None:
            return values
        result = as_table(result)
        if np.iscomplexobj(result):
            raise ValueError("The model gave complex values. Return their parts or their modulus.")
        names, values = column_labels(result), np.asarray(result, dtype=float)
        if values.ndim not in (1, 2) or len(values) != n:
            raise ValueError(
                f"The model must map {n} rows to shape ({n},) or ({n}, m), got {values.shape}. "
                "Wrap a function of single numbers in from_function."
            )
        single, values = values.ndim == 1, values.reshape(n, -1)
        if not self.names:
            self.single, self.names = single, self._named(names, values.shape[1])
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"The model gave {len(self.names)} outputs, and then {values.shape[1]}."
            )
        if names and names != self.names and not single:
            values = values[:, positions(names, self.names)]
        return values

    def _gridded(self, result: Any, n: int) -> Array | None:
        """The columns of a result that holds curves or maps, on the grids of the first call."""
        if self.names:
            values = None if self.layout.plain else on_layout(result, self.layout, self.names)
        elif (not isinstance(result, Mapping) or has_fields(result)) and (table := flatten(result)):
            self.names, self.layout, values = table.names, table.layout, table.values
            self.single = len(self.names) == 1
        else:
            return None
        if values is not None and len(values) != n:
            raise ValueError(f"The model must give outputs for {n} rows, got {len(values)}.")
        return values

    def _named(self, given: list[str] | None, m: int) -> list[str]:
        return given or output_names(m)

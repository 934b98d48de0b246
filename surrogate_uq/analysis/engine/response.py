"""Any model, seen as a function of `Inputs` with what is known of its error."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.utils.validation import check_is_fitted

from ...core.alarms import FailedRunsWarning, OutsideSupportError, TrustWarning
from ...core.arrays import Array, choice
from ...core.columns import column_labels, column_names, output_names, positions
from ...core.frames import as_pandas, as_table
from ...core.function import with_names
from ...core.glossary import Glossary
from ...core.parallel import by_rows, serial_blas
from ...core.runs import Runs
from ...inputs.joint import Inputs
from ...surrogates.auto.surrogate import AutoSurrogate
from ...surrogates.base import Surrogate
from ...surrogates.constant import is_constant
from ...surrogates.reduction import Decoder
from ...surrogates.support import PREDICTED_POINTS, Support
from ...surrogates.validation import poor_alarms, q2_text
from .route import Route, as_fitted, see_through

POLICIES = ("use", "clip", "redraw", "raise")
_ERROR_ROWS = 1024


class Response:
    """What every analysis evaluates. Rows are arrays in the order of `inputs`.

    Attributes
    ----------
    kind : str
        "surrogate" (ours, perhaps behind a pipeline or a search), "regressor" (foreign, judged by a
        surrogate of its runs), "unknown" (foreign, without runs) or "exact" (a plain callable).
    surrogate : Surrogate or None
        The source of the error functions and of the support.
    names, single
        The outputs, and whether there is one, given as a 1-D `y`. Unless the model is ours, they
        are known after the first call.
    decoder : Decoder
        Maps `components` to outputs. Only for a field of ours do they differ.
    support : Support or None
        In the coordinates that `view` gives.
    """

    def __init__(
        self,
        model: Any,
        inputs: Inputs,
        rng: np.random.Generator,
        *,
        outside: str = "use",
        support: Mapping[str, Any] | None = None,
        runs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        choice("outside", outside, POLICIES)
        if isinstance(model, type):
            raise TypeError(
                f"Expected a fitted model, got the class itself. Use {model.__name__}().fit(X, y)."
            )
        steps, last = see_through(model)
        self.model, self.inputs, self.outside = (
            with_names(model, inputs.names, inputs.categories, inputs.integers),
            inputs,
            outside,
        )
        self.names: list[str] = []
        self.single, self.decoder, self.n_jobs = True, Decoder(), n_jobs
        self.surrogate: Surrogate | None = None
        self.seed = rng.bit_generator.seed_seq  # for the report
        self._named_outputs = False
        if isinstance(last, Surrogate):
            check_is_fitted(last, "fitted_")
            self.kind, self.surrogate, self.decoder = "surrogate", last, last.fitted_.decoder
            self.names, self.single = last.validation_.names, last.validation_.single
            self.n_jobs = n_jobs or last.n_jobs
        elif hasattr(model, "predict"):
            self.kind, steps = "unknown" if runs is None else "regressor", ()
            if runs is not None:
                self.surrogate = self._fit_runs(runs, rng)
        elif callable(model):
            self.kind, steps = "exact", ()
        else:
            raise TypeError(
                "A model is a fitted regressor or a function of (n, d) rows, "
                f"got {type(model).__name__}."
            )
        self._route = None if self.surrogate is None else Route.of(inputs, steps, self.surrogate)
        self._stated = support
        self._set_support(support)

    def under(self, model: Any, other: Inputs) -> "Response":
        """The same `model` and surrogate, for other laws of the same inputs."""
        twin = copy(self)
        twin.inputs = other
        twin.model = with_names(model, other.names, other.categories, other.integers)
        twin._set_support(self._stated)
        return twin

    @property
    def glossary(self) -> Glossary:
        return Glossary.of([self.inputs, self.surrogate])

    def _fit_runs(self, runs: Any, rng: np.random.Generator) -> Surrogate:
        if not isinstance(runs, Runs) and not (isinstance(runs, tuple | list) and len(runs) == 2):
            raise TypeError(f"runs= must be (X, y) or Runs, got {type(runs).__name__}.")
        X, y, failed = (runs.X, runs.y, runs.failed) if isinstance(runs, Runs) else (*runs, None)
        names = getattr(self.model, "feature_names_in_", None)
        if names is not None and not column_names(X):  # an array is in the model's own order
            X = pd.DataFrame(np.asarray(as_pandas(X)), columns=names)
        self._named_outputs = bool(column_labels(y))
        return AutoSurrogate(self.inputs, random_state=int(rng.integers(2**31))).fit(
            X, y, failed=failed
        )

    @serial_blas()
    def _set_support(self, stated: Mapping[str, Any] | None) -> None:
        self.support: Support | None = None
        self._viewed = self._route is not None
        if self._route is not None:
            learned = self._route.surrogate.support_
            if stated is None:
                rows = self._route(self._points(PREDICTED_POINTS))
                learned = self._route.surrogate.support_under(rows)
            self.support = replace(learned, names=self._route.names)
        if stated is not None:
            if not isinstance(stated, Mapping):
                raise TypeError(f"support= must be {{name: (low, high)}}, got {stated!r}.")
            self._viewed = self._route is not None and not self._route.steps
            known = self.support if self._viewed else None
            self.support = Support.stated(
                stated, known.names if known else self.inputs.names, known
            )
        if self.support is None and self.outside != "use":
            raise ValueError(
                f'outside="{self.outside}" needs to know the support: give '
                f"support={{name: (low, high)}}"
                ", or runs= for a regressor."
            )

    @property
    def transformed(self) -> bool:
        """Whether `support` is in a pipeline's coordinates, and so not in the inputs' units."""
        return bool(self._viewed and self._route and self._route.steps)

    def view(self, X: Array) -> Array:
        """Rows in the coordinates of `support`."""
        return self._route(X) if self._route is not None and self._viewed else X

    def for_surrogate(self, X: Array) -> Array:
        """Rows as the surrogate's fitted state takes them. Applies `outside="clip"`."""
        assert self._route is not None
        if self.outside != "clip" or self.support is None:
            return self._route(X)
        clipped = self.support.clip(self.view(X))
        return clipped if self._viewed else self._route(clipped)

    def _clipped(self, X: Array) -> Array:
        if self.outside != "clip" or self.support is None:
            return np.array(X, order="C")
        rows = np.array(X, order="C")
        numbers = [
            j for j, name in enumerate(self.inputs.names) if name not in self.inputs.categories
        ]
        rows[:, numbers] = self.support.clip(self.view(X))[:, numbers]
        return rows

    def components(self, X: Array) -> Array:
        """`(rows, components)`, on the calling thread. Applies `outside="clip"`."""
        if self.kind == "surrogate" and self.surrogate is not None:
            return self.surrogate.fitted_.components(self.for_surrogate(X))
        rows = self._clipped(X)
        if self.kind == "exact":
            return self._checked(self.model(rows), len(X))
        return self._checked(self.model.predict(as_fitted(self.model, self.inputs, rows)), len(X))

    def _checked(self, result: Any, n: int) -> Array:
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
        if self.surrogate is not None and not self.names:
            expected = self.surrogate.validation_.names
            if len(expected) != values.shape[1]:
                raise ValueError(
                    f"The model gives {values.shape[1]} outputs, but runs= has {len(expected)}."
                )
            self.names, self.single = expected if self._named_outputs else names or expected, single
        elif not self.names:
            self.names, self.single = names or output_names(values.shape[1]), single
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"The model gave {len(self.names)} outputs, and then {values.shape[1]}."
            )
        if names and names != self.names and not single:
            values = values[:, positions(names, self.names)]
        return values

    def in_blocks(self, X: Array) -> Array:
        """The components of a large `X`, on `n_jobs` threads."""
        return by_rows(self.components, X, 16_384, self.n_jobs if self.names else 1)

    def __call__(self, X: Array) -> Array:
        """The outputs, `(rows, m)`."""
        return self.decoder(self.in_blocks(X))

    def admitted(self, X: Array) -> Array:
        """Which rows the policy keeps: all, but for "redraw". Raises for "raise"."""
        if self.outside not in ("redraw", "raise") or self.support is None:
            return np.ones(len(X), dtype=bool)
        rows = self.view(X)
        inside = (self.support.excess(rows) == 0) & (self.failure_chance(X) <= 0.5)
        if self.outside == "raise" and not inside.all():
            names = np.array(self.support.names)[self.support.beyond(rows).any(0)].tolist()
            where = (
                f"beyond the range of {names}"
                if names
                else "in combinations that no good run is near"
            )
            raise OutsideSupportError(
                f"Samples fall outside the support of the runs, {where}. Add runs there "
                '(design(..., widen=)), narrow the laws, or use outside="use".'
            )
        return np.asarray(inside)

    def failure_chance(self, X: Array) -> Array:
        """The learned chance that the simulator fails at each row, where the inputs explain it."""
        region = self.surrogate and self.surrogate.failures_
        if not region or not region.parts or self._route is None:
            return np.zeros(len(X))
        return region.explained(self.for_surrogate(X))

    def errors(
        self, n: int, rng: np.random.Generator, extrapolating: bool
    ) -> Callable[..., Array] | None:
        """`n` draws of the simulator less `components`, as `(n, rows, components)`.

        They take rows, and those rows' components if they are known. None without a surrogate.
        """
        if self.surrogate is None:
            return None
        left = self.support if self._viewed else self.surrogate.support_
        draws = self.surrogate.draw(
            n, rng, left if extrapolating and self.outside == "use" else None
        )
        decode = Decoder() if self.kind == "surrogate" else self.surrogate.fitted_.decoder

        def drawn(X: Array) -> Array:
            return decode(draws(self.for_surrogate(X)))

        def errors(X: Array, components: Array | None = None) -> Array:
            values = by_rows(drawn, X, _ERROR_ROWS, self.n_jobs, axis=1)
            values -= self.in_blocks(X) if components is None else components
            return values

        return errors

    def q2(self) -> Array:
        """Each output's Q² on unseen runs. A regressor's counts its distance from our surrogate."""
        assert self.surrogate is not None
        validation = self.surrogate.validation_
        q2 = np.atleast_1d(validation.q2)
        if self.kind == "regressor":
            X = self._points()
            fitted, spread = self.surrogate.fitted_, validation.actual.var(0)
            gap = self.components(X) - fitted.decoder(fitted.components(self.for_surrogate(X)))
            q2 = q2 - np.mean(gap**2, axis=0) / np.where(spread > 0, spread, np.inf)
        return np.asarray(q2)

    def unseen(self) -> Array:
        """For each output that was the same in every run, the share of inputs where it may differ.

        n runs all miss a share f with probability (1 - f)^n. The fixed end of a field that varies
        elsewhere is taken as known.
        """
        if self.surrogate is None:
            return np.zeros(len(self.names))
        validation = self.surrogate.validation_
        still = is_constant(validation.actual)
        if self.surrogate.fitted_.truncated:
            still &= still.all()
        return np.asarray(still * (1 - 0.025 ** (1 / validation.distinct)))

    def alarms(self, columns: slice = slice(None)) -> list[TrustWarning]:
        """What speaks against the model of these outputs, whatever is asked of it."""
        if self.kind == "unknown":
            text = (
                "The regressor's error is unknown, so there is no interval and no support check. "
                "Pass its training table as runs=(X, y)."
            )
            return [TrustWarning(text)]
        if self.surrogate is None:
            return []
        validation, region = self.surrogate.validation_, self.surrogate.failures_
        alarms: list[TrustWarning] = [
            *(
                validation.alarms(columns)
                or poor_alarms(validation.names[columns], self.q2()[columns])
            )
        ]
        alarms += self._aliasing_alarms()
        if region is not None:
            effect = " That region counts as outside the support, and widens the intervals."
            alarms.append(FailedRunsWarning(f"{region}{effect if region.parts else ''}"))
        return alarms

    def _aliasing_alarms(self) -> list[TrustWarning]:
        """Where the design's blind spots may hold over a hundredth of the variance."""
        aliasing = self.surrogate and self.surrogate.fitted_.aliasing
        if not aliasing or self._route is None:
            return []
        if aliasing.variance(self.for_surrogate(self._points())).mean() < 0.01:
            return []
        text = (
            f"The runs cannot show {aliasing.describe(self._route.names)}. The intervals allow for "
            "such effects of about the output's own size; suggest gives the runs that would tell."
        )
        return [TrustWarning(text)]

    def _points(self, n: int = 2048) -> Array:
        return self.inputs.from_unit(qmc.Sobol(len(self.inputs), rng=0).random(n))

    def describe(self, columns: slice = slice(None)) -> str:
        """One sentence on the model and its error."""
        if self.surrogate is None:
            unknown = "a regressor without runs=, so its error and the intervals are unknown."
            return f"Model: {'taken as exact.' if self.kind == 'exact' else unknown}"
        q2, runs = self.q2()[columns], len(self.surrogate.validation_.actual)
        name = type(see_through(self.model)[1]).__name__
        least = "at least " if len(q2) > 1 else ""
        coarser = sum(getattr(self.surrogate, "levels_", {}).values()) - runs
        fitted = f"{runs} runs" + f" and {coarser} coarser ones" * (coarser > 0)
        text = f"Surrogate: {name} on {fitted}; Q² on unseen runs {least}{q2_text(q2.min())}."
        if (unseen := self.unseen()[columns]).any():
            text += (
                f" {self.names[columns][int(unseen.argmax())]!r} was the same in every run; "
                f"it may still differ for up to {100 * unseen.max():.2g}% of the inputs."
            )
        decoder = self.surrogate.fitted_.decoder
        inferred = [
            f"{self.names[j]!r} has {' and '.join(found)}"
            for j in range(len(self.names))[columns][:12]
            if (found := decoder.describe(j))
        ]
        return text + f" Inferred from the runs: {'; '.join(inferred)}." * bool(inferred)

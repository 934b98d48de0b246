"""The model as the tests saw it: under each of their conditions, at each observed site."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ....core.arrays import Array
from ....core.columns import output_names
from ....core.diagnostics import Diagnostic, concerning
from ....core.names import with_named_keys
from ....core.outputs.layout import Axis, GriddedOutput
from ....inputs.joint import as_inputs
from ....inputs.random_field import RandomField, added_scores
from ...engine.repeatability import require_repeatable
from ...engine.response import Response
from ...engine.support_check import SupportCheck, check_support
from .conditions import conditions_table, described, joined
from .observations import FEWEST_PLACES, Observations

MOST_INPUTS, MOST_CONDITIONS = 100, 1000
_HELD = 2**22  # values that are computed at once
_SAMPLED, _CHECKED = 256, 2048
_FEWEST_COLUMNS, _ALIKE = 4, 10  # of a short curve; the ratio of its largest noise to its least
_MATERIAL = 0.25  # of the noise's variance: so much more widens a posterior by 12%


class Experiment:
    """A function from rows of the `prior` to the values `(rows, sites)` that the tests would give.

    Attributes
    ----------
    declared, prior : Inputs
        The inputs as given, and with a distribution for each that is a condition.
    conditions : DataFrame
        The distinct ones; one row without columns if there are none.
    stated : dict
        The size of the discrepancy of each output for which it is not to be inferred.
    assumed : list
        The outputs that are known to have a discrepancy, of a size that is to be inferred.
    patterned : list
        The outputs whose discrepancy is inferred from a pattern in their own residuals.
    scalars : list of int
        Which groups of the observations are scalars that share one hypothesis on theirs.
    fields : list
        The curves and maps, over each of which a discrepancy is correlated.
    omitted : dict
        By name, the omitted modes of each `RandomField` of the prior that the model calls.
    sample, outputs, scales
        Rows of the prior, the sites' values there, and by output how much those vary.
    """

    def __init__(
        self,
        model: Any,
        inputs: Any,
        rng: np.random.Generator,
        *,
        what: str,
        observations: Any,
        noise: Any = None,
        conditions: Any = None,
        discrepancy: Any = None,
        include_noise: bool | None = None,
        **options: Any,
    ) -> None:
        self.declared, table = as_inputs(inputs), conditions_table(conditions)
        self.prior, whole = joined(self.declared, table)
        self.prior.require_aleatory(what)
        if len(self.prior) > MOST_INPUTS:
            raise ValueError(
                f"{what} takes up to {MOST_INPUTS} inputs, got {len(self.prior)}. Leave out those "
                "that the observed outputs do not depend on, and join them afterwards with |."
            )
        try:
            self.response = response = Response(model, whole, rng, **options)
        except ValueError as error:
            if added := [name for name in table if name not in self.declared]:
                raise ValueError(
                    f"The conditions {added} must be inputs of the model. {error}"
                ) from None
            raise
        self._noisy = partial(Response, model, whole, response.key, include_noise=True, **options)
        self.include_noise, self.evaluations = include_noise, 0
        if include_noise and not response.model.error_known:
            raise ValueError("include_noise=True needs runs=, from which the noise is learned.")
        self.sample = self.prior.sample(_SAMPLED, random_state=rng)
        values = self._values(table)
        self._use(table, np.unique(values, axis=0, return_index=True)[1])
        if len(self.conditions) > MOST_CONDITIONS:
            raise ValueError(
                f"{what} takes up to {MOST_CONDITIONS:,} distinct conditions, got "
                f"{len(self.conditions):,}. Round them, so that close tests count as repeats."
            )
        response(self.rows(self.sample[:32]))  # which names the outputs
        given = None if conditions is None else values
        read = partial(Observations.of, observations, noise, response.names, response.fields, given)
        self.observed, self.fields = read(), response.fields
        if curve := _short_curve(response.names, self.observed, discrepancy):
            self.observed, self.fields = read(curve), [curve]
        self.columns, self.operator = self.observed.columns, self.observed.operator
        self.stated = stated_sizes(discrepancy, [group.name for group in self.observed.groups])
        self.assumed = _assumed(discrepancy, self.observed)
        inferred = {k: g for k, g in enumerate(self.observed.groups) if g.name not in self.stated}
        self.patterned = [group.name for group in inferred.values() if group.patterned]
        scalars = [k for k, group in inferred.items() if not (group.patterned or group.learned)]
        self.scalars = scalars if sum(inferred[k].places for k in scalars) >= FEWEST_PLACES else []
        self.omitted = _omitted_modes(self)
        self.outputs = outputs = np.ma.masked_invalid(self(self.sample))
        self.lost = float(np.ma.getmaskarray(outputs).any(1).mean())
        self.scales = [_spread(outputs[:, group.sites]) for group in self.observed.groups]
        self._check(what)

    def _values(self, table: pd.DataFrame) -> Array:
        """The conditions as an array of the model's rows holds them."""
        whole = self.response.inputs
        rows = whole.to_frame(np.tile(whole.nominal, (len(table), 1))).assign(**dict(table.items()))
        return whole.to_array(rows)[:, [whole.names.index(name) for name in table]]

    def _use(self, table: pd.DataFrame, rows: Any) -> None:
        self.conditions, self.settings = table.iloc[rows], self._values(table)[rows]

    def _check(self, what: str) -> None:
        observed, response = self.observed, self.response
        # A chain would stay wherever a random model was once lucky.
        least = np.full(len(response.names), np.inf)
        variance = observed.variances(observed.mean)
        for group, scale in zip(observed.groups, self.scales):
            own = self.columns[self.operator[group.sites].indices % len(self.columns)]
            least[own] = (
                (1e-4 * scale) ** 2 if group.learned else _MATERIAL * variance[group.sites].min()
            )
        require_repeatable(response, what, least=least)
        if response.fits:
            return
        X = self.rows(self.sample[:32])
        for name in (n for n in self.conditions if n not in self.declared):
            moved, j = X.copy(), response.inputs.names.index(name)
            moved[:, j] = np.roll(X[:, j], 1)
            if np.ptp(X[:, j]) and np.array_equal(response(X), response(moved), equal_nan=True):
                raise ValueError(
                    f"The model does not depend on the condition {name!r}. A function gets the "
                    f"columns {response.inputs.names}; use it there, or leave it out."
                )

    def elsewhere(self, conditions: Any, columns: Array) -> "Experiment":
        """With these outputs under each of other conditions as its sites."""
        other, table, names = copy(self), conditions_table(conditions), list(self.conditions)
        if conditions is None:
            table = self.conditions
        elif not names:
            raise ValueError(
                "The calibration had no conditions. Give them to calibrate too; or for the "
                "simulator alone at other inputs, propagate result.inputs | {name: value}."
            )
        elif sorted(table) != sorted(names):
            raise ValueError(f"conditions must have the columns {names}, got {list(table)}.")
        other._use(table[names].reset_index(drop=True), slice(None))
        other.columns, other.operator = columns, sparse.eye_array(len(table) * len(columns)).tocsr()
        return other

    def rows(self, X: Array) -> Array:
        """The model's rows: each of `X` under each of the conditions."""
        names = self.response.inputs.names
        rows = np.zeros((len(X), len(self.settings), len(names)))
        rows[..., : X.shape[1]] = X[:, None]
        rows[..., [names.index(name) for name in self.conditions]] = self.settings
        return rows.reshape(-1, len(names))

    def _at_sites(self, function: Callable[[Array], Array], X: Array, n: int = 1) -> Array:
        """`(n, rows, sites)`, from a function of the model's rows to `(n, rows, columns)`."""
        size = n * len(self.settings) * max(self.response.computed, 8)
        parts, (sites, columns) = [], self.operator.shape
        same = sites == columns == self.operator.nnz and (self.operator.diagonal() == 1).all()
        for block in np.array_split(X, min(len(X) * size // _HELD + 1, len(X))):
            values = function(self.rows(block)).reshape(n * len(block), -1)
            values = values if same else (self.operator @ values.T).T
            parts.append(values.reshape(n, len(block), -1))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def _outputs(self, response: Response, rows: Array) -> Array:
        return response.decoder(response.in_blocks(rows), self.columns)

    def __call__(self, X: Array) -> Array:
        self.evaluations += len(X) * len(self.settings)
        return np.asarray(self._at_sites(partial(self._outputs, self.response), X)[0])

    def errors(self, X: Array, n: int) -> Array:
        """`(n, rows, sites)`: draws of the simulator less the surrogate."""
        response = self.response
        if not response.fits:
            return np.zeros((n, len(X), self.operator.shape[0]))

        def errors(rows: Array) -> Array:
            own = response.components(rows)
            drawn = response.decoder(own, self.columns, response.errors(n)(rows, own))
            return np.nan_to_num(drawn - response.decoder(own, self.columns), posinf=0, neginf=0)

        return self._at_sites(errors, X, n)

    def error_variances(self, X: Array) -> Array:
        """`(rows, sites)`: of the surrogate's error, which a site's outputs are taken to share."""
        if not self.response.fits:
            return np.zeros((1, self.operator.shape[0]))
        stds = self._at_sites(lambda rows: self.response.stds(rows, self.columns), X)
        return np.asarray(stds[0] ** 2)

    @cached_property
    def noisy(self) -> Response:
        return self._noisy()

    def run_noise(self, X: Array, n: int) -> Array:
        """`(n, rows, sites)`: draws of what a random simulator's runs add to the sites' means."""
        noisy, rng = self.noisy, self.response.rng(7)

        def deviations(rows: Array) -> Array:
            scores = rng.standard_normal((n * len(rows), noisy.d - rows.shape[1]))
            runs = self._outputs(noisy, np.hstack([np.tile(rows, (n, 1)), scores]))
            means = self._outputs(self.response, rows)
            return np.nan_to_num(runs.reshape(n, *means.shape) - means)

        return np.asarray(self._at_sites(deviations, X, n) * np.sqrt(self.observed.averaged))

    @property
    def free(self) -> list[str]:
        """The inputs that are not conditions."""
        return [name for name in self.prior if name not in self.conditions]

    @property
    def numeric(self) -> list[str]:
        """Those of `free` that are not categories."""
        return [name for name in self.free if name not in self.prior.categories]

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each site, with its conditions."""
        at = described(self.conditions)
        pairs = zip(self.observed.names, self.observed.condition)
        names = pd.Series([f"{name} at {at[k]}" if at[k] else name for name, k in pairs])
        repeats = names.groupby(names).cumcount()
        return [f"{name} ({k + 1})" if k else name for name, k in zip(names, repeats)]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The model's own, of the outputs that were observed."""
        response = self.response
        rows = self.in_turn(response.points(_CHECKED)[:, : len(self.prior)])
        missing = Diagnostic("prior_no_output", percent=100 * self.lost)
        own = concerning(response.diagnostics_at(rows), [response.names[j] for j in self.columns])
        return [*[missing] * bool(self.lost), *own]

    def in_turn(self, X: Array) -> Array:
        """The model's rows: each of `X` under one of the conditions in turn."""
        return np.vstack([*self._by_condition(X)])

    def _by_condition(self, X: Array) -> Array:
        """`(conditions, rows, d)`: the rows of `X` shared out, at least two to each condition."""
        c = len(self.settings)
        rows, shared = self.rows(X).reshape(len(X), c, -1), np.arange(c * max(len(X) // c, 2))
        return rows[shared.reshape(-1, c).T % len(X), np.arange(c)[:, None]]

    def support(self, X: Array) -> SupportCheck:
        """Of equally likely rows."""
        return check_support(self.response, self._by_condition(X))

    def excess(self, X: Array) -> Array:
        """How far each row lies outside a surrogate's runs; see `Support.excess`."""
        if (surrogate := self.response.surrogate) is None:
            excess = 1.0 * self.response.coverage(self.rows(X), tails=False).outside
        else:
            excess = surrogate.support_.excess(self.response.received(self.rows(X)))
        return np.asarray(excess.reshape(len(X), -1).max(1))


def _omitted_modes(experiment: Experiment) -> dict[str, Array]:
    found, prior = dict[str, Array](), experiment.prior

    def record(field: RandomField) -> float:
        if field.name not in found and all(name in prior for name in field.names):
            found[field.name] = field.omitted_modes()
        return 0.0

    if experiment.response.surrogate is None:
        with added_scores(record):
            experiment(experiment.sample[:2])
    return found


def _spread(outputs: Any) -> float:
    """A robust standard deviation, as a prior's tails may give huge outputs."""
    if not len(values := outputs.compressed()):
        raise ValueError("The model gave NaN or infinity for over 99% of the inputs.")
    return float(np.ptp(np.quantile(values, [0.025, 0.975])) / 4 or abs(values).max() or 1.0)


def _short_curve(
    names: list[str], observed: Observations, discrepancy: Any
) -> GriddedOutput | None:
    """The few columns of a plain array, where nothing says that they are separate quantities: their
    stated noise is alike, and they have no discrepancies of their own."""
    stds = np.sqrt(observed.variances(observed.mean))
    if (
        names != output_names(len(names))
        or len(observed.groups) < _FEWEST_COLUMNS
        or any(group.learned or group.patterned for group in observed.groups)
        or isinstance(discrepancy, Mapping)
        or stds.max() > _ALIKE * stds.min()
    ):
        return None
    return GriddedOutput("y", 0, (Axis("output number", k := np.arange(len(names))),), k, "columns")


def _by_output(discrepancy: Any, names: list[str]) -> dict[str, Any]:
    if isinstance(discrepancy, Mapping):
        return with_named_keys(discrepancy, names)
    return {} if discrepancy is None else dict.fromkeys(names, discrepancy)


def _assumed(discrepancy: Any, observed: Observations) -> list[str]:
    given = _by_output(discrepancy, [group.name for group in observed.groups])
    groups = [group for group in observed.groups if given.get(group.name) is True]
    if few := [group.name for group in groups if not group.patterned]:
        raise ValueError(
            f"To infer the size of a discrepancy takes three or more points of a curve or "
            f"conditions, which {few[:20]} lack. Give its standard deviation."
        )
    return [group.name for group in groups]


def stated_sizes(discrepancy: Any, names: list[str]) -> dict[str, float]:
    sizes = _by_output(discrepancy, names)
    for name, size in sizes.items():
        if name not in names:
            raise ValueError(
                f"discrepancy names {name!r}, but the observed outputs are {names[:20]}."
            )
        if not (isinstance(size, int | float | np.number) and 0 <= size < np.inf):
            raise ValueError(
                "discrepancy must be a standard deviation in the output's units, False for none, "
                f"True for one of unknown size, or a dict of these by output; got {size!r:.80}."
            )
    return {name: float(size) for name, size in sizes.items() if size is not True}

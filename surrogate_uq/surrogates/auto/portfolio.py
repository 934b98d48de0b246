"""The candidates that `AutoSurrogate` tries on one output."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import call
from typing import cast

import numpy as np

from ...core.parallel import each
from ..chaos import fitting as chaos
from ..chaos.expansion import Basis, Expansion
from ..chaos.polynomials import Polynomials
from ..data.table import RunTable
from ..gaussian import fitting as gaussian
from ..gaussian.fitting import Specification, Tuned
from ..gaussian.hyperparameters import Hyperparameters
from ..gaussian.posterior import LinearTrend
from ..member import Member
from ..mlp.network import Training, fit_ensemble
from ..warps import Coordinates, OutputWarp, log_floors

_FLEXIBLE = Specification(
    "cauchy", "squared_exponential", log_inputs=True, warp_inputs=True, output="power"
)
PLAIN = Specification("matern52")
_WARPED = replace(_FLEXIBLE, radial="matern52", product=None)
_SHRUNK = replace(_WARPED, shrinkage=6.0)
# For an output that is nearly linear, where a flexible kernel would fit the small rest by chance.
_LINEAR = Specification(
    "matern32", log_inputs=True, output="power", linear_trend=True, shrinkage=30.0
)
# Each process, and the forms of ridge that it is also tried with. The first two serve minor
# components.
_PROCESSES: tuple[tuple[Specification, tuple[str, ...]], ...] = (
    (_FLEXIBLE, ("two",)),
    (PLAIN, ()),
    (replace(_FLEXIBLE, log_inputs=False, output="plain"), ()),
    (replace(_FLEXIBLE, radial="squared_exponential", linear_trend=True), ()),
    (replace(_WARPED, product="matern32"), ()),
    (_LINEAR, ()),
    (_WARPED, ("one", "two")),
    (_SHRUNK, ("term",)),
    (replace(_SHRUNK, envelope=True), ("one",)),
    (replace(_SHRUNK, radial="exponential", warp_inputs=False), ("term",)),
    (replace(_FLEXIBLE, radial="matern32", warp_inputs=False, shrinkage=30.0), ("one",)),
    (replace(_FLEXIBLE, warp_inputs=False, output="log"), ()),
    (Specification("exponential", "exponential"), ()),
    (replace(_WARPED, radial="squared_exponential", short_start=True), ()),
    (Specification("squared_exponential", envelope=True, short_start=True), ()),
)
_ROUNDING = 1e-11


@dataclass(frozen=True)
class ScreenedModel:
    """A model screened by plain leave-one-out, which is optimistic, and its full validation.

    For a process with a constant trend, `loss` approximates the negative log evidence.
    """

    screened: Member
    validated: Callable[[], Member]
    baseline: bool = False
    loss: float | None = None


def _exact(member: Member, table: RunTable) -> bool:
    """Whether every held-out run is predicted to within rounding."""
    size = table.y.std() + 1e-4 * abs(table.y)
    if member.warp.power is not None:  # a relative error, limited for an output with a large offset
        size = np.minimum(abs(table.y), size + 100 * table.y.std())
    return bool((abs(member.held_mean - table.y) <= _ROUNDING * size).all())


def _is_baseline(model: Specification) -> bool:
    """These overfit least, so the screening underrates them."""
    return model == PLAIN or (model.linear_trend and model.shrinkage > 1)


def _terms(member: Member) -> int:
    return len(cast(Expansion, member.latent).coefficients)


def exact_expansion(table: RunTable, selections: list[chaos.Selected]) -> Member | None:
    """A polynomial or a power law that the runs follow exactly, with runs to spare."""
    if table.noise.any():
        return None
    members = [chaos.finish(selected, table) for selected in selections]
    if OutputWarp.possible(table) and np.isfinite(floors := log_floors(table, any_tail=True)).any():
        warp = OutputWarp.of(table.y, 0.0)
        members.append(
            chaos.finish(chaos.choose(table, Polynomials.of(table, 3, floors), warp, 1), table)
        )
    exact = [m for m in members if _exact(m, table) and _terms(m) + 3 <= table.n_groups]
    return min(exact, key=_terms, default=None)


class _Tuner:
    """Tunes processes on one set of runs: the whole table, or the training set of a fold."""

    def __init__(self, table: RunTable) -> None:
        self.table = table
        self.subset = table.at_most(min(max(300, 15 * table.X.shape[1]), gaussian.TUNING_RUNS))
        self.process = cache(self._process)
        self.coordinates = cache(partial(Coordinates.of, table))

    def _start(self, model: Specification) -> tuple[Hyperparameters, LinearTrend]:
        return gaussian.start(model, self.table, self.coordinates(logs=model.log_inputs))

    def _process(self, model: Specification, ridges: str) -> Tuned:
        if not ridges:
            settings, trend = self._start(model)
            return gaussian.tune(settings, trend, self.subset, shrinkage=model.shrinkage)
        base = self.process(model, "")
        settings = gaussian.with_ridges(base, self.subset, ridges)
        return gaussian.tune(settings, base.trend, self.subset, shrinkage=model.shrinkage)

    def on_chaos(self, model: Specification, basis: Basis) -> Tuned:
        """A process whose trend is an expansion's heaviest terms."""
        trend = replace(basis, indices=basis.indices[: len(self.subset) // 3])
        return gaussian.tune(self._start(model)[0], trend, self.subset)

    def completed(self, tuned: Tuned) -> Tuned:
        """From the optimum on the subset to that on all runs."""
        return tuned if self.subset is self.table else tuned.moved(self.table, 12)


class Portfolio:
    """Builds the candidates. Expansions come first, since they may be exact."""

    def __init__(self, table: RunTable, minor: bool, n_jobs: int | None) -> None:
        self.table, self.minor, self.n_jobs = table, minor, n_jobs
        self.screening_runs = table.at_most(2 * gaussian.TUNING_RUNS)
        self.whole, self.folds = _Tuner(table), list(map(_Tuner, table.training_sets()))
        self.can_log = bool(np.isfinite(log_floors(table)).any())
        self.can_warp = OutputWarp.possible(table)
        kinds = (False, True) if (self.can_log or self.can_warp) and not minor else (False,)
        # On few runs the selection is mostly Python, which holds the GIL.
        self.selections = each(self._select, kinds, n_jobs if len(table) >= 250 else 1)
        self.bases = [cache(partial(chaos.fold_bases, each, table)) for each in self.selections]

    def _select(self, logs: bool) -> chaos.Selected:
        table, degree = self.table, chaos.DEFAULT_DEGREE
        family = Polynomials.of(table, degree + 2, log_floors(table) if logs else None)
        warp = OutputWarp.of(table.y, 0.0 if logs and self.can_warp else None)
        return chaos.choose(table, family, warp, degree)

    def expansions(self) -> list[ScreenedModel]:
        def candidate(selected: chaos.Selected, bases: Callable[[], list[Basis]]) -> ScreenedModel:
            return ScreenedModel(
                chaos.finish(selected, self.screening_runs),
                lambda: chaos.finish(selected, self.table, bases()),
            )

        return list(map(candidate, self.selections, self.bases))

    def processes(self) -> list[ScreenedModel]:
        table = self.table
        models: dict[Specification, tuple[str, ...]] = {}
        oblique = table.allows_ridges and not self.minor
        for model, ridges in _PROCESSES[: 2 if self.minor else None]:
            plain = not self.can_warp or (model.output == "power" and table.noise.any())
            model = replace(
                model,
                log_inputs=model.log_inputs and self.can_log,
                output="plain" if plain else model.output,
                linear_trend=model.linear_trend and table.allows_linear_trend,
            )
            models[model] = tuple(
                dict.fromkeys(models.get(model, ()) + (ridges if oblique else ()))
            )
        jobs = [partial(self._processes, *pair) for pair in models.items()]
        if not self.minor:
            jobs += [partial(self._on_chaos, *pair) for pair in zip(self.selections, self.bases)]
        return [candidate for found in each(call, jobs, self.n_jobs) for candidate in found]

    def _candidate(self, tuned: Tuned, in_fold: Callable[[int], Tuned]) -> ScreenedModel:
        def validated() -> Member:
            return gaussian.condition(
                self.whole.completed(tuned),
                self.table,
                lambda fold: self.folds[fold].completed(in_fold(fold)),
                self.n_jobs,
            )

        return ScreenedModel(gaussian.condition(tuned, self.screening_runs), validated)

    def _processes(self, model: Specification, ridges: tuple[str, ...]) -> list[ScreenedModel]:
        def candidate(form: str) -> ScreenedModel:
            tuned = self.whole.process(model, form)
            found = self._candidate(tuned, lambda fold: self.folds[fold].process(model, form))
            loss = None if model.linear_trend else tuned.evidence_loss
            return replace(found, baseline=_is_baseline(model) and not form, loss=loss)

        return list(map(candidate, ("", *ridges)))

    def _on_chaos(
        self, selected: chaos.Selected, bases: Callable[[], list[Basis]]
    ) -> list[ScreenedModel]:
        if len(selected.basis.indices) < 2 or len(self.table) < 12:
            return []
        model = Specification(
            "cauchy",
            log_inputs=bool(np.isfinite(selected.basis.polynomials.floors).any()),
            output="plain" if selected.warp.power is None else "log",
        )
        tuned = self.whole.on_chaos(model, selected.basis)
        return [
            self._candidate(tuned, lambda fold: self.folds[fold].on_chaos(model, bases()[fold]))
        ]

    def networks(self, rng: np.random.Generator) -> Member:
        return fit_ensemble(self.table, Training((48, 48), 4, 600, 1e-2), rng)

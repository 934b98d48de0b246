"""The candidates that `AutoSurrogate` tries on one output."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import cast

import numpy as np

from ..core.parallel import each
from .chaos import fitting as chaos
from .chaos.expansion import Basis, Expansion
from .chaos.polynomials import Polynomials
from .gaussian import fitting as gaussian
from .gaussian.fitting import Recipe
from .member import Member
from .network import Training, fit_ensemble
from .table import Table
from .warps import OutputWarp, log_floors

_BOTH = "product+radial"
# Each recipe, and whether it is also tried with ridges. The first two serve minor components.
_RECIPES = (
    (Recipe(_BOTH, (0, -1), logs=True, bends=True, output="power"), True),
    (Recipe("radial", (5,)), False),
    (Recipe(_BOTH, (0, -1), bends=True), True),
    (Recipe(_BOTH, (0, 0), logs=True, bends=True, output="power", linear=True), False),
    (Recipe(_BOTH, (3, 5), logs=True, bends=True, output="power"), False),
    (Recipe("radial", (5,), logs=True, bends=True, output="power"), True),
    (Recipe(_BOTH, (0, -1), logs=True, output="log"), False),
    (Recipe(_BOTH, (1, 1)), False),
    (Recipe("radial", (0,), logs=True, bends=True, output="power", tight=True), False),
    (Recipe("radial", (0,), envelope=True, tight=True), False),
)
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Candidate:
    """A first look by plain leave-one-out, which flatters, and a way to validate it in full."""

    first_look: Member
    validated: Callable[[], Member]


def _exact(member: Member, table: Table) -> bool:
    """Whether every left-out run is predicted to rounding."""
    size = table.y.std() + 1e-4 * abs(table.y)
    if member.warp.power is not None:  # relative, but a large offset must not excuse a miss
        size = np.minimum(abs(table.y), size + 100 * table.y.std())
    return bool((abs(member.held_mean - table.y) <= _ROUNDING * size).all())


def _terms(member: Member) -> int:
    return len(cast(Expansion, member.latent).coefficients)


def exact_law(table: Table, selections: list[chaos.Selected]) -> Member | None:
    """A polynomial or a power law that the runs follow exactly, with runs to spare."""
    if table.noise.any():
        return None
    members = [chaos.finish(selected, table) for selected in selections]
    if OutputWarp.possible(table) and np.isfinite(floors := log_floors(table, daring=True)).any():
        warp = OutputWarp.of(table.y, 0.0, exact=True)
        members.append(
            chaos.finish(chaos.choose(table, Polynomials.of(table, 3, floors), warp, 1), table)
        )
    exact = [m for m in members if _exact(m, table) and _terms(m) + 3 <= table.groups.max() + 1]
    return min(exact, key=_terms, default=None)


class Portfolio:
    """Builds the candidates. Expansions come first, since they may be exact."""

    def __init__(self, table: Table, minor: bool, n_jobs: int | None) -> None:
        self.table, self.minor, self.n_jobs = table, minor, n_jobs
        # Candidates are tuned on the scouts, and first judged on the glimpse.
        self.scouts = table.at_most(min(max(300, 15 * table.X.shape[1]), gaussian.TUNING_RUNS))
        self.glimpse = table.at_most(2 * gaussian.TUNING_RUNS)
        self.can_log = bool(np.isfinite(log_floors(table)).any())
        self.can_warp = OutputWarp.possible(table)
        kinds = (False, True) if (self.can_log or self.can_warp) and not minor else (False,)
        self.selections = each(self._select, kinds, n_jobs)
        self.folds = [cache(partial(chaos.fold_bases, each, table)) for each in self.selections]

    def _select(self, logs: bool) -> chaos.Selected:
        table, degree = self.table, chaos.DEFAULT_DEGREE
        family = Polynomials.of(table, degree + 2, log_floors(table) if logs else None)
        warp = OutputWarp.of(table.y, 0.0 if logs and self.can_warp else None)
        return chaos.choose(table, family, warp, degree)

    def expansions(self) -> list[Candidate]:
        def candidate(selected: chaos.Selected, folds: Callable[[], list[Basis]]) -> Candidate:
            return Candidate(
                chaos.finish(selected, self.glimpse),
                lambda: chaos.finish(selected, self.table, folds()),
            )

        return list(map(candidate, self.selections, self.folds))

    def processes(self) -> list[Candidate]:
        table = self.table
        recipes: dict[Recipe, bool] = {}
        roomy = len(table) >= 3 * (table.X.shape[1] + table.levels.sum() + 1)
        for recipe, ridges in _RECIPES[: 2 if self.minor else None]:
            plain = not self.can_warp or (recipe.output == "power" and table.noise.any())
            recipe = replace(
                recipe,
                logs=recipe.logs and self.can_log,
                output="plain" if plain else recipe.output,
                linear=recipe.linear and roomy,
            )
            recipes.setdefault(
                recipe,
                ridges
                and roomy
                and not self.minor
                and np.ptp(table.X, axis=0).astype(bool).sum() > 1,
            )
        jobs = [partial(self._process, *pair) for pair in recipes.items()]
        jobs += [
            partial(self._on_chaos, *pair)
            for pair in zip(self.selections, self.folds)
            if not self.minor
        ]
        return [
            candidate for found in each(lambda job: job(), jobs, self.n_jobs) for candidate in found
        ]

    def _candidate(
        self, tuned: gaussian.Tuned, trends: Callable[[], list[Basis] | None] = lambda: None
    ) -> Candidate:
        def validated() -> Member:
            whole = tuned
            if len(self.scouts) < len(self.table):
                whole = gaussian.tune(tuned.settings, tuned.trend, self.table, steps=12)
            return gaussian.finish(whole, self.table, trends())

        return Candidate(gaussian.finish(tuned, self.glimpse, quick=True), validated)

    def _process(self, recipe: Recipe, ridges: bool) -> list[Candidate]:
        found = [gaussian.tune(*gaussian.start(recipe, self.table), self.scouts)]
        if ridges:
            settings = gaussian.with_ridges(found[0], self.scouts)
            found.append(gaussian.tune(settings, found[0].trend, self.scouts))
        return list(map(self._candidate, found))

    def _on_chaos(
        self, selected: chaos.Selected, folds: Callable[[], list[Basis]]
    ) -> list[Candidate]:
        """A process whose trend is the expansion's heaviest terms."""
        table = self.table
        if len(selected.basis.indices) < 2 or len(table) < 12:
            return []

        def heaviest(basis: Basis) -> Basis:
            return replace(basis, indices=basis.indices[: len(self.scouts) // 3])

        logs = bool(np.isfinite(selected.basis.polynomials.floors).any())
        recipe = Recipe(
            "radial", (-1,), logs, output="plain" if selected.warp.power is None else "log"
        )
        settings = gaussian.start(recipe, table)[0]
        tuned = gaussian.tune(settings, heaviest(selected.basis), self.scouts)
        return [self._candidate(tuned, lambda: list(map(heaviest, folds())))]

    def networks(self, rng: np.random.Generator) -> Member:
        large = len(self.table) > 2 * gaussian.TUNING_RUNS
        training = Training((48, 48), 4, 600, 1e-2) if large else Training((16, 16), 5, 200, 3e-2)
        return fit_ensemble(self.table, training, rng)

"""The surrogate that chooses for itself."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Seed
from ...core.parallel import each
from ..averaging import heaviest_first, stacked
from ..base import Surrogate
from ..blend import Blend, Ranked
from ..chaos.surrogate import MOST_RUNS
from ..data.table import RunTable
from ..error.calibration import student_loss
from ..gaussian.fitting import TUNING_RUNS
from ..gaussian.gradients import with_gradients
from ..member import Member, held_out_moments
from .censoring import with_censoring
from .expected import expected_errors
from .outliers import with_outliers
from .portfolio import Portfolio, exact_expansion
from .regimes import with_regimes

_BY_EVIDENCE, _BY_SCORE = 4, 2  # the finalists that each criterion picks
_MOST_GAP = 0.7  # a screening score this far behind the best validated one gets no weight


class AutoSurrogate(Surrogate):
    """Tries many surrogates, and blends those that best predict unseen runs.

    The candidates are sparse chaos expansions, Gaussian processes (radial, additive, product and
    ridge kernels; constant, linear and chaos trends), each with and without transforms of the
    inputs and the output, and for large tables neural networks. An exact polynomial or power law
    ends the search. It takes up to 200,000 distinct runs.

    Parameters
    ----------
    inputs : Inputs, optional
        The distributions of the columns that it receives.
    bounds : (low, high), or a dict of these by output, optional
        What the output cannot pass; either end may be None.
    noise : "auto", "random", 0 or a standard deviation
        "random" learns the distribution of a random simulator's output without repeats.
    units, descriptions : dict of str by output, or str for a single output, optional
        Shown in tables, plots and the report. They change no number.
    n_jobs : int
        Threads for fitting and prediction.
    random_state : int, optional

    Attributes
    ----------
    ranking_ : DataFrame
        Each output's candidates, best first, with their error on unseen runs and their weight.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    >>> model = AutoSurrogate(random_state=0).fit(X, X[:, 0] ** 1.5 / X[:, 1])
    >>> print(model.description_)
    sparse chaos (3 terms, degree 1) of the output's log, on logs of positive inputs
    """

    _with_gradients = staticmethod(with_gradients)
    _with_outliers = staticmethod(with_outliers)
    _most_runs, _for_more_runs = MOST_RUNS, "Use MLPSurrogate, or fit a random part of the runs."

    def __init__(
        self,
        inputs: Any = None,
        *,
        bounds: Any = None,
        noise: Any = "auto",
        units: Any = None,
        descriptions: Any = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.inputs = inputs
        self.bounds = bounds
        self.noise = noise
        self.units = units
        self.descriptions = descriptions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_output(self, table: RunTable, rng: np.random.Generator, minor: bool) -> Blend:
        search = partial(self._search, rng)
        smooth = search(table, minor)
        if minor:
            return smooth
        return with_censoring(with_regimes(smooth, table, search, self.n_jobs), table, search)

    def _search(self, rng: np.random.Generator, table: RunTable, minor: bool) -> Blend:
        portfolio = Portfolio(table, minor, self.n_jobs)
        if exact := exact_expansion(table, portfolio.selections):
            return replace(Blend.of(table, [exact]), ranking=(Ranked.of(exact, table, 1.0),))
        members, dropped = _finalists(portfolio, self.n_jobs)
        if not minor and len(table) > 2 * TUNING_RUNS:
            members.append(portfolio.networks(rng))
        expected = expected_errors(members, table, rng)
        weights, held_out = stacked(table, *held_out_moments(members), expected)
        final = Blend.of(table, *heaviest_first(members, weights), held_out)
        ranked = [Ranked.of(member, table, weight) for member, weight in zip(members, weights)]
        ranked.sort(key=lambda entry: (-entry.weight, entry.rmse))
        return replace(final, ranking=(*ranked, *dropped))

    @property
    def ranking_(self) -> pd.DataFrame:
        names = self.fitted_.labels(self.validation_.names)
        rows = [
            (
                name,
                entry.family,
                entry.rmse,
                entry.q2,
                np.nan_to_num(entry.weight),
                not np.isnan(entry.weight),
                entry.description,
            )
            for name, blend in zip(names, self.fitted_.blends)
            for entry in blend.ranking
        ]
        columns = ["output", "family", "rmse", "q2", "weight", "finalist", "description"]
        return pd.DataFrame(rows, columns=columns)


def _finalists(portfolio: Portfolio, n_jobs: int | None) -> tuple[list[Member], list[Ranked]]:
    """Cross-validate the baselines and the best by two criteria, unless they cannot win.

    Leave-one-out favours the most flexible candidates, which may all overfit alike. The evidence
    charges for flexibility, but compares only processes with the same trend.
    """
    table, screening_runs = portfolio.table, portfolio.screening_runs
    candidates = [*portfolio.expansions(), *portfolio.processes()]
    ranked = sorted(((_score(c.screened, screening_runs), k) for k, c in enumerate(candidates)))
    by_evidence = sorted((c.loss, k) for k, c in enumerate(candidates) if c.loss is not None)
    chosen = {k for _, k in by_evidence[: _BY_EVIDENCE if len(table) <= TUNING_RUNS else 1]}
    chosen |= set([k for _, k in ranked if k not in chosen][:_BY_SCORE])
    waiting = [(first, k) for first, k in ranked if k in chosen or candidates[k].baseline]

    def validated(chosen: list[int]) -> dict[int, Member]:
        return dict(zip(chosen, each(lambda k: candidates[k].validated(), chosen, n_jobs)))

    members = validated([k for _, k in waiting[:2]])
    # Scores on a subset of the runs are not comparable with those on all.
    best = (
        min(_score(m, table) for m in members.values()) if screening_runs is table else ranked[0][0]
    )
    members |= validated([k for first, k in waiting[2:] if first <= best + _MOST_GAP])
    dropped = [candidates[k].screened for _, k in ranked if k not in members]
    return list(members.values()), [Ranked.of(member, screening_runs, np.nan) for member in dropped]


def _score(member: Member, table: RunTable) -> float:
    """The mean of `student_loss` and log RMSE on held-out runs: about the log of the error."""
    floor, y = 1e-15 * float(table.y.std()), table.y
    residual, spread = y - member.held_mean, np.sqrt(member.held_std**2 + table.noise) + floor
    # The likelihood of runs that tie at a floor or a cap is unbounded, so they count as one run.
    shares = np.ones(len(y))
    for end in (y.min(), y.max()):
        shares[y == end] = 1 / np.sum(y == end)
    total = student_loss(residual, spread, shares) + np.log(np.sqrt(np.mean(residual**2)) + floor)
    return float(total) / 2 if np.isfinite(total) else np.inf

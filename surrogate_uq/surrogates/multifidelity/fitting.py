"""From one output's runs at every level to its weighted, cross-validated co-kriging model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from ...core.arrays import Array
from ...core.estimate import Z95
from ...sampling.distances import squared_distances
from ..averaging import fold_weights, heaviest_first, mixture
from ..blend import Blend
from ..constant import fit_constant, is_constant
from ..data.table import RunTable
from ..error.calibration import spread_factor
from ..member import Member
from ..relevance import relevance
from ..warps import OutputWarp
from . import links
from .cokriging import CoKriging, FidelityLevel, LevelPredictions, Link
from .levels import Levels
from .link_errors import LinkErrors

_POOLED_RUNS = 600  # beyond this, a second fit of all runs costs more than it is likely to gain
_TEST_POINTS = 256


def fit_cokriging(
    levels: Levels,
    tables: Sequence[RunTable],
    fit: links.TableFit,
    plain: links.TableFit,
    earlier: Sequence[Blend] = (),
) -> Blend:
    """The finest level's model. `tables` hold the output at each level, coarsest first.

    `fit` may search among many models; `plain` stands in where runs are too few to judge a search.
    For a component of a field, `earlier` holds the models of the components before it.
    """
    if is_constant(tables[-1].y):
        return fit_constant(tables[-1])
    recursion = _Recursion(levels, tables)
    for level, table in enumerate(tables):
        scarce = table.n_groups < max(10, 4 * (table.X.shape[1] + 1))
        candidates = [links.alone(table, plain if scarce else fit)]
        for source in range(level):
            if not is_constant(tables[source].y) and not is_constant(table.y):
                g = recursion.at_rows.mean(source)[levels.places[level]]
                candidates += links.corrections(table, tables[source], g, source)
        if level == len(tables) - 1 and len(levels.joined) <= _POOLED_RUNS:
            candidates.append(links.pooled(tables, levels.joined, fit))
        recursion.add(candidates, _prior(earlier, level))
    return recursion.finish()


def _prior(earlier: Sequence[Blend], level: int) -> float:
    """The odds of the "alone" link, from its weights in earlier components (Jeffreys' prior)."""
    latents = [blend.members[0].latent for blend in earlier]
    stages = [latent.stages[level] for latent in latents if isinstance(latent, CoKriging)]
    alone = sum(w for s in stages for w, link in zip(s.weights, s.links) if link.form == "alone")
    return float((alone + 0.5) / (len(stages) - alone + 0.5))


class _Recursion:
    """The stages so far, and what they predict at all distinct rows and between them."""

    def __init__(self, levels: Levels, tables: Sequence[RunTable]) -> None:
        self.levels, self.tables = levels, tables
        # Each level's mean and error at every distinct row, as if no level had been run there.
        self.held_out: list[Array] = []
        self.at_rows = LevelPredictions(CoKriging(()), levels.distinct.X)
        self.between = LevelPredictions(CoKriging(()), _between(levels.distinct))

    def add(self, candidates: list[links.LinkCandidate], prior: float) -> None:
        level = len(self.held_out)
        table, places = self.tables[level], self.levels.places[level]
        means, stds = map(np.array, zip(*(self._link_held_out(c, places) for c in candidates)))
        squared_residuals = np.array([(c.held_mean - table.y) ** 2 for c in candidates])
        own, inherited, at_runs = np.array([self._expected(c.link, places) for c in candidates]).T
        X, terms = self.between.X, np.array([c.terms for c in candidates])
        predicted = np.array([c.link.mean(X, self.between.mean(c.link.source)) for c in candidates])
        link_errors = LinkErrors(
            squared_residuals + (1e-14 * (table.y - table.y[0]).std()) ** 2 + 1e-300,
            own + table.noise.mean(),
            inherited,
            at_runs,
            np.mean((predicted - predicted[0]) ** 2, axis=1) * (terms == 1),
            np.array([self._squared_correlation(c.link, level) for c in candidates]),
            table.n_groups - terms,
            np.array([c.link.source if c.link.form != "pooled" else level for c in candidates]),
            prior,
        )
        weights = link_errors.weights()
        per_run = fold_weights(table, weights, lambda mask: link_errors.without(mask).weights())
        mean, std = mixture(per_run, means, stds)
        # The links are calibrated already, and few runs are no evidence for a factor below 1.
        factor = max(spread_factor(table.y - mean, std**2, table.noise), 1.0) if level else 1.0
        kept = heaviest_first([c.link for c in candidates], weights)
        stage = FidelityLevel(*kept, factor, *self._spacing(level))
        self.at_rows.stages = self.between.stages = (*self.at_rows.stages, stage)
        self.held_out.append(self._held_out(level, mean, factor * std))

    def _link_held_out(self, candidate: links.LinkCandidate, places: Array) -> tuple[Array, Array]:
        """A link's held-out mean and error, with the lower levels' runs there held out too.

        In a nested design a lower level is exact at every run of this one, and at no new row.
        """
        link, rows = candidate.link, self.at_rows
        if link.source < 0:
            return candidate.held_mean, candidate.held_std
        g, (mean, std) = rows.mean(link.source)[places], self.held_out[link.source][:, places]
        slope = link.slope(rows.X[places], g)
        return candidate.held_mean + slope * (mean - g), np.hypot(candidate.held_std, slope * std)

    def _expected(self, link: Link, places: Array) -> tuple[float, float, float]:
        """A link's own mean variance at new rows, and that inherited there and at the runs."""

        def inherited(predictions: LevelPredictions, rows: Array | slice) -> float:
            if link.source < 0:
                return 0.0
            slope = link.slope(predictions.X[rows], predictions.mean(link.source)[rows])
            return float(np.mean((slope * predictions.std(link.source)[rows]) ** 2))

        own = float(np.mean(link.std(self.between.X, self.between.mean(link.source)) ** 2))
        return own, inherited(self.between, slice(None)), inherited(self.at_rows, places)

    def _squared_correlation(self, link: Link, level: int) -> float:
        """The squared correlation of this level's runs with the closest level that a link uses."""
        if link.form == "alone":
            return 1.0
        y, places, squares = self.tables[level].y, self.levels.places[level], [0.0]
        for source in range(level) if link.form == "pooled" else [link.source]:
            if not is_constant(g := self.at_rows.mean(source)[places]):
                squares.append(np.corrcoef(g - g[0], y - y[0])[0, 1] ** 2)
        return float(max(squares))

    def _held_out(self, level: int, held_mean: Array, held_std: Array) -> Array:
        places, rows, stage = self.levels.places[level], self.at_rows, self.at_rows.stages[level]
        mean, variance = rows.mean(level).copy(), np.zeros(len(rows.X))
        if level < len(self.tables) - 1:  # only the levels above read the other rows
            variance = rows.std(level) ** 2
            for weight, link in zip(stage.weights, stage.links):
                if link.source >= 0:
                    g, (below, below_std) = rows.mean(link.source), self.held_out[link.source]
                    slope = link.slope(rows.X, g)
                    mean += weight * slope * (below - g)
                    extra = np.maximum(below_std**2 - rows.std(link.source) ** 2, 0)
                    variance += weight * slope**2 * extra
        mean[places], variance[places] = held_mean, held_std**2
        return np.array([mean, np.sqrt(variance)])

    def _spacing(self, level: int) -> tuple[Array, Array, Array]:
        """A centre and inverse lengths that put neighbours 2 apart, and the runs so scaled."""
        X = self.at_rows.X[np.unique(np.concatenate(self.levels.places[: level + 1]))]
        centre, spread = X.mean(0), X.std(0)
        inverse_lengths = 1 / np.where(spread > 0, spread, np.inf)
        points = (X - centre) * inverse_lengths
        distances = squared_distances(points[:: -(-len(X) // _TEST_POINTS)], points)
        inverse_lengths *= 2 / np.sqrt(np.median(np.partition(distances, 1, axis=1)[:, 1]) + 1e-12)
        return centre, inverse_lengths, (self.tables[level].X - centre) * inverse_lengths

    def finish(self) -> Blend:
        table, cokriging = self.tables[-1], CoKriging(self.at_rows.stages)
        mean, std = self.held_out[-1][:, self.levels.places[-1]]
        top = cokriging.stages[-1]
        nugget_stds = [
            link.model.nugget_std * (abs(table.y).mean() / abs(link.model.held_mean).mean())
            if link.form == "product"
            else link.model.nugget_std
            for link in top.links
        ]
        nugget_std = float(np.sqrt(top.weights @ np.square(nugget_stds)))
        words = _describe(cokriging, self.levels.labels)
        # The size of the error is itself estimated from these few runs: Student's t allows for it.
        student = float(stats.t.ppf(0.975, max(table.groups.max(), 1))) / Z95
        held_out = student, mean, student * std
        member = Member(cokriging, OutputWarp(0.0, 1.0), *held_out, "co-kriging", words, nugget_std)
        blend = Blend.of(table, [member], calibrated=True)
        return replace(blend, relevance=relevance(cokriging.mean, self.at_rows.X))


def _between(distinct: RunTable) -> Array:
    """New rows like the runs: each is a run, moved by most of the gap to its nearest neighbour."""
    X, spread = distinct.X, distinct.X.std(0)
    rows = distinct.first_rows(_TEST_POINTS)
    points = (X - X.mean(0)) / np.where(spread > 0, spread, np.inf)
    distances = squared_distances(points[rows], points)
    distances[np.arange(len(rows)), rows] = np.inf
    # Going towards another run keeps the row among the runs, whatever shape they have.
    way = X[np.roll(rows, 1)] - X[rows]
    length = np.linalg.norm(points[np.roll(rows, 1)] - points[rows], axis=1)
    share = np.minimum(0.7 * np.sqrt(distances.min(1)) / np.maximum(length, 1e-300), 0.5)
    return np.asarray(X[rows] + share[:, None] * way * (distinct.levels == 0))


def _describe(cokriging: CoKriging, labels: Sequence[str]) -> str:
    lines = [f"level {labels[0]}: {cokriging.stages[0].links[0].model.describe()}"]
    for label, stage in zip(labels[1:], cokriging.stages[1:]):
        parts = [
            f"{weight:.0%} {link.words.format(f'level {labels[link.source]}')}"
            for weight, link in zip(stage.weights, stage.links)
        ]
        lines.append(f"level {label}: {'; '.join(parts)}")
    return "\n".join(lines)

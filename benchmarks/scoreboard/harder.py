"""Interval coverage where it is hardest: `python harder.py [--seeds N] [PART ...]`.

rough: a jump, kinks, noise, a narrow peak and a heavy tail. rare: a probability of 1e-3 from 120
fixed runs. foreign: SVR and gradient boosting given `runs=`. worked: the cannon, the cantilever
and the trailer. support: how often the extrapolation warning fires.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import problems
import score
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import surrogate_uq as suq


@dataclass
class Own(problems.Problem):
    """A problem given by its function of columns. Only its runs carry the `noise`."""

    columns: Callable
    given_laws: list
    sizes: tuple
    noise: float = 0.0

    def __post_init__(self):
        self.function, self.laws = lambda X: self.columns(*X.T), self.given_laws

    def budgets(self):
        return self.sizes

    def runs(self, n, seed):
        X, y = super().runs(n, seed)
        return X, y + self.noise * np.random.default_rng(seed).standard_normal(n)


def peak(a, b, c):
    return 0.3 * c + 3 * np.exp(-((a - 0.6) ** 2 + (b - 0.4) ** 2) / 0.015)


def trailer(k, v, m, y, length):
    return abs(k * y / (k - m * (2 * np.pi * v / 3.6 / length) ** 2))


N, U = stats.norm(), stats.uniform()
ROUGH = [
    Own("jump", lambda a, b, c: a + b**2 / 2 + 2 * (a + c > 1.2), [U] * 3, (50, 150)),
    Own("kinks", lambda a, b, c, d: np.maximum(a + b, 1.5 * c) + abs(d), [N] * 4, (40, 120)),
    Own("noise", lambda a, b, c: np.sin(3 * a) + b * c, [U] * 3, (60, 150), noise=0.1),
    Own("peak", peak, [U] * 3, (60, 150)),
    Own("heavy", lambda a, b, c, d: np.exp(a + 0.4 * np.sin(2 * b) * c) + d, [N] * 4, (50, 150)),
]
TRAILER_RANGES = [(159999, 160001), (80, 150), (100, 200), (0, 100), (1, 2)]
WORKED = [
    Own("cannon", lambda v, angle: v**2 * np.sin(np.radians(2 * angle)) / 9.8,
        [stats.norm(150, 5), stats.uniform(40, 10)], (30,)),
    Own("cantilever", lambda modulus: 11 * 10 * 100**4 / (120 * modulus * 30**3 / 12),
        [stats.truncnorm(-6, np.inf, 10000, 1500)], (20,)),
    Own("trailer frequency", lambda k, v, m, y, length: 2 * np.pi * v / 3.6 / length,
        [stats.uniform(a, b - a) for a, b in TRAILER_RANGES], (100,)),
    Own("trailer amplitude", trailer, [stats.uniform(a, b - a) for a, b in TRAILER_RANGES], (100,)),
]  # fmt: skip
FOREIGN = {
    "SVR": TransformedTargetRegressor(
        make_pipeline(StandardScaler(), SVR(C=10)), transformer=StandardScaler()
    ),
    "boosting": GradientBoostingRegressor(random_state=0),
}


def open_set():
    return [problems.Problem(name) for name in problems.OPEN_SET]


def own_result(case, n, seed):
    model = score.fitted("AutoSurrogate", case.laws, *case.runs(n, seed), seed)
    return suq.propagate(model, case.inputs, random_state=seed)


def covered(label, cases, seeds, result_of=own_result, budgets=slice(None)):
    """The share of intervals that hold the truth, over the scoreboard's seven statistics."""
    shares = []
    for case in cases:
        threshold, truth, slack = score.true_statistics(case)
        hits = []
        for n in case.budgets()[budgets]:
            for seed in range(seeds):
                found = score.estimated_statistics(result_of(case, n, seed), threshold)
                hits.append(problems.holds(found, truth, slack))
        shares.append(np.mean(hits))
        print(f"  {case.name:22} {shares[-1]:.2f}", flush=True)
    print(f"{label}: coverage {np.mean(shares):.3f}, worst problem {min(shares):.2f}")


def rough(seeds):
    covered("rough outputs", ROUGH, seeds)


def worked(seeds):
    covered("worked examples", WORKED, 4 * seeds)


def foreign(seeds):
    for name, regressor in FOREIGN.items():

        def result_of(case, n, seed, regressor=regressor):
            X, y = case.runs(n, seed)
            return suq.propagate(regressor.fit(X, y), case.inputs, runs=(X, y), random_state=seed)

        covered(name, open_set(), max(seeds // 2, 1), result_of, slice(1))


def rare(seeds):
    hits = []
    for case in open_set():
        threshold = np.quantile(case.reference(21)[1], 0.999)
        found = [own_result(case, 120, seed).probability(above=threshold) for seed in range(seeds)]
        hits.append([problems.holds(each, 1e-3, 2e-5) for each in found])
        widths = np.median([each.high - each.low for each in found])
        print(f"  {case.name:22} {np.mean(hits[-1]):.2f}, median width {widths:.1e}", flush=True)
    print(f"probability of 1e-3 from 120 runs: coverage {np.mean(hits):.3f}")


def support(seeds):
    alarms = []
    for case in open_set():
        for n in case.budgets():
            for seed in range(seeds):
                model = score.fitted("GaussianProcessSurrogate", case.laws, *case.runs(n, seed))
                j, laws = int(model.support_.relevance.argmax()), list(case.laws)
                shifted = suq.observed(laws[j].rvs(20_000, seed) + 2 * laws[j].std(), "empirical")
                pair = (laws, [*laws[:j], shifted, *laws[j + 1 :]])
                results = [suq.propagate(model, problems.inputs_of(p), n_samples=64) for p in pair]
                alarms.append([bool(result.support.faults) for result in results])
    print("warning fires: ordinary design {:.3f}, shifted input {:.3f}".format(*np.mean(alarms, 0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rough, rare, foreign, worked, support)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name](arguments.seeds)

"""How often the check of the outputs' range fires: on honest designs, and on filtered ensembles.

Usage: python benchmarks/filtered_runs.py [SEEDS]

A filtered ensemble keeps the random runs whose output lies in a central share of its distribution.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scoreboard.problems import OPEN_SET, Problem

import surrogate_uq as suq
from surrogate_uq.analysis.engine.response import Response
from surrogate_uq.analysis.engine.support_check import CHECKED_POINTS, check_support


def designs(problem, seed):
    """Each design's name, and the Gaussian process of its runs."""
    inputs, (few, many) = problem.inputs, problem.budgets()

    def simulator(X):
        return np.ravel(problem.function(np.asarray(X)))

    def process():
        return suq.GaussianProcessSurrogate(inputs, transforms=seed % 2 == 1, random_state=seed)

    for method in ("lhs", "sobol", "random"):
        for n in (few // 2, many):
            X = suq.design(inputs, n, method=method, random_state=seed)
            yield method, process().fit(X, simulator(X))
    y = simulator(X := inputs.sample(5 * many, random_state=seed))
    target = suq.Probability(above=np.quantile(y, 0.98))
    options = {"rtol": 1e-3, "max_runs": many, "batch_size": many // 3, "random_state": seed}
    refined = suq.refine(simulator, inputs, target=target, surrogate=process(), **options)
    yield "refined", refined.surrogate
    for share in (0.8, 0.5):
        low, high = np.quantile(y, [(1 - share) / 2, (1 + share) / 2])
        kept = np.flatnonzero((low < y) & (y < high))[:many]
        yield f"{share:.0%} kept", process().fit(X[kept], y[kept])


def main(seeds=2):
    warnings.simplefilter("ignore")
    rows = []
    for problem in map(Problem, OPEN_SET):
        for seed in range(seeds):
            for name, model in designs(problem, seed):
                response = Response(model, problem.inputs, np.random.default_rng(0))
                ((support, X),) = response.policy.supports(response.points(CHECKED_POINTS))
                fired, warned = support.span is not None, check_support(response).faults
                plain, shares = model.support_, np.full(len(X), 1 / len(X))
                others = plain.faults(plain.settled(X), shares, plain.excess(X) > 0)
                rows.append((name, 1, fired, bool(others), bool(warned)))
    table = pd.DataFrame(rows, columns=["design", "fits", "outputs' range", "other checks", "any"])
    print(table.groupby("design", sort=False).sum())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

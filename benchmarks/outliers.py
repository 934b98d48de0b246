"""How often a wrong run is named, and what it does to the intervals; and how often a sound one is.

Usage: python benchmarks/outliers.py [SEEDS]

One random run of a Latin hypercube is multiplied by a factor. A factor of 1 is the clean table.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scoreboard.problems import OPEN_SET, Problem

import surrogate_uq as suq

FACTORS, LEVELS = (1, 1.03, 1.3, 10), (0.05, 0.5, 0.95)


def trials(problem, seeds):
    y_test = problem.reference(18)[1]
    truth = [y_test.mean(), y_test.std(), *np.quantile(y_test, LEVELS)]
    for seed in range(seeds):
        X, clean = problem.runs(problem.budgets()[seed % 2], seed)
        for factor in FACTORS:
            y = np.r_[clean[0] * factor, clean[1:]]
            model = suq.AutoSurrogate(problem.inputs, n_jobs=1, random_state=seed).fit(X, y)
            result = suq.propagate(model, problem.inputs, random_state=seed)
            figures = [result.mean(), result.std(), *map(result.quantile, LEVELS)]
            held = np.array([each.low <= true <= each.high for each, true in zip(figures, truth)])
            trusted = np.array([each.trusted for each in figures])
            named = {each.figures["subject"] for each in result.warnings if each.kind == "outlier"}
            wrong = {0} if factor != 1 else set()
            yield {
                "factor": factor,
                "fits": 1,
                "wrong run named": bool(named & wrong),
                "sound run named": bool(named - wrong),
                "figures": len(figures),
                "held": held.sum(),
                "trusted": trusted.sum(),
                "trusted misses": (trusted & ~held).sum(),
            }


def main(seeds=2):
    warnings.simplefilter("ignore")
    rows = pd.DataFrame(row for name in OPEN_SET for row in trials(Problem(name), seeds))
    print(rows.groupby("factor").sum().to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

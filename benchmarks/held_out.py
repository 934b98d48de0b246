"""Accuracy, validation and coverage on simulation codes that have no part in tuning.

    python benchmarks/held_out.py [--designs 2] [--only STUDY.OUTPUT ...] [--surrogate NAME]

It reads the tables of `own_simulators.py`, and needs none of its codes. A method that is changed to
suit these figures needs new problems to be judged by.

"error" is the test RMSE in standard deviations of the output, "ratio" that over the RMSE of
scikit-learn's Matérn 5/2 process, and "validation" `validation_.rmse` over the test RMSE. The other
columns are the shares of 95% intervals that hold. The test runs are the population here, so the
true statistics are exact, and an interval is the central 95% over the surrogate's draws.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from own_simulators import DESIGNS, FOLDER, HELD_OUT, budgets
from scipy.stats import gmean
from scoreboard import peers

import surrogate_uq as suq

LEVELS = 0.05, 0.5, 0.95, 0.99
GEOMETRIC = ["error", "ratio", "validation"]


def statistics(y):
    return np.array([y.mean(-1), y.std(-1), *np.quantile(y, LEVELS, axis=-1)])


def held(truth, draws, axis):
    low, high = np.quantile(draws, [0.025, 0.975], axis=axis)
    return (low <= truth) & (truth <= high)


def trial(family, laws, X, y, test, truth, seed):
    start = time.process_time()
    model = family(suq.Inputs(laws), random_state=seed).fit(X, y)
    seconds = time.process_time() - start
    plain = peers.fit("sklearn_gp", X, y, list(laws.values()))
    own, peers_own = (np.sqrt(np.mean((f(test) - truth) ** 2)) for f in (model.predict, plain))
    draws = model.sample_functions(200, random_state=seed)(test)
    mean, std, *quantiles = held(statistics(truth), statistics(draws), 1)
    return {
        "error": own / truth.std(),
        "ratio": own / peers_own,
        "validation": model.validation_.rmse / own,
        "mean": mean,
        "std": std,
        "quantiles": np.mean(quantiles),
        "points": held(truth, draws, 0).mean(),
        "fit seconds": seconds,
    }


def trials(family, designs, only):
    for simulator, laws in HELD_OUT.items():
        table = pd.read_csv(FOLDER / f"{simulator.__name__}.csv", index_col="design")
        for output in table.columns.drop(list(laws)):
            case = f"{simulator.__name__}.{output}"
            if only and case not in only:
                continue
            X, y = table[list(laws)], table[output]
            for n in budgets(laws):
                for seed in range(designs):
                    parts = (v.loc[k].to_numpy() for k in (f"{n}-{seed}", "test") for v in (X, y))
                    yield {"case": case, "runs": n, **trial(family, laws, *parts, seed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, choices=range(1, DESIGNS + 1), default=1)
    parser.add_argument("--only", nargs="+", metavar="STUDY.OUTPUT")
    parser.add_argument("--surrogate", default="AutoSurrogate")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = pd.DataFrame(trials(getattr(suq, args.surrogate), args.designs, args.only))
    if rows.empty:
        parser.error(f"no study has an output {args.only}; write as in solar_plant.energy")
    ways = {column: gmean if column in GEOMETRIC else "mean" for column in rows.columns[2:]}
    table = rows.groupby(["case", "runs"], sort=False).agg(ways)
    print(table.to_string(float_format="{:.3g}".format))
    print(", ".join(f"{name} {value:.3g}" for name, value in table.agg(ways).items()))
    print(f"worst ratio {table.ratio.max():.2f}; {time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main()

"""How well a fit learns where the simulator crashes, and how many runs `refine` loses there.

    python benchmarks/crashes.py [tuning | held_out | random | real | refine] [SEEDS [FIRST_SEED]]

The `held_out` problems had no part in choosing the method or its constants. `real` reads the tables
of `own_simulators.py`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from own_simulators import CRASHING, FOLDER
from scipy.special import expit, ndtr, ndtri

import surrogate_uq as suq
from surrogate_uq.surrogates.failures import FailureRegion

# Name: inputs, runs, and the chance of a crash at u, the inputs' quantiles by column.
TUNING = {
    "one end": (32, 400, lambda u: u[3] > 0.92),
    "two ends, 60%": (32, 500, lambda u: 0.6 * ((u[3] > 0.94) | (u[17] < 0.06))),
    "ramp": (32, 600, lambda u: 0.7 * expit((u[5] - 0.9) / 0.03)),
    "corner": (20, 400, lambda u: (u[0] > 0.7) & (u[9] < 0.3)),
    "oblique": (2, 100, lambda u: u[0] + u[1] > 1.4),
    "oblique in 4": (10, 300, lambda u: u[:4].sum(0) > 2.7),
    "disc": (3, 150, lambda u: np.hypot(u[0] - 0.6, u[1] - 0.4) < 0.22),
    "outside a circle": (2, 100, lambda u: np.hypot(u[0] - 0.5, u[1] - 0.5) > 0.52),
    "label and end": (6, 200, lambda u: (u[-1] > 0.75) & (u[0] > 0.5)),
    "end and 5% at random": (12, 400, lambda u: np.maximum(u[2] < 0.1, 0.05)),
    "few runs": (3, 30, lambda u: u[1] < 0.2),
}
HELD_OUT = {
    "both ends, 50%": (40, 700, lambda u: 0.5 * (abs(u[7] - 0.5) > 0.45)),
    "two ramps": (32, 450, lambda u: np.maximum(8 * u[1] - 7, 1 - 12 * u[20]).clip(0)),
    "corner of 3": (15, 500, lambda u: 0.9 * (u[:3] > 0.55).all(0)),
    "ratio, skewed": (5, 150, lambda u: ndtri(u[0]) - 0.7 * ndtri(u[3]) > 1.3),
    "product": (8, 250, lambda u: u[1] * u[2] * (0.5 + u[4]) > 0.6),
    "wave": (2, 150, lambda u: u[1] > 0.8 + 0.15 * np.sin(8 * u[0])),
    "band": (4, 200, lambda u: abs(u[0] - u[1] - 0.2) < 0.08),
    "label, 40%": (10, 200, lambda u: 0.4 * (u[-1] < 0.25)),
    "oblique and 3% at random": (6, 300, lambda u: np.maximum(u[0] - u[2] > 0.55, 0.03)),
}
# Inputs, runs, and a chance that is the same everywhere.
RANDOM = [(2, 12, 0.2), (3, 30, 0.1), (2, 100, 0.3), (8, 100, 0.05), (32, 60, 0.2), (32, 500, 0.06)]


def rows(name, u):
    """Uniform inputs, but lognormal ones or a last one of four labels where the name says so."""
    X = np.exp(ndtri(u)) if "skewed" in name else u.copy()
    if "label" in name:
        X[:, -1] = np.floor(4 * u[:, -1])
    return X


def region_of(X, crashed, inputs=None):
    """The fit's `failures_`, without the cost of fitting an output. None if no run crashes."""
    given = suq.GaussianProcessSurrogate(inputs)._checked(X[~crashed], np.asarray(X)[~crashed, 0])
    return FailureRegion.of(given, X[crashed])


def learned(name, d, n, chance, rng):
    laws = {f"x{j}": suq.uniform(low=0, high=1) for j in range(d)}
    if "label" in name:
        laws[f"x{d - 1}"] = suq.Categorical(dict.fromkeys("ABCD", 0.25))
    u = rng.random((n, d))
    X, crashed = rows(name, u), rng.random(n) < chance(u.T)
    return region_of(X, crashed, suq.Inputs(laws) if "label" in name else None)


def regions(problems, seeds):
    """The Brier score less that of the true chance, and the absolute error of the failed fraction.

    The moved inputs are drawn half from the crashes, and half as the runs were.
    """
    print(f"{'':26}  Brier  fraction  moved")
    table = []
    for name, (d, n, chance) in problems.items():
        scores = []
        for seed in seeds:
            rng = np.random.default_rng([seed, d, n])
            found, u = learned(name, d, n, chance, rng), rng.random((20_000, d))
            truth = 1.0 * chance(u.T)
            miss = found.probability(rows(name, u)) - truth
            moved = np.average(miss, weights=1 + truth / truth.mean())
            scores.append([np.mean(miss**2), abs(miss.mean()), abs(moved)])
        table.append(np.mean(scores, 0))
        print(f"{name:26}", *(f"{x:7.4f}" for x in table[-1]), flush=True)
    print(f"{'mean':26}", *(f"{x:7.4f}" for x in np.mean(table, 0)))


def false_alarms(seeds):
    for d, n, rate in RANDOM:
        rngs = (np.random.default_rng([seed, d, n]) for seed in seeds)
        fits = [fit for rng in rngs if (fit := learned("", d, n, lambda u, p=rate: p, rng))]
        X = np.random.default_rng(0).random((2000, d))
        alarms = sum(np.ptp(fit.probability(X)) > 0 for fit in fits)
        print(f"{d} inputs, {n} runs, {rate:.0%}: a region in {alarms} of {len(fits)}", flush=True)


def real(seeds):
    """Crashes of public codes, and the same crashes shuffled among the runs."""
    for simulator, laws in CRASHING.items():
        table = pd.read_csv(FOLDER / f"{simulator.__name__}.csv", index_col="design")
        test, truth = table.loc["test", list(laws)].to_numpy(), table.error["test"].notna()
        for _, runs in table.drop("test").groupby("design"):
            X, crashed = runs[list(laws)], runs.error.notna().to_numpy()
            found = region_of(X, crashed)
            chance = found.probability(test)
            shuffled = (np.random.default_rng(seed).permutation(crashed) for seed in seeds)
            alarms = sum(bool(region_of(X, marks).parts) for marks in shuffled)
            print(
                f"{simulator.__name__}: {found}\n  Brier score {np.mean((chance - truth) ** 2):.4f}"
                f" ({truth.var():.4f} for a constant), fraction {chance.mean():.3f} "
                f"({truth.mean():.3f}), shuffled: a region in {alarms} of {len(seeds)}"
            )


def refinement(seeds):
    def margin(X):
        return np.where(X[:, 1] < -1, np.nan, 3 - X[:, 0] + 0.3 * np.sin(X[:, 1]))

    inputs = suq.Inputs({name: suq.normal(mean=0, std=1) for name in "ab"})
    truth = ndtr(-3 - 0.3 * np.sin(ndtri((np.arange(10_000) + 0.5) / 10_000))).mean()
    options = {"target": suq.Probability(below=0), "surrogate": suq.GaussianProcessSurrogate()}
    counts = []
    for seed in seeds:
        result = suq.refine(margin, inputs, max_runs=80, random_state=seed, **options)
        counts.append((len(result.runs.failed), len(result.runs)))
        error, high = result.estimate.value / truth - 1, result.estimate.high
        print(f"{seed}: (crashed, good) {counts[-1]}, error {error:+.1%}, high {high:.3f}")
    print("In all, {} crashed and {} did not.".format(*np.sum(counts, 0)))


def main(part="held_out", count=10, first=0):
    seeds = range(int(first), int(first) + int(count))
    if part in ("tuning", "held_out"):
        regions(TUNING if part == "tuning" else HELD_OUT, seeds)
    else:
        {"random": false_alarms, "real": real, "refine": refinement}[part](seeds)


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    main(*sys.argv[1:])

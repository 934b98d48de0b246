"""Dependent inputs: what `Inputs.from_data` covers, and how true a sample's Shapley effects are.

python benchmarks/dependence.py coverage [trials]
python benchmarks/dependence.py shapley
python benchmarks/dependence.py speed
"""

import sys
import time
import warnings

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

import surrogate_uq as suq

NORMAL = suq.normal(mean=0, std=1)
LAWS = {"a": suq.normal(mean=10, std=2), "b": suq.lognormal(mean=5, std=2)}
COPULAS = [("gaussian", 0.3), ("student", 0.5), ("gumbel", 0.6), ("clayton", 0.6)]


def coverage(trials=20):
    """The probability that both inputs pass their 97.5% quantiles."""
    limits = np.array([law.ppf(0.975) for law in LAWS.values()])

    def margin(X):
        return (X / limits).min(1)

    print("copula    rows  laws     truth    held  median high/truth  low/truth  warned")
    for family, rank in COPULAS:
        true = suq.Inputs(LAWS, {("a", "b"): rank}, copula=family)
        truth = np.mean(margin(true.from_unit(qmc.Sobol(2, rng=0).random_base2(19))) > 1)
        for rows, laws in [(30, None), (200, None), (60, LAWS)]:
            ends, warned = [], 0
            for seed in range(int(trials)):
                table = true.sample(rows, random_state=[rows, seed], as_frame=True)
                with warnings.catch_warnings(action="ignore"):
                    inputs = suq.Inputs.from_data(table, laws)
                    result = suq.propagate(margin, inputs, n_samples=2**14, random_state=seed)
                    found = result.probability(above=1)
                ends.append([found.low / truth, found.high / truth])
                warned += bool(inputs.faults)
            low, high = np.transpose(ends)
            print(
                f"{family:9} {rows:4}  {'known' if laws else 'learned':8} {truth:.5f}  "
                f"{np.sum((low <= 1) & (high >= 1))}/{trials}  {np.median(high):12.1f}  "
                f"{np.median(low):12.3f}  {warned:6}",
                flush=True,
            )


def shapley():
    """From 20,000 rows of a copula, against the effects under that copula itself."""

    def model(X):
        return X @ np.arange(X.shape[1]) + X[:, 0] * X[:, -1]

    for d in (2, 3, 4):
        ranks = np.where(np.eye(d), 1, 0.7)
        true = suq.Inputs({f"x{j}": NORMAL for j in range(d)}, ranks, copula="clayton")
        sample = suq.Inputs.from_samples(true.sample(20_000, random_state=0))
        exact, found = (
            suq.shapley_effects(model, x, random_state=0).to_frame() for x in (true, sample)
        )
        error, half = (
            abs(found.iloc[:, 0] - exact.iloc[:, 0]),
            (found.iloc[:, 2] - found.iloc[:, 1]) / 2,
        )
        print(f"{d} inputs: largest error {error.max():.3f}, half-width {half.max():.3f}")


def speed():
    def timed(label, work):
        start = time.process_time()
        result = work()
        print(f"{time.process_time() - start:5.1f} s  {label}")
        return result

    rng = np.random.default_rng(0)
    scores = ndtri(rng.random((2**17, 30)))
    names, ranks = [f"x{j}" for j in range(5)], np.where(np.eye(5), 1, 0.6)
    for family in ("gaussian", "student", "clayton", "gumbel", "frank"):
        inputs = suq.Inputs(dict.fromkeys(names, NORMAL), ranks, copula=family)
        timed(f"131,072 rows of 5 inputs, {family}", lambda x=inputs: x.from_normal(scores[:, :5]))
    sample = timed("from_samples, 100,000 by 30", lambda: suq.Inputs.from_samples(scores[:100_000]))
    timed("131,072 rows of it", lambda: sample.from_normal(scores))
    timed("from_data, 200 by 5", lambda: suq.Inputs.from_data(inputs.sample(200, random_state=0)))
    points = rng.random((10_000, 2))
    for kernel in ("squared_exponential", "matern52"):
        options = {"mean": 0, "std": 1, "length": 0.2, "kernel": kernel}
        print(" " * 8, timed(kernel, lambda o=options: suq.RandomField(points, **o)))


if __name__ == "__main__":
    {"coverage": coverage, "shapley": shapley, "speed": speed}[sys.argv[1]](*sys.argv[2:])

"""How often intervals hold when an input is known only from a few measurements.

Each trial draws values from a law, gives them to `observed` with no hint of the law or its bounds,
and asks for figures of the input itself, whose truth is known.

Usage: python benchmarks/measurements.py [TRIALS]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import surrogate_uq as suq

SIZES = (15, 50, 200)
TARGET = 0.9
# Those marked * are in none of the families.
LAWS = {
    "normal": stats.norm(100, 10),
    "lognormal": stats.lognorm(0.5),
    "Weibull": stats.weibull_min(8),
    "skew normal*": stats.skewnorm(5),
    "uniform*": stats.uniform(1, 1),
    "beta*": stats.beta(2, 5),
    "Student 4*": stats.t(4),
    "log-logistic*": stats.fisk(4),
    "Laplace*": stats.laplace(),
    "two modes*": stats.Mixture(
        [stats.Normal(mu=0, sigma=1), stats.Normal(mu=5, sigma=1)], weights=[0.7, 0.3]
    ),
}
FIGURES = ["mean", "q95", "beyond high", "beyond low", "1e-6"]


def itself(X: np.ndarray) -> np.ndarray:
    return X[:, 0]


def trial(truth: object, n: int, rng: np.random.Generator) -> dict[str, float]:
    law = suq.Inputs({"x": truth})["x"]
    values, beyond = law.rvs(n, rng), 0.1 / n  # nine samples in ten have no value so far out
    inputs = suq.Inputs({"x": suq.observed(values)})
    result = suq.propagate(itself, inputs, n_samples=2**14, random_state=rng)
    rare = suq.failure_probability(
        itself, inputs, above=float(law.isf(1e-6)), n_samples=2048, random_state=rng
    )
    pairs = [
        (mean := result.mean(), law.mean()),
        (result.quantile(0.95), law.ppf(0.95)),
        (result.probability(above=float(law.isf(beyond))), beyond),
        (result.probability(below=float(law.ppf(beyond))), beyond),
        (rare, 1e-6),
    ]
    held = {name: found.low <= true <= found.high for name, (found, true) in zip(FIGURES, pairs)}
    width = (mean.high - mean.low) / (2 * stats.t.isf(0.025, n - 1) * stats.sem(values))
    return {**held, "trusted": result.trusted, "width / t": width}


def main(trials: int) -> bool:
    warnings.simplefilter("ignore", suq.TrustWarning)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"law": name, "values": n, **trial(law, n, rng)}
        for name, law in LAWS.items()
        for n in SIZES
        for _ in range(trials)
    )
    summary = dict.fromkeys([*FIGURES, "trusted"], "mean") | {"width / t": "median"}
    for key in "law", "values":
        print(table.groupby(key, sort=False).agg(summary).round(2).to_string(), end="\n\n")
    least = table.groupby("values")[FIGURES].mean().min(axis=None)
    print(f"The least coverage of a figure at one size is {least:.0%}; the target is {TARGET:.0%}.")
    return bool(least >= TARGET)


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 20) else 1)

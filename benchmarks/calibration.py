"""`calibrate`: simulation-based calibration, the posterior's tails, and time.

    python benchmarks/calibration.py [ranks|tails|time] [trials]

ranks: draw the true inputs from the prior and observations from the true function. The truth's rank
in the posterior is then uniform (Talts and others 2018). A surrogate gets a new design each time.
tails: failure probabilities under `.inputs`, against a quadrature of the exact posterior.
"""

import sys
import time
import warnings
from unittest.mock import patch

import numpy as np
from scipy import stats

import surrogate_uq as suq

NORMAL = suq.normal(mean=0, std=1)
MIXING = np.random.default_rng(0).normal(size=(10, 3)) / 3


def normals(d):
    return suq.Inputs({f"x{j}": NORMAL for j in range(d)})


def folded(X):
    return np.column_stack([(X[:, 0] - 0.3) ** 2 + 0.3 * X[:, 1], np.sin(X[:, 1]) + X[:, 1]])


def wavy(X):
    return np.column_stack([X[:, 0] + 0.4 * np.sin(2 * X[:, 1]), X[:, 1] + 0.3 * abs(X[:, 0])])


def ten(X):
    Y = X @ MIXING
    return Y + 0.15 * np.roll(Y, 1, axis=1) ** 2 + 0.1 * X[:, :3] * X[:, 3:6]


def fitted(function, prior, runs, seed):
    X = np.asarray(suq.design(prior, runs, random_state=seed))
    return suq.GaussianProcessSurrogate(prior, transforms=False, random_state=seed).fit(
        X, function(X)
    )


def ranks(trials):
    print(
        "| Case | Trials | In 95% | In 50% | Least KS p-value | With a warning | In 95%, if none |"
    )
    for name, function, d, runs, repeats, ignored, share in [
        ("Two modes, exact", folded, 2, 0, 3, False, 1),
        ("Ten inputs, exact", ten, 10, 0, 1, False, 0.3),
        ("20 runs, 100 repeats", wavy, 2, 20, 100, False, 0.6),
        ("The same, with the surrogate taken as exact", wavy, 2, 20, 100, True, 0.2),
    ]:
        prior, found, trusted = normals(d), [], []
        for seed in range(int(trials * share)):
            rng = np.random.default_rng(seed)
            truth = prior.sample(1, random_state=rng)
            observed = function(truth) + 0.05 * rng.standard_normal((repeats, function(truth).size))
            model = fitted(function, prior, runs, seed) if runs else function
            # The ranks are those of `.samples`, so the time for the tails is saved.
            with patch("surrogate_uq.analysis.calibration.posterior.smooth", return_value=None):
                result = suq.calibrate(
                    model.predict if ignored else model,
                    prior,
                    observations=observed,
                    noise=0.05,
                    n_samples=8192,
                    random_state=rng,
                )
            found.append((result.samples.to_numpy() < truth).mean(0))
            trusted.append(result.trusted)
        off, trusted = abs(np.array(found) - 0.5), np.array(trusted)
        least = min(stats.kstest(column, "uniform").pvalue for column in np.transpose(found))
        print(
            f"| {name} | {len(off)} | {np.mean(off < 0.475):.2f} | {np.mean(off < 0.25):.2f} | "
            f"{least:.2g} | {np.mean(~trusted):.2f} | {np.mean(off[trusted] < 0.475):.2f} |",
            flush=True,
        )


def tails(_):
    print("| Posterior | rarest | Estimate over truth at 1e-2, 1e-4, 1e-6, along two directions |")
    skewed = {"a": suq.lognormal(mean=1, std=0.2), "b": suq.gumbel(mean=1, std=0.2)}
    flat = dict.fromkeys("ab", suq.uniform(low=0, high=1))
    for name, function, prior, observed, noise in [
        ("Curved", lambda X: X[:, 0] + 0.3 * X[:, 1] ** 2, normals(2), [1], 0.1),
        ("Two modes", folded, normals(2), [[1.5, 0.4]], 0.1),
        ("A ratio of skewed inputs", lambda X: X[:, 0] / X[:, 1], skewed, [1.1], 0.05),
        ("A sum of uniform inputs", lambda X: X.sum(1), flat, [1.3], 0.06),
    ]:
        prior, z = suq.Inputs(prior), np.linspace(-7.5, 7.5, 2001)
        result = suq.calibrate(function, prior, observations=observed, noise=noise, random_state=0)
        scores = np.dstack(np.meshgrid(z, z + 0.001)).reshape(-1, 2)
        X = prior.from_normal(scores)
        misses = (function(X).reshape(len(X), -1) - observed[0]) / noise
        weights = np.exp(-((scores**2).sum(1) + (misses**2).sum(1)) / 2)
        X, weights, ratios = X[weights > 1e-20], weights[weights > 1e-20], []
        for direction in np.array([[1, 0.618], [-0.318, 1]]):
            order = np.argsort(-X @ direction)
            beyond = weights[order].cumsum() / weights.sum()
            for p in (1e-2, 1e-4, 1e-6):
                found = suq.failure_probability(
                    lambda X, direction=direction: X @ direction,
                    result.inputs,
                    above=np.interp(p, beyond, X[order] @ direction),
                    n_samples=8192,
                    random_state=0,
                )
                ratios.append(f"{found.value / p:.2f}{'' if found.trusted else ' (warned)'}")
        print(f"| {name} | {result.rarest:.0e} | {', '.join(ratios)} |", flush=True)


def timed(_):
    prior = normals(10)
    for name, model in [
        ("Linear", lambda X: X @ MIXING),
        ("Curved", ten),
        ("Curved, Gaussian process of 100 runs", fitted(ten, prior, 100, 0)),
    ]:
        start = time.process_time()
        result = suq.calibrate(model, prior, observations=[[0.5, 0, 1]], noise=0.05, random_state=0)
        print(
            f"| {name} | {time.process_time() - start:.1f} s | {result.n_evaluations:,} rows "
            f"| {result.effective_sample_size.min():,.0f} effective | rarest {result.rarest:.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    parts = {"ranks": ranks, "tails": tails, "time": timed}
    for part in sys.argv[1:2] or parts:
        parts[part](int(sys.argv[2]) if len(sys.argv) > 2 else 150)

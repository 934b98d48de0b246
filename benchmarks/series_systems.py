"""`failure_probability` on series systems, which have a failure region for each member.

Usage: python benchmarks/series_systems.py [SEEDS] [PATTERN]

Each system is stated as a threshold on its worst member, and as `where=` on all members. The
reference probabilities are closed forms or one-dimensional integrals.
"""

import re
import sys
import time
from itertools import product

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import ndtr

import surrogate_uq as suq

NORMAL = suq.normal(mean=0, std=1)
TARGET = 0.05


def independent(k):
    """Gives the inputs, the members' outputs, and the chance that any output passes a limit."""
    return [NORMAL] * k, lambda X: X, lambda limit: 1 - ndtr(limit) ** k


def rotated(k):
    rotation = stats.ortho_group.rvs(k, random_state=0)
    return [NORMAL] * k, lambda X: X @ rotation, independent(k)[2]


def shared_load(k):
    """A common load over each member's own strength and area, all lognormal."""
    z = np.linspace(-10, 10, 4001)

    def probability(limit):
        member = ndtr((0.08 * z - np.log(limit)) / np.hypot(0.12, 0.08))
        return (1 - (1 - member) ** k) @ stats.norm.pdf(z) * (z[1] - z[0])

    inputs = [stats.lognorm(0.08)] + [stats.lognorm(0.12)] * k + [stats.lognorm(0.08)] * k
    return inputs, lambda X: X[:, :1] / (X[:, 1 : k + 1] * X[:, k + 1 :]), probability


def two_sided(k):
    return [NORMAL] * k, abs, lambda limit: 1 - (1 - 2 * ndtr(-limit)) ** k


def unlike(k):
    """Skewed members of different sizes, whose probabilities span several decades."""
    sizes = np.linspace(0.6, 1, k)

    def probability(limit):
        return 1 - stats.gumbel_r.cdf(limit / sizes).prod()

    return [stats.gumbel_r()] * k, lambda X: X * sizes, probability


def redundant(k):
    """Each member is a parallel pair, so each region is a corner."""

    def outputs(X):
        return np.minimum(X[:, :k], X[:, k:])

    return [NORMAL] * 2 * k, outputs, lambda limit: 1 - (1 - ndtr(-limit) ** 2) ** k


def curved(k):
    """Each member is a sum of two exponential inputs, so each region is concave."""

    def probability(limit):
        return 1 - stats.gamma.cdf(limit, 2) ** k

    return [stats.expon()] * 2 * k, lambda X: X[:, :k] + X[:, k:], probability


TUNED = [(independent, 10), (independent, 30), (independent, 60), (rotated, 30), (shared_load, 30)]
HELD_OUT = [(shared_load, 60), (two_sided, 20), (unlike, 40), (redundant, 15), (curved, 20)]


def trials(system, k, truth, form, seeds):
    distributions, outputs, probability = system(k)
    inputs = {f"x{j}": each for j, each in enumerate(distributions)}
    limit = brentq(lambda limit: probability(limit) - truth, 0.5, 40)
    model, event = {
        "worst": (lambda X: outputs(X).max(1), {"above": limit}),
        "where": (outputs, {"where": lambda Y: np.greater(Y, limit).any(1)}),
    }[form]
    return [suq.failure_probability(model, inputs, **event, random_state=s) for s in range(seeds)]


def main(seeds: int, pattern: str) -> bool:
    print(f"{'system':27} half-width  RMS error    bias  covered  evaluations  seconds")
    worst = 0.0
    for (system, k), truth, form in product(TUNED + HELD_OUT, (1e-3, 1e-6), ("worst", "where")):
        if not re.search(pattern, name := f"{system.__name__} {k} {truth:.0e} {form}"):
            continue
        start = time.process_time()
        results = trials(system, k, truth, form, seeds)
        seconds, found = (time.process_time() - start) / seeds, suq.Estimate.join(results)
        half_width, errors = np.mean(found.high - found.low) / 2 / truth, found.value / truth - 1
        error = np.sqrt(np.mean(errors**2))
        covered = np.sum((found.low <= truth) & (truth <= found.high))
        evaluations = np.mean([result.n_evaluations for result in results])
        print(
            f"{name:27} {half_width:10.1%} {error:10.1%} {errors.mean():+7.1%} "
            f"{covered:5}/{seeds:<2} {evaluations:12,.0f} {seconds:8.2f}",
            flush=True,
        )
        worst = max(worst, half_width, error)
    print(f"The largest half-width or RMS error is {worst:.1%}; the target is {TARGET:.0%}.")
    return worst <= TARGET


if __name__ == "__main__":
    seeds, pattern = int(sys.argv[1]) if sys.argv[1:] else 10, "".join(sys.argv[2:3])
    sys.exit(0 if main(seeds, pattern) else 1)

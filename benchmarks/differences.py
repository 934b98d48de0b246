"""How often the intervals of `difference` and `given` hold the truth.

    python benchmarks/differences.py [SEEDS [SURROGATE [NAME ...]]]

The problems and SURROGATE are those of `design_questions.py`, on 10 runs an input. Each has two
changes: its design variable grows by a twentieth of its range, and one input's distribution
changes a little. `given` is the mean of the worst tenth of the outputs, whose threshold is the
truth's. The `ignition` study needs `pip install cantera`.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from design_questions import PROBLEMS, REAL, N, between, fitted, lognormal
from scipy.stats import qmc

import surrogate_uq as suq

SUPPLIERS = {
    "shaft": {"x0": lognormal(305, 0.07)},
    "beam": {"x0": N(4e4, 1800)},
    "column": {"x3": lognormal(10, 0.25)},
    "oscillator": {"x3": N(1, 0.18)},
    "borehole": {"x2": between(1000, 1110)},
    "ignition": {"x2": lognormal(1.05, 0.15)},
}


def outputs(problem, inputs):
    unit = qmc.Sobol(len(inputs), rng=0).random(problem.points) + 2.0**-31
    return problem(inputs.from_unit(unit))


def true_difference(problem, inputs, other):
    """By brute force; of a small probability, by importance sampling of the true function."""
    statistic = problem.statistic
    if isinstance(statistic, suq.Probability):
        return suq.difference(
            problem, inputs, other, statistic, n_samples=2**18, random_state=0
        ).value

    def figure(y):
        if isinstance(statistic, suq.ExpectedShortfall):
            return y[y > np.quantile(y, statistic.p)].mean()
        return y.mean() if isinstance(statistic, suq.Mean) else np.quantile(y, statistic.p)

    return figure(outputs(problem, other)) - figure(outputs(problem, inputs))


def coverage(seeds=20, surrogate="gp", *names):
    problems = {**PROBLEMS, "ignition": replace(REAL, statistic=suq.Mean(), points=2048)}
    for name in names or problems:
        problem = problems[name]
        t = problem.crossing if problem.level else np.mean(problem.span)
        inputs = problem.inputs(t)
        others = {
            "design": problem.inputs(t + np.ptp(problem.span) / 20),
            "supplier": inputs | SUPPLIERS[name],
        }
        truths = {kind: true_difference(problem, inputs, other) for kind, other in others.items()}
        y, low = outputs(problem, inputs), isinstance(problem.statistic, suq.Probability)
        limit = np.quantile(y, 0.1 if low else 0.9)
        event = {"below" if low else "above": limit}
        truths["given"] = y[y < limit if low else y > limit].mean()
        held, widths = {kind: [] for kind in truths}, {kind: [] for kind in others}
        for seed in range(int(seeds)):
            model, found = fitted(problem, surrogate, seed), {}
            for kind, other in others.items():
                one = suq.difference(model, inputs, other, problem.statistic, random_state=seed)
                narrower = min(side.high - side.low for side in (one.before, one.after))
                found[kind] = one
                widths[kind].append((one.high - one.low) / narrower)
            try:
                found["given"] = (
                    suq.propagate(model, inputs, random_state=seed).given(**event).mean()
                )
            except ValueError:  # the prediction never reaches the event: a miss
                found["given"] = suq.Estimate(*[np.nan] * 5)
            for kind, one in found.items():
                held[kind].append(one.low <= truths[kind] <= one.high)
        words = [f"{kind} {sum(hits)}/{len(hits)}" for kind, hits in held.items()]
        ratios = [f"{np.median(each):.2f}" for each in widths.values()]
        print(
            f"{name:11} {', '.join(words)}; width over the narrower side's {' and '.join(ratios)}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    coverage(*sys.argv[1:])

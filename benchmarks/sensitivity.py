"""Sobol indices: how often the intervals hold the truth, and speed and accuracy beside peers.

Usage: python benchmarks/sensitivity.py [coverage | tails | peers] [trials]
"""

import sys
import warnings

import numpy as np
import openturns as ot
import pandas as pd
from SALib.analyze import sobol as salib_analyze
from SALib.sample import sobol as salib_sample
from scipy import integrate, stats
from scoreboard.peers import openturns_law
from scoreboard.problems import Problem, holds, inputs_of
from scoreboard.timing import timed

import surrogate_uq as suq


class Case(Problem):
    """`truth` holds the first-order indices, then the total ones."""

    def __init__(self, name, closed_form=None):
        super().__init__(name)
        self.joint, self.d = openturns_law(self.laws), len(self.laws)
        if closed_form:
            self.truth = closed_form(self.function.parameters)
        else:
            self.truth = ours_sampled(self, 18 * 2**20, 99)


def both(result):
    return suq.Estimate.join([result.first, result.total], np.concatenate)


def ishigami(parameters):
    a, b = parameters["a"], parameters["b"]
    one, two, pair = (1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 8 * b**2 * np.pi**8 / 225
    return np.array([one, two, 0, one + pair, two, pair]) / (one + two + pair)


def sobol_g(parameters):
    parts = 1 / (3 * (1 + parameters["aa"]) ** 2)
    product = np.prod(1 + parts)
    return np.r_[parts, parts * product / (1 + parts)] / (product - 1)


def problems():
    yield "Ishigami", Case("Ishigami", ishigami)
    yield "Borehole", Case("Borehole")
    yield "Sobol-G", Case("SobolG:6", sobol_g)


def coverage(trials, family=suq.AutoSurrogate):
    rows = []
    for name, problem in problems():
        for n in problem.budgets():
            for seed in range(trials):
                model = family(problem.inputs, random_state=seed).fit(*problem.runs(n, seed))
                found = both(suq.sobol_indices(model, problem.inputs, random_state=seed))
                held = holds(found, problem.truth)
                figures = {
                    "first covered": held[: problem.d].mean(),
                    "total covered": held[problem.d :].mean(),
                    "mean width": np.mean(found.high - found.low),
                    "largest error": abs(found.value - problem.truth).max(),
                }
                rows.append({"problem": name, "runs": n, **figures})
    table = pd.DataFrame(rows).groupby(["problem", "runs"], sort=False).mean()
    print(f"95% intervals of {family.__name__}, {trials} designs each")
    print(table.to_string(float_format="{:.3g}".format))
    print(f"All indices: {table.iloc[:, :2].to_numpy().mean():.1%} covered\n")


def of_product(laws, powers):
    """The function, laws and true indices of a product of powers."""
    means, squares = (
        np.array([law.expect(lambda x, a=k * a: x**a) for law, a in zip(laws, powers)])
        for k in (1, 2)
    )
    ratios = squares / means**2
    truth = np.r_[ratios - 1, (ratios - 1) * ratios.prod() / ratios] / (ratios.prod() - 1)
    return lambda X: (X ** np.array(powers)).prod(1), lambda seed: inputs_of(laws), {}, truth


def of_plane(weights, p=None, measurements=None):
    """Those of a sum of normal inputs, or of its tail of probability `p` (Plackett 1954)."""
    weights, beta = np.array(weights) / np.linalg.norm(weights), p and stats.norm.isf(p)

    def closed(share):
        if p is None:
            return share
        joint = integrate.quad(lambda t: np.exp(-(beta**2) / (1 + np.sin(t))), 0, np.arcsin(share))
        return joint[0] / (2 * np.pi * p * (1 - p))

    def inputs(seed):
        if measurements is None:
            return inputs_of([stats.norm()] * len(weights))
        values = np.random.default_rng(seed).standard_normal((len(weights), measurements))
        return inputs_of(map(suq.observed, values))

    truth = [closed(w**2) for w in weights] + [1 - closed(1 - w**2) for w in weights]
    return lambda X: X @ weights, inputs, {"above": beta}, np.array(truth)


def tails(trials):
    """Exact functions that are skewed, rare events, and inputs known from measurements."""
    lognormal, rows = stats.lognorm, []
    for name, (function, inputs, event, truth) in {
        "u³ / v²": of_product([lognormal(0.35), stats.uniform(0.05, 0.6)], [3, -2]),
        "lognormal, log-deviation 2": of_product([*map(lognormal, [1.7, 1, 0.3])], [1, 1, 1]),
        "lognormal, 20 inputs": of_product([*map(lognormal, [0.8, 0.5] + [0.2] * 18)], [1] * 20),
        "event of 1e-3": of_plane([3, 2, 1, 0.2], 1e-3),
        "event of 1e-8": of_plane([3, 2, 1, 0.2], 1e-8),
        "event of 1e-4, 20 inputs": of_plane([1] * 20, 1e-4),
        "25 measurements an input": of_plane([2, 1.5, 1], measurements=25),
    }.items():
        for seed in range(trials):
            options = {"n_samples": 2**17, "random_state": seed, **event}
            found = both(suq.sobol_indices(function, inputs(seed), **options))
            rows.append((name, holds(found, truth).mean(), np.mean(found.high - found.low)))
    table = pd.DataFrame(rows, columns=["problem", "covered", "mean width"])
    table = table.groupby("problem", sort=False).mean().to_string(float_format="{:.3g}".format)
    print(f"95% intervals from 131,072 rows, {trials} trials each\n{table}\n")


def ours_sampled(problem, rows, seed):
    found = suq.sobol_indices(problem.function, problem.inputs, n_samples=rows, random_state=seed)
    return both(found).value


def salib_sampled(problem, rows, seed):
    cube = {"num_vars": problem.d, "names": problem.inputs.names, "bounds": [[0, 1]] * problem.d}
    unit = salib_sample.sample(cube, rows // (2 * problem.d + 2), seed=seed)
    found = salib_analyze.analyze(cube, problem.function(problem.inputs.from_unit(unit)), seed=seed)
    return np.r_[found["S1"], found["ST"]]


def openturns_sampled(problem, rows, seed):
    ot.RandomGenerator.SetSeed(seed)
    size = rows // (problem.d + 2)
    points = ot.LowDiscrepancyExperiment(ot.SobolSequence(), problem.joint, size)
    points.setRandomize(True)
    X = ot.SobolIndicesExperiment(points).generate()
    y = problem.function(np.array(X))
    found = ot.MartinezSensitivityAlgorithm(X, (y - y.mean())[:, None], size)
    return np.r_[found.getFirstOrderIndices(), found.getTotalOrderIndices()]


def ours_fitted(problem, runs, seed):
    model = suq.AutoSurrogate(problem.inputs, random_state=seed).fit(*problem.runs(runs, seed))
    return both(suq.sobol_indices(model, problem.inputs, random_state=seed)).value


def openturns_fitted(problem, runs, seed):
    """Sparse chaos by least angle regression, of the degree that suits the truth best."""
    X, y = problem.runs(runs, seed)
    marginals = [problem.joint.getMarginal(j) for j in range(problem.d)]
    basis = ot.OrthogonalProductPolynomialFactory(marginals)
    sparse = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    found = []
    for degree in (2, 4) if problem.d > 3 else (4, 7, 10):
        terms = ot.FixedStrategy(
            basis, basis.getEnumerateFunction().getStrataCumulatedCardinal(degree)
        )
        fit = ot.FunctionalChaosAlgorithm(
            X, y[:, None], problem.joint, terms, ot.LeastSquaresStrategy(sparse)
        )
        fit.run()
        indices = ot.FunctionalChaosSobolIndices(fit.getResult())
        kinds = indices.getSobolIndex, indices.getSobolTotalIndex
        found.append([kind(j) for kind in kinds for j in range(problem.d)])
    return min(found, key=lambda values: abs(values - problem.truth).max())


def peers(trials):
    rows = []
    for name, problem in problems():
        sampled, fitted = 2**13 * (2 * problem.d + 2), problem.budgets()[1]
        for method, size in (
            *((method, sampled) for method in (ours_sampled, salib_sampled, openturns_sampled)),
            *((method, fitted) for method in (ours_fitted, openturns_fitted)),
        ):
            for seed in range(1, trials + 1):
                found, seconds = timed(method, problem, size, seed)
                error = abs(found - problem.truth).max()
                rows.append((name, method.__name__, size, error, seconds))
    table = pd.DataFrame(rows, columns=["problem", "method", "runs", "largest error", "seconds"])
    table = table.groupby(["problem", "method", "runs"], sort=False).median()
    print(f"Medians of {trials} trials\n{table.to_string(float_format='{:.2g}'.format)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    ot.Log.Show(ot.Log.NONE)
    part, trials = [*sys.argv[1:], None, None][:2]
    for run, usual in ((coverage, 5), (tails, 20), (peers, 3)):
        if part in (None, run.__name__):
            run(int(trials or usual))

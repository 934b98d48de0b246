"""`refine` at 1% against growing a Sobol design, and the time to choose a point.

Usage: python benchmarks/refinement.py [SEEDS [PROBLEM...]]

The Sobol design is counted twice: until the half-width meets the tolerance and a fit without the
latest runs agrees, and until it also passes the check for unseen regions, which is the whole of
`refine`'s rule. Neither grows beyond 300 runs. A seed takes several minutes.
"""

import sys
import warnings

import numpy as np
from scoreboard.problems import Problem, holds
from scoreboard.timing import seconds, timed

import surrogate_uq as suq
from surrogate_uq.studies.refinement.campaign import Campaign
from surrogate_uq.studies.refinement.exploration.probes import probing_runs
from surrogate_uq.studies.refinement.sites import Sites
from surrogate_uq.studies.refinement.stopping import settled
from surrogate_uq.studies.refinement.study import AdaptiveStudy, first_size
from surrogate_uq.studies.refinement.targets import goals_of

TARGETS = (suq.Mean(), suq.Std(), suq.Quantile(0.99))
RTOL, MOST = 0.01, 300


def by_sobol(problem, seed):
    """For each target, the runs and estimate at the tolerance, and the runs by the whole rule."""
    inputs, found = problem.inputs, {}
    X = suq.design(inputs, MOST, method="sobol", random_state=seed)
    campaign, n = Campaign(problem.function, inputs, None), first_size(inputs, len(inputs))
    while len(found) < len(TARGETS):
        campaign.run(X[len(campaign) : n])
        study = AdaptiveStudy(campaign, None, suq.AutoSurrogate(), seed)
        stage = study.stage(study.fits(), RTOL, 0.0, last=False, batch=1)
        estimator, rng = stage.fits.plain, np.random.default_rng([seed, n])
        for goal in goals_of([t for t in TARGETS if t not in found], None, RTOL):
            if estimator.evaluate(goal, rng).reducible_ratio <= 1.1 or n == MOST:
                target = estimator.evaluate_precisely(goal, rng)
                if n == MOST or (target.ratio <= 1 and settled([target], stage)):
                    found[goal.statistic] = n, target.estimate, searched(target, campaign, X)
        n = min(n + max(int(0.06 * n), 1), MOST)
    return [found[target] for target in TARGETS]


def searched(target, campaign, X):
    """How many of the rows `X` it takes until no exploration run is pending."""
    for n in range(len(campaign), MOST, 4):
        if not len(probing_runs([target], Sites(campaign.space, X[:n], np.zeros(n, dtype=bool)))):
            return n
    return MOST


def by_refining(problem, seed):
    options = {"rtol": RTOL, "max_runs": MOST, "random_state": seed}
    results = [
        suq.refine(problem.function, problem.inputs, target=target, **options) for target in TARGETS
    ]
    return [(result.new_runs, result.estimate, result.new_runs) for result in results]


def compare(names, seeds):
    ratios, covered = [], []
    for name in names:
        problem = Problem(name)
        y = np.concatenate([problem.reference(18, seed)[1] for seed in range(8)])
        truths = y.mean(), y.std(), np.quantile(y, 0.99)
        trials = [[way(problem, seed) for seed in range(seeds)] for way in (by_refining, by_sobol)]
        runs = np.median([[[(n, whole) for n, _, whole in t] for t in way] for way in trials], 1)
        found = [[suq.Estimate.join([e for _, e, _ in t]) for t in way] for way in trials]
        hits = np.array([[holds(each, np.array(truths)) for each in way] for way in found])
        for k, target in enumerate(TARGETS):
            print(
                f"{name:9} {target.label:5} refine {runs[0, k, 0]:4.0f} runs, covered "
                f"{hits[0, :, k].sum()}/{seeds}; Sobol {runs[1, k, 0]:4.0f}, covered "
                f"{hits[1, :, k].sum()}/{seeds}; by the whole rule {runs[1, k, 1]:4.0f}",
                flush=True,
            )
        ratios.append(runs[0] / runs[1])
        covered.append(hits[0])
    for target, (bare, whole) in zip(TARGETS, np.exp(np.log(ratios).mean(0))):
        print(
            f"{target.label}: {bare:.2f} of the Sobol design's runs, {whole:.2f} by the whole rule"
        )
    print(f"The truth lies in {np.mean(covered):.0%} of refine's final intervals.")


def choosing_time():
    problem = Problem("WingWeight")
    inputs, (X, y) = problem.inputs, problem.runs(100, 0)
    model, fitting = timed(suq.AutoSurrogate(inputs, random_state=0).fit, X, y)
    print(f"Fitting 100 runs of {len(inputs)} inputs: {fitting:.2f} s")
    for target in (*TARGETS, suq.Probability(above=float(y.max()))):
        choosing = seconds(suq.suggest, model, inputs, 1, target=target, random_state=0)
        print(f"Choosing a point for {target.label}: {choosing:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    compare(sys.argv[2:] or ["Borehole", "Piston", "Ishigami"], int((sys.argv[1:] or [1])[0]))
    choosing_time()

"""Coverage and width of `include_noise=True` intervals on random simulators.

    python benchmarks/random_simulators.py [--only NAME ...] [--seeds 20] [--family auto]

Each trial fits 400 runs, by default 40 points with 10 repeats each. `--repeats 1` gives 400
distinct points. The truth is from 400,000 runs of the simulator. The figures are the mean, the
standard deviation, the 5%, 50% and 95% quantiles, and the probability beyond the true 99% quantile.
Widths are in standard deviations of the output, and that of the probability is relative.
"""

import argparse
import time
import warnings

import numpy as np

import surrogate_uq as suq


def unit(d):
    return suq.Inputs({f"x{j}": suq.uniform(low=0, high=1) for j in range(d)})


def epidemic(X, rng, people=300):
    """The final size of a chain-binomial epidemic, which fizzles out or takes off."""
    healthy, sick = np.full(len(X), people), np.ones(len(X), dtype=int)
    rate = (1.3 + 2 * X[:, 0]) * (1 - 0.3 * X[:, 1]) / people
    while sick.any():
        sick = rng.binomial(healthy, -np.expm1(-rate * sick))
        healthy = healthy - sick
    return people - healthy


def queue(X, rng, customers=60):
    """The longest wait at a single server with lognormal service times."""
    wait = longest = np.zeros(len(X))
    for _ in range(customers):
        service = (0.3 + 0.6 * X[:, 0]) * rng.lognormal(0, 0.2 + 0.6 * X[:, 1])
        wait = np.maximum(0, wait + service - rng.exponential(1.2, len(X)))
        longest = np.maximum(longest, wait)
    return longest


def transport(X, rng, particles=12):
    """A Monte Carlo tally of the weight that crosses a slab, with implicit capture. Often 0."""
    owner = np.repeat(np.arange(len(X)), particles)
    depth, cosine, weight = np.zeros(len(owner)), np.ones(len(owner)), np.ones(len(owner))
    tally = np.zeros(len(X))
    while len(owner):
        depth = depth + cosine * rng.exponential(size=len(owner))
        through = depth > 2 + 5 * X[owner, 0]
        tally += np.bincount(owner[through], weight[through], len(X))
        weight = weight * (0.7 + 0.25 * X[owner, 1])
        alive = ~through & (depth > 0) & (weight > 1e-3)
        owner, depth, weight = owner[alive], depth[alive], weight[alive]
        cosine = rng.uniform(-1, 1, len(owner))
    return tally / particles


def smooth(X):
    return 2 * np.sin(4 * X[:, 0]) + X[:, 1]


PROBLEMS = {
    "normal": (2, lambda X, rng: smooth(X) + rng.normal(0, 0.7, len(X)), None),
    "uneven": (5, lambda X, rng: smooth(X) + rng.normal(0, 0.1 + 1.5 * X[:, 4] ** 2), None),
    "heavy": (2, lambda X, rng: smooth(X) + 0.6 * rng.standard_t(5, len(X)), None),
    "modes": (2, lambda X, rng: rng.normal(X[:, 1] + 4 * rng.binomial(1, X[:, 0]), 0.3), None),
    "counts": (3, lambda X, rng: rng.poisson(np.exp(3 * X[:, 0] * X[:, 1] - X[:, 2])), None),
    "share": (2, lambda X, rng: rng.beta(0.7 + 6 * X[:, 0], 0.7 + 2 * X[:, 1]), (0, 1)),
    "epidemic": (2, epidemic, None),
    "queue": (2, queue, None),
    "transport": (2, transport, None),
}
FAMILIES = {
    "auto": suq.AutoSurrogate,
    "gaussian": suq.GaussianProcessSurrogate,
    "chaos": suq.PolynomialChaosSurrogate,
    "mlp": suq.MLPSurrogate,
}


def truth(name, blocks=8, runs=50_000):
    """The threshold of the probability, the figures, and their standard errors."""
    (d, simulator, _), rng = PROBLEMS[name], np.random.default_rng(12345)
    Y = np.array([simulator(rng.random((runs, d)), rng) for _ in range(blocks)], dtype=float)
    limit = float(np.quantile(Y, 0.99))
    quantiles = np.quantile(Y, [0.05, 0.5, 0.95], axis=1)
    each = np.array([Y.mean(1), Y.std(1), *quantiles, (limit < Y).mean(1)])
    return limit, each.mean(1), each.std(1, ddof=1) / np.sqrt(blocks)


def trial(name, limit, seed, options):
    """The intervals `(figures, 2)`, and whether they are trusted."""
    (d, simulator, bounds), rng = PROBLEMS[name], np.random.default_rng(seed)
    inputs = unit(d)
    X = suq.design(inputs, options.runs // options.repeats, random_state=seed)
    X = X.repeat(options.repeats, axis=0)
    model = FAMILIES[options.family](inputs, bounds=bounds, noise=options.noise, random_state=seed)
    model.fit(X, simulator(X, rng))
    result = suq.propagate(model, inputs, include_noise=True, n_samples=2**15, random_state=seed)
    found = [result.mean(), result.std(), *map(result.quantile, (0.05, 0.5, 0.95))]
    found.append(result.probability(above=limit))
    if options.verbose:
        print(model.validation_.noise_laws, *found, *result.warnings, sep="\n  ")
    return [(each.low, each.high) for each in found], result.trusted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--family", choices=FAMILIES, default="auto")
    parser.add_argument("--noise", choices=("auto", "random"), default="auto")
    parser.add_argument("--verbose", action="store_true")
    for option, default in ("seeds", 20), ("first-seed", 0), ("runs", 400), ("repeats", 10):
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    warnings.simplefilter("ignore", suq.TrustWarning)
    seeds, everything = range(options.first_seed, options.first_seed + options.seeds), []
    for name in options.only:
        (limit, true, error), start = truth(name), time.process_time()
        if options.verbose:
            print("truth", true.round(4))
        ends, trusted = map(np.array, zip(*(trial(name, limit, seed, options) for seed in seeds)))
        held = (ends[..., 0] - 2 * error <= true) & (true <= ends[..., 1] + 2 * error)
        widths = np.median(np.ptp(ends, axis=2), axis=0) / np.r_[[true[1]] * 5, true[5]]
        everything.append(held)
        print(
            f"{name:10} trusted {trusted.mean():.2f}  held",
            *(f"{share:.2f}" for share in held.mean(0)),
            " width",
            *(f"{width:.2f}" for width in widths),
            f" {(time.process_time() - start) / len(seeds):.1f} s a trial",
            flush=True,
        )
    print(f"{np.mean(everything):.3f} of {np.size(everything)} intervals hold")


if __name__ == "__main__":
    main()

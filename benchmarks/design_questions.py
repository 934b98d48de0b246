"""`sweep`, `solve` and `Crossing` against the truth.

    python benchmarks/design_questions.py cost
    python benchmarks/design_questions.py coverage [SEEDS [SURROGATE [NAME ...]]]
    python benchmarks/design_questions.py crossing [SEEDS [SURROGATE [NAME ...]]]
    python benchmarks/design_questions.py bisection [SEEDS [SURROGATE [NAME ...]]]

SURROGATE is `auto`, `gp` or `plain` (a process without transforms). The `ignition` study of
`coverage` needs `pip install cantera`. Times are processor seconds.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.stats import qmc

import surrogate_uq as suq

SURROGATES = {
    "auto": suq.AutoSurrogate,
    "gp": suq.GaussianProcessSurrogate,
    "plain": partial(suq.GaussianProcessSurrogate, transforms=False),
}


@dataclass
class Problem:
    """The first input is swept. Without an `exact` curve, the truth is a Sobol sample."""

    function: Callable
    span: tuple
    laws: list
    statistic: suq.Statistic
    level: float | None
    exact: Callable | None = None
    points: int = 2**20

    def __call__(self, X):
        return self.function(*X.T)

    def inputs(self, first=None):
        laws = {f"x{j}": law for j, law in enumerate(self.laws)}
        return suq.Inputs({"t": suq.Interval(*self.span) if first is None else first, **laws})

    @cached_property
    def sample(self):
        unit = qmc.Sobol(len(self.laws), rng=0).random(self.points) + 2.0**-31
        return [law.ppf(u) for law, u in zip(self.laws, unit.T)]

    def truth(self, t):
        if self.exact:
            return self.exact(t)
        y = self.function(t, *self.sample)
        if isinstance(self.statistic, suq.Probability):
            return np.mean(self.statistic.holds(y))
        if isinstance(self.statistic, suq.ExpectedShortfall):
            return y[y > np.quantile(y, self.statistic.p)].mean()
        return np.quantile(y, self.statistic.p)

    @cached_property
    def crossing(self):
        return brentq(lambda t: self.truth(t) - self.level, *self.span, rtol=1e-5)


def lognormal(median, sigma):
    return stats.lognorm(sigma, scale=median)


def between(low, high):
    return stats.uniform(low, high - low)


def shaft(diameter, strength, moment):
    return strength - 32 * moment / (np.pi * diameter**3)


def shaft_fails(diameter):
    z = np.linspace(-9, 9, 2001)
    strength = 300 * np.exp(0.08 * z)
    passed = stats.gumbel_r(4e5, 6e4).sf(strength * np.pi * diameter**3 / 32)
    return np.average(passed, weights=stats.norm.pdf(z))


def beam(thickness, strength, sideways, down):
    return strength - 200 * down / thickness**2 - 600 * sideways / (9 * thickness)


def beam_fails(t):
    spread = np.sqrt(2000**2 + (2e4 / t**2) ** 2 + (6e4 / (9 * t)) ** 2)
    return stats.norm.sf(beam(t, 4e4, 500, 1000) / spread)


def oscillator(spring, mass, second, limit, force, duration):
    stiffness = spring + second
    return 3 * limit - abs(2 * force / stiffness * np.sin(np.sqrt(stiffness / mass) * duration / 2))


def column(side, modulus, length, load, offset):
    """The stress by the secant formula."""
    angle = length / 2 * np.sqrt(12 * load / (modulus * side**4))
    return load / side**2 * (1 + 6 * offset / side / np.cos(angle))


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


@cache
def hydrogen():
    import cantera

    return cantera.Solution("h2o2.yaml")


@np.vectorize
def ignition(temperature, pressure, equivalence, *factors):
    """Cantera: the delay in ms of hydrogen in air, across the second explosion limit."""
    import cantera

    gas = hydrogen()
    for reaction, factor in zip((10, 5, 8, 2, 16), factors):
        gas.set_multiplier(factor, reaction)
    gas.TP = temperature, pressure * 1e5
    gas.set_equivalence_ratio(equivalence, "H2", "O2:1, N2:3.76")
    reactor = cantera.IdealGasConstPressureReactor(gas, clone=False)
    network, times, heats = cantera.ReactorNet([reactor]), [0.0], [temperature]
    network.rtol = 1e-7
    while heats[-1] < temperature + 400:
        times.append(network.step())
        heats.append(reactor.T)
    return 1e3 * np.interp(temperature + 400, heats[-2:], times[-2:])


N, FAILS = stats.norm, suq.Probability(below=0)
PROBLEMS = {
    "shaft": Problem(
        shaft, (25, 45), [lognormal(300, 0.08), stats.gumbel_r(4e5, 6e4)], FAILS, 1e-6, shaft_fails
    ),
    "beam": Problem(
        beam, (2.2, 4), [N(4e4, 2000), N(500, 100), N(1000, 100)], FAILS, 1e-4, beam_fails
    ),
    "column": Problem(
        column, (50, 90),
        [lognormal(2e5, 0.05), N(2000, 20), lognormal(1e5, 0.15), lognormal(10, 0.3)],
        suq.ExpectedShortfall(0.95), 80,
    ),
    "oscillator": Problem(
        oscillator, (0.5, 3), [N(1, 0.05), N(0.1, 0.01), N(0.5, 0.05), N(1, 0.2), N(1, 0.2)],
        FAILS, 5e-3, points=2**21,
    ),
    "borehole": Problem(
        borehole, (0.05, 0.15),
        [lognormal(2230, 0.5), between(63070, 115600), between(990, 1110), between(63.1, 116),
         between(700, 820), between(1120, 1680), between(9855, 12045)],
        suq.Quantile(0.05), 60,
    ),
}  # fmt: skip
REAL = Problem(
    ignition, (950, 1150), [between(1, 6), between(0.4, 1.6), *[lognormal(1, 0.2)] * 5],
    suq.Quantile(0.5), None, points=1024,
)  # fmt: skip


def clocked(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def fitted(problem, surrogate, seed, n=None):
    inputs = problem.inputs()
    widen = 2 if isinstance(problem.statistic, suq.Probability) else 1
    X = suq.design(inputs, n or 10 * len(inputs), widen=widen, random_state=seed)
    return SURROGATES[surrogate](inputs, random_state=seed).fit(X, problem(X))


def cost():
    """The whole curve against one `propagate` of the same statistic."""
    for name, problem in PROBLEMS.items():
        model, (low, high) = fitted(problem, "auto", 0, 100), problem.span
        even = problem.inputs(between(low, high))
        one = min(
            clocked(lambda: problem.statistic(suq.propagate(model, even)))[1]  # noqa: B023
            for _ in range(2)
        )
        curve, whole = clocked(suq.sweep, model, problem.inputs(), problem.statistic, over="t")
        solved = clocked(curve.solve, problem.level)[1]
        print(
            f"{name:11} propagate {one:.2f} s, sweep {whole:.2f} s ({whole / one:.1f} times) "
            f"at {len(curve.values)} values, solve {solved:.2f} s"
        )


def coverage(seeds=10, surrogate="gp", *names):
    """On 10 runs an input: the band at five values, and `solve` at the problem's level."""
    problems = {**PROBLEMS, "ignition": REAL}
    for name in names or problems:
        problem = problems[name]
        values = np.interp([0.1, 0.3, 0.5, 0.7, 0.9], [0, 1], problem.span)
        truths = np.array([problem.truth(t) for t in values])
        level, place = (
            (problem.level, problem.crossing) if problem.level else (truths[2], values[2])
        )
        # A counted probability is no truth where it rests on few points.
        judged = truths >= (1e-7 if problem.exact else 1e-4)
        band, held, widths = [], [], []
        for seed in range(int(seeds)):
            model = fitted(problem, surrogate, seed)
            curve = suq.sweep(
                model, problem.inputs(), problem.statistic, over="t", random_state=seed
            )
            at = curve.at(values[judged])
            band.extend((at.low <= truths[judged]) & (truths[judged] <= at.high))
            try:
                found = curve.solve(level)
            except ValueError:  # no one crossing: a miss
                found = suq.Estimate(*[np.nan] * 5)
            held.append(found.low <= place <= found.high)
            widths.append((found.high - found.low) / 2 / place)
        print(
            f"{name:11} band {sum(band)}/{len(band)}, solve {sum(held)}/{len(held)} "
            f"({np.isnan(widths).sum()} refused), median half-width {np.nanmedian(widths):.2%}",
            flush=True,
        )


def crossing(seeds=5, surrogate="auto", *names):
    """`refine` to 1% of the swept input."""
    for name in names or PROBLEMS:
        problem, words = PROBLEMS[name], []
        target = suq.Crossing(problem.statistic, over="t", level=problem.level)
        for seed in range(int(seeds)):
            options = {"surrogate": SURROGATES[surrogate](), "max_runs": 100, "random_state": seed}
            result, seconds = clocked(
                suq.refine, problem, problem.inputs(), target=target, **options
            )
            found = result.estimate
            marks = " open" * (not result.converged) + " warned" * (not result.trusted)
            marks += " MISSED" * (not found.low <= problem.crossing <= found.high)
            error = found.value / problem.crossing - 1
            words.append(f"{result.new_runs} runs {error:+.2%} {seconds:.0f} s{marks}")
        print(f"{name:11} {problem.crossing:.5g}:", "; ".join(words), flush=True)


def bisection(seeds=1, surrogate="auto", *names):
    """To the same 1%. Each `refine` is told the loosest tolerance that will do, from the truth."""
    for name in names or PROBLEMS:
        problem, words = PROBLEMS[name], []
        changes = [problem.truth(problem.crossing * side) - problem.level for side in (0.99, 1.01)]
        rtol = 0.5 if isinstance(problem.statistic, suq.Probability) else None
        options = {"target": problem.statistic, "rtol": rtol, "atol": min(map(abs, changes))}
        for seed in range(int(seeds)):
            (low, high), runs = problem.span, []
            while high - low > 0.01 * (high + low):
                middle = (low + high) / 2
                result = suq.refine(
                    problem, problem.inputs(middle), surrogate=SURROGATES[surrogate](),
                    max_runs=100, random_state=seed, **options,
                )  # fmt: skip
                runs.append(result.new_runs)
                before = (result.estimate.value > problem.level) == (changes[0] > 0)
                low, high = (middle, high) if before else (low, middle)
            words.append(f"{sum(runs)} runs {runs} {(low + high) / 2 / problem.crossing - 1:+.2%}")
        print(f"{name:11}", "; ".join(words), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    {job.__name__: job for job in (cost, coverage, crossing, bisection)}[sys.argv[1]](*sys.argv[2:])

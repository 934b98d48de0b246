"""`refine` at 5% on limit states beyond the scoreboard's: curved, kinked, broken and in pieces.

    python benchmarks/refined_failures.py [SEEDS [FIRST_SEED [NAME ...]]]

Those named RP are problems of TNO's black-box reliability challenge (2019). Each truth is a Sobol
sample of 2^24 points of the true function, widened in few inputs; its error is below 1%.
A seed takes about a quarter of an hour.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.stats import qmc

import surrogate_uq as suq

sys.path.insert(0, str(Path(__file__).with_name("scoreboard")))
from limit_states import N, gumbel, lognormal


def least(*margins):
    return np.minimum.reduce(margins)


def shaft(strength, diameter, force, length, torque):
    return strength - 32 / (np.pi * diameter**3) * np.hypot(force * length / 4, torque)


def false_slope(a, b):
    """The gentle slope near the medians leads away from the likeliest failure."""
    return least(
        np.where(a <= 3.5, 0.85 - 0.1 * a, 4 - a), np.where(b <= 2, 2.3 - b, 0.5 - 0.1 * b)
    )


def damped(mp, ms, kp, ks, zp, zs, capacity, intensity):
    """Der Kiureghian and De Stefano's (1991) primary and secondary oscillator."""
    wp, ws = np.sqrt(kp / mp), np.sqrt(ks / ms)
    wa, za = (wp + ws) / 2, (zp + zs) / 2
    tuning = zp * zs * (4 * za**2 + ((wp - ws) / wa) ** 2) + ms / mp * za**2
    square = np.pi * intensity / (4 * zs * ws**3) * za * zs / tuning
    return capacity - 3 * ks * np.sqrt(square * (zp * wp**3 + zs * ws**3) * wp / (4 * za * wa**4))


DAMPED = (1.5, 0.01, 1, 0.01, 0.05, 0.02, 15, 100), (0.1, 0.1, 0.2, 0.2, 0.4, 0.5, 0.1, 0.1)
STATES = {
    "RP8": (
        lambda a, b, c, d, e, f: a + 2 * b + 2 * c + d - 5 * e - 5 * f,
        [lognormal(120, 12)] * 4 + [lognormal(50, 10), lognormal(40, 8)],
    ),
    "RP14": (
        shaft,
        [stats.uniform(70, 10), stats.norm(39, 0.1), gumbel(1500, 350), stats.norm(400, 0.1),
         stats.norm(250_000, 35_000)],
    ),
    "RP25": (lambda a, b: np.maximum(a**2 - 8 * b + 16, 32 - 16 * a + b), [N] * 2),
    "RP31": (lambda a, b: 2 - b + 256 * a**4, [N] * 2),
    "RP33": (lambda a, b, c: least(3 * 3**0.5 - a - b - c, 3 - c), [N] * 3),
    "RP35": (
        lambda a, b: least(2 - b + np.exp(-0.1 * a**2) + (0.2 * a) ** 4, 4.5 - a * b), [N] * 2
    ),
    "RP57": (
        lambda a, b: least(
            np.maximum(3 - a**2 + b**3, 2 - a - 8 * b), (a + 3) ** 2 + (b + 3) ** 2 - 4
        ),
        [N] * 2,
    ),
    "RP77": (
        lambda a, b, c: np.where(c <= 5, a - b - c, c - b),
        [stats.norm(10, 0.5), N, stats.norm(4, 1)],
    ),
    "RP89": (lambda a, b: least(8 - a**2 - b, 6 - a / 5 - b), [N] * 2),
    "RP110": (false_slope, [N] * 2),
    "rastrigin": (lambda *x: 10 - sum(v**2 - 5 * np.cos(2 * np.pi * v) for v in x), [N] * 2),
    "three modes": (
        lambda a, b, c, d, e, f: least(
            3.2 - (a + b + 0.1 * c**2) / 1.5, 20 * (3.1 - (d - c) / 2**0.5), 9 - e * (2 + 0.4 * f)
        ),
        [N] * 6,
    ),
    "resonance": (
        lambda load, mass, k: 2.2 - load / np.hypot(k - 0.35 * mass, 0.1),
        [gumbel(1, 0.1), lognormal(1, 0.1), lognormal(1, 0.06)],
    ),
    "damped": (damped, [lognormal(mean, mean * share) for mean, share in zip(*DAMPED)]),
}  # fmt: skip


def drawn_system(number):
    """A series system of 2 to 4 modes, each with its own direction, distance, bend and units."""
    rng = np.random.default_rng([8, number])
    d, modes = (2, 2, 3, 4, 6)[number % 5], rng.integers(2, 5)
    axes = np.linalg.qr(rng.standard_normal((modes, d, 2))).Q
    distances = rng.uniform(2.5, 3.5) + rng.uniform(0, 0.5, modes)
    bends, units = rng.uniform(-0.15, 0.6, modes), np.exp(rng.uniform(-1, 1, modes))

    def margin(*x):
        along, across = np.einsum("mdk,d...->k...m", axes, np.array(x))
        return (units * (distances - along + bends / 2 * across**2)).min(-1)

    return margin, [N] * d


STATES |= {f"drawn{number}": drawn_system(number) for number in range(20)}


def truth(margin, laws):
    d, total = len(laws), 0.0
    widen, sobol = 1 + 2.5 / d, qmc.Sobol(d, rng=0)
    for _ in range(64):
        z = widen * N.ppf(sobol.random(2**18).clip(1e-12, 1 - 1e-12))
        weights = widen**d * np.exp((1 / widen**2 - 1) * (z**2).sum(1) / 2)
        tails = N.sf(abs(z).clip(max=8))
        x = [np.where(s > 0, law.isf(t), law.ppf(t)) for law, s, t in zip(laws, z.T, tails.T)]
        total += np.mean(weights * (margin(*x) < 0)) / 64
    return total


def main(seeds=1, first=0, *names):
    trials = []
    for name in names or STATES:
        margin, laws = STATES[name]
        true, start, words = truth(margin, laws), time.perf_counter(), []
        for seed in range(int(first), int(first) + int(seeds)):
            result = suq.refine(
                lambda X, margin=margin: margin(*X.T),
                {f"x{i}": law for i, law in enumerate(laws)},
                target=suq.Probability(below=0),
                max_runs=200,
                random_state=seed,
            )
            found = result.estimate
            error, held = found.value / true - 1, found.low <= 1.01 * true <= 1.02 * found.high
            trials.append((result.converged, held, result.converged and abs(error) > 0.15))
            marks = " open" * (not result.converged) + " MISSED" * (not held)
            words.append(f"{result.new_runs} runs {error:+.1%}{marks}")
        seconds = (time.perf_counter() - start) / int(seeds)
        print(f"{name:12} {true:.3e} {seconds:3.0f} s:", "; ".join(words), flush=True)
    converged, held, wrong = np.sum(trials, axis=0)
    print(f"Of {len(trials)}: {held} hold the truth, {converged} converged, {wrong} wrongly.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", suq.TrustWarning)
    main(*sys.argv[1:])

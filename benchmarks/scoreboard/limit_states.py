"""Published reliability problems. Failure is g(X) < 0; inputs are independent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats


class LimitState(NamedTuple):
    g: Callable
    laws: list
    probability: float
    published_runs: int | None = None  # simulator runs that AK-MCS or AK-IS needed in print


def lognormal(mean, std):
    variance = np.log1p((std / mean) ** 2)
    return stats.lognorm(np.sqrt(variance), scale=mean * np.exp(-variance / 2))


def gumbel(mean, std):
    scale = std * np.sqrt(6) / np.pi
    return stats.gumbel_r(mean - np.euler_gamma * scale, scale)


def four_branch(k):
    def g(X):
        along, across = (X[:, 0] + X[:, 1]) / np.sqrt(2), X[:, 0] - X[:, 1]
        return np.minimum(3 + 0.1 * across**2 - np.abs(along), k / np.sqrt(2) - np.abs(across))

    return g


def oscillator(X):
    mass, c1, c2, yield_point, force, duration = X.T
    omega = np.sqrt((c1 + c2) / mass)
    return 3 * yield_point - np.abs(2 * force / (mass * omega**2) * np.sin(omega * duration / 2))


def oscillator_laws(force, force_std):
    moments = [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (force, force_std), (1, 0.2)]
    return [stats.norm(*pair) for pair in moments]


def truss(X):
    """Margin on the midspan deflection of the 23-bar truss."""
    e1, e2, a1, a2, loads = X[:, 0], X[:, 1], X[:, 2], X[:, 3], X[:, 4:]
    chords = loads @ [36, 100, 140, 140, 100, 36] / (e1 * a1)
    diagonals = np.sqrt(2) * (loads @ [2, 6, 10, 10, 6, 2]) / (e2 * a2)
    return 0.12 - chords - diagonals


TRUSS_LAWS = [lognormal(m, 0.1 * m) for m in (2.1e11, 2.1e11, 2e-3, 1e-3)] + [
    gumbel(5e4, 7.5e3)
] * 6
N = stats.norm()

OPEN_SET = {
    "four_branch_6": LimitState(four_branch(6), [N] * 2, 4.4573e-3, 126),
    "four_branch_7": LimitState(four_branch(7), [N] * 2, 2.2228e-3, 96),
    "oscillator": LimitState(oscillator, oscillator_laws(1, 0.2), 2.861e-2, 58),
    "oscillator_rare": LimitState(oscillator, oscillator_laws(0.6, 0.1), 9.1e-6, 67),
    "truss": LimitState(truss, TRUSS_LAWS, 1.52e-3, 300),
    "RP28": LimitState(
        lambda X: X[:, 0] * X[:, 1] - 146.14,
        [stats.norm(78064, 11710), stats.norm(0.0104, 0.00156)],
        1.4533e-7,
    ),
    "RP53": LimitState(
        lambda X: np.sin(2.5 * X[:, 0]) + 2 - (X[:, 0] ** 2 + 4) * (X[:, 1] - 1) / 20,
        [stats.norm(1.5), stats.norm(2.5)],
        3.132e-2,
    ),
    "RP54": LimitState(lambda X: X.sum(1) - 8.951, [stats.expon()] * 20, 9.906e-4),
    "RP111": LimitState(lambda X: 12.5 - np.abs(X[:, 0] * X[:, 1]), [N] * 2, 8.035e-7),
}

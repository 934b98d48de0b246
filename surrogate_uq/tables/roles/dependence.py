"""Whether a column is a function of others, as a result is of the inputs."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.fft import dct
from scipy.stats import beta, binom, chi2, norm, rankdata, zscore

from ...core.arrays import Array

_DEGREE = 6
_MOST_TERMS = 15
_MOST_PAIRED = 20  # columns, whose products are tried
_CHANCE = 1e-4
_EVEN_BY_CHANCE = 0.01
_LOW_FREQUENCIES = 3
_FEW_LEVELS = 5
_MANY_RUNS = 100  # with which ranks show as much as values
_HIGH_R2 = 0.85  # of the variance; a correlation of 0.9 explains 0.81
_EXACT_R2 = 0.98  # below this, a few outliers can explain the R² of a fit to raw values


class Dependence(NamedTuple):
    """The `sources` predict over half of a column's variance, by cross-validation.

    `like_result` is set where correlation between inputs is an unlikely explanation.
    """

    sources: list[int]
    like_result: bool


def dependence(others: Array, column: Array) -> Dependence | None:
    """How a column follows from others.

    Parameters
    ----------
    others : array (n, d)
    column : array (n,)

    Returns
    -------
    Dependence or None
        None unless it does so beyond chance.
    """
    levels, first = np.unique(column, return_index=True)
    is_factor = len(levels) <= _FEW_LEVELS
    counts = np.array([len(np.unique(other)) for other in others.T])
    distinct = np.unique(np.c_[others, column], axis=0)[:, -1]
    if not is_factor and len(counts) > 1 and counts.max() <= _FEW_LEVELS:
        # One value at each point of a factorial design is a result, however few the runs.
        points = len(np.unique(others, axis=0))
        is_grid = points >= counts.astype(float).prod() / 2 and len(levels) > counts.max()
        if is_grid and points == len(distinct):
            return Dependence(list(range(len(counts))), True)
    is_designed = not is_factor and (is_stratified(distinct) or _alternates(column))
    if not is_factor:  # a one-at-a-time design repeats values, which is no further evidence
        others, column = others[first], levels
    n = len(column)
    if n < 7:
        return None
    ranks, target = 2 * (rankdata(others, axis=0) - 0.5) / n - 1, rankdata(column)
    singles: list[tuple[int, ...]] = [(i,) for i in range(others.shape[1])]
    r2, sources = linear = _regression(ranks, singles, target)
    # A column of a short Sobol sequence is truly a curved function of others; only a copy counts.
    if is_designed:
        return Dependence(sources, True) if r2 > _EXACT_R2 else None
    # In a fractional factorial design one factor is the product of others, so factors stop here.
    if r2 <= _HIGH_R2 and not is_factor:
        r2, sources = max(linear, _regression(*_polynomials(ranks), target, len(singles)))
    if r2 <= _HIGH_R2 and not is_factor and n < _MANY_RUNS:
        halves = others / 2 - others.min(axis=0) / 2
        scaled = _polynomials(2 * halves / np.maximum(halves.max(axis=0), 1e-300) - 1)
        for y in [column / np.abs(column).max(), *([np.log(column)] if column[0] > 0 else [])]:
            if (fit := _regression(*scaled, y, len(singles)))[0] > _EXACT_R2:
                r2, sources = fit
    if r2 < 0.5:
        return None
    is_curved = 1 - r2 < 0.5 * (1 - max(linear[0], _adjusted_r2(ranks, target)))
    is_flag = is_factor and bool((counts[sources] > _FEW_LEVELS).any())
    return Dependence(sources, r2 > _HIGH_R2 or is_curved or is_flag)


def _adjusted_r2(ranks: Array, target: Array) -> float:
    """The adjusted R² of a linear fit, significant or not."""
    n, d = ranks.shape
    if n - d < 6:
        return 0.0
    y = target - target.mean()
    residual = y - ranks @ np.linalg.lstsq(ranks, y)[0]
    return float(1 - residual @ residual / (y @ y) * (n - 1) / (n - 1 - d))


def is_stratified(column: Array) -> bool:
    """Whether values follow some smooth distribution more evenly than chance, as a design's do.

    The spacings of a random sample are white noise, and a design's lack low frequencies. The
    lowest are left out: they show the departure from a uniform, normal or lognormal shape.
    """
    ordered = np.sort(column) / np.abs(column).max()
    marginals = [ordered, norm.cdf(zscore(ordered))]
    marginals += [norm.cdf(zscore(np.log(ordered)))] if ordered[0] > 0 else []
    spacings = np.diff(marginals)
    spectrum = dct(spacings / spacings.mean(axis=1, keepdims=True), norm="ortho")
    spectrum = spectrum[:, _LOW_FREQUENCIES : _LOW_FREQUENCIES + len(column) // 3]
    return bool(chi2.cdf((spectrum**2).sum(axis=1).min(), spectrum.shape[1]) < _EVEN_BY_CHANCE)


def _alternates(column: Array) -> bool:
    """Whether the rows pair off about the median, as those of a Sobol sequence do."""
    n, lead = len(column), np.cumsum(np.sign(column - np.median(column)))
    # Fewer than 4 × 2^(n/2) of the C(n, n/2) sign sequences keep their sum in a range of 2.
    chance = 4 * 2 ** (-n / 2) / binom.pmf(n // 2, n, 0.5)
    return bool(len(np.unique(column)) == n and np.ptp(lead) <= 2 and chance < _EVEN_BY_CHANCE)


def _polynomials(x: Array) -> tuple[Array, list[tuple[int, ...]]]:
    """Legendre terms of each column, linear ones first, and products; with the columns in each."""
    d = x.shape[1]
    powers = legvander(x, _DEGREE)
    terms = [powers[:, :, degree] for degree in range(1, _DEGREE + 1)]
    sources: list[tuple[int, ...]] = [(i,) for _ in terms for i in range(d)]
    a, b = np.triu_indices(min(d, _MOST_PAIRED), 1)
    for p, q in ((1, 1), (1, 2), (2, 1)):
        terms.append(powers[:, a, p] * powers[:, b, q])
        sources += zip(a.tolist(), b.tolist())
    return np.hstack(terms), sources


def _regression(
    terms: Array, sources: list[tuple[int, ...]], y: Array, n_linear: int = 0
) -> tuple[float, list[int]]:
    """Forward selection: the best leave-one-out R² of a significant fit, and its columns.

    Significance is the F test, with Bonferroni's correction for the choice of each term. Where
    the runs allow, a second pass starts from all `n_linear` first terms, which need no choice.
    """
    n, best = len(y), (0.0, list[int]())
    for forced in {0, (n_linear or len(sources)) * ((n_linear or len(sources)) <= n - 6)}:
        left, residual = terms - terms.mean(axis=0), y - y.mean()
        total, leverage = residual @ residual, np.full(n, 1 / n)
        used: set[int] = set()
        choices = 1.0
        for k in range(1, min(forced + min(_MOST_TERMS, n // 5 + 1), n - 6) + 1):
            norms = np.einsum("ij,ij->j", left, left)
            gains = np.where(norms > 1e-9, (residual @ left) ** 2 / np.maximum(norms, 1e-9), -1)
            pick = k - 1 if k <= forced else int(gains.argmax())
            if gains[pick] < 0:
                continue
            if k > forced:
                choices *= len(sources) / (k - forced)
            direction = left[:, pick] / np.sqrt(norms[pick])
            left -= np.outer(direction, direction @ left)
            residual -= direction * (direction @ residual)
            leverage += direction**2
            used |= set(sources[pick]) if gains[pick] > 0.01 * total else set()
            r2 = 1 - np.sum((residual / np.maximum(1 - leverage, 1e-9)) ** 2) / total
            if r2 > max(best[0], 0.3):
                chance = beta.cdf(residual @ residual / total, (n - 1 - k) / 2, k / 2)
                best = (float(r2), sorted(used)) if choices * chance < _CHANCE else best
            elif k > forced + 3 and r2 < 0.2:
                break
    return best

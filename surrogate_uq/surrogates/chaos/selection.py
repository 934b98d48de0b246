"""Which terms a sparse chaos keeps.

Terms enter one at a time by orthogonal least squares, from a pool that grows around those already
kept. The model's size is chosen by the corrected leave-one-out error (Blatman and Sudret 2011),
plus a penalty per term that corrects for the multiple comparisons.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from ...core.arrays import Array
from ...core.parallel import check_interrupt
from ...sampling.orthogonal import products

SELECTION_RUNS = 2500  # terms are chosen on this many runs, and then fitted to all
_EXACT = 1e-27  # a mean squared error, of a latent value of order one, that is rounding
_ROUNDS = 10
_FEW_RUNS = 100
_FOLLOWED_VALUES, _FOLLOWED_TERMS = 2**17, 256  # that fit the cache, or at least so many terms


@dataclass(frozen=True)
class TermLimits:
    """The terms that may be used. A category counts as degree one whatever its polynomial."""

    degree: int
    highest: Array
    categorical: Array
    terms: int
    pool: int

    def degrees(self, indices: Array) -> Array:
        return np.asarray(np.where(self.categorical, indices > 0, indices).sum(1))

    def allowed(self, indices: Array) -> Array:
        return indices[(indices <= self.highest).all(1) & (self.degrees(indices) <= self.degree)]

    def penalty(self, indices: Array) -> Array:
        """About the log of the number of terms that are as simple."""
        d, rank = max(int(np.count_nonzero(self.highest)), 1), (indices > 0).sum(1)
        ways = gammaln(d + 1) - gammaln(rank + 1) - gammaln(np.maximum(d - rank, 0) + 1)
        simple = np.where(2 * rank > d, gammaln(d + 1) - 2 * gammaln(d / 2 + 1), ways)
        return np.asarray(0.6 * simple + 0.45 * self.degrees(indices) * np.sqrt(rank))


def distinct(indices: Array) -> Array:
    """The rows without repeats, in the order of their first appearance."""
    rows = np.ascontiguousarray(indices).view(f"V{indices.shape[1] * indices.itemsize}").ravel()
    return indices[np.sort(np.unique(rows, return_index=True)[1])]


def first_pool(limits: TermLimits) -> Array:
    """The constant, each input's own low degrees, and pairs and triples as far as there is room."""
    eye = np.eye(len(limits.highest), dtype=np.int16)
    active = eye[limits.highest > 0]
    top = max(6, int((limits.highest * limits.categorical).max()))
    parts = [0 * eye[:1], *(k * active for k in range(1, top + 1))]
    if len(active) > 1 and len(active) ** 2 <= 2 * limits.pool:
        first, second = active[np.array(list(combinations(range(len(active)), 2))).T]
        parts.append(first + second)
        if len(active) ** 2 <= limits.pool / 4:
            parts += [2 * first + second, first + 2 * second]
    return limits.allowed(np.vstack(parts))


def neighbours(indices: Array, limits: TermLimits) -> Array:
    """Terms one or two degrees up, or one down, in one input; two, to pass over a symmetry."""
    eye = np.eye(indices.shape[1], dtype=np.int16)
    used = indices.any(0)
    levels = [
        k * eye[limits.categorical]
        for k in range(2, int((limits.highest * limits.categorical).max()) + 1)
    ]
    steps = np.vstack([eye, 2 * eye[used | (len(eye) <= 10)], -eye[used], *levels])
    around = (indices[:, None] + steps).reshape(-1, len(eye))
    return limits.allowed(around[(around >= 0).all(1)])


def _aicc_factors(terms: int, n: int) -> Array:
    """For 1 to `terms` terms, the mean of n / (n - k): a factor on the penalty, as in AICc."""
    return np.asarray(np.cumsum(n / (n - np.arange(terms))) / np.arange(1, terms + 1))


@dataclass
class _Candidates:
    """Rows of the basis: their `numbers`, and the `costs` of taking each.

    `left` is a row's square outside the span of the first `seen` terms, and `overlap` its product
    with the residual. A row with less than `least` left depends on those terms.
    """

    rows: Array
    numbers: Array
    costs: Array
    least: Array
    left: Array
    overlap: Array
    seen: int = 0

    def merits(self, Q: Array, steps: Array, squares: float) -> Array:
        """Each one's gain in log likelihood less its cost, once the directions `Q` have taken
        `steps` from y and left these `squares`."""
        shared = Q[self.seen :] @ self.rows.T
        self.left -= (shared * shared).sum(0)
        self.overlap -= steps[self.seen :] @ shared
        self.seen, usable = len(Q), self.left > self.least
        share = self.overlap**2 / squares / np.where(usable, self.left, np.inf)
        gains = (len(Q) - 1 - Q.shape[1]) / 2 * np.log1p(-np.minimum(share, 1 - 1e-12))
        return np.where(usable, gains - self.costs, -np.inf)

    def __getitem__(self, some: Array) -> "_Candidates":
        return replace(self, **{name: x[some] for name, x in vars(self).items() if name != "seen"})


def _forward(
    basis: Array, y: Array, penalty: Array, most: int, parsimony: float, forced: int
) -> tuple[Array, int, Array, Array]:
    """Rows of `basis` in greedy order, after the first `forced`, and how many of them to keep.

    Also Qᵀ and R⁻¹ of their QR factors. `parsimony` multiplies the penalty in the choice of a term.
    To read a large pool at each step would be slow, so only its best rows are followed until the
    model has grown by an eighth.
    """
    n, sizes = len(y), np.einsum("ij,ij->i", basis, basis)
    Q, inverse, steps = np.empty((most, n)), np.zeros((most, most)), np.empty(most)
    own = np.arange(len(basis)), parsimony * penalty, 1e-9 * sizes, sizes.copy(), basis @ y
    pool = followed = _Candidates(basis, *own)
    residual, leverage, factors = y.copy(), np.zeros(n), _aicc_factors(most, n)
    chosen, spent, trace, room = [], 0.0, 0.0, max(_FOLLOWED_VALUES // n, _FOLLOWED_TERMS)
    best, best_size, pick = np.inf, 1, 0
    for k in range(most):
        along = Q[:k] @ basis[pick]
        q = basis[pick] - along @ Q[:k]
        if q @ q < sizes[pick] / 4:  # Gram-Schmidt needs a second pass only after a large loss
            q -= (Q[:k] @ q) @ Q[:k]
        if q @ q <= pool.least[pick] and k:
            break
        length = np.sqrt(q @ q)
        Q[k] = q = q / length
        inverse[:k, k], inverse[k, k] = -(inverse[:k, :k] @ along) / length, 1 / length
        trace += float(inverse[: k + 1, k] @ inverse[: k + 1, k])
        steps[k] = q @ residual
        residual -= steps[k] * q
        leverage += q * q
        chosen.append(pick)
        spent += penalty[pick]
        held_out = residual / np.maximum(1 - leverage, 1e-12)
        error = float(held_out @ held_out) * (1 + trace) / max(n - k - 1, 1e-9)
        score = n / 2 * np.log(max(error, _EXACT)) + spent * factors[k]
        if score < best:
            best, best_size = score, k + 1
        squares = float(residual @ residual)
        if squares < n * _EXACT or k + 1 - best_size > 8 + best_size // 4:
            break
        if (pick := k + 1) < min(forced, len(basis)):
            continue
        followed = pool if k - pool.seen >= k // 8 else followed
        merits = followed.merits(Q[: k + 1], steps[: k + 1], squares)
        pick = int(followed.numbers[merits.argmax()])
        if len(merits) > room and k >= 8:
            followed = pool[np.argpartition(-merits, room)[:room]]
    return np.array(chosen), best_size, Q, inverse


def _prune(Q: Array, root: Array, y: Array, penalty: Array) -> tuple[Array, float]:
    """Drop terms that later ones made needless. Gives the terms kept, by weight, and a score.

    `Q` and `root` are Qᵀ and R⁻¹ of the terms' QR factors. Dropping a term takes the direction of
    its row of `root` out of the span.
    """
    n, kept, steps = len(y), np.arange(len(Q)), Q @ y
    residual, dropped = y - steps @ Q, [np.zeros(len(Q))]
    squares = max(float(residual @ residual), n * _EXACT)
    while True:
        coefficients, variances = root @ steps, np.einsum("ij,ij->i", root, root)
        rise = coefficients**2 / np.maximum(variances, 1e-300)
        worth = n / 2 * np.log1p(rise / squares) - (penalty[kept] + 1) * n / (n - len(kept) + 1)
        if len(kept) == 1 or worth[j := 1 + int(np.argmin(worth[1:]))] > 0:
            break
        dropped.append(direction := root[j] / np.sqrt(variances[j]))
        squares, kept, root = squares + rise[j], np.delete(kept, j), np.delete(root, j, 0)
        root -= np.outer(root @ direction, direction)
    lost = np.array(dropped) @ Q
    leverage = np.einsum("ij,ij->j", Q, Q) - np.einsum("ij,ij->j", lost, lost)
    held_out = (residual + (dropped @ steps) @ lost) / np.maximum(1 - leverage, 1e-12)
    error = held_out @ held_out * (1 + variances.sum()) / max(n - len(kept), 1e-9)
    spent = penalty[kept].sum() * _aicc_factors(len(kept), n)[-1]
    score = n / 2 * np.log(max(error, _EXACT)) + spent
    return kept[np.r_[0, 1 + np.argsort(-abs(coefficients[1:]))].astype(int)], float(score)


def rescore(
    values: Array, y: Array, weights: Array, limits: TermLimits, indices: Array
) -> tuple[Array, float]:
    """What `select` gives, for terms that were found elsewhere."""
    basis = weights * products(values, indices)
    if len(indices) > len(y) - 3 or np.linalg.matrix_rank(basis) < len(indices):
        return indices, np.inf
    Q, R = np.linalg.qr(basis.T)
    root = solve_triangular(R, np.eye(len(R)), check_finite=False)
    kept, score = _prune(Q.T, root, weights * y, limits.penalty(indices))
    return indices[kept], score


def select(values: Array, y: Array, weights: Array, limits: TermLimits) -> tuple[Array, float]:
    """The kept indices, the constant first and then by weight, and their score (lower is better).

    `values` holds each input's polynomials at the runs.
    """
    most = max(min(limits.terms, len(y) - 1), 1)
    y = weights * y
    base = pool = first_pool(limits)
    best, least, stalled = pool[:1], np.inf, 0
    for turn in range(_ROUNDS):
        basis, penalty = weights * products(values, pool), limits.penalty(pool)
        before, found = least, [best]
        # Greedy search is easily misled by few runs, and then cheap: start it in several ways.
        starts = [(1.0, 1), (2.0, 1), (1.0, len(best) // 2), (0.5, len(best))]
        for parsimony, forced in starts if len(y) <= _FEW_RUNS else [starts[(1, 3)[turn % 2]]]:
            check_interrupt()
            path, size, Q, root = _forward(
                basis, y, penalty, min(most, len(pool)), parsimony, forced
            )
            # Terms past the best size can show an early choice to be wrong.
            for k in dict.fromkeys([size, min(max(size, len(y) // 2), len(path))]):
                kept, score = _prune(Q[:k], root[:k, :k], y, penalty[path[:k]])
                found.append(pool[path[kept]])
                if score < least:
                    best, least = found[-1], score
        stalled = 0 if least < before - 0.5 else stalled + 1
        if stalled == 2 or least < len(y) / 2 * np.log(_EXACT * 1e4):
            break
        seeds = distinct(np.vstack([best, *found]))
        around = neighbours(seeds, limits)[: 4 * limits.pool]
        if stalled:  # add the neighbours' neighbours before giving up
            further = distinct(around)[: limits.pool // len(values[0])]
            around = np.vstack([around, neighbours(further, limits)])
        pool = distinct(np.vstack([seeds, base, around]))[: len(base) + limits.pool]
    return best, least

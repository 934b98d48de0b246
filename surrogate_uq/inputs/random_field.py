"""A quantity that varies at random along a mesh, as a few independent inputs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.spatial.distance import cdist

from ..core.arrays import Array, Seed, choice, count, generator, unmasked
from ..core.columns import column_names
from ..core.frames import as_pandas
from ..core.outputs.flatten import is_xarray
from ..core.result import draws_on_axes
from .families import normal
from .joint import Inputs

KERNELS: dict[str, Callable[[Array], Array]] = {
    "squared_exponential": lambda r: np.exp(-(r**2) / 2),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 / 3 * r**2) * np.exp(-(5**0.5) * r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "exponential": lambda r: np.exp(-r),
}
MOST_MODES = 1000
MOST_VALUES = 50_000_000  # points times landmarks
_LANDMARKS = (128, 512, 2048)
_LEAST_MODE = 1e-4  # of the standard deviation: smaller ones are lost in the expansion's jitter
_ADDED: ContextVar[Callable[["RandomField"], Any] | None] = ContextVar("added", default=None)


@contextmanager
def added_scores(function: Callable[["RandomField"], Any]) -> Iterator[None]:
    """Within it, each field that is called adds `function(field)` to its normal scores."""
    token = _ADDED.set(function)
    try:
        yield
    finally:
        _ADDED.reset(token)


class RandomField:
    """A normal or lognormal random field on any mesh, by its Karhunen-Loève expansion.

    Its `inputs` are the weights of the modes: independent and standard normal. Calling it on rows
    of those gives the field. The modes are scaled so that every point has the stated `std`.

    Parameters
    ----------
    points : array (p,) or (p, dimensions)
        The coordinates of the mesh's nodes or cells.
    mean, std : float or array (p,)
        Of the field itself, never of its logarithm. A Series is matched to the points by their row
        labels, or along a line by their coordinates.
    length : float or array (dimensions,)
        The correlation length, or one for each axis. For a lognormal field, that of its logarithm.
        A Series is matched to the points' columns.
    law : {"normal", "lognormal"}
    kernel : {"squared_exponential", "matern52", "matern32", "exponential"}
        The correlation at r lengths apart; the first is exp(-r²/2), and the last exp(-r).
    explained : float
        Keep modes until they hold this share of the variance at every point.
    modes : int, optional
        Keep this many instead.
    name : str
        The inputs are called `{name}_1`, `{name}_2` and so on.

    Attributes
    ----------
    modes : array (k, p)
        What each input adds to the field's normal scores.
    eigenvalues : array (k,)
        Each mode's share of the variance, averaged over the points.
    explained : float
        The share of the variance that the modes held at the worst point, before scaling.

    Examples
    --------
    >>> field = RandomField(np.linspace(0, 1, 200), mean=210, std=20, length=0.3)
    >>> len(field.inputs), field(field.inputs.sample(10, random_state=0)).shape
    (5, (10, 200))
    """

    def __init__(
        self,
        points: Any,
        *,
        mean: Any,
        std: Any,
        length: Any,
        law: str = "normal",
        kernel: str = "squared_exponential",
        explained: float = 0.99,
        modes: int | None = None,
        name: str = "field",
    ) -> None:
        choice("law", law, ("normal", "lognormal"))
        choice("kernel", kernel, KERNELS)
        if not (isinstance(explained, float | np.floating) and 0 < explained <= 0.999999):
            raise ValueError(f"explained must lie above 0 and up to 0.999999, got {explained!r}.")
        self.points, self.law, self.kernel, self.name = _checked(points), law, kernel, name
        (p, axes), table = self.points.shape, as_pandas(points)
        rows, columns = getattr(table, "axes", [None])[0], getattr(table, "columns", None)
        line = pd.Index(self.points[:, 0]) if axes == 1 else None
        mean, std = _by_label("mean", mean, rows, line), _by_label("std", std, rows, line)
        length = _by_label("length", length, columns)
        self.mean = _numbers("mean", mean, p, "point", positive=law == "lognormal")
        self.std = _numbers("std", std, p, "point", positive=False)
        self.length = _numbers("length", length, axes, "axis", positive=True)
        if self.std.min() < 0 or self.std.max() == 0:
            raise ValueError(
                f"std must be positive somewhere and negative nowhere, got {std!r:.60}."
            )
        wanted = None if modes is None else count("modes", modes)
        if wanted and wanted > min(p, MOST_MODES):
            raise ValueError(f"modes can be at most {min(p, MOST_MODES)} here, got {modes}.")
        found, k = self._expanded(explained, wanted)
        found = found[:k]
        held = (found**2).sum(0)
        self.eigenvalues, self.explained = (found**2).mean(1), float(held.min())
        if self.explained < 1e-6:
            raise ValueError(f"{modes} modes leave some points with no variance. Keep more modes.")
        self.modes = found / np.sqrt(held)

    def _expanded(self, explained: float, modes: int | None) -> tuple[Array, int]:
        scaled = (self.points - self.points.mean(0)) / self.length
        return _expansion(scaled, KERNELS[self.kernel], explained, modes)

    def omitted_modes(self) -> Array:
        """The further modes of the expansion, which have no inputs.

        Returns
        -------
        array (j, p)
            What each would add to the field's normal scores, the largest first.
        """
        found, k = self._expanded(self.explained, len(self.modes))
        return found[k:][abs(found[k:]).max(1, initial=0) > _LEAST_MODE]

    @property
    def names(self) -> list[str]:
        """The names of the field's inputs."""
        return [f"{self.name}_{k}" for k in range(1, len(self.modes) + 1)]

    @property
    def inputs(self) -> Inputs:
        """The weights of the modes."""
        # Not stored: their caches would change the hash of a simulator that uses the field.
        texts = {name: f"mode {k} of {self.name}" for k, name in enumerate(self.names, 1)}
        inputs = Inputs(dict.fromkeys(texts, normal(mean=0, std=1)), descriptions=texts)
        inputs._fields = {self.name: id(self)}
        return inputs

    def __call__(self, X: Any, inputs: Inputs | None = None) -> Array:
        """The field at every point.

        Parameters
        ----------
        X : array (n, k), DataFrame or dict
            Values of the field's inputs. Columns with other names are passed over. One row `(k,)`,
            or a dict of numbers, gives one field.
        inputs : Inputs, optional
            What the columns of an array are, where it holds other inputs too.

        Returns
        -------
        array (n, p) or (p,)
        """
        scores = self._weights(as_pandas(X), inputs) @ self.modes
        if added := _ADDED.get():
            scores = scores + added(self)
        if self.law == "normal":
            return self.mean + self.std * scores
        variance = np.log1p((self.std / self.mean) ** 2)
        return self.mean * np.exp(np.sqrt(variance) * scores - variance / 2)

    def _weights(self, X: Any, inputs: Inputs | None) -> Array:
        names = self.names
        X = X.to_dict() if isinstance(X, pd.Series) and isinstance(X.index[0], str) else X
        if isinstance(X, Mapping) or (isinstance(X, pd.DataFrame) and column_names(X)):
            given = list(X)
        else:
            given, array = list(inputs or names), np.asarray(unmasked(X), dtype=float)
            if array.ndim not in (1, 2) or array.shape[-1] != len(given):
                raise ValueError(
                    f"Expected rows of {len(given)} inputs, got shape {array.shape}. Where they "
                    "hold other inputs beside the field's, call field(X, inputs)."
                )
            X = dict(zip(given, array.T))
        if missing := [name for name in names if name not in given]:
            raise ValueError(
                f"The field needs its {len(names)} inputs, but {missing[0]!r} is missing."
            )
        return np.array([unmasked(X[name]) for name in names], dtype=float).T

    def sample(self, n: int, *, random_state: Seed = None) -> Array:
        """Independent draws of the field.

        Parameters
        ----------
        n : int
        random_state : int or Generator, optional

        Returns
        -------
        array (n, p)
        """
        return self(generator(random_state).standard_normal((count("n", n), len(self.modes))))

    @draws_on_axes
    def plot(self, *, random_state: Seed = 0, ax: Any = None) -> Any:
        """Draws of the field: five along a line, else one over the first two coordinates.

        Parameters
        ----------
        random_state : int or Generator, optional
        """
        from ..plotting.inputs import plot_field

        return plot_field(self.points, self.sample(5, random_state=random_state), self.name, ax)

    def __repr__(self) -> str:
        return (
            f"RandomField({self.name!r}: {self.law}, {len(self.points):,} points, "
            f"{len(self.modes)} modes that hold at least {self.explained:.1%} of the variance)"
        )


def _checked(points: Any) -> Array:
    points = np.array(unmasked(as_pandas(points)), dtype=float)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise ValueError(
            "points must hold finite coordinates, a row for each point; got shape "
            f"{points.shape} with {np.sum(~np.isfinite(points))} missing or infinite."
        )
    if len(points) > (most := MOST_VALUES // _LANDMARKS[0]):
        raise ValueError(
            f"A field has at most {most:,} points, got {len(points):,}. Give it a coarser mesh "
            "and interpolate."
        )
    return points


def _by_label(name: str, given: Any, labels: pd.Index | None, line: pd.Index | None = None) -> Any:
    """A Series in the order of the points' `labels`, or else of their coordinates on a `line`.

    It goes by position where either side has only pandas' default numbering to tell from.
    """

    def is_labelled(index: pd.Index | None) -> bool:
        return index is not None and not index.equals(pd.RangeIndex(len(index)))

    given = given.to_pandas() if is_xarray(given) and given.ndim == 1 else given
    if not isinstance(given, pd.Series) or given.index.equals(labels):
        return given
    for own in (labels, line if is_labelled(given.index) else None):
        if own is not None and given.index.is_unique and set(own) == set(given.index):
            return given.loc[own]
    if labels is not None and is_labelled(labels) and is_labelled(given.index):
        raise ValueError(
            f"{name} has the labels {list(given.index[:6])}, but points has {list(labels[:6])}. "
            "Label them alike, or give an array in the points' order."
        )
    return given


def _numbers(name: str, given: Any, n: int, each: str, *, positive: bool) -> Array:
    values = np.array(unmasked(given), dtype=float)
    if values.shape not in ((), (n,)):
        raise ValueError(
            f"{name} must be a number or {n} of them, one for each {each}; got {values.shape}."
        )
    if not np.isfinite(values).all() or (positive and values.min() <= 0):
        raise ValueError(f"{name} must be finite{' and positive' * positive}, got {given!r:.60}.")
    return np.broadcast_to(values, n)


def _expansion(
    points: Array, kernel: Callable[[Array], Array], explained: float, modes: int | None
) -> tuple[Array, int]:
    """Modes `(j, p)` and how many to keep, by Nyström's method on the landmarks that those need."""
    p, most = len(points), min(len(points), MOST_VALUES // len(points))
    # A symmetric mesh has equal eigenvalues, whose modes would differ between machines. Slightly
    # uneven weights part them, and serve to fix the signs.
    jitter = np.random.default_rng(0).random(p)
    for m in sorted({min(size, most) for size in _LANDMARKS}):
        landmarks = points[_farthest(points, m)]
        root = cholesky(kernel(cdist(landmarks, landmarks)) + 1e-10 * np.eye(m), lower=True)
        factor = solve_triangular(root, kernel(cdist(landmarks, points)), lower=True)
        weighted = factor * (1 + 1e-3 * jitter)
        vectors = eigh(weighted @ weighted.T, driver="evd")[1][:, ::-1]
        found = vectors[:, :MOST_MODES].T @ factor
        worst = np.cumsum(found**2, axis=0).min(1)
        k = modes or int(np.searchsorted(worst, explained)) + 1
        # Stop once the Nyström residual is under 5% of the variance of the modes left out.
        if k <= len(found) and 1 - (factor**2).sum(0).min() < 1e-8 + 0.05 * (1 - worst[k - 1]):
            break
    if k > len(found):
        raise ValueError(
            f"The field needs more than {len(found)} modes, which hold {worst[-1]:.0%} of the "
            "variance at its worst point. Check that length is in the points' units; else lower "
            "explained=, or choose a smoother kernel."
        )
    return found * np.copysign(1, found @ jitter)[:, None], k


def _farthest(points: Array, m: int) -> list[int]:
    """`m` points, each as far as can be from those before it."""
    chosen, distance = [0], np.full(len(points), np.inf)
    for _ in range(m - 1):
        distance = np.minimum(distance, cdist(points[chosen[-1:]], points)[0])
        chosen.append(int((distance >= distance.max() * (1 - 1e-9)).argmax()))
    return chosen

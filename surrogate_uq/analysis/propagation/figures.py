"""The plot methods of `PushForward`: they gather arrays, and `plotting` draws them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...core.arrays import Array, choice, unmasked
from ...core.estimate import Estimate
from ...core.glossary import with_unit
from ...core.names import OutputKey
from ...core.result import draws_on_axes
from ...sampling.density import Density, point_masses
from ..engine.outputs import FEW_OUTPUTS
from ..engine.statistics import Mean, Probability, Quantile, Std

if TYPE_CHECKING:
    from .push_forward import PushForward


_BAND = (Quantile(0.05), Quantile(0.5), Quantile(0.95))


def _grid(one: "PushForward", points: int, include: float | None = None) -> Array:
    """Values across nearly all of an output's probability; a long tail is cut short."""
    low, a, b, high = one.distribution().ppf(np.array([2e-4, 0.05, 0.95, 1 - 2e-4]))
    if b > a:
        low, high = max(low, a - 1.5 * (b - a)), min(high, b + 1.5 * (b - a))
    if include is not None:
        low, high = min(low, include), max(high, include)
    margin = 0.04 * (high - low) or 0.01 * abs(low) or 1.0
    return np.linspace(low - margin, high + margin, points)


def _parts(one: "PushForward", y: Array) -> tuple[Array, Array, Array]:
    """The density at `y` without the point masses, which would swamp it; these and their sizes."""
    ((values, weights),) = one._each_output()
    tied, masses = point_masses(values, weights)
    rest = ~np.isin(values, tied)
    if rest.all() or not (share := weights[rest].sum()):
        return one.pdf(y), tied, masses
    return share * Density.of(values[rest], weights[rest] / share)(y), tied, masses


def _axis(one: "PushForward") -> str:
    """A bare name gets its unit from `draws_on_axes`."""
    return one.glossary.label(one.names[0]) + one.condition if one.condition else one.names[0]


class Figures:
    """Plots of a `PushForward`. Each takes `ax=` and returns the axes."""

    @draws_on_axes
    def plot(
        self,
        *,
        threshold: float | None = None,
        normal: bool = False,
        label: str | None = None,
        coordinate: Any = None,
        ax: Any = None,
    ) -> Any:
        """The density with its mean, median and 5 to 95% band; a panel for each of a few outputs.

        A value that many samples share, such as a bound, is a stem with its probability.

        Parameters
        ----------
        threshold : float, optional
            A limit to mark.
        normal : bool
            Add the normal density of the same moments.
        label : str, optional
            With it only the curve is drawn, so that results can share axes.
        coordinate : array (m,), optional
            With it, and for any field, the plot is `plot_band`'s.
        """
        from ...plotting import style
        from ...plotting.analyses import distribution

        result = cast("PushForward", self)
        if coordinate is not None or len(result) > FEW_OUTPUTS:
            return self.plot_band(coordinate, ax=ax)
        grid = style.panels(ax, len(result))
        for k, panel in enumerate(grid):
            one = result[result.names[k]]
            y, law = _grid(one, 600, threshold), one.distribution()
            mean, std, low, median, high = one.to_frame([Mean(), Std(), *_BAND])["value"]
            if law.discrete:
                distribution.plot_masses(*law.nodes, label, panel)
            else:
                density, tied, masses = _parts(one, y)
                colour = distribution.plot_density(y, density, (low, high), label, panel)
                distribution.mark_point_masses(tied, masses, colour, panel)
            if label is None:
                distribution.plot_centre(mean, median, panel)
            if normal and not law.discrete:
                distribution.plot_normal(y, mean, std, panel)
            distribution.finish(panel, _axis(one), threshold)
        return style.unwrapped(grid)

    @draws_on_axes
    def plot_cdf(
        self, *, threshold: float | None = None, label: str | None = None, ax: Any = None
    ) -> Any:
        """The CDF with its pointwise 95% band.

        Parameters
        ----------
        threshold, label
            As for `plot`.
        """
        from ...plotting import style
        from ...plotting.analyses import distribution

        result = cast("PushForward", self)
        if len(result) > FEW_OUTPUTS:
            raise ValueError("plot_cdf needs a few outputs. Select one, by its name.")
        grid = style.panels(ax, len(result))
        for k, panel in enumerate(grid):
            y = _grid(one := result[result.names[k]], 80, threshold)
            events = [Probability(below=float(value)) for value in y]
            cdf = Estimate.join(
                [one.estimator.whole.terms(e, one._slice).estimate() for e in events]
            )
            distribution.plot_cdf(y, cdf.to_frame(), label, panel)
            distribution.finish(panel, _axis(one), threshold)
        return style.unwrapped(grid)

    @draws_on_axes
    def plot_joint(
        self,
        x: OutputKey | None = None,
        y: OutputKey | None = None,
        *,
        n: int = 3000,
        ax: Any = None,
    ) -> Any:
        """A scatter of two outputs.

        Parameters
        ----------
        x, y : str or int
            The outputs; by default the first two.
        n : int
            The number of points.
        """
        from ...plotting.analyses.distribution import plot_joint

        result = cast("PushForward", self)
        if len(result) < 2:
            raise ValueError("plot_joint needs two outputs, and this result has one.")
        names = [
            result.names[k] if key is None else result[key].names[0] for k, key in enumerate((x, y))
        ]
        points = result.sample(n, random_state=0)[:, [result.names.index(name) for name in names]]
        return plot_joint(points, names, ax)

    @draws_on_axes
    def plot_band(self, coordinate: Any = None, *, ax: Any = None) -> Any:
        """A field's median and 5 to 95% band over a `coordinate`, with the band's own intervals.

        Parameters
        ----------
        coordinate : array (m,), optional
            Each output's place along the horizontal axis.
        """
        from ...plotting.analyses.distribution import plot_band

        result = cast("PushForward", self)
        x = np.arange(len(result)) if coordinate is None else np.asarray(unmasked(coordinate))
        if x.shape != (len(result),):
            raise ValueError(
                f"coordinate needs one value for each of the {len(result)} outputs, got {x.shape}."
            )
        columns = np.unique(np.linspace(0, len(result) - 1, 2000).astype(int))
        parts = (
            [result] if len(columns) == len(result) else [result[result.names[k]] for k in columns]
        )
        table = np.vstack([part.to_frame(_BAND)[["value", "low", "high"]] for part in parts])
        name = getattr(coordinate, "name", None) or "coordinate"
        name = "output number" if coordinate is None else str(name)
        units = set(map(result.glossary.unit, result.names))
        shown = with_unit("output", units.pop() if len(units) == 1 else "")
        return plot_band(x[columns], table.reshape(-1, 3, 3), (name, shown), ax)


@draws_on_axes
def plot_results(
    results: Mapping[str, "PushForward"] | Sequence["PushForward"],
    *,
    kind: str = "density",
    ax: Any = None,
) -> Any:
    """Overlay the distributions of several results.

    Parameters
    ----------
    results : dict or list of PushForward
        A dict's keys are the labels.
    kind : {"density", "cdf"}
    """
    choice("kind", kind, ("density", "cdf"))
    if not isinstance(results, Mapping):
        results = {f"result {k}": result for k, result in enumerate(results, 1)}
    for label, result in results.items():
        ax = (result.plot if kind == "density" else result.plot_cdf)(label=str(label), ax=ax)
    return ax

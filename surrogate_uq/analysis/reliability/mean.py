"""`importance_mean`: an expectation that rare inputs dominate, such as an expected loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.alarms import FailedRunsWarning, sound
from ...core.arrays import Array, Seed, generator
from ...core.estimate import Estimate
from ...core.glossary import Glossary
from ...core.result import Result, Summary, left_out
from ...inputs.joint import as_inputs
from ...sampling.mixture import Mixture
from ...sampling.search import WIDE, cross_entropy
from ...sampling.stream import REPLICATES
from ..engine.estimator import Estimator, estimate
from ..engine.input_draws import measurement_notes
from ..engine.response import Response
from ..engine.statistics import Mean
from ..engine.support_check import SupportCheck, check_support
from .failure import SAMPLES, few_alarms, sample_size
from .limit_state import output_column
from .samplers.biasing import blocks, given_source, mixture_source

_PROBE = 4096


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImportanceMean(Result, Estimate):
    """An `Estimate` of a mean.

    Attributes
    ----------
    effective_sample_size : float
        Of the terms `|weight × output|`, as Owen (2013, section 9.3) advises: the weights alone are
        uneven under every good biasing law for a rare event.
    support : SupportCheck
        The inputs, weighted by what they add to the mean, against the support of the runs.
    """

    name: str
    n_samples: int
    effective_sample_size: float
    support: SupportCheck
    warnings: list[str]
    notes: list[str]
    terms: Array
    glossary: Glossary = field(default_factory=Glossary)

    def __str__(self) -> str:
        return repr(self)

    def to_frame(self) -> pd.DataFrame:
        return Estimate.to_frame(self).set_axis([f"mean of {self.name}"])

    def summary(self) -> Summary:
        notes = [f"Effective sample size: {self.effective_sample_size:,.0f}.", *self.notes]
        title = f"Mean by importance sampling, from {self.n_samples:,} samples"
        return Summary(title, self.to_frame(), notes, [self.glossary.unit(self.name)])

    def plot(self, *, ax: Any = None) -> Any:
        """The share of the mean that its largest terms carry, for a part of the sample."""
        from ...plotting.analyses.reliability import plot_contributions

        return plot_contributions(self.terms, self.name, ax)


def importance_mean(
    model: Any,
    inputs: Any,
    *,
    biasing: Any = None,
    output: str | int | None = None,
    n_samples: int = SAMPLES,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ImportanceMean:
    """The mean of an output, sampled where it is large.

    Parameters
    ----------
    model, inputs, support, runs, n_jobs
        As in `propagate`.
    biasing : Inputs or dict, optional
        The law to draw from; a dict need name only the inputs that change. By default it is a
        mixture built by cross-entropy.
    output : str or int, optional
        One of several outputs.
    n_samples : int
    random_state : int, optional

    Returns
    -------
    ImportanceMean

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> loss = lambda X: np.maximum(X[:, 0] - 5, 0)
    >>> f"{importance_mean(loss, {'x': normal(mean=0, std=1)}, random_state=0).value:.1e}"
    '5.3e-08'
    """
    inputs, rng, n = as_inputs(inputs), generator(random_state), sample_size(n_samples)
    inputs.require_aleatory("importance_mean")
    source = None if biasing is None else given_source(inputs, biasing)
    response = Response(model, inputs, rng.spawn(1)[0], support=support, runs=runs, n_jobs=n_jobs)

    def values(X: Array) -> Array:
        with np.errstate(all="ignore"):
            outputs = response(X)
        return outputs[:, output_column(response.names, output, "importance_mean")]

    d = len(inputs)
    centre = float(
        np.nan_to_num(values(inputs.from_normal(np.zeros((1, d))))[0], posinf=0, neginf=0)
    )
    if source is None:

        def size(scores: Array) -> Array:
            return np.nan_to_num(abs(values(inputs.from_normal(scores)) - centre), posinf=0)

        fitted = cross_entropy(size, Mixture.wide(d, (1.0, *WIDE)), 8192, 4, rng)
        source = mixture_source(inputs, Mixture.join((0.85, fitted), (0.15, Mixture.wide(d))))

    def terms(X: Array, weights: Array) -> tuple[Array, Array]:
        """About the output at the medians, so that an offset adds no error; and the lost weight."""
        y = values(X)
        return np.where(np.isfinite(y), y - centre, 0) * weights, weights * ~np.isfinite(y)

    sizes = np.diff(np.arange(REPLICATES + 1) * n // REPLICATES)
    sums = np.zeros((REPLICATES, 4))
    for total, size_ in zip(sums, sizes):
        for block in blocks(source, d, int(size_), rng.spawn(1)[0]):
            own, lost = terms(*block)
            total += own.sum(), abs(own).sum(), own @ own, lost.sum()
    excess, absolute, squares, missing = sums.sum(0) / n
    if missing >= 0.999:
        raise ValueError("The model gave NaN or infinity in nearly every sample.")
    effective = n * absolute**2 / squares if squares else 0.0
    error = np.std(sums[:, 0] / sizes, ddof=1) / np.sqrt(REPLICATES) / (1 - missing)
    column = output_column(response.names, output, "importance_mean")
    X, weights = map(np.concatenate, zip(*blocks(source, d, _PROBE, rng)))
    own, chosen = terms(X, weights)[0], slice(column, column + 1)
    checked = check_support(response, X, abs(own) if own.any() else weights)
    estimator = Estimator.of(response, checked, rng)
    alarms = [*estimator.alarms(chosen), *few_alarms(effective)]
    if missing > 1e-9:
        text = f"The model gave NaN or infinity with probability {missing:.2g}."
        alarms.append(FailedRunsWarning(f"{text} The mean describes the rest."))
    with np.errstate(all="ignore"):
        probe, columns = estimator.probe(X, weights), range(column, column + 1)
        shifts = probe.under_input_draws().shifts(Mean(), columns)
        moved, errors = probe.input_shifts(Mean(), columns), probe.input_errors(Mean(), columns)
    found = estimate([centre + excess / (1 - missing)], error, shifts, input_shifts=moved)[0]
    alarms += probe.alarms()
    notes = measurement_notes(inputs, found, pd.DataFrame(errors))
    return ImportanceMean(
        *(getattr(found, name) for name in found.fields),
        name=response.names[column],
        n_samples=n,
        glossary=response.glossary,
        effective_sample_size=float(effective),
        support=checked,
        warnings=sound(alarms),
        notes=[*notes, response.describe(chosen), left_out(inputs.measured)],
        terms=own,
        ends=found.ends,
    )

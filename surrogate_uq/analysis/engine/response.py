"""A model under a distribution of its inputs: what every analysis evaluates."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...core.arrays import Array, Seed, choice, generator
from ...core.diagnostics import Diagnostic
from ...core.glossary import Glossary
from ...core.outputs.layout import GriddedOutput, OutputLayout
from ...core.outputs.numbered import fields_among
from ...core.parallel import by_rows, slices
from ...inputs.joint import Inputs, as_inputs
from ...sampling.stream import Stream
from ...sampling.tails import tail_index
from ...sampling.weighted import Weighted
from ...surrogates.base import Surrogate
from ...surrogates.fields.decoder import Decoder
from ...surrogates.support import Support
from .models import as_model
from .models.additions import Additions
from .models.composite import Function
from .models.fitted import OwnSurrogate
from .support_policy import POLICIES, Coverage, SupportPolicy, state_support

PROBE_ROWS = 32  # that show what a function gives, and what it calls
_STD_DRAWS = 96


class Response:
    """A row holds the `inputs` in their order, and then the normal scores of any random additions.

    Attributes
    ----------
    model : Model
    outside : str
        The policy for rows outside the support.
    key : int
        The seed of every sample and every draw, so that two analyses of one seed agree.
    crashes : bool
        Whether the draws' error grows where the simulator was learned to fail.
    erring : bool
        Whether a model error has reached the outputs through what they are read off.
    """

    erring = False

    no_value = "no_output"  # the kind of diagnostic for samples without a value
    all_missing = "The model gave NaN or infinity for {name!r} in every sample."

    def __init__(
        self,
        model: Any,
        inputs: Any,
        random_state: Seed,
        *,
        what: str = "",
        outside: str = "use",
        support: Mapping[str, Any] | None = None,
        runs: Any = None,
        n_jobs: int | None = None,
        include_noise: bool = False,
        model_error: Any = None,
    ) -> None:
        """An analysis that needs a distribution for every input gives its name as `what`."""
        choice("outside", outside, POLICIES)
        self.inputs, own = as_inputs(inputs), generator(random_state).spawn(1)[0]
        if what:
            self.inputs.require_aleatory(what)
        self.seed, self.key = own.bit_generator.seed_seq, int(own.integers(2**62))
        self.model = as_model(model, self.inputs, runs, own)
        self.model.n_jobs = self.n_jobs = n_jobs or self.model.n_jobs
        self.outside, self.include_noise, self.model_error = outside, include_noise, model_error
        self.kept: dict[Any, Any] = {}  # draws and streams, which its copies share
        self.stated: Support | None = None  # bounds on the inputs themselves
        self.crashes = True
        if support is not None and self.names:  # the first call shows a function's surrogates
            probe = self.points(PROBE_ROWS, len(self.inputs))
            self.stated = state_support(self.model, support, probe)
        elif outside != "use" and not (self.names and self.fits):
            raise ValueError(
                f'outside="{outside}" needs to know the support: give '
                "support={name: (low, high)}, or runs= for a regressor."
            )
        self.model.clipping = outside == "clip" and not self.policy.overruled
        if include_noise and not self.model.error_known:
            raise ValueError("include_noise=True needs runs=, from which the noise is learned.")
        if include_noise and isinstance(self.model, Function):
            self.model.include_noise(self.points(PROBE_ROWS, len(self.inputs)))

    def under(self, inputs: Inputs) -> "Response":
        """The same model and seed, for another distribution of the same inputs."""
        other = copy(self)
        other.inputs = inputs
        for name in ("policy", "_points", "unseen", "diagnostics"):
            vars(other).pop(name, None)
        return other

    def reseeded(self, rng: np.random.Generator) -> "Response":
        other = copy(self)
        other.key, other.kept = int(rng.integers(2**62)), {}
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "kept": {}}

    def __copy__(self) -> "Response":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.key, *purpose])

    @property
    def fits(self) -> list[Any]:
        return self.model.fits

    @property
    def surrogate(self) -> Surrogate | None:
        """The surrogate whose outputs are the model's own."""
        return self.model.surrogate

    @property
    def exact(self) -> bool:
        return self.model.error_known and not self.fits

    @property
    def names(self) -> list[str]:
        """The outputs. Unless the model is ours or was called before, this costs one run."""
        if not self.model.names:
            d = len(self.inputs) + self.model.noise_columns
            self.model.components(self.points(1, d))
            if self.model.layout.fields:  # one run cannot show what differs from run to run
                self.model.names = []
                self.model.components(self.points(PROBE_ROWS, d))
        return self.model.names

    @property
    def layout(self) -> OutputLayout:
        return self.model.layout

    @cached_property
    def fields(self) -> list[GriddedOutput]:
        """The curves and maps among the outputs, those of a wide table included."""
        return fields_among(self.names, self.layout.fields)

    @cached_property
    def _field_ranges(self) -> Array:
        """For each output that is a cell of a surrogate's field, the field's range in the runs."""
        ranges: dict[str, float] = {}
        for runs in (fit.surrogate.validation_ for fit in self.fits):
            for field in runs.fields.values():
                values = runs.actual[:, own := slice(field.start, field.columns.stop)]
                ranges |= dict.fromkeys(runs.names[own], np.nanmax(values) - np.nanmin(values))
        cells = self.model.passed_on(lambda: self._points) if ranges else {}
        return np.array([ranges.get(cells.get(name, name), -1.0) for name in self.names])

    def within_field(self, sample: Weighted, columns: slice = slice(None)) -> Array:
        """The cells whose samples vary little more than their whole field did in the runs.

        A peak that seldom reaches a cell gives it a long tail, but one that the peak bounds.
        """
        return np.asarray(np.ptp(sample.values, axis=1) <= 2 * self._field_ranges[columns])

    def tail_index(self, sample: Weighted, n: Array, columns: slice = slice(None)) -> Array:
        """Of the outputs' `sample`; infinite for the cells that are `within_field`."""
        return np.where(self.within_field(sample, columns), np.inf, tail_index(sample, n))

    @property
    def computed(self) -> int:
        """The outputs that are computed for each row: its own, or a surrogate's behind them."""
        return max([len(self.names), *(len(fit.surrogate.validation_.names) for fit in self.fits)])

    @property
    def width(self) -> int:
        """The number of components."""
        return self.decoder.width if self.decoder.fields else len(self.names)

    @property
    def single(self) -> bool:
        return bool(self.names and self.model.single)

    @property
    def glossary(self) -> Glossary:
        own = Glossary(self.layout.units)
        return Glossary.of([self.inputs, own, *(fit.surrogate for fit in self.fits)])

    @cached_property
    def additions(self) -> Additions:
        own = {"model_error": self.model_error, "outputs": (self.names, self.model.decoder)}
        return Additions.of(self.surrogate, noise=self.include_noise, **own)

    @cached_property
    def decoder(self) -> Decoder:
        """From `components` to the outputs."""
        return self.additions.decoder if self._added else self.model.decoder

    @cached_property
    def _added(self) -> int:
        """The number of scores that `additions` take."""
        if self.surrogate is not None and (self.include_noise or self.model_error is not None):
            return self.additions.size
        stated = self.model_error
        return len(stated) if isinstance(stated, Mapping) else int(stated is not None)

    @property
    def d(self) -> int:
        """The length of a row."""
        return len(self.inputs) + self.model.noise_columns + self._added

    def from_unit(self, unit: Array) -> Array:
        own, scores = np.hsplit(unit, [len(self.inputs)])
        X = self.inputs.from_unit(own)
        return np.hstack([X, ndtri(scores)]) if scores.size else X

    def from_normal(self, scores: Array) -> Array:
        own, added = np.hsplit(scores, [len(self.inputs)])
        X = self.inputs.from_normal(own)
        return np.hstack([X, added]) if added.size else X

    def points(self, n: int, d: int | None = None) -> Array:
        """A fixed sample, for checks that must not depend on the seed."""
        return self.from_unit(Stream("sobol", d or self.d, np.random.default_rng(0)).take(n))

    @cached_property
    def _points(self) -> Array:
        return self._own(self.points(2048))

    def _taken(self, X: Array) -> Array:
        """The columns that the model takes."""
        return X[:, : len(self.inputs) + self.model.noise_columns]

    def _own(self, X: Array) -> Array:
        """The rows that the model gets."""
        return self.policy.clipped(self._taken(X))

    def received(self, X: Array) -> Array:
        """The rows as its `surrogate` takes them."""
        return self.model.received(self._own(X)) if isinstance(self.model, OwnSurrogate) else X

    def components(self, X: Array) -> Array:
        """`(rows, components)`, on the calling thread."""
        own = self.model.components(self._own(X))
        return self.additions(self.received(X), own, X[:, -self._added :]) if self._added else own

    def only(self, columns: slice) -> "Response":
        """For these outputs. Where they rest on one component, a copy that computes no other.

        Its draws have the same distribution, but are not those of the whole.
        """
        if self.surrogate is None or not self.model.fixed or len(self.names) == 1:
            return self
        read = np.arange(self.width)[self.decoder.read_by(columns)]
        if len(read) > 1 or self.model.only == read[0]:
            return self
        own = copy(self)
        own.model = copy(self.model)
        own.model.only = int(read[0])
        return own

    def in_blocks(self, X: Array) -> Array:
        """The components of a large `X`, on `n_jobs` threads."""
        costly = self.surrogate is not None and self.model.only is None
        rows = max(16_384 // self.width, 2048) if costly else 16_384
        return by_rows(self.components, X, rows, self.n_jobs if self.model.names else 1)

    def __call__(self, X: Array) -> Array:
        """The outputs, `(rows, m)`."""
        components = self.in_blocks(X)
        return self.decoder(components)

    @property
    def nominal(self) -> Array:
        """The outputs at the inputs' means, with nothing added."""
        row = np.r_[self.inputs.nominal, np.zeros(self.model.noise_columns)][None]
        return np.asarray(self.model.decoder(self.model.components(row))[0])

    def errors(
        self, n: int, *, extrapolating: bool = False, crashes: bool = True
    ) -> Callable[[Array, Array], Array]:
        """`n` draws of the simulator less the components, from rows and their components.

        They give `(n, rows, components)`. If `extrapolating`, they spread outside the support.
        """
        grow = extrapolating and self.outside == "use"
        left = tuple(self.policy.learned(k) if grow else None for k in range(len(self.fits)))
        if (key := (n, self.model.only, left, crashes and self.crashes)) not in self.kept:
            self.kept[key] = self.model.draws(n, self.key, *key[2:])
        draws = self.kept[key]

        def errors(X: Array, components: Array) -> Array:
            drawn = draws(self._own(X))
            if not self._added:
                return np.subtract(drawn, components, out=drawn)
            own, scores = self.model.components(self._own(X)), X[:, -self._added :]
            return self.additions.errors(self.received(X), own, drawn - own, scores, self.key)

        return errors

    def stds(self, X: Array, columns: Array) -> Array:
        """`(rows, columns)`: the standard errors of these outputs.

        A surrogate's own leave out point masses, gaps and crashes, so then the draws give them.
        """
        own, decoder = self.components(X), self.decoder
        smooth = not (self.may_crash or any(map(decoder.describe, columns)))
        if self.surrogate is not None and self.model.fixed and smooth:
            return decoder.std(own, self.surrogate.fitted_.stds(self.received(X)))[:, columns]

        def of_draws(rows: slice) -> Array:
            errors = self.errors(_STD_DRAWS)(X[rows], own[rows])
            changes = decoder(own[rows], columns, errors) - decoder(own[rows], columns)
            return np.asarray(np.sqrt((changes**2).mean(0)))

        return np.vstack([*map(of_draws, slices(len(X), max(self.width, len(columns)), 2**16))])

    @cached_property
    def policy(self) -> SupportPolicy:
        return SupportPolicy(self.model, self.outside, self.stated, self.points)

    def coverage(self, X: Array, *, tails: bool = True, unused: Collection[int] = ()) -> Coverage:
        return self.policy.coverage(self._taken(X), self.model.only, tails=tails, unused=unused)

    def uses(self, X: Array) -> Array:
        """`Model.uses`. A policy that moves or removes rows concerns every output."""
        if self.outside != "use":
            return np.ones((len(self.fits), len(self.names)), dtype=bool)
        return self.model.uses(self._own(X))

    def admitted(self, X: Array) -> Array:
        return self.policy.admitted(self._taken(X))

    @property
    def may_crash(self) -> bool:
        return self.policy.may_crash

    def crash_chance(self, X: Array) -> Array:
        return self.policy.crash_chance(self._taken(X))

    @cached_property
    def unseen(self) -> Array:
        """For each output that no run varied, the share of inputs where it may yet differ."""
        return self.model.unseen(lambda: self._points) if self.names else np.zeros(0)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """What speaks against the model and the inputs, whatever is asked of them."""
        return self.diagnostics_at(None)

    def diagnostics_at(self, X: Array | None) -> list[Diagnostic]:
        """The same, where the model gets rows like these and not those of its `inputs`."""
        names, inputs = self.names, self.inputs
        faults = [
            f"Input {name!r}: {marginal.fault}"
            for name, marginal in inputs.items()
            if marginal.fault
        ]
        own = self.model.diagnostics(lambda: self._points if X is None else self._own(X))
        return [
            *(
                w.about({}) if w.kind == "crash_region" and self.outside != "use" else w
                for w in own
            ),
            *(Diagnostic("input_fit", subject=text) for text in (*faults, *inputs.faults)),
            *(self.additions.diagnostics(names) if self._added else ()),
        ]

    def read_by(self, columns: slice | Array) -> list[Array]:
        """For each surrogate, its outputs that these depend on."""
        return self.model.read_by(lambda: self._points, columns)

    def describe(self, columns: slice | Array = slice(None)) -> str:
        """A sentence or two on the model and its error."""
        return self.model.describe(lambda: self._points, columns)

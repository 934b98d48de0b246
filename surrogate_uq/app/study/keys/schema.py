"""The tables of a study file. Keys bear the names of the Python options that they set."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from .distributions import Range
from .inputs import Input
from .measured import Data, Mesh, Samples
from .questions import CalibrationSettings, Optimize, Refine, StatedSweep
from .reading import TableFormat
from .section import Section, near_match
from .values import (
    Count,
    Files,
    Level,
    NoiseColumn,
    Pair,
    Parsed,
    Positive,
    SampleSize,
    Settings,
    Spread,
)


class OutputBounds(Section):
    """What an output cannot pass."""

    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"expected low below high, got {self.low:g} and {self.high:g}.")
        return self


class Output(Section):
    above: float | None = None
    below: float | None = None
    quantiles: list[Level] = Field(default_factory=list)
    shortfalls: list[Level] = Field(default_factory=list)
    noise: Spread | NoiseColumn | None = None
    model_error: Input | None = None
    bounds: OutputBounds | None = None
    gradients: str | dict[str, str] | None = None
    unit: str | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(
                f"above = {self.above:g} with below = {self.below:g} means between them, which is "
                "empty. For both tails, swap them and subtract the probability from 1."
            )
        return self

    @property
    def threshold(self) -> dict[str, float]:
        return self.stated("above", "below")


class RunsTable(TableFormat):
    table: str
    outputs_table: str | None = None
    output_names: list[str] | None = None
    coordinate: str | None = None
    missing_files: Literal["error", "failed", "skip"] = "error"
    first_file: int | None = None
    partial: bool = False
    fidelity: str | None = None
    levels: list[str] | list[float] | None = None
    weight: str | None = None

    @model_validator(mode="after")
    def _levels_of_a_column(self) -> Self:
        if self.levels is not None and self.fidelity is None:
            raise ValueError('levels orders a column; name it with fidelity = "...".')
        return self


class Server(Section):
    url: str
    model: str = "forward"
    config: dict[str, Any] = Field(default_factory=dict)


class CurveTable(TableFormat):
    """Where a command writes a curve."""

    file: str
    column: str | None = None
    coordinate: str | None = None


class Coordinate(Section):
    unit: str


COMMAND_KEYS = ("templates", "files", "output_file", "workdir", "keep", "env", "literal", "unused")


class SimulatorSettings(Section):
    command: Annotated[list[str], Field(min_length=1)] | None = None
    function: str | None = None
    umbridge: Server | None = None
    outputs: list[str] | dict[str, str] | None = None
    curves: dict[str, str | CurveTable] = Field(default_factory=dict)
    templates: Files | None = None
    files: Files | None = None
    output_file: str | None = None
    workdir: str | None = None
    keep: Literal["failed", "all", "none"] = "failed"
    env: dict[str, str | int | float] = Field(default_factory=dict)
    literal: list[str] = Field(default_factory=list)
    unused: list[str] = Field(default_factory=list)
    store: str | None = None
    n_jobs: int = 1
    timeout: Positive | None = None
    retries: Annotated[int, Field(ge=0)] = 0
    stop_after: Annotated[int, Field(ge=0)] = 5
    missing: list[str | float] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(self.stated("command", "function", "umbridge")) != 1:
            raise ValueError("expected exactly one of the keys command, function and umbridge.")
        if self.command is None and (idle := list(self.stated("curves", *COMMAND_KEYS))):
            raise ValueError(f"{idle[0]} applies only to a command.")
        if self.command is None and isinstance(self.outputs, dict):
            raise ValueError("patterns in outputs apply only to a command; give a list of names.")
        return self


class Design(Section):
    method: Literal["lhs", "sobol", "halton", "random", "factorial"] = "lhs"
    widen: float = 1.0


class SurrogateSettings(Section):
    kind: Literal["auto", "gaussian_process", "chaos", "mlp"] = "auto"
    noise: Literal["auto", "random"] | Spread = "auto"
    kernel: str | None = None
    trend: str | None = None
    transforms: bool | None = None
    degree: Count | None = None
    hidden_layer_sizes: list[Count] | None = None
    n_members: Count | None = None
    alpha: Spread | None = None
    max_iter: Count | None = None


class Analysis(Section):
    n_samples: SampleSize | None = None
    method: Literal["sobol", "halton", "lhs", "random"] = "sobol"
    outside: Literal["use", "clip", "redraw", "raise"] = "use"
    support: dict[str, Pair] | None = None
    include_noise: bool = False
    sensitivity: bool = True
    failures: bool = False
    parameter_effects: bool = False
    at: Settings = Field(default_factory=dict)
    n_epistemic: Count | None = None


class Correlation(Section):
    """Rank correlations by pair, and the copula that has them."""

    pairs: dict[str, dict[str, float]] = Field(default_factory=dict)
    copula: Literal["gaussian", "student", "clayton", "gumbel", "frank"] = "gaussian"
    degrees_of_freedom: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """The pairs stand beside the options, and an input may bear an option's name."""
        if not isinstance(given, dict):
            return given
        options = {
            key: given[key]
            for key in ("copula", "degrees_of_freedom")
            if key in given and not isinstance(given[key], dict)
        }
        return {"pairs": {key: given[key] for key in given if key not in options}, **options}


class Document(Section):
    title: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    inputs: Annotated[dict[str, Input], Field(min_length=1)]
    correlation: Correlation = Correlation()
    outputs: dict[str, Output] = Field(default_factory=dict)
    coordinates: dict[str, Coordinate] = Field(default_factory=dict)
    derived: dict[str, Parsed] = Field(default_factory=dict)
    events: dict[str, Parsed] = Field(default_factory=dict)
    runs: RunsTable | None = None
    simulator: SimulatorSettings | None = None
    design: Design = Design()
    surrogate: SurrogateSettings = SurrogateSettings()
    analysis: Analysis = Analysis()
    refine: Refine = Refine()
    calibration: CalibrationSettings | None = None
    optimize: Optimize | None = None
    sweep: list[StatedSweep] = Field(default_factory=list)
    alternatives: dict[str, Annotated[dict[str, Input], Field(min_length=1)]] = Field(
        default_factory=dict
    )

    @field_validator("sweep", mode="before")
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        linked = [name for a, partners in self.correlation.pairs.items() for name in (a, *partners)]
        for name in linked:
            if isinstance(self.inputs.get(name), Data | Samples | Mesh):
                raise ValueError(
                    f"[correlation]: {name!r} is a field or comes from a table, and so has its own "
                    "dependence. Remove the pair."
                )
        if not (simulated := [name for name, stated in self.inputs.items() if stated.simulated]):
            raise ValueError("[inputs]: every input has simulated = false, so the runs have none.")
        variables = [*self.inputs]
        for name, stated in self.inputs.items():
            variables += [f"{name}.{key}" for key, value in stated if isinstance(value, Range)]
        for place, names, known in (
            ("[correlation]", linked, self.inputs),
            ("[analysis] support", self.analysis.support or (), simulated),
            ("[analysis] at", self.analysis.at, variables),
            (
                "[calibration] conditions",
                self.calibration.conditions if self.calibration else (),
                self.inputs,
            ),
            ("[calibration] at", self.calibration.at if self.calibration else (), variables),
            *(
                (f"[alternatives] {key}", own, self.inputs)
                for key, own in self.alternatives.items()
            ),
            ("[optimize] over", self.optimize.over if self.optimize else (), variables),
            ("[sweep] over", [each.over for each in self.sweep], variables),
        ):
            for name in names:
                if name not in known:
                    raise ValueError(f"{place}: no input {name!r}. {near_match(name, known)}")
        for name in self.outputs | self.derived | self.events:
            if name in self.inputs:
                raise ValueError(f"{name!r} cannot be both an input and an output.")
        for key, column in self.runs.stated("fidelity", "weight").items() if self.runs else ():
            if column in self.inputs or column in self.outputs:
                raise ValueError(f"[runs] {key}: {column!r} must not be an input or an output.")
        return self

    @model_validator(mode="after")
    def _expressions_agree(self) -> Self:
        for name in self.derived.keys() & self.events.keys():
            raise ValueError(f"{name!r} stands under both [derived] and [events].")
        for name, output in self.outputs.items():
            idle = output.model_fields_set - {"description"} if name in self.events else set()
            idle |= output.stated("noise", "gradients").keys() if name in self.derived else set()
            if idle:
                raise ValueError(f"[outputs] {name}: {min(idle)} does not apply to its expression.")
        return self

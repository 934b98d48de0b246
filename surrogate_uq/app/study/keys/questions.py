"""The keys of [calibration], [[sweep]], [optimize] and [refine]."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from .reading import TableFormat
from .section import Section
from .values import Count, Level, NoiseColumn, Pair, Parsed, Positive, SampleSize, Settings, Spread

Readings = float | list[float] | list[list[float]] | list[list[list[float]]]
Noise = Positive | Annotated[str, Field(pattern=r"^(unknown|[0-9.]+ ?%)$")]
Conditions = dict[str, float | str | list[float] | list[str]]


class CalibrationSettings(TableFormat):
    """`at` holds the inputs that were known in the test, and so are not to be learned from it.

    `conditions` has those that differed between the tests, or names their columns in the file.
    """

    observations: str | Annotated[dict[str, Readings], Field(min_length=1)]
    noise: (
        Noise
        | list[list[float]]
        | Annotated[
            dict[str, Noise | list[Positive] | list[list[float]] | NoiseColumn], Field(min_length=1)
        ]
    ) = "unknown"
    conditions: list[str] | Conditions = Field(default_factory=dict)
    discrepancy: bool | Spread | dict[str, Spread] | None = None
    include_noise: bool | None = None
    at: Settings = Field(default_factory=dict)
    n_samples: SampleSize | None = None
    predict: bool | Conditions = False
    method: Literal["bayesian", "history_matching"] = "bayesian"
    threshold: Positive | None = None
    rank: Count | None = None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        matching = self.method == "history_matching"
        for key in self.model_fields_set & (
            {"n_samples", "predict"} if matching else {"threshold", "rank"}
        ):
            raise ValueError(f'{key} does not apply to method = "{self.method}".')
        if matching and self.noise == "unknown":
            raise ValueError("history matching needs the noise.")
        for name in set(self.conditions) & set(self.at):
            raise ValueError(f"{name!r} stands under both at and conditions.")
        if isinstance(self.predict, dict) and set(self.predict) != set(self.conditions):
            raise ValueError(f"predict must be true, or give the conditions {[*self.conditions]}.")
        return self

    @property
    def file(self) -> str | None:
        return self.observations if isinstance(self.observations, str) else None


class StatedStatistic(Section):
    output: str | None = None
    statistic: Literal["probability", "mean", "std", "quantile", "shortfall"] | None = None
    p: Level | None = None

    @model_validator(mode="after")
    def _has_its_level(self) -> Self:
        if (self.statistic in ("quantile", "shortfall")) != (self.p is not None):
            raise ValueError('statistic = "quantile" or "shortfall" and p = 0.99 go together.')
        return self


class StatedSweep(StatedStatistic):
    over: str
    values: Annotated[list[float], Field(min_length=2)] | None = None
    level: float | None = None
    between: Pair | None = None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.between and (self.level is None or self.between[0] >= self.between[1]):
            raise ValueError("between = [low, high] says where to look for a level = ....")
        return self


class Quantity(StatedStatistic):
    """A statistic, or else an `expression` of the design variables."""

    expression: Parsed | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.expression and (idle := list(self.stated("output", "statistic"))):
            raise ValueError(f"{idle[0]} does not apply to an expression of the design.")
        return self


class StatedRequirement(Quantity):
    at_most: float | None = None
    at_least: float | None = None

    @model_validator(mode="after")
    def _has_a_level(self) -> Self:
        if not self.stated("at_most", "at_least"):
            raise ValueError("a requirement needs at_most or at_least.")
        return self


class Optimize(Section):
    over: Annotated[list[str], Field(min_length=1)]
    minimize: Quantity | None = None
    maximize: Quantity | None = None
    subject_to: list[StatedRequirement] = Field(default_factory=list)
    choices: dict[str, list[float]] = Field(default_factory=dict)
    confidence: Level = 0.95

    @field_validator("minimize", "maximize", mode="before")
    @classmethod
    def _text_is_an_expression(cls, given: Any) -> Any:
        return {"expression": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_objective(self) -> Self:
        if len(self.stated("minimize", "maximize")) != 1:
            raise ValueError("expected exactly one of the keys minimize and maximize.")
        return self


class Refine(Section):
    rtol: Positive | None = None
    atol: Positive | None = None
    output: str | None = None
    target: (
        list[
            Literal[
                "mean", "std", "probability", "quantiles", "shortfalls", "crossing", "posterior"
            ]
        ]
        | None
    ) = None
    max_runs: Count | None = None
    batch_size: Count | None = None

"""The kinds of value that several tables of a study file take."""

from typing import Annotated, Any, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
)

from .expression import Expression
from .section import Section

Positive: TypeAlias = Annotated[float, Field(gt=0)]
Spread: TypeAlias = Annotated[float, Field(ge=0)]
Level: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Count: TypeAlias = Annotated[int, Field(ge=1)]
Pair: TypeAlias = Annotated[list[float], Field(min_length=2, max_length=2)]
Files: TypeAlias = str | list[str] | dict[str, str]


def _dotted(given: Any) -> Any:
    """TOML reads `R.mean = 1` as a table within a table."""
    if not isinstance(given, dict):
        return given
    tables = {name: own for name, own in given.items() if isinstance(own, dict)}
    inner = {f"{name}.{key}": x for name, own in tables.items() for key, x in own.items()}
    return {name: x for name, x in given.items() if name not in tables} | inner


def _expression(given: Any) -> Expression:
    if not isinstance(given, str):
        raise ValueError(
            f"expected an expression in quotes, got {given!r:.80}. Its settings go under [outputs]."
        )
    return Expression.parse(given)


def _whole(value: float) -> int:
    if not value.is_integer():
        raise ValueError(f"expected a whole number, got {value}.")
    return int(value)


Settings: TypeAlias = Annotated[dict[str, float | str], BeforeValidator(_dotted)]
Parsed: TypeAlias = Annotated[Expression, PlainValidator(_expression)]
SampleSize: TypeAlias = Annotated[float, Field(ge=2), AfterValidator(_whole)]  # so 1e5 will do


class NoiseColumn(Section):
    """Each run's own standard deviation; if `relative`, as a share of its output."""

    column: str
    relative: bool = False

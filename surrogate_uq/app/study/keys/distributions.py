"""The inputs that a study file states by their parameters, and the distribution of each."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, WrapValidator
from scipy import stats

from ....inputs.adapters import as_marginal
from ....inputs.categorical import Categorical
from ....inputs.epistemic import Interval
from ....inputs.families import FAMILIES
from ....inputs.marginal import Marginal
from ....inputs.tabulated import Atoms, constant
from ...scipy_families import SCIPY_FAMILIES
from .section import Section, near_match
from .values import Pair


class Stated(Section):
    """An input as the file states it. `assumed` marks it as a guess.

    One that is not `simulated` is in no run, and serves only expressions.
    """

    assumed: bool = False
    simulated: bool = True
    unit: str | None = None
    description: str | None = None

    @property
    def file(self) -> str | None:
        """The file that it is read from."""
        return None

    def build(self, name: str, folder: Path) -> Marginal:
        raise ValueError("data, samples and field serve only under [inputs]; use observed here.")


class Fixed(Stated):
    value: Annotated[float, WrapValidator(lambda v, check: v if type(v) is int else check(v))]

    def build(self, name: str, folder: Path) -> Marginal:
        return constant(self.value)


class Range(Stated):
    interval: Pair

    def build(self, name: str, folder: Path) -> Marginal:
        return Interval(*self.interval)


class Named(Stated):
    law: str
    mean: float | Range | None = None
    std: float | Range | None = None
    cov: float | Range | None = None
    low: float | Range | None = None
    mode: float | Range | None = None
    high: float | Range | None = None

    def build(self, name: str, folder: Path) -> Marginal:
        families = {**FAMILIES, "integers": _integers}
        if (family := families.get(self.law.casefold())) is None:
            hint = near_match(self.law, families)
            if self.law in SCIPY_FAMILIES:
                hint = f'For scipy\'s distribution of that name, write scipy = "{self.law}".'
            raise ValueError(f"unknown distribution {self.law!r}. {hint}")
        given = self.stated("mean", "std", "cov", "low", "mode", "high")
        taken = inspect.signature(family).parameters
        needed = [key for key, parameter in taken.items() if parameter.default is parameter.empty]
        needed += ["cov" if "cov" in given and "std" not in given else "std"] * ("cov" in taken)
        if not set(needed) <= given.keys() <= taken.keys():
            raise ValueError(
                f"the {self.law} distribution takes {' and '.join(needed)}; got {list(given)}."
            )
        return family(
            **{k: Interval(*v.interval) if isinstance(v, Range) else v for k, v in given.items()}
        )


def _integers(*, low: Any, high: Any) -> Marginal:
    if not (all(isinstance(end, float) and end.is_integer() for end in (low, high)) and low < high):
        raise ValueError(f"integers needs whole numbers low < high, got {low} and {high}.")
    return as_marginal(stats.randint(int(low), int(high) + 1))


class Scipy(Stated):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float]

    scipy: str

    def build(self, name: str, folder: Path) -> Marginal:
        if (family := SCIPY_FAMILIES.get(self.scipy)) is None:
            hint = near_match(self.scipy, SCIPY_FAMILIES)
            raise ValueError(f"scipy.stats has no distribution {self.scipy!r}. {hint}")
        shapes = (family.shapes or "").replace(",", " ").split()
        taken = [*shapes, "loc", *["scale"] * isinstance(family, stats.rv_continuous)]
        given = self.__pydantic_extra__
        for key in given:
            if key not in taken:
                raise ValueError(f"unknown key {key!r} for {self.scipy}. {near_match(key, taken)}")
        if lacking := [shape for shape in shapes if shape not in given]:
            raise ValueError(f"scipy's {self.scipy} also needs {' and '.join(lacking)}.")
        return as_marginal(family(**{k: int(v) if _whole(v) else v for k, v in given.items()}))


def _whole(value: float) -> bool:
    return value.is_integer() and abs(value) < 2**31


class Labels(Stated):
    categories: Annotated[dict[str, float] | list[str], Field(min_length=1)]

    def build(self, name: str, folder: Path) -> Marginal:
        if isinstance(self.categories, dict):
            return Categorical(self.categories)
        if len(set(self.categories)) < len(self.categories):
            raise ValueError(f"the categories must differ, got {self.categories}.")
        return Categorical(dict.fromkeys(self.categories, 1 / len(self.categories)))


class Values(Stated):
    values: Annotated[list[float], Field(min_length=1)]
    probabilities: list[float] | None = None

    def build(self, name: str, folder: Path) -> Marginal:
        n = len(self.values)
        shares = np.full(n, 1 / n) if self.probabilities is None else np.array(self.probabilities)
        if len(set(self.values)) < n:
            raise ValueError("the values must differ. For a sample, use observed = [...].")
        if len(shares) != n or (shares < 0).any() or abs(shares.sum() - 1) > 1e-6:
            raise ValueError(
                f"expected {n} probabilities that are at least 0 and sum to 1, got "
                f"{len(shares)} with sum {shares.sum():g}."
            )
        order = np.argsort(self.values)
        return Atoms(np.array(self.values)[order], shares[order] / shares.sum())

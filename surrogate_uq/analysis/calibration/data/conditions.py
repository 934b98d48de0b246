"""The conditions of the tests: inputs whose values were known in each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ....core.frames import as_pandas
from ....inputs.categorical import Categorical
from ....inputs.families import uniform
from ....inputs.joint import Inputs


def conditions_table(conditions: Any) -> pd.DataFrame:
    if conditions is None:
        return pd.DataFrame(index=[0])
    if isinstance(conditions, Mapping):
        alone = not any(map(np.ndim, conditions.values()))
        if len(lengths := {len(each) for each in conditions.values() if np.ndim(each)}) > 1:
            raise ValueError(f"Each of the conditions needs as many values, got {sorted(lengths)}.")
        conditions = pd.DataFrame(dict(conditions), index=[0] if alone else None)
    table = as_pandas(conditions)
    table = table.to_frame() if isinstance(table, pd.Series) else table
    if not isinstance(table, pd.DataFrame) or not all(isinstance(name, str) for name in table):
        raise TypeError("conditions must be a data frame or a dict that names inputs of the model.")
    if table.empty or table.isna().any(axis=None):
        raise ValueError("conditions must have a value in every row and column.")
    return table.reset_index(drop=True)


def described(conditions: pd.DataFrame) -> list[str]:
    """Each row as text, such as "load = 10, fuel = oil"."""

    def one(name: Any, value: Any) -> str:
        return f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"

    rows = conditions.to_dict("records") or [{}]
    return [", ".join(one(*pair) for pair in row.items()) for row in rows]


def joined(inputs: Inputs, table: pd.DataFrame) -> tuple[Inputs, Inputs]:
    """The prior, and it with any further conditions. A condition without a distribution gets one
    over its own values, on which the model is checked."""
    added: dict[str, Any] = {}
    for name, values in table.items():
        if name in inputs and inputs.dependent[inputs.names.index(name)]:
            raise ValueError(
                f"{name!r} depends on other inputs, so it cannot be a condition alone."
            )
        if name in inputs and not inputs[name].epistemic:
            continue
        if not pd.api.types.is_numeric_dtype(values):
            added[name] = Categorical(values.value_counts(normalize=True, sort=False).to_dict())
        else:
            low, high = float(values.min()), float(values.max())
            added[name] = uniform(low=low, high=high) if low < high else low
    own = {name: marginal for name, marginal in added.items() if name in inputs}
    return (inputs | own if own else inputs), (inputs | added if added else inputs)

"""Rows of some inputs, taken as a new joint distribution of them."""

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.labels import to_positions
from ..categorical import Categorical
from .inputs import Inputs


def sampled_inputs(inputs: Inputs, X: Array, table: pd.DataFrame) -> Inputs:
    """`Inputs.from_samples` of `table`, which holds some columns of the rows `X` of `inputs`.

    A category keeps all its labels in their declared order, which an array's numbers refer to.
    """
    positions, table = to_positions(X, inputs.names, inputs.categories), table.copy()
    categories = {name: labels for name, labels in inputs.categories.items() if name in table}
    for name in categories:
        table[name] = positions[:, inputs.names.index(name)].astype(int)
    found = Inputs.from_samples(table)
    for name, labels in categories.items():
        shares = np.bincount(table[name], minlength=len(labels)) / len(table)
        found.laws[found.names.index(name)] = Categorical(dict(zip(labels, shares)))
    return found

"""Write a model in the current format, and its predictions, for test_saving.py to read for ever.

Run it once for each new format version, and leave the files of earlier versions as they are.
"""

from pathlib import Path

import numpy as np

import surrogate_uq as suq
from surrogate_uq.app.saving.archive import VERSION
from surrogate_uq.core.export import write_csv

INPUTS = suq.Inputs(
    {
        "a": suq.normal(mean=2, std=0.5, low=0),
        "b": suq.uniform(low=0, high=3),
        "material": suq.Categorical({"steel": 0.5, "alloy": 0.5}),
    }
)

if __name__ == "__main__":
    X = suq.design(INPUTS, 28, random_state=0, as_frame=True)
    y = X.a * np.sin(2 * X.b) + abs(X.a - 2) + (X.material == "steel")
    failed = X.b > 2.6
    model = suq.AutoSurrogate(INPUTS, random_state=0).fit(X[~failed], y[~failed], failed=X[failed])
    path = Path(__file__).with_name(f"format_{VERSION}.suq")
    suq.save(model, path)
    points = INPUTS.sample(8, random_state=1, as_frame=True)
    mean, std = model.predict(points, return_std=True)
    write_csv(points.assign(mean=mean, std=std), path.with_suffix(".csv"))

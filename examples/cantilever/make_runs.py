"""Write runs.csv: 60 runs of the finite-element cantilever on a Latin hypercube.

The design is widened, so that some runs come near the limit of the study.
"""

from pathlib import Path

from solver import tip_deflection

import surrogate_uq as suq
from surrogate_uq.core.export import write_csv

INPUTS = suq.Inputs(
    {
        "skin_modulus": suq.lognormal(mean=20000, std=2000),
        "core_modulus": suq.lognormal(mean=5000, std=750),
        "load": suq.normal(mean=10, std=1),
        "length": suq.uniform(low=98, high=102),
    }
)

if __name__ == "__main__":
    runs = suq.design(INPUTS, 60, widen=1.5, random_state=0, as_frame=True)
    runs["deflection"] = [tip_deflection(**row) for row in runs.to_dict("records")]
    write_csv(runs, Path(__file__).with_name("runs.csv"))

"""`failure_probability` on published limit states, with the true function as the model.

Usage: python benchmarks/rare_failures.py [SEEDS]
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

import surrogate_uq as suq

sys.path.insert(0, str(Path(__file__).with_name("scoreboard")))
from limit_states import OPEN_SET

PUBLISHED_PRECISION = 0.005  # the reference values have three or four digits


def main(seeds: int) -> bool:
    warnings.simplefilter("ignore", suq.TrustWarning)
    print(f"{'problem':16} {'method':7} worst error  covered  regions  evaluations  seconds")
    worst = 0.0
    for name, state in OPEN_SET.items():
        inputs = suq.Inputs({f"x{i}": law for i, law in enumerate(state.laws)})
        for method, repeats in (("auto", seeds), ("subset", min(seeds, 2)), ("form", 1)):
            start = time.perf_counter()
            results = [
                suq.failure_probability(state.g, inputs, below=0, method=method, random_state=seed)
                for seed in range(repeats)
            ]
            seconds = (time.perf_counter() - start) / repeats
            value, low, high = np.array([(r.value, r.low, r.high) for r in results]).T
            error = abs(value / state.probability - 1).max()
            room = PUBLISHED_PRECISION * state.probability
            covered = np.sum((low - room <= state.probability) & (state.probability <= high + room))
            worst = max(worst, error if method == "auto" else 0.0)
            print(
                f"{name:16} {method:7} {error:11.1%} {covered:5}/{repeats:<2} "
                f"{len(results[0].failure_points):8} {results[0].n_evaluations:12,} {seconds:8.2f}"
            )
    print(f"The default method's worst error is {worst:.1%}; the target is 5%.")
    return worst <= 0.05


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 5) else 1)

"""What lies behind a result: its model, inputs, runs and seed, as far as it keeps them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...analysis.engine.response import Response
from ...analysis.engine.support_check import SupportCheck
from ...core.names import whole_name
from ...core.result import Result, parts_of
from ...core.runs import Runs
from ...inputs.joint import Inputs, as_inputs
from ...surrogates.base import Surrogate


@dataclass(frozen=True)
class Provenance:
    """`seed` is the analysis's `random_state`, or the number that numpy drew in place of None."""

    surrogates: list[Surrogate]
    inputs: list[Inputs]
    runs: Runs | None
    support: SupportCheck | None
    seed: int | None
    names: list[str]

    @staticmethod
    def of(result: Result) -> "Provenance":
        parts = parts_of(result, (Response, Surrogate, Inputs))

        def every(kind: type) -> list[Any]:
            return [part for part in parts if isinstance(part, kind)]

        responses = every(Response)
        surrogates = [fit.surrogate for r in responses for fit in r.fits] + every(Surrogate)
        inputs = [r.inputs for r in responses] or every(Inputs)
        inputs = inputs or [as_inputs(s.inputs) for s in surrogates if s.inputs is not None]
        names = [name for holder in (*responses, *inputs) for name in holder.names]
        names += [name for s in surrogates for name in (*s.schema_.names, *s.validation_.names)]
        names += map(whole_name, list(names))
        support = getattr(result, "support", None)
        return Provenance(
            distinct(surrogates),
            distinct(inputs),
            next(iter(every(Runs)), None),
            support if isinstance(support, SupportCheck) and len(support.by_input) else None,
            _seed(responses[0]) if responses else None,
            names if responses or surrogates else [],
        )

    def rests_on(self, model: Surrogate) -> bool:
        """Whether on this surrogate or a copy of it, which each analysis takes."""
        return any(each.fitted_ is model.fitted_ for each in self.surrogates)


def distinct(items: Any) -> list[Any]:
    """Each object once, in order. A surrogate's copies share its fit."""
    return list({id(getattr(item, "fitted_", item)): item for item in items}.values())


def _seed(response: Response) -> int | None:
    sequence: Any = response.seed
    # Only the first child of a seed can be made again from the seed's entropy alone.
    first = sequence and sequence.spawn_key == (0,)
    return int(sequence.entropy) if first and np.ndim(sequence.entropy) == 0 else None

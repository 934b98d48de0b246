"""A UM-Bridge model as a simulator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from .outcome import RunFailed


class UMBridge:
    """A UM-Bridge model with a `config`, or with names for its outputs.

    `run` also takes the bare model. The inputs fill the model's input vectors in order.

    Parameters
    ----------
    model : umbridge.HTTPModel or umbridge.Model
    config : dict, optional
        Sent with every request.
    outputs : list of str, optional
        A name for each number of the output vectors.
    """

    def __init__(
        self,
        model: Any,
        *,
        config: Mapping[str, Any] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        self.model, self.config = model, dict(config or {})
        self.outputs = None if outputs is None else list(outputs)
        self.sizes = list(model.get_input_sizes(self.config))
        if self.outputs is not None:
            size = sum(model.get_output_sizes(self.config))
            if not size == len(self.outputs) == len(set(self.outputs)):
                raise ValueError(f"Model {model.name!r} needs {size} different names: {outputs}.")

    def require_inputs(self, names: Sequence[str]) -> None:
        """Refuse inputs that do not fill the model's vectors."""
        if sum(self.sizes) != len(names):
            raise ValueError(
                f"The UM-Bridge model {self.model.name!r} takes {sum(self.sizes)} numbers "
                f"(vectors of {self.sizes}), but X has the {len(names)} columns {list(names)}."
            )

    def __call__(self, X: Array) -> Any:
        import requests

        vectors = [part.tolist() for part in np.split(X[0], np.cumsum(self.sizes)[:-1])]
        try:
            values = np.concatenate(self.model(vectors, self.config))
        except requests.ConnectionError as error:
            raise RunFailed(f"the UM-Bridge server did not answer: {error}", again=True) from None
        except requests.JSONDecodeError as error:
            raise RunFailed(f"the UM-Bridge server answered {error.doc[:200]!r}") from None
        return values if self.outputs is None else dict(zip(self.outputs, values, strict=True))

"""One interface to the three kinds of simulator: command, UM-Bridge model and Python callable."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.function import FunctionModel, with_names
from ..core.labels import array_values, is_numeric
from .bridge import UMBridge
from .calling import Call
from .commands.command import Command
from .commands.launch import Launch
from .rows import Layout
from .storage.fingerprint import fingerprint


def takes_labels(simulator: Any) -> bool:
    """Whether the simulator sees every label itself, and not a number in an array."""
    return isinstance(simulator, Command | FunctionModel)


class Simulator:
    """A simulator bound to its inputs. `target` is a `Launch` or a function of `(1, d)` arrays."""

    def __init__(self, given: Any, layout: Layout, store: Path | None) -> None:
        if hasattr(given, "get_input_sizes"):
            given = UMBridge(given)
        self.given, self.layout, self.store = given, layout, store
        self.outputs = given.outputs if isinstance(given, Command | UMBridge) else None
        self.target: Any
        place = layout.names.index
        values = {place(name): array_values(labels) for name, labels in layout.categories.items()}
        if isinstance(given, Command):
            self.target = Launch(given, layout, store and store.with_name(f"{store.name}.folders"))
        elif isinstance(given, UMBridge):
            given.require_inputs(layout.names)
            _refuse_numerals(layout)
            self.target = Call(given, values, [*map(place, layout.integers), *values])
        elif not callable(given):
            raise TypeError(
                "The simulator must be a function of a (1, d) array, a Command or a UM-Bridge "
                f"model; got {type(given).__name__}."
            )
        else:
            columns = layout.names, layout.categories, layout.integers
            self.target = Call(with_names(given, *columns, by_name=layout.named), values)

    def identity(self, ignored: Collection[str] = ()) -> dict[str, str]:
        """Each part that decides the outputs, by a name that an error message can show."""
        assert self.store is not None
        given = self.given
        parts = {"the order of the inputs": repr(list(self.layout.names))}
        if not takes_labels(given):
            for name, labels in self.layout.categories.items():
                if array_values(labels).tolist() == list(range(len(labels))):
                    parts[f"the order of the labels of {name}"] = repr(list(map(str, labels)))
                else:
                    parts[f"whether it is given the labels of {name} or their positions"] = "labels"
        if isinstance(self.target, Launch):
            return parts | self.target.identity()
        if isinstance(given, UMBridge) and hasattr(given.model, "url"):
            model = given.model
            given = {"url": model.url, "name": model.name, "config": given.config}
            given |= {"sizes": self.given.sizes, "outputs": self.outputs}
        elif isinstance(given, FunctionModel):
            given, parts["from_function"] = given.function, "yes"
        return parts | fingerprint(given, self.store.parent, ignored)


def _refuse_numerals(layout: Layout) -> None:
    """A study file's labels are text, and a server would take the position of "4" for a number."""
    for name, labels in layout.categories.items():
        numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
        if not is_numeric(labels) and numbers.notna().all() and (numbers != numbers.index).any():
            raise ValueError(
                f"The labels {list(labels)} of {name!r} are text, so a UM-Bridge model would get "
                "their positions. Give them as numbers: in a study file, as values = [...]."
            )

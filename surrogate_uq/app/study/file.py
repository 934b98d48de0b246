"""A study file, read and checked."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import or_
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from ...core.diagnostics import Diagnostic
from ...inputs.joint import Inputs
from ...inputs.marginal import Marginal
from ...inputs.measured.observed import FEWEST_VALUES
from ...inputs.random_field import RandomField
from ...tables.names import Names
from ...tables.notes import listing
from ...tables.run_files import files_of, is_many
from ...tables.source import text_lines
from ...tables.table import naming
from .keys.distributions import Stated
from .keys.measured import Data, Mesh, Observed, Samples, joint_of
from .keys.schema import Document, Output
from .keys.section import explain

MOST_BYTES = 10_000_000
_MISTAKES = (
    (r"[^\S \t]", "Replace the no-break space with a plain one."),
    (r"[“”‘’„]", 'Use straight quotes (").'),
    (r'"[^"]*\\', "Write paths with / or in 'single quotes'."),
    (r"= *-?\d+,\d", "Write numbers with a decimal point."),
    (r"[=\[,] *-?\.\d|\d\.(?!\d)", "A decimal point needs a digit on each side, as in 0.5."),
    (r"\b(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"= *(?!true|false)[A-Za-z]", "Put text in quotes."),
    (r"\{[^}]*$", "Keep a { ... } on one line."),
    (r"^\s*[\w-]*([^\w\s=\"'.\[#-]|[^\0-\x7f]| +\w)[^=]*=", "Put such a name in quotes."),
)


@dataclass(frozen=True)
class Study:
    """The checked `document` of the file at `path`, whose `text` it is."""

    path: Path
    text: str
    document: Document

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Study":
        path = Path(path).expanduser()
        if (size := path.stat().st_size) > MOST_BYTES:
            raise ValueError(
                f"{path} has {size:,} bytes, and a study file may have {MOST_BYTES:,}. Is it the "
                "table of runs? `surrogate-uq init` writes a study file for one."
            )
        with naming(path):
            text = "\n".join(line.rstrip("\r\n") for line in text_lines(path.read_bytes(), None))
            try:
                parsed = tomllib.loads(text)
                study = Study(path, text, Document.model_validate(parsed))
            except tomllib.TOMLDecodeError as error:
                raise ValueError(_syntax(str(error), text, path)) from None
            except ValidationError as error:
                raise ValueError(explain(error, parsed)) from None
        return study

    def about(self, place: str) -> AbstractContextManager[None]:
        """A context that puts the file and the place in it before any error message."""
        return naming(f"{self.path}: {place}")

    def locate(self, name: str) -> Path:
        """A path of the study file, which starts from that file's folder."""
        return self.path.parent / Path(name).expanduser()

    @property
    def seed(self) -> int:
        return self.document.seed

    @property
    def title(self) -> str:
        return self.document.title or self.path.name

    @property
    def shareable(self) -> str:
        """The text for a report. [simulator] may hold licence keys and addresses, so it goes."""
        if self.document.simulator is None:
            return self.text
        document = tomlkit.parse(self.text)
        del document["simulator"]
        return f"{tomlkit.dumps(document).rstrip()}\n\n# [simulator] is not shown."

    @cached_property
    def fields(self) -> dict[str, RandomField]:
        fields = {}
        for name, stated in self.document.inputs.items():
            if isinstance(stated, Mesh):
                with self.about(f"[inputs] {name}"):
                    fields[name] = field = stated.random_field(name, self.path.parent)
                    for mode in field.names:
                        if mode in self.document.inputs or mode in self.document.outputs:
                            raise ValueError(f"its mode is called {mode!r}; rename the other.")
        return fields

    @cached_property
    def inputs(self) -> Inputs:
        """In the file's order, with a field's modes in its place."""
        return self._joint(self.document.inputs)

    @cached_property
    def simulated(self) -> Inputs:
        """Those that the simulator takes and the runs hold."""
        entries = {name: each for name, each in self.document.inputs.items() if each.simulated}
        return self.inputs if len(entries) == len(self.document.inputs) else self._joint(entries)

    def _joint(self, entries: Mapping[str, Stated]) -> Inputs:
        marginals, tables = self._marginals(entries, "[inputs]")
        linked = self.document.correlation
        own = [(name, each) for name, each in entries.items() if name in marginals]
        pairs = {(a, b): x for a, row in linked.pairs.items() for b, x in row.items()}
        pairs = {pair: x for pair, x in pairs.items() if set(pair) <= entries.keys()}
        unlinked = linked.pairs and not pairs
        options = {} if unlinked else linked.stated("copula", "degrees_of_freedom")
        with self.about("[correlation]" if pairs or options else "[inputs]"):
            inputs = Inputs(
                marginals,
                pairs or None,
                units={name: each.unit for name, each in own if each.unit},
                descriptions={name: each.description for name, each in own if each.description},
                **options,
            )
        for name in entries.keys() & self.fields:
            unit = entries[name].unit
            about = (entries[name].description or name) + f" ({unit})" * bool(unit)
            modes = enumerate(self.fields[name].names, 1)
            inputs.descriptions |= {mode: f"mode {k} of {about}" for k, mode in modes}
        return reduce(or_, tables, inputs)

    @cached_property
    def alternatives(self) -> dict[str, Inputs]:
        """Each alternative's distributions, for the inputs that it changes."""
        found = {}
        for label, entries in self.document.alternatives.items():
            place = f"[alternatives] {label}:"
            for name, stated in entries.items():
                own = self.document.inputs[name]
                if isinstance(stated, Mesh) or isinstance(own, Mesh):
                    raise ValueError(f"{self.path}: {place} a random field cannot be exchanged.")
                if stated.unit and own.unit and stated.unit != own.unit:
                    raise ValueError(
                        f"{self.path}: {place} state {name!r} in {own.unit}, as the runs have it; "
                        f"got {stated.unit}."
                    )
            marginals, tables = self._marginals(entries, place)
            with self.about(place.rstrip(":")):
                found[label] = reduce(or_, tables, Inputs(marginals))
                found[label].require_aleatory("An alternative")
        return found

    def _marginals(
        self, entries: Mapping[str, Stated], place: str
    ) -> tuple[dict[str, Marginal], list[Inputs]]:
        """Each entry's marginal, and the joint distributions of those that share a table."""
        tables = self._from_tables(entries, place)
        marginals: dict[str, Marginal] = {}
        for name, stated in entries.items():
            if isinstance(stated, Mesh):
                marginals |= self.fields[name].inputs
            elif isinstance(stated, Data | Samples):
                marginals[name] = next(table[name] for table in tables if name in table)
            else:
                with self.about(f"{place} {name}"):
                    marginals[name] = stated.build(name, self.path.parent)
        return marginals, tables

    def with_fields(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, given each field as an array in place of its modes."""
        if not (fields := {k: f for k, f in self.fields.items() if f.names[0] in self.simulated}):
            return function
        modes = sorted(mode for field in fields.values() for mode in field.names)

        def called(**row: Any) -> Any:
            others = {name: value for name, value in row.items() if name not in modes}
            return function(**others, **{name: field(row) for name, field in fields.items()})

        return called

    def _from_tables(self, entries: Mapping[str, Stated], place: str) -> list[Inputs]:
        """The joint distribution of each table of data or samples."""
        groups: dict[tuple[Any, ...], dict[str, Any]] = {}
        for name, stated in entries.items():
            if isinstance(stated, Data | Samples):
                key = type(stated), self.locate(str(stated.file)).resolve(), stated.sheet
                groups.setdefault(key, {})[name] = stated
        found = []
        for group in groups.values():
            with self.about(f"{place} {listing(list(group))}"):
                found.append(joint_of(group, self.path.parent))
        return found

    def _stated(self) -> Iterator[tuple[str, Stated, Callable[[], Marginal]]]:
        """Every distribution of the file: its name in a message, its entry, and its getter."""
        for name, stated in self.document.inputs.items():
            yield name, stated, partial(self.inputs.__getitem__, name)
        for label, entries in self.document.alternatives.items():
            for name, stated in entries.items():
                yield f"{label}.{name}", stated, partial(self.alternatives[label].__getitem__, name)
        for name, output in self.document.outputs.items():
            if error := output.model_error:
                yield f"{name}.model_error", error, partial(error.build, name, self.path.parent)

    @cached_property
    def assumed(self) -> list[Diagnostic]:
        """The warnings about distributions that are marked `assumed`, or rest on too few values."""
        entries = list(self._stated())
        names = [name for name, stated, _ in entries if stated.assumed]
        few = [
            name
            for name, stated, marginal in entries
            if isinstance(stated, Observed) and stated.to_learn and not marginal().measurements
        ]
        own = {"file": self.path.name, "fewest": FEWEST_VALUES}
        kinds = {"assumed_inputs": names, "few_values": few}
        return [Diagnostic(k, names=listing(each), **own) for k, each in kinds.items() if each]

    @property
    def fidelity(self) -> str | None:
        """The table's column of levels."""
        return self.document.runs.fidelity if self.document.runs else None

    @property
    def weight(self) -> str | None:
        """The table's column of weights."""
        return self.document.runs.weight if self.document.runs else None

    @property
    def store(self) -> Path | None:
        """Where the simulator's runs are kept."""
        if (simulator := self.document.simulator) is None:
            return None
        return self.locate(simulator.store or f"{self.path.stem}.sqlite")

    @property
    def tables(self) -> list[Path]:
        """The files of runs: the table, and then any with their outputs."""
        if (runs := self.document.runs) is None:
            return []
        others = [self.locate(name) for name in filter(None, [runs.outputs_table])]
        own = (file for path in others for file in (files_of(path) if is_many(path) else [path]))
        return [self.locate(runs.table), *own]

    @property
    def observations(self) -> list[Path]:
        """The files from which distributions and measured outputs are read."""
        document = self.document
        stated: list[Any] = [*document.inputs.values(), *filter(None, [document.calibration])]
        stated += [each for own in document.alternatives.values() for each in own.values()]
        stated += [
            output.model_error for output in self.document.outputs.values() if output.model_error
        ]
        return list(dict.fromkeys(self.locate(each.file) for each in stated if each.file))

    @property
    def files(self) -> list[Path]:
        """What no command may write over."""
        return [self.path, *self.tables, *self.observations, *([self.store] if self.store else [])]

    @property
    def outputs(self) -> dict[str, Output]:
        """The simulator's, by name or pattern. Only `design` can do without any."""
        computed = self.document.derived | self.document.events
        if not (own := {k: o for k, o in self.document.outputs.items() if k not in computed}):
            raise ValueError(
                f"{self.path}: name the outputs under [outputs], as in stress = {{}}."
                + " Those that expressions read belong there too." * bool(computed)
            )
        return own

    def outputs_among(self, columns: list[str]) -> dict[str, Output]:
        """The settings of each column that is an output. A name outranks a pattern."""
        index, found = Names(columns), {}
        for key, output in self.outputs.items():
            with self.about("[outputs]"):
                for position in index.select([key]):
                    if index.named(key) or position not in found:
                        found[position] = output
        return {columns[position]: found[position] for position in sorted(found)}


def _syntax(message: str, text: str, path: Path) -> str:
    """tomllib's message, with the line itself and a hint at the likely mistake."""
    number = re.search(r"at line (\d+)", message)
    line = text.rstrip("\n").split("\n")[-1] if not number else text.split("\n")[int(number[1]) - 1]
    hint = next((hint for pattern, hint in _MISTAKES if re.search(pattern, line[:500])), "")
    if message.startswith(("Cannot", "Duplicate")):
        hint = "Each name may come only once."
    if path.suffix.casefold() != ".toml":
        hint = "Expected a study file; `surrogate-uq init` writes one for a table of runs."
    return f"not valid TOML: {message}: {line.strip()!r:.120}. {hint}".strip()

"""The base of every table in a study file, and its mistakes in one line."""

import difflib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

# What other tools call the same thing, where spelling alone would not find it.
_SYNONYMS = {
    "min": "low", "lower": "low", "max": "high", "upper": "high", "sd": "std", "sigma": "std",
    "stddev": "std", "mu": "mean", "distribution": "law", "dist": "law", "gaussian": "normal",
    "threshold": "above", "file": "table", "path": "table", "random_state": "seed",
    "argv": "command", "tolerance": "rtol", "constant": "value", "jobs": "n_jobs",
    "what_if": "alternatives", "scenarios": "alternatives", "cvar": "shortfalls",
    "constraints": "subject_to", "objective": "minimize",
}  # fmt: skip
_NUMBERED = ("sweep", "subject_to")  # lists of tables


def near_match(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the one that was meant, or all of them."""
    known = list(known)
    by_case = {name.casefold(): name for name in known}
    meant = _SYNONYMS.get(word.casefold())
    close = [meant] if meant in by_case else difflib.get_close_matches(word.casefold(), by_case, 1)
    if close:
        return f"Did you mean {by_case[str(close[0])]!r}?"
    return f"Expected one of: {', '.join(known[:40])}."


class Section(BaseModel):
    """A TOML table. Nothing is coerced, and an unknown key is an error."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            for key in given:
                if key not in cls.model_fields:
                    hint = near_match(key, cls.model_fields)
                    hint = "It goes before the first table." if key in ("title", "seed") else hint
                    raise ValueError(f"unknown key {key!r}. {hint}")
        return given

    def stated(self, *names: str) -> dict[str, Any]:
        """Those of these keys that the file sets, so that the library's defaults stand."""
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


def explain(error: ValidationError, document: dict[str, Any]) -> str:
    """The first mistake: where it is, what was expected and what came."""
    found = [(_place(fault["loc"], document), fault) for fault in error.errors()]
    # A union reports once for each alternative; the one that got furthest is what was meant.
    first = found[0][0]
    place = max((p for p, _ in found if p[: len(first)] == first), key=len)
    faults = [fault for p, fault in found if p == place]
    telling = [f for f in faults if f["type"] in ("value_error", "missing")]
    if not telling:
        wanted = dict.fromkeys(_expected(fault) for fault in faults)
        text = f"expected {' or '.join(wanted)}, got {faults[0]['input']!r:.80}."
    elif telling[0]["type"] == "missing":
        text = f"the key {telling[0]['loc'][-1]!r} is missing."
    else:
        text = str(telling[0]["ctx"]["error"])
    if not place:
        return text
    return f"[{place[0]}]{' ' * bool(place[1:])}{'.'.join(map(str, place[1:]))}: {text}"


def _expected(fault: Any) -> str:
    if fault["type"] in ("model_type", "dict_type"):
        return "a table { key = value }"
    if fault["type"] in ("too_short", "too_long"):
        bound = "least" if fault["type"] == "too_short" else "most"
        size = fault["ctx"].get("min_length", fault["ctx"].get("max_length"))
        return f"at {bound} {size} item{'s' * (size != 1)}"
    return str(fault["msg"]).removeprefix("Input should be ").replace("a valid ", "a ")


def _place(location: tuple[Any, ...], document: Any) -> tuple[Any, ...]:
    """The keys of the file along pydantic's location, which also names union members."""
    place: list[Any] = []
    for step in location:
        if isinstance(document, list) and isinstance(step, int) and place[-1] in _NUMBERED:
            place.append(f"number {step + 1}")
            document = document[step]
        elif isinstance(document, dict) and step in document:
            place.append(step)
            document = document[step]
    return tuple(place)

"""An entry under [inputs], whose keys say which kind of distribution it is."""

from typing import Annotated, Any, TypeAlias

from pydantic import PlainValidator

from .distributions import Fixed, Labels, Named, Range, Scipy, Stated, Values
from .measured import Data, Mesh, Observed, Samples
from .section import near_match

_KINDS: dict[str, type[Stated]] = {
    "law": Named,
    "interval": Range,
    "categories": Labels,
    "values": Values,
    "observed": Observed,
    "data": Data,
    "samples": Samples,
    "field": Mesh,
    "scipy": Scipy,
    "value": Fixed,
}


def _kinds(given: dict[str, Any]) -> list[str]:
    """The keys that say how the input is stated. `law` is also an option of some other kinds."""
    kinds = [key for key in given if key in _KINDS]
    optional = any(key != "law" and "law" in _KINDS[key].model_fields for key in kinds)
    return [key for key in kinds if not (optional and key == "law")]


def _entry(given: Any) -> Stated:
    if isinstance(given, int | float) and not isinstance(given, bool):
        given = {"value": given}
    if not isinstance(given, dict):
        raise ValueError(
            'expected a number, or a table such as { law = "normal", mean = 10, std = 1 } or '
            f"{{ interval = [9, 11] }}; got {given!r:.80}."
        )
    kinds = _kinds(given)
    if len(kinds) == 1:
        return _KINDS[kinds[0]].model_validate(given)
    known = dict.fromkeys(key for kind in _KINDS.values() for key in kind.model_fields)
    for key in [] if kinds else given:
        if key not in known:
            dotted = isinstance(given[key], dict)
            hint = "Put a name with a dot in quotes." if dotted else near_match(key, _KINDS)
            raise ValueError(f"unknown key {key!r}. {hint}")
    raise ValueError(f"expected exactly one of the keys {', '.join(_KINDS)}; got {list(given)}.")


Input: TypeAlias = Annotated[Stated, PlainValidator(_entry)]

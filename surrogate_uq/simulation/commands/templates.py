"""`{name}` placeholders in arguments and input decks. All other bytes pass through."""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any

# `${name}` belongs to shells and OpenFOAM. A format must end in its type, so `{a: 1}` is no match.
_BRACES = re.compile(
    rb"(?<!\$)\{(?P<name>[^{}\r\n]{1,200}?)(?::(?P<format>[<>]?\+?#?\d*(?:\.\d+)?[deEfFgGs]))?\}"
)
_MOST_CHARACTERS = 20  # CalculiX cuts a longer free-format field, and with it the exponent


def _name(match: re.Match[bytes]) -> str:
    return match["name"].decode(errors="replace").strip()


def placeholders(
    text: bytes, names: Collection[str], literal: Collection[str], where: str
) -> set[str]:
    """The names that `text` uses. What looks like a placeholder but names nothing is an error."""
    used, folded = set(), {name.casefold(): name for name in names}
    for match in _BRACES.finditer(text):
        name = _name(match)
        if name in names:
            used.add(name)
            continue
        word = name.partition(":")[0]
        if word in literal or not re.fullmatch(r"[^\W\d][\w .-]*", word):
            continue
        if word in names and not re.fullmatch(r"[^:]+:\S*\.\d+\w?", name):
            continue  # a mapping in YAML or JavaScript
        near = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0.8)
        if near or match["name"].decode(errors="replace").isidentifier():
            line = text.count(b"\n", 0, match.start()) + 1
            hint = f" Did you mean {{{folded[near[0]]}}}?" if near else ""
            if word in names:
                hint = f" A format ends in its type, as in {{{word}:12.5e}}."
            raise ValueError(
                f"{where}, line {line}: {match[0].decode(errors='replace')} is not a placeholder "
                f"for any of {list(names)}.{hint} If the braces are the simulator's own, "
                f"give literal=[{word!r}]."
            )
    return used


def _compact(value: float) -> str:
    """The digits that read back exactly, or the nearest number that fits `_MOST_CHARACTERS`."""
    if len(repr(value)) <= _MOST_CHARACTERS:
        return repr(value)
    forms = (f"{value:.{digits}{kind}}" for digits in range(12, 18) for kind in "ge")
    short = (re.sub(r"(?<=e[-+])0", "", form) for form in forms)
    fitting = [form for form in short if len(form) <= _MOST_CHARACTERS]
    return min(fitting, key=lambda form: abs(float(form) - value))


def fill(text: bytes, values: Mapping[str, Any]) -> bytes:
    """`text` with its placeholders filled; by default a float is `_compact`."""

    def filled(match: re.Match[bytes]) -> bytes:
        if (name := _name(match)) not in values:
            return match[0]
        if isinstance(values[name], float) and not match["format"]:
            return _compact(float(values[name])).encode()
        try:
            return format(values[name], (match["format"] or b"").decode()).encode()
        except (TypeError, ValueError):
            raise ValueError(
                f"The format in {match[0].decode()} does not suit the value {values[name]!r}."
            ) from None

    return _BRACES.sub(filled, text)

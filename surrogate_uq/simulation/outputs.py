"""Numbers from what a simulator printed. Anything doubtful fails the run."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .outcome import RunFailed

MOST_BYTES = 256 * 2**20
# Fortran writes 1.0D+03, and drops the letter where the exponent has three digits: 1.0-100.
_NUMBER = re.compile(
    r"[-+]?(?:\d+\.\d+[-+]\d{3}(?!\d)|(?:\d+(?:\.\d*)?|\.\d+)(?:[ed][-+]?\d+)?"
    r"|nan(?:\(\w*\)|\b)|inf(?:inity)?\b)",
    re.IGNORECASE | re.ASCII,
)
_CONTINUES = re.compile(r"\.?\d|\.?[eEdD][-+]?\d|[-+]\d|\.?#")
# Decimal commas and separators of thousands: 2,5  1,234.5  1 234,5  1.234,5
_GROUPED = re.compile(
    r"(?<![\d.])(?:\d{1,3}(?:[,'’ \xa0\u202f]\d{3})+(?:[.,]\d+)?|\d+,\d+|\d{1,3}(?:\.\d{3})+,\d+)"
    r"(?!\.?\d)"
)
_NO_VALUE = r"[ \t]*[-+]?(?i:nan|inf|\*{3})"
_USE_PATTERNS = "To pick numbers out of other text, give outputs={name: pattern}"


def read_text(path: Path) -> str:
    """The text of a file that the simulator should have written."""
    if not path.is_file():
        raise RunFailed(f"the simulator wrote no file {path.name}")
    if path.stat().st_size > MOST_BYTES:
        raise RunFailed(
            f"{path.name} is over {MOST_BYTES >> 20} MB; write the outputs to a file of their own"
        )
    return path.read_text(encoding="utf-8-sig", errors="replace")


def number(word: str) -> float | None:
    """The value of a word that is a number and nothing else."""
    if not _NUMBER.fullmatch(word):
        return None
    word = word.lower().partition("(")[0].replace("d", "e")
    return float(re.sub(r"(?<=\d)(?=[-+])", "e", word))


def bare_numbers(text: str, names: Sequence[str]) -> list[float]:
    """One value for each name, from the lines that hold nothing but numbers.

    A log may come first. A heading that lists the names gives their order.
    """
    if "\0" in text:
        raise RunFailed("the output is binary or UTF-16; expected ASCII or UTF-8 text")
    values: list[float] = []
    order = wanted = [name.casefold() for name in names]
    for index, line in enumerate(text.splitlines(), 1):
        words = re.findall(r"[^\s,;\"]+", line)
        numbers = [value for word in words if (value := number(word)) is not None]
        if len(numbers) == len(words):
            values += numbers
        elif values and re.search(r"\d|\*{4}", line):
            raise RunFailed(
                f"line {index} of the output, {line.strip()!r:.80}, follows bare numbers, so it "
                f"is unclear which are the outputs. {_USE_PATTERNS}"
            )
        elif not values:
            heading = [word.casefold() for word in words if word not in "#%"]
            order = heading if sorted(heading) == sorted(set(wanted)) else order
    if len(values) != len(names):
        grouped = len(values) > len(names) and re.search(r"\d,\d", text)
        commas = " (a comma always separates two numbers)" if grouped else ""
        raise RunFailed(
            f"expected {len(names)} bare number(s) for {list(names)!r:.200}, found {len(values)}"
            f"{commas} in an output that ends {text.strip()[-120:]!r}. {_USE_PATTERNS}"
        )
    return values if order == wanted else [values[order.index(name)] for name in wanted]


def matched_numbers(text: str, patterns: Mapping[str, str]) -> list[float]:
    """For each pattern's last match: its group, or else the number that follows it."""
    values = []
    for name, pattern in patterns.items():
        match = None
        for match in re.finditer(pattern, text, re.MULTILINE):  # noqa: B007
            pass
        if match is None:
            raise RunFailed(f"the pattern {pattern!r} for {name!r} matches nothing in the output")
        if match.re.groups:
            start, end = match.span(1)
        else:
            rest = text[match.end() : match.end() + 500]
            start = match.end() + len(rest) - len(rest.lstrip(' \xa0\t=:"'))
            found = _NUMBER.match(text, start)
            end = found.end() if found else start
        word = text[start:end]
        start, end = end - len(word.lstrip()), start + len(word.rstrip())
        # A group such as ([\d.]+) skips a last `tip = NaN`, and would give an earlier value.
        label = text[match.start() : start].strip()
        if label and re.search(re.escape(label) + _NO_VALUE, text[end:]):
            raise RunFailed(f"the last value of {name!r} in the output is not a finite number")
        value = number(text[start:end])
        if value is None or _is_part(text, start, end):
            seen = text[match.start() : max(end, match.end()) + 30].partition("\n")[0]
            raise RunFailed(
                f"the pattern {pattern!r} for {name!r} does not give a plain number such as "
                f"-1234.5 in {seen!r:.150}"
            )
        values.append(value)
    return values


def _is_part(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is only a piece of a longer number."""
    if re.fullmatch(r"[-−\d.]", text[start - 1 : start]) or _CONTINUES.match(text, end):
        return True
    grouped = _GROUPED.finditer(text, max(start - 40, 0), end + 40)
    return any(found.start() < end and start < found.end() for found in grouped)

"""Numbers picked out of a log by their labels. Where lines compete, the run fails."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ..outcome import RunFailed
from ..outputs import NUMBER, number

Match: TypeAlias = re.Match[str]

_WINDOW = 200  # how many characters on either side of a match can belong to its label or value
_GAP = re.compile(r'[ \xa0\t=:"]*')
_CONTINUES = re.compile(
    r"\.?\d|\.?[eEdD][-+]?\d|[-+]\d|\.?#|[ \t]*[x×*·][ \t]*10(?:\^|\*\*|[⁻⁰¹²³⁴-⁹])"
)
_EXPONENT = re.compile(r"[\d.][eEdD][-+]?\d")  # the E of 1.5E+01 is no label
_COMPOUND = re.compile(r"[/:^]\d")  # 3/4  12:30  10^5
# Decimal commas and separators of thousands: 2,5  1,234.5  1 234,5  1.234,5
_GROUPED = re.compile(
    r"(?<![\d.])(?:\d{1,3}(?:[,'’ \xa0\u202f]\d{3})+(?:[.,]\d+)?|\d+,\d+|\d{1,3}(?:\.\d{3})+,\d+)"
    r"(?!\.?\d)"
)
# What follows an integer that may be an index: Stage 2 17, Stage 2 [bar]: 17, Stage 2 is 17.5
_LATER_VALUE = re.compile(r"[ \t]+[-+]?\d|[^,;\n]*?(?:[=:][ \t]*[-+.]?\d|\d\.\d)")
_NO_VALUE = r"[ \t]*[-+]?(?i:nan\b|nanq|inf\b|infinity|\*{3})"
_CLOSING = {"final", "converged", "result"}  # these mark the last value, not another quantity
# Counters of progress and other quantities' values change from line to line of one series.
_PROGRESS = re.compile(
    r"\b(?:\w*step|it|iter\w*|inc|increment|cycle|epoch|sweep|pass|t|time|elapsed|after)"
    r"[ .#]*\d+(?: of \d+)?(?![.:]?\d)|\b[^\W\d]\w* *[=:] *[-+]?\.?\d[\w.:+-]*"
)
# A word, with the integer that numbers it: the 2 of `mode 2` is part of a label.
_WORD = re.compile(r"(?<![\d.])([^\W\d_][^\W_]*)(?:[ _#(\[]+(\d+)(?![-.:/]?\d))?")


def matched_numbers(text: str, patterns: Mapping[str, str]) -> list[float]:
    """Read one number for each pattern from a log.

    Parameters
    ----------
    text : str
    patterns : dict
        A regular expression for each of the `m` outputs, by name.

    Returns
    -------
    list of float, length m
        For each pattern's last match: its group, or else the number that follows it.
    """
    values = []
    for name, pattern in patterns.items():
        try:
            values.append(_value(_chosen(list(re.finditer(pattern, text, re.MULTILINE)))))
        except RunFailed as failure:
            hint = " (it is binary or UTF-16; expected ASCII or UTF-8 text)" * ("\0" in text)
            raise RunFailed(f"the pattern {pattern!r} for {name!r} {failure}{hint}") from None
    return values


def _chosen(matches: list[Match]) -> Match:
    """The last match among those that stand for the same quantity."""
    matches = [m for m in matches if not (m.start() and _EXPONENT.match(m.string, m.start() - 1))]
    if not matches:
        raise RunFailed("matches nothing in the output")
    own = [match for match in matches if not _is_label_prefix(match)]
    if not own:
        raise RunFailed(
            f"matches only the start of a longer label, in {_lines(matches)}. Give the whole label"
        )
    own = [match for match in own if not _starts_in_word(match)] or own
    last = own[-1]
    start, end = _span(last)
    if not last.re.groups and start == end and not _is_assigned(last, start):
        raise RunFailed(
            f"is last followed by no number, in {_lines(own)}. Give the whole label, with its "
            "= or : if other lines start alike"
        )
    if _qualifier(last):
        rivals = {_qualifier(match): match for match in own}
        if len(rivals) > 1:
            raise RunFailed(
                f"matches several labels, in {_lines(rivals.values())}. Give the whole label, "
                "after ^ if it starts its line"
            )
    return last


def _span(match: Match) -> tuple[int, int]:
    """Where a match's number should be."""
    text = match.string
    if match.re.groups:
        word, (start, end) = match[1] or "", match.span(1)
        return end - len(word.lstrip()), start + len(word.rstrip())
    gap = _GAP.match(text, match.end())
    start = gap.end() if gap else match.end()
    return found.span() if (found := NUMBER.match(text, start)) else (start, start)


def _inside_word(text: str, place: int) -> bool:
    return place > 0 and bool(re.fullmatch(r"\w\w", text[place - 1 : place + 1]))


def _is_assigned(match: Match, start: int) -> bool:
    """Whether `=` or `:` stands between the label and the number at `start`."""
    return match.string[match.start() : start].rstrip(' \xa0\t"').endswith(("=", ":"))


def _is_label_prefix(match: Match) -> bool:
    """Whether the match is the start of another label, as `CO` is of `CO2` and of `CO 2 =`."""
    text, (start, end) = match.string, _span(match)
    word, rest = text[start:end], text[end : end + _WINDOW].partition("\n")[0]
    if match.re.groups:  # the pattern says where the number is
        glued = match.start() < start and _inside_word(text, start)
        return glued and match.end() == end and bool(re.match(r"\s*[=:]|\s+[-+.]?\d", rest))
    if not _inside_word(text, match.end()):
        return bool(word and not _is_assigned(match, start) and re.match(r"\s*=(?![=>])", rest))
    # A field of fixed width that is full leaves no space between the label and its value.
    if word.isdigit() or not word:
        return not word or bool(rest.strip())
    return bool(re.match(r"\w|[^,;]*[=:]|\s+[-+.]?\d", rest))


def _qualifier(match: Match) -> tuple[str, ...]:
    """The words that lead up to a label, as `node 7 max` does in `step 3: node 7 max stress`."""
    if not match[0][:1].isalpha() or (match.re.groups and match.start(1) == match.start()):
        return ()
    before = match.string[max(match.start() - _WINDOW, 0) : match.start()].rpartition("\n")[2]
    words = _WORD.findall(_PROGRESS.sub(",", before.casefold()))
    operator = re.findall(r"\w[/*]$", before)  # 1/CO
    return (*(word + index for word, index in words if word not in _CLOSING), *operator)


def _starts_in_word(match: Match) -> bool:
    """Whether the match is the end of another label, as `CO` is of `HCO`."""
    return _inside_word(match.string, match.start()) and bool(_qualifier(match))


def _value(match: Match) -> float:
    text, (start, end) = match.string, _span(match)
    value = number(text[start:end])
    if match.re.groups:
        _require_last(match, start)
    elif value is not None and _may_be_index(match, start, end):
        raise RunFailed(
            f"is followed by {text[start:end]}, which may be part of the label, in "
            f"{_lines([match])}. Give the whole label, or a group around the value"
        )
    compound = not match.re.groups and _COMPOUND.match(text, end)
    if value is None or compound or _is_part(text, start, end):
        raise RunFailed(f"does not give a plain number such as -1234.5 in {_lines([match])}")
    return value


def _may_be_index(match: Match, start: int, end: int) -> bool:
    text = match.string
    if _is_assigned(match, start) or not text[start:end].lstrip("-").isdigit():
        return False
    return _inside_word(text, start) or bool(_LATER_VALUE.match(text, end, end + _WINDOW))


def _require_last(match: Match, start: int) -> None:
    r"""A group such as ([\d.]+) skips a last `tip = NaN` or `tip = -2` for an older value."""
    text = match.string
    if not (label := text[match.start() : start].strip()):
        return
    edge = "" if _inside_word(text, match.start()) else r"(?<!\w)"
    later = re.compile(rf"{edge}{re.escape(label)}(?:{_NO_VALUE}|[ \t]*([-+−])\.?\d)")
    for found in later.finditer(text, match.end()):
        if not found[1]:
            raise RunFailed(f"skips a last value that is not finite, in {_lines([found])}")
        unsigned = text[found.start() : found.start(1)] + text[found.end(1) : found.end() + _WINDOW]
        if match.re.match(unsigned) and not match.re.match(text, found.start()):
            raise RunFailed(f"skips a last value that has a sign, in {_lines([found])}")


def _is_part(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is only a piece of a longer number."""
    if re.fullmatch(r"[-−\d.]", text[start - 1 : start]) or _CONTINUES.match(text, end):
        return True
    grouped = _GROUPED.finditer(text, max(start - 40, 0), end + 40)
    return any(found.start() < end and start < found.end() for found in grouped)


def _lines(matches: Iterable[Match]) -> str:
    """The lines of the last few matches, for a message."""
    shown = []
    for match in sorted(matches, key=re.Match.start)[-4:]:
        text, place = match.string, match.start()
        before = text[max(place - 60, 0) : place].rpartition("\n")[2]
        line = before + text[place : place + 90].partition("\n")[0]
        shown.append(f"line {text.count(chr(10), 0, place) + 1}, {line.strip()!r}")
    return " and ".join(shown)

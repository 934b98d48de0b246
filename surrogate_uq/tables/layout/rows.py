"""Which row names the columns, which rows are data, and which are titles, units or totals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_high

from ..names import Names, unquoted
from ..notes import listing
from ..numbers import NO_VALUE, is_number, is_text
from ..source import RawTable, Row
from .margins import (
    SEARCHED_COLUMNS,
    SEARCHED_ROWS,
    numeric_columns,
    with_row_names,
    without_notes,
    without_side_blocks,
)
from .summaries import count_runs

_SYMBOL = (
    r"([kMGmcµμun]?(m|g|s|N|Pa|J|W|Hz|V|A|K|mol|bar|L)|°[CF]?|deg\w*|rad|psi|ksi|ft|in|lbf?|h)"
)
UNIT = re.compile(rf"|[-–1%]|\[.*\]|\(.*\)|(1/)?({_SYMBOL}(\^?-?[\d²³])?[/*·. ]?){{1,4}}")


@dataclass(frozen=True)
class TableLayout:
    """A table's names (empty where it has none) and its data rows, all of one length.

    `short` holds the lines that ended early and were filled up with empty cells. `remarks`
    holds the text of the lines left out.
    """

    names: list[str]
    rows: list[Row]
    short: list[int]
    notes: list[str]
    remarks: list[str] = field(default_factory=list)


def find_layout(
    grid: RawTable, header: int | bool | None, wanted: Sequence[str], decimal: str | None
) -> TableLayout:
    """Tell the header and the data from the rest. A row that holds `wanted` names is the header."""
    spaced = grid.delimiter == " "
    rows, aside = without_side_blocks(without_notes(grid.rows), wanted)
    rows = with_row_names(rows, wanted)
    tail = [row.cells for row in rows if not _is_comment(row)][-30:]
    if not tail:
        raise ValueError("there are no rows of data.")
    tail = [cells for cells in tail if any(map(is_number, cells))] or tail
    numeric = numeric_columns(tail)
    filled = median_high(map(_filled, tail))
    width = Counter(map(_length, tail)).most_common(1)[0][0]
    if spaced and width == 1:
        rows = [
            Row(line, [" ".join(cells)]) if cells[1:] else Row(line, cells) for line, cells in rows
        ]

    def has_words(row: Row) -> bool:
        return any(is_text(row.cells[i]) for i in numeric if i < len(row.cells))

    def is_data(row: Row) -> bool:
        return not _is_comment(row) and not has_words(row) and _filled(row.cells) >= filled

    if header is None:
        first = next((i for i, row in enumerate(rows) if is_data(row)), 0) if numeric else 1
        lead = [row for row in rows[:first] if any(map(is_text, row.cells))]
        # Numbers in a preamble can pass for the first run, so named columns count below it too.
        below = [row for row in rows[first : first + 20] if has_words(row)]
        head = (
            _named_row(lead[-SEARCHED_ROWS:], wanted, width, spaced)
            or _named_row(below[:1], wanted, width, spaced)
            or _likely_row(lead, width, spaced)
        )
    elif header is False:
        head = None
    else:
        head = next((row for row in rows if header is True or row.line == header), None)
        if head is None:
            raise ValueError(
                f"header={header} is an empty line or past the end; lines count from 1. "
                "For no header, set it to false."
            )

    start = rows.index(head) + 1 if head else 0
    while start < len(rows) and _is_preamble(rows[start], has_words(rows[start]), head):
        start += 1
    end = len(rows)
    while end > start + 1 and _is_footer(rows[end - 1], has_words(rows[end - 1])):
        end -= 1
    body = [
        row
        for row in rows[start:end]
        if not _is_comment(row) and not (head and row.cells == head.cells and has_words(row))
    ]
    if not body:
        raise ValueError("there are no rows of data below the header.")
    if header is None and not head and width > 1:
        _refuse_counting_row(body[0])

    names = _names(head, spaced) if head else []
    source = f"the header on line {head.line}" if head else "most rows"
    size = len(names) or (width if spaced else Counter(map(len, tail)).most_common(1)[0][0])
    runs, notes = count_runs(body, size, spaced, decimal)
    body = body[:runs]
    kept = {row.line for row in body} | {head.line if head else 0}
    others = {row.line: " ".join(row.cells).strip() for row in grid.rows if row.line not in kept}
    notes += [
        f"Left out line(s) {listing(list(others))}, which hold titles, units, comments or totals: "
        f"{listing(list(others.values()), 3)}."
    ] * bool(others)
    notes += [f"Left out the cells beside the table: {listing(aside, 6)}."] * bool(aside)
    needed = _length(names) or width
    for row in body:
        if _length(row.cells) > size or (spaced and len(row.cells) < size):
            raise ValueError(
                _wrong_width(row.line, _length(row.cells), source, size, grid.delimiter)
            )
    short = [row.line for row in body if len(row.cells) < needed]
    for row in body:
        row.cells[size:] = []
        row.cells.extend([""] * (size - len(row.cells)))
    return TableLayout(names, body, short, notes, [*others.values(), " ".join(aside)])


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _length(cells: list[str]) -> int:
    """The number of cells up to the last one that holds anything."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "%", "//")) and not NO_VALUE.fullmatch(row.cells[0])


def _is_units(row: Row) -> bool:
    cells = row.cells[:SEARCHED_COLUMNS]
    return all(map(UNIT.fullmatch, cells)) and any(cell not in ("", "1") for cell in cells)


def _names(row: Row, spaced: bool) -> list[str]:
    """A header's cells, less the comment sign that Dakota and numpy put before them."""
    first, *rest = row.cells
    if spaced or re.match(r"#.|% |%eval_id", first):
        first = first.lstrip("#%").strip()
    cells = rest if spaced and not first else [first, *rest]
    return [unquoted(" ".join(cell.splitlines())) for cell in cells]


def _named_row(rows: list[Row], wanted: Sequence[str], width: int, spaced: bool) -> Row | None:
    """The row of about the table's width that holds most of the wanted names."""
    wanted = [name for name in wanted[:20] if name.strip("*?") and not is_number(name)]
    best, most = None, (0, False, False)
    for row in rows if wanted else []:
        cells = _names(row, spaced)
        if (len(cells) == width) if spaced else (_filled(cells) > width / 2):
            names = Names(cells)
            hits = sum(map(names.has, wanted))
            units = best is not None and _is_units(row)
            if hits and (score := (hits, _length(cells) >= width, not units)) >= most:
                best, most = row, score
    return best


def _likely_row(lead: list[Row], width: int, spaced: bool) -> Row | None:
    """The fullest row above the data: the last such, unless it holds units or is a comment."""
    if spaced:
        fitting = [row for row in lead if len(_names(row, spaced)) == width]
    else:
        fitting = [row for row in lead if len(row.cells) >= width]
        fitting = [row for row in fitting if _filled(row.cells) > 1 or width < 3]
    if not fitting:
        # A header that does not fit is an error, which comes when the rows are measured against it.
        prose = [row for row in lead if not _is_comment(row) or "%eval" in row.cells[0].lower()]
        return next((row for row in prose[::-1] if _filled(row.cells) > 1 or width < 3), None)

    def merit(row: Row) -> tuple[bool, bool, int, int]:
        words = sum(map(is_text, row.cells[:SEARCHED_COLUMNS]))
        units = _is_units(row) and row is not fitting[0]
        return not units, not _is_comment(row), min(words, width), row.line

    return max(fitting, key=merit)


def _is_preamble(row: Row, has_words: bool, head: Row | None) -> bool:
    """Whether a row between the header and the data is no run, not even a mistyped one."""
    if _is_comment(row) or all(re.fullmatch(r"[-=:+]{3,}|", cell) for cell in row.cells):
        return True
    if head and _is_units(row):
        return has_words or set(row.cells) <= {"-", "–", ""}
    return has_words and _is_prose(row)


def _is_prose(row: Row) -> bool:
    """Whether a row has no number, nor what may be a mistyped one in a table of one column."""
    if len(row.cells) == 1 and len(row.cells[0].split()) <= 2:
        return not re.search(r"\d", row.cells[0])
    return not any(map(is_number, row.cells))


def _is_footer(row: Row, has_words: bool) -> bool:
    return _is_comment(row) or (has_words and _is_prose(row))


def _refuse_counting_row(row: Row) -> None:
    cells = [cell for cell in row.cells if cell]
    if len(cells) > 1 and cells == [str(i) for i in range(len(cells))]:
        raise ValueError(
            f"line {row.line} counts 0, 1, ..., and may be a header or a run. "
            f"Give header={row.line} or header=False."
        )


def _wrong_width(line: int, count: int, source: str, size: int, delimiter: str) -> str:
    fixes = {
        ",": 'If commas mark decimals or thousands, quote those numbers; or give decimal=",".',
        " ": "Write NA for a missing value, and put names that hold spaces in double quotes.",
    }
    return (
        f"line {line} has {count} values, against {size} in {source}. "
        f"{fixes.get(delimiter, 'Give each column a name.')} "
        "If the header was mistaken, give its line as header=, or header=False."
    )

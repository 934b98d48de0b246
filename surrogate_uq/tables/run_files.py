"""Outputs in a file for each run, matched to the rows of the table of inputs."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mode
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..core.arrays import choice
from .columns import Table
from .names import folded, is_identifier, shape
from .notes import listing

Reader: TypeAlias = Callable[[Path], tuple[dict[str, Any], list[str]]]  # a run's outputs, and notes
_FEW_EARLY = 0.1  # if no more of the runs end before the others, they may have been cut short


def is_many(path: Any) -> bool:
    """Whether this is a list of files, a folder, or a pattern with `*`."""
    if isinstance(path, list | tuple):
        return True
    return "*" in os.fspath(path) or Path(path).expanduser().is_dir()


def files_of(path: str | os.PathLike[str]) -> dict[Path, str]:
    """The files that a folder or a pattern stands for, each with the text that `*` matches."""
    text = os.path.normpath(Path(path).expanduser())
    parts = (text if "*" in text else os.path.join(text, "*")).split("*")
    pattern = re.compile("(.*)".join(map(re.escape, parts)), re.IGNORECASE)
    found = sorted(filter(os.path.isfile, glob.glob("*".join(map(glob.escape, parts)))))
    return {Path(file): " ".join(m.groups()) for file in found if (m := pattern.fullmatch(file))}


def run_files_table(
    inputs: Table, source: Any, read: Reader, missing_files: str, first_file: int | None
) -> tuple[Table, Table]:
    """The `inputs`, less any rows that are skipped, and the table of their outputs."""
    choice("missing_files", missing_files, ("error", "failed", "skip"))
    labels, files, notes = _matched(inputs, source, first_file)
    lacking = [row for row, file in enumerate(files) if file is None]
    if lacking:
        runs = listing([labels[row] for row in lacking], 6)
        if missing_files == "error" or len(lacking) == len(files):
            raise ValueError(
                f"there is no file for {len(lacking)} of the {len(files)} runs: run(s) {runs}, the "
                f'first on line {inputs.lines[lacking[0]]}. Give missing_files="failed" if they '
                'crashed, or missing_files="skip" if they have not been run. '
                "If the files' numbers start elsewhere, give first_file."
            )
        if missing_files == "skip":
            notes.append(f"Left out {len(lacking)} run(s) that have no file: {runs}.")
            kept = [row for row, file in enumerate(files) if file]
            inputs = inputs.rows(kept)
            labels, files = [labels[k] for k in kept], [files[k] for k in kept]
    found: list[dict[str, Any]] = []
    said: dict[str, str] = {}
    for label, file in zip(labels, files):
        try:
            own, more = read(file) if file else ({}, [])
        except ValueError as error:
            raise ValueError(f"run {label}, in {error}") from None
        found.append(own)
        said = {shape(note): f"In run {label}: {note}" for note in more} | said
    columns = list(dict.fromkeys(name for own in found for name in own))
    table = Table(columns, inputs.lines, np.full((len(found), len(columns)), np.nan), {})
    places = [f"run {label}, in {file}" for label, file in zip(labels, files)]
    for i, name in enumerate(columns):
        cells = [own.get(name, np.nan) for own in found]
        _check_alike(name, cells, places)
        if any(map(np.ndim, cells)):
            table.put_gridded(i, cells)
            notes += _early_ends(name, cells, labels) + _gaps(name, cells, labels)
        else:
            table.numbers[:, i] = cells
    inputs.notes += [*notes, *said.values()]
    return inputs, table


def _check_alike(name: str, cells: list[Any], places: list[str]) -> None:
    """Refuse a run whose output differs from the others' in its units, its kind or its axis."""
    for key, what in (("units", repr(name)), ("coordinate_units", f"the coordinate of {name!r}")):
        units = [getattr(cell, "attrs", {}).get(key) for cell in cells]
        for place, unit, usual in _unusual(places, units, str):
            raise ValueError(
                f"{place}: {what} is in {unit}, where other runs have {usual}. Convert that file; "
                "units are not converted."
            )
    for place, cell in zip(places, cells) if any(map(np.ndim, cells)) else ():
        if not np.ndim(cell) and not np.isnan(cell):
            raise ValueError(
                f"{place}: {name!r} is one value, where other runs have a curve or a map. If the "
                "run was cut short, remove its file."
            )
    axes = [str(cell.index.name) if isinstance(cell, pd.Series) else "" for cell in cells]
    for place, axis, usual in _unusual(places, axes, folded):
        raise ValueError(
            f"{place}: {name!r} lies along {axis!r}, where other runs have {usual!r}. If they are "
            "the same, rename that column."
        )


def _unusual(places: list[str], texts: list[Any], key: Callable[[str], str]) -> list[Any]:
    """Each place whose text is neither empty nor the commonest; with its text and that one."""
    usual = mode([*filter(None, texts)] or [""])
    return [
        (at, text, usual) for at, text in zip(places, texts) if text and key(text) != key(usual)
    ]


def _gaps(name: str, cells: list[Any], labels: list[Any]) -> list[str]:
    curves = ((label, c) for label, c in zip(labels, cells) if isinstance(c, pd.Series))
    lacking = [label for label, curve in curves if curve.isna().any()]
    note = f"{name!r} lacks some values in run(s) {listing(lacking)}, whose other values are used."
    return [note] * bool(lacking)


def _early_ends(name: str, cells: list[Any], labels: list[Any]) -> list[str]:
    ends = {k: c.index.max() for k, c in zip(labels, cells) if isinstance(c, pd.Series)}
    usual, count = Counter(ends.values()).most_common(1)[0] if ends else (0, 0)
    early = [label for label, end in ends.items() if end < usual]
    if not early or count < (1 - _FEW_EARLY) * len(ends):
        return []
    return [
        f"{name!r} ends before {usual:g}, where the others do, in run(s) {listing(early)}. That "
        "end is taken as a result. If those runs were cut short, remove their files."
    ]


def _matched(
    inputs: Table, source: Any, first: int | None
) -> tuple[list[Any], list[Path | None], list[str]]:
    """Each row's label and its file, and notes on how they were matched."""
    rows = range(len(inputs.lines))
    if isinstance(source, list | tuple):
        if len(source) != len(rows):
            raise ValueError(f"there are {len(rows)} runs, but {len(source)} files in the list.")
        paths = [Path(each).expanduser() for each in source]
        return [row + 1 for row in rows], [p if p.is_file() else None for p in paths], []
    if not (found := files_of(source)):
        raise ValueError("no file fits that pattern.")
    labels, by_label, how = _by_name(inputs, found) or _by_number(inputs, found, first)
    if first is not None and labels != [first + row for row in rows]:
        raise ValueError(f"first_file={first} disagrees with {how}. Leave first_file out.")
    files = [by_label.get(label) for label in labels]
    notes = [
        f"Matched the files by {how}: {os.path.join(*file.parts[-2:])} is of line {line}."
        for line, file in zip(inputs.lines, files)
        if file
    ][:1]
    if extra := [file.name for file in found if file not in {*files}]:
        notes.append(f"Left out the file(s) {listing(extra, 4)}, which are of no run.")
    return labels, files, notes


def _by_name(
    inputs: Table, found: dict[Path, str]
) -> tuple[list[Any], dict[Any, Path], str] | None:
    """By the first column of text whose labels stand, as whole words, in the files' paths."""
    for column in filter(inputs.is_text, inputs.cells):
        labels = inputs.labels(column)
        by_label: dict[Any, Path] = {}
        for label in labels if len(set(labels) - {None}) == len(labels) else ():
            word = re.compile(rf"(?<![^\W_]){re.escape(str(label))}(?![^\W_])")
            exact = [f for f, text in found.items() if label in (text, f.name, f.stem)]
            own = exact or [f for f in found if word.search("/".join(f.parts[-2:]))]
            if len(own) > 1:
                raise ValueError(
                    f"run {label!r} fits {listing([*map(str, own)], 3)}. Narrow the pattern."
                )
            by_label |= dict(zip([label], own))
        if by_label:
            return labels, by_label, f"the column {inputs.names[column]!r}"
    return None


def _by_number(
    inputs: Table, found: dict[Path, str], first: int | None
) -> tuple[list[Any], dict[Any, Path], str]:
    """By a number in the files' paths: the run's in a column of identifiers, or else its row's."""
    numbers = zip(*([*map(int, re.findall(r"\d+", text))] for text in found.values()))
    distinct = list(dict.fromkeys(own for own in numbers if len(set(own)) == len(own)))
    if len(distinct) != 1:
        raise ValueError(
            f"cannot tell each file's run from names such as {listing([*found.values()], 3)}. Let "
            "* stand for the run's number alone, or give a list of the files in the rows' order."
        )
    by_label = dict(zip(distinct[0], found))
    for i, name in enumerate(inputs.names):
        own = [re.findall(r"\d+", label or "") for label in inputs.labels(i)] * is_identifier(name)
        if own and all(len(each) == 1 for each in own):
            if len(set(labels := [int(each[0]) for each in own])) < len(labels):
                raise ValueError(f"the column {name!r} repeats a number, so it fits no one file.")
            return labels, by_label, f"the column {name!r}"
    if first is None:
        first = 0 if 0 in by_label else 1
        if first and max(by_label) < (n := len(inputs.lines)):
            raise ValueError(
                f"there are {n} runs, and no file numbered 0 or {n}, so the numbers may count the "
                "rows from either 0 or 1. Give the first row's number as first_file=0 or 1."
            )
    return [*range(first, first + len(inputs.lines))], by_label, f"row, counting from {first}"

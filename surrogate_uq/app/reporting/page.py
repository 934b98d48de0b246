"""`report`: the parts of a page, and their order."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ...analysis.calibration.result import Calibration
from ...analysis.history_matching.result import HistoryMatch
from ...analysis.reliability.result import FailureProbability
from ...core.diagnostics import Diagnostic, merged
from ...core.estimate import Estimate
from ...core.export import replacing
from ...core.glossary import Glossary
from ...core.progress import progress
from ...core.result import Limits, Result, left_out
from ...core.runs import Runs, given_runs
from ..study.findings import Findings
from ..study.keys.section import near_match
from ..study.questions.calibration import calibration_note
from . import record, sections
from .answer import Answer, answers, of_estimate
from .blocks import ReportSection
from .provenance import Provenance, distinct

_MARK = b'<meta name="generator" content="surrogate_uq'
_SEVERAL_LIMITS = "Each section says what its intervals leave out, such as errors of the simulator."
FilePath = str | os.PathLike[str]


def report(
    result: Result | Sequence[Result] | Mapping[str, Result | Estimate],
    path: FilePath,
    *,
    title: str | None = None,
    units: Mapping[str, str] | None = None,
    descriptions: Mapping[str, str] | None = None,
    runs: Any = None,
    files: FilePath | Sequence[FilePath] = (),
) -> None:
    """Write a study as one HTML page that needs no other file, no network and no script.

    It opens with the answers, their intervals, whether each is trusted, and what to do where one is
    not. The figures, plots and checks follow, and then what it takes to repeat the study.

    Parameters
    ----------
    result : result, list of results, or dict of results by heading
        What `propagate` and other analyses gave. A dict may also hold single figures of those
        results, such as `result.probability(above=6)`, which then lead the answers.
    path : path
    title : str, optional
        The page's heading.
    units, descriptions : dict of str, optional
        By the name of an input or output. They outrank those that the inputs declare.
    runs : Runs or (X, y), optional
        Those of the fit, to list the failed ones and the inputs of those predicted worst.
    files : path or list of paths, optional
        The source of the runs, the script and the like. The page gives each one's SHA-256.

    Examples
    --------
    >>> import pathlib, tempfile, surrogate_uq as suq
    >>> inputs = {"x": suq.normal(mean=3, std=1)}
    >>> result = suq.propagate(lambda X: 2 * X[:, 0], inputs, n_samples=4096, random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report({"Load": result}, page := pathlib.Path(folder, "r.html"), units={"y": "kN"})
    ...     "Mean of y" in page.read_text(encoding="utf-8")
    True
    """
    results, figures = _given(result)
    parts = [part for heading, one in results for part in _parts(heading, one)]
    runs = None if runs is None else given_runs(runs, pd.DataFrame)
    paths = [files] if isinstance(files, str | os.PathLike) else files
    sources = [Path(each).expanduser().resolve(strict=True) for each in paths]
    if Path(path).expanduser().resolve() in sources:
        raise ValueError(f"{path} is one of files=. Give the report another name.")
    given = _stated(parts, units, descriptions)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with replacing(Path(path).expanduser()) as scratch:
        own = [part.section(given) for part in progress(parts, "Reporting")]
        limits = {note for section in own for note in section.sentences if isinstance(note, Limits)}
        page = environment.get_template("page.html").render(
            title=title
            or (results[0][1].summary().title if len(results) == 1 else "Uncertainty study"),
            **_opening(parts, own, figures, given),
            left_out=next(iter(limits), left_out()) if len(limits) <= 1 else _SEVERAL_LIMITS,
            sections=[
                *own,
                *_checks(parts, runs, given),
                *_record(parts, own, sources, _glossary(parts, given)),
            ],
            version=version("surrogate_uq"),
        )
        scratch.write_text(page, encoding="utf-8")


def is_report(path: Path) -> bool:
    """Whether `report` wrote this file."""
    with path.open("rb") as file:
        return _MARK in file.read(500)


@dataclass(frozen=True)
class _Part:
    """One result. It is `answered` if its lines are among those of the `study` that found it."""

    heading: str | None
    result: Result
    provenance: Provenance
    study: Findings | None = None
    answered: bool = False

    def glossary(self, given: Glossary) -> Glossary:
        """Its own and its study's: another result may use the same name for something else."""
        return _glossary(list(_parts(None, self.study)) if self.study else [self], given)

    def section(self, given: Glossary) -> ReportSection:
        own = sections.section(self.result, self.glossary(given))
        return replace(own, heading=self.heading or own.heading)


def _given(result: Any) -> tuple[list[tuple[str | None, Result]], dict[str, Estimate]]:
    """The results under their headings, and the single figures."""
    pairs: list[tuple[Any, Any]] = [(None, result)]
    if isinstance(result, Mapping):
        pairs = [(str(heading), one) for heading, one in result.items()]
    elif isinstance(result, list | tuple):
        pairs = [(None, one) for one in result]
    results = [(heading, one) for heading, one in pairs if isinstance(one, Result)]
    figures = {heading: one for heading, one in pairs if not isinstance(one, Result)}
    for heading, one in figures.items():
        if heading is None or not isinstance(one, Estimate):
            raise TypeError(
                "report(result, path) takes the result of an analysis such as propagate, or a list "
                f"or dict of such results; got {type(one).__name__}."
            )
        if np.ndim(one.value):
            raise ValueError(f"{heading!r} holds {np.size(one.value)} figures. Select one.")
    if not results:
        raise ValueError("report needs at least one result of an analysis, for its checks.")
    return results, figures


def _parts(heading: str | None, result: Result) -> Iterator[_Part]:
    if not isinstance(result, Findings):
        yield _Part(heading, result, Provenance.of(result))
        return
    yield _Part(heading, result, replace(Provenance.of(result.main), runs=result.fit.runs), result)
    for name, further in result.further.items():
        answered = name == "Sensitivity" or isinstance(further, FailureProbability)
        yield _Part(name, further, Provenance.of(further), result, answered)


def _glossary(parts: list[_Part], given: Glossary) -> Glossary:
    holders = [
        *(model for part in parts for model in part.provenance.surrogates),
        *(inputs for part in reversed(parts) for inputs in reversed(part.provenance.inputs)),
    ]
    return Glossary.of([given, *reversed(holders), *(part.result for part in parts)])


def _stated(parts: list[_Part], units: Any, descriptions: Any) -> Glossary:
    """What the call says, which holds for all results."""
    told = all(part.provenance.names for part in parts)
    names = dict.fromkeys(name for part in parts for name in part.provenance.names) if told else {}
    return Glossary(_checked("units", units, names), _checked("descriptions", descriptions, names))


def _checked(key: str, texts: Any, names: Collection[str]) -> dict[str, str]:
    """`names` are all the inputs and outputs, or empty where some result does not tell its own."""
    if texts is None:
        return {}
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
        raise TypeError(f"{key}= must be a dict of text by input or output name, got {texts!r}.")
    for name in texts:
        if names and name not in names:
            hint = near_match(str(name), names)
            raise ValueError(f"{key}= names {name!r}, which is no input or output here. {hint}")
    return dict(texts)


def _opening(
    parts: list[_Part], own: list[ReportSection], figures: dict[str, Estimate], given: Glossary
) -> dict[str, Any]:
    """The answers by section, each with the numbers of the concerns that bear on it."""
    found: list[tuple[int, str, list[Answer]]] = []
    warnings: list[Diagnostic] = []
    for place, (part, section) in enumerate(zip(parts, own), 1):
        result, assumed = part.result, part.study.premises if part.study else []
        warnings += [*assumed, *result.warnings]
        if not part.answered:
            lines = [
                replace(a, warnings=[*assumed, *a.warnings])
                for a in answers(result, part.glossary(given))
            ]
            found.append((place, section.heading, lines))
    if figures:
        found.insert(0, (0, "", [of_estimate(*pair, given) for pair in figures.items()]))
    concerns = merged([*warnings, *(w for *_, lines in found for a in lines for w in a.warnings)])
    numbers = {each.key: number for number, each in enumerate(concerns, 1)}
    groups = [
        (
            place,
            heading,
            [(line, sorted({numbers[w.key] for w in line.warnings})) for line in lines],
        )
        for place, heading, lines in found
    ]
    marks = [own for _, _, lines in groups for _, own in lines]
    return {
        "premises": [
            calibration_note(part.study.study, part.result)
            for part in parts
            if part.study and isinstance(part.result, Calibration | HistoryMatch)
        ],
        "groups": groups,
        "total": len(marks),
        "doubted": sum(map(bool, marks)),
        "concerns": [
            (concern, sum(number in own for own in marks))
            for number, concern in enumerate(concerns, 1)
        ],
    }


def _checks(parts: list[_Part], runs: Runs | None, given: Glossary) -> Iterator[ReportSection]:
    """Those of each surrogate once, however many results rest on it."""
    models = distinct(model for part in parts for model in part.provenance.surrogates)
    for k, model in enumerate(models, 1):
        own = [part for part in parts if part.provenance.rests_on(model)]
        users = [part.provenance for part in own]
        glossary = Glossary.of([given, model, *(part.glossary(given) for part in own)])
        known = next((user.runs for user in users if user.runs is not None), runs)
        found = [sections.validation(model, glossary)]
        found += _supports(users, glossary)
        found.append(sections.runs_to_check(model, known, glossary))
        which = f" of surrogate {k}" * (len(models) > 1)
        yield from (replace(each, heading=each.heading + which) for each in found)
    exact = [part for part in parts if not part.provenance.surrogates]
    yield from _supports([part.provenance for part in exact], _glossary(exact, given))


def _supports(users: list[Provenance], glossary: Glossary) -> list[ReportSection]:
    """The first check that found inputs at fault, or else the first. Each result notes its own."""
    checks = sorted((user.support for user in users if user.support), key=lambda c: not c.faults)
    return [sections.support(check, glossary) for check in checks[:1]]


def _record(
    parts: list[_Part], own: list[ReportSection], files: list[Path], glossary: Glossary
) -> Iterator[ReportSection]:
    study = next((part.study.study for part in parts if part.study), None)
    models = distinct(model for part in parts for model in part.provenance.surrogates)
    named = [(f"section {k}, {s.heading}", part) for k, (s, part) in enumerate(zip(own, parts), 1)]
    if used := [
        (k, inputs) for k, part in enumerate(parts, 1) for inputs in part.provenance.inputs
    ]:
        stated = study.document.inputs if study else {}
        assumed = [name for name in stated if stated[name].assumed]
        yield record.inputs(used, assumed, models[0].support_.bounds if models else {}, glossary)
    seeds = {heading: part.provenance.seed for heading, part in named if part.study is None}
    yield record.repeating(study, seeds, models, files)

"""The answers and sections of a study's sweeps and alternatives."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...core.glossary import Glossary
from ...core.result import Result
from ..study.questions.alternatives import Alternative, reworded
from ..study.questions.sweeps import Sizing
from .answer import Answer, answers, figure, of_change
from .blocks import Cell, Picture, Section
from .sections import section

_MOST_CHANGES = 6


@answers.register
def _solution(result: Sizing, glossary: Glossary) -> list[Answer]:
    if result.level is None:
        return answers(result.curve, glossary)
    over, solution = result.curve.over, result.solution
    found = Cell("not found") if solution is None else figure(solution, glossary.unit(over))
    warnings = result.at_solution if solution is not None else result.warnings
    return [Answer(Cell(result.question, glossary.about(over)), found, warnings)]


def _leading(result: Alternative) -> list[Any]:
    """The figures that were asked for come before the means."""
    return sorted(result.listed, key=lambda f: f.key == ("mean",))[:_MOST_CHANGES]


@answers.register
def _changes(result: Alternative, glossary: Glossary) -> list[Answer]:
    lines = [of_change(found.estimate, glossary, found.label) for found in _leading(result)]
    return [
        replace(line, warnings=[reworded(text, result.label) for text in line.warnings])
        for line in lines
    ]


@section.register
def _alternative(result: Alternative, glossary: Glossary) -> Section:
    pictures = [
        Picture.of(
            partial(found.estimate.plot, labels=("as stated", result.label)),
            f"Change in {found.label} of {found.output}",
            glossary,
            "half",
        )
        for found in _leading(result)
    ]
    return replace(section.dispatch(Result)(result, glossary), pictures=pictures)

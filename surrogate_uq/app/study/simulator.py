"""The simulator that a study file names."""

import sys
from contextlib import redirect_stdout
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

import cloudpickle

from ...core.function import from_function
from ...simulation.bridge import UMBridge
from ...simulation.commands.command import Command
from .file import Study
from .keys.schema import COMMAND_KEYS, Server, SimulatorSettings
from .keys.section import near_match
from .keys.values import NoiseColumn

_MODULE = "_study_simulator"


def settings_of(study: Study) -> SimulatorSettings:
    if study.document.simulator is None:
        raise ValueError(
            f"{study.path} has no [simulator]. Add one, or write rows to run elsewhere with "
            "`surrogate-uq design`."
        )
    return study.document.simulator


def noise_columns(study: Study) -> list[str]:
    """The columns that hold each run's noise. They are read like outputs."""
    noises = [output.noise for output in study.outputs.values()]
    return list(dict.fromkeys(n.column for n in noises if isinstance(n, NoiseColumn)))


def simulator_of(study: Study) -> Any:
    """What `run` takes."""
    settings = settings_of(study)
    if settings.function is not None:
        # The file may print as it is loaded, and stdout is for results.
        with study.about("[simulator] function"), redirect_stdout(sys.stderr):
            return _function(study, settings.function)
    curves = {
        name: own if isinstance(own, str) else own.stated(*own.model_fields_set)
        for name, own in settings.curves.items()
    }
    scalars = [name for name in (*study.outputs, *noise_columns(study)) if name not in curves]
    outputs = settings.outputs or scalars
    if settings.outputs is None and any(set(name) & set("*?") for name in outputs):
        raise ValueError(
            f"{study.path}: [outputs] holds a pattern, so list what the simulator gives, in its "
            "order, as outputs = [...] under [simulator]."
        )
    study.outputs_among([*outputs, *curves])  # a misspelt name should not wait for the runs to end
    with study.about("[simulator]"):
        if settings.umbridge is not None:
            return _bridge(settings.umbridge, list(outputs))
        program, *arguments = settings.command or [""]
        return Command(
            [sys.executable if program == "{python}" else program, *arguments],
            outputs=outputs,
            curves=curves,
            directory=study.path.parent,
            **settings.stated(*COMMAND_KEYS),
        )


def _function(study: Study, address: str) -> Any:
    file, _, name = address.rpartition(":")
    if not file.endswith(".py"):
        raise ValueError(f'expected "file.py:function", got {address!r}.')
    path = study.locate(file).resolve(strict=True)
    sys.path.insert(0, str(path.parent))  # as `python file.py` would, for its own imports
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__, defined = str(path), vars(module)
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it by that name
    try:
        SourceFileLoader(_MODULE, str(path)).exec_module(module)
    except Exception as error:
        raise ValueError(f"loading {path} raised {error!r}.") from None
    if not callable(defined.get(name)):
        known = [key for key, value in defined.items() if callable(value)]
        raise ValueError(f"{path} has no function {name!r}. {near_match(name, known)}")
    return from_function(study.with_fields(defined[name]))


def _bridge(server: Server, outputs: list[str]) -> UMBridge:
    try:
        import umbridge
    except ImportError:
        raise ValueError("umbridge needs the package of that name: pip install umbridge.") from None
    try:
        model = umbridge.HTTPModel(server.url, server.model)
    except Exception as error:  # umbridge raises a bare Exception for an unknown model
        raise ConnectionError(f"Cannot use {server.model!r} at {server.url}: {error}") from None
    return UMBridge(model, config=server.config, outputs=outputs)

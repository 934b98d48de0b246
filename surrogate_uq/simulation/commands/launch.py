"""A `Command` checked against its inputs, and one run of it."""

import errno
import hashlib
import json
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from subprocess import DEVNULL
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...tables.curves import read_curves
from ...tables.missing import marks_of
from ...tables.table import Format
from ..outcome import Outcome, RunFailed, checked, stored_curve
from ..outputs import MOST_BYTES, bare_numbers, read_text, require_bounded
from ..processes import windows
from ..processes.environment import thread_limits, user_environment
from ..processes.process import Process, RunLimits, Stopped, tail
from ..rows import Layout
from ..storage.digest import file_digest
from . import dakota
from .command import STDERR, STDOUT, Command
from .patterns import matched_numbers
from .templates import fill, placeholders

_KEPT_BYTES = 2**20  # of a log that passed the limit: many such runs must not fill the disk


class Launch:
    """All that a run of a command needs. The templates are read once, so all runs share them."""

    def __init__(self, command: Command, layout: Layout, workdir: Path | None = None) -> None:
        self.command, self.layout = command, layout
        self.workdir = command.workdir or workdir
        self.threads = thread_limits()
        self.decks = {name: path.read_bytes() for name, path in command.templates.items()}
        self.dakota = self._check_placeholders()
        self.output_file = command.output_file or self.dakota.get("results", STDOUT)
        self.written = [self.output_file, *(each["file"] for each in command.curves.values())]
        self.sources: dict[str, Path] = {}  # the files outside the run's folder that it depends on
        for name, path in command.files.items():
            inner = sorted(path.rglob("*")) if path.is_dir() else [path]
            for file in inner:
                if file.is_file() and "__pycache__" not in file.parts:
                    self.sources[f"the file {(name / file.relative_to(path)).as_posix()}"] = file
        self.argv = [self._resolved(i, argument) for i, argument in enumerate(command.argv)]
        self.digests = {part: file_digest(path) for part, path in self.sources.items()}

    def _check_placeholders(self) -> dict[str, str]:
        command, names = self.command, self.layout.names
        texts = {f"Template {command.templates[name]}": deck for name, deck in self.decks.items()}
        texts |= {f"Argument {a!r:.60}": os.fsencode(a) for a in command.argv}
        texts |= {f"Variable {name}": os.fsencode(value) for name, value in command.env.items()}
        known = dict.fromkeys([*names, *dakota.FILES])
        used: set[str] = set()
        try:
            for where, text in texts.items():
                used |= placeholders(text, known, command.literal, where)
        except ValueError as error:
            hint = "" if self.layout.named else " To name X's columns, give inputs= or a DataFrame."
            raise ValueError(f"{error}{hint}") from None
        files = {key: file for key, file in dakota.FILES.items() if key in used - set(names)}
        if "params" in files:
            if spaced := [name for name in [*names, *command.scalars] if len(name.split()) != 1]:
                raise ValueError(f"Names in Dakota's files cannot hold spaces; rename {spaced}.")
        elif idle := [name for name in names if name not in used and name not in command.unused]:
            wide = any(b"\0" in deck for deck in self.decks.values())
            raise ValueError(
                f"The inputs {idle} reach no argument and no template, so the simulator would "
                f"never see them. Write {{{idle[0]}}} (with no $ before it) where the value "
                f"belongs, or give unused={idle} if that is meant."
                + " A template is binary or UTF-16: save it as UTF-8."
                * wide
            )
        if both := [name for name in command.outputs if name in names]:
            raise ValueError(f"{both} name both an input and an output; rename the output.")
        return files

    def _resolved(self, index: int, argument: str) -> str:
        """An argument that names one of the study's files, as a path that holds in any folder."""
        command, name = self.command, PurePath(argument).as_posix()
        if name in self.decks or name in command.files or f"the file {name}" in self.sources:
            return os.path.join(".", os.path.normpath(argument)) if index == 0 else argument
        if name in self.written:
            return argument
        option, equals, value = argument.partition("=")
        if index and equals and option.startswith("-"):
            return f"{option}={self._resolved(index, value)}"
        path: str | None = os.path.join(command.directory, os.path.expanduser(argument))
        if index == 0:
            path = _program(str(path)) or (
                None if os.path.dirname(argument) else _program(argument)
            )
        if path is None or not os.path.isfile(path):
            return argument
        self.sources[f"the file {PurePath(argument).name} (argument {index})"] = Path(path)
        return os.path.abspath(path)

    def require_program(self) -> None:
        """Refuse a program that this machine does not have."""
        program = self.argv[0]
        local = program != self.command.argv[0] or "{" in program or "PATH" in self.command.env
        if not (local or (shutil.which(program) and os.path.isabs(program))):
            raise FileNotFoundError(
                f"Found no executable {program!r} in {self.command.directory} or on the PATH. "
                "A script needs permission to execute, or its interpreter as the first argument."
            )

    def identity(self) -> dict[str, str]:
        """What decides the outputs, in terms that survive moving the study's folder."""
        command = self.command

        def portable(text: str) -> str:
            return text.replace(f"{command.directory}{os.sep}", "")

        program = PurePath(command.argv[0]).name
        parts = {
            "the arguments": json.dumps([program, *map(portable, command.argv[1:])]),
            "the outputs": json.dumps([command.patterns or command.scalars, command.output_file]),
        }
        if command.curves:
            parts["the curves"] = json.dumps(command.curves, sort_keys=True)
        texts = {f"the template {name}": deck for name, deck in self.decks.items()}
        texts |= {f"the variable {n}": os.fsencode(portable(v)) for n, v in command.env.items()}
        return parts | {p: hashlib.sha256(t).hexdigest() for p, t in texts.items()} | self.digests

    def __call__(self, row: Array, limits: RunLimits, index: int) -> Outcome:
        for part, path in self.sources.items():
            # A cluster's nodes may have their own build of the program, or have it elsewhere.
            ours = path.is_relative_to(self.command.directory)
            if ours and file_digest(path) != self.digests[part]:
                raise ValueError(
                    f"{path} changed while the runs were under way, so no more were started. If "
                    "the simulator writes to it, list it in files=, which gives each run a copy."
                )
        if self.workdir:
            self.workdir.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"run-{index}-", dir=self.workdir))
        keep = self.command.keep == "all"
        try:
            outcome = self._run_in(folder, self.layout.values(row), limits, index)
            _require_disk_space(folder)
            if outcome.reason and self.command.keep != "none":
                keep, outcome = True, replace(outcome, reason=f"{outcome.reason} (see {folder})")
            return outcome
        except Stopped:
            keep = False
            raise
        finally:
            if not keep:
                shutil.rmtree(folder, ignore_errors=True)

    def _run_in(
        self, folder: Path, values: dict[str, Any], limits: RunLimits, index: int
    ) -> Outcome:
        self._prepare_folder(folder, values, index)
        values = values | self.dakota

        def filled(text: str) -> str:
            return os.fsdecode(fill(os.fsencode(text), values))

        argv = [filled(argument) for argument in self.argv]
        env = self.threads | user_environment() | {"PWD": str(folder)}
        env |= {name: filled(value) for name, value in self.command.env.items()}
        logs = {folder / name for name in (STDOUT, STDERR, *self.written)}
        with (folder / STDOUT).open("wb") as stdout, (folder / STDERR).open("a+b") as stderr:
            process = Process(
                argv, cwd=folder, env=env, stdin=DEVNULL, stdout=stdout, stderr=stderr
            )
            try:
                try:
                    limits.wait(partial(_finished, process, logs))
                finally:
                    process.end()
                if process.popen.returncode:
                    raise process.failure("the program ended")
                return checked(self._read(folder), self.command.outputs)
            except RunFailed as failure:
                outcome = Outcome(reason=str(failure), stderr=tail(stderr), again=failure.again)
        for log in logs:
            with suppress(OSError):
                if log.stat().st_size > MOST_BYTES:
                    os.truncate(log, _KEPT_BYTES)
        return outcome

    def _prepare_folder(self, folder: Path, values: dict[str, Any], index: int) -> None:
        command = self.command
        for name in [*command.files, *self.decks, *self.written]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in command.files.items():
            if source.is_dir():
                shutil.copytree(source, folder / name, copy_function=_copy, dirs_exist_ok=True)
            else:
                _copy(source, folder / name)
        # Delete a stale output file that came with a copied folder.
        for name in self.written:
            (folder / name).unlink(missing_ok=True)
        for name, deck in self.decks.items():
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_bytes(fill(deck, values | self.dakota))
            if deck.startswith(b"#!"):
                (folder / name).chmod(0o700)
        if "params" in self.dakota:
            continuous = [name for name in values if name not in self.layout.discrete]
            text = dakota.parameters_text(values, continuous, command.scalars, index + 1)
            (folder / self.dakota["params"]).write_text(text, encoding="utf-8")

    def _read(self, folder: Path) -> list[Any]:
        curves = [_curve(folder, name, **own) for name, own in self.command.curves.items()]
        return [*(self._scalars(folder) if self.command.scalars else ()), *curves]

    def _scalars(self, folder: Path) -> list[float]:
        text = read_text(folder / self.output_file)
        if self.command.patterns:
            return matched_numbers(text, self.command.patterns)
        read = dakota.read_results if self.dakota and self.output_file != STDOUT else bare_numbers
        return read(text, self.command.scalars)


def _curve(
    folder: Path,
    name: str,
    *,
    file: str,
    column: str,
    coordinate: str | None = None,
    names: Any = None,
    **form: Any,
) -> dict[str, Any]:
    if not (path := folder / file).is_file():
        raise RunFailed(f"the simulator wrote no file {file}")
    form.setdefault("missing", ())  # the store keeps fill values, which `run` finds among all runs
    try:
        found = read_curves(path, Format(**form), [column], coordinate, names)[0]
    except ValueError as error:
        raise RunFailed(str(error).replace(str(path), file)) from None
    if len(found) != 1:
        raise RunFailed(f"{column!r} fits {len(found)} columns of {file}; expected one")
    stored = stored_curve(name, *found.values())
    if marks_of(form["missing"]) and (gaps := np.isnan(stored["y"])).any():
        raise RunFailed(
            f"output {name!r} has no value at {stored['x'][gaps.argmax()]:g}: {file} holds NaN "
            "there, a fill value, or one that the curve's missing= lists"
        )
    return stored


def _finished(process: Process, logs: set[Path]) -> bool:
    """Whether the program has ended. One that prints without end fails here."""
    exited = process.exited()
    for log in logs:
        with suppress(OSError):  # the output file may be yet to come
            require_bounded(log.name, log.stat().st_size)
    return exited


def _program(name: str) -> str | None:
    """Before Python 3.12, `shutil.which` adds no suffix to a name that has a folder."""
    suffixes = windows.PROGRAM_SUFFIXES if sys.platform == "win32" else ()
    return next(filter(None, (shutil.which(name + suffix) for suffix in (*suffixes, ""))), None)


def _copy(source: str | Path, target: str | Path) -> None:
    """A run's own copy can be written to: Windows would not delete one that is read-only."""
    shutil.copy2(source, target)
    os.chmod(target, os.stat(target).st_mode | stat.S_IWUSR)


def _require_disk_space(folder: Path) -> None:
    """On a full disk a failure is not the simulator's, and an output may be cut short."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(8192))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(
                error.errno,
                f"No disk space is left in {folder.parent}, so a run's output cannot be trusted. "
                "Free some space and repeat the call",
            ) from error

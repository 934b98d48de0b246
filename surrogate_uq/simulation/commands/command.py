"""An executable as a simulator."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path, PurePath
from typing import Any, TypeAlias

from ...core.arrays import choice
from ...tables.missing import check_named_marks, marks_of
from ...tables.names import Names
from ...tables.table import Format

PathLike: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None
STDOUT, STDERR = "_stdout.txt", "_stderr.txt"
_CURVE_KEYS = ("file", "column", "coordinate", "names", *(f.name for f in fields(Format)))
_TEMPLATE_SUFFIXES = (".template", ".tmpl", ".tpl")


class Command:
    """An executable that `run` starts once per row, in a new folder and with no shell.

    Parameters
    ----------
    argv : list of str
        The program and its arguments. `{name}` is filled with an input at full precision.
        `{params}` and `{results}` stand for Dakota's parameters and results files. An argument
        that names a file in `directory` becomes that file's full path.
    outputs : list of str, or dict, optional
        The outputs' names, in the order in which the program prints them as bare numbers. Or
        `{name: regular expression}`: the last match's group, or the number that follows it.
        A run fails if the expression matches labels that compete.
    curves : dict, optional
        Outputs that the program writes as tables: `{name: file}`, or `{name: {"file": ...,
        "column": ..., "coordinate": ...}}`. The column is by default the output's name, and the
        coordinate the only other column. The dict takes the options of `read_table` too.
    templates : path, list of paths or dict, optional
        Input decks, filled and written to the run's folder. A dict is `{name there: template}`;
        otherwise the name is the template's, less `.template`, `.tmpl` or `.tpl`.
    files : path, list of paths or dict, optional
        Files and folders that are copied to the run's folder as they are.
    output_file : str, optional
        The file in the run's folder that holds the outputs; by default they are on stdout.
    directory : path, optional
        What relative paths start from; by default the current folder.
    workdir : path, optional
        Where the runs' folders go; by default beside the store, or else in the temporary folder.
    keep : {"failed", "all", "none"}
        Which runs' folders stay.
    env : dict, optional
        Environment variables to add. Their values take placeholders too.
    literal : list of str
        Words in braces that are the simulator's own, not misspelt placeholders.
    unused : list of str
        Inputs that are meant not to reach the program.

    Examples
    --------
    >>> import sys, pandas as pd, surrogate_uq as suq
    >>> square = Command([sys.executable, "-c", "print(({side}) ** 2)"], outputs=["area"])
    >>> suq.run(square, pd.DataFrame({"side": [1.5, 3.0]})).y["area"].tolist()
    [2.25, 9.0]
    """

    def __init__(
        self,
        argv: Sequence[PathLike],
        *,
        outputs: str | Sequence[str] | Mapping[str, str] = (),
        curves: Mapping[str, Any] | None = None,
        templates: Files = None,
        files: Files = None,
        output_file: PathLike | None = None,
        directory: PathLike | None = None,
        workdir: PathLike | None = None,
        keep: str = "failed",
        env: Mapping[str, Any] | None = None,
        literal: Sequence[str] = (),
        unused: Sequence[str] = (),
    ) -> None:
        if isinstance(argv, str | bytes | os.PathLike) or not argv:
            raise TypeError(
                "argv must be a list of the program and its arguments, such as "
                f"['solver', '--load', '{{load}}'], because no shell splits it; got {argv!r}."
            )
        choice("keep", keep, ("failed", "all", "none"))
        self.argv = [str(argument) for argument in argv]
        self.scalars = _listed(outputs)
        self.curves = {name: _curve(name, given) for name, given in (curves or {}).items()}
        self.outputs = names = [*self.scalars, *self.curves]
        if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
            raise ValueError(f"outputs must be one or more different names, got {names!r}.")
        self.patterns = _patterns(outputs) if isinstance(outputs, Mapping) else None
        self.directory = Path(directory or ".").expanduser().resolve()
        self.templates = self._sources("templates", templates)
        self.files = self._sources("files", files)
        self.output_file = None if output_file is None else _inside("output_file", output_file)
        self.workdir = None if workdir is None else self.directory / Path(workdir).expanduser()
        self.keep = keep
        self.env = {name: str(value) for name, value in (env or {}).items()}
        if sys.platform == "win32":  # names ignore case there, and os.environ has them in capitals
            self.env = {name.upper(): value for name, value in self.env.items()}
        self.literal, self.unused = _listed(literal), _listed(unused)

    def _sources(self, option: str, given: Files) -> dict[str, Path]:
        """`{name in the run's folder: source}`."""
        pairs = list(given.items()) if isinstance(given, Mapping) else []
        for source in [] if isinstance(given, Mapping) else _listed(given or ()):
            target = PurePath(source)
            if target.is_absolute() or {"..", "~"} & set(target.parts):
                target = PurePath(target.name)
            if option == "templates" and target.suffix in _TEMPLATE_SUFFIXES:
                target = target.with_suffix("")
            pairs.append((str(target), source))
        sources = {}
        for name, source in pairs:
            path = self.directory / Path(source).expanduser()
            if not (os.path.isfile(path) or (option == "files" and os.path.isdir(path))):
                raise FileNotFoundError(
                    f"{option}: there is no file {str(path)!r:.300}. Give a list of paths, or "
                    "{name in the run's folder: path}."
                )
            if (name := _inside(option, name)) in sources:
                raise ValueError(f"{option}: two files would both be written to {name}.")
            sources[name] = path
        return sources

    def __repr__(self) -> str:
        return f"Command({self.argv}, outputs={self.outputs})"


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _inside(option: str, name: PathLike) -> str:
    path = PurePath(name)
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(
            f"{option}: {str(name)!r} must be a path inside the run's folder, or runs would "
            "overwrite each other's files."
        )
    return path.as_posix()


def _curve(name: str, given: Any) -> dict[str, Any]:
    own = dict(given) if isinstance(given, Mapping) else {"file": given}
    if "file" not in own or own.keys() - set(_CURVE_KEYS):
        raise ValueError(
            f"curves: {name!r} needs a file, and may have {', '.join(_CURVE_KEYS[1:])}; "
            f"got {given!r}."
        )
    own = {"column": name, **own, "file": _inside("curves", own["file"])}
    try:
        # The file is yet to come. Its header may be any name that the column fits.
        named = (mark.rpartition("=")[0].strip() for mark in marks_of(own.get("missing")))
        headers = [header for header in named if Names([header]).has(own["column"])]
        check_named_marks(own.get("missing"), [*dict.fromkeys([own["column"], *headers])])
    except ValueError as error:
        raise ValueError(f"curves: {name!r}: {error}") from None
    return own


def _patterns(outputs: Mapping[str, str]) -> dict[str, str]:
    for name, pattern in outputs.items():
        try:
            groups = re.compile(pattern).groups
        except (re.error, TypeError) as error:
            raise ValueError(
                f"The pattern for {name!r}, {pattern!r}, is faulty: {error}."
            ) from None
        if groups > 1:
            raise ValueError(f"The pattern for {name!r} has {groups} groups; one at most is read.")
    return dict(outputs)

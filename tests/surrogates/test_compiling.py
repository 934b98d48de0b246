"""The cache of compiled code never gives stale code, and never stops a call."""

import runpy
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from numba.extending import is_jitted

from surrogate_uq.surrogates import compiling

SOURCE = "@compiled()\ndef scaled(x):\n    return FACTOR * x\n"
FOLDER = Path(compiling.__file__).parent


@pytest.fixture
def define(tmp_path):
    """A function defined anew, as by a new process. Its constant stands for another file's code."""
    (path := tmp_path / "loops.py").write_text(SOURCE)

    def defined(factor=2):
        scope = {"compiled": compiling.compiled, "FACTOR": factor, "__name__": "builtins"}
        exec(compile(SOURCE, path, "exec"), scope)
        return scope["scaled"]

    return defined


def test_each_signature_is_compiled_once(define):
    first, second = define(), define()
    assert [first(1.5), first(4), second(1.5), second(4)] == [3, 8, 3, 8]
    assert not first.stats.cache_hits and not second.stats.cache_misses


def test_a_change_in_another_compiled_file_compiles_anew(define, monkeypatch):
    assert define(2)(1.0) == define(3)(1.0) == 2
    monkeypatch.setattr(compiling, "_SOURCES", "edited")
    assert define(3)(1.0) == 3


def test_the_key_follows_each_file_that_compiled_code_uses(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))

    def key_after_editing(path):
        with open(tmp_path / "copy" / path.relative_to(FOLDER), "a") as file:
            file.write("# edited\n")
        name = compiling.__name__ + "_copy"
        return runpy.run_path(tmp_path / "copy" / "compiling.py", run_name=name)["_SOURCES"]

    names = ["chaos.loops", "gaussian.tuning.search", "gaussian.tuning.objective"]
    modules = [import_module(f"surrogate_uq.surrogates.{name}") for name in names]
    used = {
        Path(import_module(value.__module__).__file__)
        for module in modules
        for value in vars(module).values()
        if is_jitted(value) or hasattr(value, "_fields")
    }
    assert key_after_editing(FOLDER / "base.py") == compiling._SOURCES
    keys = {key_after_editing(path) for path in [*used, FOLDER / "compiling.py"]}
    assert len(keys - {compiling._SOURCES}) == len(used) + 1 >= 6


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + bytes(200) + b[1100:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_file_is_replaced(define, damage):
    (first := define())(1.0)
    (stored,) = Path(first.stats.cache_path).glob("*.nbc")
    stored.write_bytes(damage(stored.read_bytes()))
    second, third = define(), define()
    assert second(1.0) == third(1.0) == 2 and second.stats.cache_misses and third.stats.cache_hits


@pytest.mark.parametrize("blocked", ["file", "folder"])
def test_a_cache_that_can_be_neither_read_nor_written_is_done_without(define, blocked):
    first, second = define(), define()
    first(1.0)
    (stored,) = (folder := Path(first.stats.cache_path)).glob("*.nbc")
    stored.unlink()
    if blocked == "file":
        stored.mkdir()
    else:
        folder.rmdir()
        folder.touch()
    assert second(1.0) == 2

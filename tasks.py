"""Run a task in the project's own environment, `.venv`, which is set up on first use.

python3 tasks.py demo       analyse the finite-element cantilever's runs
python3 tasks.py test       run the quick tests
python3 tasks.py test-slow  run the rest: long statistical tests and whole studies
python3 tasks.py lint       ruff on all code, import-linter, mypy on the source (also for Windows)
python3 tasks.py docs       run the notebooks and build the manual into docs/_build

The tests of chaospy's distributions are skipped where it cannot be built, for want of a C compiler.
"""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PYTEST = "pytest -q -rfEs -n auto --maxprocesses 4"
# Each task: the extras that it needs, and its commands.
TASKS = {
    "demo": ("", ["surrogate-uq analyze examples/cantilever/study.toml"]),
    "test": ("[test]", [f"{PYTEST} -m 'not slow'"]),
    "test-slow": ("[test]", [f"{PYTEST} -m slow"]),
    "lint": (
        "[test]",
        ["ruff check .", "ruff format --check .", "lint-imports", "mypy", "mypy --platform win32"],
    ),
    "docs": ("[docs]", ["sphinx-build -W --keep-going -q docs docs/_build"]),
}


def set_up(extras: str, *, quiet: bool = False) -> None:
    """Install the project, unless that was done for these extras and this setup.cfg."""
    stamp, wanted = BIN.parent / f"installed{extras}", (ROOT / "setup.cfg").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing surrogate_uq{extras} into .venv", file=sys.stderr)
    venv.create(BIN.parent, with_pip=True)
    install = ["install", "-q", "--disable-pip-version-check", "-e", f".{extras}"]
    subprocess.run(
        [BIN / "python", "-m", "pip", *install], cwd=ROOT, check=True, capture_output=quiet
    )
    stamp.write_bytes(wanted)


def try_chaospy() -> None:
    """Add the one extra that needs a compiler. Its tests are skipped if that fails."""
    try:
        set_up("[chaospy]", quiet=True)
    except subprocess.CalledProcessError:
        why = f'`{BIN / "pip"} install ".[chaospy]"` shows why'
        print(f"chaospy, which needs a C compiler, could not be installed; {why}.", file=sys.stderr)


def main(name: str = "", *arguments: str) -> int:
    if name not in TASKS:
        print(__doc__, file=sys.stderr)
        return 2
    extras, commands = TASKS[name]
    set_up(extras)
    if name.startswith("test"):
        try_chaospy()
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    for program, *options in map(shlex.split, commands):
        done = subprocess.run([BIN / program, *options, *arguments], cwd=ROOT, env=environment)
        if done.returncode:
            return done.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Install a wheel, an sdist and a git URL into clean environments, and run the main job in each.

    python benchmarks/packages.py python3.11 python3.12 python3.13

The interpreters take the three artifacts in turn; name one three times to give it all of them.
The artifacts hold the last commit. The first install is also run read-only with no writable home:
started by root, as the user `nobody`, who must be able to read that interpreter.

It needs git, `build`, a package index and a POSIX system.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOB = """
import sys
from importlib.resources import files

import numpy as np
import surrogate_uq as suq

assert suq.__file__.startswith(sys.prefix), suq.__file__
assert (files("surrogate_uq") / "py.typed").is_file()
inputs = suq.Inputs({"speed": suq.normal(mean=150, std=5), "angle": suq.uniform(low=40, high=50)})
X = suq.design(inputs, 30, method="sobol", random_state=0)
y = X[:, 0] ** 2 * np.sin(np.radians(2 * X[:, 1])) / 9.8
result = suq.propagate(suq.AutoSurrogate(inputs, random_state=0).fit(X, y), inputs, random_state=0)
assert result.trusted and abs(result.mean().value - 2286.82) < 0.1, result
print(f"Python {sys.version.split()[0]}, numpy {np.__version__}: mean {result.mean()}")
"""


def call(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def build(folder: Path) -> dict[str, str]:
    source = folder / "source"
    call("git", "clone", "-q", ROOT, source)
    call(sys.executable, "-m", "build", "--outdir", folder, source)
    return {
        "wheel": str(next(folder.glob("*.whl"))),
        "sdist": str(next(folder.glob("*.tar.gz"))),
        "git": f"git+{source.as_uri()}",
    }


def run_jobs(environment: Path, **options) -> str:
    """The main job and a report, from a folder that holds only the study. Gives what it printed."""
    with tempfile.TemporaryDirectory() as name:
        folder, programs = Path(name), environment / "bin"
        if "user" in options:
            shutil.chown(folder, options["user"])
        for file in ("study.toml", "runs.csv"):
            shutil.copy(ROOT / "examples" / "cantilever" / file, folder)
        printed = call(programs / "python", "-c", JOB, cwd=folder, **options)
        analyze = ["analyze", "study.toml", "--strict", "--report", "report.html"]
        call(programs / "surrogate-uq", *analyze, cwd=folder, **options)
        assert "Sandwich cantilever" in (folder / "report.html").read_text(encoding="utf-8")
    return printed.strip()


def run_read_only(environment: Path) -> str:
    options = {"env": {"HOME": str(environment), "PATH": os.defpath}}
    if os.geteuid() == 0:  # root writes whatever the permissions say
        options |= {"user": "nobody", "group": 65534, "extra_groups": []}
    call("chmod", "-R", "a+rX,a-w", environment)
    try:
        printed = run_jobs(environment, **options)
    finally:
        call("chmod", "-R", "u+w", environment)
    assert not any(environment.rglob("*.nbc")), "numba could write its cache"
    return printed


def main(interpreters: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        artifacts = itertools.cycle(build(folder).items())
        for number, (interpreter, (kind, artifact)) in enumerate(zip(interpreters, artifacts)):
            environment = folder / "environment"
            call(interpreter, "-m", "venv", "--clear", environment)
            call(environment / "bin" / "pip", "install", artifact)
            if number == 0:  # before any run has left a cache
                print(f"{kind}, read-only: {run_read_only(environment)}", flush=True)
            print(f"{kind}: {run_jobs(environment)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable] * 3)

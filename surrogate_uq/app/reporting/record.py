"""What it takes to repeat a study."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...inputs.joint import Inputs
from ...simulation.storage.digest import file_digest
from ...surrogates.base import MOST_INPUTS
from ..study.file import Study
from .blocks import Grid, Section
from .glossary import Glossary

_PACKAGES = ("surrogate_uq", "numpy", "scipy", "scikit-learn", "pandas", "numba")


def inputs(
    used: Sequence[tuple[str, Inputs]],
    assumed: list[str],
    ranges: Mapping[str, tuple[float, float]],
    glossary: Glossary,
) -> Section:
    """The first laws beside the `ranges` of the runs, and then where those of others differ."""
    grids: list[Grid] = []
    seen: list[tuple[dict[str, str], Any]] = []
    for heading, joint in used:
        laws = {name: repr(law) + " (assumed)" * (name in assumed) for name, law in joint.items()}
        pairs, copula = _correlations(joint), str(joint.copula or "as given by chaospy")
        dependence = None if joint.independent else (copula, pairs.to_dict())
        if (laws, dependence) in seen:
            continue
        first, linked = seen[0] if seen else ({}, None)
        where = f" that differ in {heading}" * bool(seen)
        table = pd.DataFrame({"law": {n: law for n, law in laws.items() if first.get(n) != law}})
        if not seen and ranges:
            spans = {n: f"{a:.4g} to {b:.4g}" for n, (a, b) in ranges.items()}
            table["in the runs"] = [
                "" if name in joint.categories else spans.get(name, "") for name in table.index
            ]
        if len(table):
            grids.append(
                Grid.of(table.rename_axis("input"), f"Laws{where}", glossary, most=MOST_INPUTS)
            )
        if dependence != linked:
            caption = f"Correlations{where}: {f'copula {copula}' if dependence else 'none'}"
            grids.append(Grid.of(pairs.to_frame("rank correlation"), caption))
        seen.append((laws, dependence))
    independent = all(joint.independent for _, joint in used)
    return Section("Inputs", ["The inputs are taken as independent."] * independent, grids)


def _correlations(joint: Inputs) -> pd.Series:
    if joint.correlation is None:
        return pd.Series(dtype=float)
    pairs = pd.DataFrame(joint.correlation, joint.names, joint.names).stack()
    linked = pairs[[a < b and value != 0 for (a, b), value in pairs.items()]]
    return linked.rename_axis(["input", "with"])


def repeating(
    study: Study | None,
    seeds: Mapping[str, int | None],
    surrogates: Sequence[Any],
    files: Sequence[Path],
) -> Section:
    """Files are named as the study names them, so the page shows no other path of this machine."""
    facts, sentences = [], []
    if study is not None:
        facts += [("Command", f"surrogate-uq analyze {study.path.name}"), ("Seed", str(study.seed))]
    for heading, seed in seeds.items():
        known = "not kept; take it from the script" if seed is None else f"random_state={seed}"
        facts.append((f"Seed of {heading}", known))
    if any(seed is not None for seed in seeds.values()):
        sentences.append(
            "Give each analysis its random_state or, if it had a generator, the same generator in "
            "the same state."
        )
    for model in surrogates:
        options = {k: v for k, v in model.get_params().items() if k not in ("inputs", "n_jobs")}
        listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
        outputs = np.ascontiguousarray(model.validation_.actual, dtype="<f8")
        facts += [
            ("Surrogate", f"{type(model).__name__}({listed})"),
            (
                f"SHA-256 of the {len(outputs):,} runs' outputs",
                hashlib.sha256(outputs.data).hexdigest(),
            ),
        ]
    folder = study.path.parent if study else None
    for path in (*filter(Path.exists, study.files if study else ()), *files):
        inside = folder is not None and path.is_relative_to(folder) and path not in files
        name = path.relative_to(folder).as_posix() if folder and inside else path.name
        facts.append((f"SHA-256 of {name}", file_digest(path)))
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{package} {version(package)}" for package in _PACKAGES]
    facts.append(("Versions", f"{', '.join(versions)}; {platform.system()} {platform.machine()}"))
    labels, texts = zip(*facts)
    grid = Grid.of(pd.DataFrame({"": texts}, list(labels)))
    listing = (study.path.name, study.shareable) if study else None
    return Section("To repeat this", sentences, [grid], listing=listing)

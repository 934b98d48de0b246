"""A folder of the package imports only those before it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "surrogate_uq"
ORDER = ["core", "inputs", "designs", "surrogates", "simulation", "analysis", "studies", "app"]


def imported_folders(path, nodes):
    parts = ("surrogate_uq", *path.relative_to(PACKAGE).parts)
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = [*parts[: -node.level], *filter(None, (node.module or "").split("."))]
            names = [[*base, alias.name] for alias in node.names]
        else:
            continue
        yield from (name[1] for name in names if name[0] == "surrogate_uq" and len(name) > 1)


@pytest.mark.parametrize("folder", [*ORDER, "plotting"])
def test_import_order(folder):
    allowed = {"core", "plotting"} if folder == "plotting" else ORDER[: ORDER.index(folder) + 1]
    paths = list((PACKAGE / folder).rglob("*.py"))
    assert len(paths) > 1
    for path in paths:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        assert set(imported_folders(path, ast.walk(tree))) <= {*allowed, "plotting"}, path
        if folder not in ("plotting", "app"):  # figures load on first use
            assert "plotting" not in set(imported_folders(path, tree.body)), path

"""The Python blocks of the README and of each page of the manual run, in order.

Blocks that read a published table from "data/" run apart, and only where those tables are present.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    path.name: BLOCK.findall(path.read_text(encoding="utf-8"))
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
SELF_CONTAINED, ON_TABLES = (
    {
        page: code
        for page, blocks in PAGES.items()
        if (code := "\n".join(block for block in blocks if ('"data/' in block) == reads_table))
    }
    for reads_table in (False, True)
)


def run(code, folder):
    (folder / "page.py").write_text(code, encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(autouse=True)
def _no_windows(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page != "README.md"))
        for page in SELF_CONTAINED
    ],
)
def test_the_code_on_a_page_runs(page, tmp_path):
    run(SELF_CONTAINED[page].replace('"examples/', f'"{ROOT.as_posix()}/examples/'), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", ON_TABLES)
def test_the_examples_on_real_runs_do(page, tmp_path, shared_data):
    run(ON_TABLES[page].replace('"data/', f'"{shared_data.as_posix()}/'), tmp_path)

import csv
import io
import os

import pandas as pd
import pytest

from surrogate_uq.core.export import csv_text, replacing, write_csv


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_no_cell_starts_a_formula(dtype):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "a\r=1", "a\n=1", 'a",=1']
    frame = pd.DataFrame({"=name": pd.Series(texts, dtype=dtype), "y": 1})
    rows = list(csv.reader(io.StringIO(csv_text(frame), newline="")))
    assert len(rows) == 1 + len(texts)
    assert not [cell for row in rows for cell in row if cell[0] in "=+-@\t\r"]


def test_numbers_and_text_come_back_exactly(tmp_path):
    frame = pd.DataFrame({"θ": [-0.1 - 0.2, 1e-300], "id": [-1, 2**60 + 1], "a,b": ["é", 'x"y']})
    write_csv(frame, tmp_path / "runs.csv")
    back = pd.read_csv(tmp_path / "runs.csv", converters={"θ": float})
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "runs.csv"
    path.touch(mode=0o600)
    write_csv(pd.DataFrame({"x": [1]}), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "nowhere" / "runs.csv")

"""Tables with something around them: row names, notes, a summary, another sheet."""

import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import surrogate_uq as suq

pytestmark = pytest.mark.filterwarnings(
    "ignore::surrogate_uq.TableWarning", "ignore::surrogate_uq.FailedRunsWarning"
)
RUNS = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (8, 3)).round(4), columns=list("aby"))
RUNS.loc[2, "y"] = np.nan


def assert_clean(path, expected=RUNS):
    for found in (suq.read_runs(path, "y").to_frame(), suq.read_table(path, list(expected))):
        pd.testing.assert_frame_equal(found.reset_index(drop=True), expected)


@pytest.mark.parametrize("labels", [range(1, 9), [7, 3, 90, 4, 11, 2, 8, 1], "stuvwxyz"])
@pytest.mark.parametrize(("sep", "dec"), [(" ", "."), ("\t", "."), (",", "."), (";", ",")])
def test_write_table_of_r(tmp_path, sep, dec, labels):
    expected = RUNS.assign(kind=["mild steel", "alloy"] * 4)[["a", "kind", "b", "y"]]
    lines = [sep.join(f'"{name}"' for name in expected)]
    for label, (a, kind, b, y) in zip(labels, expected.to_numpy()):
        line = sep.join([f'"{label}"', str(a), f'"{kind}"', str(b), str(y)])
        lines.append(line.replace("nan", "NA").replace(".", dec))
    (path := tmp_path / "runs.txt").write_text("\n".join(lines))
    assert_clean(path, expected)
    assert list(suq.read_table(path)) == list(expected)


def test_row_names_without_quotes(tmp_path):
    path = tmp_path / "runs.txt"
    RUNS.set_axis(range(1, 9)).to_csv(path, sep=" ", na_rep="NA", index_label=False)
    assert_clean(path)
    # Here it may be the last name that is lacking.
    for text in ("x,y\n1.5,2,3\n2.5,3,4\n", "run,y\n1,2,3\n2,3,4\n"):
        path.write_text(text)
        with pytest.raises(ValueError, match="3 values, against 2"):
            suq.read_runs(path, "y")


SUMMARY = [["Summary", None], ["mean", 4.2], ["max", 8.1]]
NOTES = [["Notes"], ["Mesh size", 0.5, "mm"], ["Solver version", 4.2], ["Run 3 crashed, twice."]]
BLOCKS = {
    "beside": [(0, 4, SUMMARY)],
    "beside, lower": [(3, 5, SUMMARY[1:])],
    "beside, under the same names": [(0, 4, [[None, "a", "y"], ["mean", 5.1, 4.2]])],
    "beside, with a header": [(0, 4, [["mean", "std"], [4.2, 1.1]])],
    "notes": [(10, 0, NOTES)],
    "notes without a heading": [(11, 0, NOTES[1:])],
    "one note": [(10, 0, NOTES[2:3])],
    "wide notes": [(10, 0, [["Cores", 12, "on", "cluster", "B", 2021]])],
    "summary and notes": [(10, 0, [["Mittel", *RUNS.mean()[1:]]]), (12, 0, NOTES)],
    "both": [(1, 4, SUMMARY), (10, 0, NOTES)],
}


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("form", BLOCKS)
def test_blocks_around_the_table(tmp_path, form, suffix):
    cells = np.full((20, 8), None)
    for row, column, block in [(0, 0, [list(RUNS), *RUNS.to_numpy()]), *BLOCKS[form]]:
        for i, values in enumerate(block, row):
            cells[i, column : column + len(values)] = values
    path, sheet = tmp_path / f"runs.{suffix}", pd.DataFrame(cells)
    (sheet.to_excel if suffix == "xlsx" else sheet.to_csv)(path, header=False, index=False)
    assert_clean(path)


def test_empty_rows_and_columns_within_the_table_lose_nothing(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("a,b,,y\n1.5,2,,3\n2.5,7,,4.5\n\n# later\n4,1,,9\n")
    assert suq.read_runs(path, "y").y["y"].tolist() == [3, 4.5, 9]
    path.write_text("a,b,,y\n1.5,2,,3\n2.5,7,,\n3,8,,\n\n4,1,,\n")
    assert len(suq.read_runs(path, "y").failed) == 3
    assert list(suq.read_table(path)) == ["a", "b", "y"]
    path.write_text("a,b,y\n1.5,2,3\n2.5,7,4\n\n4.x,1,5\n")
    with pytest.raises(ValueError, match=r"line 5 has '4\.x'"):
        suq.read_runs(path, "y")


def test_the_one_sheet_that_has_the_outputs(tmp_path):
    path = tmp_path / "runs.xlsx"
    notes = pd.DataFrame({"name": list("aby"), "meaning": ["span", "load", "sag"], "digits": 4})
    with pd.ExcelWriter(path) as book:
        notes.to_excel(book, sheet_name="Notes", index=False)
        RUNS.to_excel(book, sheet_name="Runs", index=False)
    assert_clean(path)
    assert "'Notes'" in suq.read_runs(path, "y").notes[0]
    with pd.ExcelWriter(path, mode="a") as book:
        RUNS.to_excel(book, sheet_name="Old", index=False)
    with pytest.raises(ValueError, match=r"'Notes', 'Runs', 'Old'.*sheet="):
        suq.read_runs(path, "y")


def test_parquet_names_its_extra(tmp_path, monkeypatch, refused):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (path := tmp_path / "runs.parquet").write_bytes(b"PAR1\0")
    with pytest.raises(ImportError, match=r"surrogate_uq\[parquet\]"):
        suq.read_table(path)
    assert "surrogate_uq[parquet]" in refused("init runs.parquet --outputs y")


@pytest.mark.parametrize("stray", ["H200000", "XFD5", "XFD200"])
def test_a_stray_space_far_from_the_table_is_not_read(tmp_path, stray):
    book = openpyxl.Workbook()
    for line, row in enumerate([["a", "y"], [1.5, 0], [0, 3.5], [2.5, 1]], 3):
        book.active[f"C{line}"], book.active[f"D{line}"] = row
    book.active[stray] = " "
    book.save(tmp_path / "runs.xlsx")
    runs = suq.read_runs(tmp_path / "runs.xlsx", "y")
    assert runs.to_frame().to_dict("split") == {
        "index": [4, 5, 6],
        "columns": ["a", "y"],
        "data": [[1.5, 0], [0, 3.5], [2.5, 1]],
    }
    book.active["XFD1048576"] = " "
    book.save(tmp_path / "runs.xlsx")
    with pytest.raises(ValueError, match="Delete the stray cell"):
        suq.read_runs(tmp_path / "runs.xlsx", "y")

"""One table of runs, saved and typed in many ways, and the mistakes made with it."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

import surrogate_uq as suq
from surrogate_uq.core.export import write_csv
from surrogate_uq.tables import source

pytestmark = pytest.mark.filterwarnings(
    "ignore::surrogate_uq.TableWarning", "ignore::surrogate_uq.FailedRunsWarning"
)

HEAD = "load,durée,y\n"
BODY = "9.5,1200.5,4.125\n10.25,1350,-4.5\n11,990.25,NA\n8.75,1500,1000\n"
CLEAN = HEAD + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "load": [9.5, 10.25, 11, 8.75],
        "durée": [1200.5, 1350, 990.25, 1500],
        "y": [4.125, -4.5, np.nan, 1000],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="runs.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_expected(runs):
    pd.testing.assert_frame_equal(
        runs.to_frame().reset_index(drop=True), EXPECTED, check_exact=True
    )
    assert runs.failed["load"].tolist() == [11]


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and tabs": CLEAN.replace(",", " \t "),
    "numpy header": "# made on Monday\n# " + CLEAN.replace(",", " "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "thousands points": GERMAN.replace("1200", "1.200").replace("1000", "1.000"),
    "thousands commas": CLEAN.replace("1350", '"1,350"'),
    "quoted": re.sub(r"([^,\n]+)", r' "\1" ', CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Runs of Monday, second batch, final\n\n" + CLEAN,
    "title over semicolons": "Runs of Monday, second batch\n" + GERMAN,
    "metadata": "Runs,4\nAuthor,me\n,,\n" + CLEAN,
    "counts": "4,2,1\n" + CLEAN,
    "groups": "inputs,,outputs\n" + CLEAN,
    "units": HEAD + "kN,s,mm\n" + BODY,
    "units in brackets": HEAD + "[kN],[-],1\n" + BODY,
    "no units": HEAD + "-,-,\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data": HEAD + BODY.replace("\n", ",\n"),
    "failed row ends early": CLEAN.replace(",NA", ""),
    "repeated header": CLEAN.replace("10.25", HEAD + "10.25"),
    "comment": CLEAN.replace("11,", "# restarted\n11,"),
    "totals": CLEAN + "Total,5040.75,999.625\nExported on Monday\n",
    "name": CLEAN.replace(",y", ",  Y [mm] "),
    "fortran": CLEAN.replace("1000", "1.0D+03"),
    "minus": CLEAN.replace("-", "−"),
    **{f"failed {w}": CLEAN.replace("NA", w) for w in ("", "#N/A", "nan", "-inf", "****")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_runs(saved, form):
    assert_expected(suq.read_runs(saved(FORMS[form]), ["y"]))


@pytest.mark.parametrize("form", ["title", "metadata", "groups", "units", "numpy header", "totals"])
def test_the_header_is_found_without_names_to_look_for(saved, form):
    table = suq.read_table(saved(FORMS[form]))
    pd.testing.assert_frame_equal(table.reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows of data"),
        (HEAD, {}, "no rows of data"),
        (BODY, {}, "found no header.*names="),
        (bytes(range(256)), {}, "text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        (b"PK\x03\x04 and no more", {}, "workbook"),
        (CLEAN, {"outputs": "lode"}, "Did you mean 'load'"),
        (CLEAN, {"outputs": None}, "which columns are outputs"),
        (CLEAN, {"inputs": ["y"]}, "both an input and an output"),
        (CLEAN, {"sheet": "a"}, "no workbook"),
        (CLEAN, {"names": ["a"]}, "1 names were given for 3"),
        (CLEAN.replace("9.5", "9.5x"), {}, "line 2 has '9.5x' in column 'load'"),
        (CLEAN.replace("9.5", "9_5"), {}, "line 2 has '9_5'"),
        (CLEAN.replace("NA", "diverged"), {}, "line 4 has 'diverged'.*missing="),
        (CLEAN.replace("10.25", ""), {}, "line 3 has no value for the input 'load'"),
        (CLEAN.replace("10.25", "10,25"), {}, "line 3 has 4 values, against 3"),
        (CLEAN.replace("10.25", '"10.25'), {}, "line 3 has a quote"),
        (CLEAN.replace("load", "y"), {}, "'y' fits the columns 1, 3"),
        ("x,y[0],y[1]\n1,2,3\n4,5,6\n", {}, r"Name one in full, or all as 'y\*'"),
        (CLEAN, {"header": 0}, "For no header, set it to false"),
        (CLEAN.replace("load", "durée"), {}, "several columns are named 'durée'"),
        (GERMAN.replace("9,5", "9.5"), {}, "'9.5' on line 2 has a decimal point"),
        ("x;y\n1,250;2,500\n3,125;4,750\n", {}, "'1,250' on line 2.*decimal="),
        ("x;y\n1.250;2.500\n3.125;4.750\n", {}, "'1.250' on line 2.*decimal="),
        ("x,y\n1 mm,2\n3 mm,4\n", {}, "line 2 has '1 mm'"),
        ("x y z\n1 2 3\n4 5\n7 8 9\n", {}, "line 3 has 2 values"),
        ("x,y,z\n1,2,3\n4,5\n7,8,9\n", {"inputs": "x"}, "line 3 has fewer values"),
        ("x,y\nsteel,1\nSteel.,2\nsteel,4\n", {}, "line 3 has 'Steel.'.*categorical="),
        ("x,y\n1,NA\n2,NA\n", {}, "no run has all its outputs"),
        ("0,1,2\n1.5,2,3\n2.5,3,4\n", {}, "header=1 or header=False"),
    ],
)
def test_a_mistake_is_named(saved, content, options, message):
    with pytest.raises(ValueError, match=f"runs.csv: .*{message}"):
        suq.read_runs(saved(content), **{"outputs": "y", **options})


def test_options_settle_what_is_ambiguous(saved):
    path = saved("x;y\n1,250;2,500\n3,125;4,750\n")
    assert suq.read_runs(path, "y", decimal=",").X["x"].tolist() == [1.25, 3.125]
    assert suq.read_runs(path, "y", decimal=".").X["x"].tolist() == [1250, 3125]
    for word, mark in [("diverged", "Diverged"), ("-999.0", -999)]:
        assert_expected(suq.read_runs(saved(CLEAN.replace("NA", word)), "y", missing=[mark]))
    path = saved("0,1,2\n1.5,2,3\n2.5,3,4\n")
    assert suq.read_table(path, header=1).columns.tolist() == ["0", "1", "2"]
    assert len(suq.read_table(path, header=False)) == 3
    path = saved("сила,y\n1,2\n3,4\n".encode("cp1251"))
    assert suq.read_runs(path, "y", encoding="cp1251").X.columns.tolist() == ["сила"]


def test_the_index_is_the_line_and_every_note_is_a_warning(saved):
    with pytest.warns(UserWarning) as caught:
        runs = suq.read_runs(saved("Title\n\n" + CLEAN), "y")
    assert (runs.X.index.tolist(), runs.failed.index.tolist()) == ([4, 5, 7], [6])
    assert runs.reasons == ("no value for 'y'",)
    assert [w.category for w in caught] == [suq.TableWarning, suq.FailedRunsWarning]
    assert runs.notes[0] in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_clean_file_is_read_in_silence(saved):
    assert suq.read_runs(saved(CLEAN.replace("NA", "1")), "y").notes == ()


def test_identifiers_and_constants_are_left_out_with_a_word(saved):
    rows = [f"{7 * i},r{i},3,{i * i},{'none' if i % 2 else 'ribs'},,{i}.5" for i in range(6)]
    path = saved("\n".join(["Run ID,folder,mesh,x,stiffener,blank,y", *rows]))
    runs = suq.read_runs(path, "y")
    assert runs.X.columns.tolist() == ["x", "stiffener"]
    assert runs.X["stiffener"].tolist() == ["ribs", "none"] * 3
    for name in ("Run ID", "folder", "mesh", "blank", "stiffener"):
        assert any(repr(name) in note for note in runs.notes)
    named = suq.read_runs(path, "y", ["x", "mesh"], categorical="mesh")
    assert named.X.iloc[1].tolist() == [1, "3"]


def test_units_and_labels_that_resemble_a_name_are_not_the_header(saved):
    assert suq.read_runs(saved("T,m\nK,m\n1,2\n3,4\n"), "m").X.columns.tolist() == ["T"]
    runs = suq.read_runs(saved("on,x,y1\nyes,1,2\nyes,3,4\nno,5,6\n"), "y*")
    assert runs.y["y1"].tolist() == [2, 4, 6]


def test_patterns_and_names_that_differ_by_case(saved):
    path = saved("t,T,flux[1],flux[2]\n1,2,3,4\n5,6,7,8\n")
    runs = suq.read_runs(path, ["Flux[*", "T"])
    assert runs.y.columns.tolist() == ["flux[1]", "flux[2]", "T"]
    assert runs.X["t"].tolist() == [1, 5]


def test_a_header_may_hold_numbers(saved):
    runs = suq.read_runs(saved("x,0.1,0.2,0.3\n1,2,3,4\n5,6,7,8\n"), "0.*")
    assert runs.y.loc[3].to_dict() == {"0.1": 6, "0.2": 7, "0.3": 8}


def test_without_a_header(saved):
    assert_expected(suq.read_runs(saved(BODY), "y", names=list(EXPECTED)))
    runs = suq.read_runs(saved("1,2,\n3,5,6\n7,8,9\n"), "column3")
    assert (runs.failed.index.tolist(), len(runs)) == ([1], 2)


def test_two_files(saved):
    inputs = saved("id,x\n1,0.5\n2,1.5\n3,2.5\n", "x.csv")
    for text in ("y\n5\n15\n25\n", "ID;y\n3;25\n1;5\n2;15\n"):
        runs = suq.read_runs(inputs, outputs_path=saved(text))
        assert runs.to_frame().to_dict("list") == {"x": [0.5, 1.5, 2.5], "y": [5, 15, 25]}
    with pytest.raises(ValueError, match="3 rows but the outputs 2"):
        suq.read_runs(inputs, outputs_path=saved("y\n5\n15\n"))
    with pytest.raises(ValueError, match="both files have 'x'"):
        suq.read_runs(inputs, outputs_path=saved("x,y\n1.5,15\n0.5,5\n2.5,25\n"))


def test_one_column(saved):
    for text in (
        "wind speed\n1.5\n2\n",
        "Site A\n\nWind Speed\nm/s\n1.5\n2\n",
        "wind speed\n-\n1.5\n2",
    ):
        assert suq.read_table(saved(text), "wind speed")["wind speed"].tolist() == [1.5, 2]
    assert suq.read_table(saved("1.5\n2\n"))["column1"].tolist() == [1.5, 2]
    with pytest.raises(ValueError, match=r"line 2 has 'about 1\.5'"):
        suq.read_table(saved("v\nabout 1.5\n2\n3\n"), "v")
    path = saved("v\n1,5\n2,25\n")
    with pytest.raises(ValueError, match="decimal="):
        suq.read_table(path)
    assert suq.read_table(path, decimal=",")["v"].tolist() == [1.5, 2.25]


def test_what_write_csv_writes_reads_back_exactly(tmp_path):
    names = ["=a", "-b", "+c, d", '@"e"', "µ"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 5)), columns=names)
    frame["kind"] = ["=x", "-y", "=x", "z"]
    write_csv(frame, tmp_path / "a.csv")
    found = suq.read_table(tmp_path / "a.csv").reset_index(drop=True)
    pd.testing.assert_frame_equal(found, frame, check_exact=True)


def test_workbooks(tmp_path):
    path = tmp_path / "runs.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"a": ["read me"]}).to_excel(book, sheet_name="Notes")
        EXPECTED.to_excel(book, sheet_name="Runs", index=False, startrow=3, startcol=2)
    for sheet in ("runs", 2):
        assert_expected(runs := suq.read_runs(path, "y", sheet=sheet))
    assert runs.X.index.tolist() == [5, 6, 8]
    assert_expected(suq.read_runs(path, "y", sheet=2, decimal=","))
    assert_expected(suq.read_runs(path, "y"))


def test_parquet(tmp_path, saved):
    pytest.importorskip("pyarrow", reason="Parquet needs the extra `parquet`")
    EXPECTED.set_axis([3, 9, 4, 1]).assign(solver="a").to_parquet(tmp_path / "runs.parquet")
    assert_expected(suq.read_runs(tmp_path / "runs.parquet", "y"))
    with pytest.raises(ValueError, match="Parquet file is damaged"):
        suq.read_runs(saved(b"PAR1\0 and no more"), "y")


@pytest.mark.parametrize(
    ("head", "lead"), [("%eval_id interface", "1 NO_ID"), ("% eval_id", "1"), ("%interface", "a")]
)
def test_dakota(saved, head, lead):
    rows = [f"{lead} {row.replace(',', '  ')} {i * i}" for i, row in enumerate(BODY.split())]
    assert_expected(suq.read_runs(saved("\n".join([f"{head} load durée y mass", *rows])), "y"))


def test_psuade(saved):
    runs = "1 1\n0.5\n2\n3\n2 1\n1.5\n9.9999999999999997e+34\n3\n3 0\n2.5\n0\n0\n4 1\n3.5\n6\n7\n"
    names = "INPUT\n variable 1 x = 0 4\nEND\nOUTPUT\n variable 1 a\n variable 2 b\nEND\n"
    text = f"PSUADE_IO (Note)\n1 2 4\n{runs}PSUADE_IO\nPSUADE\n{names}"
    found = suq.read_runs(saved(text))
    assert found.y.to_dict("list") == {"a": [2, 6], "b": [3, 7]}
    assert found.failed["x"].to_dict() == {7: 1.5, 11: 2.5}
    assert suq.read_runs(saved(text), "b").X.columns.tolist() == ["x"]
    with pytest.raises(ValueError, match="announces 5 runs"):
        suq.read_runs(saved(text.replace("1 2 4", "1 2 5")))


@pytest.mark.slow
def test_a_hundred_thousand_outputs(saved):
    names = [f"flux{i}" for i in range(100_000)]
    values = np.random.default_rng(0).normal(size=(3, 100_002)).round(4)
    lines = [["a", "b", *names], *values.astype(str)]
    path = saved("\n".join(",".join(line) for line in lines))
    for outputs in ("flux*", [name.upper() for name in names]):
        np.testing.assert_array_equal(suq.read_runs(path, outputs).y, values[:, 2:])


def test_the_size_limit_holds_for_packed_files_too(saved, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    large = (HEAD + BODY * 100).encode()
    for content in (large, gzip.compress(large, mtime=0)):
        with pytest.raises(ValueError, match="larger than the limit"):
            suq.read_runs(saved(content), "y")


def test_results_that_are_not_listed_as_outputs(saved):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (40, 3)), columns=["a", "b", "c"])
    table = table.assign(y=table.a + table.c, mass=table.a * table.b, seconds=np.arange(40) % 7)
    table.loc[5, ["y", "seconds"]] = np.nan

    def read(*columns):
        runs = suq.read_runs(saved(table[list(columns)].to_csv(index=False)), "y")
        return list(runs.X), " ".join(runs.notes)

    inputs, notes = read("a", "b", "c", "y", "mass", "seconds")
    assert inputs == ["a", "b", "c"] and "Left out 'mass'" in notes and "out 'seconds'" in notes
    with pytest.raises(ValueError, match="'mass' follows from 'a', 'b'"):
        read("a", "b", "c", "mass", "y")
    assert read("y", "a", "b", "c") == (["a", "b", "c"], "")

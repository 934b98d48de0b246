import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.simulation.commands.templates import fill
from surrogate_uq.simulation.storage.store import StoreError

ROWS = pd.DataFrame({"load": [0.1 + 0.2, -1e-300]})
pytestmark = pytest.mark.filterwarnings("ignore::surrogate_uq.FailedRunsWarning")


def shell(script, **options):
    return suq.Command(["sh", "-c", script], **{"outputs": ["y"], **options})


def test_full_precision_and_no_folder_left():
    runs = suq.run(suq.Command(["echo", "{load}"], outputs=["y"]), ROWS, n_jobs=2)
    assert runs.y["y"].tolist() == ROWS["load"].tolist()
    assert not os.listdir()


def test_a_number_takes_20_characters_at_most():
    rng = np.random.default_rng(0)
    for value in (rng.normal(size=2000) * 10.0 ** rng.integers(-12, 20, 2000)).tolist():
        text = fill(b"{x}", {"x": value})
        assert len(text) <= 20
        assert float(text) == pytest.approx(value, rel=6e-14 * (len(repr(value)) > 20), abs=0)
    assert fill(b"{x}", {"x": 2.7123456789012347e-09}) == b"2.712345678901235e-9"
    assert fill(b"{x}", {"x": -1.2345678901234567e-100}) == b"-1.234567890123e-100"
    assert fill(b"{x:.17e}", {"x": 0.5}) == b"5.00000000000000000e-01"


def test_a_deck_passes_through_but_for_its_placeholders():
    rest = (
        b'\r\n\xb5m {"a": {"b": 1}} {} wall { type patch; } 3{0} ${load} ${HOME} {n: 1} {print}\n'
    )
    Path("deck.inp.tmpl").write_bytes(b'{"q": {load}} {n} {metal} { n } {load:9.2e}' + rest)
    inputs = {
        "load": suq.uniform(low=0, high=9),
        "n": stats.randint(1, 9),
        "metal": suq.Categorical({"tin": 0.5, "{n}; $(steel)": 0.5}),
    }
    command = shell("echo 1", templates=["deck.inp.tmpl"], keep="all", literal=["print"])
    suq.run(command, [[2, 3, 1]], inputs)
    (deck,) = Path().glob("run-0-*/deck.inp")
    assert deck.read_bytes() == b'{"q": 2.0} 3 {n}; $(steel) 3  2.00e+00' + rest


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (b"{load}\n{laod}", r"line 2: \{laod\}"),
        (b"{load} {Load}", r"Did you mean \{load\}"),
        (b"{load} { loads }", "Did you mean"),
        (b"{load} {load:12.5}", "format ends in its type"),
        (b"${load}", "reach no argument"),
        ("{load}".encode("utf-16"), "UTF-16"),
    ],
)
def test_faulty_decks_are_refused_before_any_run(deck, message):
    Path("deck").write_bytes(deck)
    with pytest.raises(ValueError, match=message):
        suq.run(shell("echo 1", templates="deck"), ROWS)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 1; echo diverged >&2; exit 3", r"exit status 3"),
        ("echo diverged >&2; kill -SEGV $$", "SIGSEGV"),
        ("echo diverged >&2; echo nan", "NaN"),
        ("echo diverged >&2", "found 0"),
    ],
)
def test_a_failure_keeps_its_reason_stderr_and_folder(script, reason):
    runs = suq.run(shell(script, unused=["load"]), ROWS[:1])
    assert reason in runs.reasons[0] and runs.reasons[0].endswith("diverged")
    assert list(runs.y) == ["y"]
    assert str(next(Path.cwd().glob("run-0-*"))) in runs.reasons[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and a subreaper")
def test_timeout_ends_the_whole_tree(gone, time_passes_while):
    script = """
    sleep 60 & echo $! >> pids
    (setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 60' &)
    echo $$ >> pids; echo {load}; wait
    """
    time_passes_while(
        lambda: any(p.read_text().count("\n") == 3 for p in Path().glob("run-*/pids"))
    )
    runs = suq.run(shell(script), ROWS[:1], timeout=1)
    assert "timed out" in runs.reasons[0]
    pids = next(Path().glob("run-0-*/pids")).read_text().split()
    assert len(pids) == 3 and all(map(gone, pids))


@pytest.mark.parametrize(
    ("target", "output_file"), [("", None), (">&2", None), ("", "out"), ("> out", "out")]
)
def test_endless_printing_is_stopped_with_its_children(target, output_file, until, gone):
    script = f"yes {{load}} {target} & echo $! $$ > pids; sleep 600"
    runs = suq.run(shell(script, output_file=output_file), ROWS[:1], timeout=60)
    assert "passed 256 MiB" in runs.reasons[0]
    (folder,) = Path().glob("run-0-*")
    until(lambda: all(map(gone, (folder / "pids").read_text().split())), 45)
    assert max(file.stat().st_size for file in folder.iterdir()) == 2**20


@pytest.mark.parametrize(
    "law",
    [
        stats.poisson(3),
        stats.randint(1, 9),
        suq.observed([1, 3, 3], "empirical"),
        suq.Categorical({5: 0.5, 3: 0.5}),
        3,
    ],
)
def test_a_count_arrives_as_an_integer(law):
    Path("deck").write_text("{n} {n:4d}\n")
    script = "echo {n} $N | cat - deck {params} > seen; echo 1"
    command = shell(script, templates="deck", env={"N": "{n}"}, keep="all")
    suq.run(command, [[3.0]], {"n": law})
    seen = next(Path().glob("run-0-*/seen")).read_text().split()
    assert seen[:8] == ["3", "3", "3", "3", "1", "variables", "3", "n"]


def test_a_result_in_a_copied_folder_is_not_read():
    Path("case").mkdir()
    Path("case/out").write_text("99")
    command = shell("true {load}", files=["case"], output_file="case/out")
    assert "wrote no file" in suq.run(command, ROWS[:1]).reasons[0]


def test_dakota_driver():
    Path("driver.sh").write_text(
        """awk '$2 == "x" {print $1, "g"} $2 == "n" {print $1, "f"}' $1 > $2"""
    )
    command = suq.Command(
        ["sh", "driver.sh", "{params}", "{results}"], outputs=["f", "g"], keep="all"
    )
    runs = suq.run(command, pd.DataFrame({"n": [4], "x": [1 / 3]}))
    assert runs.y.to_dict("list") == {"f": [4], "g": [1 / 3]}
    text = next(Path().glob("run-0-*/params.in")).read_text()
    assert [line.strip() for line in text.splitlines()] == [
        *("2 variables", "4 n", "3.3333333333333331e-01 x"),
        *("2 functions", "1 ASV_1:f", "1 ASV_2:g", "1 derivative_variables", "2 DVV_1:x"),
        *("0 analysis_components", "1 eval_id", "0 metadata"),
    ]


def study(folder):
    command = suq.Command(
        ["./solver", "deck"], outputs=["y"], templates="deck", output_file="out", directory=folder
    )
    return suq.run(command, ROWS, store=Path(folder, "runs.sqlite"))


@pytest.mark.parametrize("edited", ["deck", "solver"])
def test_a_study_can_move_but_not_change(edited):
    Path("old").mkdir()
    Path("old/deck").write_text("{load}\n")
    Path("old/solver").write_text("#!/bin/sh\ncp $1 out\n")
    Path("old/solver").chmod(0o755)
    assert study("old").y["y"].tolist() == ROWS["load"].tolist()
    Path("old").rename("new place")
    assert "2 of the 2" in study("new place").notes[0]
    with Path("new place", edited).open("a") as file:
        file.write("\n")
    with pytest.raises(StoreError, match=edited):
        study("new place")


def test_a_solver_edited_midway_stops_the_runs():
    Path("solver.sh").write_text('echo $1; echo "#" >> "$0"\n')
    with pytest.raises(ValueError, match="changed while"):
        suq.run(suq.Command(["sh", "solver.sh", "{load}"], outputs=["y"]), ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"argv": "echo {load}"}, "no shell"),
        ({"argv": ["no-such-solver", "{load}"]}, "Found no executable"),
        ({"outputs": ["a", "a"]}, "different names"),
        ({"outputs": ["load"]}, "both an input and an output"),
        ({"outputs": {"a": "("}}, "faulty"),
        ({"templates": ["absent"]}, "no file"),
        ({"output_file": "../out"}, "inside the run's folder"),
    ],
)
def test_bad_commands(options, message):
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=message):
        suq.run(suq.Command(**{"argv": ["echo", "{load}"], "outputs": ["y"], **options}), ROWS)

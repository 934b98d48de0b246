"""What a simulator gets for labels and counts, and what that means for a store."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogate_uq as suq
from surrogate_uq.simulation.rows import layout_of
from surrogate_uq.simulation.storage.store import StoreError
from surrogate_uq.simulation.stored import stored_runs

INPUTS = {
    "blades": suq.Categorical({8: 0.2, 4: 0.5, 6: 0.3}),
    "iced": suq.Categorical({True: 0.1, False: 0.9}),
    "x": suq.uniform(low=0, high=1),
}
X = np.array([[4, 1, 0.5], [6, 0, 0.25], [8, 0, 0.75]])


class Server:
    """Stands for a UM-Bridge model, which a store knows by its address and not by its code."""

    name, url = "sum", "http://127.0.0.1:1"

    def get_input_sizes(self, config):
        return [3]

    def __call__(self, vectors, config):
        self.last = vectors[0]
        return [[sum(vectors[0])]]


@pytest.mark.parametrize("n_jobs", [None, 1])
@pytest.mark.parametrize(
    "simulator", [lambda X: X.sum(1), suq.from_function(lambda x, iced, blades: blades + iced + x)]
)
def test_a_simulator_gets_labels(simulator, n_jobs):
    runs = suq.run(simulator, X, INPUTS, n_jobs=n_jobs)
    assert runs.y["y"].tolist() == [5.5, 6.25, 8.75]
    assert runs.X["blades"].tolist() == [4, 6, 8]
    assert runs.X["iced"].tolist() == [True, False, False]


def test_a_column_of_numeric_categories_needs_no_inputs():
    frame = pd.DataFrame({"n": pd.Categorical([8, 4])})
    assert suq.run(lambda X: X[:, 0], frame).y["y"].tolist() == [8, 4]


def test_numeric_labels_may_be_declared_in_another_order():
    suq.run(Server(), X, INPUTS, store="runs.sqlite")
    inputs = INPUTS | {"blades": suq.Categorical({4: 0.5, 6: 0.3, 8: 0.2})}
    runs = suq.run(Server(), X, inputs, store="runs.sqlite")
    assert runs.notes == ("3 of the 3 runs came from the store.",)
    assert runs.y["y"].tolist() == [5.5, 6.25, 8.75]


def test_runs_that_were_given_positions_are_reused_only_on_request():
    store = shutil.copy(Path(__file__).with_name("store_positions.sqlite"), "old.sqlite")
    with pytest.raises(StoreError, match="the labels of blades or their positions"):
        suq.run(Server(), X, INPUTS, store=store)
    with pytest.raises(StoreError, match="the labels of iced or their positions"):
        stored_runs(store, Server(), inputs=INPUTS)
    read = stored_runs(store, inputs=INPUTS)
    vouched = suq.run(Server(), X, INPUTS, store=store, accept_changed=True)
    for runs in (read, vouched):
        assert runs.X.to_numpy(dtype=float).tolist() == X.tolist()
        assert runs.y["y"].tolist() == [1.5, 3.25, 1.75]


def test_a_server_gets_counts_as_integers():
    server, inputs = Server(), {"n": stats.poisson(3), "size": INPUTS["blades"], "c": 2.0}
    suq.run(server, [[3, 6, 2]], inputs)
    assert repr(server.last) == "[3, 6, 2.0]"


def test_a_server_is_not_given_the_positions_of_numerals():
    inputs = INPUTS | {"blades": suq.Categorical({"4": 0.5, "6": 0.5})}
    with pytest.raises(ValueError, match=r"are text.*values = "):
        suq.run(Server(), [[0, 0, 0.5]], inputs)


@pytest.mark.parametrize(
    ("rows", "inputs"),
    [
        ([[3, 0.5]], None),
        (np.array([[3, 1]]), None),
        (pd.DataFrame({"x": [0.5], "n": [3]}), None),
        (np.array([[3.0, 0.5]]), {"n": stats.poisson(3), "x": INPUTS["x"]}),
    ],
)
def test_a_function_gets_counts_as_integers(rows, inputs):
    model = suq.from_function(lambda n, x: len(range(n)))
    assert suq.run(model, rows, inputs).y["y"].tolist() == [3]


def test_counts_of_a_chaospy_joint(chaospy):
    joint = chaospy.J(chaospy.DiscreteUniform(1, 6), chaospy.Uniform())
    model = suq.from_function(lambda n, x: len(range(n)))
    assert suq.run(model, np.array([[3.0, 0.5]]), joint).y["y"].tolist() == [3]


def test_a_deck_gets_counts_as_integers():
    layout = layout_of(
        {"n": stats.poisson(3), "seen": suq.observed([1, 1, 2], "empirical"), "x": INPUTS["x"]}
    )
    assert repr(layout.values(np.array([3.0, 2.0, 1.0]))) == "{'n': 3, 'seen': 2, 'x': 1.0}"


def test_a_bare_array_of_integers_is_written_as_integers():
    count = suq.Command([sys.executable, "-c", "print(len(range({x0})))"], outputs=["n"])
    assert suq.run(count, np.array([[3], [5]])).y["n"].tolist() == [3, 5]


@pytest.mark.parametrize("form", ["eager", "lazy", "series"])
def test_a_changed_polars_frame_is_another_simulator(tmp_path, form):
    polars = pytest.importorskip("polars")

    def simulator(middle):
        frame = polars.DataFrame({"k": [1.0] * 50 + [middle] + [1.0] * 50})
        table = {"eager": frame, "lazy": frame.lazy(), "series": frame["k"]}[form]
        if form == "series":
            return lambda X: X[:, 0] * table.sum()
        return lambda X: X[:, 0] * table.lazy().collect()["k"].sum()

    store = tmp_path / "runs.sqlite"
    assert suq.run(simulator(2.0), [[1.0]], store=store).y["y"].tolist() == [102]
    assert "came from the store" in suq.run(simulator(2.0), [[1.0]], store=store).notes[0]
    with pytest.raises(StoreError, match="table"):
        suq.run(simulator(3.0), [[1.0]], store=store)

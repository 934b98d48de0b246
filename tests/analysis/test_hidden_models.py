"""A function whose model's error cannot be carried must not pass for exact."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogate_uq as suq

INPUTS = suq.Inputs({"a": suq.uniform(low=0, high=1), "b": suq.uniform(low=0, high=1)})
X = suq.design(INPUTS, 20, random_state=0)
Y = np.sin(2 * X[:, 0]) + X[:, 1]
RIDGE, SCALER = make_pipeline(StandardScaler(), Ridge()).fit(X, Y), StandardScaler().fit(X)


@pytest.fixture(scope="module")
def ours():
    return suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, Y)


def by_ridge(rows):
    return np.concatenate([RIDGE.predict(part) for part in np.array_split(rows, 1)])


def on_a_thread(model, rows):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(model.predict, rows).result()


def columns_on_a_thread(model, rows):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(model.predict_columns, rows).result()[:, 0]


def one_on_a_thread(here, there, rows):
    return here.predict(rows) + on_a_thread(there, rows)


def one_by_any_executor(here, there, executor, rows):
    return here.predict(rows) + next(executor.map(there.predict, [2 * rows - rows**2]))


def one_sent_away(here, there, rows):
    """A process pool pickles its tasks on a thread of its own."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pickle.dumps, there).result()
    return here.predict(rows)


def remembered(model, cache, rows):
    if (key := rows.tobytes()) not in cache:
        cache[key] = model.predict(rows)
    return cache[key]


def beside_a_thread(model, rows):
    with ThreadPoolExecutor(1) as pool:
        return model.predict(rows) + pool.submit(np.sum, rows, 1).result()


def at_one_point(a, b):
    return RIDGE.predict([[a, b]])[0]


class Wrapper(BaseEstimator):
    def __init__(self, model):
        self.model = model

    def __call__(self, rows):
        return self.model.predict(rows)


class Study:
    def __init__(self, model):
        self.model, self.rival = model, RIDGE

    def __call__(self, rows):
        return self.model.predict(rows)

    def by_name(self, rows, name="rival"):
        return getattr(self, name).predict(rows)

    def rivalled(self, rows):
        return self(rows) - self.rival.predict(rows)


def mean_of(function):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return suq.propagate(function, INPUTS, n_samples=512, random_state=0).mean()


@pytest.mark.parametrize(
    "make",
    [
        lambda ours: RIDGE.predict,
        lambda ours: lambda rows: 2 * by_ridge(rows),
        lambda ours: lambda rows, models={"r": [RIDGE]}: models["r"][0].predict(rows),
        lambda ours: lambda rows, held=SimpleNamespace(r=RIDGE): held.r.predict(rows),  # noqa: B008
        lambda ours: Study(ours).rivalled,
        lambda ours: Study(ours).by_name,
        lambda ours: partial(remembered, ours, {}),
        lambda ours: lambda rows, held=np.array([Ridge().fit(X, Y)]): held[0].predict(rows),  # noqa: B008
        lambda ours: partial(one_on_a_thread, ours, ours),
        lambda ours: partial(one_by_any_executor, ours, ours, ThreadPoolExecutor(1)),
        lambda ours: partial(one_sent_away, ours, clone(ours).fit(X, 2 * Y)),
        lambda ours: partial(on_a_thread, ours),
        lambda ours: partial(columns_on_a_thread, ours),
        lambda ours: partial(one_on_a_thread, ours, clone(ours).fit(X, 2 * Y)),
        lambda ours: suq.from_function(lambda a, b: RIDGE.predict([[a, b]])[0]),
        lambda ours: lambda rows, each=np.vectorize(at_one_point): each(*rows.T),  # noqa: B008
        lambda ours: Wrapper(RIDGE),
        lambda ours: lambda rows: ours.predict(rows) + ours.predict_gradient(rows)[:, 0],
    ],
)
def test_an_error_that_is_not_carried_is_not_trusted(ours, make):
    mean = mean_of(make(ours))
    assert not mean.trusted and [w.kind for w in mean.warnings] == ["uncarried_error"]
    assert mean.low < mean.value < mean.high


@pytest.mark.parametrize(
    "make",
    [
        Study,
        Wrapper,
        lambda ours: partial(beside_a_thread, ours),
        lambda ours: lambda rows, both=(ours, clone(ours).fit(X, -Y)): both[0].predict(rows),  # noqa: B008
        lambda ours: ours.predict,
        lambda ours: lambda rows: ours.predict(SCALER.inverse_transform(SCALER.transform(rows))),
        lambda ours: lambda rows: rows @ RIDGE[-1].coef_,
    ],
)
def test_a_model_that_is_carried_or_makes_no_prediction_is_no_fault(ours, make):
    assert mean_of(make(ours)).trusted


def test_fits_that_differ_only_in_the_units_of_their_inputs_are_told_apart():
    one, other = (suq.GaussianProcessSurrogate(random_state=0).fit(k * X, Y) for k in (1, 2))
    mean = mean_of(lambda rows: one.predict(rows) - other.predict(2 * rows))
    assert mean.trusted and abs(mean.value) < 1e-6


def test_fits_that_differ_only_in_their_bounds_are_told_apart(ours):
    bounded = clone(ours).set_params(bounds=(-0.5, None)).fit(X, Y)
    mean = mean_of(lambda rows: 0 * ours.predict(rows) + bounded.predict(rows - 1))
    assert mean.value >= -0.5


def test_a_copy_is_no_fault_beside_a_thread(ours):
    stored = pickle.dumps(ours)
    assert mean_of(lambda rows, kept=ours: beside_a_thread(pickle.loads(stored), rows)).trusted


@pytest.mark.parametrize(
    "work",
    [
        lambda ours: ours.predict(X),
        lambda ours: ours.predict(np.random.default_rng().random((64, 2))),
        lambda ours: suq.propagate(ours, INPUTS, n_samples=64),
        lambda ours: suq.propagate(ours.predict, INPUTS, n_samples=64),
    ],
)
def test_unrelated_work_on_another_thread_is_no_fault(ours, work):
    stop = Event()

    def keep_working():
        while not stop.is_set():
            work(ours)

    def slow(rows):
        stop.wait(0.002)
        return ours.predict(rows)

    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(keep_working)
        try:
            assert mean_of(slow).trusted
        finally:
            stop.set()
        working.result()


def test_an_average_of_fits_of_the_same_runs_is_no_more_certain_than_the_best():
    kinds = [suq.GaussianProcessSurrogate(INPUTS, random_state=k) for k in range(3)]
    vote = VotingRegressor([*zip("abc", kinds)]).fit(X, Y + np.sin(5 * X[:, 1]) / 2)
    least = min(mean_of(each).surrogate_error for each in vote.estimators_)
    for found in map(mean_of, (vote, lambda rows: vote.predict(rows))):
        assert found.trusted and found.surrogate_error > 0.9 * least


def test_fits_of_one_design_with_swapped_columns_keep_their_own_draws():
    grid = np.c_[np.arange(17), 5 * np.arange(17) % 17] / 16  # both columns have the same values
    y = np.sin(2 * grid[:, 0])
    one, other = (
        suq.GaussianProcessSurrogate(random_state=0).fit(x, y) for x in (grid, grid[:, ::-1])
    )
    mean = mean_of(lambda rows: (one.predict(rows) - other.predict(rows[:, ::-1])) ** 2)
    assert mean.high < 1e-3

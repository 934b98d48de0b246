import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

import surrogate_uq as suq

LINE = (np.arange(400) + 0.5) / 400


def test_eigenvalues_of_the_exponential_kernel():
    # Ghanem and Spanos: λ = 2c / (ω² + c²) on the unit line, where c = 1 / length.
    c = 2.0
    roots = [
        brentq(
            lambda w: (w**2 - c**2) * np.sin(w) - 2 * c * w * np.cos(w),
            k * np.pi + 1e-9,
            (k + 1) * np.pi,
        )
        for k in range(6)
    ]
    field = suq.RandomField(LINE, mean=0, std=1, length=1 / c, kernel="exponential")
    assert_allclose(field.eigenvalues[:6], 2 * c / (np.square(roots) + c**2), rtol=1e-3)


def test_eigenvalues_and_modes_match_openturns():
    ot = pytest.importorskip("openturns")
    mesh = ot.IntervalMesher([100]).build(ot.Interval(0, 1))
    peer = ot.KarhunenLoeveP1Algorithm(mesh, ot.MaternModel([0.3], [1.0], 2.5), 0.0)
    peer.run()
    field = suq.RandomField(LINE, mean=0, std=1, length=0.3, kernel="matern52", explained=0.9999)
    assert_allclose(
        field.eigenvalues[:4], np.array(peer.getResult().getEigenvalues())[:4], rtol=5e-3
    )
    second = np.ravel(peer.getResult().getScaledModes()[1](LINE[:, None]))
    assert_allclose(field.modes[1] * np.sign(second @ field.modes[1]), second, atol=3e-3)


def test_the_covariance_holds_on_a_graded_mesh():
    rng = np.random.default_rng(0)
    points = np.r_[rng.random((600, 2)) / 50, rng.random((30, 2))] + 1e6
    field = suq.RandomField(points, mean=5, std=2, length=[0.5, 0.2])
    departures = field(np.eye(len(field.inputs))) - 5
    exact = 4 * np.exp(-cdist(points / [0.5, 0.2], points / [0.5, 0.2], "sqeuclidean") / 2)
    assert_allclose(departures.T @ departures, exact, atol=4 * 0.02)
    assert_allclose((departures**2).sum(0), 4)


def test_a_lognormal_field_has_its_own_mean_and_deviation():
    field = suq.RandomField(LINE, mean=10 + LINE, std=4, length=0.4, law="lognormal")
    result = suq.propagate(lambda X: field(X)[:, 0], field.inputs, n_samples=2**14, random_state=0)
    assert_allclose([result.mean().value, result.std().value], [10 + LINE[0], 4], rtol=3e-3)
    assert field.sample(100, random_state=0).min() > 0 and field.plot().lines


def test_a_field_finds_its_columns_among_other_inputs():
    field = suq.RandomField(LINE, mean=0, std=1, length=0.5, modes=3, name="E")
    inputs = {"load": suq.normal(mean=1, std=1)} | field.inputs
    X = inputs.sample(4, random_state=0)
    frame, expected = inputs.to_frame(X), field(X[:, 1:])
    assert_allclose(field(X, inputs), expected)
    assert_allclose(field(frame.iloc[:, ::-1]), expected)
    assert_allclose(field(frame.iloc[2].to_dict()), expected[2])
    assert_allclose(field(frame.iloc[2, ::-1]), expected[2])
    with pytest.raises(ValueError, match=r"field\(X, inputs\)"):
        field(X)


def test_units_leave_the_modes_of_a_symmetric_mesh_alone():
    square = np.dstack(np.meshgrid(LINE[::20], LINE[::20])).reshape(-1, 2)
    first, second = (suq.RandomField(square * u, mean=0, std=1, length=0.4 * u) for u in (1, 25.4))
    assert_allclose(first.modes, second.modes, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": [0, np.nan]}, "finite coordinates"),
        ({"length": 0}, "length must be finite and positive"),
        ({"length": [1, 2]}, "one for each axis"),
        ({"std": -1}, "negative nowhere"),
        ({"law": "lognormal"}, "mean must be finite and positive"),
        ({"modes": 401}, "at most 400"),
        ({"points": np.arange(1100.0), "length": 0.01}, "more than 1000 modes"),
    ],
)
def test_bad_fields(options, message):
    with pytest.raises(ValueError, match=message):
        suq.RandomField(**{"points": LINE, "mean": 0, "std": 1, "length": 1} | options)


def test_two_fields_of_one_name_warn_that_they_share_their_inputs(recwarn):
    first, second = (suq.RandomField(LINE[::20], mean=1, std=1, length=1) for _ in range(2))
    assert len(first.inputs | first.inputs) == len(first.names) and not recwarn
    with pytest.warns(UserWarning, match="Two random fields are named 'field'"):
        first.inputs | {"load": 1.0} | second.inputs


def test_a_series_is_matched_by_its_labels():
    mesh = pd.DataFrame({"x": [0.0, 1, 2, 3], "z": [0.0, 5, 1, 2]}, index=[11, 12, 13, 14])
    mean, length = pd.Series([1.0, 2, 3, 4], mesh.index), pd.Series({"z": 9.0, "x": 2.0})
    field = suq.RandomField(mesh, mean=mean[::-1], std=mean[[12, 11, 14, 13]], length=length)
    assert_allclose([field.mean, field.std], [mean, mean])
    assert_allclose(field.length, [2, 9])
    profile = pd.Series([3.0, 2, 1], [10, 5, 0])
    for own in (profile, profile.to_xarray()):
        assert_allclose(suq.RandomField([0, 5, 10], mean=own, std=1, length=4).mean, [1, 2, 3])
    with pytest.raises(ValueError, match=r"mean has the labels \[21"):
        suq.RandomField(mesh, mean=mean.set_axis([21, 22, 23, 24]), std=1, length=1)


def test_a_series_goes_by_position_where_one_side_has_no_labels():
    values = [1.0, 2, 3]
    for points, labels in [([2, 1, 0], None), ([0.5, 1, 2], [2, 0, 1])]:
        field = suq.RandomField(points, mean=pd.Series(values, labels), std=1, length=1)
        assert_allclose(field.mean, values)

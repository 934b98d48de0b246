"""Curves and maps go into `fit`, and come out of `predict`, in the form that people hold them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import surrogate_uq as suq
from surrogate_uq.core.outputs.flatten import flatten
from surrogate_uq.surrogates.data.field import Field
from surrogate_uq.surrogates.fields.bounds import with_field_bounds

INPUTS = suq.Inputs({"a": suq.uniform(low=1, high=2), "b": suq.uniform(low=0, high=1)})
X, NEW = suq.design(INPUTS, 16, random_state=0), suq.design(INPUTS, 5, random_state=1)
T, LAT, LON = np.linspace(0, 2, 21), np.array([30.0, 10, -10]), np.arange(0, 100, 20)


def curves(X, t=T):
    return X[:, :1] * np.sin(t) + X[:, 1:] * t


def maps(X):
    values = X[:, :1, None] * LAT[:, None] + X[:, 1:, None] * LON
    values[:, 0, :2] = np.nan
    return values


def dataset(X):
    coords = {"lat": ("lat", LAT, {"units": "°N"}), "lon": LON}
    coords["day"] = pd.date_range("2020-01-01", periods=len(T))
    own = {
        "rain": (("member", "lat", "lon"), maps(X), {"units": "mm"}),
        "sum": ("member", X.sum(1)),
    }
    own |= {"flow": (("day", "member"), curves(X).T), "area": (("lat", "lon"), np.ones((3, 5)))}
    return xr.Dataset(own, coords)


def discharges(X):
    """Each run takes its own steps, and stops at t = a."""
    grids = [a * np.linspace(0, 1, 30 + k) ** (1 + b) for k, (a, b) in enumerate(X)]
    return [
        pd.Series((1 + b) * np.cos(t / a), pd.Index(t, name="time"), name="voltage")
        for t, (a, b) in zip(grids, X)
    ]


def fitted(y, coordinates=None, **options):
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0, transforms=False, **options)
    return model.fit(X, y, coordinates=coordinates)


def test_a_map_keeps_its_shape_and_the_cells_that_no_run_has():
    model = fitted(maps(X), {"lat": (LAT, "°N"), "lon": LON})
    mean, std = model.predict(NEW, return_std=True)
    np.testing.assert_allclose(mean, maps(NEW), atol=0.1)
    assert np.array_equal(np.isnan(std), np.isnan(mean))
    draws = model.sample_functions(4, random_state=0)
    assert draws(NEW).shape == (4, 5, 3, 5)
    np.testing.assert_array_equal(draws[2](NEW), draws(NEW)[2])
    assert model.validation_.names[0] == "y[30, 40]" and model.score(NEW, maps(NEW)) > 0.999


def test_a_dict_of_scalars_curves_and_maps_comes_back_as_one():
    def outputs(X):
        return {"u": curves(X), "sum": X.sum(1), "map": maps(X)}

    options = {"bounds": {"u": (0, None)}, "units": {"u": "mm", "time": "s"}}
    model = fitted(outputs(X), {"time": T, "lat": LAT, "lon": LON}, **options)
    found = model.predict(NEW)
    assert list(found) == ["u", "sum", "map"]
    for name, true in outputs(NEW).items():
        np.testing.assert_allclose(found[name], true, atol=0.1)
    assert model.sample_functions(3, random_state=0)(NEW)["u"].min() >= 0
    assert model.validation_.layout.fields[0].axes[0].label == "time (s)"
    assert model.glossary.unit("u[0.5]") == "mm"
    assert model.score(NEW, dict(reversed(outputs(NEW).items()))) > 0.999


def test_xarray_comes_back_as_xarray_also_from_a_saved_model(tmp_path):
    suq.save(fitted(dataset(X)), tmp_path / "model.suq")
    model = suq.load(tmp_path / "model.suq")
    found, true = model.predict(NEW), dataset(NEW).drop_vars("area").transpose("member", ...)
    xr.testing.assert_allclose(found, true, atol=0.1)
    assert (found.rain.units, found.lat.units) == ("mm", "°N")
    draws = model.sample_functions(3, random_state=0)(NEW)
    assert draws.rain.dims == ("draw", "member", "lat", "lon")
    assert fitted(dataset(X).rain).predict(NEW).dims == ("member", "lat", "lon")


def test_curves_on_their_own_grids_have_their_end_predicted(tmp_path):
    suq.save(fitted(discharges(X), bounds=(0, 2)), tmp_path / "model.suq")
    model = suq.load(tmp_path / "model.suq")
    means, stds = model.predict(NEW, return_std=True)
    for mean, std, (a, b) in zip(means, stds, NEW):
        assert (mean.name, mean.index.name) == ("voltage", "time") and std.index.equals(mean.index)
        assert mean.index[0] == 0 and mean.index[-1] == pytest.approx(a, abs=2e-3)
        np.testing.assert_allclose(mean, (1 + b) * np.cos(mean.index / a), atol=5e-3)
    draws = model.sample_functions(3, random_state=0)(NEW)
    assert (len(draws), len(draws[0])) == (3, 5) and isinstance(draws[0][0], pd.Series)


def test_ends_that_differ_by_a_step_are_one_end():
    grids = [np.arange(0, 2 + step, step) for step in np.linspace(0.011, 0.02, len(X))]
    table = flatten([pd.Series(curves(x[None], t)[0], t) for x, t in zip(X, grids)])
    (own,) = table.layout.fields
    assert own.ends is None
    np.testing.assert_allclose(table.values, curves(X, own.axes[0].values), atol=1e-4)


def test_on_a_given_grid_a_run_lacks_the_values_past_its_end():
    grids = [T if k % 4 else T[:15] for k in range(len(X))]
    model = fitted([pd.Series(curves(x[None], t)[0], t) for x, t in zip(X, grids)], T)
    assert np.isnan(model.validation_.actual).sum() == 4 * 6
    np.testing.assert_allclose(model.predict(NEW), curves(NEW), atol=0.01)


def test_a_narrow_peak_survives_the_common_grid():
    grids = [np.linspace(0, 1, 4000 + k) for k in range(6)]
    peaks = [
        pd.Series(np.exp(-(((t - 0.3 - k / 20) / 0.002) ** 2)), t) for k, t in enumerate(grids)
    ]
    assert flatten(peaks).values.max(1).min() > 0.99


def test_a_function_of_a_surrogate_gets_and_may_give_these_forms():
    model = fitted({"u": curves(X), "map": maps(X)}, {"u": T})
    few = {"n_samples": 512, "random_state": 0}
    last = suq.propagate(lambda X: model.predict(X)["u"][:, -1], INPUTS, **few).mean()
    assert last.low < 1.5 * np.sin(2) + 1 < last.high and last.surrogate_error > 0
    twice = suq.propagate(lambda X: 2 * model.predict(X)["map"], INPUTS, **few)
    assert twice["y[1, 4]"].mean().value == pytest.approx(2 * (15 + 40), rel=1e-3)


def test_the_noise_of_a_map_may_have_its_shape():
    model = suq.GaussianProcessSurrogate(random_state=0)
    model.fit(X, maps(X), noise_std=np.full(maps(X).shape, 0.5))
    np.testing.assert_allclose(model.noise_std_, 0.5)


def test_models_are_compared_on_these_forms_too():
    candidates = {
        "ours": suq.PolynomialChaosSurrogate(INPUTS, degree=1),
        "line": LinearRegression(),
    }
    y = {"map": maps(X), "u": curves(X)}
    assert suq.compare_surrogates(candidates, X, y, cv=2).to_frame()["error"].max() < 1e-6


def backwards():
    runs = pd.Series(discharges(X), index=[f"r{k}" for k in range(len(X))])
    runs["r3"].index = np.r_[runs["r3"].index[:-1], 0.1]
    return runs


@pytest.mark.parametrize(
    ("y", "coordinates", "message"),
    [
        (backwards(), None, "In run r3, the curve 'voltage' goes backwards"),
        (curves(X), T[1:], r"shape \(21,\) in each run, but coordinates= has 20"),
        (maps(X), {"lon": LON, "lat": LAT}, "5 for 'lon', 3 for 'lat'"),
        (curves(X), np.r_[T[:-1], 0], "must rise or fall throughout"),
        ({"u": curves(X), "v": X[:9, 0]}, None, "'v' has 9 runs, but 'u' has 16"),
        ({"u": [np.ones(3 + k) for k in range(16)]}, None, "list of pandas Series"),
        (X[:, 0], T, "no curve or map"),
        (discharges(X), T + 50, "In run 0, .* no value between"),
        ([*dataset(X).rain[:-1], dataset(X).rain[0, 1:]], None, "in run 15 does not match"),
    ],
)
def test_outputs_that_do_not_fit_together_are_refused(y, coordinates, message):
    with pytest.raises(ValueError, match=message):
        fitted(y, coordinates)


def test_a_run_that_is_no_curve_is_named():
    series = [pd.Series(row, T) for row in curves(X)]
    with pytest.raises(ValueError, match="In run 7, 'y' is NoneType"):
        suq.GaussianProcessSurrogate().fit(X, [*series[:7], None, *series[8:]])
    with pytest.raises(ValueError, match="differ in length"):
        suq.GaussianProcessSurrogate().fit(X, [row[: 5 + k] for k, row in enumerate(curves(X))])


def test_the_level_ahead_of_a_front_is_a_floor_only_there():
    arrival, t = np.linspace(0.2, 0.4, 20)[:, None], np.linspace(0, 1, 101)
    Y = 20 + 200 * arrival * (t > arrival) - 600 * arrival * (t > 0.8)
    low, high = with_field_bounds(None, [Field(np.arange(101), (101,))], Y)
    assert (low[20:38] == 20).all() and (low[70:] < -100).all()
    assert (high[:80] >= 100).all()


def mixed(X):
    return {"z": 1e6 * X[:, 0], "u": curves(X), "m": 1e-3 * X[:, 1]}


def line(**options):
    return suq.PolynomialChaosSurrogate(INPUTS, degree=1, random_state=0, **options)


@pytest.mark.parametrize("fitted, scored", [(dict, pd.DataFrame), (pd.DataFrame, dict)])
def test_score_matches_a_frame_and_a_dict_by_name(fitted, scored):
    y = {"z": 1e6 * X[:, 0], "m": X[:, 1]}
    model = line().fit(X, fitted(y))
    assert model.score(X, scored(dict(reversed(y.items())))) == pytest.approx(1)
    with pytest.raises(ValueError, match="'Z'"):
        model.score(X, scored({"m": y["m"], "Z": y["z"]}))


def test_score_refuses_rows_in_another_order():
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="row labels in another order"):
        line().fit(frame, frame["a"]).score(frame, frame["a"][::-1])


def test_score_matches_the_points_of_a_curve_by_name():
    model = line().fit(X, mixed(X))
    flat = pd.DataFrame(model.predict_columns(NEW), columns=model.validation_.names)
    assert model.score(NEW, flat.iloc[:, ::-1]) == pytest.approx(1)


@pytest.mark.parametrize("form", [dict, pd.Series, lambda own: [own[name] for name in "zum"]])
def test_noise_takes_one_entry_for_a_whole_curve(form):
    model = line(noise=form({"m": 1e-5, "z": 100.0, "u": 0.1})).fit(X, mixed(X))
    np.testing.assert_allclose(model.noise_std_, [100, *[0.1] * len(T), 1e-5])


def test_the_noise_of_one_output_is_not_taken_for_that_of_all():
    y, own = pd.DataFrame({"z": 1e6 * X[:, 0], "m": X[:, 1]}), pd.Series(0.1, range(16), name="m")
    for noise_std in own, own.to_frame(), {"m": own}:
        for form in y, mixed(X):
            with pytest.raises(ValueError, match=r"noise_std.*\['m'\]"):
                line().fit(X, form, noise_std=noise_std)
    for noise in {"m": 0.1}, pd.Series({"m": 0.1}), {"other": 0.1}:
        with pytest.raises(ValueError, match=r"noise .* but the outputs are"):
            line(noise=noise).fit(X, y)
    assert line().fit(X, y["m"], noise_std=own).noise_std_ == pytest.approx(0.1)


def test_a_dict_of_noise_std_is_matched_by_name_and_by_row():
    y, own = {"z": 1e6 * X[:, 0], "m": X[:, 1]}, pd.Series(0.1, range(16))
    model = line().fit(X, y, noise_std={"m": own, "z": 1e3 * own})
    np.testing.assert_allclose(model.noise_std_, [100, 0.1])
    with pytest.raises(ValueError, match="row labels in another order"):
        line().fit(pd.DataFrame(X, columns=["a", "b"]), y, noise_std={"m": own[::-1], "z": own})


def test_a_learning_curve_takes_noise_std_in_the_form_of_y():
    y, sizes = mixed(X), {"m": 1e-5, "u": 0.1, "z": 100.0}
    noise_std = {name: np.full(y[name].shape, size) for name, size in sizes.items()}
    few = {"sizes": [10], "repeats": 1, "n_samples": 256, "statistics": [suq.Mean()]}
    each = suq.learning_curve(line(), X, y, INPUTS, noise_std=noise_std, random_state=0, **few)
    once = suq.learning_curve(line(noise=sizes), X, y, INPUTS, random_state=0, **few)
    pd.testing.assert_frame_equal(each.to_frame(), once.to_frame())


def test_an_output_that_one_fidelity_lacks_is_reported_with_that_fidelity():
    level = np.repeat([0, 1], [10, 6])
    y = {"z": X[:, 0], "m": np.where(level, X[:, 1], np.nan)}
    with pytest.raises(ValueError, match=r"'m' is NaN .* 10 distinct runs of fidelity 0"):
        suq.MultiFidelitySurrogate(INPUTS).fit(X, y, fidelity=level)


def test_coordinates_that_differ_by_rounding_are_one_point():
    ends = np.random.default_rng(0).uniform(1, 2, 45)
    times = [np.linspace(0, end, 8 + k % 3) for k, end in enumerate(ends)]
    y = [pd.Series(2 * t, t) for t in times]
    model = suq.PolynomialChaosSurrogate(degree=1).fit(ends[:, None], y)
    (curve,) = model.predict([[1.5]])
    assert np.diff(curve.index).min() > 1e-9 and np.allclose(curve, 2 * curve.index)

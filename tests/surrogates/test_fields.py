import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import surrogate_uq as suq
from surrogate_uq.surrogates import base
from surrogate_uq.surrogates.data.field import Field
from surrogate_uq.surrogates.fields.deformation import Deformations, interpolated

INPUTS = suq.Inputs({name: suq.uniform(low=0, high=1) for name in "ab"})
T = np.linspace(0, 1, 20)


def mixed(X):
    """A single output with a floor, a curve, another single output, and a second curve."""
    a, b = X[:, :1], X[:, 1:]
    return np.hstack([np.maximum(a - 0.4, 0), a * T + b * T**2, a + b, b * np.cos(3 * T)])


@pytest.fixture
def mixed_fields(monkeypatch):
    fields = Field(np.arange(1, 21), (20,), name="u"), Field(np.arange(41, 21, -1), name="v")
    monkeypatch.setattr(base, "fields_of", lambda *_: fields)


def test_fields_beside_single_outputs(mixed_fields, tmp_path):
    X, new = suq.design(INPUTS, 40, random_state=0), INPUTS.sample(50, random_state=1)
    model = suq.AutoSurrogate(INPUTS, random_state=0).fit(X, mixed(X))
    assert model.fitted_.singles == {0: 0, 21: 1}
    np.testing.assert_allclose(model.predict(new), mixed(new), atol=0.02)
    assert "a floor at 0" in model.fitted_.decoder.describe(0)
    assert {"u component 1", "v component 1"} < set(model.ranking_.output)
    assert len(model.description_.splitlines()) == 4
    suq.save(model, tmp_path / "model.suq")
    np.testing.assert_array_equal(
        suq.load(tmp_path / "model.suq").predict(new, True), model.predict(new, True)
    )
    first = suq.sobol_indices(model, INPUTS, random_state=0).first.value
    np.testing.assert_allclose(first[[0, 21, 30]], [[1, 0], [0.5, 0.5], [0, 1]], atol=0.02)


def test_a_single_output_beside_fields_keeps_its_noise(mixed_fields):
    X = suq.design(INPUTS, 40, random_state=0).repeat(10, axis=0)
    Y = mixed(X)
    Y[:, 21] += np.random.default_rng(0).normal(0, 0.5, len(X))
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=0).fit(X, Y)
    assert list(model.fitted_.noise.random) == [21]
    result = suq.propagate(model, INPUTS, include_noise=True, n_samples=2**12, random_state=0)
    np.testing.assert_allclose(result.std().value[20:22], np.sqrt([1 / 6, 1 / 6 + 0.25]), rtol=0.1)


GRID = np.linspace(0, 1, 80)
NEW = INPUTS.sample(200, random_state=1)


def pulse(X):
    """A narrow peak that crosses the window, and leaves it in some runs."""
    return (1 + X[:, 1:]) * np.exp(-(((GRID - 0.2 - 0.8 * X[:, :1] ** 1.5) / 0.04) ** 2))


def front(X):
    """A step that is sharper than the grid, up to a level of its own."""
    return (2 + X[:, 1:]) * np.tanh((GRID - 0.3 - 0.3 * X[:, :1] * (1 + X[:, 1:] / 2)) / 0.01)


def spot(X):
    """An ellipse that moves and turns, below an ambient level."""
    a, b = X.T[:, :, None, None]
    y, x = np.meshgrid(np.linspace(-1, 1, 20), np.linspace(-1, 1, 24), indexing="ij")
    x, turn = x - 0.8 * (a - 0.5), b - 0.5
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    return 5 + b - np.exp(-((along / 0.35) ** 2) - (across / 0.2) ** 2)


def fitted(simulator, runs=30, seed=0, spoil=lambda Y: Y, **options):
    X = suq.design(INPUTS, runs, random_state=seed)
    model = suq.GaussianProcessSurrogate(INPUTS, random_state=seed, **options)
    return model.fit(X, {"u": spoil(simulator(X))})


def error(model, simulator):
    true = simulator(NEW)
    return np.sqrt(np.nanmean((model.predict(NEW)["u"] - true) ** 2) / true.var(0).mean())


def is_aligned(model):
    return "its features' positions" in model.description_


@pytest.fixture(scope="module")
def moving():
    return fitted(pulse)


@pytest.mark.parametrize("shape", [(9,), (5, 7), (4, 3, 5)])
def test_interpolation_agrees_with_scipy(shape):
    rng = np.random.default_rng(0)
    values, unit = rng.random(shape), rng.uniform(-0.2, 1.2, (50, len(shape)))
    direct = map_coordinates(values, (unit * np.add(shape, -1)).T, order=1, mode="nearest")
    np.testing.assert_allclose(interpolated(values[None], unit[None])[0], direct, atol=1e-12)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_deformation_and_its_inverse_agree(axes):
    rng = np.random.default_rng(0)
    still = Deformations.identity(np.tile([0.2, 0.4, 0.9], (axes, 1)), 4)
    runs = Deformations(still.knots, rng.normal(still.parameters, 0.1))
    cells = rng.random((30, axes))
    for run, points in enumerate(runs.preimages(cells)):
        np.testing.assert_allclose(runs.images(points)[run], cells, atol=1e-9)


@pytest.mark.parametrize("simulator", [pulse, front, spot])
def test_features_that_move_are_followed(simulator):
    model = fitted(simulator)
    assert is_aligned(model) and error(model, simulator) < 0.06
    mean, std = (each["u"] for each in model.predict(NEW, return_std=True))
    assert np.mean(abs(mean - simulator(NEW)) <= 2 * std + 1e-3) > 0.9


def test_a_field_that_does_not_move_stays_linear():
    def still(X):
        return sum(np.cos(k * X[:, :1]) * X[:, 1:] ** k * np.sin(9 * k * GRID) for k in (1, 2, 3))

    model = fitted(still)
    assert not is_aligned(model) and error(model, still) < 0.01


@pytest.mark.slow
def test_the_draws_hold_the_peak_and_its_place(assert_coverage):
    def features(Y):
        return np.stack([Y.max(-1).mean(-1), np.quantile(Y.argmax(-1), 0.3, axis=-1)])

    def study(seed):
        draws = fitted(pulse, 16, seed).sample_functions(100, random_state=seed)(NEW)["u"]
        low, high = np.quantile(features(draws), [0.025, 0.975], axis=1)
        return suq.Estimate((low + high) / 2, low, high, 0 * low, 0 * low)

    assert_coverage(study, features(pulse(NEW)), seeds=8)


def test_a_field_keeps_its_sign_and_its_plateau(moving):
    assert moving.sample_functions(20, random_state=0)(NEW)["u"].min() == 0
    draws = fitted(spot).sample_functions(20, random_state=0)(NEW)["u"]
    excess = draws.max((2, 3)) - 5 - NEW[:, 1]
    assert excess.max() < 1e-3 and np.quantile(excess, 0.01) > -1e-3


def test_a_margin_that_is_positive_in_every_run_may_turn_negative():
    model = fitted(lambda X: 1.02 - X[:, :1] * np.sin(3 * GRID) + 0.02 * X[:, 1:] * GRID)
    assert model.predict([[1.1, 0.5]])["u"].min() == pytest.approx(-0.07, abs=0.02)


def test_a_margin_that_is_tight_in_every_run_may_turn_negative():
    model = fitted(lambda X: 1 - (0.975 + 0.024 * X[:, :1]) * np.sin(3 * GRID) ** 2)
    assert model.predict([[1.2, 0.5]])["u"].min() == pytest.approx(-0.004, abs=0.001)


def test_a_stated_bound_outranks_the_sign_that_the_runs_suggest():
    def margin_of_safety(X):
        return 1.6 / ((1 + X[:, :1] / 2) * (0.01 + np.sin(3 * GRID) ** 2)) - 1

    model = fitted(margin_of_safety, bounds=(-1, None))
    assert model.predict([[1.4, 0.5]])["u"].min() == pytest.approx(-0.068, abs=0.02)


def test_a_curve_is_validated_as_a_whole(moving):
    assert np.ptp(moving.validation_.q2) == 0 and not moving.validation_.warnings
    rng = np.random.default_rng(0)
    (warning,) = fitted(lambda X: pulse(rng.random(X.shape)), 12).validation_.warnings
    assert "for 'u' as a whole" in warning


@pytest.mark.parametrize("simulator", [pulse, lambda X: np.exp(X[:, :1] * GRID) + X[:, 1:] * GRID])
def test_runs_that_lack_some_cells(simulator):
    def spoil(Y):
        rng = np.random.default_rng(0)
        ended = rng.uniform(0.7, 1.3, (len(Y), 1)) < GRID
        return np.where(ended | (rng.random(Y.shape) < 0.05), np.nan, Y)

    model = fitted(simulator, 40, spoil=spoil)
    assert error(model, simulator) < 0.1 and model.validation_.q2.min() > 0.98
    mean, std = (each["u"] for each in model.predict(NEW, return_std=True))
    assert np.mean(abs(mean - simulator(NEW)) <= 2 * std + 1e-3) > 0.88


def test_a_peak_that_has_left_the_window_does_not_mislead_the_fit():
    def leaving(X):
        return (1 + X[:, 1:]) * np.exp(-(((GRID - 0.2 - X[:, :1] * (0.8 + X[:, 1:])) / 0.04) ** 2))

    assert np.mean(leaving(NEW).max(1) < 1e-3) > 0.2
    assert error(fitted(leaving), leaving) < 0.05


def test_a_map_with_cells_that_no_run_has():
    sea = np.add.outer(np.arange(20), np.arange(24)) < 14
    model = fitted(spot, spoil=lambda Y: np.where(sea, np.nan, Y))
    assert is_aligned(model) and error(model, spot) < 0.08
    assert (np.isnan(model.predict(NEW[:1])["u"][0]) == sea).all()


def test_a_noisy_curve_that_moves():
    noise = np.random.default_rng(0).normal(0, 0.03, (30, 80))
    assert error(fitted(pulse, spoil=lambda Y: Y + noise, noise=0.03), pulse) < 0.1


def test_an_aligned_field_is_saved_and_has_gradients(moving, tmp_path):
    suq.save(moving, tmp_path / "model.suq")
    for own, loaded in zip(
        *(m.predict(NEW, True) for m in (moving, suq.load(tmp_path / "model.suq")))
    ):
        np.testing.assert_array_equal(own["u"], loaded["u"])
    np.testing.assert_allclose(
        moving.predict_gradient(NEW)[..., 1], pulse(NEW) / (1 + NEW[:, 1:]), atol=0.25
    )


@pytest.mark.slow
def test_the_analyses_of_an_aligned_field(moving):
    options = {"n_samples": 2**12, "random_state": 0}
    own, true = (suq.sobol_indices(m, INPUTS, **options).aggregated for m in (moving, pulse))
    np.testing.assert_allclose(own.total.value, true.total.value, atol=0.01)
    own, true = (suq.propagate(m, INPUTS, **options).quantile(0.95) for m in (moving, pulse))
    np.testing.assert_allclose(np.ravel(own.value), true.value, atol=0.1)
    names, observed = moving.validation_.names[30:50:4], pulse(np.array([[0.5, 0.3]]))[0, 30:50:4]
    found = suq.calibrate(
        moving, INPUTS, observations=dict(zip(names, observed)), noise=0.02, random_state=0
    ).inputs
    assert [law.mean() for law in found.laws] == pytest.approx([0.5, 0.3], abs=0.03)

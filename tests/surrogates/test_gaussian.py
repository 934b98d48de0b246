"""The Gaussian process against plain numpy, finite differences and scikit-learn."""

import signal
from _thread import interrupt_main
from dataclasses import replace
from functools import partial
from operator import call

import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from surrogate_uq.surrogates.compiling import compiled
from surrogate_uq.surrogates.data.table import RunTable
from surrogate_uq.surrogates.gaussian import fitting
from surrogate_uq.surrogates.gaussian.covariance import Covariance
from surrogate_uq.surrogates.gaussian.envelope import EnvelopedKernel
from surrogate_uq.surrogates.gaussian.kernels import Kernel, PatternNugget
from surrogate_uq.surrogates.gaussian.posterior import ProcessPosterior
from surrogate_uq.surrogates.gaussian.tuning import objective, search

PROFILES = {
    "cauchy": lambda r: 1 / (1 + r**2 / 2),
    "squared_exponential": lambda r: np.exp(-(r**2) / 2),
    "exponential": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


def table(noise=0.0, n=24):
    X = np.random.default_rng(0).uniform(1, 2, (n, 3))
    y, groups = np.exp(np.sin(3 * X[:, 0])) + X[:, 1] * X[:, 2], np.arange(n) // 2
    return RunTable(X, y, np.full(n, noise), True, groups, groups % 4, np.zeros(3, int))


def state(settings, trend, runs):
    return Covariance(settings, runs, trend.matrix(runs.X))


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("d", [1, 4, 7])
def test_compiled_loops_match_numpy(name, d):
    rng = np.random.default_rng(d)
    A, B, alpha = rng.normal(size=(d, 20)), rng.normal(size=(d, 700)), rng.normal(size=20)
    B[:, :50] *= 100
    inverse_lengths, weights = rng.uniform(0.1, 2, (2, d))
    gaps = inverse_lengths[:, None, None] * abs(A[:, :, None] - B[:, None])
    radial = replace(Kernel.radial(name, d), inverse_lengths=inverse_lengths)
    product = replace(Kernel.product(name, d), inverse_lengths=inverse_lengths, weights=weights)
    for kernel, plain in (
        (radial, PROFILES[name](np.linalg.norm(gaps, axis=0))),
        (product, np.prod(1 + weights[:, None, None] * PROFILES[name](gaps), axis=0) - 1),
    ):
        np.testing.assert_allclose(kernel.matrix(A, B), plain, rtol=1e-13, atol=2e-15)
        np.testing.assert_allclose(kernel.sums(A, alpha, B), alpha @ plain, atol=1e-12)
        steps = 0.1 * np.eye(d)[:, :, None]
        rises = [alpha @ (kernel.matrix(A, A + h) - kernel.matrix(A, A - h)) for h in steps]
        np.testing.assert_allclose(kernel.differences(A, alpha, 0.1), rises, atol=1e-11)


def everything(name, runs, envelope):
    """A process with every kind of hyperparameter, and its trend."""
    model = fitting.Specification(name, name, True, True, "power", True)
    settings, trend = fitting.start(model, runs)
    ridged = replace(settings.kernels[1], ridges=np.array([[0.2, -0.1, 0.3], [0.1, 0.4, 0]]))
    if envelope:
        ridged = replace(EnvelopedKernel.around(ridged), growth=np.array([0.4, -0.3, 0.1]))
    pattern = sparse.csr_array(1.0 * (runs.groups[:, None] == runs.groups))
    nugget = PatternNugget("", *[np.empty(0)] * 3, 0.01, pattern=pattern)
    return replace(settings, kernels=(settings.kernels[0], ridged, nugget)), trend.matrix(runs.X)


def covariance_of(settings, runs):
    U = settings.warped(settings.coordinates(runs.X))
    K = settings.matrix(U, U) + settings.nugget * np.eye(len(runs))
    return settings.variance * K + np.diag(runs.noise * settings.warp.slope(runs.y) ** 2)


def projected_inverse(K, F):
    inverse = np.linalg.inv(K)
    return inverse - inverse @ F @ np.linalg.solve(F.T @ inverse @ F, F.T @ inverse)


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("noise", [0.0, 1e-3])
@pytest.mark.parametrize("envelope", [False, True])
def test_derivatives_match_finite_differences(name, noise, envelope):
    runs = table(noise, 37 if envelope else 24)
    settings, F = everything(name, runs, envelope)
    problem = search.problem_of(settings, runs, settings.coordinates(runs.X), F)
    here = objective.evaluate(problem, settings.vector)[0]
    gradient, information = objective.derivatives(problem, here)
    steps = [here.vector + np.outer([-1e-5, 1e-5], unit) for unit in np.eye(len(gradient))]
    losses = [[objective.evaluate(problem, v.copy())[1] for v in pair] for pair in steps]
    np.testing.assert_allclose(gradient, np.diff(losses)[:, 0] / 2e-5, atol=1e-5)

    at = settings.with_vector(here.vector)
    P = projected_inverse(covariance_of(at, runs), F)
    alpha, products = P @ at.warp.forward(runs.y), []
    for low, high in (map(settings.with_vector, pair) for pair in steps):
        change = (covariance_of(high, runs) - covariance_of(low, runs)) @ alpha
        products.append(
            (change - 2 * (high.warp.forward(runs.y) - low.warp.forward(runs.y))) / 2e-5
        )
    expected = products @ P @ np.transpose(products) / 2
    np.testing.assert_allclose(information, np.triu(expected), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_the_loss_is_the_restricted_likelihood_and_the_prior(noise):
    runs = table(noise)
    settings, F = everything("matern52", runs, envelope=True)
    found, loss, _ = search.maximise(settings, runs, F, steps=3)
    K, y, prior = covariance_of(found, runs), found.warp.forward(runs.y), settings.prior()
    away, logs = found.vector - prior.mean, np.linalg.slogdet
    twice = logs(K)[1] + logs(F.T @ np.linalg.solve(K, F))[1] + y @ projected_inverse(K, F) @ y
    jacobian = (len(y) - F.shape[1]) * np.log(found.warp.slope(runs.y)).mean()
    assert loss == pytest.approx((twice + away @ prior.precision @ away) / 2 - jacobian, abs=1e-3)
    assert loss < search.maximise(settings, runs, F, steps=1)[1]


def test_ctrl_c_during_the_compiled_search_is_a_keyboard_interrupt(monkeypatch, request):
    runs, descend = table(), search._newton
    settings, F = everything("matern52", runs, envelope=True)
    search.maximise(settings, runs, F, steps=1)  # compiles

    def interrupted(*arguments):
        # No bytecode runs between the two calls, so the signal waits throughout the compiled one.
        return list(map(call, [interrupt_main, partial(descend, *arguments)]))[1]

    monkeypatch.setattr(search, "_newton", interrupted)
    # A shell starts a background job with Ctrl-C ignored.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        search.maximise(settings, runs, F, steps=10)


@pytest.mark.parametrize("noise", [0.0, 1e-3])
def test_a_search_that_pauses_for_ctrl_c_takes_the_same_steps(monkeypatch, noise):
    runs = table(noise)
    settings, F = everything("matern52", runs, envelope=True)
    whole = search.maximise(settings, runs, F, steps=31)
    monkeypatch.setattr(search, "_WORK_AT_ONCE", 0)
    monkeypatch.setattr(search, "check_interrupt", partial((pauses := []).append, 1))
    paused = search.maximise(settings, runs, F, steps=31)
    assert len(pauses) > 2 and paused[1:] == whole[1:]
    np.testing.assert_array_equal(paused[0].vector, whole[0].vector)


@pytest.mark.parametrize("reorder", [False, True])
def test_sums_that_may_be_reordered_leave_no_call_for_the_cache_to_resolve(reorder):
    scope = {"np": np}  # a function too long for LLVM to inline by choice, and with no cache
    exec("def lengthy(x):\n" + "    x = np.sin(x) + x\n" * 80 + "    return x", scope)
    lengthy = compiled(reorder=reorder, inner=True)(scope["lengthy"])
    caller = numba.njit("f8(f8)")(lambda x: lengthy(x) + lengthy(2 * x))
    (code,) = caller.inspect_llvm().values()
    calls = [line for line in code.splitlines() if " call " in line and "7lengthy" in line]
    assert bool(calls) != reorder


def test_bends_match_numpy_and_go_on_straight():
    settings = fitting.start(fitting.Specification(warp_inputs=True), table())[0]
    input_warps, T = np.array([0, 1e-9, -0.7]), np.tile(np.linspace(-9, 9, 37), (3, 1))
    inside, a = T.clip(-6, 6), input_warps[:, None] + 1e-300
    expected = np.expm1(a * inside) / a + np.exp(a * inside) * (T - inside)
    np.testing.assert_allclose(
        replace(settings, input_warps=input_warps).warped(T), expected, rtol=1e-14
    )


def test_an_envelope_matches_plain_kriging():
    runs = table()
    settings, trend = fitting.start(fitting.Specification(envelope=True), runs)
    kernel = replace(settings.kernels[0], growth=np.array([0.4, -0.3, 0.1]))
    here = state(replace(settings, kernels=(kernel,), nugget=0.0), trend, runs)
    new = np.random.default_rng(1).uniform(0.8, 2.2, (30, 3))
    T = settings.coordinates(np.vstack([runs.X, new]))
    gaps = np.linalg.norm(
        kernel.inverse_lengths[:, None, None] * (T[:, :, None] - T[:, None]), axis=0
    )
    K = PROFILES["matern52"](gaps) * np.exp(np.add.outer(kernel.growth @ T, kernel.growth @ T))
    bordered = np.block([[K[:24, :24], np.ones((24, 1))], [np.ones(24), 0]])
    right = np.vstack([K[:24, 24:], np.ones(30)])
    weights = np.linalg.solve(bordered, right)
    variance = here.settings.variance * (np.diag(K)[24:] - (weights * right).sum(0))
    ours = ProcessPosterior.of(here, trend)
    np.testing.assert_allclose(ours.mean(new), here.latent @ weights[:24], atol=1e-8)
    np.testing.assert_allclose(ours.variance(new), variance, rtol=1e-6)
    errors = ours.errors(4000, np.random.default_rng(0))(new)
    np.testing.assert_allclose(errors.var(0), variance, rtol=0.15)


def test_closed_form_held_out_matches_refits():
    runs = table()
    settings, trend = fitting.start(fitting.Specification(linear_trend=True), runs)
    whole = state(settings, trend, runs)
    mean, variance = whole.held_out(np.arange(24))
    for group in range(12):
        out = runs.groups == group
        refit = ProcessPosterior.of(state(settings, trend, runs.rows(~out)), trend)
        scale = whole.settings.variance / refit.settings.variance
        np.testing.assert_allclose(mean[out], refit.mean(runs.X[out]), rtol=1e-8)
        np.testing.assert_allclose(variance[out], scale * refit.variance(runs.X[out]), rtol=1e-7)


def test_posterior_and_its_paths_match_scikit_learn():
    runs, new = table(), np.random.default_rng(1).uniform(0.8, 2.2, (12, 3))
    settings, trend = fitting.start(fitting.Specification(), runs)
    fitted = state(replace(settings, nugget=0.0), trend, runs)
    ours = ProcessPosterior.of(fitted, trend)
    # A very wide constant kernel is the limit that an estimated constant trend stands for.
    kernel = Matern(1 / settings.kernels[0].inverse_lengths, nu=2.5) + 1e6
    peer = GaussianProcessRegressor(kernel, alpha=1e-12, optimizer=None).fit(
        fitted.U.T, fitted.latent
    )
    mean, covariance = peer.predict(settings.coordinates(new).T, return_cov=True)
    covariance *= fitted.settings.variance
    np.testing.assert_allclose(ours.mean(new), mean, atol=1e-4)
    np.testing.assert_allclose(ours.variance(new), np.diag(covariance), rtol=1e-3)
    std = np.sqrt(np.diag(covariance))
    paths = ours.errors(20_000, np.random.default_rng(2))(new)
    np.testing.assert_allclose(np.cov((paths / std).T), covariance / np.outer(std, std), atol=0.08)

"""The default network as a Gaussian process: what it chooses, and its error bars."""

import pickle

import numpy as np
import pytest
import widrow as wr
from numpy.testing import assert_allclose

from reference.rbf import activations, franke, grid, rebuilt, rms
from support import PRECISIONS, assert_same_bits, assert_same_on_every_path

pytestmark = pytest.mark.filterwarnings("error")


def friedman(X):
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def test_inputs_that_do_not_matter_get_long_scales(rng):
    X, new = rng.random((300, 10)), rng.random((500, 10))
    net = wr.RBFNetwork().fit(X, friedman(X))
    assert rms(net.predict(new) - friedman(new)) < 5e-4 * friedman(new).std()
    assert net.length_scale_[5:].min() > 10 * net.length_scale_[:3].max()
    assert_allclose(net.predict(new), rebuilt(net, new)[:, 0], atol=1e-3)


def test_given_scales_of_very_unlike_size_serve(rng):
    X, new = rng.random((300, 10)), rng.random((500, 10))
    net = wr.RBFNetwork(length_scale=[1.3, 1.2, 16, 500, 900] + [1e4] * 5).fit(X, friedman(X))
    assert rms(net.predict(new) - friedman(new)) < 1e-3 * friedman(new).std()


def test_idle_inputs_do_not_stand_in_for_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1600, 32))
    truth = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2
    y = truth + 0.15 * rng.normal(size=1600)
    net = wr.RBFNetwork().fit(X[:600], y[:600])
    assert_allclose(np.sqrt(net.noise_), 0.15, rtol=0.15)
    assert rms(net.predict(X[600:]) - truth[600:]) < 0.07


DETAIL = {
    "along one input": lambda X: np.sin(25 * X[:, 0]) + 3 * X[:, 1] + 2 * X[:, 2],
    "along two": lambda X: np.sin(9 * X[:, 3]) * np.cos(7 * X[:, 1]),
}


@pytest.mark.parametrize("case", DETAIL)
def test_fine_detail_is_found_among_idle_inputs(case):
    for rng in map(np.random.default_rng, range(5)):
        X, new, f = rng.random((400, 12)), rng.random((500, 12)), DETAIL[case]
        net = wr.RBFNetwork().fit(X, f(X) + rng.normal(scale=0.05, size=400))
        assert rms(net.predict(new) - f(new)) < 0.06


@pytest.mark.parametrize("shape", [(2,) * 6, (2,) * 8, (3,) * 4, (15, 15)])
def test_neighbours_that_always_differ_are_not_noise(shape):
    X = np.indices(shape).reshape(len(shape), -1).T
    parity = X.sum(axis=1) % 2
    assert_allclose(wr.RBFClassifier().fit(X, parity).decision_function(X), 2 * parity - 1)
    assert_allclose(wr.RBFNetwork().fit(X, parity).predict(X), parity, atol=1e-9)
    assert wr.RBFClassifier().fit(X, X.sum(axis=1) % 3).score(X, X.sum(axis=1) % 3) == 1


def test_labels_of_pure_noise_leave_new_rows_to_the_majority(rng):
    X, labels = rng.random((1300, 4)), rng.random(300) < 0.25
    assert wr.RBFClassifier().fit(X[:300], labels).predict(X[300:]).mean() < 0.03


def test_what_is_given_is_obeyed(rng):
    X = rng.random((80, 2))
    net = wr.RBFNetwork(kernel="matern32", length_scale=[2, 3], ridge=0.01).fit(X, franke(X))
    assert (net.kernel_, net.length_scale_.tolist(), net.ridge_) == ("matern32", [2, 3], 0.01)
    assert wr.RBFNetwork(sigma=0.2).fit(X, franke(X)).kernel_ == "gaussian"
    assert wr.RBFNetwork(degree=None).fit(X, franke(X)).tail_.size == 0


def survey(seed):
    """Exact heights along six lines, and at places between them."""
    rng = np.random.default_rng(seed)
    waves = rng.normal(size=(2, 100)) * 10 ** rng.uniform(0.2, 1.8, 100)
    heights, phases = np.linalg.norm(waves, axis=0) ** -1.3, rng.uniform(0, 7, 100)
    X, new = np.mgrid[0:1:80j, 0:1:6j].reshape(2, -1).T, rng.random((500, 2))
    y, truth = (np.cos(rows @ waves + phases) @ heights for rows in (X, new))
    return X, y, new, truth


def test_the_band_holds_between_survey_lines():
    covered = []
    for X, y, new, truth in map(survey, range(8)):
        mean, std = wr.RBFNetwork().fit(X, y).predict(new, return_std=True)
        covered.append(np.mean(abs(mean - truth) < 1.96 * std))
    assert 0.9 < np.mean(covered) < 0.99
    assert min(covered) > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_between_survey_lines_it_is_as_good_as_a_spline(seed):
    X, y, new, truth = survey(seed)
    spline = wr.RBFNetwork(kernel="thin_plate", ridge=0).fit(X, y)
    assert rms(wr.RBFNetwork().fit(X, y).predict(new) - truth) < 1.3 * rms(
        spline.predict(new) - truth
    )


def test_a_gap_and_an_uneven_table(rng):
    x, gap = np.c_[np.r_[rng.uniform(0, 3, 40), rng.uniform(6, 9, 40)]], np.c_[3:6:50j]
    net = wr.RBFNetwork().fit(x, abs(x - 1.5) + np.sqrt(x))
    assert_allclose(net.predict(gap), gap - 1.5 + np.sqrt(gap), atol=0.06)
    x, new = np.c_[np.geomspace(0.01, 100, 30)], np.c_[np.geomspace(0.01, 100, 200)]
    assert rms(wr.RBFNetwork().fit(x, np.log(x)).predict(new) - np.log(new)) < 0.08


def test_detail_that_a_sample_takes_for_noise(rng):
    X, new = rng.random((3000, 1)), rng.uniform(0.01, 0.99, (500, 1))
    assert rms(wr.RBFNetwork().fit(X, np.sin(2500 * X)).predict(new) - np.sin(2500 * new)) < 0.02


def test_a_few_noisy_points_do_not_overshoot():
    for rng in map(np.random.default_rng, range(100)):
        X = rng.random((8, 1))
        y = np.sin(6 * X) + rng.normal(scale=0.5, size=(8, 1))
        between = np.linspace(X.min(axis=0), X.max(axis=0), 200)
        assert abs(wr.RBFNetwork().fit(X, y).predict(between)).max() < 1.5 * abs(y).max()


def test_inverse_variance_weights_help(rng):
    X, deviations = rng.random((300, 2)), rng.choice([1e-4, 0.01, 0.2], 300, p=[0.01, 0.5, 0.49])
    y = franke(X) + deviations * rng.normal(size=300)
    plain, weighted = (wr.RBFNetwork().fit(X, y, w) for w in (None, deviations**-2))
    errors = [rms(net.predict(grid(20)) - franke(grid(20))) for net in (plain, weighted)]
    assert errors[1] < errors[0] / 2


def test_noisy_outputs_do_not_spoil_a_clean_one(rng, tmp_path):
    X = rng.random((200, 2))
    y = np.c_[franke(X), X[:, :1] + rng.normal(scale=0.3, size=(200, 10))]
    wr.RBFNetwork().fit(X, y).save(tmp_path / "net")
    net = wr.load(tmp_path / "net")
    assert rms(net.predict(grid(20))[:, 0] - franke(grid(20))) < 0.01
    assert net.ridge_[0] < net.ridge_[1:].min() / 100
    assert_allclose(net.noise_[1:], 0.09, rtol=0.35)


def test_a_sorted_stream_is_learned(rng):
    X, net = np.sort(rng.random((400, 1)), axis=0), wr.RBFNetwork()
    for batch in np.split(X, 8):
        net.partial_fit(batch, np.sin(6 * batch[:, 0]) + rng.normal(scale=0.05, size=50))
    assert rms(net.predict(X) - np.sin(6 * X[:, 0])) < 0.02


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("order", [np.sort, np.array])
def test_a_stream_of_single_rows_is_learned(rng, order, dtype):
    x = order(rng.random(200)).astype(dtype)
    y, net = np.sin(6 * x) + rng.normal(scale=0.05, size=200), wr.RBFNetwork()
    for i in range(200):
        net.partial_fit(x[i : i + 1, None], y[i : i + 1])
    assert len(net.centers_) > 200 * 31 / 32
    assert rms(net.predict(x[:, None]) - np.sin(6 * x)) < 0.025


def test_rows_that_wait_are_saved_and_all_become_centres(rng):
    X = np.sort(rng.random((204, 1)), axis=0)
    y = np.sin(6 * X[:, 0])
    net = wr.RBFNetwork().fit(X[:200], y[:200])
    for i in (200, 201):
        net.partial_fit(X[i : i + 1], y[i : i + 1])
    assert len(net.centers_) == 200
    twin = pickle.loads(pickle.dumps(net)).partial_fit(X[202:], y[202:])
    assert_same_bits(twin.weights_, net.partial_fit(X[202:], y[202:]).weights_)
    assert_same_bits(twin.centers_, X)


def test_a_classifier_learns_a_sorted_stream_row_by_row():
    X = np.c_[0:3:150j]
    labels, model = (X[:, 0] > 1) & (X[:, 0] < 2), wr.RBFClassifier()
    for i in range(150):
        model.partial_fit(X[i : i + 1], labels[i : i + 1], classes=[False, True])
    assert model.score(X + 0.003, labels) > 0.98


@pytest.mark.parametrize(("kernel", "degree"), [("matern52", None), ("gaussian", 0), ("cubic", 1)])
def test_error_bars_and_residuals_are_those_of_kriging(rng, kernel, degree):
    X, new, weights = rng.random((50, 2)), 2 * rng.random((9, 2)), rng.uniform(0.2, 5, 50)
    y = franke(X) + rng.normal(scale=0.1, size=50)
    net = wr.RBFNetwork(kernel=kernel, sigma=0.3, ridge=0.05, degree=degree).fit(X, y, weights)
    terms = len(net.powers_)
    P, p = (np.c_[np.ones(len(rows)), rows][:, :terms] for rows in (X, new))
    K = activations(X, X, 0.3, kernel)
    A = np.block([[K + np.diag(0.05 / weights), P], [P.T, np.zeros((terms, terms))]])
    k, targets = np.c_[activations(new, X, 0.3, kernel), p], np.r_[y, np.zeros(terms)]
    variance = targets @ np.linalg.solve(A, targets) / (50 - terms - 2)
    own = K[0, 0] - np.sum(k.T * np.linalg.solve(A, k.T), axis=0) + np.mean(0.05 / weights)
    mean, std = net.predict(new, return_std=True)
    assert_same_bits(mean, net.predict(new))
    assert_allclose(std, np.sqrt(variance * own), rtol=1e-8)
    assert_same_bits(net.predict(new[:1], return_std=True)[1], std[:1])
    for i, miss in enumerate(net.leave_one_out_residuals()):
        rest = np.arange(len(A)) != i
        guess = A[i, rest] @ np.linalg.solve(A[rest][:, rest], targets[rest])
        assert miss == pytest.approx(y[i] - guess, abs=1e-9)


@pytest.mark.parametrize(("rows", "repeats"), [(300, 1), (100, 5), (9000, 1)])
def test_the_band_holds_most_new_points_and_grows_away_from_them(rng, rows, repeats):
    X = rng.random((rows, 2)).repeat(repeats, axis=0)
    new = rng.choice(X, 3000) if repeats > 1 else rng.random((3000, 2))
    y, truth = (franke(a) + rng.normal(scale=0.01, size=len(a)) for a in (X, new))
    net = wr.RBFNetwork().fit(X, y)
    mean, std = net.predict(new, return_std=True)
    assert 0.9 < np.mean(abs(truth - mean) < 1.96 * std) < 0.98
    assert net.predict([[2, 2]], return_std=True)[1] > 3 * std.mean()


@pytest.mark.parametrize("inputs", [3, 8])
def test_scattered_points_have_no_gaps_to_widen_the_band(rng, inputs):
    X = rng.random((300, inputs))
    net = wr.RBFNetwork().fit(X, np.sin(2 * X.sum(axis=1)) + rng.normal(scale=0.01, size=300))
    assert_allclose(net.noise_, net.variance_ * net.ridge_)


def test_what_cannot_be_known_is_refused(rng):
    X = rng.random((60, 2))
    with pytest.raises(ValueError, match='centers="inputs"'):
        wr.RBFNetwork(centers=9).fit(X, franke(X)).predict(X, return_std=True)
    with pytest.raises(ValueError, match="partial_fit has moved"):
        wr.RBFNetwork().fit(X, franke(X)).partial_fit(X, X[:, 0]).leave_one_out_residuals()


def chosen_networks():
    rng = np.random.default_rng(3)
    X = rng.random((70, 5))
    y = np.c_[X[:, 0] / (1 + X[:, 1]), X[:, 2] + rng.normal(size=70)]
    net = wr.RBFNetwork().fit(X, y, rng.uniform(1, 2, 70))
    yield from (net.length_scale_, net.weights_, net.leave_one_out_residuals())
    yield net.predict(X + 0.1, return_std=True)[1]


def test_same_bits_on_every_path():
    assert_same_on_every_path(chosen_networks)

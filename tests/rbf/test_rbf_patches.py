"""Large data: overlapping patches, and their blend."""

import pickle

import numpy as np
import pytest
import widrow as wr
from numpy.testing import assert_allclose

from reference.rbf import franke, grid, rebuilt, rms
from support import PRECISIONS, assert_same_bits

pytestmark = pytest.mark.filterwarnings("error")


def ripples(X):
    return np.sin(5 * X[:, 0]) * np.cos(4 * X[:, -1]) + X.mean(axis=1)


@pytest.fixture(scope="module")
def rough():
    """A network whose patches disagree, so that their blend shows."""
    rng = np.random.default_rng(0)
    X = rng.random((5000, 2)) * [1, 50] + 7
    return wr.RBFNetwork(kernel="matern52", ridge=0.01).fit(X, np.sin(X * [90, 2]) + X)


@pytest.fixture
def seams(rough, rng):
    """Rows within the margins, and one far outside the data."""
    corners = np.clip(rough.patch_cells_[:, 1], 7, [8, 57])
    return np.r_[corners + rough.patch_margins_ * rng.uniform(-1, 1, corners.shape), [[9, -30]]]


def test_the_blend_is_the_documented_formula(rough, seams):
    assert_allclose(rough.predict(seams), rebuilt(rough, seams), atol=1e-8)
    assert_same_bits(rough.predict(seams[-2:-1]), rough.predict(seams)[-2:-1])
    assert rough.leave_one_out_residuals().shape == (len(rough.centers_), 2)


def test_the_jacobian_matches_finite_differences(rough, seams):
    steps = [rough.predict(seams + h) - rough.predict(seams - h) for h in 1e-6 * np.eye(2)]
    assert_allclose(rough.jacobian(seams), np.stack(steps, axis=2) / 2e-6, atol=1e-4)


def test_the_jacobian_is_continuous_across_a_cells_face(rough):
    face = np.array([[rough.patch_cells_[0, 1, 0], 8]])
    for x in (face, face + rough.patch_margins_[0] * [1, 0]):
        assert_allclose(rough.jacobian(x + 1e-11), rough.jacobian(x - 1e-11), atol=1e-5)


def test_files_keep_the_bits(rough, seams, tmp_path):
    rough.save(tmp_path / "net")
    assert (tmp_path / "net").stat().st_size < 5 * 8 * len(rough.centers_)
    for twin in (wr.load(tmp_path / "net"), pickle.loads(pickle.dumps(rough))):
        assert_same_bits(twin.jacobian(seams), rough.jacobian(seams))
        for got, expected in zip(
            twin.predict(seams, True), rough.predict(seams, True), strict=True
        ):
            assert_same_bits(got, expected)


def test_onnx_names_the_option_that_exports(rough):
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="max_centers"):
        rough.to_onnx()


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(("inputs", "error"), [(1, 1e-4), (2, 1e-4), (3, 1e-3)])
def test_smooth_data_in_few_inputs(rng, dtype, inputs, error):
    X, new = rng.random((9000, inputs)).astype(dtype), rng.random((500, inputs))
    net = wr.RBFNetwork().fit(X, ripples(X))
    assert len(net.patch_cells_) > 10
    assert rms(net.predict(new) - ripples(new)) < error


def test_threads_change_no_bit(rng):
    X = rng.random((9000, 2))
    one, two = (wr.RBFNetwork(n_threads=n).fit(X, franke(X)) for n in (1, 2))
    assert_same_bits(one.weights_, two.weights_)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_dense_cluster_does_not_spoil_the_sparse_rest(rng, noise):
    X = np.r_[rng.random((400, 2)), rng.normal(0.5, 0.003, (20_000, 2))]
    y = franke(X) + noise * rng.normal(size=len(X))
    sparse, whole = (wr.RBFNetwork().fit(X[:n], y[:n]) for n in (400, None))
    errors = [rms(net.predict(grid(30)) - franke(grid(30))) for net in (sparse, whole)]
    assert errors[1] < max(1.3 * errors[0], 2e-3)


def test_noise_keeps_averaging_out(rng):
    X = rng.random((100_000, 2))
    net = wr.RBFNetwork(kernel="gaussian").fit(X, ripples(X) + rng.normal(size=len(X)))
    assert rms(net.predict(grid(30)) - ripples(grid(30))) < 0.03
    assert net.report_.residual == pytest.approx(1, rel=0.02)


def test_partial_fit_takes_in_new_ground(rng):
    X, more = rng.random((9000, 2)), rng.random((500, 2)) + np.array([1, 0])
    net = wr.RBFNetwork().fit(X, ripples(X)).partial_fit(more, ripples(more))
    assert len(np.unique(net.centers_, axis=0)) == 9500
    new = rng.random((500, 2)) * [2, 1]
    assert rms(net.predict(new) - ripples(new)) < 1e-3


def test_a_classifier_on_a_lattice():
    X = grid(90)
    model = wr.RBFClassifier().fit(X, np.digitize(ripples(X), [0.3, 0.8]))
    assert model.score(grid(37), np.digitize(ripples(grid(37)), [0.3, 0.8])) > 0.98


def test_many_inputs_get_patches_too(rng):
    X = rng.random((9000, 70), "f4")
    y = np.sin(6 * X[:, 0]) * X[:, 1] + rng.normal(scale=0.1, size=9000)
    net = wr.RBFNetwork(kernel="matern32").fit(X[:8500], y[:8500])
    assert len(net.patch_cells_) > 1
    assert rms(net.predict(X[8500:]) - np.sin(6 * X[8500:, 0]) * X[8500:, 1]) < 0.015

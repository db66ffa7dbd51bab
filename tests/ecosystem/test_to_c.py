"""Generated headers, compiled and called, against the models themselves."""

import ctypes
import os
import re
import subprocess
import sysconfig

import numpy as np
import pytest
import widrow as wr
from numpy.testing import assert_allclose

import exported
from support import PRECISIONS

pytestmark = pytest.mark.filterwarnings("ignore::widrow.ConvergenceWarning")
STRICT = ["-pedantic", *(f"-W{w}" for w in ("all", "extra", "shadow", "conversion", "error"))]
C99 = ["-x", "c", "-std=c99"]
# The parts of -ffast-math. Linked with that flag, a library would flush this process's subnormals.
FAST_MATH = [
    *("-fassociative-math", "-freciprocal-math", "-ffinite-math-only"),
    *("-fno-signed-zeros", "-fno-trapping-math"),
]
NATIVE = ["-march=native"] * ("x86_64" in sysconfig.get_platform())


def compiled(folder, named, *flags):
    """The C++ compiler serves for C too, since it is all that the tests may count on."""
    exported.write(folder, named)
    public = [f"-D{name.upper()}_API=" for name in named]
    (folder / "all.c").write_text('#include "all.h"\n')
    command = [os.environ.get("CXX", "c++"), *flags, *STRICT, *public, "-shared", "-fPIC"]
    subprocess.run([*command, folder / "all.c", "-o", folder / "all.so"], check=True)
    return ctypes.CDLL(folder / "all.so")


def call(library, function, X, *shapes):
    """One result for each of `shapes`. Nothing beyond it may be written."""
    X = np.ascontiguousarray(X)
    results = [np.full((len(X), np.prod(shape, dtype=int) + 1), 77, X.dtype) for shape in shapes]
    for rows in zip(X, *results, strict=True):
        library[function](*(ctypes.c_void_p(row.ctypes.data) for row in rows))
    assert all((result[:, -1] == 77).all() for result in results)
    return [r[:, :-1].reshape(len(X), *shape) for r, shape in zip(results, shapes, strict=True)]


def text(library, function, k):
    getattr(library, function).restype = ctypes.c_char_p
    found = getattr(library, function)(k)
    return found if found is None else found.decode()


def assert_near(got, expected, slack=1):
    error = slack * 100 * np.finfo(got.dtype).eps
    sizes = abs(expected).max(axis=0)
    assert_allclose(got / np.maximum(sizes, 1e-30), expected / np.maximum(sizes, 1e-30), 0, error)


def assert_agrees(library, name, model, X, slack=1):
    for method in ("decision_function", "predict_proba", "jacobian"):
        if hasattr(model, method):
            expected = getattr(model, method)(X)
            assert_near(*call(library, f"{name}_{method}", X, expected.shape[1:]), expected, slack)
    expected = getattr(model, "recall", None) or model.predict
    expected = expected(X)
    (got,) = call(library, f"{name}_predict", X, expected.shape[1:])
    if expected.dtype.kind == "f":
        assert_near(got, expected, slack)
    elif expected.dtype.kind == "U" or expected.max() > 2**53:
        assert [text(library, f"{name}_label", int(k)) for k in got] == list(map(str, expected))
    else:
        assert got.tolist() == expected.tolist()
    assert library[f"{name}_self_test"]() == 0


@pytest.fixture(scope="module")
def models():
    return exported.models()


@pytest.fixture(scope="module")
def library(models, tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("c"), models, *C99, *NATIVE)


@pytest.mark.parametrize("name", exported.names())
def test_a_model_agrees(models, library, name):
    model, X = models[name]
    between, far = (X[::-1] + X) / 2, X.mean(axis=0) + 40 * (X[:5] - X.mean(axis=0))
    if "RBF" in repr(model):  # whose terms cancel, the more so the further out
        terms = (abs(model.hidden_activations(X)) @ abs(model.weights_).T).max()
        assert_agrees(library, name, model, np.r_[X, between], 10 + terms / 10)
    else:
        assert_agrees(library, name, model, np.r_[X, between, far])


@pytest.mark.parametrize(
    "flags",
    [["-x", "c++", "-O2", *NATIVE], [*C99, "-O1"], [*C99, "-O2", *FAST_MATH, *NATIVE]],
    ids=["c++", "baseline", "fast-math"],
)
def test_other_compilations_agree(models, flags, tmp_path):
    some = {name: models[name] for name in ("smooth_float32", "deep_float64", "matern52_float32")}
    library = compiled(tmp_path, some, *flags)
    for name, (model, X) in some.items():
        assert_agrees(library, name, model, X, 10)


def test_a_nan_gives_nan(models, library):
    for name, (model, X) in models.items():
        row = X[:1].copy()
        width = np.size(model.recall(row) if hasattr(model, "recall") else model.predict(row))
        row[0, 1] = np.nan
        assert np.isnan(call(library, f"{name}_predict", row, (width,))).all(), name


def test_a_linear_models_value_and_jacobian(models, library):
    model, X = models["associator_float64"]
    y, slopes = call(library, "associator_float64_value_and_jacobian", X, (7,), (7, 19))
    assert_near(y, model.predict(X))
    assert_near(slopes, np.broadcast_to(model.weights_, slopes.shape))


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_each_unit_over_its_whole_range(dtype, tmp_path):
    x = np.geomspace(1e-20, 1e20, 400)
    x = np.r_[-x, 0, x, np.linspace(-30, 30, 2401)].astype(dtype)[:, None]
    units = "logistic", "tanh", "scaled_tanh", "relu", "gelu", "silu", "softplus"
    named = {u: (wr.MLP.from_weights([np.ones((1, 1), dtype)], output=u), x) for u in units}
    library, eps = (
        compiled(tmp_path, named, *C99, *(f"-D{u.upper()}_SCALAR" for u in units)),
        np.finfo(dtype).eps,
    )
    for unit, (model, _) in named.items():
        exact = wr.MLP.from_weights([np.ones((1, 1))], output=unit)
        y, slope = call(library, f"{unit}_value_and_jacobian", x, (1,), (1, 1))
        error, floor = (60 * eps, eps) if unit == "gelu" else (8 * eps, 1e-30)  # as the library's
        assert_allclose(y, exact.predict(x), rtol=error, atol=floor, err_msg=unit)
        assert_allclose(slope, model.jacobian(x), rtol=0, atol=error, err_msg=unit)


def test_patches_are_blended(rng, tmp_path):
    X = rng.random((5000, 2)) * [1, 50] + 7
    model = wr.RBFNetwork(kernel="matern52", ridge=0.01).fit(X, np.sin(X * [90, 2]) + X)
    corners = np.clip(model.patch_cells_[:, 1], 7, [8, 57])
    seams = corners + model.patch_margins_ * rng.uniform(-1, 1, corners.shape)
    library = compiled(tmp_path, {"net": (model, X)}, *C99)
    assert_agrees(library, "net", model, np.r_[seams, X[:20], [[9, -30]]], 1000)


class Single:
    """Asks a model for float32."""

    def __init__(self, model):
        self.to_c = lambda path, name: model.to_c(path, name, dtype=np.float32)


def test_a_float64_model_in_float32(models, tmp_path):
    some = {name: models[f"{name}_float64"] for name in ("regressor", "perceptron", "cubic")}
    library = compiled(tmp_path, {name: (Single(m), X) for name, (m, X) in some.items()}, *C99)
    assert "double" not in (tmp_path / "regressor.h").read_text()
    for name, (model, X) in some.items():
        assert_agrees(library, name, model, X.astype(np.float32), 10)


def test_what_float32_would_spoil_is_refused(rng):
    X = rng.random((200, 2))
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    with pytest.raises(ValueError, match=r"weights cancel.*dtype=np\.float64"):
        wr.RBFNetwork(kernel="gaussian").fit(X, y).to_c(dtype=np.float32)
    with pytest.raises(ValueError, match="too coarse"):
        wr.LinearAssociator(scale=True, bias=True).fit(X + 1e9, y).to_c(dtype=np.float32)
    with pytest.raises(ValueError, match="too large for float32"):
        wr.LinearAssociator.from_weights([[1e300]]).to_c(dtype=np.float32)


def test_the_self_test_finds_a_changed_weight(models, tmp_path):
    class Damaged:
        def __init__(self, model):
            self.model = model

        def to_c(self, path, name):
            first = r"(_weights1?\[[^\]]*\] = \{\s+)([-\d.e]+)"
            path.write_text(re.sub(first, r"\g<1>1.0625f * \2", self.model.to_c(name=name)))

    names = "regressor_float32", "softmax_float32", "gaussian_float32"
    library = compiled(tmp_path, {name: (Damaged(models[name][0]), None) for name in names}, *C99)
    assert all(library[f"{name}_self_test"]() > 0 for name in names)


def test_labels_and_column_names_stay_text(rng, tmp_path):
    words = ['"; int x; /*', "*/ ??/", "back\\", "two\nlines", "é1 ✓ %s", "float net_sums 1.0f", ""]
    X = pytest.importorskip("pandas").DataFrame(rng.normal(size=(14, 7)), columns=words)
    model = wr.PerceptronClassifier(max_epochs=1).fit(X, words * 2)
    library = compiled(tmp_path, {"odd": (model, X)}, *C99)
    assert [text(library, "odd_input_name", k) for k in range(-1, 8)] == [None, *words, None]
    assert [text(library, "odd_label", k) for k in range(7)] == sorted(words)


@pytest.mark.parametrize("name", ["", "2net", "my net", "net\n", "_net", "a__b", "né", "x*/", None])
def test_a_name_must_be_an_identifier(name, tmp_path):
    with pytest.raises(ValueError, match="name starts every identifier"):
        wr.Perceptron.from_weights([1]).to_c(tmp_path / "net.h", name)
    assert not list(tmp_path.iterdir())


def test_refusals():
    with pytest.raises(wr.NotFittedError):
        wr.MLP().to_c()
    with pytest.raises(ValueError, match="float32 or float64"):
        wr.Perceptron.from_weights([1]).to_c(dtype=np.float16)
    with pytest.raises(ValueError, match="NUL"):
        wr.PerceptronClassifier().fit([[0], [1]], ["a\0b", "c"]).to_c()
    with pytest.raises(ValueError, match="too many to compile"):
        wr.LinearAssociator.from_weights(np.zeros((4100, 4100), np.float32)).to_c()

"""Files from real exporters against their frameworks' answers, and graphs that must be refused."""

from pathlib import Path

import numpy as np
import pytest
import widrow as wr
from numpy.testing import assert_allclose

from support import PRECISIONS, assert_same_bits

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore::widrow.ConvergenceWarning")

FOLDER = Path(__file__).parent / "onnx_files"
REFUSED = {
    "torch_leaky": "operator LeakyRelu",
    "torchscript_leaky": "operator LeakyRelu",
    "keras_incomplete": "left their values out",
}
READ = sorted({path.stem for path in FOLDER.glob("*.onnx")} - REFUSED.keys())


def exported(name):
    with np.load(FOLDER / "answers.npz") as answers:
        return wr.from_onnx(FOLDER / f"{name}.onnx"), answers[f"{name}.X"], answers[f"{name}.y"]


@pytest.mark.parametrize("name", READ)
def test_a_file_gives_its_frameworks_answers(name, tmp_path):
    model, X, y = exported(name)
    assert type(model) is wr.MLP
    assert model.dtype_ == X.dtype
    # Keras multiplies before it subtracts, which costs it digits.
    error = (3000 if name == "keras_scaled" else 30) * np.finfo(X.dtype).eps
    assert_allclose(model.predict(X), y, rtol=0, atol=error * abs(y).max())
    model.save(tmp_path / "model")
    assert_same_bits(wr.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["torch_units", "torchscript_units", "keras_units"])
def test_every_spelling_of_a_unit_is_one_layer(name):
    model = exported(name)[0]
    units = "relu", "gelu", "silu", "softplus", "logistic", "tanh"
    assert (*model.activation, model.output)[:6] == units


@pytest.mark.parametrize("name", ["torch_scaled", "keras_scaled", "sklearn_scaled"])
def test_a_scaled_network_trains_on_in_raw_units(name):
    model, X, y = exported(name)
    assert_allclose(model.x_offset_[0], 1000, rtol=1e-2)
    moved = y + y.std() * (X[:, :1] - 1000) / 2
    before = np.mean((model.predict(X) - moved) ** 2)
    model.set_params(random_state=0).partial_fit(X, moved, epochs=60)
    assert np.mean((model.predict(X) - moved) ** 2) < before / 5
    step = np.float32([0, 1e-4, 0])
    secant = (model.predict(X[:1] + step) - model.predict(X[:1] - step)) / 2e-4
    assert_allclose(model.jacobian(X[:1])[..., 1], secant, rtol=0.05)


def test_a_classifier_trains_on_with_the_options_given():
    _, X, p = exported("sklearn_binary")
    model = wr.from_onnx(str(FOLDER / "sklearn_binary.onnx"), solver="lbfgs")
    labels = np.eye(2)[(X[:, 1] > 0) * 1]
    assert (model.loss, p.shape) == ("cross_entropy", labels.shape)
    assert (model.partial_fit(X, labels, epochs=100).predict(X).round() == labels).all()


@pytest.mark.parametrize(("name", "reason"), REFUSED.items())
def test_a_file_that_is_no_mlp_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        exported(name)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_widrows_own_graphs_come_back(rng, dtype):
    X = (rng.normal(size=(50, 3)) * [1000, 1, 0.01] + 100).astype(dtype)
    units = "logistic", "tanh", "scaled_tanh", "relu", "linear", "gelu", "silu", "softplus"
    brief = {"max_epochs": 2, "random_state": 0}
    model = wr.MLPRegressor((6,) * 8, activation=units, **brief).fit(X, X[:, :2] * 7)
    again = wr.from_onnx(model.to_onnx())
    assert again.activation == units
    assert_allclose(again.parameters_, model.parameters_, rtol=2 * np.finfo(dtype).eps)
    assert_allclose(again.predict(X * 50), model.predict(X * 50), rtol=1e3 * np.finfo(dtype).eps)

    classifier = wr.MLPClassifier(4, **brief).fit(X, rng.integers(3, size=50))
    with pytest.raises(ValueError, match=r"output_name must name one.*'predict_proba'"):
        wr.from_onnx(classifier.to_onnx())
    chances = wr.from_onnx(classifier.to_onnx(), output_name="predict_proba").predict(X)
    assert_allclose(chances, classifier.predict_proba(X), atol=1e-6)


def graph(body, shape="N, 2"):
    return onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        net (float[{shape}] x) => (float[N, M] y)
        <float[2, 2] w = {{1, -2, 3, 0.5}}, float[2] b = {{0.25, -1}}, float[2] z = {{0, -3}},
         float[2, 1] column = {{1, 2}}, float one = {{1}}, int64[1] rest = {{-1}}>
        {{ {body} }}""")


@pytest.mark.parametrize(
    "body",
    [
        "y = Gemm<alpha = 2.0, beta = -3.0, transB = 1>(x, w, b)",
        "t = Transpose(w) h = MatMul(x, t) y = MatMul(h, w)",
        "u = Mul(z, x) v = Sub(b, u) y = MatMul(v, w)",
        "u = Tanh(x) h = MatMul(u, w) r = Relu(h) y = Sigmoid(r)",
        "h = Gemm(x, w, b) s = Sigmoid(h) m = Mul(s, z) y = Add(m, b)",
        "h = Gemm(x, w, b) u = Mul(h, b) s = Sigmoid(u) y = Mul(s, h)",
        "n = Shape<end = 1>(x) s = Concat<axis = 0>(n, rest) u = Reshape(x, s) y = MatMul(u, w)",
        "h = MatMul(x, w) y = MatMul(h, b)",
        "y = MatMul(x, w) unused = Cos(y)",
    ],
)
def test_other_spellings_agree_with_onnxs_own_evaluator(body, rng):
    X = rng.normal(size=(9, 2)).astype(np.float32)
    evaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator(graph(body))
    expected = evaluator.run(None, {"x": X})[0].reshape(9, -1)
    model = wr.from_onnx(graph(body))
    assert_allclose(model.predict(X), expected, atol=1e-5)
    step = np.float32([1e-2, 0])
    secant = (model.predict(X[:1] + step) - model.predict(X[:1] - step)) / 2e-2
    assert_allclose(model.jacobian(X[:1])[..., 0], secant, atol=1e-2)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("h = MatMul(x, w) y = Add(h, x)", "Add.*two branches"),
        ("h = MatMul(x, w) y = Mul(h, h)", "Mul.*two branches"),
        ("h = MatMul(x, w) u = Add(h, b) s = Sigmoid(u) y = Mul(h, s)", "Mul.*SiLU"),
        ("h = MatMul(x, w) y = Div(one, h)", "Div"),
        ("h = MatMul(x, w) y = Div(h, z)", "Div.*zero"),
        ("h = MatMul(x, w) y = Mul(h, column)", "Mul.*one value a column"),
        ("h = MatMul(x, w) y = Erf(h)", "Erf"),
        ("h = MatMul(x, w) y = Softmax<axis = 0>(h)", "Softmax.*axis 0"),
        ("h = Softmax(x) y = MatMul(h, w)", "Softmax.*very end"),
        ("h = MatMul(x, column) y = Softmax(h)", "Softmax.*single"),
        ('h = MatMul(x, w) y = Gelu<approximate = "tanh">(h)', "Gelu.*tanh"),
        ("h = Cast<to = 7>(x) y = MatMul(h, w)", "Cast.*INT64"),
        ("h = MatMul(x, w) s = Softplus(h) a = Greater(h, one) y = Where(a, h, s)", "Where"),
        ("h = MatMul(x, w) y = Greater(h, one)", "Greater"),
        ("r = RandomNormalLike(b) y = Gemm(x, w, r)", "RandomNormalLike"),
        ("y = MatMul(w, x)", "MatMul"),
        ("y = Gemm<transA = 1>(x, w)", "Gemm.*transA"),
        ("y = MatMul(x, nothing)", "MatMul"),
        ("y = Relu(x)", "no dense layer"),
    ],
)
def test_anything_else_is_refused_by_name(body, reason):
    with pytest.raises(ValueError, match=reason):
        wr.from_onnx(graph(body))


@pytest.mark.parametrize("shape", ["N, F", "", "2", "7, 2", "N, 1, 2"])
def test_the_shape_of_the_input_may_be_fixed_or_open(shape):
    assert wr.from_onnx(graph("y = MatMul(x, column)", shape)).predict([[3, 4]]) == 11


def test_a_layer_along_a_sequence_is_refused():
    with pytest.raises(ValueError, match=r"MatMul.*10 values"):
        wr.from_onnx(graph("y = MatMul(x, w)", "N, 5, 2"))


def test_weights_beside_the_file(tmp_path):
    model, X, _ = exported("torch_units")
    proto = onnx.load(FOLDER / "torch_units.onnx")
    onnx.save(proto, tmp_path / "net", save_as_external_data=True, size_threshold=0, location="w")
    assert_same_bits(wr.from_onnx(tmp_path / "net").predict(X), model.predict(X))
    (tmp_path / "w").unlink()
    with pytest.raises(ValueError, match="weights beside"):
        wr.from_onnx(tmp_path / "net")


def test_a_file_that_is_not_onnx(tmp_path):
    whole = (FOLDER / "torch_units.onnx").read_bytes()
    for content in (b"", whole[:1000], b"weights: 1, 2, 3\n"):
        (tmp_path / "net.onnx").write_bytes(content)
        with pytest.raises(ValueError, match="not an ONNX"):
            wr.from_onnx(tmp_path / "net.onnx")
    with pytest.raises(FileNotFoundError):
        wr.from_onnx(tmp_path / "missing.onnx")

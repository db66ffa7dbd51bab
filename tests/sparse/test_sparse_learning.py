"""Sparse data give the results of the same data written out."""

import pickle

import numpy as np
import pytest
import widrow as wr

from support import PRECISIONS, assert_same_bits, assert_same_on_every_path

sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.filterwarnings("ignore::widrow.ConvergenceWarning")


def table(rng, rows=150, columns=300):
    """Rare words and common ones, long tails, an idle column and one far from zero."""
    X = rng.lognormal(0, 1, (rows, columns)) / 4
    X *= rng.random(X.shape) < 0.9 / np.arange(1, columns + 1)
    X[:, 5], X[:, 9] = 0, 2 + rng.normal(0, 0.01, rows)
    return X


def targets(X, rng, outputs):
    scores = (X - X.mean(axis=0)) @ rng.normal(size=(X.shape[1], outputs))
    return 1.0 * (scores > np.quantile(scores, 0.9 if outputs > 9 else 0.5, axis=0))


def answers(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_close(got, expected, within=1e-9):
    np.testing.assert_allclose(got, expected, rtol=0, atol=within * np.abs(expected).max())


def assert_learns_alike(make, X, y, within=1e-9, **arguments):
    """In a stream of two batches, the second of them weighted."""
    models, half = [], len(X) * 2 // 3
    weights = np.arange(len(X) - half) % 3
    for form in (np.asarray, sparse.csr_array):
        Y = form(y) if y.ndim == 2 else y
        model = make().partial_fit(form(X[:half]), Y[:half], epochs=2, **arguments)
        models.append(model.partial_fit(form(X[half:]), Y[half:], sample_weight=weights, epochs=2))
    dense, model = models
    assert_close(answers(model, X), answers(dense, X), within)
    assert_close(answers(model, sparse.csr_array(X)), answers(dense, X), within)
    np.testing.assert_allclose(model.report_.errors, dense.report_.errors, rtol=100 * within)
    return dense, model


@pytest.mark.parametrize("variant", ["plain", "averaged", "pocket"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("outputs", [1, 2, 40])
def test_perceptron(rng, variant, scale, outputs):
    X = table(rng)
    options = {"variant": variant, "scale": scale, "margin": 0.1, "random_state": 0}
    assert_learns_alike(lambda: wr.Perceptron(**options), X, targets(X, rng, outputs))


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("rows", [150, 1800])
@pytest.mark.parametrize("options", [{}, {"bias": False}, {"class_weight": "balanced"}], ids=str)
def test_perceptron_classifier(rng, classes, rows, options):
    X = table(rng, rows)
    y = np.argmax(np.delete(X, 9, 1) @ rng.normal(size=(299, classes)), axis=1)
    dense, model = assert_learns_alike(
        lambda: wr.PerceptronClassifier(random_state=0, **options), X, y, classes=range(classes)
    )
    assert_close(model.x_factor_, dense.x_factor_)
    assert_close(model.x_offset_, dense.x_offset_)


@pytest.mark.parametrize("rule", ["pinv", "hebb", "widrow_hoff", "batch"])
@pytest.mark.parametrize("options", [{}, {"bias": True}, {"bias": True, "scale": True}], ids=str)
@pytest.mark.parametrize("outputs", [1, 3, 150])
def test_linear_associator(rng, rule, options, outputs):
    X = table(rng)
    options = options | {"ridge": 0.1 * (rule == "pinv"), "random_state": 0}
    assert_learns_alike(lambda: wr.LinearAssociator(rule, **options), X, targets(X, rng, outputs))


def test_the_batch_rule_on_rows_too_long_for_its_moments(rng):
    X = table(rng, 1800, 1500)
    options = {"bias": True, "scale": True}
    _, model = assert_learns_alike(
        lambda: wr.LinearAssociator("batch", **options), X, targets(X, rng, 2)
    )
    with pytest.raises(ValueError, match="must be dense"):
        model.fit(sparse.csr_array(X), X[:, 0]).weights_at(3)


@pytest.mark.parametrize("outputs", [1, 20])
@pytest.mark.parametrize(
    "options",
    [{}, {"bias": True}, {"ridge": 0.5}, {"ridge": 2, "bias": True, "scale": True}],
    ids=str,
)
def test_least_squares_on_long_rows(rng, options, outputs):
    X = sparse.random(120, 3000, density=0.01, random_state=1).toarray()
    dense, model = assert_learns_alike(
        lambda: wr.LinearAssociator(**options), X, rng.normal(size=(120, outputs))
    )
    assert model.report_.rank is None  # nothing was factored
    assert_close(model.weights_, dense.weights_)
    assert model.report_.residual == pytest.approx(dense.report_.residual, abs=1e-9)
    more = sparse.csr_array(X[:5] + X[5:10]), np.ones((5, outputs))
    twin = pickle.loads(pickle.dumps(model))
    assert_same_bits(twin.partial_fit(*more).weights_, model.partial_fit(*more).weights_)
    assert_close(model.weights_, dense.partial_fit(*more).weights_)


def test_dense_cues_with_many_sparse_outcomes(rng):
    X, Y = rng.normal(size=(60, 5)), np.eye(90)[rng.integers(90, size=60)]
    for model in (wr.LinearAssociator("widrow_hoff"), wr.MLP(), wr.Perceptron()):
        model.set_params(max_epochs=3, random_state=0)
        expected = answers(model.fit(X, Y), X)
        assert_close(answers(model.fit(X, sparse.csr_array(Y)), X), expected)
        if hasattr(model, "score"):
            assert model.score(X, sparse.csr_array(Y)) == model.score(X, Y)


def test_a_diverging_epoch_of_few_events_is_undone(rng):
    X, Y = sparse.csr_array(table(rng, 20)), rng.normal(size=(20, 50))
    model = wr.LinearAssociator("widrow_hoff", bias=True, learning_rate=0.01).partial_fit(X, Y)
    before = model.weights_, model.bias_
    with pytest.raises(wr.DivergenceError):
        model.set_params(learning_rate=50).partial_fit(X, Y)
    assert_same_bits(model.weights_, before[0])
    assert_same_bits(model.bias_, before[1])


MASK = np.random.default_rng(0).random((12, 300)) < 0.2
NETWORKS = [
    {},
    {"hidden": ()},
    {"hidden": (3, 5), "momentum": 0.8, "weight_decay": 0.01},
    {"bias": False, "activation": "gelu"},
    {"momentum": 0.9, "nesterov": True, "weight_decay": 0.001},
    {"weight_decay": 0.05, "batch_size": 7},
    {"momentum": 0.5, "batch_size": None},
    {"fixed": [MASK, None], "momentum": 0.5, "weight_decay": 0.01},
    {"removed": [MASK, np.eye(40, 12, dtype=bool)]},
    {"validation_fraction": 0.2},
    {"solver": "adam", "batch_size": 16, "loss": "cross_entropy"},
    {"solver": "rprop"},
    {"solver": "lbfgs", "output": "linear"},
    {"solver": "evolve"},
    {"solver": "lm", "hidden": (2,)},
]


@pytest.mark.parametrize("options", NETWORKS, ids=lambda o: "-".join(o))
@pytest.mark.parametrize("scale", [False, True])
def test_multilayer(rng, options, scale):
    X = table(rng, 60 if options.get("solver") == "lm" else 150)
    options = {"hidden": (12,), "scale": scale, "random_state": 0} | options
    if options.get("solver") == "rprop":
        X[:, 5] = X[:, 6]  # it takes whole steps on gradients that are mere rounding
    assert_learns_alike(lambda: wr.MLP(**options), X, targets(X, rng, 40), 1e-7)


@pytest.mark.parametrize("make", [wr.MLPRegressor, wr.MLPClassifier])
@pytest.mark.parametrize("outputs", [1, 40])
def test_defaults_choose_alike(rng, make, outputs):
    X = table(rng, 100, 40)
    y = targets(X, rng, outputs).squeeze()
    dense = make(8, max_epochs=15, random_state=0).fit(X, y)
    S, Y = sparse.csr_array(X), sparse.csr_array(y) if outputs > 1 else y
    model = make(8, max_epochs=15, random_state=0).fit(S, Y)
    assert model.chosen_["weight_decay"] == pytest.approx(dense.chosen_["weight_decay"])
    assert_close(answers(model, S), answers(dense, X), 1e-6)
    assert model.score(S, Y) == pytest.approx(dense.score(X, y))


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_every_operation_of_a_network(rng, dtype):
    X = table(rng).astype(dtype)
    S, y = sparse.csr_array(X), targets(X, rng, 1)[:, 0]
    within = 1e-4 if dtype == np.float32 else 1e-10
    net = wr.MLPRegressor((9, 5), random_state=0).partial_fit(S, y, validation=(S[:9], y[:9]))
    labelled = wr.MLPClassifier(9, random_state=0).partial_fit(S, y)
    assert net.dtype_ == dtype
    for operation in (
        net.predict,
        net.jacobian,
        lambda X: np.hstack(net.hidden_activations(X)),
        lambda X: net.loss_and_gradient(net.parameters_, X, y)[1],
        labelled.predict_proba,
        labelled.predict_log_proba,
    ):
        assert_close(operation(S), operation(X), within)
    assert_same_bits(net.predict(S[[3]]), net.predict(S)[[3]])


def test_defaults_suit_text(rng):
    """Rare words that tell the topic, among common ones that were given little weight."""
    y = rng.integers(4, size=1600)
    topical = (rng.integers(200, size=(1600, 3)) * 4 + y[:, None]) + 100
    words = np.hstack([rng.integers(100, size=(1600, 20)), topical])
    values = np.tile(np.repeat([0.02, 0.5], [20, 3]), 1600) * rng.uniform(0.5, 1, words.size)
    X = sparse.csr_array((values, words.ravel(), np.arange(1601) * 23), (1600, 3000))
    plane = wr.PerceptronClassifier(random_state=0).fit(X[:1200], y[:1200])
    assert plane.score(X[1200:], y[1200:]) > 0.98
    assert (plane.x_factor_ == 1).all()
    net = wr.MLPClassifier(8, weight_decay=0.001, random_state=0).fit(X[:1200], y[:1200])
    assert net.chosen_["batch_size"] > 64
    assert net.score(X[1200:], y[1200:]) > 0.85
    assert (net.x_factor_ == 1).all()
    twin = pickle.loads(pickle.dumps(net))
    more = X[1200:], y[1200:]
    assert_same_bits(answers(twin.partial_fit(*more), X), answers(net.partial_fit(*more), X))

    # Columns in wild units are still scaled.
    X = X @ sparse.diags(10.0 ** rng.uniform(-4, 4, 3000))
    for model in (plane, net):
        assert model.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.8
        assert (model.x_factor_ != 1).any()


@pytest.mark.parametrize("outputs", [3, 5, 9])
def test_a_row_has_the_same_bits_alone_and_among_many(rng, outputs):
    X = sparse.csr_array(table(rng))
    model = wr.LinearAssociator("hebb").fit(X, rng.normal(size=(150, outputs)))
    assert_same_bits(model.predict(X[[3]]), model.predict(X)[[3]])


def sparse_results():
    rng = np.random.default_rng(0)
    for dtype in PRECISIONS:
        X = table(rng, 400, 130).astype(dtype)
        X, Y = sparse.csr_array(X), sparse.csr_array((X[:, :1] > 0.2) ^ (X > 0.3))
        for model in (
            wr.Perceptron(variant="averaged", scale=True),
            wr.LinearAssociator("widrow_hoff", bias=True, scale=True),
            wr.MLP(20, momentum=0.5, scale=True),
            wr.MLP(3, solver="adam", batch_size=300),
        ):
            yield answers(model.set_params(random_state=0).partial_fit(X, Y), X)


def test_same_bits_on_every_path():
    assert_same_on_every_path(sparse_results)

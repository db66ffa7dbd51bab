"""Multilayer networks beside JAX, FANN, PyTorch, scikit-learn and NumPy."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import widrow as wr

from .. import fann, mlp_peers
from ..datasets import fashion_mnist
from ..mlp_peers import layers_of, numpy_predict
from ..race import Race, Setting, close, survey, target


def task(s: Setting, rows: int, sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    X = s.rng.random((rows, sizes[0]))
    sums = (X - 0.5) @ s.rng.normal(size=(sizes[0], sizes[-1])) * 4 / np.sqrt(sizes[0])
    return s.given(X), s.given(1 / (1 + np.exp(2 - sums)))


def drawn(s: Setting) -> tuple[int, int, int]:
    return s.pick(3, 50, 500), s.pick(5, 30, 200), s.pick(1, 5, 11)


def named(sizes: Sequence[int]) -> str:
    return "-".join(map(str, sizes))


def untrained(X: np.ndarray, y: np.ndarray, sizes: Sequence[int], **options: Any) -> wr.MLP:
    options = {"learning_rate": 0.1, "init_range": 0.1, "shuffle": False, **options}
    model = wr.MLP(tuple(sizes[1:-1]), max_epochs=1, tol=None, random_state=0, **options)
    return model.partial_fit(X, y, epochs=0)


def as_accurate(X: np.ndarray, y: np.ndarray) -> Callable[[Any, Any], bool]:
    def error(predict: mlp_peers.Predict) -> float:
        return float(np.mean((np.reshape(predict(X[:500]), y[:500].shape) - y[:500]) ** 2))

    # Some peers start from other weights, which decides the last hundredth of the variance.
    return lambda ours, theirs: error(ours) <= 1.15 * error(theirs) + 0.01 * float(np.var(y))


def epoch(s: Setting, sizes: Sequence[int], rows: int, peers: str, **options: Any) -> Race:
    """`peers` names those besides JAX. The slow ones get an eighth of the rows."""
    X, y = task(s, rows, sizes)
    model = untrained(X, y, sizes, **options)
    few = rows // 8 if model.batch_size == 1 and np.prod(sizes[:2]) > 10_000 else rows
    others = {
        "FANN": lambda: fann.online(sizes, X[:few], y[:few], 0.1),
        "PyTorch": lambda: mlp_peers.torch_trainer(model, X[:few], y[:few]),
        "scikit-learn": lambda: mlp_peers.sklearn_trainer(model, X[:few], y[:few]),
    }
    trainers = {name: others[name]() for name in peers.split()}
    counts = dict.fromkeys(trainers, few)
    trainers["JAX"] = mlp_peers.jax_trainer(model, X, y)
    fit = model.fit
    return Race(
        lambda: fit(X, y).predict,
        trainers,
        as_accurate(X, y),
        named(sizes),
        rows,
        "pattern",
        counts,
    )


for _sizes, _rows, _peers, _ratio in [
    ((784, 128, 10), 6000, "FANN PyTorch scikit-learn", 3),
    ((781, 123, 11), 6000, "FANN", 3),
    ((64, 32, 10), 20_000, "FANN", 3),
    ((61, 35, 9), 20_000, "FANN", 3),
    ((20, 10, 1), 50_000, "FANN", 3),
    ((21, 11, 2), 50_000, "FANN", 3),
    ((2, 4, 1), 100_000, "FANN", 1),
]:
    target("online back-propagation", _ratio)(
        lambda s, sizes=_sizes, rows=_rows, peers=_peers: epoch(s, sizes, rows, peers)
    )


@target("batches of 32", 1.2)
def batches(s: Setting) -> Race:
    return epoch(s, (784, 128, 10), 6400, "PyTorch scikit-learn", batch_size=32)


@target("one row from Python, float64", 2)
def one_row(s: Setting) -> Race:
    X, y = s.rng.random((1, 20)), s.rng.random((1, 1))
    model = untrained(X, y, (20, 10, 1))
    (w, b), (z, c) = layers_of(model)

    def bare() -> np.ndarray:
        return 1 / (1 + np.exp(-((1 / (1 + np.exp(-(X @ w + b)))) @ z + c)))

    return Race(lambda: model.predict(X), {"NumPy": bare}, close(1e-12), "20-10-1")


@target("one row from C", 2)
def one_row_from_c(s: Setting) -> Race:
    X, y = task(s, 1, (20, 10, 1))
    model = untrained(X, y, (20, 10, 1))
    peers = {"FANN": fann.one_row(model.weights_, model.biases_, X)}
    return Race(lambda: model.predict(X), peers, close(1e-5), "20-10-1", interface="C")


@target("online back-propagation, Fashion-MNIST", 3)
def fashion(s: Setting) -> Race:
    """One epoch, shuffled for widrow and in the given order for the peers."""
    X, labels = fashion_mnist("train")
    y = np.eye(10, dtype=np.float32)[labels]
    model = wr.MLP(hidden=(128,), learning_rate=0.1, max_epochs=1, tol=None, random_state=0)
    few = len(X) // 10
    peers = {
        "JAX": mlp_peers.jax_trainer(model.partial_fit(X, y, epochs=0), X, y),
        "FANN": fann.online((784, 128, 10), X[:few], y[:few], 0.1),
    }
    return Race(
        lambda: model.fit(X, y).predict,
        peers,
        as_accurate(X, y),
        "784-128-10",
        len(X),
        "pattern",
        {"FANN": few},
    )


@survey("MLP.fit, online")
def online(s: Setting) -> Race:
    peers = "FANN" if s.dtype == np.float32 else ""
    return epoch(s, drawn(s), s.pick(3000, 3000, 800), peers)


@survey("MLP.fit, online with momentum")
def momentum(s: Setting) -> Race:
    return epoch(s, drawn(s), s.pick(3000, 3000, 500), "", momentum=0.5)


@survey("MLP.fit, online, three hidden layers")
def deep(s: Setting) -> Race:
    inputs, width, outputs = drawn(s)
    return epoch(s, (inputs, width, width + 2, width // 2, outputs), s.pick(3000, 3000, 500), "")


@survey("MLP.fit, batches")
def small_batches(s: Setting) -> Race:
    size = s.pick(9, 31, 101)
    return epoch(s, drawn(s), size * s.pick(200, 100, 30), "", batch_size=size)


@survey("MLP.partial_fit, one row")
def one_step(s: Setting) -> Race:
    sizes = drawn(s)
    X, y = task(s, 1, sizes)
    model = untrained(X, y, sizes)
    (w, b), (z, c) = layers = layers_of(model)

    def bare() -> mlp_peers.Predict:
        h = numpy_predict(layers[:1], X)
        o = numpy_predict(layers[1:], h)
        above = 0.1 * (y - o) * o * (1 - o)
        below = above @ z.T * h * (1 - h)
        for array, step in ((z, h.T * above), (c, above[0]), (w, X.T * below), (b, below[0])):
            array += step
        return lambda rows: numpy_predict(layers, rows)

    start = copy.deepcopy(model).predict

    def both_learn(*results: mlp_peers.Predict) -> bool:
        return all(abs(predict(X) - y).sum() < abs(start(X) - y).sum() for predict in results)

    return Race(lambda: model.partial_fit(X, y).predict, {"NumPy": bare}, both_learn, named(sizes))


def whole_set(s: Setting, solver: str, epochs: int) -> Race:
    from sklearn.neural_network import MLPRegressor

    sizes = drawn(s)
    X, y = task(s, s.pick(21, 500, 700), sizes)
    y = y[:, 0]
    options = {"activation": "tanh", "solver": solver, "random_state": 0}
    model = wr.MLP(
        sizes[1], output="linear", batch_size=None, max_epochs=epochs, tol=None, **options
    )
    peer = MLPRegressor(
        hidden_layer_sizes=sizes[1], batch_size=len(X), max_iter=epochs, tol=0, alpha=0, **options
    )
    peer.n_iter_no_change = epochs  # or it may stop after a third of our work
    if solver == "adam":
        model.learning_rate = peer.learning_rate_init

    def comparable(ours: mlp_peers.Predict, theirs: mlp_peers.Predict) -> bool:
        # The first weights differ, and a few steps do not wash that out.
        return bool(np.std(ours(X) - y) <= 2 * np.std(theirs(X) - y) + 0.1 * np.std(y))

    peers = {"scikit-learn": lambda: mlp_peers.fit_quietly(peer, X, y).predict}
    return Race(
        lambda: model.fit(X, y).predict, peers, comparable, f"{len(X)} rows, {named(sizes[:2])}-1"
    )


survey("MLP.fit, L-BFGS")(lambda s: whole_set(s, "lbfgs", 20))
survey("MLP.fit, Adam")(lambda s: whole_set(s, "adam", 30))


def query(s: Setting, ours: Callable[[wr.MLP, np.ndarray], Any], plain: Callable[..., Any]) -> Race:
    sizes = drawn(s)
    X, y = task(s, s.pick(5, 1000, 3000), sizes)
    model = untrained(X, y, sizes)
    layers = layers_of(model)
    peers = {"NumPy": lambda: plain(layers, X)}
    return Race(lambda: ours(model, X), peers, close(1e-4), f"{len(X)} rows, {named(sizes)}")


def numpy_jacobian(layers: mlp_peers.Layers, X: np.ndarray) -> np.ndarray:
    h = numpy_predict(layers[:1], X)
    o = numpy_predict(layers[1:], h)
    signals = (o * (1 - o))[:, :, None] * layers[1][0].T * (h * (1 - h))[:, None]
    return signals.reshape(-1, h.shape[1]) @ layers[0][0].T


survey("MLP.predict")(lambda s: query(s, wr.MLP.predict, numpy_predict))
survey("MLP.jacobian")(lambda s: query(s, wr.MLP.jacobian, numpy_jacobian))
survey("MLP.hidden_activations")(
    lambda s: query(
        s, lambda m, X: m.hidden_activations(X)[0], lambda p, X: numpy_predict(p[:1], X)
    )
)


def on_a_table(s: Setting, kind: str) -> Race:
    """All defaults: widrow on the raw table, scikit-learn on the scaled one.

    One fit's score is as uncertain as its rows are few, and the comparison allows for that.
    """
    from sklearn import neural_network, preprocessing

    rows, inputs = s.pick(31, 150, 400), s.pick(3, 11, 31)
    tidy = preprocessing.scale(s.rng.normal(size=(rows + 500, inputs)))
    y = preprocessing.scale(tidy[:, 0] * tidy[:, 1] + tidy[:, 2] + s.rng.normal(0, 0.2, len(tidy)))
    y = y if kind == "MLPRegressor" else np.digitize(y, [-0.5, 0.5])
    raw, tidy = s.given(100 + tidy * np.geomspace(0.1, 100, inputs)), s.given(tidy)
    model, peer = (getattr(library, kind)(random_state=0) for library in (wr, neural_network))
    return Race(
        lambda: model.fit(raw[:rows], y[:rows]),
        {"scikit-learn": lambda: mlp_peers.fit_quietly(peer, tidy[:rows], y[:rows])},
        lambda a, b: a.score(raw[rows:], y[rows:]) >= b.score(tidy[rows:], y[rows:]) - rows**-0.5,
        f"{rows} rows, {inputs} inputs",
    )


survey("MLPClassifier.fit, defaults")(lambda s: on_a_table(s, "MLPClassifier"))
survey("MLPRegressor.fit, defaults")(lambda s: on_a_table(s, "MLPRegressor"))


@survey("MLPClassifier.predict_proba")
def probabilities(s: Setting) -> Race:
    sizes = (*drawn(s)[:2], s.pick(3, 5, 11))
    X, _ = task(s, s.pick(11, 1000, 3000), sizes)
    labels = np.arange(len(X)) % sizes[2]
    model = wr.MLPClassifier(sizes[1], scale=False, max_epochs=1).fit(X, labels)
    (w, b), (z, c) = layers_of(model)

    def plain() -> np.ndarray:
        sums = np.maximum(X @ w + b, 0) @ z + c
        powers = np.exp(sums - sums.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    shape = f"{len(X)} rows, {named(sizes)}"
    return Race(lambda: model.predict_proba(X), {"NumPy": plain}, close(1e-4), shape)

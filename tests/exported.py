"""A model for each piece of C that `to_c` can write.

`python tests/exported.py FOLDER` writes their headers there, and all.h, which includes them.
"""

import sys
import typing
import warnings
from pathlib import Path

import numpy as np
import widrow as wr
from widrow.rbf import Kernel

DTYPES = "float32", "float64"
BRIEF = {"max_epochs": 3, "random_state": 0}


def _cases(dtype):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(60, 140)).astype(dtype)
    X, bits = wide[:, :3], np.eye(3)[wide[:, :3].argmax(axis=1)]
    raw = (X * [1000, 1, 0.001] + [0, 100, 0]).astype(dtype)
    words, waves = np.array(["no", "sí", "?"])[X.argmax(axis=1)], np.sin(X[:, :2])

    def mlp(hidden, activation, output, **options):
        return wr.MLP(hidden, activation=activation, output=output, **options, **BRIEF)

    yield "paper", wr.MLP(**BRIEF), X, bits[:, 0]
    yield "deep", mlp((17, 70, 3), ("relu", "scaled_tanh", "tanh"), "softmax"), X, bits
    yield "smooth", mlp((9, 8), ("gelu", "silu"), "softplus", init_range=1.5), X, bits
    yield "fan_out", mlp((2, 33), ("linear", "tanh"), "linear"), X[:, :2], wide[:, :11]
    yield "fan_in", mlp((131, 5), "tanh", "tanh", bias=False), wide, waves
    yield "regressor", wr.MLPRegressor(6, **BRIEF), raw, 50 + 1e4 * X[:, 0] * X[:, 1]
    yield "softmax", wr.MLPClassifier(6, **BRIEF), raw, words
    yield "two_classes", wr.MLPClassifier(6, **BRIEF), raw, np.where(X[:, 0] > 0, 7, -2)
    yield "logistic", wr.MLPClassifier(6, output="logistic", **BRIEF), X, words
    yield "multilabel", wr.MLPClassifier(6, **BRIEF), X, X[:, :2] > 0
    yield "perceptron", wr.Perceptron(scale=True, **BRIEF), raw, np.sign(X[:, :2])
    yield "huge_labels", wr.PerceptronClassifier(**BRIEF), X, 2**60 + X.argmax(axis=1)
    yield "associator", wr.LinearAssociator(bias=True), wide[:, :19], wide[:, 10:17]
    yield "memory", wr.AutoAssociator("hebb", center=True), wide[:4, :9], None
    for kernel in typing.get_args(Kernel):
        yield kernel, wr.RBFNetwork(kernel=kernel, ridge=0.1), raw, waves
    yield "cubic_tail", wr.RBFNetwork(sigma=1, degree=3, centers=5, random_state=0), X, X[:, 0] ** 3
    yield "local", wr.RBFNetwork(sigma="local", centers=9, random_state=0), X, waves
    yield "no_tail", wr.RBFNetwork(sigma=1, ridge=0.1), wide.T[:, :7], wide[0]
    yield "rbf_classes", wr.RBFClassifier(ridge=0.1), raw, words


def names():
    return [f"{name}_{dtype}" for dtype in DTYPES for name, *_ in _cases(dtype)]


def models():
    """For each name, a fitted model and rows like its own."""
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wr.ConvergenceWarning)
        for dtype in DTYPES:
            for name, model, X, y in _cases(dtype):
                found[f"{name}_{dtype}"] = model.fit(X, y), X
    return found


def write(folder, named):
    """all.h also has `self_tests()`, the number of values that they find wrong."""
    for name, (model, _) in named.items():
        model.to_c(folder / f"{name}.h", name)
    includes = "".join(f'#include "{name}.h"\n' for name in named)
    total = " + ".join(f"{name}_self_test()" for name in named)
    (folder / "all.h").write_text(f"{includes}int self_tests(void) {{ return {total}; }}\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]), models())

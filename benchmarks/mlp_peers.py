"""Logistic networks in other libraries. Each trainer's call returns the result's predict."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import widrow as wr

Predict = Callable[[np.ndarray], np.ndarray]
Layers = list[tuple[Any, Any]]


def layers_of(model: wr.MLP) -> Layers:
    """Weights as (inputs, outputs), the layout that the peers run fastest on."""
    return [(w.T.copy(), b.copy()) for w, b in zip(model.weights_, model.biases_, strict=True)]


def numpy_predict(layers: Layers, X: np.ndarray) -> np.ndarray:
    for weights, bias in layers:
        X = 1 / (1 + np.exp(-(X @ weights + bias)))
    return X


def jax_module(dtype: Any) -> Any:
    import jax

    jax.config.update("jax_enable_x64", np.dtype(dtype) == np.float64)
    return jax


def jax_epoch(jax: Any, rate: float, momentum: float = 0.0) -> Callable[[Layers, Any, Any], Layers]:
    """``lax.scan`` over patterns, or over batches if X has one more axis."""

    def loss(layers: Layers, x: Any, y: Any) -> Any:
        for weights, bias in layers:
            x = jax.nn.sigmoid(x @ weights + bias)
        return ((x - y) ** 2).sum(-1).mean() / 2

    def step(state: tuple[Layers, Any], rows: tuple[Any, Any]) -> tuple[Any, None]:
        layers, velocity = state
        change = jax.tree.map(lambda g: -rate * g, jax.grad(loss)(layers, *rows))
        if momentum:
            change = velocity = jax.tree.map(lambda v, c: momentum * v + c, velocity, change)
        return (jax.tree.map(lambda w, c: w + c, layers, change), velocity), None

    def epoch(layers: Layers, X: Any, y: Any) -> Layers:
        velocity = jax.tree.map(jax.numpy.zeros_like, layers) if momentum else None
        return jax.lax.scan(step, (layers, velocity), (X, y))[0][0]

    return epoch


def jax_trainer(model: wr.MLP, X: np.ndarray, y: np.ndarray) -> Callable[[], Predict]:
    jax = jax_module(X.dtype)
    epoch = jax.jit(jax_epoch(jax, model.learning_rate, model.momentum))
    if model.batch_size != 1:
        X, y = (a.reshape(-1, model.batch_size, a.shape[1]) for a in (X, y))
    arguments = jax.block_until_ready(jax.device_put((layers_of(model), X, y)))

    def train() -> Predict:
        layers = jax.block_until_ready(epoch(*arguments))
        return lambda rows: numpy_predict(jax.device_get(layers), rows)

    return train


def torch_trainer(model: wr.MLP, X: np.ndarray, y: np.ndarray) -> Callable[[], Predict]:
    import torch

    start = layers_of(model)
    batches = list(zip(*(torch.tensor(a).split(model.batch_size) for a in (X, y)), strict=True))

    def train() -> Predict:
        layers = [tuple(torch.tensor(a, requires_grad=True) for a in layer) for layer in start]
        optimizer = torch.optim.SGD([a for layer in layers for a in layer], model.learning_rate)
        for x, target in batches:
            for weights, bias in layers:
                x = torch.addmm(bias, x, weights).sigmoid()
            optimizer.zero_grad()
            (((x - target) ** 2).sum() / (2 * len(x))).backward()
            optimizer.step()
        return lambda rows: numpy_predict([[a.detach().numpy() for a in p] for p in layers], rows)

    return train


def fit_quietly(estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.fit(X, y)


def sklearn_trainer(model: wr.MLP, X: np.ndarray, y: np.ndarray) -> Callable[[], Predict]:
    """The nearest that scikit-learn has: the same network with linear outputs."""
    from sklearn.neural_network import MLPRegressor

    peer = MLPRegressor(
        hidden_layer_sizes=model.hidden,
        activation="logistic",
        solver="sgd",
        batch_size=model.batch_size,
        learning_rate_init=model.learning_rate / 16,
        alpha=0,
        momentum=0,
        max_iter=1,
        shuffle=False,
        random_state=0,
    )
    return lambda: fit_quietly(peer, X, y).predict

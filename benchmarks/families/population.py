"""Populations beside JAX's ``vmap``, and their predictions beside NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import widrow as wr

from .. import mlp_peers
from ..race import Race, Setting, close, survey, target
from .mlp import named, task


def stacked(population: wr.Population) -> mlp_peers.Layers:
    members = [mlp_peers.layers_of(member) for member in population]
    return [
        (np.array([w for w, _ in layer]), np.array([b for _, b in layer]))
        for layer in zip(*members, strict=True)
    ]


def predict_all(layers: mlp_peers.Layers, X: np.ndarray) -> np.ndarray:
    return mlp_peers.numpy_predict([(np.asarray(w), np.asarray(b)[:, None]) for w, b in layers], X)


def learning(
    s: Setting, sizes: Sequence[int], size: int, rows: int, epochs: int, shuffle: bool
) -> Race:
    X, y = task(s, rows, sizes)
    network = wr.MLP(sizes[1:-1], learning_rate=0.1, max_epochs=epochs, tol=None, shuffle=shuffle)
    population = wr.Population(network, size, random_state=0).partial_fit(X, y, epochs=0)
    jax = mlp_peers.jax_module(X.dtype)
    one_epoch = mlp_peers.jax_epoch(jax, 0.1)

    def train(layers: Any, key: Any, X: Any, y: Any) -> Any:
        def epoch(layers: Any, key: Any) -> tuple[Any, None]:
            order = jax.random.permutation(key, rows) if shuffle else slice(None)
            return one_epoch(layers, X[order], y[order]), None

        return jax.lax.scan(epoch, layers, jax.random.split(key, epochs))[0]

    peer = jax.jit(jax.vmap(train, (0, 0, None, None)))
    arguments = jax.device_put(
        (stacked(population), jax.random.split(jax.random.key(0), size), X, y)
    )

    def agree(ours: wr.Population, theirs: mlp_peers.Layers) -> bool:
        errors = [
            np.mean((p - y[:50]) ** 2) for p in (ours.predict(X[:50]), predict_all(theirs, X[:50]))
        ]
        return bool(errors[0] <= errors[1] * (1.3 if shuffle else 1.001))

    peers = {"JAX": lambda: jax.block_until_ready(peer(*arguments))}
    shape, count = f"{size} of {named(sizes)}, {rows} rows", size * rows * epochs
    return Race(lambda: population.fit(X, y), peers, agree, shape, count, "network and pattern")


def evolution(s: Setting, sizes: Sequence[int], size: int, rows: int, generations: int) -> Race:
    """The second paper's rule: no biases, 1.716 tanh(2x/3) units, one mutant a generation."""
    X, y = task(s, rows, sizes)
    options = {"activation": "scaled_tanh", "bias": False, "init_range": 0.1, "tol": None}
    network = wr.MLP(sizes[1], solver="evolve", max_epochs=generations, **options)
    population = wr.Population(network, size, random_state=0).partial_fit(X, y, epochs=0)
    jax = mlp_peers.jax_module(X.dtype)
    jnp, first = jax.numpy, sizes[0] * sizes[1]

    def error(flat: Any) -> Any:
        hidden = 1.716 * jnp.tanh(X @ flat[:first].reshape(sizes[1], -1).T * (2 / 3))
        return ((jax.nn.sigmoid(hidden @ flat[first:].reshape(sizes[2], -1).T) - y) ** 2).mean()

    def generation(state: Any, key: Any) -> tuple[Any, None]:
        parents, errors = state
        # One uniform number both chooses a weight and, stretched, gives its normal deviate.
        u = jax.random.uniform(key, parents.shape, X.dtype, 1e-9, 10)
        mutants = parents + jnp.where(u < 1, 0.05 * 2**0.5 * jax.lax.erf_inv(2 * u - 1), 0)
        theirs = jax.vmap(error)(mutants)
        better = theirs < errors
        return (
            jnp.where(better[:, None], mutants, parents),
            jnp.where(better, theirs, errors),
        ), None

    @jax.jit
    def evolve(parents: Any, key: Any) -> Any:
        start = parents, jax.vmap(error)(parents)
        return jax.lax.scan(generation, start, jax.random.split(key, generations))[0][1]

    parents = jnp.array([member.parameters_ for member in population])
    return Race(
        lambda: population.fit(X, y),
        {"JAX": lambda: evolve(parents, jax.random.key(0)).block_until_ready()},
        lambda ours, theirs: ours.report_.errors[-1] <= 1.3 * float(theirs.mean()) + 1e-4,
        f"{size} of {named(sizes)}, {rows} rows",
        size * generations,
        "network and generation",
    )


target("population", 25)(lambda s: learning(s, (20, 10, 1), 1024, 200, 5, False))
target("population, odd shape", 25)(lambda s: learning(s, (19, 11, 2), 1001, 201, 5, False))
target("small population", 3)(lambda s: learning(s, (2, 4, 1), 1024, 200, 25, False))
target("evolution", 12)(lambda s: evolution(s, (21, 5, 1), 1024, 3, 300))
target("evolution, odd shape", 12)(lambda s: evolution(s, (17, 7, 2), 1001, 5, 300))


def drawn(s: Setting) -> tuple[tuple[int, int, int], int]:
    return (s.pick(3, 15, 45), s.pick(3, 9, 25), s.pick(1, 1, 3)), s.pick(11, 300, 500)


survey("Population.fit")(
    lambda s: learning(s, *drawn(s), s.pick(5, 40, 60), s.pick(500, 15, 3), True)
)
survey("Population.fit, evolution")(
    lambda s: evolution(s, *drawn(s), s.pick(5, 11, 21), s.pick(500, 100, 15))
)


@survey("Population.predict")
def predictions(s: Setting) -> Race:
    sizes, size = drawn(s)
    X, y = task(s, s.pick(5, 121, 500), sizes)
    population = wr.Population(wr.MLP(sizes[1]), size, random_state=0).partial_fit(X, y, epochs=0)
    layers = stacked(population)
    shape = f"{size} of {named(sizes)}, {len(X)} rows"
    return Race(
        lambda: population.predict(X), {"NumPy": lambda: predict_all(layers, X)}, close(1e-4), shape
    )

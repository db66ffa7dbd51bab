"""Each model on a generated task of a realistic size."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

import widrow as wr

from .._types import Array

T = TypeVar("T")


class Outcome(NamedTuple):
    model: str
    task: str
    result: str
    seconds: float
    work: float
    unit: str  # of the work


def _timed(call: Callable[..., T], *arrays: Any, **options: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return call(*arrays, **options), time.perf_counter() - start


def _clusters(rng: np.random.Generator, rows: int, inputs: int, each: int) -> tuple[Array, Array]:
    """Ten classes, each made of so many overlapping clouds."""
    middles = rng.standard_normal((10 * each, inputs), np.float32) * (5 / inputs**0.5)
    cloud = rng.integers(0, len(middles), rows)
    return middles[cloud] + rng.standard_normal((rows, inputs), np.float32), cloud % 10


def _flipped(rng: np.random.Generator, patterns: Array, share: float) -> Array:
    return np.asarray(patterns ^ (rng.random(patterns.shape) < share))


def perceptron(rng: np.random.Generator) -> Iterator[Outcome]:
    digits, shown = rng.integers(0, 2, (10, 784), np.int8), rng.integers(0, 10, 22_000)
    X, y = _flipped(rng, digits[shown], 0.35).astype(np.float32), np.eye(10)[shown]
    model, seconds = _timed(wr.Perceptron(random_state=0).fit, X[:20_000], y[:20_000])
    result = f"{(model.predict(X[20_000:]) == y[20_000:]).all(axis=1).mean():.1%} right on new rows"
    work = 20_000 * model.report_.epochs
    yield Outcome("Perceptron", "10 noisy figures, 20,000 x 784", result, seconds, work, "patterns")


def classifiers(rng: np.random.Generator) -> Iterator[Outcome]:
    model: Any
    for model, rows, inputs, each in [
        (wr.PerceptronClassifier(max_epochs=5, tol=None, random_state=0), 20_000, 784, 1),
        (wr.MLPClassifier(max_epochs=10, random_state=0), 50_000, 50, 5),
        (wr.RBFClassifier(centers=200, random_state=0), 10_000, 20, 5),
    ]:
        X, y = _clusters(rng, rows + 2000, inputs, each)
        _, seconds = _timed(model.fit, X[:rows], y[:rows])
        task = f"10 classes, {rows:,} x {inputs}"
        result = f"{model.score(X[rows:], y[rows:]):.1%} right on new rows"
        work = rows * max(1, model.report_.epochs)
        yield Outcome(type(model).__name__, task, result, seconds, work, "patterns")


def back_propagation(rng: np.random.Generator) -> Iterator[Outcome]:
    X, y = _clusters(rng, 22_000, 784, 1)
    net = wr.MLP((128,), learning_rate=0.1, max_epochs=3, tol=None, random_state=0)
    _, seconds = _timed(net.fit, X[:20_000] / 4, np.eye(10)[y[:20_000]])
    result = f"{np.mean(net.predict(X[20_000:] / 4).argmax(axis=1) == y[20_000:]):.1%}"
    task = "online, 784-128-10, 20,000 rows"
    yield Outcome("MLP", task, f"{result} right on new rows", seconds, 60_000, "patterns")

    population = wr.Population(wr.MLP(tol=0.01), size=1000, random_state=0)
    _, seconds = _timed(population.fit, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    reports = population.reports_
    result = f"{np.mean([report.stop == 'goal' for report in reports]):.1%} learn it"
    work = 4 * sum(report.epochs for report in reports)
    yield Outcome("Population", "1,000 networks on XOR", result, seconds, work, "patterns")


def regressors(rng: np.random.Generator) -> Iterator[Outcome]:
    X = rng.uniform(-1, 1, (22_000, 3))
    y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2
    model: Any
    for model, rows in [
        (wr.MLPRegressor(max_epochs=40, random_state=0), 20_000),
        (wr.RBFNetwork(random_state=0), 1000),
    ]:
        _, seconds = _timed(model.fit, X[:rows], y[:rows])
        result = f"rms error {np.std(model.predict(X[-2000:]) - y[-2000:]):.1e} on new rows"
        task, work = f"a smooth function, {rows:,} x 3", rows * max(1, model.report_.epochs)
        yield Outcome(type(model).__name__, task, result, seconds, work, "patterns")


def associators(rng: np.random.Generator) -> Iterator[Outcome]:
    X, y = rng.standard_normal((2, 500, 2000))
    linear, seconds = _timed(wr.LinearAssociator().fit, X, y[:, :100])
    result = f"least cosine {linear.cosines(X, y[:, :100]).min():.4f}"
    yield Outcome("LinearAssociator", "500 pairs, 2,000 to 100", result, seconds, 500, "pairs")

    X, known = rng.random((400, 10_000)), np.arange(10_000) < 2500
    memory, seconds = _timed(wr.AutoAssociator().fit, X)
    result = (
        f"completes 25% to within {abs(memory.recall(X[:20] * known, known) - X[:20]).max():.0e}"
    )
    yield Outcome("AutoAssociator", "400 patterns of 10,000", result, seconds, 400, "patterns")


def memories(rng: np.random.Generator) -> Iterator[Outcome]:
    memory: Any
    for memory, count, units, cues in [
        (wr.Hopfield(random_state=0), 100, 2000, 1000),
        (wr.BrainStateInABox(), 20, 1000, 2000),
        (wr.ModernHopfield(), 5000, 256, 1000),
    ]:
        patterns = rng.integers(0, 2, (count, units), np.int8)
        wanted = patterns[rng.integers(0, count, cues)]
        recalled, seconds = _timed(memory.fit(patterns).recall, _flipped(rng, wanted, 0.2))
        result = f"{np.mean((recalled.states.round() == wanted).all(axis=1)):.1%} recalled exactly"
        task = f"{count:,} x {units:,}, 20% flipped"
        yield Outcome(type(memory).__name__, task, result, seconds, cues, "cues")


def boltzmann_machines(rng: np.random.Generator) -> Iterator[Outcome]:
    units = 500
    couplings = np.triu(rng.choice([-1, 1], (units, units)), 1)
    reads, seconds = _timed(wr.BoltzmannMachine.from_ising(None, couplings).anneal, random_state=0)
    result = f"least E/N^1.5 {reads.energies.min() / units**1.5:.3f}"
    task = f"anneal a spin glass of {units}"
    yield Outcome("BoltzmannMachine", task, result, seconds, 32 * 1000 * units, "updates")

    clean = rng.integers(0, 2, (20, 784), np.int8)[rng.integers(0, 20, 5000)]
    noisy = _flipped(rng, clean, 0.1).astype(np.float32)
    rbm, seconds = _timed(wr.RBM(max_epochs=5, random_state=0).fit, noisy)
    wrong = np.mean(rbm.inverse_transform(rbm.transform(noisy)).round() != clean)
    result = f"10% noise cleaned to {wrong:.1%}"
    yield Outcome("RBM", "784-128, 5,000 rows", result, seconds, 25_000, "patterns")


def outcomes() -> Iterator[Outcome]:
    rng = np.random.default_rng(1994)
    supervised = perceptron, classifiers, back_propagation, regressors
    for family in (*supervised, associators, memories, boltzmann_machines):
        yield from family(rng)

"""What a network computes: predictions, gradients and Jacobians."""

import numpy as np
import pytest
import widrow as wr
from hypothesis import given
from hypothesis import strategies as st

from mlp.cases import SHAPES, untrained
from reference.mlp import HIDDEN_UNITS, OUTPUTS_AND_LOSSES, UNITS, Reference, task
from support import PRECISIONS, assert_same_bits, tolerance


def differences(function, point, step=1e-6):
    moves = step * np.eye(len(point))
    return np.array([function(point + d) - function(point - d) for d in moves]) / (2 * step)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_predictions_and_hidden_activations_match_numpy(rng, shape, dtype):
    X, y = task(rng, 53, shape[0], shape[-1], dtype)
    model = untrained(X, y, hidden=shape[1:-1], activation="tanh")
    expected = Reference(model).forward(X)[1][1:]
    for ours, theirs in zip(
        [*model.hidden_activations(X), model.predict(X)], expected, strict=True
    ):
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, theirs, atol=tolerance(dtype) / 10)


@pytest.mark.parametrize("output", ["logistic", "softmax"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_row_does_not_depend_on_the_others(rng, shape, output):
    X, y = task(rng, 1100, shape[0], shape[-1], np.float32)
    model = untrained(X, y, hidden=shape[1:-1], output=output)
    for operation in (model.predict, model.jacobian):
        whole = operation(X)
        for rows in (slice(0, 1), slice(777, 778), slice(5, 12)):
            assert_same_bits(operation(X[rows]), whole[rows])


@pytest.mark.parametrize(("output", "loss"), OUTPUTS_AND_LOSSES)
@pytest.mark.parametrize("activation", HIDDEN_UNITS)
def test_gradient_and_jacobian_match_finite_differences(rng, activation, output, loss):
    X, y = task(rng, 7, 4, 3)
    weight = rng.random(7)
    options = {"activation": activation, "output": output, "loss": loss, "weight_decay": 0.03}
    model = untrained(X, y, hidden=(5, 7), **options)
    reference, point = Reference(model), model.parameters_
    value, gradient = model.loss_and_gradient(point, X, y, weight)
    assert value == pytest.approx(reference.loss(point, X, y, weight))
    expected = differences(lambda p: reference.loss(p, X, y, weight), point)
    np.testing.assert_allclose(gradient, expected, atol=1e-8)
    slopes = differences(lambda x: reference.predict([x])[0], X[2])
    np.testing.assert_allclose(model.jacobian(X)[2], slopes.T, atol=1e-8)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("unit", ["relu", "tanh"])
@pytest.mark.parametrize("shape", [*SHAPES, (3, 16, 13, 1), (9, 300, 41, 5), (33, 20, 6, 30)])
def test_jacobians_of_rows_and_of_blocks_follow_the_chain_rule(rng, shape, unit, dtype):
    X, y = task(rng, 70, shape[0], shape[-1], dtype)
    model = untrained(X, y, hidden=shape[1:-1], activation=unit)
    reference = Reference(model)
    chain = np.eye(shape[0])
    for w, sums, name in zip(model.weights_, reference.forward(X)[0], reference.units, strict=True):
        chain = UNITS[name][1](sums)[:, :, None] * (w @ chain)
    whole = model.jacobian(X)
    np.testing.assert_allclose(whole, chain, atol=tolerance(dtype) / 10)
    assert_same_bits(np.concatenate([model.jacobian(row[None]) for row in X]), whole)


def test_the_jacobian_is_in_the_callers_units(rng):
    X = rng.normal(size=(40, 3)) * [1, 100, 0.01] + [5, 0, -1]
    model = wr.MLPRegressor((9,), activation="tanh", max_epochs=3, random_state=0)
    model.fit(X, X[:, 0] * 1e3 + 7)
    slopes = differences(lambda x: model.predict([x])[0], X[0])
    np.testing.assert_allclose(model.jacobian(X)[0], slopes, rtol=1e-5)


@given(
    sizes=st.lists(st.integers(1, 40), min_size=2, max_size=4),
    rows=st.integers(1, 40),
    batch_size=st.sampled_from([1, 3, None]),
    dtype=st.sampled_from(PRECISIONS),
    order=st.sampled_from("CF"),
    bias=st.booleans(),
)
def test_any_shape_learns_as_numpy_does(sizes, rows, batch_size, dtype, order, bias):
    X, y = task(np.random.default_rng(rows), rows, sizes[0], sizes[-1], dtype)
    options = {"batch_size": batch_size, "bias": bias, "learning_rate": 0.3, "shuffle": False}
    model = untrained(X, y, hidden=sizes[1:-1], **options)
    expected = Reference(model).sgd(X, y, 2)
    model.partial_fit(np.asarray(X, order=order), np.asarray(y, order=order), epochs=2)
    np.testing.assert_allclose(model.parameters_, expected, atol=tolerance(dtype))


def test_all_error_signals_come_before_any_change():
    # With both weights zero, the hidden signal is zero unless the updated Z leaks into it.
    model = wr.MLP.from_weights([[[0.0]], [[0.0]]], bias=False, learning_rate=1.0)
    model.partial_fit([[1.0]], [[1.0]])
    assert [w.item() for w in model.weights_] == [0, 0.5 * 0.25 * 0.5]


def test_xor_without_biases_from_given_weights():
    model = wr.MLP.from_weights([[[8, 8], [1, 1]], [[50, -62]]])
    outputs = model.predict([[0, 0], [0, 1], [1, 0], [1, 1]])
    np.testing.assert_allclose(outputs[:, 0], [0.0025, 0.9906, 0.9906, 0.0099], atol=5e-5)


def test_scipy_can_minimise_the_loss(rng):
    optimize = pytest.importorskip("scipy.optimize")
    X = rng.uniform(-2, 2, (60, 1))
    y = np.sin(2 * X[:, 0])
    model = untrained(X, y, hidden=(8,), activation="tanh", output="linear")
    found = optimize.minimize(model.loss_and_gradient, model.parameters_, (X, y), jac=True)
    model.parameters_ = found.x
    assert model.score(X, y) > 0.9999


def test_each_layer_can_have_its_own_activation(rng):
    X, y = task(rng, 9, 4, 2)
    model = untrained(X, y, hidden=(6, 5, 3), activation=("relu", "scaled_tanh", "logistic"))
    np.testing.assert_allclose(model.predict(X), Reference(model).predict(X))


@pytest.mark.parametrize(
    ("weights", "biases", "complaint"),
    [
        ([np.ones((3, 2)), np.ones((1, 4))], None, r"weights.1 must have shape \(1, 3\)"),
        ([np.ones((3, 2))], [np.ones(2)], r"biases.0 must have shape \(3,\)"),
        ([[[1, np.nan]]], None, "row 0, column 1 is NaN"),
        (np.ones((3, 2)), None, "one .* array a layer"),
    ],
)
def test_weights_that_do_not_fit_are_refused(weights, biases, complaint):
    with pytest.raises(ValueError, match=complaint):
        wr.MLP.from_weights(weights, biases)

"""Saliences and the record of trials, against Rescorla and Wagner's rule written out."""

import pickle

import numpy as np
import pytest
import widrow as wr

from support import assert_same_bits


def subject(**options):
    return wr.LinearAssociator("widrow_hoff", shuffle=False, **options)


def rescorla_wagner(X, Y, rate, salience):
    history = [np.zeros((Y.shape[1], X.shape[1]))]
    for x, y in zip(X, Y, strict=True):
        history.append(history[-1] + rate * np.outer(y - history[-1] @ x, salience * x))
    return np.array(history)


@pytest.mark.parametrize("outputs", [1, 30])
@pytest.mark.parametrize("every", [1, 7])
@pytest.mark.parametrize("salient", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_every_trial_follows_the_rule(rng, outputs, every, salient, scale):
    X, Y = 1.0 * (rng.random((30, 6)) < 0.3), rng.random((30, outputs))
    salience = np.array([0, 0.2, 1, 2, 0.5, 1]) if salient else None
    model = subject(learning_rate=0.03, salience=salience, record_every=every, bias=True)
    model.set_params(scale=scale).partial_fit(X, Y, epochs=2)
    F = np.column_stack([(X - model.x_offset_) * model.x_factor_, np.ones(30)])
    alpha = np.append(salience, 1) if salient else 1
    expected = rescorla_wagner(np.tile(F, (2, 1)), np.tile(Y, (2, 1)), 0.03, alpha)[::every]
    responses = model.weight_history_ @ X.T + model.bias_history_[..., None]
    np.testing.assert_allclose(responses, expected @ F.T, atol=1e-12)


def test_overshadowing_shares_the_strength_by_salience():
    model = subject(salience=[0.3, 0.1]).fit([[1, 1]], [1])
    np.testing.assert_allclose(model.weights_, [[0.75, 0.25]], atol=1e-4)


def test_blocking():
    model = subject(learning_rate=0.3, record_every=1).partial_fit([[1, 0]], [1], epochs=30)
    trained = model.weights_
    history = model.partial_fit([[1, 1]], [1], epochs=30).weight_history_
    assert history.shape == (31, 1, 2)
    assert_same_bits(history[0], trained)
    assert history[-1, 0, 1] == pytest.approx(0.7**30 / 2)


def test_the_automatic_rate_allows_for_large_saliences(rng):
    X, w = rng.normal(size=(50, 3)), np.array([1.0, -2, 3])
    model = subject(salience=[4000, 1000, 2000]).fit(X, X @ w)
    np.testing.assert_allclose(model.weights_[0], w, atol=1e-3)


def test_cues_without_salience_learn_nothing():
    assert not subject(salience=[0, 0]).partial_fit([[1, 1]], [1]).weights_.any()


def test_the_record_keeps_only_epochs_that_count():
    model = subject(learning_rate=3, record_every=1)
    with pytest.raises(wr.DivergenceError):
        model.fit([[1], [1]], [1, 1])
    assert len(model.weight_history_) == 1 + 2 * model.report_.epochs
    assert_same_bits(model.weight_history_[-1], model.weights_)
    assert_same_bits(pickle.loads(pickle.dumps(model)).weight_history_, model.weight_history_)
    model.set_params(record_every=None, learning_rate=0.1).partial_fit([[1]], [1])
    assert not hasattr(model, "weight_history_")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"salience": [1, 1, 1]}, "salience has 3 values, but X has 2 columns"),
        ({"salience": [1, -1]}, "salience must be"),
        ({"record_every": 0}, "record_every must be"),
        ({"rule": "pinv", "salience": [1, 1]}, "need rule"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        subject().set_params(**options).fit([[1, 0]], [1])


def test_a_record_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="raise record_every"):
        subject(record_every=1).fit(np.ones((20_000, 500), "i1"), np.ones((20_000, 500), "i1"))

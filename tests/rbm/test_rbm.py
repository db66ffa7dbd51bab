"""The restricted Boltzmann machine, against plain NumPy, enumeration and scikit-learn."""

import itertools
import pickle

import numpy as np
import pytest
import widrow as wr
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.boltzmann import all_states, frequencies, keyed_words, stream
from support import PRECISIONS, assert_same_bits, assert_same_on_every_path, tolerance


def logistic(x):
    return 1 / (1 + np.exp(-x))


def parameters(visible, hidden, dtype=float, seed=0, size=1.0):
    rng = np.random.default_rng(seed)
    shapes = [(hidden, visible), visible, hidden]
    return [(size * rng.normal(size=shape)).astype(dtype) for shape in shapes]


def free_energy(v, W, b, c):
    return -v @ b - np.logaddexp(0, v @ W.T + c).sum(-1)


def pseudo_likelihood(v, W, b, c):
    flipped = np.where(np.eye(len(b), dtype=bool), 1 - v[:, None], v[:, None])
    return -np.logaddexp(0, free_energy(v, W, b, c)[:, None] - free_energy(flipped, W, b, c)).sum(1)


def drawn(net, words):
    index = np.arange(net.shape[1])
    keys = [(np.uint32(next(words)), np.uint32(next(words))) for _ in net]
    bits = np.array([keyed_words(a, b, index) for a, b in keys])
    return 1.0 * (((bits >> 1) + 0.5) / 2**31 < logistic(net))


def bars_and_stripes():
    rows = np.repeat(all_states(3, 0)[:, :, None], 3, axis=2)
    return np.unique(np.vstack([rows, rows.transpose(0, 2, 1)]).reshape(-1, 9), axis=0)


@pytest.mark.parametrize("density", [0.2, 0.9])
@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("persistent", [True, False])
def test_learning_is_that_of_a_plain_loop(persistent, steps, density):
    W, b, c = parameters(83, 71, size=0.1)
    X = np.random.default_rng(0).random((47, 83))
    X *= density > X
    options = {"learning_rate": 0.05, "batch_size": 19, "shuffle": False, "random_state": 5}
    rbm = wr.RBM.from_weights(W, b, c, persistent=persistent, n_steps=steps, **options)
    rbm.partial_fit(X, epochs=2)
    words = stream(5, 0)
    chains = None
    for data in [X[:19], X[19:38], X[38:]] * 2:
        m = len(data)
        h = drawn(data @ W.T + c, words) if chains is None else chains[:m]
        for step in range(steps):
            v = drawn(h @ W + b, words)
            if persistent or step < steps - 1:
                h = drawn(v @ W.T + c, words)
        if persistent:
            chains = h if chains is None else np.vstack([h, chains[m:]])
        positive, negative = logistic(data @ W.T + c), logistic(v @ W.T + c)
        W = W + 0.05 * (positive.T @ data - negative.T @ v) / 19
        b = b + 0.05 * (data - v).sum(0) / 19
        c = c + 0.05 * (positive - negative).sum(0) / 19
    for found, expected in [(rbm.weights_, W), (rbm.visible_bias_, b), (rbm.hidden_bias_, c)]:
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_automatic_rule_takes_centred_steps_and_averages_them():
    W, b, c = parameters(9, 5, size=0.5)
    X, words = bars_and_stripes(), stream(5, 0)
    rbm = wr.RBM.from_weights(
        W, b, c, batch_size=14, persistent=False, shuffle=False, random_state=5
    ).partial_fit(X, epochs=4)
    visible, hidden, mean = logistic(b), logistic(c), [W, b, c]
    for step in range(4):
        v = drawn(drawn(X @ W.T + c, words) @ W + b, words)
        positive, negative = logistic(X @ W.T + c), logistic(v @ W.T + c)
        visible = visible + (X - visible).sum(0) / 512
        hidden = hidden + (positive - hidden).sum(0) / 512
        change = (positive - hidden).T @ (X - visible) - (negative - hidden).T @ (v - visible)
        rate = 1 / (3 * (1 + step / 512)) / 14
        W = W + rate * change
        b = b + rate * ((X - v).sum(0) - hidden @ change)
        c = c + rate * ((positive - negative).sum(0) - change @ visible)
        mean = [
            old + 2 / (step + 2) * (new - old) for old, new in zip(mean, (W, b, c), strict=True)
        ]
    for found, expected in zip(
        (rbm.weights_, rbm.visible_bias_, rbm.hidden_bias_), mean, strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-10)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 90), st.integers(1, 150)),
    dtype=st.sampled_from(PRECISIONS),
    given_as=st.sampled_from(["?", "i1", "f4", "f8"]),
    order=st.sampled_from("CF"),
    density=st.floats(0, 1),
)
def test_any_shape_type_and_layout(shape, dtype, given_as, order, density):
    rows, visible, hidden = shape
    weights = parameters(visible, hidden, dtype, size=0.5)
    rbm, (W, b, c) = wr.RBM.from_weights(*weights), (a.astype(float) for a in weights)
    v = 1.0 * (np.random.default_rng(rows).random((rows, visible)) < density)
    X = v.astype(given_as, order=order)
    close = {"rtol": tolerance(dtype), "atol": tolerance(dtype)}
    h = rbm.transform(X)
    np.testing.assert_allclose(h, logistic(v @ W.T + c), **close)
    np.testing.assert_allclose(rbm.inverse_transform(h), logistic(h @ W + b), **close)
    np.testing.assert_allclose(rbm.free_energy(X), free_energy(v, W, b, c), **close)
    np.testing.assert_allclose(rbm.pseudo_likelihood(X), pseudo_likelihood(v, W, b, c), **close)
    assert_same_bits(rbm.transform(X[-1:])[0], h[-1])


@pytest.mark.parametrize(("visible", "hidden"), [(8201, 37), (37, 8201)])
def test_wide_layers_are_summed_in_parts(visible, hidden):
    W, b, c = parameters(visible, hidden, size=0.02)
    v = 1.0 * (np.random.default_rng(0).random((35, visible)) < 0.2)
    rbm = wr.RBM.from_weights(W, b, c)
    assert_same_bits(rbm.weights_, W)
    np.testing.assert_allclose(rbm.transform(v), logistic(v @ W.T + c), atol=1e-12)


@pytest.mark.parametrize(("visible", "hidden"), [(5, 3), (4, 9)])
def test_likelihood_and_samples_match_enumeration(visible, hidden):
    W, b, c = parameters(visible, hidden)
    v, h = all_states(visible, 0), all_states(hidden, 0)
    p = np.exp(v @ W.T @ h.T + (v @ b)[:, None] + h @ c).sum(1)
    rbm = wr.RBM.from_weights(W, b, c)
    np.testing.assert_allclose(rbm.log_likelihood(v), np.log(p / p.sum()), atol=1e-12)
    samples = rbm.sample(50_000, 30, random_state=0)
    np.testing.assert_allclose(frequencies(samples), p / p.sum(), atol=0.007)
    assert_same_bits(rbm.sample(3, 30, random_state=0, first_index=70), samples[70:73])
    after = rbm.sample(n_steps=1, initial_states=samples, random_state=1)
    np.testing.assert_allclose(frequencies(after), p / p.sum(), atol=0.007)
    assert rbm.score_samples(samples).mean() == pytest.approx(rbm.score(samples), rel=0.02)


@pytest.mark.parametrize("persistent", [True, False])
def test_defaults_learn_bars_and_stripes(persistent):
    X = bars_and_stripes()
    rbm = wr.RBM(16, persistent=persistent, random_state=0).fit(X)
    assert rbm.log_likelihood(X).mean() > -4  # at best -2.6; independent units give -6.2
    assert rbm.report_.errors[-1] < rbm.report_.errors[0] / 5


def test_digits_are_learned_as_well_as_by_scikit_learn():
    X = pytest.importorskip("sklearn.datasets").load_digits().data > 7
    theirs = pytest.importorskip("sklearn.neural_network").BernoulliRBM(32, random_state=0).fit(X)
    twin = wr.RBM.from_weights(
        theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_
    )
    np.testing.assert_allclose(twin.transform(X), theirs.transform(X), atol=1e-12)
    assert wr.RBM(32, max_epochs=10, random_state=0).fit(X).score(X) > twin.score(X)


def test_samples_have_the_classes_of_the_data_in_proportion():
    rng = np.random.default_rng(0)
    prototypes, shares = rng.random((4, 100)) < 0.3, [0.4, 0.3, 0.2, 0.1]
    X = prototypes[rng.choice(4, 3000, p=shares)] ^ (rng.random((3000, 100)) < 0.03)
    rbm = wr.RBM(32, random_state=0).fit(X)
    samples = pickle.loads(pickle.dumps(rbm)).sample(500)
    distances = (samples[:, None] != prototypes).sum(2)
    assert distances.min(1).mean() < 6
    np.testing.assert_allclose(np.bincount(distances.argmin(1)) / 500, shares, atol=0.08)
    assert_same_bits(rbm.sample(3, first_index=70), samples[70:73])


def test_chains_start_evenly_over_the_classes():
    rng = np.random.default_rng(0)
    prototypes = rng.random((4, 100)) < 0.3
    rbm = wr.RBM(32, max_epochs=4, random_state=0).fit(prototypes[rng.integers(0, 4, 3000)])
    runs = [rbm.sample(100, 1, random_state=seed) for seed in range(40)]
    classes = np.array([(run[:, None] != prototypes).sum(2).argmin(1) for run in runs])
    counts = (classes[:, :, None] == np.arange(4)).sum(1)
    assert counts.std(0).max() < 3  # independent draws give 4.3
    assert set(classes[:, 0]) == {0, 1, 2, 3}


@pytest.mark.parametrize("temperature", [1, 0.7, np.inf])
@pytest.mark.parametrize("dtype", PRECISIONS)
def test_the_partition_function_of_a_large_machine(dtype, temperature):
    """Three machines side by side are too large to enumerate, and their ln Z add up."""
    W, b, c = parameters(13, 9, dtype, size=0.7)
    h = all_states(9, 0)
    exact = np.logaddexp.reduce(
        -free_energy(h, W.T / temperature, c / temperature, b / temperature)
    )
    small = wr.RBM.from_weights(W, b, c).log_partition(temperature)
    assert (small.value, small.error) == (pytest.approx(exact, rel=1e-5), 0)
    large = wr.RBM.from_weights(np.kron(np.eye(3, dtype=dtype), W), np.tile(b, 3), np.tile(c, 3))
    found = [large.log_partition(temperature, seed, tol=0.1) for seed in range(12)]
    assert max(each.error for each in found) <= 0.1
    scores = [(each.value - 3 * exact) / (each.error + 1e-4) for each in found]
    assert np.sqrt(np.mean(np.square(scores))) < 1.6


def test_the_likelihood_of_a_large_machine():
    W, b, c = parameters(13, 9, size=0.5)
    large = wr.RBM.from_weights(np.kron(np.eye(3), W), np.tile(b, 3), np.tile(c, 3))
    v = all_states(13, 0)[::500]
    expected = 3 * wr.RBM.from_weights(W, b, c).log_likelihood(v)
    np.testing.assert_allclose(large.log_likelihood(np.tile(v, 3)), expected, atol=0.04)


def test_a_learned_machine_has_probabilities_that_add_up():
    """Its patterns' neighbours hold nearly all the weight."""
    prototypes = np.random.default_rng(0).random((3, 30)) < 0.5
    rbm = wr.RBM(26, random_state=0).fit(prototypes)
    flips = np.vstack([np.zeros(30), np.eye(30)]) > 0
    near = np.unique((prototypes[:, None, None] ^ flips[:, None] ^ flips).reshape(-1, 30), axis=0)
    assert np.exp(rbm.log_likelihood(near, tol=0.03)).sum() == pytest.approx(1, abs=0.1)


def test_many_hidden_units_do_not_saturate():
    rng = np.random.default_rng(0)
    X = (rng.random((10, 400)) < 0.4)[rng.integers(0, 10, 1500)].astype("f4")
    assert wr.RBM(300, max_epochs=1, random_state=0).fit(X).score(X[:9]) > -20


def test_both_codings_learn_alike():
    X = bars_and_stripes()
    binary, bipolar = (wr.RBM(5, max_epochs=9, random_state=0).fit(x) for x in (X, 2 * X - 1))
    h = binary.transform(X)
    assert_same_bits(bipolar.transform(2 * X - 1), h)
    assert_same_bits(bipolar.inverse_transform(h), 2 * binary.inverse_transform(h) - 1)
    assert_same_bits(bipolar.sample(4, 2), 2 * binary.sample(4, 2) - 1)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_training_goes_on_after_a_save(dtype):
    X = bars_and_stripes().astype(dtype)
    part = pickle.loads(pickle.dumps(wr.RBM(7, max_epochs=3, random_state=0).fit(X)))
    whole = wr.RBM(7, max_epochs=8, random_state=0).fit(X)
    assert whole.weights_.dtype == dtype
    assert_same_bits(part.partial_fit(X, epochs=5).weights_, whole.weights_)


def test_chains_keep_their_turns_across_a_save():
    X = bars_and_stripes()
    part = wr.RBM(7, batch_size=3, max_epochs=1901, random_state=0).fit(X)
    twin = pickle.loads(pickle.dumps(part))
    assert_same_bits(twin.partial_fit(X, epochs=5).weights_, part.partial_fit(X, epochs=5).weights_)


def learned_and_sampled():
    for dtype in PRECISIONS:
        X = (np.random.default_rng(0).random((301, 203)) < 0.3).astype(dtype)
        for batch in (7, 150):
            rbm = wr.RBM(131, batch_size=batch, max_epochs=1, random_state=0).fit(X)
            yield from (rbm.weights_, rbm.report_.errors, rbm.sample(35, 3))
            yield rbm.pseudo_likelihood(X[:3])
        yield wr.RBM.from_weights(*parameters(11, 67, dtype)).log_likelihood(X[:3, :11])
        yield (
            wr.RBM.from_weights(*parameters(25, 27, dtype, size=0.1))
            .log_partition(tol=1, random_state=0)
            .value
        )


def test_same_bits_on_every_path():
    assert_same_on_every_path(learned_and_sampled)


def test_refusals_leave_the_machine_as_it_was():
    X = bars_and_stripes()
    rbm = wr.RBM(4, max_epochs=1).fit(X)
    before = rbm.weights_
    for call, complaint in [
        (lambda: rbm.fit(X * 255), "range 0 to 1"),
        (lambda: rbm.fit(np.vstack([2 * X - 1, X])), "row 14, column 0 is 0"),
        (lambda: rbm.partial_fit(2 * X - 1), "coding"),
        (lambda: rbm.transform(2 * X - 1), "coding"),
        (lambda: rbm.partial_fit(X[:, 1:]), "expecting 9"),
        (lambda: rbm.sample(3, initial_states=X), "must have shape"),
        (lambda: rbm.log_partition(0), "temperature"),
        (lambda: rbm.log_partition(1e-300), "overflows"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            call()
    with pytest.raises(wr.DivergenceError):
        rbm.set_params(learning_rate=1e300).partial_fit(X)
    with pytest.raises(MemoryError, match="n_hidden"):
        wr.RBM(2 * 10**9).fit(np.eye(1000))
    assert_same_bits(rbm.weights_, before)


def test_a_stream_is_learned_alike_however_it_is_cut(rng):
    prototypes = rng.random((3, 10)) < 0.5
    X = prototypes[rng.integers(0, 3, 4000)] ^ (rng.random((4000, 10)) < 0.03)

    def likelihood(rows):
        machines = [wr.RBM(n_hidden=6, random_state=seed).partial_fit(X[:20]) for seed in range(8)]
        for rbm, part in itertools.product(machines, np.split(X[:3000], 3000 // rows)):
            rbm.partial_fit(part)
        return np.mean([rbm.log_likelihood(X[3000:]) for rbm in machines])

    whole = likelihood(3000)
    assert whole > -4
    assert min(likelihood(1), likelihood(5)) > whole - 0.2


def test_a_long_fit_ends_nearer_to_the_means_of_its_data():
    """The same epochs without the last touch give the same weights, and on average worse means."""
    rng = np.random.default_rng(30)
    X = (rng.random((5, 60)) < 0.4)[rng.integers(0, 5, 2000)] ^ (rng.random((2000, 60)) < 0.2)
    h = all_states(6, 0)

    def error(rbm):
        net = h @ rbm.weights_ + rbm.visible_bias_
        logs = h @ rbm.hidden_bias_ + np.logaddexp(0, net).sum(1)
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        return np.linalg.norm(shares @ (1 / (1 + np.exp(-net))) - X.mean(0))

    errors = []
    for seed in range(8):
        options = {"n_hidden": 6, "batch_size": 64, "random_state": seed}
        whole = wr.RBM(**options).fit(X)
        plain = wr.RBM(**options, max_epochs=whole.report_.epochs).fit(X)
        assert np.array_equal(whole.weights_, plain.weights_)
        errors.append((error(whole), error(plain)))
    touched, untouched = np.mean(errors, axis=0)
    assert touched < 0.75 * untouched

"""A fitted machine has the data's means and pair moments, by NumPy's enumeration or sampling."""

import pickle

import numpy as np
import pytest
import widrow as wr

from reference.boltzmann import all_states
from support import PRECISIONS, assert_same_bits, assert_same_on_every_path
from write_fixtures import BITS, fixture

Machine = wr.BoltzmannMachine


def spikes(units, rows=20_000, shared=0.55, rate=0.02, groups=1, seed=0):
    """A common input makes the neurons of each group fire together."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(rows, groups))[:, np.arange(units) % groups]
    drive = shared * common + np.sqrt(1 - shared**2) * rng.normal(size=(rows, units))
    return 1 * (drive > np.quantile(drive, 1 - rate))


def prototypes(units, rows=3000):
    rng = np.random.default_rng(0)
    chosen = (rng.random((4, units)) < 0.5)[rng.integers(0, 4, rows)]
    return 1 * (chosen ^ (rng.random((rows, units)) < 0.08))


def enumerated_moments(machine):
    """Of a 0/1 machine, from the joint table of its two halves."""
    W, thresholds = machine.weights_.astype(float), machine.thresholds_.astype(float)
    a, b = slice(len(W) // 2), slice(len(W) // 2, None)
    A, B = (all_states(len(W[half]), 0).astype(float) for half in (a, b))
    left, right = (((S @ W[h, h]) * S).sum(1) / 2 - S @ thresholds[h] for S, h in [(A, a), (B, b)])
    logs = A @ W[a, b] @ B.T + left[:, None] + right
    p = np.exp(logs - logs.max())
    across = A.T @ p @ B
    return np.block([[A.T * p.sum(1) @ A, across], [across.T, B.T * p.sum(0) @ B]]) / p.sum()


def gibbs(W, bias, chains, burn_in, sweeps):
    rng = np.random.default_rng(0)
    v = np.zeros((len(bias), chains))
    for sweep in range(burn_in + sweeps):
        for unit, noise in enumerate(rng.logistic(size=v.shape)):
            v[unit] = W[unit] @ v + bias[unit] > noise
        if sweep >= burn_in:
            yield v.T.copy()


def moment_error(moments, X):
    rows, units = X.shape
    counts = 1.0 * X.T @ X
    share = (counts + 0.5) / (rows + 1)
    squares = (moments[:units, :units] - counts / rows) ** 2 * rows / (share * (1 - share))
    return np.sqrt(max(np.diag(squares).mean(), squares[np.triu_indices(units, 1)].mean()))


DATA = {
    "bursts": spikes,
    "two groups": lambda units: spikes(units, shared=0.75, groups=2),
    "pairs that never meet": lambda units: spikes(units, 2000, 0, 0.01),
    "prototypes": prototypes,
}


@pytest.mark.parametrize("units", [14, 15, 22])
@pytest.mark.parametrize("name", DATA)
def test_moments_end_within_the_sampling_error(name, units):
    X = DATA[name](units)
    machine = Machine(random_state=0).fit(X)
    error = moment_error(enumerated_moments(machine), X)
    assert machine.report_.stop == "goal"
    assert error < 0.6
    assert machine.report_.residual == pytest.approx(error, abs=0.01 if units <= 20 else 0.35)


def test_a_valley_that_plain_chains_never_reach_is_weighed():
    """Alike neurons make the law of their number exact. A burst's barrier is 30 nats high."""
    rng, n, rows = np.random.default_rng(0), 80, 20_000
    k = np.arange(n + 1)
    ways = np.r_[0, np.cumsum(np.log((n - k[1:] + 1) / k[1:]))]
    coupling, threshold = 0.1, 4.02
    p = np.exp(ways + coupling * k * (k - 1) / 2 - threshold * k)
    p /= p.sum()
    assert 1e-3 < p[40:].sum() < 1e-2
    assert p.min() < 1e-12
    X = 1 * (rng.random((rows, n)).argsort(1) < rng.choice(k, rows, p=p)[:, None])
    for shift in (0, 0.02):
        q = p * np.exp(-shift * k) / (p @ np.exp(-shift * k))
        moments = np.where(np.eye(n), q @ k / n, q @ (k * (k - 1)) / (n * (n - 1)))
        W, thresholds = coupling * (1 - np.eye(n)), np.full(n, threshold + shift)
        machine = Machine.from_weights(W, thresholds, max_epochs=0, random_state=0)
        found = machine.partial_fit(X, epochs=None).report_.residual
        assert found == pytest.approx(moment_error(moments, X), rel=0.15, abs=0.5)
    assert Machine(random_state=0).fit(X).report_.residual < 1


def test_the_valleys_of_groups_are_weighed_each_and_together():
    """Independent groups of alike neurons have exact moments, and often burst at once."""
    rng, size, rows, coupling = np.random.default_rng(0), 80, 20_000, 0.1
    thresholds = [3.96, 3.97, 3.99, 4.02]
    k = np.arange(size + 1)
    ways = np.r_[0, np.cumsum(np.log((size - k[1:] + 1) / k[1:]))]
    laws = np.exp(ways + coupling * k * (k - 1) / 2 - np.outer(thresholds, k))
    laws /= laws.sum(1, keepdims=True)
    assert laws[:2, 40:].sum(1).prod() > 0.04
    X = np.hstack(
        [rng.random((rows, size)).argsort(1) < rng.choice(k, rows, p=p)[:, None] for p in laws]
    )
    means = np.repeat(laws @ k / size, size)
    within = np.kron(np.eye(4), np.ones((size, size))) - np.eye(4 * size)
    pairs = np.repeat(laws @ (k * (k - 1)) / (size * (size - 1)), size)
    moments = np.where(within, pairs, np.outer(means, means))
    np.fill_diagonal(moments, means)
    machine = Machine.from_weights(
        coupling * within, np.repeat(thresholds, size), max_epochs=0, random_state=0
    )
    found = machine.partial_fit(X, epochs=None).report_.residual
    assert found == pytest.approx(moment_error(moments, X), abs=0.6)


def test_a_fit_that_gives_up_returns_its_best_machine():
    X, seen = spikes(24, 2000), []
    machine = Machine(moment_tol=1e-6, n_chains=1, n_sweeps=1, random_state=0)
    machine.set_params(callback=lambda now: seen.append(now.model.weights_.copy()))
    with pytest.warns(wr.ConvergenceWarning):
        machine.fit(X)
    assert any(np.allclose(machine.weights_, earlier, atol=1e-5) for earlier in seen[:-2])
    assert machine.report_.residual == pytest.approx(
        moment_error(enumerated_moments(machine), X), abs=0.35
    )


@pytest.mark.parametrize(
    ("units", "rows", "shared", "groups"),
    [
        (80, 5000, 0.7, 4),
        (160, 10_000, 0.5, 4),
        (60, 1000, 0.45, 1),
        (400, 12_000, 0.5, 5),
    ],
)
def test_groups_that_burst_apart_are_all_weighed(units, rows, shared, groups):
    X = spikes(units, rows, shared, rate=0.03, groups=groups)
    machine = Machine(random_state=0).fit(X)
    assert machine.report_.stop == "goal"
    assert machine.report_.residual < 1
    drawn = machine.sample(5000, n_chains=16).states.reshape(-1, units)
    data, own = (S.reshape(len(S), -1, groups).sum(1).var(0).mean() for S in (X, drawn))
    assert own == pytest.approx(data, rel=0.25)


@pytest.mark.parametrize("shared", [0, 0.45])
def test_many_units_to_a_row(shared):
    """The load is that of 2000 units and 50,000 rows."""
    X = spikes(340, 8500, shared, rate=0.03)
    machine = Machine(random_state=0).fit(X)
    assert machine.report_.stop == "goal"
    assert machine.report_.residual < 1
    if shared == 0:
        runs = gibbs(machine.weights_, -machine.thresholds_, 1000, 5, 60)
        assert moment_error(sum(v.T @ v for v in runs) / 60_000, X) < 1


def test_a_network_of_neurons_is_recovered():
    rng, n = np.random.default_rng(0), 50
    W = np.triu(rng.normal(0, 1, (n, n)) * (rng.random((n, n)) < 0.15), 1)
    W += W.T
    X = np.vstack(list(gibbs(W, rng.normal(-2.5, 0.3, n), 2000, 20, 20))[::4])
    machine = Machine(random_state=0).fit(X)
    runs = gibbs(machine.weights_, -machine.thresholds_, 2000, 20, 100)
    assert moment_error(sum(v.T @ v for v in runs) / 200_000, X) < 0.8
    assert np.sqrt(np.mean((machine.weights_ - W) ** 2)) < 0.2


@pytest.mark.parametrize("penalty", [None, 30])
def test_the_penalty_balances_the_missing_events(penalty):
    X = np.tile(np.eye(6, dtype=int), (500, 1))[:, :5]
    machine = Machine(penalty=penalty, moment_tol=1e-5).fit(X)
    events = len(X) * enumerated_moments(machine) - X.T @ X
    np.testing.assert_allclose(events, -(penalty or 0.1) * machine.weights_, atol=1e-2)
    assert -12 < machine.weights_[0, 1] < 0


def test_the_gradient_rule_takes_a_penalty_too():
    X = prototypes(5, 200)
    plain = Machine(learning_rate=0.2, penalty=3).fit(X)
    np.testing.assert_allclose(plain.weights_, Machine(penalty=3).fit(X).weights_, atol=0.01)


@pytest.mark.parametrize("units", [6, 23])
def test_codings_and_constant_units(units):
    X = spikes(units, 1000, rate=0.1)
    X[:, 0], X[:, 1], X[:, 2] = 0, 1, X[:, 3]
    signs = Machine(random_state=0).fit(2 * X - 1)
    W = 4 * signs.weights_
    binary = Machine.from_weights(W, 2 * signs.thresholds_ + W.sum(1) / 2)
    assert moment_error(enumerated_moments(binary), X) < 0.6


def test_a_stream_ends_as_its_rows_do_together():
    X = spikes(12, 6000, rate=0.05)
    machine = Machine(random_state=0)
    for part in np.split(X, 60):
        machine.partial_fit(part)
    assert moment_error(enumerated_moments(machine), X) < 0.3


def test_a_miss_is_reported():
    X = spikes(22, shared=0.7)
    with pytest.warns(wr.ConvergenceWarning, match="standard errors.*max_epochs"):
        machine = Machine(max_epochs=1, random_state=0).fit(X)
    error = moment_error(enumerated_moments(machine), X)
    assert machine.report_.residual == pytest.approx(error, rel=0.4)
    assert machine.set_params(max_epochs=50).partial_fit(X, epochs=None).report_.residual < 1


def test_a_fit_that_cannot_converge_gives_up_and_warns():
    """Twelve sharp patterns make a glass, which the shortest chains cannot weigh."""
    rng = np.random.default_rng(0)
    chosen = (rng.random((12, 22)) < 0.5)[rng.integers(0, 12, 2000)]
    X = 1 * (chosen ^ (rng.random(chosen.shape) < 0.01))
    with pytest.warns(wr.ConvergenceWarning, match="standard errors.*n_sweeps"):
        machine = Machine(n_chains=1, n_sweeps=1, random_state=0).fit(X)
    assert machine.report_.stop == "plateau"
    assert machine.report_.epochs < 30
    assert min(machine.report_.residual, moment_error(enumerated_moments(machine), X)) > 1


@pytest.mark.parametrize("units", [8, 19])
def test_hidden_units_get_the_same_check(units):
    X = spikes(units, 1500, rate=0.03)
    with pytest.warns(wr.ConvergenceWarning, match="standard errors"):
        short = Machine(2, max_epochs=2, random_state=0).fit(X)
    error = moment_error(enumerated_moments(short), X)
    assert short.report_.residual == pytest.approx(error, rel=0.3)
    machine = Machine(2, n_sweeps=2, random_state=0).fit(X)
    assert moment_error(enumerated_moments(machine), X) < 1
    assert machine.report_.residual < 1


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("units", [9, 21])
def test_epochs_add_up_across_a_save(units, dtype):
    X = spikes(units, 500, rate=0.1).astype(dtype)
    whole = Machine(random_state=0).partial_fit(X, epochs=3)
    part = pickle.loads(pickle.dumps(Machine(random_state=0).partial_fit(X)))
    assert whole.weights_.dtype == dtype
    assert_same_bits(part.partial_fit(X, epochs=2).weights_, whole.weights_)


def test_a_machine_from_an_earlier_release_goes_on_by_the_gradient_rule():
    machine = wr.load(fixture("ising"))
    before = machine.weights_
    moved = pickle.loads(pickle.dumps(machine)).partial_fit(2 * BITS - 1).weights_ - before
    np.testing.assert_allclose(abs(moved[np.triu_indices(5, 1)]), 0.1, rtol=0.02)  # Adam's first


def fitted_weights():
    X = 1 * (prototypes(37, 700) + np.random.default_rng(0).random((700, 37)) > 1.3)
    for units in (7, 37):
        machine = Machine(n_chains=1, random_state=0).partial_fit(X[:, :units], epochs=2)
        yield from (machine.weights_, machine.thresholds_, machine.report_.errors)


def test_same_bits_on_every_path():
    assert_same_on_every_path(fitted_weights)

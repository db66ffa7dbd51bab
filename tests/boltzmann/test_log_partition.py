"""ln Z and log-likelihoods, against enumeration, transfer matrices and Kaufman's lattice."""

import numpy as np
import pytest
import scipy.linalg
import widrow as wr
from scipy.special import gammaln, logsumexp

from reference.boltzmann import (
    CRITICAL,
    all_states,
    energies,
    kaufman,
    lattice,
    off_value,
    random_machine,
)
from support import assert_same_bits, assert_same_on_every_path

Machine = wr.BoltzmannMachine


def enumerated(machine, temperature=1.0):
    states = all_states(len(machine.thresholds_), off_value(machine))
    return logsumexp(-energies(machine, states) / temperature)


def side_by_side(*machines, **options):
    """One machine of these independent parts."""
    W = scipy.linalg.block_diag(*(machine.weights_ for machine in machines))
    thresholds = np.concatenate([machine.thresholds_ for machine in machines])
    if machines[0].coding_ == "binary":
        return Machine.from_weights(W, thresholds, **options)
    return Machine.from_ising(thresholds, -W, "once", **options)


def assert_within_error(found, exact, most):
    assert 0 < found.error <= most
    assert abs(found.value - exact) < 3.5 * found.error


@pytest.mark.parametrize("temperature", [0.01, 1, 7, np.inf])
@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize(("units", "density"), [(1, 1), (2, 1), (11, 0.1), (12, 1)])
def test_a_small_machine_is_exact(units, density, form, temperature):
    machine = random_machine(units, density=density, form=form)
    found = machine.log_partition(temperature)
    assert found.error == 0
    assert found.value == pytest.approx(enumerated(machine, temperature), rel=1e-12)


def test_kaufmans_formula_is_that_of_enumeration():
    for temperature in (1, CRITICAL, 4):
        exact = enumerated(Machine.from_ising(None, lattice(4)), temperature)
        assert kaufman(4, temperature) == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("temperature", [1e-6, 0.5, 2])
@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_larger_machines_match_the_enumeration_of_their_parts(form, temperature):
    parts = [random_machine(10, form=form, seed=seed) for seed in range(3)]
    found = side_by_side(*parts).log_partition(temperature, 0, tol=0.05)
    assert_within_error(found, sum(enumerated(part, temperature) for part in parts), 0.05)


def test_the_error_is_the_scatter_of_the_values_on_a_random_chain():
    J = np.random.default_rng(0).normal(size=59)
    machine, exact = Machine.from_ising(None, np.diag(J, 1)), np.log(2 * np.cosh(J)).sum()
    found = [machine.log_partition(1, seed, tol=0.1) for seed in range(100)]
    scores = np.array([(each.value - exact - np.log(2)) / each.error for each in found])
    assert abs(scores.mean()) < 0.35
    assert 0.8 < scores.std() < 1.25


@pytest.mark.parametrize("temperature", [1, CRITICAL, 4])
def test_kaufmans_lattice(temperature):
    found = Machine.from_ising(None, lattice(16)).log_partition(temperature, 0)
    assert_within_error(found, kaufman(16, temperature), 0.04)


def test_a_valley_that_is_the_wrong_one_only_when_cold():
    # A strongly coupled core orders first, along its own field. The opposite field of the rim that
    # hangs from it is greater, but tells only later.
    core, rim = 20, 60
    J = np.zeros((core + rim,) * 2)
    J[:core, :core], J[:core, core:] = -2, -1.5 / core
    h = np.r_[np.full(core, -1.0), np.full(rim, 0.6)]
    up = np.arange(core + 1)
    m = 2 * up - core
    ways = gammaln(core + 1) - gammaln(up + 1) - gammaln(core - up + 1)
    exact = logsumexp(ways + m**2 - core + m + rim * np.log(2 * np.cosh(1.5 * m / core - 0.6)))
    assert_within_error(
        Machine.from_ising(h, np.triu(J, 1)).log_partition(1, 0, tol=0.15), exact, 0.15
    )


def estimates():
    for units, numbers in [(70, "signs"), (28, "real")]:
        found = random_machine(units, numbers, 6 / units).log_partition(4, 3, tol=0.5)
        yield np.array([found.value, found.error])


def test_same_bits_on_every_path():
    assert_same_on_every_path(estimates)


@pytest.mark.parametrize("hidden", [0, 5, 20])
@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_log_likelihood_beyond_enumeration(form, hidden):
    # The hidden units are the last ones of two parts, whose likelihoods can be enumerated.
    parts = [random_machine(14, density=0.5, form=form, seed=seed) for seed in (1, 2)]
    shown = [14 - hidden // 2, 14 - (hidden + 1) // 2]
    order = np.argsort(np.r_[np.arange(14) >= shown[0], np.arange(14) >= shown[1]], stable=True)
    both = side_by_side(*parts)
    W, thresholds = both.weights_[np.ix_(order, order)], both.thresholds_[order]
    machine = (
        Machine.from_weights(W, thresholds, n_hidden=hidden)
        if form == "qubo"
        else Machine.from_ising(thresholds, -W, "once", n_hidden=hidden)
    )
    X = np.random.default_rng(0).choice([off_value(machine), 1], (6, 28 - hidden))
    exact = sum(
        side_by_side(part, n_hidden=14 - x.shape[1]).log_likelihood(x)
        for part, x in zip(parts, np.split(X, shown[:1], axis=1), strict=True)
    )
    found = machine.log_likelihood(X, tol=0.03)
    np.testing.assert_allclose(found, exact, atol=0.1)
    assert_same_bits(machine.log_likelihood(X[3], tol=0.03), found[3])


def test_log_likelihood_divides_by_log_partition():
    machine, X = random_machine(30, density=0.1), np.ones((2, 30))
    expected = -machine.energy(X) - machine.log_partition(random_state=4).value
    assert_same_bits(machine.log_likelihood(X, random_state=4), expected)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"temperature": 0}, "above 0"),
        ({"temperature": np.nan}, "temperature"),
        ({"temperature": 1e-308}, "overflows"),
        ({"tol": 0}, "tol"),
    ],
)
@pytest.mark.parametrize("units", [9, 40])
def test_bad_arguments(units, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        random_machine(units).log_partition(**arguments)

"""Swendsen and Wang's update, against enumeration, a plain loop and exact lattices."""

import itertools

import numpy as np
import pytest
import scipy.sparse
import widrow as wr
from scipy.sparse.csgraph import connected_components

from reference.boltzmann import (
    CRITICAL,
    all_states,
    distribution,
    frequencies,
    kaufman,
    keyed_words,
    lattice,
    off_value,
    random_machine,
    stream,
)
from support import assert_same_bits, assert_same_on_every_path

Machine = wr.BoltzmannMachine
CLUSTER = {"update": "cluster", "random_state": 0}


@pytest.mark.parametrize("fields", [False, True])
@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize("numbers", ["signs", "wide", "real"])
def test_five_units_match_enumeration(numbers, form, fields):
    machine = random_machine(5, numbers, form=form, fields=fields)
    run = machine.sample(10_000, 2, 20, **CLUSTER)
    assert run.update == "cluster"
    np.testing.assert_allclose(frequencies(run.states), distribution(machine, 2), atol=0.007)


@pytest.mark.parametrize("fields", [False, True])
@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_each_chain_samples_given_its_own_clamped_units(form, fields):
    machine = random_machine(5, form=form, fields=fields)
    off = off_value(machine)
    start = np.array([[1, off, 1, 1, 1], [1, 1, 1, off, off], [1, 1, 1, 1, 1]])
    known = np.array([[1, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 0, 0, 0, 0]], bool)
    run = machine.sample(100_000, 2, initial_states=start, known=known, **CLUSTER)
    for states, values, mask in zip(run.states, start, known, strict=True):
        p = distribution(machine, 2) * (all_states(5, off) == values)[:, mask].all(1)
        np.testing.assert_allclose(frequencies(states), p / p.sum(), atol=0.009)


def test_every_rung_of_a_ladder_matches_enumeration():
    machine, ladder = random_machine(6), [0.9, 2, 5, np.inf]
    run = machine.temper(20_000, ladder, 5, **CLUSTER)
    for rung, temperature in enumerate(ladder):
        found = frequencies(run.states[:, rung])
        np.testing.assert_allclose(found, distribution(machine, temperature), atol=0.012)


def slots_of(i, j, n):
    """The manual's number for each pair i < j, which come by rows."""
    slots, first = np.full(len(i), -1), 0
    for offset in range(1, n):
        length = -(-(n - offset) // 64) * 64
        if 4 * (on := j - i == offset).sum() >= length:
            slots[on], first = first + i[on], first + length
    slots[slots < 0] = first + np.arange((slots < 0).sum())
    return slots


def cluster_by_cluster(J, temperature, seed):
    """Yields the states of a machine without fields, after each sweep."""
    n, words = len(J), stream(seed, 0)
    i, j = np.nonzero(J)
    slots, units = slots_of(i, j, n), np.arange(n)
    chances = np.floor(2**32 * (1 - np.exp(-2 * np.abs(J[i, j]) / temperature)))

    def drawn(count):
        return np.array(list(itertools.islice(words, count)), "u4")

    state = np.where(drawn(-(-n // 32))[units // 32] >> units % 32 & 1, 1, -1)
    while True:
        bonded = (J[i, j] * state[i] * state[j] < 0) & (keyed_words(*drawn(2), slots) < chances)
        graph = scipy.sparse.coo_array((np.ones(bonded.sum()), (i[bonded], j[bonded])), (n, n))
        labels = connected_components(graph, directed=False)[1]
        first = np.unique(labels, return_index=True)[1][labels]
        coins = keyed_words(*drawn(2), first // 4) >> (first % 4 * 8 + 7).astype("u8") & 1
        state = np.where(coins, -state, state)
        yield state


def graphs():
    rng = np.random.default_rng(0)
    for couplings in (-1.0, rng.normal(size=578), -1.0 * (rng.random(578) < 0.7)):
        square = lattice(17, couplings).toarray()
        yield np.triu(square + square.T)
    yield -np.eye(129, k=1)
    yield -np.eye(200, k=3)
    yield -np.eye(192, k=1) - np.eye(192, k=2)
    yield -np.eye(300, k=1) - np.eye(300, k=65) + np.eye(300, k=128)
    for units, density in [(150, 0.02), (90, 1)]:
        J = rng.integers(-3, 4, (units, units)) * (rng.random((units, units)) < density)
        yield np.triu(J / (64 if density == 1 else 1), 1)


@pytest.mark.parametrize("J", list(graphs()))
@pytest.mark.parametrize("temperature", [0.7, 2.3])
def test_every_flip_is_that_of_a_plain_loop(J, temperature):
    machine = Machine.from_ising(None, J)
    run = machine.sample(12, temperature, burn_in=0, **CLUSTER)
    expected = list(itertools.islice(cluster_by_cluster(J, temperature, 0), 12))
    np.testing.assert_array_equal(run.states[0], expected)
    assert_same_bits(run.energies, machine.energy(run.states))
    assert_same_bits(run.magnetizations, run.states.mean(2))


def cluster_runs():
    for J, h in zip(graphs(), itertools.cycle([0, 0.25])):
        for machine in (Machine.from_ising(np.full(len(J), h), J), Machine.from_qubo(J)):
            run = machine.sample(9, 2, 3, burn_in=2, **CLUSTER)
            assert_same_bits(run.energies, machine.energy(run.states))
            yield from (run.states, run.ess, run.rhat)


def test_same_bits_on_every_path():
    assert_same_on_every_path(cluster_runs)


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_critical_energy_is_kaufmans(sign):
    machine = Machine.from_ising(None, sign * lattice(16))
    run = machine.sample(20_000, CRITICAL, 8, keep_states=False, random_state=0)
    beta = 1 / CRITICAL
    exact = (kaufman(16, 1 / (beta - 1e-4)) - kaufman(16, 1 / (beta + 1e-4))) / 2e-4
    assert run.update == "cluster"
    assert run.ess[0] > 20_000
    assert abs(run.energies.mean() - exact) < 3.5 * run.energies.std() / run.ess[0] ** 0.5


def test_a_chain_in_a_field_has_its_exact_magnetisation():
    ring = Machine.from_ising(np.full(300, -0.05), -np.roll(np.eye(300), 1, axis=1))
    run = ring.sample(4000, 0.8, 4, keep_states=False, **CLUSTER)
    pull = np.sinh(0.05 / 0.8)
    assert run.magnetizations.mean() == pytest.approx(
        pull / np.hypot(pull, np.exp(-2.5)), abs=0.006
    )

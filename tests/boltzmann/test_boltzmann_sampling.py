"""Gibbs sampling and parallel tempering, against enumeration and Onsager."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import widrow as wr

from reference.boltzmann import (
    all_states,
    distribution,
    frequencies,
    lattice,
    random_machine,
    sweep_by_sweep,
)
from support import assert_same_bits

Machine = wr.BoltzmannMachine
SERIES = ("states", "energies", "magnetizations", "overlaps")


@pytest.mark.parametrize(("diagonal", "both_on"), [(0, 0.475367), (1, 0.632273)])
def test_two_units_follow_the_corrected_energy(diagonal, both_on):
    machine = Machine.from_weights([[diagonal, 1], [1, diagonal]])
    states = machine.sample(20_000, n_chains=32, random_state=0).states
    assert frequencies(states)[3] == pytest.approx(both_on, abs=0.003)


@pytest.mark.parametrize("chains", [1, 40])
@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize("numbers", ["signs", "wide", "huge", "real"])
def test_five_units_match_enumeration(numbers, form, chains):
    machine = random_machine(5, numbers, form=form)
    states = machine.sample(400_000 // chains, 2, chains, random_state=0).states
    np.testing.assert_allclose(frequencies(states), distribution(machine, 2), atol=0.006)


def test_clamped_chains_sample_the_conditional_distribution():
    machine = random_machine(5)
    start, known = [1, -1, 1, 1, 1], [1, 1, 0, 0, 0]
    states = machine.sample(10_000, 2, 20, initial_states=start, known=known, random_state=0).states
    p = distribution(machine, 2) * (all_states(5, -1)[:, :2] == start[:2]).all(1)
    np.testing.assert_allclose(frequencies(states), p / p.sum(), atol=0.006)


def test_onsager():
    run = Machine.from_ising(None, lattice(32)).sample(
        3000, [2] * 16 + [3] * 16, initial_states=np.ones(1024), keep_states=False, random_state=0
    )
    assert run.states is None
    np.testing.assert_allclose(
        run.energies.reshape(2, -1).mean(1) / 1024, [-1.7456, -0.8173], atol=0.002
    )
    assert run.magnetizations[:16].mean() == pytest.approx(0.9113, abs=0.002)


def test_free_units_are_independent_coins():
    machine = Machine.from_ising(None, np.zeros((64, 64)))
    states = machine.sample(100_000, burn_in=0, random_state=0).states[0].astype("f4")
    both = np.hstack([states[1:], states[:-1]])
    scores = (both.T @ both.copy() / np.sqrt(len(both)))[np.triu_indices(128, 1)]
    assert np.abs(scores).max() < 5
    assert scores.std() == pytest.approx(1, abs=0.04)


def test_the_limits_of_temperature():
    machine = random_machine(4)
    hot = machine.sample(100_000, 1e300, random_state=0)
    np.testing.assert_allclose(frequencies(hot.states), 1 / 16, atol=0.004)
    assert (np.diff(machine.sample(9, 0, 40, burn_in=0).energies) <= 0).all()
    ties = Machine.from_qubo([[0]]).sample(10_000, 0, random_state=0)
    assert ties.states.mean() == pytest.approx(0.5, abs=0.02)


def test_sweeps_are_counted_exactly():
    machine = Machine.from_ising(None, lattice(9))
    loop = list(
        sweep_by_sweep(machine.weights_, machine.thresholds_, -1, 35, [2.3] * 19, "gibbs", 6)
    )
    run = machine.sample(5, 2.3, 35, burn_in=4, thin=3, update="gibbs", random_state=6)
    np.testing.assert_array_equal(run.states, np.stack(loop[7::3], axis=1))
    np.testing.assert_array_equal(run.final_states, loop[-1])


@pytest.mark.parametrize("chains", [1, 7, 33])
@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize("numbers", ["small", "wide", "real"])
def test_observables_are_those_of_the_states(numbers, form, chains):
    machine = random_machine(301, numbers, 0.02, form)
    arguments = {"temperature": np.linspace(1, 2, chains), "burn_in": 2, "random_state": 0}
    run = machine.sample(6, **arguments)
    assert_same_bits(run.energies, machine.energy(run.states))
    assert_same_bits(run.magnetizations, run.states.mean(2))
    light = machine.sample(6, keep_states=False, overlaps=True, **arguments)
    assert_same_bits(light.energies, run.energies)
    assert_same_bits(light.overlaps, machine.sample(6, overlaps=True, **arguments).overlaps)


@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_overlaps_match_enumeration(form):
    machine = random_machine(5, form=form)
    signs, p = all_states(5, -1), distribution(machine, 1.5)
    run = machine.sample(10_000, 1.5, 16, keep_states=False, overlaps=True, random_state=0)
    for power in (1, 2):
        exact = p @ (signs @ signs.T / 5) ** power @ p
        assert (run.overlaps**power).mean() == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("chains", [1, 11])
@pytest.mark.parametrize("numbers", ["signs", "real"])
def test_every_rung_of_a_ladder_matches_enumeration(numbers, chains):
    machine, ladder = random_machine(6, numbers), [0.4, 0.9, 2, 5]
    run = machine.temper(200_000 // chains, ladder, chains, random_state=0)
    for rung, temperature in enumerate(ladder):
        found = frequencies(run.states[:, rung])
        np.testing.assert_allclose(found, distribution(machine, temperature), atol=0.012)
    assert_same_bits(run.energies, machine.energy(run.states))
    E, p = machine.energy(all_states(6, -1)), [distribution(machine, t) for t in ladder]
    chances = np.minimum(1, np.exp((1 / 0.9 - 1 / 2) * (E[:, None] - E)))
    assert run.swap_rates[:, 1].mean() == pytest.approx(p[1] @ chances @ p[2], abs=0.01)


def test_tempering_crosses_a_barrier_that_stops_a_plain_chain():
    machine, up = Machine.from_ising(None, lattice(8)), np.ones(64)
    assert machine.sample(5000, 1.0, initial_states=up, random_state=0).magnetizations.min() > 0.5
    run = machine.temper(5000, np.geomspace(1, 3.5, 8), 4, initial_states=up, random_state=0)
    assert abs(run.magnetizations[:, 0].mean()) < 0.15
    assert np.abs(run.magnetizations[:, 0]).mean() > 0.99


@pytest.mark.parametrize("operation", ["sample", "temper"])
@pytest.mark.parametrize("numbers", ["signs", "real"])
def test_resumed_and_split_chains_equal_unbroken_ones(numbers, operation):
    run = getattr(random_machine(70, numbers, 0.1), operation)
    temperature = np.linspace(1, 2, 35 if operation == "sample" else 3)
    arguments = {"burn_in": 3, "thin": 2, "overlaps": True, "random_state": 1}
    start = {"initial_states": np.ones(70), "known": np.arange(70) < 9}
    whole = run(9, temperature, 35, **arguments, **start)
    with ThreadPoolExecutor(2) as pool:
        first = run(4, temperature, 35, **arguments, **start, executor=pool)
        rests = [
            run(5, resume=first),
            run(5, temperature, 35, **arguments, resume=first, executor=pool),
        ]
    axis = whole.energies.ndim - 1
    for rest in rests:
        assert_same_bits(rest.checkpoint, whole.checkpoint)
        for name in SERIES:
            joined = np.concatenate([getattr(first, name), getattr(rest, name)], axis)
            assert_same_bits(joined, getattr(whole, name))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda m, _: m.sample(-1), "n_samples"),
        (lambda m, _: m.sample(1, -1), "temperature"),
        (lambda m, _: m.sample(1, np.nan), "temperature"),
        (lambda m, _: m.sample(1, []), "empty"),
        (lambda m, _: m.sample(1, thin=0), "thin"),
        (lambda m, _: m.sample(1, [1, 2], 3), "one a chain"),
        (lambda m, _: m.temper(1), "two or more"),
        (lambda m, _: m.temper(1, [1, 3, 2]), "order"),
        (lambda m, _: m.temper(1, [0, 1]), "above 0"),
        (lambda m, run: m.sample(1, 2, resume=run), "leave the temperature out"),
        (lambda m, run: m.sample(1, n_chains=2, resume=run), "leave n_chains out"),
        (lambda m, run: m.temper(1, resume=run), "came from sample"),
        (lambda _, run: random_machine(4).sample(1, resume=run), "have 3 units"),
        (lambda m, _: m.energy([0, 1, 1]), "coding"),
        (lambda m, _: m.energy([1, 1]), "expecting 3"),
    ],
)
def test_bad_sampling(call, complaint):
    machine = random_machine(3)
    with pytest.raises(ValueError, match=complaint):
        call(machine, machine.sample(1))


def test_a_damaged_checkpoint_is_refused():
    machine = random_machine(3)
    run = machine.sample(1)
    run.checkpoint[0, -1] = 7
    with pytest.raises(ValueError, match="damaged"):
        machine.sample(1, resume=run)

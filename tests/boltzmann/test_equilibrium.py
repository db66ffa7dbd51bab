"""What sample and temper choose by themselves, and the diagnostics that they report."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import widrow as wr

from reference import diagnostics
from reference.boltzmann import (
    CRITICAL,
    all_states,
    distribution,
    frequencies,
    lattice,
    random_machine,
)
from support import TESTS, assert_same_bits, run_python

Machine = wr.BoltzmannMachine
LIGHT = {"keep_states": False, "random_state": 0}


def ferromagnet(side, field=0.0):
    return Machine.from_ising(np.full(side**2, field), lattice(side))


def glass(side):
    return Machine.from_ising(
        None, lattice(side, np.random.default_rng(0).normal(size=2 * side**2))
    )


@pytest.mark.parametrize("update", ["auto", "cluster"])
def test_a_large_ferromagnet_has_onsagers_magnetisation(update):
    run = ferromagnet(128).sample(50, 2, 4, update=update, **LIGHT)
    np.testing.assert_allclose(np.abs(run.magnetizations).mean(1), 0.9113, atol=0.008)
    assert run.equilibrated.all()


def test_the_binder_cumulant_at_the_critical_point():
    m = ferromagnet(64).sample(2000, CRITICAL, 8, **LIGHT).magnetizations
    assert 1 - (m**4).mean() / 3 / (m**2).mean() ** 2 == pytest.approx(0.6107, abs=0.008)


def test_the_binder_example():
    example = TESTS.parent / "examples" / "binder_crossing.py"
    printed = run_python(
        "import runpy, sys; sys.argv += ['--sides', '8', '24']\n"
        f"runpy.run_path({str(example)!r}, run_name='__main__')"
    )
    found, error = map(float, re.search(r"T = (\S+) \+- (\S+)\. ", printed).groups())
    assert error < 0.01
    assert found == pytest.approx(CRITICAL, abs=0.025)


def test_single_flips_get_the_sweeps_that_they_need():
    machine = ferromagnet(32)
    easy, hard = (machine.sample(1, T, 64, update="gibbs", **LIGHT) for T in (4, 1.8))
    assert (easy.burn_in, easy.update, hard.update) == (1000, "gibbs", "gibbs")
    assert hard.burn_in > 2000
    assert np.abs(hard.magnetizations).min() > 0.7


def test_a_weak_field_turns_every_chain_its_way():
    run = ferromagnet(32, 0.01).sample(1, 1.5, 32, initial_states=np.ones(1024), **LIGHT)
    assert run.magnetizations.max() < -0.9


def test_an_aligned_start_keeps_its_phase_deep_in_the_order():
    run = ferromagnet(32).sample(100, 1.8, 4, initial_states=-np.ones(1024), **LIGHT)
    assert run.update == "gibbs"
    assert run.magnetizations.max() < -0.8


def test_chains_cross_a_barrier_despite_a_few_frustrated_loops():
    J = np.triu(np.where(np.random.default_rng(0).random((14, 14)) < 0.05, 0.1, -0.5), 1)
    machine = Machine.from_ising(np.full(14, -0.03), J)
    run = machine.sample(2000, 1, 8, **LIGHT)
    exact = distribution(machine) @ all_states(14, -1).mean(1)
    assert run.magnetizations.mean() == pytest.approx(exact, abs=0.03)


def test_clusters_serve_a_frustrated_ring_where_single_flips_give_up():
    n, t = 1000, np.tanh(1 / 0.3)
    J = -np.roll(np.eye(n), 1, axis=1)
    J[0, 1] = 1
    run = Machine.from_ising(None, J).sample(2000, 0.3, 4, **LIGHT)
    assert run.update == "cluster"
    assert run.energies.mean() == pytest.approx(-n * (t - t ** (n - 1)) / (1 - t**n), abs=0.3)


def test_a_glass_warns_and_a_ladder_mends_it():
    machine = glass(6)
    with pytest.warns(wr.ConvergenceWarning, match="temperature 0.2, .* Use temper") as caught:
        run = machine.sample(9, [0.2, 3], **LIGHT)
    assert caught[0].filename == __file__
    assert run.equilibrated.tolist() == [False, True]
    assert machine.sample(9, 0.2, burn_in=50, **LIGHT).equilibrated is None
    ladder = machine.temper(3000, None, 4, temperature_range=(0.2, 3), **LIGHT)
    assert ladder.equilibrated.all()
    assert ladder.rhat.max() < 1.05
    assert ladder.energies.min() == pytest.approx(
        machine.solve(max_rounds=20, random_state=0).energy
    )


def test_a_ladder_that_is_too_cold_warns():
    with pytest.warns(wr.ConvergenceWarning, match="reach higher"):
        glass(4).temper(9, [0.05, 0.1], **LIGHT)


@pytest.mark.parametrize("ends", [(0.8, np.inf), (6, 1.5), (1e6, 1e-3)])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_a_chosen_ladder_has_even_swap_rates(ends, scale):
    machine = Machine.from_ising(None, lattice(12, -scale))
    ends = tuple(scale * end for end in ends)
    run = machine.temper(2000, temperature_range=ends, **LIGHT)
    assert tuple(run.temperatures[[0, -1]]) == ends
    assert run.energies.shape == (1, len(run.temperatures), 2000)
    assert run.swap_rates.min() > 0.3
    assert np.median(run.swap_rates) < 0.65
    assert_same_bits(machine.temper(2000, run.temperatures, **LIGHT).energies, run.energies)
    more = machine.temper(5, temperature_range=ends, resume=run)
    assert_same_bits(more.temperatures, run.temperatures)


def test_infinity_is_a_temperature():
    machine = random_machine(4)
    run = machine.temper(50_000, [np.inf, 2, 1], random_state=0)
    np.testing.assert_allclose(frequencies(run.states[:, 0]), 1 / 16, atol=0.005)
    np.testing.assert_allclose(frequencies(run.states[:, 2]), distribution(machine), atol=0.01)
    hot = machine.sample(9, np.inf, burn_in=0, random_state=0)
    assert_same_bits(hot.states, machine.sample(9, 1e300, burn_in=0, random_state=0).states)
    assert machine.sample(1, resume=hot).temperatures.tolist() == [np.inf]


def test_a_machine_without_terms_needs_no_rungs():
    run = Machine.from_qubo(np.zeros((3, 3))).temper(4, temperature_range=(1, 9))
    assert run.temperatures.tolist() == [1, 9]


def test_a_chain_does_not_depend_on_its_neighbours():
    machine, temperatures = ferromagnet(16), np.resize([1.5, 2.3, 9, 30], 20)
    start, known = np.ones((20, 256)), np.arange(256) < np.resize([0, 0, 16], (20, 1))
    known[1], start[1] = False, -1
    given = {"initial_states": start, "known": known, "random_state": 5}
    whole = machine.sample(8, temperatures, **given)
    assert set(whole.update) == {"gibbs", "cluster"}
    assert len(set(whole.burn_in)) > 1
    for k in (0, 1, 2, 5, 19):
        own = {"initial_states": start[k], "known": known[k], "random_state": 5, "first_index": k}
        assert_same_bits(machine.sample(8, temperatures[k], **own).states[0], whole.states[k])
        own |= {"burn_in": whole.burn_in[k], "update": str(whole.update[k])}
        assert_same_bits(machine.sample(8, temperatures[k], **own).states[0], whole.states[k])
    with ThreadPoolExecutor(2) as pool:
        split = machine.sample(8, temperatures, **given, executor=pool)
        rest = machine.sample(5, resume=machine.sample(3, temperatures, **given), executor=pool)
    for name in ("states", "ess", "rhat", "burn_in", "equilibrated", "checkpoint"):
        assert_same_bits(getattr(split, name), getattr(whole, name))
    assert_same_bits(rest.states, whole.states[:, 3:])


@pytest.mark.parametrize("update", ["auto", "gibbs", "cluster", "jump"])
def test_a_number_of_sweeps_is_obeyed(update):
    machine = ferromagnet(16)
    run = machine.sample(3, CRITICAL, burn_in=7, update=update, random_state=0)
    every = machine.sample(10, CRITICAL, burn_in=0, update=run.update, random_state=0)
    assert run.burn_in == 7
    assert_same_bits(run.states, every.states[:, 7:])


def diagnosed_runs():
    yield ferromagnet(8).sample(501, 2.5, 3, **LIGHT)
    yield random_machine(40).sample(900, 5, 2, **LIGHT)
    # Stuck chains, which are correlated at every lag.
    yield glass(8).sample(1500, 0.5, 4, burn_in=0, **LIGHT)
    for samples in range(4, 16):
        yield random_machine(40).sample(samples, 9, 5, **LIGHT)


@pytest.mark.parametrize("source", ["NumPy", "ArviZ"])
def test_ess_and_rhat_are_those_of_arviz(source):
    truth = (
        diagnostics if source == "NumPy" else pytest.importorskip("arviz_stats.base").array_stats
    )
    for run in diagnosed_runs():
        series = run.energies, run.magnetizations
        np.testing.assert_allclose(run.ess, [truth.ess(x) for x in series], rtol=1e-6)
        np.testing.assert_allclose(run.rhat, [truth.rhat(x) for x in series], rtol=1e-6)


def test_chains_are_compared_within_each_temperature():
    machine = random_machine(20)
    scan = machine.sample(99, [3, 9, 3], **LIGHT)
    ladder = machine.temper(99, [3, 4, 9], 2, **LIGHT)
    groups = [scan.energies[rows] for rows in ([0, 2], [1], [0, 2])]
    np.testing.assert_allclose(scan.ess[:, 0], [diagnostics.ess(x) for x in groups], rtol=1e-6)
    rungs = ladder.magnetizations.swapaxes(0, 1)
    np.testing.assert_allclose(ladder.rhat[:, 1], [diagnostics.rhat(x) for x in rungs], rtol=1e-6)


def test_chains_are_compared_within_each_clamping():
    start = {"initial_states": np.outer([1, -1, 1], np.ones(20)), "known": np.arange(20) < 9}
    run = random_machine(20).temper(99, [3, 9], **start, **LIGHT)
    expected = [
        [diagnostics.ess(run.energies[k, r]) for r in (0, 1)] for k in ([0, 2], [1], [0, 2])
    ]
    np.testing.assert_allclose(run.ess[..., 0], expected, rtol=1e-6)


def test_diagnostics_of_chains_that_do_not_move():
    machine, start = ferromagnet(4), np.outer([1, -1], np.ones(16))
    run = machine.sample(10, 0, initial_states=start, update="gibbs")
    assert (run.ess[0], *run.rhat) == (20, 1, np.inf)
    short = machine.sample(3, 9)
    assert (short.ess, short.rhat) == (None, None)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda m: m.sample(1, burn_in="long"), 'burn_in .*"auto"'),
        (lambda m: m.sample(1, burn_in=-1), "burn_in"),
        (lambda m: m.sample(1, update="wolff"), '"cluster"'),
        (lambda m: m.sample(1, -np.inf), "temperature"),
        (lambda m: m.sample(1, update="cluster", resume=m.sample(1, 9)), "leave update out"),
        (lambda m: m.temper(1, temperature_range=(1, 1)), "two different"),
        (lambda m: m.temper(1, temperature_range=(1, 2, 3)), "two different"),
        (lambda m: m.temper(1, temperature_range=(0, 2)), "above 0"),
        (lambda m: m.temper(1, temperature_range=(1e-320, 2)), "too close to 0"),
        (lambda m: m.temper(1, [1, 2], temperature_range=(1, 2)), "not both"),
        (lambda m: m.temper(1, temperature_range=(1, 3), resume=m.temper(1, [1, 2])), "leave"),
    ],
)
def test_bad_arguments(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call(random_machine(3))

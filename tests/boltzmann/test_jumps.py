"""Jumps between valleys, against enumeration and against machines that can be summed by groups."""

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import widrow as wr
from scipy.special import gammaln, logsumexp

from reference.boltzmann import all_states, distribution, frequencies, lattice, off_value
from support import assert_same_bits, assert_same_on_every_path

Machine = wr.BoltzmannMachine
JUMP = {"update": "jump", "random_state": 0}


def two_valleys(form, seed=0):
    """Seven unequal units, some inverted, with a barrier that single flips seldom cross."""
    rng = np.random.default_rng(seed)
    signs, strengths = rng.choice([-1, 1], 7), np.linspace(0.15, 1.4, 7)
    J = np.triu(rng.normal(0, 0.1, (7, 7)) - np.outer(signs * strengths, signs * strengths), 1)
    h = rng.normal(0, 0.3, 7)
    if form == "ising":
        return Machine.from_ising(h, J)
    return Machine.from_qubo(4 * J + np.diag(2 * h - 2 * (J + J.T).sum(1)))


def groups(sizes, within, between, threshold):
    """A machine of equal units, and ln of the weight of each list of its groups' counts."""
    group = np.repeat(range(len(sizes)), sizes)
    W = np.where(group[:, None] == group, within, between) * (1 - np.eye(len(group)))
    counts = np.array(list(itertools.product(*(range(size + 1) for size in sizes))))
    ways = gammaln(np.add(sizes, 1)) - gammaln(counts + 1) - gammaln(sizes - counts + 1)
    total, squares = counts.sum(1), (counts**2).sum(1)
    pairs = within * (squares - total) / 2 + between * (total**2 - squares) / 2
    machine = Machine.from_weights(W, np.full(len(W), threshold))
    return machine, counts, ways.sum(1) + pairs - threshold * total


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_seven_units_match_enumeration(form, seed):
    machine = two_valleys(form, seed)
    run = machine.sample(10_000, 1, 10, **JUMP)
    assert run.update == "jump"
    assert run.ess[1] > 20_000
    np.testing.assert_allclose(frequencies(run.states), distribution(machine), atol=0.006)
    assert_same_bits(run.energies, machine.energy(run.states))


@pytest.mark.parametrize("form", ["ising", "qubo"])
def test_each_chain_samples_given_its_own_clamped_units(form):
    machine = two_valleys(form)
    off = off_value(machine)
    start = np.array([[1] * 7, [off] * 7, [1] * 7])
    known = np.arange(7) < np.array([[2], [3], [0]])
    run = machine.sample(100_000, initial_states=start, known=known, **JUMP)
    for states, values, mask in zip(run.states, start, known, strict=True):
        p = distribution(machine) * (all_states(7, off) == values)[:, mask].all(1)
        np.testing.assert_allclose(frequencies(states), p / p.sum(), atol=0.007)


def test_every_rung_of_a_ladder_matches_enumeration():
    machine, ladder = two_valleys("qubo"), [0.5, 1, 2, np.inf]
    run = machine.temper(10_000, ladder, 5, **JUMP)
    for rung, temperature in enumerate(ladder):
        found = frequencies(run.states[:, rung])
        np.testing.assert_allclose(found, distribution(machine, temperature), atol=0.01)


def test_the_energy_never_rises_at_zero_temperature():
    run = two_valleys("ising").sample(20, 0, 50, burn_in=0, **JUMP)
    assert (np.diff(run.energies) <= 0).all()


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize(
    ("sizes", "within", "between", "threshold"),
    [((30, 30), 0.113, 0.11, 3.38), ((30, 30, 30), 0.22, -0.02, 3.37)],
    ids=["together", "apart"],
)
def test_rare_bursts_get_their_weight_by_default(sizes, within, between, threshold, inverted):
    machine, counts, logs = groups(sizes, within, between, threshold)
    n = sum(sizes)
    # One weak inhibition frustrates some loops, and changes no weight by a thousandth.
    W = np.pad(machine.weights_, (0, 1))
    W[-1, :2] = W[:2, -1] = 1e-4, -1e-4
    signs = np.resize([1, -1 if inverted else 1], n + 1)
    thresholds = signs * (np.append(machine.thresholds_, 0) - W @ (signs < 0))
    machine = Machine.from_weights(W * np.outer(signs, signs), thresholds)

    run = machine.sample(4000, n_chains=16, random_state=0)
    active = (run.states ^ (signs < 0))[..., :n].reshape(-1, len(sizes), 30).sum(2)
    exact = np.exp(logs - logsumexp(logs)) @ (counts > 15)
    assert run.update == "jump"
    assert (exact < 0.02).all()
    np.testing.assert_allclose((active > 15).mean(0), exact, rtol=0.25)


def test_ln_z_counts_each_group_that_can_burst():
    machine, _, logs = groups((30, 30, 30), 0.22, -0.02, 3.2)
    found = machine.log_partition(random_state=0)
    assert abs(found.value - logsumexp(logs)) < 4 * found.error < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_machine_fitted_to_bursty_spikes_gives_back_their_correlations(seed):
    rng = np.random.default_rng(seed)
    drive = 0.45 * rng.normal(size=(20_000, 1)) + 0.89 * rng.normal(size=(20_000, 40))
    spikes = drive > rng.normal(1.9, 0.15 * seed, 40)
    run = Machine(random_state=0).fit(spikes).sample(5000, n_chains=32)
    data, drawn = (
        np.corrcoef(rows.T)[np.triu_indices(40, 1)].mean()
        for rows in (spikes, run.states.reshape(-1, 40))
    )
    assert drawn == pytest.approx(data, rel=0.2)


@pytest.mark.parametrize("temperature", [1.5, 2, 3])
def test_a_warm_glass_keeps_to_single_flips(temperature):
    rng = np.random.default_rng(0)
    machine = Machine.from_ising(rng.normal(0, 0.3, 1024), lattice(32, rng.normal(size=2048)))
    assert machine.sample(1, temperature, random_state=0).update == "gibbs"


@pytest.mark.parametrize("seed", range(20))
def test_jumps_do_not_hide_the_other_valleys_of_a_cold_glass(seed):
    rng, n = np.random.default_rng(seed), 30
    h = rng.normal(0, 0.1, n) * (seed % 2)
    machine = Machine.from_ising(h, np.triu(rng.normal(size=(n, n)), 1) / n**0.5, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wr.ConvergenceWarning)
        run = machine.sample(1000, 0.15, 8)
    ladder = machine.temper(2000, temperature_range=(0.15, 2), burn_in=1000)
    own, true = (
        np.einsum("csi,csj->ij", s, s) / s[..., 0].size
        for s in (1.0 * run.states, 1.0 * ladder.states[:, 0])
    )
    assert not run.equilibrated.any() or np.sqrt(np.mean((own - true) ** 2)) < 0.2


def test_chains_resume_and_stand_alone():
    machine, *_ = groups((30, 30, 30), 0.22, -0.02, 3.2)
    temperatures = np.resize([1, 0.9, 9], 10)
    whole = machine.sample(20, temperatures, random_state=3)
    assert set(whole.update) == {"gibbs", "jump"}
    alone = machine.sample(20, 0.9, random_state=3, first_index=4)
    assert_same_bits(alone.states[0], whole.states[4])
    with ThreadPoolExecutor(2) as pool:
        first = machine.sample(7, temperatures, random_state=3, executor=pool)
    assert_same_bits(machine.sample(13, resume=first).states, whole.states[:, 7:])


def jump_runs():
    for machine in (two_valleys("ising"), groups((19, 22), 0.3, -0.02, 3)[0]):
        yield machine.sample(30, 1, 3, burn_in=2, **JUMP).states


def test_same_bits_on_every_path():
    assert_same_on_every_path(jump_runs)

"""Building machines, their energies, and annealing."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import widrow as wr
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.boltzmann import (
    NUMBERS,
    all_states,
    distribution,
    energies,
    frequencies,
    lattice,
    off_value,
    random_machine,
    sweep_by_sweep,
)
from support import assert_same_bits, assert_same_on_every_path

Machine = wr.BoltzmannMachine
STORAGE = [np.asarray, np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix]


def reference_reads(machine, reads, temperatures, update, seed):
    W, thresholds = machine.weights_.astype(float), machine.thresholds_.astype(float)
    *_, last = sweep_by_sweep(W, thresholds, off_value(machine), reads, temperatures, update, seed)
    return last


@pytest.mark.parametrize("store", STORAGE)
@pytest.mark.parametrize(("units", "density"), [(1, 1), (7, 1), (67, 0.1), (67, 1)])
def test_each_form_has_its_own_energy(store, units, density):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(units, units)) * (rng.random((units, units)) < density)
    b, upper = rng.normal(size=units), np.triu(A, 1)
    hollow = A - np.diag(np.diag(A))
    x = rng.integers(0, 2, (21, units))
    s = 2 * x - 1

    def form(matrix, states):
        return ((states @ matrix) * states).sum(1)

    for machine, states, expected in [
        (Machine.from_weights(store(A + A.T), b), x, -form(A + A.T, x) / 2 + x @ b),
        (Machine.from_qubo(store(A)), x.astype(bool), form(A, x)),
        (Machine.from_ising(b, store(upper)), s, form(upper, s) + s @ b),
        (Machine.from_ising(None, store(upper.T)), s, form(upper, s)),
        (Machine.from_ising(b, store(upper + upper.T), pairs="once"), s, form(upper, s) + s @ b),
        (Machine.from_ising(b, store(hollow), pairs="sum"), s, form(hollow, s) + s @ b),
    ]:
        found = machine.energy(states)
        np.testing.assert_allclose(found, expected, atol=1e-11)
        np.testing.assert_allclose(energies(machine, states), expected, atol=1e-11)
        assert_same_bits([machine.energy(row) for row in states], found)
        assert_same_bits(machine.energy(states.reshape(3, 7, units)), found.reshape(3, 7))


def test_repeated_entries_add_up():
    Q = scipy.sparse.coo_array(([1, 2, 4, 8, -8], ([0, 0, 1, 2, 2], [1, 1, 0, 0, 0])), shape=(3, 3))
    assert Machine.from_qubo(Q).weights_.tolist() == [[0, -7, 0], [-7, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("update", ["metropolis", "gibbs"])
@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize("numbers", NUMBERS)
def test_every_flip_is_that_of_a_plain_loop(numbers, form, update):
    temperatures = [1e300, 1e6, 30, 5, 3, 2, 1, 1, 0.5, 0.3, 0.1, 1e-9, 0]
    for density in (0.04, 0.9):
        machine = random_machine(77, numbers, density, form, fields=form == "qubo")
        expected = reference_reads(machine, 70, temperatures, update, 3)
        for reads in (1, 7, 15, 70):
            found = machine.anneal(reads, schedule=temperatures, update=update, random_state=3)
            np.testing.assert_array_equal(found.states, expected[:reads])
            assert_same_bits(found.energies, machine.energy(found.states))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    units=st.integers(1, 40),
    reads=st.integers(1, 40),
    dtype=st.sampled_from(["f4", "f8", "i1", "i8", ">f8", "f2"]),
    store=st.sampled_from(STORAGE[:2]),
    update=st.sampled_from(["metropolis", "gibbs"]),
    seed=st.integers(0, 2**64 - 1),
)
def test_any_shape_type_and_layout(units, reads, dtype, store, update, seed):
    Q = (np.random.default_rng(seed).normal(size=(units, units)) * 3).astype(dtype)
    found = Machine.from_qubo(store(Q)).anneal(
        reads, schedule=[9, 3, 1], update=update, random_state=seed
    )
    clean = Machine.from_qubo(Q.astype(float))
    np.testing.assert_array_equal(
        found.states, reference_reads(clean, reads, [9, 3, 1], update, seed)
    )


def runs_of_every_kind():
    machines = [random_machine(131, kind, density) for kind in NUMBERS for density in (0.03, 1)]
    for machine in [*machines, Machine.from_ising(None, lattice(18))]:
        for count in (2, 67):
            reads = machine.anneal(count, 60, random_state=1)
            yield from (reads.states, reads.energies)
        yield machine.sample(20, np.linspace(1, 3, 19), burn_in=5, random_state=1).energies
        yield machine.temper(9, [1, 1.2, 1.5], 7, 3, overlaps=True, random_state=1).checkpoint


def test_same_bits_on_every_path():
    assert_same_on_every_path(runs_of_every_kind)


@pytest.mark.parametrize("update", ["metropolis", "gibbs"])
def test_a_constant_schedule_reaches_the_boltzmann_distribution(update):
    machine = random_machine(5)
    reads = machine.anneal(100_000, schedule=[2] * 30, update=update, random_state=0)
    np.testing.assert_allclose(frequencies(reads.states), distribution(machine, 2), atol=0.005)


@pytest.mark.parametrize("temperature", [8, 9, 1e5, 1e300])
def test_hot_metropolis_reaches_every_state(temperature):
    pair = Machine.from_ising(None, [[0, 1], [0, 0]])
    reads = pair.anneal(20_000, schedule=[temperature] * 100, initial_states=[1, 1], random_state=0)
    np.testing.assert_allclose(
        frequencies(reads.states), distribution(pair, temperature), atol=0.01
    )


@pytest.mark.parametrize("form", ["ising", "qubo"])
@pytest.mark.parametrize("numbers", ["signs", "wide", "real"])
def test_defaults_find_the_ground_state(numbers, form):
    machine = random_machine(13, numbers, form=form)
    least = energies(machine, all_states(13, off_value(machine))).min()
    assert np.median(machine.anneal(random_state=0).energies) == pytest.approx(least)


def test_weak_fields_reach_their_ground_state():
    h = np.random.default_rng(0).choice([-0.001, 0.001], 100)
    assert (Machine.from_ising(h, np.zeros((100, 100))).anneal().states == -np.sign(h)).all()


def test_a_ferromagnet_in_uneven_fields_is_cooled_slowly_through_its_ordering(rng):
    """Mean-field theory puts that just below T = 1, in either coding."""
    h, J = rng.normal(0, 0.3, 200), -np.triu(np.ones((200, 200)), 1) / 200
    Q = 4 * J + np.diag(2 * h - 2 * (J + J.T).sum(1))
    for machine in Machine.from_ising(h, J), Machine.from_qubo(Q):
        temperatures = machine.temperatures()
        assert ((temperatures > 0.8) & (temperatures < 1)).sum() > 60


def test_a_ring_orders_although_its_walls_move_for_free():
    ring = -np.roll(np.eye(200), 1, axis=1)
    assert np.median(Machine.from_ising(None, ring).anneal(random_state=0).energies) == -200


def test_ties_among_rounded_couplings():
    J = -np.roll(np.eye(41), 1, axis=1) * np.where(np.arange(41) < 30, 1, np.pi)[:, None]
    machine = Machine.from_ising(None, J)
    for reads in (1, 33):
        found = machine.anneal(reads, schedule=[1, 0.1, 0, 0], random_state=0).states
        np.testing.assert_array_equal(
            found, reference_reads(machine, reads, [1, 0.1, 0, 0], "metropolis", 0)
        )


def test_parts_at_far_different_scales_both_settle():
    part = lattice(6)
    machine = Machine.from_ising(None, scipy.sparse.block_diag([part * 1e6, part * 1e-9]))
    halves = machine.anneal(random_state=0).states.reshape(32, 2, 36)
    assert (np.abs(halves.sum(2)) == 36).mean(0).min() > 0.8


@pytest.mark.parametrize("numbers", NUMBERS)
def test_a_power_of_two_changes_no_state(numbers):
    machine = random_machine(40, numbers, 0.3)
    h, J = machine.thresholds_, -np.triu(machine.weights_)
    first = machine.anneal(9, 50, random_state=2)
    for factor in (2.0**-600, 0.5, 2.0**600):
        scaled = Machine.from_ising(h * factor, J * factor).anneal(9, 50, random_state=2)
        assert_same_bits(scaled.states, first.states)
        assert_same_bits(scaled.energies, first.energies * factor)


def test_schedules():
    machine = random_machine(9)
    np.testing.assert_allclose(machine.temperatures(5, (16, 1)), [16, 8, 4, 2, 1])
    np.testing.assert_allclose(machine.temperatures(5, (4, 0), "linear"), [4, 3, 2, 1, 0])
    default = machine.temperatures()
    assert len(default) == 1000
    assert (np.diff(default) < 0).all()
    assert default[-1] == 0
    assert_same_bits(
        machine.anneal(n_sweeps=20, random_state=0).states,
        machine.anneal(schedule=machine.temperatures(20), random_state=0).states,
    )


def test_starts_and_clamps():
    machine = random_machine(37, form="qubo")
    rng = np.random.default_rng(0)
    start, known = rng.integers(0, 2, (45, 37)), rng.random((45, 37)) < 0.4
    assert (machine.anneal(n_sweeps=0, initial_states=start).states == start).all()
    assert (machine.anneal(3, 0, initial_states=start[0]).states == start[0]).all()
    assert (
        machine.anneal(schedule=[0], initial_states=start).energies < machine.energy(start)
    ).all()
    cues = np.where(known, start, np.nan)
    hot = machine.anneal(schedule=[50] * 9, initial_states=cues, known=known, random_state=0).states
    assert (hot[known] == start[known]).all()
    assert 0.4 < (hot[~known] == start[~known]).mean() < 0.6
    alone = machine.anneal(
        1, schedule=[50] * 9, initial_states=cues[7], known=known[7], random_state=0, first_index=7
    )
    assert_same_bits(alone.states[0], hot[7])


def test_seeds_and_splits():
    machine = random_machine(30)
    whole = machine.anneal(50, 10)
    assert machine.anneal(50, 10).seed != whole.seed
    assert_same_bits(
        machine.anneal(9, 10, random_state=whole.seed, first_index=41).states, whole.states[41:]
    )
    local = machine.anneal(n_sweeps=3, initial_states=whole.states, random_state=4, first_index=5)
    with ThreadPoolExecutor(2) as pool:
        split = machine.anneal(
            n_sweeps=3, initial_states=whole.states, random_state=4, first_index=5, executor=pool
        )
    assert_same_bits(split.states, local.states)
    assert machine.set_params(random_state=8).anneal(1, 1).seed == 8


def test_a_saved_machine_anneals_alike(tmp_path):
    machine = random_machine(30, density=0.2)
    machine.save(tmp_path / "machine")
    expected = machine.anneal(5, 9, random_state=0).states
    for twin in (wr.load(tmp_path / "machine"), pickle.loads(pickle.dumps(machine))):
        assert_same_bits(twin.anneal(5, 9, random_state=0).states, expected)


@pytest.mark.parametrize("reads", [1, 19])
def test_a_large_machine_reports_the_energies_of_its_states(rng, reads):
    h, J = rng.choice([-1.0, 2.0], 263**2), lattice(263)
    got = Machine.from_ising(h, J).anneal(reads, 2, random_state=0)
    s = got.states.T.astype(float)
    assert_same_bits(got.energies, h @ s + (s * (J @ s)).sum(0))


def test_a_million_sparse_units():
    machine = Machine.from_ising(None, lattice(1000))
    assert machine.anneal(2, 5, random_state=0).energies.max() < -1.4e6
    with pytest.raises(MemoryError, match="full matrix"):
        _ = machine.weights_
    with pytest.raises(MemoryError, match="keep_states"):
        machine.sample(10**7)
    with pytest.raises(MemoryError, match="first_index"):
        machine.anneal(10**7)


PAIR = [[0, 1], [0, 0]]
FULL = [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: Machine.from_weights(PAIR), "must be symmetric"),
        (lambda: Machine.from_weights(scipy.sparse.csr_array(PAIR)), "must be symmetric"),
        (lambda: Machine.from_ising(None, PAIR, pairs="once"), "must be symmetric"),
        (lambda: Machine.from_ising(None, FULL), "factor of 2"),
        (lambda: Machine.from_ising(None, FULL, pairs="twice"), '"once", "sum"'),
        (lambda: Machine.from_ising(None, np.eye(2)), "diagonal must be zero"),
        (lambda: Machine.from_ising([1, 2, 3], PAIR), "h must have shape"),
        (lambda: Machine.from_ising([0, np.inf], PAIR), "h at row 1"),
        (lambda: Machine.from_qubo([[0, np.nan], [0, 0]]), "Q at row 0, column 1"),
        (
            lambda: Machine.from_qubo(scipy.sparse.csr_array([[0, 0], [np.nan, 0]])),
            "Q at row 1, column 0",
        ),
        (lambda: Machine.from_qubo(np.ones((2, 3))), "square"),
        (lambda: Machine.from_qubo(scipy.sparse.csr_array(np.ones((2, 3)))), "square"),
        (lambda: Machine.from_qubo(np.ones((0, 0))), "empty"),
        (lambda: Machine.from_qubo(np.full((2, 2), 1e308)), "overflow"),
        (lambda: Machine.from_qubo(PAIR, n_hidden=2), "visible"),
    ],
)
def test_bad_couplings(build, complaint):
    with pytest.raises(ValueError, match=complaint):
        build()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"n_reads": 0}, "n_reads"),
        ({"n_sweeps": -1}, "n_sweeps"),
        ({"temperature_range": (1, -1)}, "at least 0"),
        ({"temperature_range": (np.nan, 1)}, "finite"),
        ({"temperature_range": (0.1, 10)}, "hot to cold"),
        ({"temperature_range": (1, 0)}, "linear"),
        ({"schedule": "geometrical"}, '"geometric", "linear"'),
        ({"schedule": [2, 1], "n_sweeps": 3}, "one a sweep"),
        ({"schedule": [2, -1]}, "schedule at row 1"),
        ({"update": "glauber"}, '"metropolis", "gibbs"'),
        ({"initial_states": [0, 1]}, "coding"),
        ({"initial_states": [[1, 1]] * 3, "n_reads": 2}, "n_reads=2"),
        ({"known": [True, False]}, "needs initial_states"),
    ],
)
def test_bad_annealing(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        Machine.from_ising(None, PAIR).anneal(**arguments)

"""solve, against enumeration, dynamic programming and planted optima."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import widrow as wr

from support import assert_same_bits, assert_same_on_every_path

Machine = wr.BoltzmannMachine


def all_states(units, off=0):
    return np.where(np.arange(2**units)[:, None] >> np.arange(units) & 1, 1, off)


def small_problem(seed, units=13):
    """From forests, which elimination solves, to complete graphs; with ties and without."""
    rng = np.random.default_rng(seed)
    draw = rng.normal if seed % 2 else lambda size: rng.integers(-2, 3, size) * 1.0
    J = np.triu(draw(size=(units, units)) * (rng.random((units, units)) < rng.random()), 1)
    h = draw(size=units) * (rng.random(units) < seed % 3 / 2)
    off = -1 if seed % 4 < 2 else 0
    machine = Machine.from_ising(h, J) if off else Machine.from_qubo(J + np.diag(h))
    states = all_states(units, off)
    return machine, states, states @ h + ((states @ J) * states).sum(1)


def glass(units=300, **options):
    rng = np.random.default_rng(0)
    J = np.triu(rng.normal(size=(units, units)) * (rng.random((units, units)) < 8 / units), 1)
    return Machine.from_ising(None, J, **options)


def squared(a, b, weight):
    """weight (a'x - b)^2, less its constant."""
    return weight * (np.outer(a, a) - 2 * b * np.diag(a))


def tour(cities):
    """Cities on a circle, whose shortest tour is the polygon. Returns Q, and its least energy."""
    angles = np.sort(np.random.default_rng(0).random(cities)) * 2 * np.pi
    D = abs(np.exp(1j * angles)[:, None] - np.exp(1j * angles))
    eye, once = np.eye(cities), squared(np.ones(cities), 1, 2)
    Q = np.kron(D, np.roll(eye, 1, 1)) + np.kron(eye, once) + np.kron(once, eye)
    return Q, (D * np.roll(eye, 1, 1)).sum() - 4 * cities


def knapsack(items, sign=1):
    """With sign -1, the cheapest items that weigh at least a bound."""
    rng = np.random.default_rng(1)
    weights, values = rng.integers(5, 60, items), rng.integers(10, 100, items)
    room = weights.sum() // 3
    best = np.zeros(room + 1)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    bits = int(np.log2(room))
    slack = np.r_[2 ** np.arange(bits), room + 1 - 2**bits]
    bound = room if sign > 0 else weights.sum() - room
    Q = squared(np.r_[weights, sign * slack], bound, 100) - np.diag(np.r_[sign * values, 0 * slack])
    return Q, (values.sum() if sign < 0 else 0) - best[-1] - 100 * bound**2


def portfolio(assets, chosen):
    rng = np.random.default_rng(2)
    factors = rng.normal(0, 0.1, (assets, 5))
    C = factors @ factors.T - np.diag(rng.normal(0.08, 0.04, assets))
    sets = np.array(list(itertools.combinations(range(assets), chosen)))
    least = C[sets[:, :, None], sets[:, None, :]].sum((1, 2)).min()
    return C + squared(np.ones(assets), chosen, 50), least - 50 * chosen**2


def colouring(nodes, colours):
    """Edges join only nodes of different planted colours."""
    rng = np.random.default_rng(3)
    planted = rng.integers(colours, size=nodes)
    edges = (rng.random((nodes, nodes)) < 20 / nodes) & (planted[:, None] < planted)
    C = np.kron(edges * rng.random((nodes, nodes)), np.eye(colours))
    return C + np.kron(np.eye(nodes), squared(np.ones(colours), 1, 100)), -100 * nodes


def bisection(nodes, isolated=0):
    """Edges are four times as likely within the even and the odd nodes as between them."""
    rng, side = np.random.default_rng(0), np.arange(nodes) % 2
    edges = np.triu(rng.random((nodes, nodes)) * nodes < np.where(side == side[:, None], 16, 4), 1)
    edges[:isolated] = False
    edges = (edges | edges.T) * 1.0
    Q = np.diag(edges.sum(1)) - edges + squared(np.ones(nodes), nodes // 2, 10)
    return Q, side @ Q @ side


def assert_same_run(a, b):
    for name in ("state", "energy", "rounds", "seed", "history"):
        assert_same_bits(getattr(a, name), getattr(b, name))


@pytest.mark.parametrize("seed", range(48))
def test_it_finds_the_ground_state_of_a_small_machine(seed):
    machine, _, energies = small_problem(seed)
    best = machine.solve(max_rounds=30, random_state=seed)
    assert best.energy == pytest.approx(energies.min(), abs=1e-12)
    assert best.energy == machine.energy(best.state)


@pytest.mark.parametrize("seed", range(12))
def test_known_units_stay(seed):
    machine, states, energies = small_problem(seed)
    start, known = states[seed * 601], np.random.default_rng(seed).random(13) < seed / 11
    best = machine.solve(max_rounds=30, initial_states=start, known=known, random_state=0)
    assert (best.state == start)[known].all()
    allowed = (states == start)[:, known].all(1)
    assert best.energy == pytest.approx(energies[allowed].min(), abs=1e-12)


def test_a_long_ladder_is_solved_by_elimination():
    sparse = pytest.importorskip("scipy.sparse")
    rungs = 2000
    across, left, right = np.random.default_rng(0).normal(size=(3, rungs))
    a, b = all_states(2, -1).T
    least = across[0] * a * b
    for k in range(1, rungs):
        steps = left[k] * np.outer(a, a) + right[k] * np.outer(b, b)
        least = (least + steps).min(1) + across[k] * a * b
    units = np.arange(2 * rungs).reshape(rungs, 2)
    ends = np.r_[units[:, 0], units[:-1].T.ravel()], np.r_[units[:, 1], units[1:].T.ravel()]
    J = sparse.coo_array((np.r_[across, left[1:], right[1:]], ends), (2 * rungs,) * 2)
    best = Machine.from_ising(None, J).solve(max_rounds=3, random_state=0)
    assert best.energy == pytest.approx(least.min(), rel=1e-12)


def test_recombination_solves_a_planted_lattice():
    """Each black square of a chessboard is frustrated at its weakest bond alone."""
    side, rng = 40, np.random.default_rng(0)
    site = np.arange(side**2).reshape(side, side)
    corners = np.stack([np.roll(site, s, (0, 1)) for s in ((0, 0), (0, -1), (-1, -1), (-1, 0))], -1)
    corners = corners[(site // side + site) % 2 == 0]
    bonds = -rng.uniform(1, 2, corners.shape)
    bonds[np.arange(len(bonds)), bonds.argmax(1)] *= -1
    J = np.zeros((side**2,) * 2)
    J[corners, np.roll(corners, 1, 1)] = bonds
    gauge = rng.choice([-1, 1], side**2)
    machine = Machine.from_ising(None, J * np.outer(gauge, gauge))
    assert machine.anneal(random_state=0).energies.min() > bonds.sum() + 1
    assert machine.solve(target=bonds.sum() + 1e-9, max_rounds=300, random_state=0).stop == "goal"


@pytest.mark.parametrize("bipolar", [False, True])
@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (tour, [16]),
        (tour, [40]),
        (knapsack, [50]),
        (knapsack, [50, -1]),
        (portfolio, [40, 4]),
        (colouring, [90, 3]),
    ],
)
def test_penalty_problems_in_any_numbering(make, sizes, bipolar):
    Q, least = make(*sizes)
    order = np.random.default_rng(0).permutation(len(Q))
    Q = Q[order][:, order]
    machine, constant = Machine.from_qubo(Q), 0
    if bipolar:
        J = (Q - np.diag(np.diag(Q))) / 4
        machine = Machine.from_ising((Q.sum(0) + Q.sum(1)) / 4, J, pairs="sum")
        constant = J.sum() + Q.trace() / 2
    best = machine.solve(target=least - constant + 1e-6, max_rounds=400, random_state=0)
    assert best.energy + constant == pytest.approx(least, abs=1e-6, rel=0)


@pytest.mark.parametrize("isolated", [0, 4])
def test_a_bisection_finds_planted_halves(isolated):
    Q, least = bisection(120, isolated)
    best = Machine.from_qubo(Q).solve(target=least, max_rounds=20, random_state=0)
    assert best.energy <= least
    assert best.state.sum() == 60


def runs():
    J = np.random.default_rng(0).choice([-2, -1, 0, 1], (90, 90), p=[0.05, 0.1, 0.75, 0.1])
    whole = Machine.from_ising(J[-1], np.triu(J, 1))
    penalties = [Machine.from_qubo(Q) for Q, _ in (tour(9), knapsack(30), bisection(40))]
    for machine in (glass(), whole, *penalties):
        best = machine.solve(max_rounds=400, random_state=1)
        yield from (best.state, best.history)
    yield glass(60).solve(random_state=1).rounds


def test_every_path_and_thread_count_gives_the_same_run():
    assert_same_on_every_path(runs)


def test_rounds_and_seed_repeat_a_run_however_it_ended():
    machine = glass(n_threads=2)
    timed = machine.solve(time_limit=0.05)
    reached = machine.solve(target=timed.energy, max_rounds=10**6, random_state=timed.seed)
    plain = glass(40).solve()
    assert (timed.stop, reached.stop, plain.stop) == ("time", "goal", "budget")
    assert reached.rounds == timed.history[-1, 0]
    for units, best in ((300, timed), (300, reached), (40, plain)):
        again = glass(units, n_threads=1).solve(max_rounds=best.rounds, random_state=best.seed)
        assert_same_run(best, again)


def test_a_short_run_is_the_beginning_of_a_long_one():
    machine = glass()
    history = machine.solve(max_rounds=60, random_state=0).history
    assert (np.diff(history, axis=0) * [1, -1] > 0).all()
    for rounds in (0, 1, 2, 7, 18, 35):
        short = machine.solve(max_rounds=rounds, random_state=0)
        assert (short.rounds, short.stop) == (rounds, "budget")
        assert_same_bits(short.history, history[history[:, 0] <= rounds])
        assert short.energy == short.history[-1, 1] == machine.energy(short.state)


def test_no_time_still_gives_a_state_and_a_target_out_of_reach_ends():
    machine = glass(10)
    best = machine.solve(time_limit=0)
    assert (best.rounds, best.stop, best.energy) == (0, "time", machine.energy(best.state))
    assert machine.solve(target=-1e9).stop == "budget"


def test_the_result_is_no_worse_than_any_initial_state():
    machine = glass()
    reads = machine.anneal(5, random_state=0)
    assert machine.solve(max_rounds=0, initial_states=reads.states).energy == pytest.approx(
        reads.energies.min()
    )
    assert (
        machine.solve(max_rounds=40, initial_states=reads.states).energy
        <= reads.energies.min() + 1e-9
    )


def test_the_callback_sees_each_round_and_may_end_the_run():
    seen = []
    machine = glass(callback=lambda p: seen.append((p.epoch, p.error)) or p.epoch == 11)
    best = machine.solve(time_limit=1000, random_state=0)
    assert (best.stop, seen[-1]) == ("callback", (11, best.energy))
    assert [rounds for rounds, _ in seen] == list(range(1, 12))


def test_the_progress_bar(capsys):
    pytest.importorskip("tqdm")
    best = glass(verbose=True).solve(max_rounds=9)
    shown = capsys.readouterr().err
    assert "9/9" in shown
    assert f"energy={best.energy:.12g}" in shown


@pytest.mark.parametrize("in_callback", [False, True])
def test_ctrl_c_keeps_the_best_state(in_callback):
    machine = glass()
    if in_callback:
        machine.callback = lambda p: p.epoch == 20 and os.kill(os.getpid(), signal.SIGINT)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 60 if in_callback else 0.3)
        with pytest.raises(KeyboardInterrupt) as raised:
            machine.solve(time_limit=1000)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    best = raised.value.solution
    assert best.rounds > 0
    assert_same_run(best, glass().solve(max_rounds=best.rounds, random_state=best.seed))


def test_an_executor_gives_a_run_that_can_be_repeated():
    machine = glass(n_threads=1)
    with ThreadPoolExecutor(2) as pool:
        best = machine.solve(time_limit=0.1, executor=pool)
        again = machine.solve(max_rounds=best.rounds, random_state=best.seed, executor=pool)
        assert machine.solve(1000, best.energy + 20, executor=pool).stop == "goal"
    assert_same_run(best, again)
    assert_same_run(best, machine.solve(max_rounds=best.rounds, random_state=best.seed))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_a_power_of_two_changes_no_state(scale):
    Q = tour(7)[0]
    plain, scaled = (
        Machine.from_qubo(Q * s).solve(max_rounds=60, random_state=0) for s in (1, scale)
    )
    assert_same_bits(plain.state, scaled.state)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"time_limit": -1}, "time_limit"),
        ({"target": np.nan}, "target"),
        ({"max_rounds": 1.5}, "max_rounds"),
        ({"known": [True, False]}, "known needs initial_states"),
        ({"initial_states": [1, 1, 1]}, "initial_states must have shape"),
        ({"initial_states": [[1, 1], [0, 1]], "known": [True, False]}, "the same known units"),
    ],
)
def test_bad_arguments(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        Machine.from_qubo(np.ones((2, 2))).solve(**arguments)


def test_the_plot_holds_the_best_energy_to_the_last_round():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    best = glass().solve(max_rounds=50, random_state=0)
    (line,) = wr.plot.solve_history(best, ax=figure.subplots()).lines
    assert line.get_xydata()[-1].tolist() == [50, best.energy]
    assert {*map(tuple, best.history[1:])} <= {*map(tuple, line.get_xydata())}

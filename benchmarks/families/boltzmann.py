"""Annealing, sampling and learning, beside dwave-samplers, OpenJij, mcising, peapods and NumPy."""

import functools
import itertools
from typing import Any

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target
from ..spin_problems import as_bqm, dwave, dwave_betas, graph, lattice

Machine = wr.BoltzmannMachine


def signs(s: Setting) -> Any:
    return lambda count: s.rng.choice([-1.0, 1.0], count)


def normal(s: Setting) -> Any:
    return lambda count: s.rng.normal(size=count)


def machine_of(s: Setting, J: Any) -> Machine:
    given = s.given(J.toarray()) if J.nnz > J.shape[0] ** 2 / 4 else J.astype(s.dtype)
    return Machine.from_ising(None, given, n_threads=s.threads, random_state=0)


def as_low(ours: Any, theirs: Any) -> bool:
    """The mean energy is no higher, beyond the scatter of the reads."""
    spread = max(np.std(ours), np.std(theirs), 0.02 * abs(np.mean(theirs)) * (len(theirs) < 4))
    error = spread * np.sqrt(1 / len(ours) + 1 / len(theirs))
    return bool(np.mean(ours) <= np.mean(theirs) + 3 * error + 1e-5 * abs(np.mean(theirs)))


def annealing(
    s: Setting, J: Any, reads: int, sweeps: int, rule: str = "Metropolis", own: bool = False
) -> Race:
    """On dwave-samplers' schedule, or with `own` each on its own default."""
    machine, bqm = machine_of(s, J), as_bqm(J)
    betas = dwave_betas(bqm, sweeps)
    schedule = "geometric" if own else 1 / betas
    flips = J.shape[0] * sweeps
    few = int(np.clip(1e7 / flips / (1 + J.nnz / J.shape[0] / 40), 1, reads))
    return Race(
        lambda: machine.anneal(reads, sweeps, schedule=schedule, update=rule.lower()).energies,
        {"dwave-samplers": dwave(bqm, betas, few, rule)},
        as_low,
        f"{J.shape[0]} units, {J.nnz} pairs, {reads} reads of {sweeps} sweeps",
        reads * flips,
        "flip",
        {"dwave-samplers": few * flips},
    )


def with_openjij(race: Race, J: Any) -> Race:
    import openjij

    bqm = as_bqm(J)
    betas = dwave_betas(bqm, 1000)
    options = {"beta_min": betas[0], "beta_max": betas[-1], "num_sweeps": 1000, "num_reads": 16}
    peers = {
        "OpenJij": lambda: openjij.SASampler().sample(bqm, sparse=True, **options).record.energy
    }
    counts = {**race.peer_counts, "OpenJij": 16_000 * J.shape[0]}
    return Race(
        race.ours, {**race.peers, **peers}, race.agree, race.shape, race.count, race.unit, counts
    )


@target("anneal, random graph", 10)
def anneal_graph(s: Setting) -> Race:
    J = graph(s.rng, 800, 0.06, np.ones)
    return with_openjij(annealing(s, J, 32, 1000), J)


@target("anneal, 32x32 +-J", 10)
def anneal_lattice(s: Setting) -> Race:
    J = lattice(32, signs(s)(2048))
    return with_openjij(annealing(s, J, 32, 1000), J)


@target("anneal, dense Gaussian", 10)
def anneal_dense(s: Setting) -> Race:
    return annealing(s, graph(s.rng, 512, 1, normal(s)), 32, 1000)


def lattice_sampling(s: Setting, side: int, chains: int, samples: int, keep: bool) -> Race:
    import mcising
    import peapods

    machine, ones = machine_of(s, lattice(side)), np.ones(side * side)
    sweeps = samples + 100
    options: dict[str, Any] = {"keep_states": keep, "update": "gibbs"}

    def with_mcising() -> Any:
        chain = mcising.IsingSimulation(side, 1.0, 0.0, 0.0, 0.0, 0)
        chain.sweep(100, temperature=2.5)
        run = chain.production_sweeps(4 * sweeps - 100, 1, temperature=2.5, store_configs=keep)
        return np.mean(run["energies"])

    def with_peapods() -> Any:
        model = peapods.Ising((side, side), temperatures=np.array([2.5]))
        return -abs(
            model.sample(4 * sweeps, "gibbs", warmup_ratio=25 / sweeps, sequential=True)[
                "energies"
            ][0]
        )

    return Race(
        lambda: machine.sample(samples, 2.5, chains, 100, 1, ones, **options).energies,
        {"mcising": with_mcising, "peapods": with_peapods},
        lambda ours, theirs: bool(abs(ours.mean() / side**2 - theirs) < 0.02 + 0.5 / side),
        f"{side}x{side}, {chains} chains of {sweeps} sweeps",
        chains * sweeps * side**2,
        "flip",
        dict.fromkeys(["mcising", "peapods"], 4 * sweeps * side**2),
    )


@target("sample, 32x32 ferromagnet", 3)
def sample_ferromagnet(s: Setting) -> Race:
    return lattice_sampling(s, 32, 32, 1000, keep=True)


def critical_sampling(side: int, s: Setting) -> Race:
    """Independent samples, of the energy or of |m|, whichever has fewer.

    Our time includes the pilots, the burn-in and the diagnostics. mcising starts in equilibrium.
    """
    import mcising
    from arviz_stats.base import array_stats

    critical, samples = 2 / np.log(1 + 2**0.5), max(6000, 10**7 // side**2)
    machine = machine_of(s, lattice(side))

    def ours() -> Any:
        run = machine.sample(samples, critical, keep_states=False)
        return run.energies / side**2, np.abs(run.magnetizations)

    def peer(algorithm: str, interval: int) -> Any:
        chain = mcising.IsingSimulation(side, 1.0, 0.0, 0.0, 0.0, 0, algorithm)
        chain.set_spins(np.ones((side, side), "i1"))
        chain.sweep(50 * interval, temperature=critical)

        def theirs() -> Any:
            run = chain.production_sweeps(
                samples // 4, interval, temperature=critical, store_configs=False
            )
            return np.array([run["energies"]]), np.abs([run["magnetizations"]])

        return theirs

    def independent(series: Any) -> float:
        return min(float(array_stats.ess(values)) for values in series)

    # So many of Wolff's clusters flip about each spin once.
    peers = {"mcising": peer("wolff", round(1.3 * side**0.25))}
    peers["mcising's Swendsen-Wang"] = peer("swendsen_wang", 1)
    return Race(
        ours,
        peers,
        lambda a, b: bool(abs(a[0].mean() - b[0].mean()) < 0.5 * a[0].std()),
        f"one chain of {samples} sweeps",
        independent(ours()),
        "independent sample",
        {name: independent(theirs()) for name, theirs in peers.items()},
    )


for _side in (16, 32, 64, 128, 256):
    target(f"sample, {_side}x{_side} at the critical point", 2)(
        functools.partial(critical_sampling, _side)
    )


def dimod_race(s: Setting, J: Any, **options: Any) -> Race:
    from dwave.samplers import SimulatedAnnealingSampler
    from widrow.dimod import AnnealingSampler

    bqm = as_bqm(J)
    bqm.relabel_variables({i: f"v{i}" for i in bqm.variables})
    return Race(
        lambda: (
            AnnealingSampler().sample(bqm, seed=0, n_threads=s.threads, **options).record.energy
        ),
        {
            "dwave-samplers": lambda: (
                SimulatedAnnealingSampler().sample(bqm, seed=0, **options).record.energy
            )
        },
        as_low,
        f"{J.shape[0]} variables, {J.nnz} pairs",
    )


@target("dimod sampler, end to end", 7)
def dimod_graph(s: Setting) -> Race:
    return dimod_race(s, graph(s.rng, 800, 0.06, np.ones), num_reads=32)


def sparse_problem(s: Setting, draw: Any) -> Any:
    units = s.pick(20, 300, 3000)
    return graph(s.rng, units, 7 / units, draw)


@survey("dimod sampler, defaults")
def dimod_defaults(s: Setting) -> Race:
    return dimod_race(s, sparse_problem(s, signs(s)))


@survey("anneal, defaults, sparse whole")
def anneal_whole(s: Setting) -> Race:
    return annealing(
        s, sparse_problem(s, lambda n: s.rng.integers(1, 6, n) * signs(s)(n)), 32, 1000, own=True
    )


@survey("anneal, defaults, sparse real")
def anneal_real(s: Setting) -> Race:
    return annealing(s, sparse_problem(s, normal(s)), 32, 1000, own=True)


@survey("anneal, defaults, dense real")
def anneal_dense_defaults(s: Setting) -> Race:
    return annealing(s, graph(s.rng, s.pick(20, 120, 700), 1, normal(s)), 32, 1000, own=True)


@survey("anneal, one read")
def anneal_one(s: Setting) -> Race:
    return annealing(s, sparse_problem(s, normal(s)), 1, 1000)


@survey("anneal, five reads, Gibbs")
def anneal_few(s: Setting) -> Race:
    return annealing(s, sparse_problem(s, signs(s)), 5, 300, "Gibbs")


@survey("sample, one chain")
def sample_one(s: Setting) -> Race:
    return lattice_sampling(s, s.pick(5, 21, 75), 1, 500, keep=True)


@survey("sample, observables only")
def sample_light(s: Setting) -> Race:
    return lattice_sampling(s, s.pick(5, 21, 75), 45, 500, keep=False)


@survey("temper")
def temper(s: Setting) -> Race:
    import peapods

    side, ladder = s.pick(5, 15, 31), np.geomspace(1.5, 3.5, 13)
    machine = machine_of(s, lattice(side))

    def theirs() -> Any:
        model = peapods.Ising((side, side), temperatures=ladder, n_replicas=2)
        return -abs(model.sample(800, "gibbs", pt_interval=1, sequential=True)["energies"])

    return Race(
        lambda: (
            machine.temper(
                600, ladder, 1, 200, keep_states=False, overlaps=True, update="gibbs"
            ).energies
        ),
        {"peapods": theirs},
        lambda ours, energies: bool(np.median(abs(ours[0].mean(1) / side**2 - energies)) < 0.05),
        f"{side}x{side}, 13 temperatures",
    )


def energy_race(s: Setting, J: Any, matrix: Any) -> Race:
    machine = machine_of(s, J)
    states = s.given(s.rng.choice(np.array([-1, 1], "i1"), (s.pick(3, 50, 500), J.shape[0])))

    def theirs() -> Any:
        values = states.T.astype(float, order="C")
        return np.einsum("ij,ij->j", matrix @ values, values)

    return Race(lambda: machine.energy(states), {"NumPy": theirs}, close(1e-5), str(states.shape))


@survey("energy, sparse")
def energy_sparse(s: Setting) -> Race:
    J = sparse_problem(s, normal(s))
    return energy_race(s, J, J.tocsr())


@survey("energy, dense")
def energy_dense(s: Setting) -> Race:
    J = graph(s.rng, s.pick(20, 200, 1000), 1, normal(s))
    return energy_race(s, J, J.toarray())


@survey("from_ising")
def construction(s: Setting) -> Race:
    J = sparse_problem(s, normal(s)).astype(s.dtype)
    ones = np.ones(J.shape[0], "i1")

    def theirs() -> Any:
        bqm = as_bqm(J)
        return bqm, dwave_betas(bqm, 1)

    return Race(
        lambda: Machine.from_ising(None, J),
        {"dimod and a default schedule": theirs},
        lambda ours, built: bool(np.isclose(ours.energy(ones), built[0].energy(ones))),
        f"{J.shape[0]} units",
    )


def small_machine(s: Setting, units: int, hidden: int, **options: Any) -> tuple[Machine, Any, Any]:
    """A machine, all its states, and the first 2^visible of their visible parts."""
    J = graph(s.rng, units, 1, normal(s)).toarray() / units**0.5
    machine = Machine.from_ising(None, s.given(J), n_hidden=hidden, n_threads=s.threads, **options)
    states = np.array(list(itertools.product([-1.0, 1.0], repeat=units)))
    return machine, states, states[:: 2**hidden, : units - hidden]


def joint(states: Any, W: Any, thresholds: Any, hidden: int) -> Any:
    p = np.exp(np.einsum("ij,ij->i", states @ W, states) / 2 - states @ thresholds)
    return (p / p.sum()).reshape(-1, 2**hidden)


@survey("log_likelihood")
def log_likelihood(s: Setting) -> Race:
    machine, states, patterns = small_machine(s, s.pick(5, 11, 15), 3)
    W, thresholds, X = machine.weights_, machine.thresholds_, s.given(patterns[:4])
    return Race(
        lambda: machine.log_likelihood(X),
        {"NumPy": lambda: np.log(joint(states, W, thresholds, 3)[:4].sum(1))},
        close(1e-5),
        f"{len(W)} units",
    )


@survey("log_partition")
def log_partition(s: Setting) -> Race:
    """Beside plain annealed importance sampling, whose error is no smaller."""
    units, runs, steps = s.pick(31, 45, 75), 64, 300
    J = graph(s.rng, units, 1, normal(s)) / units**0.5
    machine, W = machine_of(s, J), -(J + J.T).toarray()

    def theirs() -> Any:
        rng = np.random.default_rng(0)
        states, log_weights = rng.choice([-1.0, 1.0], (units, runs)), np.zeros(runs)
        for step in range(1, steps + 1):
            log_weights += (W @ states * states).sum(0) / 2 / steps
            gibbs_sweep(rng, states, W, range(units), steps / step)
        weights = np.exp(log_weights)
        return units * np.log(2) + np.log(
            weights.mean()
        ), weights.std() / weights.mean() / runs**0.5

    error = theirs()[1]
    return Race(
        lambda: machine.log_partition(tol=error),
        {"NumPy": theirs},
        lambda a, b: bool(a.error <= b[1] and abs(a.value - b[0]) < 5 * b[1]),
        f"{units} units",
    )


@survey("partial_fit, exact")
def learn_exactly(s: Setting) -> Race:
    machine, states, patterns = small_machine(s, s.pick(5, 9, 11), 2, learning_rate=0.05)
    chosen = s.rng.integers(0, len(patterns), 31)
    X, shares = s.given(patterns[chosen]), np.bincount(chosen, minlength=len(patterns)) / 31
    start = machine.weights_, machine.thresholds_

    def ours() -> Any:
        twin = Machine.from_ising(start[1], -start[0], "once", n_hidden=2, learning_rate=0.05)
        return twin.partial_fit(X, epochs=200).weights_

    def theirs() -> Any:
        W, thresholds = start
        for _ in range(200):
            p = joint(states, W, thresholds, 2)
            excess = (p * (shares / p.sum(1) - 1)[:, None]).ravel()
            W = W + 0.05 * (states.T * excess) @ states
            thresholds = thresholds - 0.05 * excess @ states
        return W

    return Race(ours, {"NumPy": theirs}, close(1e-3), f"{states.shape[1]} units", 200, "epoch")


def gibbs_sweep(rng: Any, states: Any, W: Any, units: Any, temperatures: Any) -> None:
    """On signs (units and a last one that is always on, chains)."""
    noise = rng.logistic(size=(len(units), states.shape[1])) * temperatures / 2
    for unit, threshold in zip(units, noise, strict=True):
        states[unit] = np.sign(W[unit] @ states - threshold)


@survey("fit, sampled")
def learn_by_sampling(s: Setting) -> Race:
    visible, hidden, epochs = s.pick(17, 31, 81), 5, 10
    n = visible + hidden
    X = s.given(np.sign(s.rng.normal(size=(301, 1)) + s.rng.normal(size=(301, visible))))
    ladder = np.repeat([1, 1.2, 1.5, 1.9, 2.5, 3.4, 4.8, 7], 32)
    options = {"learning_rate": 0.1 / n, "max_epochs": epochs, "n_threads": s.threads}

    def theirs() -> Any:
        """The same sweeps, though without the swaps."""
        rng, W = np.random.default_rng(0), np.zeros((n + 1, n + 1))
        clamped = np.vstack([X.T, np.ones((hidden + 1, len(X)))])
        free = np.ones((n + 1, len(ladder)))
        for _ in range(epochs):
            moments = np.zeros_like(W)
            for _ in range(10):
                gibbs_sweep(rng, clamped, W, range(visible, n), 1)
                gibbs_sweep(rng, free, W, range(n), ladder)
                moments += free[:, :32] @ free[:, :32].T / 320
            W += 0.1 / n * (clamped @ clamped.T / len(X) - moments)
        return W

    return Race(
        lambda: Machine(hidden, **options).fit(X).weights_,
        {"NumPy": theirs},
        lambda a, b: bool(
            abs(a[:visible, :visible].mean() / b[:visible, :visible].mean() - 1) < 0.3
        ),
        f"{n} units",
        epochs,
        "epoch",
    )


@survey("complete")
def complete(s: Setting) -> Race:
    units, rows = s.pick(9, 31, 101), s.pick(3, 9, 15)
    pattern = signs(s)(units)
    W = np.outer(pattern, pattern) - np.eye(units)
    machine = Machine.from_ising(None, s.given(-W), "once", n_threads=s.threads)
    X, known = s.given(np.outer(signs(s)(rows), pattern)), np.arange(units) < units / 2
    temperatures = machine.temperatures(100)

    def theirs() -> Any:
        rng, states = (
            np.random.default_rng(0),
            np.repeat(X * known, 16, axis=0).T.astype(float, order="C"),
        )
        for temperature in temperatures:
            gibbs_sweep(rng, states, W, np.flatnonzero(~known), temperature)
        best = (W @ states * states).sum(0).reshape(rows, 16).argmax(1)
        return states.T.reshape(rows, 16, units)[np.arange(rows), best]

    return Race(lambda: machine.complete(X, known), {"NumPy": theirs}, close(0), str(X.shape))

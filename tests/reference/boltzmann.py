"""Plain NumPy for Boltzmann machines: enumeration, and sweeps as the manual specifies them."""

import itertools

import numpy as np
import scipy.sparse
import widrow as wr

MASK = 2**64 - 1
CRITICAL = 2 / np.log(1 + np.sqrt(2))  # of the square lattice


def split_mix(state, n):
    z = (state + n * 0x9E3779B97F4A7C15) & MASK
    z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ z >> 27) * 0x94D049BB133111EB) & MASK
    return z ^ z >> 31


def stream(seed, index):
    """The words of xoshiro128++, seeded as widrow's streams are."""
    start = split_mix(split_mix(seed, 1), index + 1)
    s = [split_mix(start, half) >> shift & 0xFFFFFFFF for half in (1, 2) for shift in (0, 32)]

    def rotated(x, by):
        return (x << by | x >> (32 - by)) & 0xFFFFFFFF

    while True:
        yield (rotated((s[0] + s[3]) & 0xFFFFFFFF, 7) + s[0]) & 0xFFFFFFFF
        shifted = s[1] << 9 & 0xFFFFFFFF
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = rotated(s[3], 11)


def keyed_words(a, b, index):
    x = a + index.astype("u4") * np.uint32(0x9E3779B9)
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D) + b
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return (x ^ x >> 16).astype("u8")


def sweep_by_sweep(W, thresholds, off, reads, temperatures, update, seed):
    """Yields the states (reads, units) at the start and after each sweep."""
    n = len(W)
    units = np.arange(n)
    streams = [stream(seed, k) for k in range(reads)]

    def words(count):
        return np.array([list(itertools.islice(s, count)) for s in streams], "u4")

    on = words(-(-n // 32))[:, units // 32] >> units % 32 & 1
    states = np.where(on == 1, 1.0, off)
    yield states.copy()
    greatest_cost = (1 - off) * (np.abs(thresholds) + np.abs(W).sum(1)).max()
    for temperature in temperatures:
        metropolis = update == "metropolis" and temperature <= 4 * greatest_cost
        a, b = words(2).T[:, :, None]
        leading = keyed_words(a, b, units // 2) >> (16 * (units % 2)).astype("u8") & 0xFFFF
        draws = ((leading << 32 | keyed_words(a, b, units + 2**31)) + 0.5) / 2**48
        for i in units:
            change = 1 + off - 2 * states[:, i]
            cost = change * (thresholds[i] - states @ W[i])
            with np.errstate(all="ignore"):
                x = np.where(cost == 0, 0, cost / temperature)
                chance = np.exp(-x) if metropolis else 1 / (1 + np.exp(x))
            if metropolis:
                chance[(cost == 0) & ((i + (b[:, 0] >> 28)) % 16 == 0)] = 0
            states[:, i] += change * (draws[:, i] < chance)
        yield states.copy()


def off_value(machine):
    return -1 if machine.coding_ == "bipolar" else 0


def energies(machine, states):
    states, W = np.asarray(states, float), machine.weights_.astype(float)
    return -((states @ W) * states).sum(-1) / 2 + states @ machine.thresholds_.astype(float)


def all_states(units, off):
    return np.array(list(itertools.product([off, 1], repeat=units)))


def distribution(machine, temperature=1.0):
    E = energies(machine, all_states(len(machine.thresholds_), off_value(machine)))
    p = np.exp((E.min() - E) / temperature)
    return p / p.sum()


def frequencies(states):
    """In the order of all_states."""
    units = states.shape[-1]
    numbers = (states.reshape(-1, units) > 0) @ (1 << np.arange(units)[::-1])
    return np.bincount(numbers, minlength=2**units) / len(numbers)


def lattice(side, couplings=-1.0):
    """The J of a periodic square lattice; ferromagnetic by default."""
    sites = np.arange(side * side).reshape(side, side)
    rows = np.tile(sites.ravel(), 2)
    columns = np.concatenate([np.roll(sites, -1, axis).ravel() for axis in (0, 1)])
    values = np.broadcast_to(couplings, rows.shape)
    return scipy.sparse.coo_array((values, (rows, columns)), shape=(side * side,) * 2)


# Between them these reach 8, 16 and 32-bit fields, both exact and rounded.
NUMBERS = {
    "signs": lambda rng, size: rng.choice([-1.0, 1.0], size),
    "small": lambda rng, size: rng.integers(-3, 4, size) / 4,
    "wide": lambda rng, size: rng.integers(-300, 301, size) / 256,
    "huge": lambda rng, size: rng.integers(-(10**5), 10**5, size) / 2**16,
    "real": lambda rng, size: rng.normal(size=size),
    "ragged": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-12, 12, size),
}


def random_machine(units, numbers="real", density=1.0, form="ising", seed=0, fields=True):
    rng = np.random.default_rng(seed)
    J = np.triu(NUMBERS[numbers](rng, (units, units)) * (rng.random((units, units)) < density), 1)
    h = NUMBERS[numbers](rng, units) * fields
    if form == "ising":
        return wr.BoltzmannMachine.from_ising(h, J)
    return wr.BoltzmannMachine.from_qubo(J + np.diag(h))


def kaufman(side, temperature):
    """The exact ln Z of the ferromagnetic `lattice(side)` (Kaufman 1949)."""
    k = 1 / temperature
    angles = np.pi * np.arange(2 * side) / side
    gamma = np.arccosh(np.maximum(np.cosh(2 * k) / np.tanh(2 * k) - np.cos(angles), 1))
    gamma[0] = 2 * k + np.log(np.tanh(k))
    halves = side * gamma.reshape(side, 2).T / 2
    logs = np.logaddexp(halves, -halves).sum(1)
    total = np.exp(logs - logs.max()) @ (1 + np.tanh(halves).prod(1))
    return side**2 / 2 * np.log(2 * np.sinh(2 * k)) + logs.max() + np.log(total / 2)

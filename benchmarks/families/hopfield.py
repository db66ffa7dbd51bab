"""Hopfield networks, beside Numba loops on BLAS fields and plain NumPy."""

import functools
import warnings

import numpy as np
import widrow as wr

from ..race import Race, close, survey, target

warnings.filterwarnings("ignore", ".* are not fixed points", wr.ConvergenceWarning)


@functools.cache
def numba_loops():
    import numba

    @numba.njit(fastmath=True, parallel=True)
    def recall(W, cues, known, temperature, max_sweeps):
        states = cues.copy()
        fields = states @ W
        for c in numba.prange(len(states)):
            s, h, order = states[c], fields[c], np.flatnonzero(~known)
            for _ in range(max_sweeps):
                # Twice as fast as numba's own shuffle.
                for a in range(len(order) - 1, 0, -1):
                    b = int(np.random.random() * (a + 1))  # noqa: NPY002
                    order[a], order[b] = order[b], order[a]
                moved = temperature > 0
                for i in order:
                    flip = s[i] * h[i] < 0
                    if temperature > 0:
                        odds = np.exp(2 * s[i] * h[i] / temperature)
                        flip = np.random.random() * (1 + odds) < 1  # noqa: NPY002
                    if flip:
                        s[i], moved = -s[i], True
                        step, row = s[i] + s[i], W[i]
                        for j in range(len(h)):
                            h[j] += step * row[j]
                if not moved:
                    break
        return states

    @numba.njit(fastmath=True)
    def storkey(P):
        n = P.shape[1]
        W = np.zeros((n, n), P.dtype)
        keep = P.dtype.type(1 + 2 / n)
        for k in range(len(P)):
            p = P[k]
            u = ((p / 2 - W @ p) / n).astype(P.dtype)
            for i in range(n):
                row, a, b = W[i], p[i], u[i]
                for j in range(n):
                    row[j] = keep * row[j] + a * u[j] + b * p[j]
                row[i] = 0
        return W

    return recall, storkey


def hollow(W):
    np.fill_diagonal(W, 0)
    return W


def draw(setting, units=None, count=None):
    units = units or setting.pick(25, 300, 1500)
    return setting.given(setting.rng.choice([-1.0, 1.0], (count or units // 10, units)))


def cues_of(setting, P, count):
    truth = P[np.arange(count) % len(P)]
    return truth, setting.given(np.where(setting.rng.random(truth.shape) < 0.1, -truth, truth))


def as_near(truth):
    """Random orders end in different states, so the mean overlaps are compared."""
    slack = 0.005 + 2 / np.sqrt(truth.size)
    return lambda ours, theirs: (ours.states * truth).mean() >= (theirs * truth).mean() - slack


def recall_race(setting, P, count, rule="hebb", heat=0.0, clamp=False):
    net = wr.Hopfield(rule).fit(P)
    W, (truth, cues) = np.array(net.weights_), cues_of(setting, P, count)
    known = (np.arange(len(W)) % 2 == 0) & clamp
    if clamp:
        cues = setting.given(np.where(known, truth, 0))
    temperature, sweeps = heat * len(W), 10 if heat else 1000
    options = {"temperature": temperature, "max_sweeps": sweeps, "known": known if clamp else None}

    def peer():
        start = np.where(known, cues, np.where(cues @ W > 0, 1, -1)) if clamp else cues
        start = np.ascontiguousarray(start, W.dtype)
        return numba_loops()[0](W, start, known, temperature, sweeps)

    shape = f"{len(P)} patterns of {len(W)}, {count} cues"
    ours = functools.partial(net.recall, cues, **options)
    return Race(ours, {"numba": peer}, as_near(truth), shape, count, "cue")


@target("Hopfield asynchronous recall", 10)
def asynchronous(setting):
    return recall_race(setting, draw(setting, 2048, 200), 1000)


def recall_survey(name, **options):
    @survey(name)
    def build(setting):
        return recall_race(setting, draw(setting), setting.pick(1, 100, 300), **options)


recall_survey("Hopfield.recall")
recall_survey("Hopfield.recall pinv", rule="pinv")
recall_survey("Hopfield.recall storkey", rule="storkey")
recall_survey("Hopfield.recall temperature", heat=0.2)
recall_survey("Hopfield.recall known", clamp=True)


@survey("Hopfield.recall without weights")
def implicit(setting):
    units = setting.pick(600, 2000, 6000)
    count = units // (200 if units < 4096 else 20)
    return recall_race(setting, draw(setting, units, count), setting.pick(1, 30, 50))


def fitted(setting):
    P = draw(setting)
    net = wr.Hopfield().fit(P)
    truth, cues = cues_of(setting, P, setting.pick(1, 100, 500))
    return net, P, truth, cues, f"{len(P)} patterns of {P.shape[1]}, {len(cues)} states"


@survey("Hopfield.recall sync")
def synchronous(setting):
    net, P, truth, cues, shape = fitted(setting)

    def peer():
        states, before, live = cues.copy(), np.zeros_like(cues), np.arange(len(cues))
        while len(live):
            now = states[live]
            # The half keeps a tie, and no other sign changes: the fields are whole numbers.
            after = np.sign((now @ P.T) @ P - (len(P) - 0.5) * now)
            going = (after != now).any(1) & (after != before[live]).any(1)
            states[live], before[live], live = after, now, live[going]
        return states

    return Race(lambda: net.recall(cues, update="sync"), {"numpy": peer}, as_near(truth), shape)


@survey("Hopfield.energy")
def energy(setting):
    net, P, _, cues, shape = fitted(setting)
    peers = {"numpy": lambda: (P.size - np.square(cues @ P.T).sum(1)) / 2}
    return Race(lambda: net.energy(cues), peers, close(1e-5), shape)


@survey("Hopfield.overlaps")
def overlaps(setting):
    net, P, _, cues, shape = fitted(setting)
    peers = {"numpy": lambda: cues @ P.T / P.shape[1]}
    return Race(lambda: net.overlaps(cues), peers, close(1e-6), shape)


@survey("Hopfield.diagnose")
def diagnose(setting):
    net, P, _, cues, shape = fitted(setting)

    def peer():
        m = cues @ P.T
        nearest = np.argsort(-np.abs(m), 1)[:, :7]
        members = np.sign(np.take_along_axis(m, nearest, 1))[:, :, None] * P[nearest]
        mixtures = [(np.sign(members[:, :k].sum(1)) == cues).all(1) for k in (3, 5, 7)]
        return np.abs(m).max(1) / P.shape[1], mixtures

    def agree(ours, theirs):
        return close(1e-6)(np.abs(ours.overlap), theirs[0])

    return Race(lambda: net.diagnose(cues), {"numpy": peer}, agree, shape)


def centered(P):
    shifted = P - P.mean()
    return hollow(shifted.T @ shifted)


def perceptron(P):
    W = np.zeros((P.shape[1],) * 2, P.dtype)
    for _ in range(1000):
        held = True
        for batch in np.split(P, range(48, len(P), 48)):
            steps = batch * (batch * (batch @ W) <= len(W))
            if steps.any():
                W += np.vstack([steps, batch]).T @ np.vstack([batch, steps])
                W, held = hollow(W), False
        if held:
            break
    return W


RULES = {
    "hebb": lambda P: hollow(P.T @ P),
    "centered": centered,
    "pinv": lambda P: hollow(P.T @ np.linalg.solve(P @ P.T, P)),
    "storkey": lambda P: numba_loops()[1](np.ascontiguousarray(P)),
    "perceptron": perceptron,
}


def unstable(W, P):
    """``fit`` also checks that the patterns are fixed points, so its peers do."""
    return W, np.flatnonzero((P * (P @ W) < 0).any(1))


def same_weights(net, theirs):
    return close(1e-3)(net.weights_, theirs[0])


def fit_survey(rule):
    @survey(f"Hopfield.fit {rule}")
    def build(setting):
        P = draw(setting)
        peers = {"numba" if rule == "storkey" else "numpy": lambda: unstable(RULES[rule](P), P)}
        return Race(lambda: wr.Hopfield(rule).fit(P), peers, same_weights, str(P.shape))


for name in RULES:
    fit_survey(name)


@survey("Hopfield.partial_fit")
def partial_fit(setting):
    import copy

    P = draw(setting)
    net, W = wr.Hopfield().fit(P[:-1]), hollow(P[:-1].T @ P[:-1])
    peers = {"numpy": lambda: unstable(hollow(W + np.outer(P[-1], P[-1])), P)}
    return Race(lambda: copy.deepcopy(net).partial_fit(P[-1:]), peers, same_weights, str(P.shape))


def retrieved(setting, P, cues, truth):
    P, free = np.ascontiguousarray(P), np.zeros(P.shape[1], bool)
    states = numba_loops()[0](hollow(P.T @ P), np.ascontiguousarray(cues), free, 0.0, 1000)
    return (states * truth).mean()


def same_overlap(scan, theirs):
    return abs(scan.overlap[0] - theirs) <= 0.05 + 5 * scan.overlap_error[0]


@survey("Hopfield.scan_basins")
def scan_basins(setting):
    net, P, *_ = fitted(setting)
    peers = {"numba": lambda: retrieved(setting, P, *cues_of(setting, P, 200)[::-1])}
    return Race(lambda: net.scan_basins([0.1]), peers, same_overlap, str(P.shape))


@survey("Hopfield.scan_capacity")
def scan_capacity(setting):
    units = setting.pick(25, 200, 800)

    def peer():
        sets = (draw(setting, units, round(0.12 * units)) for _ in range(10))
        return np.mean([retrieved(setting, P, P[:50], P[:50]) for P in sets])

    ours = functools.partial(wr.Hopfield().scan_capacity, [0.12], n_units=units)
    return Race(ours, {"numba": peer}, same_overlap, f"{units} units")

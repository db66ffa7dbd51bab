"""Brain-state-in-a-box and the modern Hopfield network, beside plain NumPy."""

import copy
import warnings

import numpy as np
import widrow as wr

from ..race import Race, close, survey

warnings.filterwarnings("ignore", ".* are not fixed points", wr.ConvergenceWarning)


class Box:
    def __init__(self, P):
        self.P = P.copy()

    def sweep(self, x):
        return np.clip(x + (x @ self.P.T * (0.5 / x.shape[1])) @ self.P, -1, 1)

    def energy(self, x):
        return -np.square(x @ self.P.T).sum(1) / (4 * x.shape[1])


class Softmax:
    def __init__(self, P, beta=None):
        self.P, self.squares = P.copy(), np.einsum("ij,ij->i", P, P)
        self.beta = beta or 1000 / float(P.var(0).sum())
        if beta:
            self.squares[:] = self.squares.max()

    def odds(self, x):
        z = x @ self.P.T - self.squares / 2
        top = z.max(1, keepdims=True)
        # The floor spares NumPy the slow subnormal numbers.
        return np.exp(np.maximum(self.beta * (z - top), -40)), top[:, 0]

    def sweep(self, x):
        odds = self.odds(x)[0]
        return (odds / odds.sum(1, keepdims=True)) @ self.P

    def energy(self, x):
        odds, top = self.odds(x)
        return np.einsum("ij,ij->i", x, x) / 2 - top - np.log(odds.mean(1)) / self.beta


def settle(peer, cues):
    states, live = cues.copy(), np.arange(len(cues))
    for _ in range(1000):
        now = states[live]
        after = peer.sweep(now)
        moving = np.abs(after - now).max(1) > 1e-5 * np.abs(now).max(1)
        live = live[moving]
        states[live] = after[moving]
        if not len(live):
            break
    return states


def stored(build, P):
    """``fit`` also sweeps 24 of the patterns, to see that they hold, so its peer does."""
    peer = build(P)
    peer.sweep(P[:24])
    return peer


def surveys(name, ours, theirs, load):
    def draw(setting):
        units = setting.pick(25, 200, 800)
        P = setting.rng.choice([-1.0, 1.0], (max(2, round(load * units)), units))
        truth = P[np.arange(setting.pick(1, 100, 500)) % len(P)]
        cues = np.where(setting.rng.random(truth.shape) < 0.1, -0.5, 0.5) * truth
        return setting.given(P), setting.given(cues), f"{P.shape}, {len(cues)} cues"

    def same_energies(cues):
        return lambda memory, peer: close(1e-3)(memory.energy(cues), peer.energy(cues))

    @survey(f"{name}.fit")
    def fit(setting):
        P, cues, shape = draw(setting)
        peers = {"numpy": lambda: stored(theirs, P)}
        return Race(lambda: ours().fit(P), peers, same_energies(cues), shape)

    @survey(f"{name}.partial_fit")
    def partial_fit(setting):
        P, cues, shape = draw(setting)
        memory = ours().fit(P[:-1])
        peers = {"numpy": lambda: stored(theirs, np.vstack([P[:-1], P[-1:]]))}
        return Race(
            lambda: copy.deepcopy(memory).partial_fit(P[-1:]), peers, same_energies(cues), shape
        )

    @survey(f"{name}.recall")
    def recall(setting):
        P, cues, shape = draw(setting)
        memory, peer = ours().fit(P), theirs(P)
        peers = {"numpy": lambda: settle(peer, cues)}
        return Race(lambda: memory.recall(cues).states, peers, close(1e-3), shape)

    @survey(f"{name}.energy")
    def energy(setting):
        P, cues, shape = draw(setting)
        memory, peer = ours().fit(P), theirs(P)
        peers = {"numpy": lambda: peer.energy(cues)}
        return Race(lambda: memory.energy(cues), peers, close(1e-3), shape)


surveys("BrainStateInABox", wr.BrainStateInABox, Box, 0.05)
surveys("ModernHopfield", wr.ModernHopfield, Softmax, 2)
surveys("ModernHopfield(beta)", lambda: wr.ModernHopfield(0.1), lambda P: Softmax(P, 0.1), 2)

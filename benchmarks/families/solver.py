"""``solve`` to the value that tabu search reaches in a second, and the reading of problem files."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import widrow as wr

from ..race import Race, Setting, survey, target
from ..solve import PENALTIES, by_tabu

FOLDER = tempfile.TemporaryDirectory()


def to_tabus_value(name: str, s: Setting) -> Race:
    Q, _ = PENALTIES[name](s.rng)
    goal = by_tabu(Q, 1, 0) + 1e-9 * abs(Q).max()
    machine = wr.BoltzmannMachine.from_qubo(Q)
    return Race(
        lambda: machine.solve(target=goal, random_state=0),
        {"TabuSampler": lambda: by_tabu(Q, 1, 0)},
        lambda ours, _: ours.stop == "goal",
        f"{len(Q)} units",
    )


for problem in PENALTIES:
    target(problem, 10)(functools.partial(to_tabus_value, problem))


@survey("from_file")
def from_file(s: Setting) -> Race:
    from scipy.sparse import coo_array

    nodes, path = s.pick(31, 2000, 100_000), Path(FOLDER.name, "ring.txt")
    first = np.tile(np.arange(nodes), 3)
    second = (first + np.repeat([1, 2, 3], nodes)) % nodes
    lines = np.c_[first + 1, second + 1, s.rng.integers(1, 10, 3 * nodes)]
    np.savetxt(path, lines, "%d", header=f"{nodes} {len(lines)}", comments="")

    def plain() -> coo_array:
        i, j, weights = np.loadtxt(path, skiprows=1, unpack=True)
        return coo_array((weights, (i.astype(int) - 1, j.astype(int) - 1))).tocsr()

    return Race(
        lambda: wr.BoltzmannMachine.from_file(path, "maxcut"),
        {"NumPy": plain},
        lambda ours, J: ours.energy(np.ones((1, nodes)))[0] == J.sum(),
        f"{len(lines)} edges",
    )

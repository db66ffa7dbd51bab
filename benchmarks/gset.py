"""Max-Cut on the Gset graphs: the time to the best-known cut, or the best cut within a limit.

    python -m benchmarks.gset --data FOLDER [G1 G11 ...]

FOLDER holds gset/G1.txt and the like. Each solver gets one thread and its own default schedule,
and works in rounds of 32 reads whose sweeps double from 100 to 12,800 and then stay there.
dwave-samplers can stop after any read; widrow's reads end together.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import widrow as wr

from .spin_problems import as_bqm, dwave, dwave_betas

BEST_KNOWN = {"G1": 11624, "G11": 564, "G14": 3064, "G22": 13359, "G43": 6660}
READS = 32

# From a graph and a seed to the energies of one batch of reads after another.
Solver = Callable[[Any, int], Iterator[Any]]


def read_graph(path: Path) -> Any:
    """The couplings J whose energy is (the total weight) - 2 (the cut)."""
    import scipy.sparse

    with path.open() as lines:
        nodes = int(next(lines).split()[0])
        rows, columns, weights = np.loadtxt(lines, dtype=int).T
    return scipy.sparse.coo_array((weights * 1.0, (rows - 1, columns - 1)), (nodes, nodes))


def rounds(seed: int) -> Iterator[tuple[int, int]]:
    """The sweeps and the seed of each round."""
    return ((100 * 2 ** min(k, 7), 100_000 * seed + READS * k) for k in itertools.count())


def with_widrow(J: Any, seed: int) -> Iterator[Any]:
    machine = wr.BoltzmannMachine.from_ising(None, J, n_threads=1)
    for sweeps, own in rounds(seed):
        yield machine.anneal(READS, sweeps, random_state=own).energies


def with_dwave(J: Any, seed: int) -> Iterator[Any]:
    bqm = as_bqm(J)
    ends = dwave_betas(bqm, 2)
    for sweeps, own in rounds(seed):
        # Short reads go together, so that setting up the problem does not count for much.
        reads = max(1, min(READS, 6400 // sweeps))
        for k in range(READS // reads):
            yield dwave(bqm, np.geomspace(*ends, sweeps), reads, seed=own + k)()


def trial(solver: Solver, J: Any, goal: int, limit: float, seed: int) -> tuple[int, float]:
    """The best cut found within the limit, and the seconds to the goal (infinite if missed)."""
    best, start = 0, time.perf_counter()
    for energies in solver(J, seed):
        elapsed = time.perf_counter() - start
        if elapsed > limit:
            break
        best = max(best, round((J.sum() - energies.min()) / 2))
        if best >= goal:
            return best, elapsed
    return best, float("inf")


def main() -> None:
    solvers = {"widrow": with_widrow, "dwave-samplers": with_dwave}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(BEST_KNOWN))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--solvers", nargs="+", choices=solvers, default=list(solvers))
    args = parser.parse_args()
    next(with_dwave(read_graph(args.data / "gset" / f"{args.graphs[0]}.txt"), 0))  # its imports
    print(
        "| Graph | Best known | Solver | Reached | Median time | Best cut |\n"
        "|---|---|---|---|---|---|"
    )
    for name in args.graphs:
        J, goal = read_graph(args.data / "gset" / f"{name}.txt"), BEST_KNOWN[name]
        for solver in args.solvers:
            trials = [trial(solvers[solver], J, goal, args.seconds, seed) for seed in args.seeds]
            cuts, times = zip(*trials, strict=True)
            median = statistics.median(times)
            taken = f"{median:.2g} s" if median <= args.seconds else f"over {args.seconds:g} s"
            reached = f"{sum(cut >= goal for cut in cuts)} of {len(cuts)}"
            print(f"| {name} | {goal} | {solver} | {reached} | {taken} | {max(cuts)} |", flush=True)


if __name__ == "__main__":
    main()

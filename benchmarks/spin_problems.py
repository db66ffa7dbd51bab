"""Ising problems for the annealing benchmarks, and dwave-samplers at its quickest."""

from collections.abc import Callable
from typing import Any

import numpy as np


def lattice(side: int, couplings: Any = -1.0) -> Any:
    """The J of a periodic square lattice."""
    import scipy.sparse

    sites = np.arange(side * side).reshape(side, side)
    columns = np.concatenate([np.roll(sites, -1, axis).ravel() for axis in (0, 1)])
    values = np.broadcast_to(couplings, columns.shape).copy()
    return scipy.sparse.coo_array(
        (values, (np.tile(sites.ravel(), 2), columns)), (side * side,) * 2
    )


def graph(rng: np.random.Generator, units: int, density: float, draw: Callable[[int], Any]) -> Any:
    """The J of a random graph, with `draw(edges)` as its couplings."""
    import scipy.sparse

    rows, columns = np.nonzero(np.triu(rng.random((units, units)) < density, 1))
    return scipy.sparse.coo_array((draw(len(rows)), (rows, columns)), (units, units))


def as_bqm(J: Any) -> Any:
    import dimod

    return dimod.BQM.from_numpy_vectors(np.zeros(J.shape[0]), (J.row, J.col, J.data), 0, "SPIN")


def dwave_betas(bqm: Any, sweeps: int) -> np.ndarray:
    """dwave-samplers' default schedule, found once so that a race does not charge it for that."""
    from dwave.samplers import SimulatedAnnealingSampler

    return np.geomspace(
        *SimulatedAnnealingSampler().sample(bqm, num_sweeps=1).info["beta_range"], sweeps
    )


def dwave(
    bqm: Any, betas: np.ndarray, reads: int, rule: str = "Metropolis", seed: int = 0
) -> Callable[[], Any]:
    """A call that gives the reads' energies. It enters dwave-samplers below its Python layer."""
    from dwave.samplers.sa.simulated_annealing import simulated_annealing

    linear, (rows, columns, values), _ = bqm.to_numpy_vectors()
    start = np.random.default_rng(seed).choice(np.array([-1, 1], "i1"), (reads, len(linear)))
    return lambda: simulated_annealing(
        reads, linear, rows, columns, values, 1, betas, seed, start.copy(), False, rule
    )[1]

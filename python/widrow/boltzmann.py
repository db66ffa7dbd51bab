"""The Boltzmann machine: solving, annealing, sampling, tempering and learning."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _likelihood, _problem_files, _sampling, _solving
from ._arrays import as_array
from ._model import Model
from ._runs import LogPartition, Reads, Samples, Solution
from ._sampling import ChainUpdate
from ._types import Array, ArrayLike, Callback, LearningRate, Seed

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Self

Cooling = Literal["geometric", "linear"]


class BoltzmannMachine(Model, kind="BoltzmannMachine"):
    """Binary units whose states have probabilities in proportion to exp(-E / T) (Abdi 3.5-3.7).

    Build one with ``from_weights``, ``from_ising``, ``from_qubo`` or ``from_file``, or learn one
    with ``fit``. The options concern learning, apart from the last four.

    Parameters
    ----------
    n_hidden : int
        Hidden units. They come after the visible ones.
    learning_rate : "auto", float, mapping or sequence
        A number or a schedule gives the plain rule of Ackley, Hinton and Sejnowski. "auto" solves
        the inverse Ising problem, or with hidden units scales each step by its gradient's size.
    max_epochs : int
        An epoch is one change of all the weights, from all the patterns.
    tol : float or None
        The error to reach: with exact statistics the machine's divergence from the data, in nats,
        and otherwise the mean squared difference between clamped and free co-occurrences.
    patience : int or None
        Stop after so many epochs without progress.
    statistics : {"auto", "exact", "sampled"}
        How co-occurrences are found. "auto" enumerates up to 20 units, or 14 for the gradient rule.
    n_chains, n_sweeps : int
        For sampled statistics: the tempered free-running chains, and each phase's sweeps an epoch.
        Inverse Ising chooses its own sweeps, within bounds that grow with their product.
    penalty : float or None
        The likelihood of all the rows loses penalty / 2 times the sum of the squared weights, as
        between 0/1 units. By default min(0.1, rows / 1000) for inverse Ising, and otherwise 0.
    moment_tol : float or None
        The error of the visible means and pair moments to reach, in the data's standard errors.
        By default well under 1. ``report_.residual`` gives it.
    coding : {"binary", "bipolar"} or None
        The coding of the patterns, 0/1 or -1/+1, where they do not show it.
    random_state : int, Generator or None
        Seeds learning, and any call that is given no seed of its own.
    n_threads : int or None
    callback : callable or None
        Called after each epoch, and after each round of ``solve``. True ends the run.
    verbose : bool
        Shows a progress bar for the same.

    Attributes
    ----------
    weights_ : ndarray of shape (units, units)
    thresholds_ : ndarray of shape (units,)
        However the machine was made, E = -s'Ws / 2 + thresholds's, with a zero diagonal.
    coding_ : {"binary", "bipolar"}

    Examples
    --------
    >>> import widrow as wr
    >>> triangle = wr.BoltzmannMachine.from_ising([0, 0, 0], [[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    >>> triangle.anneal(n_reads=4, random_state=0).energies
    array([-1., -1., -1., -1.])
    >>> xor = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> machine = wr.BoltzmannMachine(n_hidden=2, random_state=0).fit(xor)
    >>> machine.complete([[1, 0, 0], [1, 1, 1]], known=[True, True, False])
    array([[1, 0, 1],
           [1, 1, 0]])
    """

    def __init__(
        self,
        n_hidden: int = 0,
        *,
        learning_rate: LearningRate = "auto",
        max_epochs: int = 1000,
        tol: float | None = None,
        patience: int | None = None,
        statistics: Literal["auto", "exact", "sampled"] = "auto",
        n_chains: int = 32,
        n_sweeps: int = 10,
        penalty: float | None = None,
        moment_tol: float | None = None,
        coding: Literal["binary", "bipolar"] | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_weights(
        cls, weights: Any, thresholds: ArrayLike | None = None, **options: Any
    ) -> Self:
        """0/1 units with E = -s'Ws / 2 + thresholds's. W is symmetric, dense or scipy.sparse."""
        return cls(**options)._from_matrix("weights", weights, {"thresholds": thresholds})

    @classmethod
    def from_ising(
        cls,
        h: ArrayLike | None,
        J: Any,
        pairs: Literal["once", "sum"] | None = None,
        **options: Any,
    ) -> Self:
        """-1/+1 units with E = h's + s'Js, as in dimod. J is a triangle, dense or scipy.sparse.

        A J that holds both (i, j) and (j, i) needs `pairs`: "once" if it is symmetric and each
        pair counts once, or "sum" for s'Js as it stands.
        """
        return cls(**options)._from_matrix("J", J, {"h": h}, pairs=pairs)

    @classmethod
    def from_qubo(cls, Q: Any, **options: Any) -> Self:
        """0/1 units with E = s'Qs. Q is square, dense or scipy.sparse."""
        return cls(**options)._from_matrix("Q", Q, {})

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str], format: _problem_files.Format, **options: Any
    ) -> Self:
        """The problem in a text file.

        Parameters
        ----------
        format : {"maxcut", "qubo", "biqmac"}
            "maxcut" is a graph of Gset or Biq Mac. Its units are -1/+1, and E is the total weight
            less twice the cut. "qubo" is qbsolv's format, and "biqmac" that of Biq Mac's
            ``.sparse`` files. Their units are 0/1, and E is the file's objective.
        """
        problem = _problem_files.read(path, format)
        return cls(**options)._assign(problem.arrays(), n_units=problem.units)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learns afresh from the patterns `X` (rows, visible units), coded 0/1, bool or -1/+1."""
        return self._fit({"X": X})

    def partial_fit(self, X: ArrayLike, y: None = None, *, epochs: int | None = 1) -> Self:
        """Goes on for exactly `epochs`, or with None until ``tol`` or a further ``max_epochs``."""
        return self._partial_fit({"X": X}, epochs)

    def solve(
        self,
        time_limit: float | None = None,
        target: float | None = None,
        max_rounds: int | None = None,
        initial_states: ArrayLike | None = None,
        known: ArrayLike | None = None,
        random_state: Seed = None,
        executor: Executor | None = None,
    ) -> Solution:
        """The state of least energy that a search by several methods finds. It needs no tuning.

        The first limit to be met ends the run. With none, it takes a fixed amount of work, about a
        second for a thousand units. Ctrl-C raises KeyboardInterrupt, with the best so far as its
        ``solution``.

        Parameters
        ----------
        time_limit : float
            In seconds.
        target : float
            An energy that is low enough. With no other limit, the run gives up after ten times
            the fixed amount of work.
        max_rounds : int
            A result's ``rounds``, with its ``seed`` as `random_state`, repeats that run.
        initial_states : array of shape (units,) or (states, units)
            States to improve on. The result is no worse than any of them.
        known : mask of shape (units,)
            These units stay as `initial_states` has them, and the rest are searched afresh.
        executor : concurrent.futures.Executor
            Within a `time_limit`, each worker makes a search with a seed of its own, and the best
            search is returned. Without one, the run is a single search, and stays here.

        Examples
        --------
        >>> import widrow as wr
        >>> best = wr.BoltzmannMachine.from_qubo([[-1, 3, 0], [0, -2, 3], [0, 0, -2]]).solve()
        >>> best.state, best.energy
        (array([1, 0, 1], dtype=int8), -3.0)
        """
        arguments = {"time_limit": time_limit, "target": target, "max_rounds": max_rounds}
        arrays = {"initial_states": initial_states, "known": known}
        return _solving.solve(self, arrays, arguments | {"random_state": random_state}, executor)

    def anneal(
        self,
        n_reads: int | None = None,
        n_sweeps: int | None = None,
        temperature_range: tuple[float, float] | None = None,
        schedule: Cooling | ArrayLike = "geometric",
        update: Literal["metropolis", "gibbs"] = "metropolis",
        initial_states: ArrayLike | None = None,
        known: ArrayLike | None = None,
        random_state: Seed = None,
        *,
        first_index: int = 0,
        executor: Executor | None = None,
    ) -> Reads:
        """Seeks states of low energy, by cooling independent reads.

        Parameters
        ----------
        n_reads : int
            By default 32, or the rows of `initial_states` if it has several.
        n_sweeps : int
            Each tries every unit once. By default 1000, or the length of a listed `schedule`.
        temperature_range : (float, float)
            The first and the last temperature. By default the run adapts to the couplings and ends
            at T = 0; ``temperatures`` shows how.
        schedule : "geometric", "linear", or one temperature a sweep
        update : {"metropolis", "gibbs"}
            "gibbs" is equation 3.6.
        initial_states : array of shape (units,) or (reads, units)
            By default random.
        known : mask of shape (units,) or (reads, units)
            These units stay as `initial_states` has them, and the rest start at random.
        random_state, first_index
            Read k depends on the seed and on ``first_index + k`` alone.
        executor : concurrent.futures.Executor
            Shares out the reads, with the same result.
        """
        arrays = {"initial_states": initial_states, "known": known}
        arguments: dict[str, Any] = {
            "n_reads": n_reads,
            "n_sweeps": n_sweeps,
            "temperature_range": temperature_range,
            "update": update,
            "random_state": random_state,
            "first_index": first_index,
        }
        (arguments if isinstance(schedule, str) else arrays)["schedule"] = schedule
        results = _sampling.run(self, "anneal", arrays, arguments, executor)
        return Reads(results["states"], results["energies"], int(results["seed"]))

    def temperatures(
        self,
        n_sweeps: int | None = None,
        temperature_range: tuple[float, float] | None = None,
        schedule: Cooling | ArrayLike = "geometric",
    ) -> Array:
        """The temperature of each sweep that ``anneal`` would make."""
        return self._call(
            "temperatures",
            {},
            n_sweeps=n_sweeps,
            temperature_range=temperature_range,
            schedule=schedule,
        )["result"]

    def sample(
        self,
        n_samples: int,
        temperature: ArrayLike | None = None,
        n_chains: int | None = None,
        burn_in: int | Literal["auto"] | None = "auto",
        thin: int | None = None,
        initial_states: ArrayLike | None = None,
        known: ArrayLike | None = None,
        keep_states: bool = True,
        resume: Samples | None = None,
        random_state: Seed = None,
        *,
        update: ChainUpdate = "auto",
        overlaps: bool | None = None,
        first_index: int | None = None,
        executor: Executor | None = None,
    ) -> Samples:
        """`n_samples` from each of `n_chains` independent Markov chains, in equilibrium.

        Parameters
        ----------
        temperature : float, or one a chain
            By default 1.
        n_chains : int
            By default as many as there are temperatures or initial states, or 1.
        burn_in : "auto" or int
            The sweeps from a chain's beginning that give no sample. "auto" takes as many as pilot
            chains from different starts need to agree, and warns if they never do.
        thin : int
            The sweeps from one sample to the next; by default 1.
        keep_states : bool
            False keeps only the observables.
        resume : Samples
            Goes on with these chains as if they had never stopped. Options that are left out are
            theirs.
        update : {"auto", "gibbs", "cluster", "jump"}
            Single flips, Swendsen and Wang's clusters, or single flips with jumps between valleys.
            "auto" goes by pilot chains. It takes clusters for a ferromagnet near or below its
            critical point, and jumps for a machine fitted to bursty spikes.
        overlaps : bool
            Runs an independent twin beside each chain, and records their overlap.
        initial_states, known, random_state, first_index, executor
            As for ``anneal``.
        """
        return _sampling.chains(self, "sample", locals(), temperature=temperature)

    def temper(
        self,
        n_samples: int,
        temperatures: ArrayLike | None = None,
        n_chains: int | None = None,
        burn_in: int | Literal["auto"] | None = "auto",
        thin: int | None = None,
        initial_states: ArrayLike | None = None,
        known: ArrayLike | None = None,
        keep_states: bool = True,
        resume: Samples | None = None,
        random_state: Seed = None,
        *,
        temperature_range: tuple[float, float] | None = None,
        update: ChainUpdate = "auto",
        overlaps: bool | None = None,
        first_index: int | None = None,
        executor: Executor | None = None,
    ) -> Samples:
        """Parallel tempering, for machines whose plain chains stick in one valley.

        Each chain has a replica at each of `temperatures`, and neighbours may swap states after
        every sweep. A `temperature_range` in their place gives the ladder's two ends, and the rungs
        between them are chosen so that about half of all swaps succeed. The hot end may be
        infinite. The other parameters are those of ``sample``. The results have an axis of
        temperatures after that of the chains.
        """
        ladder = {"temperature": temperatures, "temperature_range": temperature_range}
        return _sampling.chains(self, "temper", locals(), **ladder)

    def energy(self, states: ArrayLike) -> Array:
        """The energy, in float64, of each state along the last axis of `states`."""
        if getattr(states, "ndim", 0) <= 2:
            return self._call("energy", {"states": states})["result"][()]
        array = as_array(states, "states")
        return self.energy(array.reshape(-1, array.shape[-1])).reshape(array.shape[:-1])

    def complete(
        self,
        X: ArrayLike,
        known: ArrayLike,
        n_reads: int = 16,
        n_sweeps: int = 100,
        random_state: Seed = None,
        *,
        first_index: int = 0,
    ) -> Array:
        """The visible patterns `X`, with the units outside the mask `known` filled in.

        Each row is annealed `n_reads` times with its known units clamped, and the read of least
        energy gives the answer.
        """
        return self._call(
            "complete",
            {"X": X, "known": known},
            n_reads=n_reads,
            n_sweeps=n_sweeps,
            random_state=random_state,
            first_index=first_index,
        )["result"]

    def log_partition(
        self, temperature: float = 1.0, random_state: Seed = None, *, tol: float | None = None
    ) -> LogPartition:
        """ln Z and its standard error: exact up to 24 units, then by annealed importance sampling.

        `tol` is the error to reach. By default it is 0.01, or what a few seconds of work give.

        Examples
        --------
        >>> import widrow as wr
        >>> round(wr.BoltzmannMachine.from_qubo([[0]]).log_partition().value, 4)
        0.6931
        """
        return _likelihood.log_partition(
            self, temperature=temperature, random_state=random_state, tol=tol
        )

    def log_likelihood(
        self, X: ArrayLike, *, random_state: Seed = None, tol: float | None = None
    ) -> Array:
        """ln P of each visible pattern at T = 1.

        It is exact up to 24 units. Beyond, all rows share the error of ``log_partition``, which
        each call estimates anew from these arguments. With no seed, even the machine's, it takes 0.
        """
        return _likelihood.log_likelihood(self, X, random_state, tol)

    @property
    def weights_(self) -> Array:
        """(units, units), the visible units first."""
        return self._array("weights")

    @property
    def thresholds_(self) -> Array:
        """(units,)"""
        return self._array("thresholds")

    @property
    def coding_(self) -> str:
        """Whether the units are "binary" (0/1) or "bipolar" (-1/+1)."""
        return "bipolar" if self._array("unit_values")[0] else "binary"

    def _from_matrix(
        self, name: str, matrix: Any, vector: dict[str, Any], **arguments: Any
    ) -> Self:
        if any(isinstance(given, Mapping) for given in (matrix, *vector.values())):
            raise TypeError(
                f"{name} and its vector must be arrays; for dicts of labelled variables, use "
                "widrow.dimod.SolvingSampler or widrow.dimod.AnnealingSampler"
            )
        if not hasattr(matrix, "tocoo"):
            return self._assign({name: matrix, **vector}, **arguments)
        if matrix.shape != (matrix.shape[0],) * 2:
            raise ValueError(f"{name} must be square; got shape {matrix.shape}")
        listed = matrix.tocoo(copy=False)
        entries = {name: listed.data, "rows": listed.row, "columns": listed.col}
        return self._assign(entries | vector, n_units=matrix.shape[0], **arguments)

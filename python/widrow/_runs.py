"""What solving, annealing and sampling return."""

from dataclasses import dataclass

from ._types import Array

SOLVE_STOPS = ("goal", "time", "budget", "callback")


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """The best state that ``solve`` found.

    Attributes
    ----------
    state : int8 ndarray of shape (units,)
    energy : float
    rounds, seed : int
        Passing them as ``max_rounds`` and ``random_state`` repeats the run.
    history : float64 ndarray of shape (improvements, 2)
        The round and the energy of each improvement. Round 0 is the starting state.
    stop : {"goal", "time", "budget", "callback"}
        "callback" also stands for Ctrl-C.
    """

    state: Array
    energy: float
    rounds: int
    seed: int
    history: Array
    stop: str

    def __repr__(self) -> str:
        return (
            f"Solution({len(self.state)} units, energy={self.energy:.12g}, stop={self.stop!r}, "
            f"rounds={self.rounds}, seed={self.seed})"
        )


@dataclass(frozen=True, eq=False)
class Reads:
    """The final states of an annealing run, in read order.

    Attributes
    ----------
    states : int8 ndarray of shape (reads, units)
    energies : float64 ndarray of shape (reads,)
    seed : int
        Passing it as ``random_state`` repeats the run.
    """

    states: Array
    energies: Array
    seed: int

    def __repr__(self) -> str:
        reads, units = self.states.shape
        return (
            f"Reads({reads} of {units} units, least energy {self.energies.min():.6g}, "
            f"mean {self.energies.mean():.6g}, seed={self.seed})"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """What chains visited. After ``temper``, an axis of temperatures follows that of the chains.

    Attributes
    ----------
    states : int8 ndarray of shape (chains, samples, units), or None without ``keep_states``
    energies : float64 ndarray of shape (chains, samples)
    magnetizations : float64 ndarray of shape (chains, samples)
        The mean of the units' values.
    overlaps : float64 ndarray of shape (chains, samples), or None without ``overlaps``
        The share of units that agree with the chain's twin, less the share that differ.
    final_states : int8 ndarray of shape (chains, units)
    swap_rates : float64 ndarray of shape (chains, temperatures - 1), or None after ``sample``
        The share of this call's tries in which each pair of neighbouring temperatures swapped.
    ess, rhat : float64 ndarray of shape (2,), or None with fewer than 4 samples a chain
        For the energy and for the magnetisation, over all chains that sample one distribution: the
        number of independent samples that they are worth, and how far they disagree, which should
        be within about 1.01. They are ArviZ's defaults. After ``temper`` there is a row for each
        temperature. An axis of chains comes first if their temperatures or clamped units differ.
    temperatures : float64 ndarray
        One a chain, or after ``temper`` the ladder.
    burn_in : int
    update : {"gibbs", "cluster", "jump"}
        What the chains used. Each is an array, with an item a chain, if chains differ in it.
    equilibrated : bool ndarray of shape (chains,), or None unless ``burn_in`` was chosen
        Whether the pilot chains agreed.
    checkpoint : uint8 ndarray
        What ``resume`` needs, a row for each chain.
    seed : int
        Passing it as ``random_state`` repeats the run.
    """

    states: Array | None = None
    energies: Array
    magnetizations: Array
    overlaps: Array | None = None
    final_states: Array
    swap_rates: Array | None = None
    ess: Array | None = None
    rhat: Array | None = None
    temperatures: Array
    burn_in: int | Array
    update: str | Array
    equilibrated: Array | None = None
    checkpoint: Array
    seed: int

    def __repr__(self) -> str:
        chains, *rungs, samples = self.energies.shape
        ladder = f" at {rungs[0]} temperatures" if rungs else ""
        return (
            f"Samples({samples} from each of {chains} chains{ladder}, "
            f"{self.final_states.shape[-1]} units, seed={self.seed})"
        )


@dataclass(frozen=True)
class LogPartition:
    """ln Z, where Z is the sum of exp(-E / T) over all states. The free energy is -T ln Z.

    Attributes
    ----------
    value : float
    error : float
        The standard error of ``value``; 0 where it is exact.
    """

    value: float
    error: float

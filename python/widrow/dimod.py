"""A dimod sampler that anneals on widrow. It needs the extra ``dimod``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._extras import require
from ._types import Array, ArrayLike
from .boltzmann import BoltzmannMachine

if TYPE_CHECKING:
    from concurrent.futures import Executor

dimod = require("dimod", "dimod")

__all__ = ["AnnealingSampler"]

# Stands for the infinite temperature of beta = 0.
_HOTTEST = 1e300


def _spelling(label: Hashable) -> str:
    """Text for a label that, unlike the repr of a frozenset, is the same in every process."""
    if isinstance(label, frozenset):
        return repr(sorted(map(_spelling, label)))
    return repr(tuple(map(_spelling, label)) if isinstance(label, tuple) else label)


def _in_order(variables: Iterable[Any]) -> list[Any]:
    """An order that does not depend on how the model was built, as from a set of strings."""
    labels = list(variables)
    kinds = set(map(type, labels))
    plain = kinds == {str} or all(issubclass(kind, int | np.integer) for kind in kinds)
    return sorted(labels) if plain else sorted(labels, key=_spelling)


def _temperatures(betas: ArrayLike, name: str) -> Array:
    betas = np.asarray(betas, dtype=float)
    if betas.ndim != 1 or not (betas >= 0).all():
        raise ValueError(f"{name} must be a sequence of numbers of at least 0; got {betas}")
    return np.asarray(1 / np.maximum(betas, 1 / _HOTTEST))


def _machine(bqm: Any, labels: list[Any], n_threads: int | None) -> BoltzmannMachine:
    linear, (rows, columns, values), _ = bqm.to_numpy_vectors(variable_order=labels)
    if bqm.vartype is dimod.SPIN:
        arrays = {"J": values, "h": linear, "rows": rows, "columns": columns}
    else:
        units = np.arange(len(labels))
        arrays = {
            "Q": np.concatenate([linear, values]),
            "rows": np.concatenate([units, rows]),
            "columns": np.concatenate([units, columns]),
        }
    return BoltzmannMachine(n_threads=n_threads)._assign(arrays, n_units=len(labels))


def _schedule(
    machine: BoltzmannMachine,
    sweeps: int | None,
    per_beta: int,
    kind: str,
    beta_range: ArrayLike | None,
    betas: ArrayLike | None,
) -> Array:
    """The temperature of each sweep."""
    if kind not in ("geometric", "linear", "custom"):
        raise ValueError(
            f'beta_schedule_type must be "geometric", "linear" or "custom"; got {kind!r}'
        )
    if (kind == "custom") != (betas is not None):
        raise ValueError('beta_schedule and beta_schedule_type="custom" go together')
    if per_beta < 1 or (sweeps or 0) < 0:
        raise ValueError("num_sweeps must be at least 0, and num_sweeps_per_beta at least 1")
    if betas is not None:
        listed = np.repeat(_temperatures(betas, "beta_schedule"), per_beta)
        if sweeps not in (None, len(listed)):
            raise ValueError(
                f"beta_schedule makes {len(listed)} sweeps, but num_sweeps is {sweeps}"
            )
        return listed
    steps, rest = divmod(1000 if sweeps is None else sweeps, per_beta)
    if rest:
        raise ValueError("num_sweeps must be a multiple of num_sweeps_per_beta")
    # Without a range, a linear schedule spans the default one up to its final plunge.
    ends = machine.temperatures(50)[[0, -4]] if kind == "linear" else None
    if beta_range is not None:
        ends = _temperatures(beta_range, "beta_range")
        if len(ends) != 2 or ends[0] < ends[1] or (kind == "geometric" and ends[0] >= _HOTTEST / 2):
            raise ValueError(
                "beta_range must be (least, greatest), and above 0 for a geometric schedule; "
                f"got {beta_range!r}"
            )
    if ends is None or kind == "geometric":
        span = None if ends is None else (ends[0], ends[1])
        return np.repeat(machine.temperatures(steps, span), per_beta)
    # Counted from the cold end, so that a lone step is there.
    rising = np.linspace(1 / ends[1], 1 / ends[0], steps)[::-1]
    return np.repeat(_temperatures(rising, "beta_range"), per_beta)


class AnnealingSampler(dimod.Sampler, dimod.Initialized):  # type: ignore[name-defined, misc]
    """Simulated annealing, with the options of dwave-samplers' ``SimulatedAnnealingSampler``.

    Attributes
    ----------
    parameters : dict
        The names that ``sample`` takes.
    properties : dict

    Examples
    --------
    >>> from widrow.dimod import AnnealingSampler
    >>> samples = AnnealingSampler().sample_ising({"a": 1}, {("a", "b"): 2}, num_reads=4, seed=0)
    >>> float(samples.first.energy)
    -3.0
    """

    @functools.cached_property
    def parameters(self) -> dict[str, list[str]]:
        listed = inspect.signature(self.sample).parameters.values()
        return {p.name: [] for p in listed if p.kind is p.KEYWORD_ONLY}

    @property
    def properties(self) -> dict[str, Any]:
        return {"beta_schedule_options": ("geometric", "linear", "custom")}

    def sample(
        self,
        bqm: Any,
        *,
        beta_range: ArrayLike | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: Literal["geometric", "linear", "custom"] = "geometric",
        beta_schedule: ArrayLike | None = None,
        seed: int | None = None,
        initial_states: Any = None,
        initial_states_generator: Literal["none", "tile", "random"] = "random",
        proposal_acceptance_criteria: str = "Metropolis",
        n_threads: int | None = None,
        executor: Executor | None = None,
        **unknown: Any,
    ) -> Any:
        """A ``dimod.SampleSet`` with a row for each read.

        Parameters
        ----------
        beta_range : (float, float)
            The first and the last inverse temperature. By default they come from the model.
        num_reads : int
            By default the number of `initial_states`, or 1.
        num_sweeps : int
            By default 1000.
        num_sweeps_per_beta, beta_schedule_type, beta_schedule
            How beta rises; "custom" goes with a listed `beta_schedule`.
        seed : int
            Gives the same samples in any process. ``info["seed"]`` holds the one that was used.
        initial_states, initial_states_generator
            As for ``dimod.Initialized``.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}
        n_threads, executor
            As for ``BoltzmannMachine``.
        """
        self.remove_unknown_kwargs(**unknown)
        labels = _in_order(bqm.variables)
        # A machine has at least one unit, so an empty model borrows one that is then dropped.
        machine = _machine(bqm, labels, n_threads) if labels else BoltzmannMachine.from_qubo([[0]])
        schedule = _schedule(
            machine, num_sweeps, num_sweeps_per_beta, beta_schedule_type, beta_range, beta_schedule
        )
        start = None
        if initial_states is not None and labels:
            # dimod would draw missing states in the order of the caller's labels.
            drawn = initial_states_generator == "random"
            given = self.parse_initial_states(
                bqm,
                initial_states,
                initial_states_generator,
                None if drawn else num_reads,
                copy_always=True,
            ).initial_states
            start = given.record.sample[:num_reads, [given.variables.index(v) for v in labels]]
            if num_reads is not None and len(start) < num_reads:
                random = machine.anneal(num_reads, 0, random_state=seed, first_index=num_reads)
                start, seed = np.vstack([start, random.states[len(start) :]]), random.seed
        reads = machine.anneal(
            (1 if start is None else len(start)) if num_reads is None else num_reads,
            schedule=schedule,
            update=proposal_acceptance_criteria.lower(),  # type: ignore[arg-type]
            initial_states=start,
            random_state=seed,
            executor=executor,
        )
        warm = schedule[schedule > 0]
        info = {
            "beta_range": [1 / float(warm[i]) for i in (0, -1)] if len(warm) else None,
            "beta_schedule_type": beta_schedule_type,
            "seed": reads.seed,
        }
        return dimod.SampleSet.from_samples(
            (reads.states[:, : len(labels)], labels),
            bqm.vartype,
            reads.energies + float(bqm.offset),
            info=info,
            sort_labels=False,
        )

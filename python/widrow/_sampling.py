"""The way of ``anneal``, ``sample`` and ``temper`` to the core, perhaps through an executor."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from . import _split
from ._arrays import as_array
from ._errors import ConvergenceWarning
from ._runs import Samples
from ._types import Array

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .boltzmann import BoltzmannMachine

ChainUpdate = Literal["auto", "gibbs", "cluster", "jump"]
_ARGUMENTS = "n_samples n_chains burn_in thin update keep_states overlaps random_state first_index"
_REMEDIES = {
    "sample": "Use temper, with a temperature_range that reaches up to where chains move freely",
    "temper": "Let temper reach higher, or give it more temperatures",
}


def chains(
    machine: BoltzmannMachine, operation: str, given: dict[str, Any], **temperatures: Any
) -> Samples:
    """Runs "sample" or "temper", with the method's parameters in `given`."""
    resume, executor = given["resume"], given["executor"]
    if not isinstance(resume, Samples | None):
        raise TypeError(f"resume must be what {operation} returned; got {type(resume).__name__}")
    arrays = {name: given[name] for name in ("initial_states", "known")}
    arrays["checkpoint"] = None if resume is None else resume.checkpoint
    arguments = {name: given[name] for name in _ARGUMENTS.split()} | temperatures
    results: dict[str, Any] = run(machine, operation, arrays, arguments, executor)
    if executor is not None:
        joined = {name: results[name] for name in ("energies", "magnetizations", "checkpoint")}
        results |= machine._call("diagnose", joined)
    if not np.all(results.get("equilibrated", True)):
        _warn(operation, results)
    if operation == "temper":
        results["temperatures"] = results["temperatures"][0]
    results["burn_in"] = _shared(results["burn_in"].astype(int))
    results["update"] = _shared(np.take(get_args(ChainUpdate), results["update"]))
    return Samples(seed=int(results.pop("seed")), **results)


def _shared(values: Array) -> Any:
    """The one value that all chains have, or else each one's."""
    return values[0].item() if (values == values[0]).all() else values


def _warn(operation: str, results: dict[str, Array]) -> None:
    stuck = ~results["equilibrated"]
    low, high = results["temperatures"][stuck].min(), results["temperatures"][stuck].max()
    where = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    warnings.warn(
        f"at temperature {where}, chains from different starts still disagreed after "
        f"{results['burn_in'][stuck].max()} sweeps, so the samples may be far from equilibrium. "
        f"{_REMEDIES[operation]}; or pass a burn_in of your own",
        ConvergenceWarning,
        stacklevel=4,
    )


def run(
    machine: BoltzmannMachine,
    operation: str,
    arrays: dict[str, Any],
    arguments: dict[str, Any],
    executor: Executor | None,
) -> dict[str, Array]:
    """The results that have a row for each read or chain, and the seed."""
    if executor is None:
        return machine._call(operation, arrays, **arguments)
    # The core checks the whole job and counts its items, so that a piece is only ever a slice.
    items = int(machine._call(f"count_{operation}", arrays, **arguments)["result"])
    arrays = {name: as_array(a, name) for name, a in arrays.items() if a is not None}
    resumed = "checkpoint" in arrays
    temperature = np.ravel(arguments["temperature"] if operation == "sample" else [])
    seed = arguments["random_state"]
    seed = machine.get_params()["random_state"] if seed is None else seed
    shipped = machine._wrapping(machine._fitted())  # without callbacks, which may not pickle

    def task(first: int, count: int, seed: int) -> functools.partial[dict[str, Array]]:
        part = slice(first, first + count)
        own = arguments | {
            "n_reads" if operation == "anneal" else "n_chains": count,
            "random_state": None if resumed else seed,
            "first_index": None if resumed else (arguments["first_index"] or 0) + first,
        }
        if len(temperature) > 1:
            own["temperature"] = temperature[part]
        rows = {k: a[part] if a.ndim == 2 and len(a) > 1 else a for k, a in arrays.items()}
        return functools.partial(_piece, shipped, operation, rows, own)

    return _split.split(executor, items, seed, task)


def _piece(
    machine: BoltzmannMachine, operation: str, arrays: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Array]:
    results = machine._call(operation, arrays, **arguments)
    return {name: array for name, array in results.items() if name not in ("ess", "rhat")}

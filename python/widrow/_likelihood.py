"""What Boltzmann machines and RBMs make of the core's estimates of ln Z."""

from __future__ import annotations

import warnings
from typing import Any

from ._errors import ConvergenceWarning
from ._model import Model
from ._runs import LogPartition
from ._types import Array, ArrayLike, Seed


def log_partition(machine: Model, **arguments: Any) -> LogPartition:
    found = machine._call("log_partition", {}, **arguments)
    return LogPartition(float(found["value"]), float(found["error"]))


def log_likelihood(machine: Model, X: ArrayLike, random_state: Seed, tol: float | None) -> Array:
    found = machine._call("log_likelihood", {"X": X}, random_state=random_state, tol=tol)
    if (error := found["error"].max()) > (tol or 1):
        warnings.warn(
            f"these log-likelihoods have a standard error of {error:.2g}"
            + ("" if tol else "; pass a tol to work on until it is less"),
            ConvergenceWarning,
            stacklevel=3,
        )
    return found["result"][()]

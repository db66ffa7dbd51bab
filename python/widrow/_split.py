"""Splits a job of independent items (cues, reads, chains, networks) over an executor.

Item i draws from the stream (seed, i) wherever it runs, so the result has the bits of a local run.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from . import _options
from ._types import Array, Seed

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

# An executor does not say how many workers it has. A task fills the widest vector with replicas,
# and there are enough tasks for a small cluster, yet few enough to send the model with each.
_LANES = 16
_MOST_TASKS = 64


def scatter(
    executor: Executor,
    items: int,
    random_state: Seed,
    task: Callable[[int, int, int], Callable[[], T]],
) -> list[T]:
    """The results, in order, of the tasks ``task(first, count, seed)`` that cover the items.

    `task` runs here. What it returns runs on a worker, so it must pickle: a ``functools.partial``
    of a model's method does. Every task gets the same seed, drawn now if there is none.
    """
    if not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must be a concurrent.futures.Executor or None; got {executor!r}")
    if random_state is None:
        random_state = int.from_bytes(os.urandom(8), "little") >> 11
    seed = _options.from_json(_options.to_json({"random_state": random_state}))["random_state"]
    size = _LANES * max(1, -(-items // (_LANES * _MOST_TASKS)))
    futures = []
    try:
        # A count below 1 still makes a task, so that the core refuses it in its own words.
        for first in range(0, max(items, 1), size):
            futures.append(executor.submit(task(first, min(size, items - first), seed)))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def join(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Named arrays joined along their first axis. A scalar, such as the seed, is the same in all.

    A part that is shorter along another axis, as a trace can be, holds its last value.
    """

    def joined(arrays: list[Array]) -> Array:
        if arrays[0].ndim == 0:
            return arrays[0]
        longest = np.max([array.shape for array in arrays], axis=0)
        gaps = ([(0, 0), *((0, gap) for gap in (longest - array.shape)[1:])] for array in arrays)
        return np.concatenate(
            [np.pad(array, gap, "edge") for array, gap in zip(arrays, gaps, strict=True)]
        )

    return {name: joined([part[name] for part in parts]) for name in parts[0]}


def split(
    executor: Executor,
    items: int,
    random_state: Seed,
    task: Callable[[int, int, int], Callable[[], Mapping[str, Array]]],
) -> dict[str, Array]:
    """``scatter``, for tasks that return named arrays, and then ``join``."""
    return join(scatter(executor, items, random_state, task))

"""Joins ``callback`` and ``verbose`` into the one hook that the core calls after each epoch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._extras import require
from ._report import Progress


@contextmanager
def watching(model: Any, total: int | None) -> Iterator[Callable[[int, float, float], object]]:
    callback = model.callback
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable or None; got {callback!r}")
    bar = None
    if model.verbose:
        bar = require("tqdm.auto", "progress").tqdm(
            total=total, desc=type(model).__name__, unit="epoch"
        )

    def on_epoch(epoch: int, error: float, learning_rate: float) -> object:
        if bar is not None:
            bar.set_postfix(error=error, rate=learning_rate, refresh=False)
            bar.update()
        return callback is not None and callback(Progress(model, epoch, error, learning_rate))

    try:
        yield on_epoch
    finally:
        if bar is not None:
            bar.close()

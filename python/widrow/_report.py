"""What training tells the caller, as it goes and at its end."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._types import Array

STOPS = ("goal", "plateau", "budget", "callback", "solved")


@dataclass(frozen=True, eq=False)
class Report:
    """How a fit ended.

    Attributes
    ----------
    stop : {"goal", "plateau", "budget", "callback", "solved"}
    epochs : int
        Epochs since ``fit`` started afresh.
    errors : ndarray
        The error of each epoch, oldest first: all of the latest call's, and at least the 1000
        before them. A model file keeps the last one only.
    seed : int
        Passing it as ``random_state`` repeats the run.
    rank, condition, residual
        For solves: the numerical rank, the condition number and the root mean squared residual.
        After a Boltzmann machine's fit, ``residual`` is its moments' error, in standard errors.
    warnings : tuple of str
        What the latest call warned of.
    """

    stop: str
    epochs: int
    errors: Array = field(repr=False)
    seed: int
    rank: int | None = None
    condition: float | None = None
    residual: float | None = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        error = self.errors[-1] if len(self.errors) else None
        figures = {"error": error, "rank": self.rank, "condition": self.condition}
        figures["residual"] = self.residual
        shown = "".join(f", {k}={v:.6g}" for k, v in figures.items() if v is not None)
        return f"Report(stop={self.stop!r}, epochs={self.epochs}{shown}, seed={self.seed})"


class Progress(NamedTuple):
    """What a ``callback`` gets after each epoch. It may read ``model``; True stops the run."""

    model: Any
    epoch: int
    error: float
    learning_rate: float

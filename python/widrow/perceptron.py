"""Rosenblatt's perceptron."""

from __future__ import annotations

from typing import Any

from ._supervised import Supervised
from ._types import Array, ArrayLike, Callback, LearningRate, Seed


class Perceptron(Supervised, kind="Perceptron"):
    """Threshold units that learn 0/1 targets from their mistakes (Abdi 1.1-1.5).

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> wr.Perceptron().fit(X, [0, 1, 1, 1]).predict(X)
    array([0., 1., 1., 1.])
    """

    def __init__(
        self,
        *,
        learning_rate: LearningRate = 0.1,
        max_epochs: int = 1000,
        tol: float | None = 0.0,
        patience: int | None = None,
        shuffle: bool = True,
        bias: bool = True,
        scale: bool = False,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_weights(
        cls, weights: ArrayLike, bias: ArrayLike | None = None, **options: Any
    ) -> Perceptron:
        """A fitted perceptron with `weights` (outputs, inputs) and `bias` (outputs,)."""
        return cls(**options)._assign({"weights": weights, "bias": bias})

    def decision_function(self, X: ArrayLike) -> Array:
        """Each output's activation; it fires when this is above 0."""
        return self._apply("decision_function", X)

    @property
    def weights_(self) -> Array:
        """(outputs, inputs)"""
        return self._array("weights")

    @property
    def bias_(self) -> Array:
        """(outputs,): the negatives of the thresholds."""
        return self._array("bias")

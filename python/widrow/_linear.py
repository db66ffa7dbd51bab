"""What the models with one matrix of weights share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._scaling import Scaled
from ._types import Array, ArrayLike

if TYPE_CHECKING:
    from typing_extensions import Self


class OneLayer(Scaled):
    _sparse = True

    @property
    def weights_(self) -> Array:
        """(outputs, inputs), in the units of `X` even with ``scale=True``. It can be assigned."""
        return self._array("weights")

    @weights_.setter
    def weights_(self, values: ArrayLike) -> None:
        self._fitted().set_array("weights", values)

    @property
    def bias_(self) -> Array:
        """(outputs,): the negatives of the thresholds. It can be assigned."""
        return self._array("bias")

    @bias_.setter
    def bias_(self, values: ArrayLike) -> None:
        self._fitted().set_array("bias", values)


class GivenLayer(OneLayer):
    @classmethod
    def from_weights(
        cls, weights: ArrayLike, bias: ArrayLike | None = None, **options: Any
    ) -> Self:
        """A fitted model with `weights` (outputs, inputs) and `bias` (outputs,).

        One-dimensional `weights` give one output, and one-dimensional predictions.
        """
        return cls(**options)._assign({"weights": weights, "bias": bias})

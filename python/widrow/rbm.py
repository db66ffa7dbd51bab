"""The restricted Boltzmann machine."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _likelihood
from ._arrays import as_array
from ._runs import LogPartition
from ._transformer import Transformer
from ._types import Array, ArrayLike, Callback, LearningRate, Seed

if TYPE_CHECKING:
    from typing_extensions import Self


class RBM(Transformer, kind="RBM"):
    """Two layers of 0/1 units, coupled only across, that learn by contrastive divergence.

    The energy is -h'Wv - visible_bias'v - hidden_bias'h. Patterns hold 0/1, bool, probabilities,
    or -1/+1, which is read as 0/1. ``transform`` gives the chance that each hidden unit is on.

    Parameters
    ----------
    n_hidden : int
    batch_size : int
        The patterns, and the chains, behind each change of the weights.
    learning_rate : "auto", float, mapping or sequence
        "auto" is 1 / (max(3, sqrt(units) / 6) (1 + batches so far / 512)). Its steps are centred,
        and the machine's weights are their running mean. Any other rate gives the plain rule.
    max_epochs : int or None
        By default 10, or as many as make 5000 batches if that is more.
    tol : float or None
        The mean squared error of reconstruction to reach.
    patience : int or None
        Stop after so many epochs without progress.
    shuffle : bool
    persistent : bool
        Whether chains carry on from batch to batch (PCD), or start at the patterns (CD).
    n_steps : int
        The steps of block Gibbs sampling for each batch.
    coding : {"binary", "bipolar"} or None
        By default, what the first patterns show.
    random_state : int, Generator or None
    n_threads : int or None
    callback : callable or None
    verbose : bool

    Attributes
    ----------
    weights_ : ndarray of shape (hidden, visible)
    visible_bias_ : ndarray of shape (visible,)
    hidden_bias_ : ndarray of shape (hidden,)

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]]
    >>> rbm = wr.RBM(n_hidden=2, random_state=0).fit(X)
    >>> rbm.inverse_transform(rbm.transform(X)).round()
    array([[1., 1., 0., 0.],
           [0., 0., 1., 1.]])
    """

    def __init__(
        self,
        n_hidden: int = 128,
        *,
        batch_size: int = 10,
        learning_rate: LearningRate = "auto",
        max_epochs: int | None = None,
        tol: float | None = None,
        patience: int | None = None,
        shuffle: bool = True,
        persistent: bool = True,
        n_steps: int = 1,
        coding: Literal["binary", "bipolar"] | None = None,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_weights(
        cls,
        weights: ArrayLike,
        visible_bias: ArrayLike | None = None,
        hidden_bias: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """A fitted machine with `weights` (hidden, visible)."""
        matrix = as_array(weights, "weights")
        options.setdefault("n_hidden", max((1, *matrix.shape[:1])))
        return cls(**options)._assign(
            {"weights": weights, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
        )

    def partial_fit(self, X: ArrayLike, y: object = None, *, epochs: int | None = 1) -> Self:
        """Goes on for exactly `epochs`, or with None until ``tol`` or a further ``max_epochs``."""
        return self._partial_fit({"X": X}, epochs)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The visible units' means, given hidden values from 0 to 1."""
        return self._apply("inverse_transform", as_array(X, "X"))

    def sample(
        self,
        n_samples: int | None = None,
        n_steps: int = 1000,
        initial_states: ArrayLike | None = None,
        random_state: Seed = None,
        *,
        first_index: int = 0,
    ) -> Array:
        """The visible states, int8 (samples, visible), of independent chains after `n_steps`.

        The chains start at the rows of `initial_states`, or else spread evenly over patterns that
        the machine has lately learned, or at random if it has learned none. Chain k depends on the
        seed and on ``first_index + k`` alone.
        """
        return self._call(
            "sample",
            {"initial_states": initial_states},
            n_samples=n_samples,
            n_steps=n_steps,
            random_state=random_state,
            first_index=first_index,
        )["result"]

    def free_energy(self, X: ArrayLike) -> Array:
        """-ln of the sum of exp(-E) over the hidden states, for each row."""
        return self._apply("free_energy", X)

    def pseudo_likelihood(self, X: ArrayLike) -> Array:
        """The sum over the visible units of ln P(unit | the others), for each row."""
        return self._apply("pseudo_likelihood", X)

    def score_samples(self, X: ArrayLike) -> Array:
        """A quick unbiased estimate of ``pseudo_likelihood``, from one random unit of each row."""
        return self._apply("score_samples", X)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of ``pseudo_likelihood``."""
        return float(np.mean(self.pseudo_likelihood(X)))

    def log_partition(
        self, temperature: float = 1.0, random_state: Seed = None, *, tol: float | None = None
    ) -> LogPartition:
        """ln Z and its standard error, by annealed importance sampling.

        It is exact if either layer has at most 24 units. `tol` is the error to reach. By default it
        is 0.01, or what a few seconds of work give.
        """
        return _likelihood.log_partition(
            self, temperature=temperature, random_state=random_state, tol=tol
        )

    def log_likelihood(
        self, X: ArrayLike, *, random_state: Seed = None, tol: float | None = None
    ) -> Array:
        """ln P of each row.

        All rows share the error of ``log_partition``, which each call finds anew from these
        arguments. With no seed, even the machine's, it takes 0.
        """
        return _likelihood.log_likelihood(self, X, random_state, tol)

    @property
    def weights_(self) -> Array:
        """(hidden, visible)"""
        return self._array("weights")

    @property
    def visible_bias_(self) -> Array:
        """(visible,)"""
        return self._array("visible_bias")

    @property
    def hidden_bias_(self) -> Array:
        """(hidden,)"""
        return self._array("hidden_bias")

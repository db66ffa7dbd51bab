"""Rosenblatt's perceptron."""

from __future__ import annotations

from typing import Literal, TypeAlias

from ._linear import GivenLayer, OneLayer
from ._supervised import Classifier, ClassWeight, Supervised
from ._types import CODINGS, Array, ArrayLike, Callback, LearningRate, Seed

Variant: TypeAlias = Literal["plain", "averaged", "pocket"]


class Perceptron(Supervised, GivenLayer, kind="Perceptron"):
    """Threshold units that learn from their mistakes (Abdi 1.1-1.5).

    Targets are 0/1 or -1/+1, and predictions come in the same coding.

    Parameters
    ----------
    variant : {"plain", "averaged", "pocket"}
        Which weights answer: the latest, their mean over all presentations, or those with the
        fewest mistakes at the end of an epoch. The last two suit data that is not separable.
    margin : float
        A sum on the right side of 0 still counts as a mistake unless it clears this.
    learning_rate : float, mapping or sequence
        A constant, a schedule, or one rate an epoch. A row's ``sample_weight`` multiplies it.
    max_epochs : int or None
        None allows a million presentations, but from 1000 to 100,000 epochs.
    tol : float or None
        The share of mistakes to reach; 0 stops on an error-free pass. None runs every epoch.
    patience : int or None
        Stop after this many epochs without fewer mistakes.
    shuffle : bool
        Present the rows in a fresh random order each epoch.
    bias : bool
        Learn the thresholds.
    scale : bool
        Bring each column to mean 0 and deviation 1, over all the data so far.
    random_state : int, Generator or None
        None draws a seed, which ``report_`` gives.
    n_threads : int or None
        It changes the time, never the result.
    callback : callable or None
        Gets a `Progress` after each epoch; a true result ends the run.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (outputs, inputs)
    bias_ : ndarray of shape (outputs,)
    report_ : Report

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
        variant: Variant = "plain",
        margin: float = 0.0,
        learning_rate: LearningRate = 0.1,
        max_epochs: int | None = None,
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

    def decision_function(self, X: ArrayLike) -> Array:
        """Each output's activation; it fires when this is above 0."""
        return self._apply("decision_function", X)

    @property
    def coding_(self) -> str:
        """Targets and predictions are "binary", which is 0/1, or "bipolar", which is -1/+1."""
        return CODINGS[int(self._array("coding"))]


class PerceptronClassifier(Classifier, OneLayer, kind="PerceptronClassifier"):
    """A perceptron for any labels, with defaults that work on raw tables.

    Two classes share one unit. More have a unit each, and the highest sum wins: unless the right
    unit leads by more than `margin`, it gains and its best rival loses.

    Parameters
    ----------
    variant, margin, learning_rate, max_epochs, tol, bias
        As for `Perceptron`.
    scale : bool
        Bring the columns to one spread. Values far out in their tails are drawn in, cut off or
        left as they are, whichever makes the fewest held-out mistakes.
    patience : "auto", int or None
        "auto" is 8 epochs, or as many as present 20,000 patterns if that is more.
    shuffle : bool
        Present the distinct rows in a random order, each with its total weight over the mean.
        The result then depends neither on the order of the rows, nor on whether a row is
        repeated or weighted.
    class_weight : None, "balanced", or a mapping from labels to weights
    random_state, n_threads, callback, verbose
        As for `Perceptron`.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    weights_ : ndarray of shape (classes, inputs), or (1, inputs) for two classes
    bias_ : ndarray of shape (classes,), or (1,)
    x_low_, x_high_, x_tail_, x_factor_
        How values beyond the limits are drawn in, before the weights act.
    report_ : Report

    Examples
    --------
    >>> import widrow as wr
    >>> model = wr.PerceptronClassifier().fit([[10], [11]], ["cold", "warm"])
    >>> model.predict([[9], [12]]).tolist()
    ['cold', 'warm']
    """

    def __init__(
        self,
        *,
        variant: Variant = "averaged",
        margin: float = 1.0,
        learning_rate: LearningRate = 0.1,
        max_epochs: int | None = None,
        tol: float | None = 0.0,
        patience: int | Literal["auto"] | None = "auto",
        shuffle: bool = True,
        bias: bool = True,
        scale: bool = True,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

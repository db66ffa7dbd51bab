"""Linear hetero- and auto-associators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ._exportable import Exportable
from ._linear import GivenLayer
from ._supervised import Regressor
from ._transformer import Transformer
from ._types import Array, ArrayLike, Callback, LearningRate, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

Rule: TypeAlias = Literal["pinv", "hebb", "widrow_hoff", "batch"]
Goal: TypeAlias = float | Literal["auto"] | None


class LinearAssociator(Regressor, GivenLayer, kind="LinearAssociator"):
    """A matrix that maps stimuli to responses (Abdi 2.1-2.11).

    With the "pinv" and "hebb" rules, ``partial_fit`` adds its rows to those seen before, once.

    Parameters
    ----------
    rule : {"pinv", "hebb", "widrow_hoff", "batch"}
        Least squares with the shortest weights; the sum of outer products; the delta rule after
        each pattern; or the delta rule once an epoch.
    ridge : float
        For "pinv": adds this times the sum of squared weights to the sum of squared errors.
    bias : bool
        Learn an intercept. The paper's associator has none.
    scale : bool
        Bring each column of `X` to order one, by a map fixed at the first fit.
    salience : sequence of float, or None
        For "widrow_hoff": a factor on the rate for each input, Rescorla and Wagner's alpha.
    record_every : int or None
        For "widrow_hoff": keep the weights before a call's trials, and after every so many.
    learning_rate : "auto", float, mapping or sequence
        "auto" is stable on any data, and falls as a stream shows noise. For "batch" it starts at
        1 over the largest eigenvalue of ``X.T @ X``: half the bound 2.9.
    max_epochs : int
    tol : "auto", float or None
        The mean squared error to reach; "auto" is 1e-8 of the variance of the targets. None
        runs every epoch.
    patience : int or None
        Stop after this many epochs without progress.
    shuffle : bool
        For "widrow_hoff": present the rows in a fresh random order each epoch.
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
    learning_rate_ : float
    weight_history_, bias_history_ : ndarray
        With `record_every`.
    report_ : Report
        For "pinv" it has the rank, an estimate of the condition number, and the residual.

    Examples
    --------
    >>> import widrow as wr
    >>> model = wr.LinearAssociator().fit([[1, 0], [0.6, 0.8]], [[1, 2], [3, 4]])
    >>> model.weights_.round(9).tolist()
    [[1.0, 3.0], [2.0, 3.5]]
    """

    def __init__(
        self,
        rule: Rule = "pinv",
        *,
        ridge: float = 0.0,
        bias: bool = False,
        scale: bool = False,
        salience: ArrayLike | None = None,
        record_every: int | None = None,
        learning_rate: LearningRate = "auto",
        max_epochs: int = 1000,
        tol: Goal = "auto",
        patience: int | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"salience": None, "record_every": None} | state)  # 0.1.1 lacks them

    def cosines(self, X: ArrayLike, y: ArrayLike) -> Array:
        """For each row, the cosine between the response and the target."""
        return self._call("cosines", {"X": X, "y": y})["result"]

    def weights_at(self, t: int) -> Array:
        """The "batch" rule's weights after `t` epochs from zero, in closed form (2.8).

        They are for the data of the latest ``fit`` or ``partial_fit``.
        """
        return self._call("weights_at", {}, t=t)["result"]

    @property
    def learning_rate_(self) -> float:
        """The rate of the next step on the latest data, for the Widrow-Hoff rules."""
        return float(self._array("learning_rate"))

    @property
    def weight_history_(self) -> Array:
        """(records, outputs, inputs): ``weights_`` as the latest call began, and as it went on."""
        return self._array("weight_history")

    @property
    def bias_history_(self) -> Array:
        """(records, outputs): ``bias_`` at the same trials."""
        return self._array("bias_history")


class AutoAssociator(Transformer, Exportable, kind="AutoAssociator"):
    """A memory that maps each pattern to itself (Abdi 2.5, 2.8, 2.12).

    It is held as the eigenvectors of ``X.T @ X``, so with fewer patterns than units it never
    forms the (units, units) matrix unless ``weights_`` is asked for. ``transform`` gives the
    projections of patterns, less ``mean_``, on the eigenvectors.

    Parameters
    ----------
    rule : {"pinv", "hebb", "widrow_hoff", "batch"}
        "pinv" projects on the patterns' span; "hebb" weighs each eigenvector by its eigenvalue;
        the delta rules go from the second towards the first.
    n_components : int or None
        Answer with at most this many eigenvectors. It can be changed after fitting.
    center : bool
        Store the patterns less their mean, and add it back on recall.
    learning_rate, max_epochs, tol, patience, shuffle, random_state, n_threads, callback, verbose
        As for `LinearAssociator`.

    Attributes
    ----------
    components_ : ndarray of shape (components, units)
    eigenvalues_ : ndarray of shape (components,)
    mean_ : ndarray of shape (units,)
    weights_ : ndarray of shape (units, units)
    report_ : Report

    Examples
    --------
    >>> import widrow as wr
    >>> memory = wr.AutoAssociator().fit([[1, 2, 3, 4], [2, 1, 1, 2]])
    >>> memory.recall([[1, 2, 0, 0]], known=[True, True, False, False]).round(9)
    array([[1., 2., 3., 4.]])
    """

    def __init__(
        self,
        rule: Rule = "pinv",
        *,
        n_components: int | None = None,
        center: bool = False,
        learning_rate: LearningRate = "auto",
        max_epochs: int = 1000,
        tol: Goal = "auto",
        patience: int | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def partial_fit(self, X: ArrayLike, y: object = None, *, epochs: int | None = 1) -> Self:
        """Adds patterns. The Widrow-Hoff rules then learn from these for `epochs`."""
        return self._partial_fit({"X": X}, epochs)

    def recall(
        self,
        X: ArrayLike,
        known: ArrayLike | None = None,
        *,
        first: int = 0,
        last: int | None = None,
        steps: int | None = None,
    ) -> Array:
        """The memory's response to each row of `X`.

        Parameters
        ----------
        X : array of shape (rows, units)
        known : array of shape (units,) or (rows, units), optional
            Marks the units that are given. They stay as they are; the rest may hold anything,
            and are filled in from the combination of eigenvectors that fits the given ones best.
        first, last : int
            Use only ``components_[first:last]``.
        steps : int, optional
            Answer as the memory would after this many batch Widrow-Hoff steps (2.8).
        """
        if known is None and first == 0 and last is None and steps is None:
            recalled = self._quick(X)
            if recalled is not None:
                return recalled
        arrays = {"X": X, "known": known}
        return self._call("recall", arrays, first=first, last=last, steps=steps)["result"]

    def cosines(
        self, X: ArrayLike, *, first: int = 0, last: int | None = None, steps: int | None = None
    ) -> Array:
        """For each row, the cosine between it and its `recall`, both less ``mean_``."""
        return self._apply("cosines", X, first=first, last=last, steps=steps)

    def leave_one_out_cosines(self, X: ArrayLike) -> Array:
        """`cosines` for stored patterns, each recalled by a memory of all the others."""
        return self._apply("leave_one_out_cosines", X)

    def inverse_transform(self, Z: ArrayLike) -> Array:
        """The patterns that have the projections `Z` (rows, components)."""
        return self._call("inverse_transform", {"Z": Z})["result"]

    def weights_at(self, t: int) -> Array:
        """The (units, units) weights after `t` batch Widrow-Hoff steps from zero (2.8)."""
        return self._call("weights_at", {}, t=t)["result"]

    @property
    def components_(self) -> Array:
        """The eigenvectors, one a row, each with its largest element positive."""
        return self._array("components")

    @property
    def eigenvalues_(self) -> Array:
        """The positive eigenvalues of ``X.T @ X``, falling, in float64."""
        return self._array("eigenvalues")

    @property
    def mean_(self) -> Array:
        """The mean pattern if ``center`` is set, otherwise zeros."""
        return self._array("mean")

    @property
    def weights_(self) -> Array:
        """The full (units, units) matrix, formed anew each time."""
        return self._array("weights")

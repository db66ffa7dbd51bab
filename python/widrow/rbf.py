"""Radial basis function networks."""

from __future__ import annotations

from typing import Any, Literal, get_args, overload

from ._model import Model
from ._supervised import Classifier, ClassWeight, Regressor
from ._types import Array, ArrayLike, Callback, LearningRate, Seed

# In the order of the core, which names a kernel by its number.
Kernel = Literal[
    "gaussian",
    "multiquadric",
    "inverse_multiquadric",
    "inverse_quadratic",
    "thin_plate",
    "cubic",
    "linear",
    "quintic",
    "exponential",
    "matern32",
    "matern52",
]


class _RBF(Model):
    """The options and learned arrays that the network and the classifier share."""

    def __init__(
        self,
        *,
        centers: Literal["auto", "inputs", "greedy"] | int | ArrayLike = "auto",
        sigma: Literal["auto", "local"] | float | ArrayLike = "auto",
        kernel: Literal["auto"] | Kernel = "auto",
        ridge: Literal["auto"] | float | ArrayLike = "auto",
        degree: Literal["auto"] | int | None = "auto",
        length_scale: Literal["auto"] | ArrayLike = "auto",
        max_centers: int | None = None,
        solver: Literal["solve", "widrow_hoff"] = "solve",
        learning_rate: LearningRate = "auto",
        max_epochs: int = 100,
        tol: float | None = None,
        patience: int | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def hidden_activations(self, X: ArrayLike) -> Array:
        """Each centre's response to each row of `X`: (rows, centres)."""
        return self._apply("hidden_activations", X)

    def jacobian(self, X: ArrayLike) -> Array:
        """The outputs' derivatives: (rows, outputs, inputs), or (rows, inputs) for a 1-D `y`."""
        return self._apply("jacobian", X)

    def leave_one_out_residuals(self) -> Array:
        """Each centre's target less what the other centres predict for it.

        The shape is (centres, outputs), or (centres,) for a 1-D `y`. It costs two solves.
        """
        return self._call("leave_one_out_residuals", {})["result"]

    @property
    def kernel_(self) -> Kernel:
        """The kernel in use."""
        names: tuple[Kernel, ...] = get_args(Kernel)
        return names[int(self._array("kernel"))]

    @property
    def centers_(self) -> Array:
        """(centres, inputs), in the units of X. Patches follow each other, and share some."""
        return self._array("centers")

    @property
    def sigma_(self) -> float | Array:
        """One width, or one a centre, in units of ``length_scale_``."""
        sigma = self._array("sigma")
        return sigma if sigma.ndim else float(sigma)

    @property
    def weights_(self) -> Array:
        """(outputs, centres)"""
        return self._array("weights")

    @property
    def ridge_(self) -> float | Array:
        """One, or one an output if they differ in noise. Of those for each row, the largest."""
        ridge = self._array("ridge")
        return ridge if ridge.ndim else float(ridge)

    @property
    def offset_(self) -> Array:
        """(inputs,), or one row a patch: the network works on ``(X - offset_) / length_scale_``."""
        return self._array("offset")

    @property
    def length_scale_(self) -> Array:
        """(inputs,): long for an input that matters little."""
        return self._array("length_scale")

    @property
    def tail_(self) -> Array:
        """(outputs, terms), or (patches, outputs, terms): the polynomial's coefficients."""
        return self._array("tail")

    @property
    def powers_(self) -> Array:
        """(terms, inputs): each term's exponents of the scaled inputs."""
        return self._array("powers")

    @property
    def variance_(self) -> Array:
        """(outputs,), or one row a patch: the kernel times this is an output's covariance."""
        return self._array("variance")

    @property
    def noise_(self) -> Array:
        """(outputs,), or one row a patch: the variance of an observation's own error."""
        return self._array("noise")

    @property
    def patch_starts_(self) -> Array:
        """(patches + 1,): where each patch's centres start. Only large data gets patches."""
        return self._array("patch_starts")

    @property
    def patch_cells_(self) -> Array:
        """(patches, 2, inputs): the corners of the box in which each patch has its full say."""
        return self._array("patch_cells")

    @property
    def patch_margins_(self) -> Array:
        """(patches, inputs): how far outside its cell a patch's say falls to 0."""
        return self._array("patch_margins")


class RBFNetwork(_RBF, Regressor, kind="RBFNetwork"):
    """A weighted sum of radial functions of the distance to each centre (Abdi 5.1-5.8).

    Parameters
    ----------
    centers : {"auto", "inputs", "greedy"}, int or array (centres, inputs)
        "inputs" are the distinct rows of X. A count asks for k-means++ centres. "greedy" picks
        rows by orthogonal least squares until ``tol``. "auto" takes the inputs, in
        overlapping patches once they are too many for one system.
    sigma : {"auto", "local"}, float or array (centres,)
        The width. "auto" chooses it from the data. "local" does too, with each width in
        proportion to the centre's distance from its neighbours.
    kernel : str
        "gaussian" (5.8, with its prefactor), "exponential", "matern32", "matern52",
        "multiquadric", "inverse_multiquadric", "inverse_quadratic", "thin_plate", "cubic",
        "linear" or "quintic". "auto" goes by held-out error; with ``sigma`` given it is "gaussian".
    ridge : "auto", float or array (rows,)
        Smoothing. "auto" estimates the noise; with ``sigma`` given it adds nothing unless the
        system needs it. One for each row needs the inputs as centres.
    degree : "auto", int or None
        Of the polynomial tail; None for no tail. "auto" is the least that the kernel needs, and at
        least 0 unless ``sigma`` is given.
    length_scale : "auto" or array (inputs,)
        Divides each input. "auto" finds how much each one matters, unless ``sigma`` is given.
    max_centers : int, optional
        Bounds the "auto" and "greedy" centres, which then form one network and no patches.
    solver : {"solve", "widrow_hoff"}
        How the first fit finds the output weights. Afterwards ``partial_fit`` moves them by the
        Widrow-Hoff rule, and leaves the rest as it is. A network that has patches, or that chose
        its kernel and began with one row or is given rows beyond its centres, is solved afresh
        instead. Single rows then wait until there is one for every 32 centres.
    learning_rate, max_epochs, patience, shuffle, callback, verbose
        For Widrow-Hoff learning.
    tol : float, optional
        The mean squared error at which Widrow-Hoff learning and greedy selection stop.
    random_state : int, optional
        Seeds k-means and shuffling.
    n_threads : int, optional

    Attributes
    ----------
    kernel_ : str
    centers_ : ndarray (centres, inputs)
    sigma_ : float or ndarray (centres,)
    weights_ : ndarray (outputs, centres)
    ridge_ : float or ndarray (outputs,)
    offset_, length_scale_ : ndarray (inputs,)
    tail_ : ndarray (outputs, terms)
    powers_ : ndarray (terms, inputs)
    variance_, noise_ : ndarray (outputs,)
        Only where there are error bars.
    patch_starts_, patch_cells_, patch_margins_ : ndarray
        Only with patches, each of which has its own ``offset_`` and ``tail_``.
    report_ : Report
        With the solve's ``rank``, ``condition`` and ``residual``.

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[0], [2], [3], [4], [5], [6], [8]]
    >>> net = wr.RBFNetwork(sigma=1).fit(X, [1, 1, 2, 3, 2, 1, 1])
    >>> net.predict([[1], [4]]).round(4)
    array([0.9286, 3.    ])
    """

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The outputs for `X` (rows, inputs); one-dimensional if `y` was.

        With `return_std`, also the standard deviation of a new observation about each. That
        factors the system afresh, so pass many rows at once.
        """
        y = super().predict(X)
        return (y, self._apply("predict_std", X)) if return_std else y

    @classmethod
    def from_weights(
        cls,
        weights: ArrayLike,
        centers: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        sigma: float | ArrayLike,
        **options: Any,
    ) -> RBFNetwork:
        """A fitted network with `weights` (outputs, centres) and `centers` (centres, inputs)."""
        arrays = {"weights": weights, "centers": centers, "bias": bias}
        return cls(sigma=sigma, **options)._assign(arrays)


class RBFClassifier(_RBF, Classifier, kind="RBFClassifier"):
    """An RBF network whose outputs learn +1 for their class and -1 for the others.

    Parameters
    ----------
    centers, sigma, kernel, ridge, degree, length_scale, max_centers, solver
        As for :class:`RBFNetwork`, as are the options of Widrow-Hoff learning.
    class_weight : None, "balanced", or a mapping from labels to weights

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. Two classes share one output, which is above 0 for the second.
    kernel_, centers_, sigma_, weights_, ridge_, offset_, length_scale_, tail_, powers_, report_
        As for :class:`RBFNetwork`.

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[0], [1], [2], [5], [6], [7], [10], [11], [12]]
    >>> labels = ["out"] * 3 + ["in"] * 3 + ["out"] * 3
    >>> wr.RBFClassifier().fit(X, labels).predict([[0.5], [6.2]]).tolist()
    ['out', 'in']
    """

    def __init__(
        self,
        *,
        centers: Literal["auto", "inputs", "greedy"] | int | ArrayLike = "auto",
        sigma: Literal["auto", "local"] | float | ArrayLike = "auto",
        kernel: Literal["auto"] | Kernel = "auto",
        ridge: Literal["auto"] | float | ArrayLike = "auto",
        degree: Literal["auto"] | int | None = "auto",
        length_scale: Literal["auto"] | ArrayLike = "auto",
        max_centers: int | None = None,
        solver: Literal["solve", "widrow_hoff"] = "solve",
        learning_rate: LearningRate = "auto",
        max_epochs: int = 100,
        tol: float | None = None,
        patience: int | None = None,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

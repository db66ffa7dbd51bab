"""Multilayer networks, trained by back-propagation or by evolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from . import _options
from ._scaling import Scaled
from ._supervised import Classifier, ClassWeight, Regressor
from ._types import Array, ArrayLike, Callback, LearningRate, Seed

if TYPE_CHECKING:
    from typing_extensions import Self

Activation: TypeAlias = Literal[
    "logistic", "tanh", "scaled_tanh", "relu", "linear", "gelu", "silu", "softplus"
]
Output: TypeAlias = Activation | Literal["softmax"]
Loss: TypeAlias = Literal["squared", "cross_entropy"]
Solver: TypeAlias = Literal["sgd", "adam", "rprop", "lbfgs", "evolve", "lm"]
Auto: TypeAlias = Literal["auto"]
Masks: TypeAlias = "Sequence[ArrayLike | None] | None"


class _Copies(list[Array]):
    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError("these are copies of the layers; set parameters_, or use MLP.from_weights")


def _spelt_out(mask: Any) -> Any:
    """Each row as text, such as "0110", which the core reads thirty times as fast as a list."""
    if type(mask) is not np.ndarray or mask.dtype != bool or mask.ndim != 2:
        return mask
    return [row.tobytes().decode() for row in mask + np.uint8(ord("0"))]


def _with_masks_spelt_out(options: dict[str, Any]) -> dict[str, Any]:
    for name in ("fixed", "removed"):
        if isinstance(options.get(name), (list, tuple)):
            options = options | {name: list(map(_spelt_out, options[name]))}
    return options


class _Layers(Scaled):
    """What the three classes can tell of their layers."""

    _sparse = True

    def hidden_activations(self, X: ArrayLike) -> list[Array]:
        """(rows, units) for each hidden layer."""
        return list(self._call("hidden_activations", {"X": X}).values())

    def jacobian(self, X: ArrayLike) -> Array:
        """d output / d input in the caller's units: (rows, outputs, inputs).

        If `y` was one-dimensional, the axis of the outputs is left out.
        """
        return self._apply("jacobian", X)

    def _core_options(self) -> dict[str, Any]:
        return _with_masks_spelt_out(super()._core_options())

    def _offer(self, changes: dict[str, Any]) -> None:
        super()._offer(_with_masks_spelt_out(changes))

    def _each_layer(self, stem: str) -> list[Array]:
        return _Copies(self._array(n) for n in self._fitted().array_names() if n.startswith(stem))

    @property
    def weights_(self) -> list[Array]:
        """(outputs, inputs) for each layer. With ``scale=True`` they act on the scaled inputs."""
        return self._each_layer("weights.")

    @property
    def biases_(self) -> list[Array]:
        """(outputs,) for each layer; zeros with ``bias=False``."""
        return self._each_layer("biases.")

    @property
    def parameters_(self) -> Array:
        """(parameters,): each layer's weights row by row, then its biases. It can be set."""
        return self._array("parameters")

    @parameters_.setter
    def parameters_(self, values: ArrayLike) -> None:
        self._synced().set_array("parameters", values)


class _Adaptive(_Layers):
    """A network that chooses some of its options from the data."""

    def _in_force(self) -> dict[str, Any]:
        return _options.from_json(self._call("options_in_force", {})["result"].tobytes().decode())

    @property
    def chosen_(self) -> dict[str, Any]:
        """The values that now stand for the options that may be "auto", by name."""
        names = "hidden", "activation", "output", "solver", "learning_rate", "weight_decay"
        in_force = self._in_force()
        return {name: in_force[name] for name in (*names, "batch_size", "max_epochs", "patience")}


class _Mapping(_Layers, Regressor):
    """A network that learns numeric targets."""

    @property
    def y_offset_(self) -> Array:
        """(outputs,): a prediction is ``output / y_factor_ + y_offset_``."""
        return self._scaling("y_offset", 0, len(self.biases_[-1]))

    @property
    def y_factor_(self) -> Array:
        """(outputs,): one over the deviation of each target that is scaled, and otherwise 1."""
        return self._scaling("y_factor", 1, len(self.biases_[-1]))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Learns afresh from `X` (rows, inputs) and `y` (rows,) or (rows, outputs).

        With ``validation=(X_val, y_val)``, ``patience`` watches the error on those rows, and the
        model ends with the weights that did best on them.
        """
        return self._fit(_data(X, y, sample_weight, validation))

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        epochs: int | None = 1,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Goes on for exactly `epochs`, or with None until ``tol`` or a further ``max_epochs``."""
        return self._partial_fit(_data(X, y, sample_weight, validation), epochs)

    def loss_and_gradient(
        self,
        parameters: ArrayLike,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> tuple[float, Array]:
        """What the solvers minimise, at a vector like ``parameters_``, and its gradient.

        The loss is the mean over rows of half the squared error, or of the cross-entropy, plus
        the weight decay. The signature suits ``scipy.optimize.minimize(..., jac=True)``.
        """
        arrays = {"parameters": parameters, **_data(X, y, sample_weight, None)}
        results = self._call("loss_and_gradient", arrays)
        return float(results["loss"]), results["gradient"].astype(float, copy=False)


def _data(X: Any, y: Any, sample_weight: Any, validation: tuple[Any, Any] | None) -> dict[str, Any]:
    arrays = {"X": X, "y": y, "sample_weight": sample_weight}
    if validation is not None:
        arrays["X_val"], arrays["y_val"] = validation
    return arrays


class MLP(_Mapping, kind="MLP"):
    """A multilayer network. The defaults are the paper's online rule (Abdi 4.1-4.15).

    Parameters
    ----------
    hidden : sequence of int
        The units of each hidden layer.
    activation : str, or one for each layer
        "logistic", "tanh", "scaled_tanh" (1.716 tanh(2x/3)), "relu", "linear", "gelu", "silu" or
        "softplus".
    output : one of those, or "softmax"
    loss : {"squared", "cross_entropy"}
    solver : {"sgd", "adam", "rprop", "lbfgs", "evolve", "lm"}
        The last four take the whole set, so their epoch is one step or one generation. "lm" is
        Levenberg-Marquardt, for the squared error and up to 8,192 parameters.
    learning_rate : float, "auto", schedule, or one rate an epoch
        A step of "sgd" is this times the gradient of half the squared error, averaged over the
        batch. For "rprop" it is the first step size.
    batch_size : int or None
        None is the whole set.
    momentum, nesterov
        For "sgd".
    beta1, beta2, epsilon
        For "adam".
    weight_decay : float or "auto"
        Adds half of this times the sum of the squared weights to the loss. Under "lm", "auto" is
        MacKay's evidence rule.
    mutation_rate, mutation_size, n_mutants, adapt_mutation
        For "evolve": the chance that a weight mutates, the deviation of the change, the mutants
        of a generation, and whether the deviation adjusts itself.
    init_range : float or None
        First weights are uniform on (-r, r); by default r is sqrt(6 / (inputs + outputs)), and
        at least 1 / inputs.
    fixed, removed : for each layer, a boolean mask shaped as its weights, or None
        Connections that keep their weight, and connections held at zero. Setting `removed` on a
        fitted model lesions it.
    validation_fraction : float
        The share of rows held out for `patience` to watch. The best weights are restored.
    max_epochs, tol, patience
        Training stops when the mean squared error, or mean cross-entropy, is at most `tol`, or
        after `patience` epochs without progress. ``max_epochs=None`` suits the number of
        rows.
    shuffle, bias, scale, random_state, n_threads, callback, verbose
        As for every model.

    Attributes
    ----------
    weights_, biases_ : list of ndarray
    parameters_ : ndarray
    report_ : Report

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> net = wr.MLP(hidden=(4,), random_state=1).fit(X, [0, 1, 1, 0])
    >>> net.predict(X).round()
    array([0., 1., 1., 0.])
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = (4,),
        *,
        activation: Activation | Sequence[Activation] = "logistic",
        output: Output = "logistic",
        loss: Loss = "squared",
        solver: Solver = "sgd",
        learning_rate: LearningRate = "auto",
        batch_size: int | None = 1,
        momentum: float = 0.0,
        nesterov: bool = False,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float | Auto = 0.0,
        mutation_rate: float = 0.1,
        mutation_size: float = 0.05,
        n_mutants: int = 1,
        adapt_mutation: bool = False,
        init_range: float | None = None,
        fixed: Masks = None,
        removed: Masks = None,
        validation_fraction: float = 0.0,
        max_epochs: int | None = 10000,
        tol: float | None = 0.001,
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
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike] | None = None,
        **options: Any,
    ) -> MLP:
        """A fitted network from each layer's weights (outputs, inputs) and biases (outputs,)."""
        if any(np.ndim(layer) != 2 for layer in weights) or not len(weights):
            raise ValueError("weights must be a list with one (outputs, inputs) array a layer")
        if biases is not None and len(biases) != len(weights):
            raise ValueError(
                f"there are {len(weights)} layers of weights, but {len(biases)} biases"
            )
        options.setdefault("hidden", tuple(np.shape(layer)[0] for layer in weights[:-1]))
        arrays = {f"weights.{k}": layer for k, layer in enumerate(weights)}
        if biases is not None:
            arrays |= {f"biases.{k}": layer for k, layer in enumerate(biases)}
        return cls(**options)._assign(arrays)


class MLPRegressor(_Adaptive, _Mapping, kind="MLPRegressor"):
    """A network for numeric targets, with defaults that work on raw tables.

    It takes the options of `MLP`. Inputs and targets are scaled, so errors in `report_` and
    `tol` are shares of the targets' variance; predictions are in the caller's units.

    `fit` chooses the options that are "auto" by short trials on held-out rows: the layers, the
    solver and the weight decay.

    Attributes
    ----------
    chosen_ : dict

    Examples
    --------
    >>> import numpy as np, widrow as wr
    >>> X = np.random.default_rng(0).uniform(0, 1000, (500, 2))
    >>> y = X[:, 0] * X[:, 1]
    >>> wr.MLPRegressor(random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    def __init__(
        self,
        hidden: int | Sequence[int] | Auto = "auto",
        *,
        activation: Activation | Sequence[Activation] | Auto = "auto",
        output: Output = "linear",
        loss: Loss = "squared",
        solver: Solver | Auto = "auto",
        learning_rate: LearningRate = "auto",
        batch_size: int | Auto | None = "auto",
        momentum: float = 0.0,
        nesterov: bool = False,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float | Auto = "auto",
        mutation_rate: float = 0.1,
        mutation_size: float = 0.05,
        n_mutants: int = 1,
        adapt_mutation: bool = False,
        init_range: float | None = None,
        fixed: Masks = None,
        removed: Masks = None,
        validation_fraction: float = 0.0,
        max_epochs: int | None = None,
        tol: float | None = None,
        patience: int | Auto | None = "auto",
        shuffle: bool = True,
        bias: bool = True,
        scale: bool = True,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class MLPClassifier(_Adaptive, Classifier, kind="MLPClassifier"):
    """A network for labels of any type, with defaults that work on raw tables.

    It takes the options of `MLP`. It has an output for each class, or one for two classes.
    `fit` chooses the options that are "auto" by short trials on held-out rows. `y` may also be
    multilabel: a column of 0 and 1 for each class, which gets a logistic output of its own.

    Parameters
    ----------
    class_weight : None, "balanced", or a mapping from labels to weights

    Attributes
    ----------
    classes_ : ndarray
    chosen_ : dict

    Examples
    --------
    >>> import widrow as wr
    >>> X = [[150, 0.1], [155, 0.2], [180, 0.8], [185, 0.9]]
    >>> model = wr.MLPClassifier(random_state=0).fit(X, ["low", "low", "high", "high"])
    >>> model.predict([[152, 0.1], [190, 0.7]]).tolist()
    ['low', 'high']
    """

    _multilabel = True

    def __init__(
        self,
        hidden: int | Sequence[int] | Auto = "auto",
        *,
        activation: Activation | Sequence[Activation] | Auto = "auto",
        output: Output = "softmax",
        loss: Loss = "cross_entropy",
        solver: Solver | Auto = "auto",
        learning_rate: LearningRate = "auto",
        batch_size: int | Auto | None = "auto",
        momentum: float = 0.0,
        nesterov: bool = False,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float | Auto = "auto",
        mutation_rate: float = 0.1,
        mutation_size: float = 0.05,
        n_mutants: int = 1,
        adapt_mutation: bool = False,
        init_range: float | None = None,
        fixed: Masks = None,
        removed: Masks = None,
        validation_fraction: float = 0.0,
        max_epochs: int | None = None,
        tol: float | None = None,
        patience: int | Auto | None = "auto",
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

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class: (rows, classes). Multilabel rows need not add up to 1."""
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`, accurate even where that rounds to 0 or to 1."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.asarray(-np.logaddexp(0, np.column_stack([scores, -scores])))
        if self.chosen_["output"] == "logistic":
            scores = -np.logaddexp(0, -scores)
        if "multilabel" in self._fitted().array_names():
            return scores
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))

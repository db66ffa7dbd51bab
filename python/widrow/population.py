"""Many multilayer networks trained in one call."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
import operator
import warnings
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _arrays, _columns, _core, _frames, _labels, _options, _split
from ._errors import ConvergenceWarning, DivergenceError
from ._extras import require
from ._model import Model
from ._report import STOPS, Report
from ._types import Array, ArrayLike, Callback, Seed
from .mlp import MLP, MLPClassifier, MLPRegressor

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Self

Network: TypeAlias = MLP | MLPRegressor | MLPClassifier

_INNER = "network__"
_KINDS: dict[str, type[Network]] = {c._kind: c for c in (MLP, MLPRegressor, MLPClassifier)}


class Population(Model, kind="Population"):
    """Replicates of a network, or a sweep over its options, one to a vector lane.

    Each member has its own seed, order of presentation, stopping point and report. Its bits
    depend on neither the size nor the threads, and it matches, to rounding, the same network
    trained alone with ``random_state=seeds_[k]``.

    Parameters
    ----------
    network : MLP, MLPRegressor or MLPClassifier
        Gives the options. Members start from its weights if those were given, as by
        `MLP.from_weights`, or if `fixed` holds any; otherwise each draws its own. A fitted
        population has a copy of its own here, whose options act on the members at once.
    size : int, optional
        By default the length of the lists in `vary`, or else 100.
    vary : mapping from an option of the network to one value a member
    first_index : int
        Member k's seed comes from `random_state` and ``first_index + k``.
    random_state, n_threads
        By default, the network's.
    callback, verbose
        After each epoch of all members, with their mean error.

    Attributes
    ----------
    parameters_, seeds_, diverged_ : ndarray
    reports_ : list of Report
    classes_ : ndarray
        Of classifiers.
    responses_, response_epochs_ : ndarray
        If `probes` were given.

    Examples
    --------
    >>> import widrow as wr
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> population = wr.Population(wr.MLP(tol=0.01), size=20, random_state=0).fit(X, y)
    >>> population.predict(X).mean(axis=0).round()
    array([0., 1., 1., 0.])
    >>> population[3].report_.stop
    'goal'
    """

    # The caller's network. Other populations may share it, so a lesion of one must not go through
    # it. Training follows its changes until options are set on this population's own copy.
    _template: Network | None = None
    _sparse = True

    def __init__(
        self,
        network: Network | None = None,
        size: int | None = None,
        *,
        vary: Mapping[str, Any] | None = None,
        first_index: int = 0,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        probes: ArrayLike | None = None,
        record_every: int = 1,
        executor: Executor | None = None,
    ) -> Self:
        """Trains all members afresh.

        `X` is (rows, inputs), or (size, rows, inputs) to give each member its own; likewise `y`
        and `sample_weight`. The responses to `probes` (rows, inputs) are recorded before training
        and after every `record_every` epochs. An `executor` shares out the members, with the same
        bits as a local run. If members diverge, the others finish before DivergenceError.
        """
        self._follow_template(afresh=True)
        arrays, notes = self._labelled(_data(X, y, sample_weight, probes, record_every), None, True)
        if executor is None:
            return self._fit(arrays, **notes)
        return self._fit_in_parts(arrays, notes, executor)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        epochs: int | None = 1,
        classes: ArrayLike | None = None,
        probes: ArrayLike | None = None,
        record_every: int = 1,
    ) -> Self:
        """Goes on for exactly `epochs`, or with None until each member's own stopping point.

        For classifiers, the first call names in `classes` any label that its batch lacks.
        """
        self._follow_template(afresh=False)
        data = _data(X, y, sample_weight, probes, record_every)
        arrays, notes = self._labelled(data, classes, self._model is None)
        return self._partial_fit(arrays, epochs, **notes)

    def predict(self, X: ArrayLike) -> Array:
        """(size, rows, outputs), or (size, rows) if `y` had one dimension; or labels.

        `X` is (rows, inputs), or (size, rows, inputs).
        """
        each = not _arrays.is_sparse(X) and _arrays.as_array(X, "X").ndim == 3
        y = self._apply("predict_each" if each else "predict", X)
        return _labels.decode(y, self._notes) if "classes" in self._fitted().array_names() else y

    def predict_proba(self, X: ArrayLike) -> Array:
        """For classifiers: (size, rows, classes)."""
        return self._apply("predict_proba", X)

    def hidden_activations(self, X: ArrayLike) -> list[Array]:
        """(size, rows, units) for each hidden layer. `X` is as for `predict`."""
        return list(self._call("hidden_activations", {"X": X}).values())

    def report_columns(self) -> dict[str, Array]:
        """A row for each member, as columns that ``pandas.DataFrame`` takes.

        They are "member", each option of `vary`, "seed", "stop", "epochs", "error" (the last one)
        and "diverged".
        """
        return _columns.of_reports(self._subjects(), self.reports_, self.diverged_)

    def error_columns(self) -> dict[str, Array]:
        """The learning curves: "member", each option of `vary`, "epoch" and "error"."""
        return _columns.of_errors(self._subjects(), self.reports_)

    def response_columns(self) -> dict[str, Array]:
        """`responses_`: "member", each option of `vary`, "epoch", "probe", "output", "response".

        For classifiers the output is a class, and the response its probability.
        """
        outputs = getattr(self, "classes_", None)
        return _columns.of_responses(
            self._subjects(), self.responses_, self.response_epochs_, outputs
        )

    def __len__(self) -> int:
        return len(self.seeds_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Any:
        """A copy of a member. To change the member itself, set `parameters_` or `vary`."""
        return self._member(range(len(self))[operator.index(index)])

    def __iter__(self) -> Iterator[Any]:
        return map(self._member, range(len(self)))

    def __sklearn_clone__(self) -> Self:
        """As scikit-learn's own, but weights that members start from are part of the options."""
        clone = require("sklearn.base", "sklearn").clone
        options = {k: clone(v, safe=False) for k, v in self.get_params(deep=False).items()}
        if isinstance(self.network, Network) and _start(self.network, self.vary)["weights"]:
            options["network"] = copy.deepcopy(self.network)
        return type(self)(**options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Up to 0.1.1, options that were set on the network reached the core at the next training.
        if self.__dict__.pop("_trained_network", None) and self.network is not None:
            self.__dict__["_waiting"] = self._waiting | _inner(self.network._core_options())

    @property
    def parameters_(self) -> Array:
        """(size, parameters): each member's ``parameters_``, if they have equally many.

        It can be set, to that shape or to one row for all.
        """
        return self._array("parameters")

    @parameters_.setter
    def parameters_(self, values: ArrayLike) -> None:
        self._array("parameters")  # members that differ in size have none
        self._fitted().set_array("parameters", values)

    @property
    def classes_(self) -> Array:
        """The labels of classifiers, sorted."""
        return _labels.decode(self._array("classes"), self._notes)

    @property
    def seeds_(self) -> Array:
        """Each member's ``random_state``."""
        return self._array("seeds")

    @property
    def reports_(self) -> list[Report]:
        """Each member's report. `report_` has the longest run and the mean last error."""
        curves = np.split(self._array("curves"), np.cumsum(self._array("curve_lengths"))[:-1])
        columns = (self._array(name).tolist() for name in ("stops", "epochs", "seeds"))
        return [
            Report(STOPS[stop], epochs, errors, seed)
            for errors, stop, epochs, seed in zip(curves, *columns, strict=True)
        ]

    @property
    def diverged_(self) -> Array:
        """Which members diverged in the latest call."""
        return self._array("diverged")

    @property
    def responses_(self) -> Array:
        """(size, records, probes, outputs): the latest call's records.

        Classifiers record probabilities. A member that has stopped holds its last responses.
        """
        return self._array("responses")

    @property
    def response_epochs_(self) -> Array:
        """The epoch of that call at which each record was due, from 0."""
        return np.arange(self.responses_.shape[1]) * int(self._array("record_every"))

    def _subjects(self) -> dict[str, Array]:
        varied = json.loads(self._fitted().options())["vary"]  # as it is in force
        return _columns.of_members(len(self), varied)

    def _labelled(
        self, arrays: dict[str, Any], classes: object, first: bool
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arrays with a classifier's labels as the core takes them, and the notes on those."""
        network, y = self.network, arrays["y"]
        if not isinstance(network, MLPClassifier) or y is None:
            return arrays | {"classes": classes}, {}
        _frames.expect_paired(arrays)
        shape = np.shape(arrays["X"])
        own = len(shape) == 3 and np.shape(y) == shape[:2]
        y = np.ravel(y) if own else y
        weight = None if "class_weight" in (self.vary or ()) else network.class_weight
        if first:
            coded, notes = _labels.first_batch(y, classes, weight, True)
        else:
            self._synced()  # a classifier may be waiting to replace another kind
            coded, notes = _labels.later_batch(y, classes, self.classes_, self._notes, True), {}
            coded |= _labels.class_weights(weight, self.classes_)
        return arrays | coded | ({"y": coded["y"].reshape(shape[:2])} if own else {}), notes

    def _member(self, index: int) -> Network:
        parts = self._call("member", {}, index=index)
        core = _core.Model.from_bytes(parts["file"].tobytes())
        core.set_array("errors", parts["errors"])
        core.set_notes(self._fitted().notes())
        return _KINDS[core.kind()]._wrapping(core)

    def _core_options(self) -> dict[str, Any]:
        network = _checked(self.network)
        options = super()._core_options() | {
            "kind": network._kind,
            "network": network._core_options(),
        }
        return options | _start(network, self.vary)

    @classmethod
    def _from_core_options(cls, options: dict[str, Any]) -> Self:
        inner = _options.from_json(_options.to_json(options.pop("network")))
        weights, biases = options.pop("weights"), options.pop("biases")
        kind = _KINDS[options.pop("kind")]
        try:
            network = (
                MLP.from_weights(weights, biases or None, **inner) if weights else kind(**inner)
            )
        except ValueError:  # saved with options that do not suit its weights, which fit will refuse
            network = MLP.from_weights(weights, biases or None).set_params(**inner)
        return cls(network, **{**options, "vary": options["vary"] or None})

    def _adopt(self, core: _core.Model, waiting: dict[str, Any] | None = None) -> None:
        super()._adopt(core, waiting)
        if core.fitted():
            self._own_network()

    def _own_network(self) -> None:
        network = self.network
        if not isinstance(network, Network) or (network._owner and network._owner[0]() is self):
            return
        own = copy.copy(network)
        own._owner = weakref.ref(self), "network"
        self.__dict__.update(network=own, _template=None if network._owner else network)

    def _follow_template(self, afresh: bool) -> None:
        if (template := self._template) is None:
            return
        own, given = vars(self.network), vars(_checked(template))
        changes = {k: given[k] for k in template._defaults if given[k] is not own[k]}
        if afresh:
            own.update(changes)
            self.__dict__["_waiting"] = self._waiting | _inner(changes)
            if template._model is not None:
                self.network._adopt(template._model.copy(), template._waiting)
        elif changes:
            self._set_options(_inner(changes))
            self._template = template

    def _set_options(self, options: dict[str, Any]) -> None:
        if self._model is None:
            return super()._set_options(options)
        own, inner = _own_and_inner(options)
        before = self.network
        network = own.pop("network", before)
        changes = {name: value for name, value in own.items() if name in self._defaults}
        new = _checked(network, inner)
        if network is not before:
            old = _checked(before)._core_options()
            changes |= _inner({k: v for k, v in new._core_options().items() if v is not old.get(k)})
            changes |= {"kind": new._kind}
            changes |= _start(new, own.get("vary", self.vary))
        self._offer(changes | _inner({k: v for k, v in inner.items() if k in new._defaults}))

        self.__dict__.update(own)
        if network is not before:
            _checked(before)._owner = None
            self.__dict__.update(network=network, _template=None)
            self._own_network()
        if inner:
            self._template = None
            vars(self.network).update(inner)
            if self.network._model is not None:
                self.network._offer_stored(inner.keys() & new._defaults.keys())
        return None

    def _offer(self, changes: dict[str, Any]) -> None:
        """Each option of the network acts, or waits, by itself."""
        own, inner = _own_and_inner(changes)
        inner |= own.pop("network", {})
        for name in inner.keys() & {"random_state", "n_threads"}:
            if getattr(self, name) is None:  # the core holds the network's old value in its place
                own.setdefault(name, None)
        super()._offer(_inner(inner) | own)

    def _send(self, options: dict[str, Any]) -> None:
        own, inner = _own_and_inner(options)
        super()._send(own | {"network": inner})

    def _fit_in_parts(
        self, arrays: dict[str, Any], notes: dict[str, Any], executor: Executor
    ) -> Self:
        if self.callback is not None or self.verbose:
            raise ValueError("callback and verbose cannot follow a fit on an executor")
        # No epochs, but all the checks, the size and the seed.
        whole = type(self)(**self.get_params(deep=False))._fit(arrays, epochs=0, **notes)
        size, seed = len(whole), whole.report_.seed
        given = {
            k: v if _arrays.is_sparse(v) else _arrays.as_array(v, k)
            for k, v in arrays.items()
            if v is not None
        }
        if "classes" in whole._fitted().array_names():  # a part's own labels may lack some
            given["classes"] = whole._array("classes")
        if (
            given["X"].ndim == 3
            and given["y"].ndim == 2
            and given["y"].shape != given["X"].shape[:2]
        ):
            # A part's size must not make a shared y look like each member's own.
            given["y"] = np.broadcast_to(given["y"], (size, *given["y"].shape))
        ranks = {"X": 3, "y": 2 if given["X"].ndim == 3 else 3, "sample_weight": 2}
        own = [name for name in given if given[name].ndim >= ranks.get(name, 4)]
        options = json.loads(whole._fitted().options()) | {"random_state": seed}

        def task(first: int, count: int, seed: int) -> functools.partial[dict[str, Array]]:
            members = slice(first, first + count)
            part = {"size": count, "first_index": self.first_index + first}
            varied = {"vary": {name: values[members] for name, values in options["vary"].items()}}
            data = given | {name: given[name][members] for name in own}
            return functools.partial(_train_part, _options.to_json(options | part | varied), data)

        parts = _split.split(executor, size, seed, task)
        core = _core.Model(self._kind, _options.to_json(options))
        core.set_notes(whole._fitted().notes())
        try:
            core.assign({"precision": np.empty(0, whole.dtype_), **parts}, "{}")
        finally:
            if core.fitted():
                self._adopt(core)
        for message in core.warnings():
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self


def _train_part(options: str, arrays: dict[str, Any]) -> dict[str, Array]:
    core = _core.Model("Population", options)
    with contextlib.suppress(DivergenceError):  # it is raised again when the parts are joined
        core.partial_fit(arrays, None, None)
    file = np.frombuffer(core.to_bytes(), np.uint8)
    curves = {name: core.array(name) for name in ("curves", "curve_lengths")}  # a file has none
    return {"parts": file, "sizes": np.array([len(file)], np.int64), **curves}


def _checked(network: object, changes: Mapping[str, Any] | None = None) -> Network:
    network = MLP() if network is None else network
    if not isinstance(network, Network):
        raise TypeError(
            f"network must be a widrow.MLP, MLPRegressor or MLPClassifier; got {network!r}"
        )
    options = {"callback": network.callback, "verbose": network.verbose, **(changes or {})}
    if options["callback"] is not None or options["verbose"]:
        raise ValueError("give callback and verbose to the Population, not to its network")
    return network


def _start(network: Network, vary: object) -> dict[str, list[Array]]:
    """The weights and biases that members start from; none if the network is only a template."""
    if isinstance(network, MLP) and network._model is not None:
        varied = vary.get("fixed", ()) if isinstance(vary, Mapping) else ()
        masks = (mask for masks in (network.fixed, *varied) if masks is not None for mask in masks)
        if network.report_.stop == "solved" or any(map(np.any, masks)):
            return {"weights": network.weights_, "biases": network.biases_}
    return {"weights": [], "biases": []}


def _inner(options: Mapping[str, Any]) -> dict[str, Any]:
    return {_INNER + name: value for name, value in options.items()}


def _own_and_inner(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    own = {name: value for name, value in options.items() if not name.startswith(_INNER)}
    return own, {k.removeprefix(_INNER): v for k, v in options.items() if k not in own}


def _data(X: Any, y: Any, weight: Any, probes: Any, every: int) -> dict[str, Any]:
    return {"X": X, "y": y, "sample_weight": weight, "probes": probes, "record_every": every}

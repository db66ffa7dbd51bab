"""Many multilayer networks trained in one call."""

from __future__ import annotations

import contextlib
import functools
import operator
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, _core, _options, _split
from ._errors import ConvergenceWarning, DivergenceError
from ._model import Model
from ._report import STOPS, Report
from ._types import Array, ArrayLike, Callback, Seed
from .mlp import MLP

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Self


class Population(Model, kind="Population"):
    """Replicates of a network, or a sweep over its options, one to a vector lane.

    Each member has its own seed, order of presentation, stopping point and report. Its bits
    depend on neither the size nor the threads, and it matches, to rounding, the same network
    trained alone with ``random_state=seeds_[k]``.

    Parameters
    ----------
    network : MLP
        Gives the options; any weights it has are not used.
    size : int, optional
        By default the length of the lists in `vary`, or else 100.
    vary : mapping from an option of `MLP` to one value a member
    first_index : int
        Member k's seed comes from `random_state` and ``first_index + k``.
    random_state, n_threads
        By default, the network's.
    callback, verbose
        After each epoch of all members, with their mean error.

    Attributes
    ----------
    seeds_, diverged_ : ndarray
    reports_ : list of Report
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

    def __init__(
        self,
        network: MLP | None = None,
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
        arrays = _data(X, y, sample_weight, probes, record_every)
        self._fit(arrays) if executor is None else self._fit_in_parts(arrays, executor)
        self._trained_network = self._network_text()
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        epochs: int | None = 1,
        sample_weight: ArrayLike | None = None,
        *,
        probes: ArrayLike | None = None,
        record_every: int = 1,
    ) -> Self:
        """Goes on for exactly `epochs`, or with None until each member's own stopping point."""
        if (text := self._network_text()) != getattr(self, "_trained_network", None):
            self.set_params(network=self.network)  # its options were set in place
        self._partial_fit(_data(X, y, sample_weight, probes, record_every), epochs)
        self._trained_network = text
        return self

    def predict(self, X: ArrayLike) -> Array:
        """(size, rows, outputs), or (size, rows) if `y` had one dimension.

        `X` is (rows, inputs), or (size, rows, inputs).
        """
        each = _arrays.as_array(X, "X").ndim == 3
        return self._apply("predict_each" if each else "predict", X)

    def __len__(self) -> int:
        return len(self.seeds_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> MLP:
        """A copy of a member."""
        parts = self._call("member", {}, index=range(len(self))[operator.index(index)])
        core = _core.Model.from_bytes(parts["file"].tobytes())
        core.set_array("errors", parts["errors"])
        core.set_notes(self._fitted().notes())
        return MLP._wrapping(core)

    def __iter__(self) -> Iterator[MLP]:
        return (self[k] for k in range(len(self)))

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
        """The latest call's records: (size, records, probes, outputs).

        A member that has stopped holds its last responses.
        """
        return self._array("responses")

    @property
    def response_epochs_(self) -> Array:
        """The epoch of that call at which each record was due, from 0."""
        return np.arange(self.responses_.shape[1]) * int(self._array("record_every"))

    def _network_text(self) -> str:
        return _options.to_json(self._core_options()["network"])

    def _core_options(self) -> dict[str, Any]:
        network = MLP() if self.network is None else self.network
        if not isinstance(network, MLP):
            raise TypeError(f"network must be a widrow.MLP; got {network!r}")
        if network.callback is not None or network.verbose:
            raise ValueError("give callback and verbose to the Population, not to its network")
        return {**super()._core_options(), "network": network._core_options()}

    _given_options = _core_options

    @classmethod
    def _from_core_options(cls, options: dict[str, Any]) -> Self:
        network = MLP(**_options.from_json(_options.to_json(options.pop("network"))))
        return cls(network, **{**options, "vary": options["vary"] or None})

    def _fit_in_parts(self, arrays: dict[str, Any], executor: Executor) -> None:
        if self.callback is not None or self.verbose:
            raise ValueError("callback and verbose cannot follow a fit on an executor")
        # No epochs, but all the checks, the size and the seed.
        whole = type(self)(**self.get_params(deep=False))._fit(arrays, epochs=0)
        size, seed = len(whole), whole.report_.seed
        given = {k: _arrays.as_array(v, k) for k, v in arrays.items() if v is not None}
        if (
            given["X"].ndim == 3
            and given["y"].ndim == 2
            and given["y"].shape != given["X"].shape[:2]
        ):
            # A part's size must not make a shared y look like each member's own.
            given["y"] = np.broadcast_to(given["y"], (size, *given["y"].shape))
        ranks = {"X": 3, "y": 2 if given["X"].ndim == 3 else 3, "sample_weight": 2}
        own = [name for name in given if given[name].ndim >= ranks.get(name, 4)]
        options = whole._core_options() | {"random_state": seed}
        vary = {name: list(values) for name, values in (self.vary or {}).items()}

        def task(first: int, count: int, seed: int) -> functools.partial[dict[str, Array]]:
            members = slice(first, first + count)
            part = {"size": count, "first_index": self.first_index + first}
            varied = {"vary": {name: values[members] for name, values in vary.items()}}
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


def _train_part(options: str, arrays: dict[str, Any]) -> dict[str, Array]:
    core = _core.Model("Population", options)
    with contextlib.suppress(DivergenceError):  # it is raised again when the parts are joined
        core.partial_fit(arrays, None, None)
    return core.call("export", {}, "{}")


def _data(X: Any, y: Any, weight: Any, probes: Any, every: int) -> dict[str, Any]:
    return {"X": X, "y": y, "sample_weight": weight, "probes": probes, "record_every": every}

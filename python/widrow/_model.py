"""The base of every model: options, the life of the core object, and files."""

from __future__ import annotations

import contextlib
import copy
import json
import operator
import os
import warnings
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _core, _frames, _options
from ._errors import ConvergenceWarning, FixedOptionError, not_fitted
from ._estimator import Estimator
from ._progress import watching
from ._report import STOPS, Report
from ._types import Array, Callback

if TYPE_CHECKING:
    from typing_extensions import Self

_CLASSES: dict[str, type[Model]] = {}
_PYTHON_OPTIONS = ("callback", "verbose")
_FITTED = ("_model", "_quick", "_notes", "_waiting")
# What ties a model to live objects, and so stays out of its copies and pickles.
_TIES = ("_model", "_quick", "_notes", "_owner", "_template")


def _notes_of(core: _core.Model) -> dict[str, Any]:
    try:
        return dict(json.loads(text)) if (text := core.notes()) else {}
    except (TypeError, ValueError):  # a C or C++ program may keep any text there
        return {}


class Model(Estimator):
    """What all models share. Constructors only store options; ``fit`` checks them."""

    callback: Callback | None = None
    verbose: bool = False

    _kind: ClassVar[str]
    # The core's options and their defaults: the kind's own, even in a subclass with others.
    _defaults: ClassVar[dict[str, Any]] = {}
    _model: _core.Model | None = None
    # What only Python needs, such as column names. It is saved in the model's notes.
    _notes: dict[str, Any]
    # The options that only a new fit can apply. The dict is replaced, never changed.
    _waiting: dict[str, Any] = {}  # noqa: RUF012
    # The fitted model whose option this one is, and that option's name.
    _owner: tuple[weakref.ref[Model], str] | None = None

    def __init_subclass__(cls, kind: str | None = None, **others: Any) -> None:
        """`kind` is the core's name for the model."""
        super().__init_subclass__(**others)
        if kind is not None:
            cls._kind = kind
            options = cls._default_options()
            cls._defaults = {k: v for k, v in options.items() if k not in _PYTHON_OPTIONS}
            _CLASSES[kind] = cls

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._defaults or name in _PYTHON_OPTIONS:
            return self._set_options({name: value})
        if name.endswith("_") and not name.startswith("_"):
            if self._owner is not None and (owner := self._owner[0]()) is not None:
                kind = type(owner).__name__
                raise AttributeError(f"this would not reach the {kind}; set its own parameters_")
            # A subclass may learn attributes of its own.
            if not hasattr(type(self), name) and type(self) in _CLASSES.values():
                raise AttributeError(f"a {type(self).__name__} has no {name} to set")
        return super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    @property
    def report_(self) -> Report:
        """How the latest fit ended."""
        stop, epochs, errors, seed, rank, condition, residual, notes = self._fitted().report()
        return Report(STOPS[stop], epochs, errors, seed, rank, condition, residual, tuple(notes))

    @property
    def n_features_in_(self) -> int:
        """The number of inputs, or of units."""
        return self._fitted().n_inputs()

    @property
    def feature_names_in_(self) -> Array:
        """The column names of the frame that the model was fitted on."""
        self._fitted()
        if "columns" not in self._notes:
            raise AttributeError("this model was not fitted on a frame with named columns")
        return np.array(self._notes["columns"], dtype=object)

    @property
    def dtype_(self) -> np.dtype[Any]:
        """float32 if the first `X` was, and float32 resolves the targets; otherwise float64."""
        return np.dtype("f4" if self._fitted().is_float32() else "f8")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model to a safetensors file, atomically. Callbacks are not saved."""
        (self._new() if self._model is None else self._synced()).save(os.fsencode(path))

    def __getstate__(self) -> dict[str, Any]:
        state = self._untied()
        if self._model is not None:
            state["_model"] = self._model.to_bytes(), self._model.array("errors")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # Up to 0.1.1, options reached the core at the model's next use.
        late = self.__dict__.pop("_changed", ())
        if "_model" in state:
            data, errors = state["_model"]
            core = _core.Model.from_bytes(data)
            core.set_array("errors", errors)
            self._adopt(core, self._waiting)
            self._offer_stored(late)

    def __copy__(self) -> Self:
        return self._fill(object.__new__(type(self)), self._untied())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        state = self._untied().items()
        return self._fill(
            twin, {k: v if k == "callback" else copy.deepcopy(v, memo) for k, v in state}
        )

    def _untied(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _TIES}

    def _fill(self, twin: Self, state: dict[str, Any]) -> Self:
        twin.__dict__.update(state)
        if self._model is not None:
            twin._adopt(self._model.copy(), self._waiting)
        return twin

    # The rest is for subclasses.

    def _core_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults}

    def _set_options(self, options: dict[str, Any]) -> None:
        if self._owner is not None and (owner := self._owner[0]()) is not None:
            return owner._set_options({f"{self._owner[1]}__{k}": v for k, v in options.items()})
        if self._model is not None:
            self._offer({k: v for k, v in options.items() if k in self._defaults})
        return super()._set_options(options)

    def _offer(self, changes: dict[str, Any]) -> None:
        """The core takes those options that it can, and the others wait for the next fit.

        If they are not valid, together with those that wait already, nothing changes.
        """
        if not changes:
            return
        waiting = self._waiting | _options.plain(changes)
        try:
            self._send(waiting)
            waiting.clear()
        except FixedOptionError:
            for name in [*waiting] * 2:  # one may be valid only after another
                with contextlib.suppress(ValueError):
                    if name in waiting:
                        self._send({name: waiting[name]})
                        del waiting[name]
        self.__dict__["_waiting"] = waiting

    def _offer_stored(self, names: Iterable[str]) -> None:
        """`_offer` for options that are stored already. Training refuses any that are bad."""
        changes = {name: self._core_options()[name] for name in names}
        try:
            self._offer(changes)
        except (TypeError, ValueError):
            self.__dict__["_waiting"] = self._waiting | changes

    def _send(self, options: dict[str, Any]) -> None:
        self._fitted().set_options(_options.to_json(options))

    @classmethod
    def _from_core_options(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    @classmethod
    def _wrapping(cls, core: _core.Model) -> Self:
        model = cls._from_core_options(_options.from_json(core.options()))
        if core.fitted():
            model._adopt(core)
        return model

    def _new(self) -> _core.Model:
        # The core has the same defaults, and reading them would take longer than a small fit.
        usual = self._defaults
        given = {k: v for k, v in self._core_options().items() if v is not usual.get(k, ...)}
        return _core.Model(self._kind, _options.to_json(given))

    def _adopt(self, core: _core.Model, waiting: dict[str, Any] | None = None) -> None:
        notes = _notes_of(core)
        self.__dict__.update(
            _model=core, _quick=core.shortcut(), _notes=notes, _waiting=waiting or {}
        )

    def _fitted(self) -> _core.Model:
        if self._model is None:
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _synced(self) -> _core.Model:
        """The core object, or a FixedOptionError if options wait for a new fit."""
        if self._waiting:
            self._send(self._waiting)
            self.__dict__["_waiting"] = {}
        return self._fitted()

    def _fit(self, arrays: dict[str, Any], epochs: int | None = None, **notes: Any) -> Self:
        """Starts afresh on the named arrays. If they are refused, the model stays as it was."""
        core = self._new()
        notes |= _frames.column_notes(arrays)
        _frames.expect_columns(vars(self) | arrays, notes)
        if notes:
            core.set_notes(json.dumps(notes))
        # Other threads go on with the old model, unless a callback must see the new one.
        before = None
        if self.callback is not None or self.verbose:
            before = {name: vars(self)[name] for name in _FITTED if name in vars(self)}
            self._adopt(core)
        try:
            self._train(core, arrays, epochs)
        finally:
            if core.fitted():
                self._adopt(core)
            elif before is not None:
                for name in _FITTED:
                    self.__dict__.pop(name, None)
                self.__dict__.update(before)
        return self

    def _partial_fit(self, arrays: dict[str, Any], epochs: int | None, **notes: Any) -> Self:
        if epochs is not None and operator.index(epochs) < 0:
            raise ValueError(f"epochs must be None or a whole number of at least 0; got {epochs}")
        if self._model is None:
            return self._fit(arrays, epochs, **notes)
        self._check_columns(arrays)
        self._train(self._synced(), arrays, epochs)
        return self

    def _train(self, core: _core.Model, arrays: dict[str, Any], epochs: int | None) -> None:
        if self.callback is None and not self.verbose:
            messages = core.partial_fit(arrays, epochs, None)
        else:
            with watching(self, epochs or getattr(self, "max_epochs", None)) as on_epoch:
                messages = core.partial_fit(arrays, epochs, on_epoch)
        for message in messages:
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _assign(self, arrays: dict[str, Any], **arguments: Any) -> Self:
        """``from_weights``: the first array sets the precision."""
        core = self._new()
        _frames.expect_paired(vars(self) | arrays)
        core.assign(arrays, _options.to_json(arguments))
        self._adopt(core)
        return self

    def _check_columns(self, arrays: dict[str, Any]) -> None:
        if not _frames.UNLABELLED.issuperset(map(type, arrays.values())):
            _frames.expect_columns(arrays, self._notes)

    def _call(self, operation: str, arrays: dict[str, Any], **arguments: Any) -> dict[str, Array]:
        """Runs one of the core's operations. Arrays that are None are left out."""
        core = self._fitted()
        self._check_columns(arrays)
        return core.call(operation, arrays, _options.to_json(arguments) if arguments else "{}")

    def _apply(self, operation: str, X: object, **arguments: Any) -> Array:
        """The lone result of an operation on the patterns `X`."""
        if not arguments and (result := self._quick(X, operation)) is not None:
            return result
        return self._call(operation, {"X": X}, **arguments)["result"]

    def _quick(self, X: object, operation: str = "predict", /) -> Array | None:
        """`_apply` for a plain ndarray, else None. A fitted model holds the core's own method."""
        return None

    def _array(self, name: str) -> Array:
        """A learned array. It is a copy, so writing to it is refused rather than lost."""
        core = self._fitted()
        if name not in core.array_names():
            raise AttributeError(f"with these options, a {type(self).__name__} has no {name}_")
        array = core.array(name)
        array.flags.writeable = False
        return array


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a model that ``save`` wrote, from any language. It runs no code from the file."""
    core = _core.Model.load(os.fsencode(path))
    return _CLASSES[core.kind()]._wrapping(core)

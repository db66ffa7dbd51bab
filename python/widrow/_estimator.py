"""scikit-learn's estimator protocol, which works without scikit-learn until that asks for it."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._extras import require

if TYPE_CHECKING:
    from typing_extensions import Self


_MOST_SHOWN = 6


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray) and value.size > _MOST_SHOWN:
        return f"array of shape {value.shape}"
    if isinstance(value, list | tuple):
        if len(value) > _MOST_SHOWN:
            return f"{type(value).__name__} of {len(value)}"
        items = ", ".join(map(_brief, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_brief(item)}" for key, item in value.items()) + "}"
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+|\n *", "", repr(value))


def _unknown(name: str, valid: Iterable[str]) -> str:
    return f"unknown option {name!r}; the options are {', '.join(valid)}"


def _naming_options(constructor: Callable[..., None]) -> Callable[..., None]:
    """Python's own error for a misspelt keyword does not say which are right."""

    @functools.wraps(constructor)
    def construct(self: Estimator, /, *arguments: Any, **options: Any) -> None:
        try:
            constructor(self, *arguments, **options)
        except TypeError:
            for name in options.keys() - self._default_options().keys():
                raise TypeError(_unknown(name, self._default_options())) from None
            raise

    return construct


class Estimator:
    """An object whose options are the arguments of its constructor, kept as they were given."""

    _sparse = False  # whether X may be sparse

    if TYPE_CHECKING:
        # Each option is an attribute, which a type checker cannot learn from `_store`.
        def __getattr__(self, option: str) -> Any: ...

    def __init_subclass__(cls, **others: Any) -> None:
        super().__init_subclass__(**others)
        if "__init__" in vars(cls):
            cls.__init__ = _naming_options(cls.__init__)  # type: ignore[method-assign]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name. `deep` adds those of inner models, as ``network__hidden``."""
        options = {name: getattr(self, name) for name in self._default_options()}
        for name, value in list(options.items()):
            if deep and isinstance(value, Estimator):
                options |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return options

    def set_params(self, **options: Any) -> Self:
        """Changes options together; if one is refused, none changes.

        On a fitted model they act at once, but those that shape it wait for the next ``fit``.
        """
        self._expect_options(options)
        self._set_options(options)
        return self

    def __repr__(self) -> str:
        defaults = self._default_options()
        shown = (
            f"{name}={_brief(value)}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_tags__(self) -> Any:
        utils = require("sklearn.utils", "sklearn")
        tags = utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=False))
        tags.input_tags.sparse = self._sparse
        return tags

    @classmethod
    @functools.cache
    def _default_options(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def _expect_options(self, options: dict[str, Any]) -> None:
        for name in options:
            outer, nested, rest = name.partition("__")
            if outer not in self._default_options():
                raise ValueError(_unknown(outer, self._default_options()))
            if nested:
                model = options.get(outer, getattr(self, outer))
                if not isinstance(model, Estimator):
                    raise ValueError(f"cannot set {name}: {outer} is not a model")
                model._expect_options({rest: options[name]})

    def _set_options(self, options: dict[str, Any]) -> None:
        inner: dict[str, dict[str, Any]] = {}
        for name, value in options.items():
            outer, nested, rest = name.partition("__")
            if nested:
                inner.setdefault(outer, {})[rest] = value
            else:
                object.__setattr__(self, name, value)
        for outer, settings in inner.items():
            getattr(self, outer).set_params(**settings)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keeps a constructor's arguments: ``self._store(locals())``."""
        own = self.__dict__
        own.update(arguments)
        del own["self"]
        own.pop("__class__", None)


class Routed(Estimator):
    """Takes part in scikit-learn's routing of metadata such as ``sample_weight``."""

    def get_metadata_routing(self) -> Any:
        """What ``fit``, ``partial_fit`` and ``score`` have asked to be given."""
        routing = require("sklearn.utils.metadata_routing", "sklearn")
        if "_metadata_request" in self.__dict__:  # the name under which sklearn.clone carries it
            return routing.get_routing_for_object(self._metadata_request)
        requests = routing.MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            for name in self._metadata_of(method):
                getattr(requests, method).add_request(param=name, alias=None)
        return requests

    def set_fit_request(self, **wanted: bool | str | None) -> Self:
        """Asks meta-estimators to pass these arguments on to ``fit``, or not to."""
        return self._request("fit", wanted)

    def set_partial_fit_request(self, **wanted: bool | str | None) -> Self:
        """The same for ``partial_fit``."""
        return self._request("partial_fit", wanted)

    def set_score_request(self, **wanted: bool | str | None) -> Self:
        """The same for ``score``."""
        return self._request("score", wanted)

    def _metadata_of(self, method: str) -> list[str]:
        if not hasattr(self, method):
            return []
        names = inspect.signature(getattr(self, method)).parameters
        return [name for name in names if name not in ("X", "y")]

    def _request(self, method: str, wanted: dict[str, bool | str | None]) -> Self:
        if not require("sklearn", "sklearn").get_config()["enable_metadata_routing"]:
            raise RuntimeError("requests need sklearn.set_config(enable_metadata_routing=True)")
        valid, requests = self._metadata_of(method), self.get_metadata_routing()
        unchanged = require("sklearn.utils.metadata_routing", "sklearn").UNCHANGED
        for name, alias in wanted.items():
            if name not in valid:
                raise TypeError(f"{method} takes no {name!r}; it can ask for {valid}")
            if alias != unchanged:
                getattr(requests, method).add_request(param=name, alias=alias)
        self._metadata_request = requests
        return self

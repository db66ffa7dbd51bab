"""Python option values to the JSON that the core reads, and back. The core checks them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import refuse_masked
from ._core import to_json

__all__ = ["from_json", "plain", "simpler", "to_json"]


def simpler(value: Any, name: str) -> Any:
    """A step toward the built-in types that `to_json` writes. A generator gives up a seed."""
    if isinstance(value, float):
        return float(value)
    if isinstance(value, list | tuple | range):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        refuse_masked(value, name)
        array = np.asarray(value)
        return (array.astype(float) if array.dtype.kind == "f" else array).tolist()
    if hasattr(value, "bit_generator") or hasattr(value, "randint"):
        return int.from_bytes(value.bytes(8), "little") >> 11
    raise TypeError(f"{name} cannot be {value!r}; options are numbers, text, lists and mappings")


def plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` as JSON holds them."""
    return dict(json.loads(to_json(options)))


def from_json(text: str) -> dict[str, Any]:
    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    return {name: tuples(value) for name, value in json.loads(text).items()}

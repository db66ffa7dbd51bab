"""Python option values to the JSON that the core reads. The core checks them."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import refuse_masked


def plain(value: Any, name: str = "") -> Any:
    """`value` as JSON holds it. A random generator gives up a seed."""
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        # JSON has no NaN; as text, it comes back in the core's complaint.
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple | range):
        return [plain(item, name) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item, str(key)) for key, item in value.items()}
    if hasattr(value, "__array__"):
        refuse_masked(value, name)
        array = np.asarray(value)
        return plain((array.astype(float) if array.dtype.kind == "f" else array).tolist(), name)
    if hasattr(value, "bit_generator") or hasattr(value, "randint"):
        return int.from_bytes(value.bytes(8), "little") >> 11
    raise TypeError(f"{name} cannot be {value!r}; options are numbers, text, lists and mappings")


def to_json(options: Mapping[str, Any]) -> str:
    return json.dumps(plain(options))


def from_json(text: str) -> dict[str, Any]:
    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    return {name: tuples(value) for name, value in json.loads(text).items()}

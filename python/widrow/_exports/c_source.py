"""A C header in the making: its tables of numbers, and the routines in c/ that its code calls.

All of it is written for float and the prefix net_. `Source.text` gives it the type and the name
that were asked for.
"""

from __future__ import annotations

import functools
import math
import re
import textwrap
from collections.abc import Callable, Iterable
from importlib import resources
from typing import Any

import numpy as np

from .._types import Array
from . import series
from .rounding import expect_in_range

# About 250 MB of text, which is more than a compiler takes gladly.
MOST_NUMBERS = 2**24
_FILES = "vectors", "elementary", "units", "radial", "self_test"
_NAME = re.compile(r"\b(?:net|NET)_\w+")
_TO_DOUBLE = {
    r"\bfloat\b": "double",
    r"\buint32_t\b": "uint64_t",
    r"(\b\d+\.\d+(?:e-?\d+)?)f\b": r"\1",
    r"\bsqrtf\b": "sqrt",
    r"##_ps\b": "##_pd",
    r"sqrtq_f32\b": "sqrtq_f64",
}


@functools.cache
def _routines() -> dict[str, str]:
    """The paragraphs of the files in c/, each under the first name that it defines."""
    folder = resources.files(__package__) / "c"
    text = "\n".join((folder / f"{name}.h").read_text("ascii") for name in _FILES)
    defined = re.compile(r"^(?:#define |NET_INLINE \w+ |NET_API \w+ )(\w+)", re.MULTILINE)
    return {defined.findall(part)[0]: part.strip() for part in text.split("\n\n")}


def string_literal(text: str) -> str:
    """UTF-8, with all escaped that could end the string, or form a trigraph or a comment."""
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character, which would end a C string early")
    encoded = text.encode("utf-8", "backslashreplace")
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in encoded)
    return '"' + "".join(plain) + '"'


class Source:
    """Rows of tables are padded to `lanes` numbers, the widest vector that the code may use."""

    def __init__(self, dtype: np.dtype[Any], widest: int) -> None:
        self.dtype, self._numbers = dtype, 0
        self._padding = next((n for n in (16, 32) if n >= widest * dtype.itemsize), 64)
        self.lanes = self._padding // dtype.itemsize
        # Each makes its text only at the end, so that too large a model is refused at once.
        self._tables: dict[str, Callable[[], str]] = {}
        # Names in c/ that stand for one of several routines.
        self.choices = {"net_own_tanh": f"net_{'short' if dtype == np.float32 else 'long'}_tanh"}

    def padded(self, n: int) -> int:
        return -(-n // self.lanes) * self.lanes

    def literals(self, values: Any) -> list[str]:
        """The shortest that read back exactly."""
        values = np.ravel(values)
        if values.dtype.kind in "iu":
            return list(map(str, values.tolist()))
        if self.dtype == np.float64:
            return list(map(repr, values.astype(float).tolist()))
        return [f"{digits}f" for digits in values.astype(np.float32).astype(str).tolist()]

    def define(self, name: str, value: float) -> None:
        self._tables[name] = lambda: f"#define {name} {self._constant(value)}"

    def table(self, name: str, values: Array, about: str = "", *, pad: bool = False) -> str:
        """Adds an array of one or more rows, unless it is there already, and returns `name`."""
        if name not in self._tables:
            if self.dtype == np.float32:
                expect_in_range(values)
            self._numbers += values.size
            if self._numbers > MOST_NUMBERS:
                raise ValueError(
                    f"this model needs more than {MOST_NUMBERS:,} numbers in C, which is too many "
                    "to compile; save it, and load it through widrow.h"
                )
            rows = values.reshape(-1, values.shape[-1])
            if pad:
                rows = np.pad(rows, [(0, 0), (0, self.padded(rows.shape[1]) - rows.shape[1])])
            remark = f"/* {about} */\n" if about else ""
            self._tables[name] = lambda: remark + self._array(name, rows, pad)
        return name

    def text(self, name: str, functions: list[str]) -> str:
        """The functions, with all that they need before them and the self-test after."""
        functions = [*functions, _routines()["net_self_test"]]
        vectors = f"#define NET_PADDING {self._padding} /* bytes */\n\n" + _routines()["NET_BYTES"]
        tables = [write() for write in self._tables.values()]
        parts = [vectors, *tables, *self._needed("".join(functions)), *functions]
        return _joined(self.named(part, name) for part in parts)

    def named(self, text: str, name: str) -> str:
        code, brace, numbers = text.partition("] = {\n")  # which are many, and need no change
        code = self._chosen(code)
        for single, double in _TO_DOUBLE.items() if self.dtype == np.float64 else ():
            code = re.sub(single, double, code)
        prefixes = {"net_": f"{name}_", "NET_": f"{name.upper()}_"}
        code = re.sub(r"(?:\b|(?<=-D))(?:net|NET)_", lambda found: prefixes[found[0]], code)
        return code + brace + numbers

    def _chosen(self, text: str) -> str:
        return _NAME.sub(lambda found: self.choices.get(found[0], found[0]), text)

    def _needed(self, code: str) -> list[str]:
        """Each routine calls only those before it, so one pass from the last finds them all."""
        known = self._constants() | _routines()
        wanted, parts = set(_NAME.findall(self._chosen(code))), []
        for name in reversed(known):
            if name in wanted and name not in ("NET_BYTES", "net_self_test"):
                wanted.update(_NAME.findall(self._chosen(known[name])))
                parts.append(known[name])
        return parts[::-1]

    def _constant(self, value: float) -> str:
        (literal,) = self.literals(value)
        return f"({literal})" if value < 0 else literal

    def _array(self, name: str, rows: Array, aligned: bool) -> str:
        kind = "int" if rows.dtype.kind in "iu" else "float"
        size = f"{len(rows)} * {rows.shape[1]}" if len(rows) > 1 else rows.shape[1]
        each = 4 if kind == "float" and self.dtype == np.float64 else 8
        lines = (
            f"  {', '.join(row[i : i + each])},\n"
            for row in map(self.literals, rows)
            for i in range(0, len(row), each)
        )
        head = f"{'NET_ALIGNED ' * aligned}static const {kind} {name}[{size}]"
        return f"{head} = {{\n{''.join(lines)}}};"

    def _constants(self) -> dict[str, str]:
        """What the routines need to know of the type. The series end below its rounding."""
        single, about = self.dtype == np.float32, np.finfo(self.dtype)
        # So few bits of ln 2 that their product with an exponent is exact, and the rest.
        high, low = (
            (0.693359375, -2.1219444e-4) if single else (0.6931471803691238, 1.9082149292705877e-10)
        )
        normal, p, q = series.normal_tail(9 if single else 17)
        tables = {
            "exp": np.array([1 / math.factorial(k) for k in range(2, 8 if single else 14)]),
            "log": 2 / np.arange(3, 11 if single else 23, 2),
            "normal": normal,
        }
        numbers = {
            "FRACTION_BITS": about.nmant,
            "WHOLE": 2.0**about.nmant,
            "EXPONENT_BIAS": about.maxexp - 1,
            "FAR": float(math.floor(-math.log(about.tiny))),
            "TINY": float(about.tiny),
            "LN2_HIGH": high,
            "LN2_LOW": low,
            "NORMAL_P": p,
            "NORMAL_Q": q,
        } | {f"{stem.upper()}_TERMS": len(terms) for stem, terms in tables.items()}
        return {
            f"NET_{stem}": f"#define NET_{stem} {self._constant(value)}"
            for stem, value in numbers.items()
        } | {
            f"net_{stem}_series": self._array(f"net_{stem}_series", terms[None], False)
            for stem, terms in tables.items()
        }


def _joined(parts: Iterable[str]) -> str:
    """A blank line between parts, except between one-line definitions."""
    text, after_line = [], False
    for part in parts:
        line = part.startswith("#define") and "\n" not in part
        text += ["\n" if line and after_line else "\n\n", part]
        after_line = line
    return "".join(text[1:])


def block(head: str, lines: Iterable[str]) -> str:
    body = textwrap.indent("\n".join(lines), "  ")
    return f"{head} {{\n{body}\n}}"

"""Reads Max-Cut and QUBO problems from text: a header, and then ``i j value`` on each line."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, get_args

import numpy as np

from . import _core
from ._types import Array

Format = Literal["maxcut", "qubo", "biqmac"]
FORMATS = get_args(Format)

# Memory follows the file: a header may claim only so many units beyond those its lines could name.
_MOST_UNNAMED = 2**20


@dataclass(frozen=True)
class Problem:
    """The entries of a file, with the units numbered from 0."""

    format: Format
    units: int
    rows: Array
    columns: Array
    values: Array

    def arrays(self) -> dict[str, Any]:
        """As the core takes them. For Max-Cut the energy is the total weight less twice the cut."""
        entries = {"rows": self.rows, "columns": self.columns}
        if self.format == "maxcut":
            return {"J": self.values, **entries}
        # Biq Mac lists one triangle of a symmetric matrix, so each pair counts twice.
        twice = (self.format == "biqmac") & (self.rows != self.columns)
        return {"Q": np.where(twice, 2 * self.values, self.values), **entries}

    def objective(self, state: Array) -> float:
        """In the file's own sense: the cut, or the value of the QUBO."""
        a, b = state[self.rows], state[self.columns]
        if self.format == "maxcut":
            return math.fsum(self.values[a != b])
        return math.fsum(self.arrays()["Q"][a & b == 1])

    def energy_of(self, objective: float) -> float:
        """The machine's energy for a value of the objective."""
        return math.fsum(self.values) - 2 * objective if self.format == "maxcut" else objective


class _Reader:
    def __init__(self, name: str, format: Format, text: str) -> None:
        self.name, self.format = name, format
        self.first_line, self.numbers, self.faulty_line, self.places = _core.read_table(text, 3)

    def refuse(self, line: int, complaint: str) -> NoReturn:
        raise ValueError(f"{self.name}, line {line}: {complaint}")

    def read(self) -> Problem:
        header, units, claimed = self.header()
        lines, (rows, columns, values) = self.entries()
        first = 0 if self.format == "qubo" else 1
        for index in (rows, columns):
            bad = (index < first) | (index >= units + first) | (index != np.floor(index))
            for k in np.flatnonzero(bad)[:1]:
                span = f"{first} to {units + first - 1}"
                self.refuse(lines[k], f"there is no node {index[k]:.15g}; the header allows {span}")
        for k in np.flatnonzero(~np.isfinite(values))[:1]:
            self.refuse(lines[k], f"the weight is {values[k]}; it must be finite")
        diagonal = rows == columns
        if self.format == "maxcut" and diagonal.any():
            complaint = 'an edge joins a node to itself. For a QUBO, pass the format "biqmac"'
            self.refuse(lines[diagonal.argmax()], complaint)
        self.expect_no_repeat(lines, np.minimum(rows, columns), np.maximum(rows, columns))
        kinds = {"nodes": diagonal, "couplers": ~diagonal}
        if self.format != "qubo":
            kinds = {"edges" if self.format == "maxcut" else "entries": np.ones_like(diagonal)}
        for (kind, chosen), count in zip(kinds.items(), claimed, strict=True):
            if len(listed := lines[chosen]) != count:
                extra = (
                    f"; the first extra is on line {listed[count]}" if len(listed) > count else ""
                )
                self.refuse(
                    header,
                    f"the header claims {count} {kind}, but the file has {len(listed)}{extra}",
                )
        if not 0 < units <= 2 * len(lines) + _MOST_UNNAMED:
            self.refuse(header, f"the header claims {units} nodes, for only {len(lines)} entries")
        return Problem(
            self.format, units, (rows - first).astype(int), (columns - first).astype(int), values
        )

    def header(self) -> tuple[int, int, list[int]]:
        """Its line, the units, and the counts that it claims."""
        line, words = self.places[0] if self.first_line else 1, self.first_line.split()
        given = " ".join(words)
        shape, size = '"nodes entries"', 2
        if self.format == "qubo":
            shape, size = '"p qubo topology maxNodes nNodes nCouplers"', 3
            words = words[3:] if given.lower().startswith("p qubo ") else []
        numbers = [word for word in words if re.fullmatch(r"[-+.,0-9eE]*[0-9][.]?", word)]
        if len(numbers) != size or not all(re.fullmatch("[0-9]{1,30}", n) for n in numbers):
            self.refuse(line, f'the format "{self.format}" begins with {shape}; got {given[:80]!r}')
        units, *claimed = map(int, numbers)
        return line, units, claimed

    def entries(self) -> tuple[Array, Array]:
        """The line of each, and their three columns."""
        if self.faulty_line:
            got = " ".join(self.faulty_line.split())[:80]
            self.refuse(self.places[-1], f'expected three numbers, "i j weight"; got {got!r}')
        return self.places[1:], self.numbers.T

    def expect_no_repeat(self, lines: Array, low: Array, high: Array) -> None:
        if np.diff(np.sort(low * 2**26 + high)).all():  # far quicker than sorting by two keys
            return
        order = np.lexsort((high, low))
        again = np.flatnonzero((np.diff(low[order]) == 0) & (np.diff(high[order]) == 0))
        if len(again):
            k = again[order[again + 1].argmin()]
            pair = f"({low[order[k]]:.0f}, {high[order[k]]:.0f})"
            self.refuse(
                lines[order[k + 1]],
                f"the pair {pair} is repeated from line {lines[order[k]]}; list each pair once",
            )


def read(path: str | os.PathLike[str], format: Format) -> Problem:
    if format not in FORMATS:
        raise ValueError(f'format must be "maxcut", "qubo" or "biqmac"; got {format!r}')
    with open(path, encoding="utf-8-sig", errors="replace") as text:
        return _Reader(os.fsdecode(path), format, text.read()).read()

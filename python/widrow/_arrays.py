"""Brings whatever the caller passes to an ndarray that the core reads.

The core does the rest: layouts, integer types, finiteness and shapes.
"""

from typing import Any

import numpy as np

from ._types import Array

_READ_AS_IS = frozenset(np.dtype(code) for code in ("f4", "f8", "i1", "u1", "i4", "i8", "u8", "?"))

# For each note of a model that lists the columns of a frame, the arrays that must have them.
_ALIKE = {
    "input_labels": ("X", "X_val", "probes", "initial_states", "known", "centers"),
    "target_labels": ("y", "y_val"),
}


def position(name: str, index: Any) -> str:
    """``X at row 3, column 2``, as the core words it."""
    axes = zip(("row", "column"), index[-2:], strict=False)
    stem = name + "".join(f"[{i}]" for i in index[:-2])
    return f"{stem} at " + ", ".join(f"{axis} {i}" for axis, i in axes) if len(index) else name


def refuse_masked(values: object, name: str) -> None:
    # np.asarray drops the masks of masked rows inside a list, too.
    rows = values if isinstance(values, list | tuple) else ()
    if any(hasattr(row, "_mask") for row in rows):
        values = np.ma.asarray(values)
    if hasattr(values, "_mask") and (mask := np.ma.getmaskarray(np.ma.asanyarray(values))).any():
        where = position(name, np.argwhere(mask)[0])
        raise ValueError(f"{where} is masked; fill in or drop the missing values")


def _numbers_from_objects(array: Array, name: str) -> Array:
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if isinstance(value, str | bytes):
            raise ValueError(f"{position(name, index)} is the text {value!r}, not a number")
        if isinstance(value, complex | np.complexfloating):
            raise ValueError(f"Complex data not supported: {position(name, index)} is {value}")
        try:
            numbers[index] = float(value)
        except OverflowError:
            raise ValueError(f"{position(name, index)} is too large for float64") from None
        except (TypeError, ValueError) as error:
            raise TypeError(f"{position(name, index)} is {value!r}: {error}") from None
    return numbers


def as_array(values: object, name: str) -> Array:
    """`values` as a plain ndarray of real numbers, copied only if its type needs it."""
    if type(values) is np.ndarray and values.dtype in _READ_AS_IS:
        return values
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, and must be dense here; pass {name}.toarray()")
    refuse_masked(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    kind = array.dtype.kind
    if array.dtype in _READ_AS_IS:
        return array
    if kind in "iuf":
        single = kind == "f" and array.itemsize == 4
        with np.errstate(over="ignore"):
            return array.astype(
                "f4" if single else "f8" if kind == "f" else "i8" if kind == "i" else "u8"
            )
    if kind == "c" and array.size:
        index = np.unravel_index(np.argmax(array.imag != 0), array.shape)
        raise ValueError(f"Complex data not supported: {position(name, index)} is {array[index]}")
    if kind in "OSUT":
        # Going back to `values` tells the text from the numbers that NumPy turned into text.
        return _numbers_from_objects(np.asarray(values, dtype=object), name)
    raise TypeError(f"{name} holds {array.dtype}, not real numbers")


def as_finite(values: object, name: str) -> Array:
    """Finite float64, for the few sums that are made in Python."""
    array = as_array(values, name).astype(float)
    if not (finite := np.isfinite(array)).all():
        index = tuple(np.argwhere(~finite)[0])
        raise ValueError(f"{position(name, index)} is {array[index]}; every value must be finite")
    return array


def score_weights(values: object, rows: int) -> Array | None:
    """The `sample_weight` of a score, held to the core's rules for that of a fit."""
    if values is None:
        return None
    weights = as_finite(values, "sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},); got {weights.shape}")
    if (least := weights.min()) < 0:
        where = position("sample_weight", [weights.argmin()])
        raise ValueError(f"{where} is {least}; a weight cannot be negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one must be positive")
    return weights


def column_names(values: object) -> list[str] | None:
    """A data frame's column names, if all of them are text."""
    columns = getattr(values, "columns", None)
    if columns is None:
        return None
    names = list(columns)
    return names if names and all(isinstance(name, str) for name in names) else None


def _expect_names(values: object, expected: list[str]) -> None:
    """Refuses a frame whose columns are not those of the fit, in that order."""
    names = column_names(values)
    if names is None or names == expected:
        return
    # The headings are those that code written for scikit-learn looks for.
    lines = ["The feature names should match those that were passed during fit."]
    for heading, odd in (
        ("unseen at fit time", set(names) - set(expected)),
        ("seen at fit time, yet now missing", set(expected) - set(names)),
    ):
        if odd:
            lines += [f"Feature names {heading}:", *(f"- {name}" for name in sorted(odd)[:5])]
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    lines.append(f"Expected the columns {expected}; got {names}. Select them in that order.")
    raise ValueError("\n".join(lines))


def _labels(values: object, axis: str = "columns") -> list[Any] | None:
    """A frame's column labels of any type, as JSON can hold them."""
    columns = getattr(values, axis, None)
    return None if columns is None else [c if type(c) is int else str(c) for c in columns]


def column_notes(arrays: dict[str, Any]) -> dict[str, Any]:
    """What a model must remember of the frames of its fit, for `expect_columns`."""
    if not (hasattr(arrays.get("X"), "columns") or hasattr(arrays.get("y"), "columns")):
        return {}
    notes = {note: _labels(arrays.get(names[0])) for note, names in _ALIKE.items()}
    if (names := column_names(arrays.get("X"))) is not None:
        notes |= {"columns": names, "input_labels": None}
    return {note: labels for note, labels in notes.items() if labels is not None}


def expect_columns(arrays: dict[str, Any], notes: dict[str, Any]) -> None:
    """Refuses frames that would be misread, since the core goes by position.

    Text names of X must be those of the fit. Other labels may differ, as those of two slices of
    one frame do, but may not be the same ones in another order.
    """
    if "columns" in notes:
        _expect_names(arrays.get("X"), notes["columns"])
        notes = {**notes, "input_labels": notes["columns"]}
    for note, names in _ALIKE.items():
        for name in names if note in notes else ():
            given, expected = arrays.get(name), notes[note]
            # A Series of inputs is one row of a frame.
            is_row = name in ("X", "initial_states", "known") and hasattr(given, "to_frame")
            labels = _labels(given, "index" if is_row else "columns")
            if labels and labels != expected and set(labels) == set(expected):
                raise ValueError(
                    f"{name} has its columns in another order than the fit had. Expected the "
                    f"columns {expected}; got {labels}. Select them in that order."
                )

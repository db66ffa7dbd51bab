"""Labels of any type to the whole numbers that the core's classifiers take, and back.

Small whole numbers pass as they are, so that C and C++ see the same labels. Others are numbered
in sorted order, and listed in the model's notes.
"""

import sys
import warnings
from collections.abc import Mapping
from itertools import repeat
from typing import Any, cast

import numpy as np

from ._arrays import EXACT_IN_FLOAT64, as_array, as_finite, is_sparse, refuse_masked, written_out
from ._types import Array

_EXACT_IN_FLOAT32 = 2**24
_TEXT = "OSUT"


def _pieces(labels: Array) -> list[Array]:
    """Python hears Ctrl-C between calls of NumPy, and not during one."""
    step = 2**17
    return [labels[first : first + step] for first in range(0, max(len(labels), 1), step)]


def _distinct(labels: Array) -> Array:
    def reduced(piece: Array) -> Array:
        # Hashing text is many times quicker than sorting it.
        is_text = piece.dtype.kind in _TEXT
        return np.array(list(set(piece.tolist())), piece.dtype) if is_text else np.unique(piece)

    if len(labels) < 100:
        return np.unique(labels)
    return np.unique(np.concatenate([reduced(piece) for piece in _pieces(labels)]))


def _expect_one_type(items: Array, name: str) -> None:
    types = {kind for piece in _pieces(items) for kind in set(map(type, piece.tolist()))}
    odd = {
        kind
        for kind in types
        if not issubclass(kind, str | bytes | int | float | np.number | np.bool_)
        or issubclass(kind, str) != isinstance(items[0], str)
    }
    if odd:
        row = next(row for row, item in enumerate(items) if type(item) in odd)
        raise ValueError(
            f"Unknown label type: {name} at row {row} is {items[row]!r}; "
            "labels must be all text or all numbers"
        )


def _exact_numbers(items: Array, name: str) -> Array:
    """NumPy would turn integers into floats beside a float, or if no one type holds them all."""
    labels = np.array(items.tolist())
    if labels.dtype.kind not in "fO" or not (abs(labels) >= EXACT_IN_FLOAT64).any():
        return labels
    if all(isinstance(item, float | np.floating) for item in items):
        return labels
    for row, item in enumerate(items):
        if isinstance(item, float | np.floating) and not float(item).is_integer():
            raise ValueError(f"Unknown label type: {name} at row {row} is {item}, not whole")
    whole = [int(item) for item in items]
    return np.array(whole, "u8" if min(whole) >= 0 and max(whole) < 2**64 else object)


def as_labels(values: Any, name: str, multilabel: bool = False) -> Array:
    if multilabel and is_sparse(values) and values.ndim == 2 and values.shape[1] > 1:
        return cast("Array", values)  # the core reads it as it is
    values = written_out(values)
    refuse_masked(values, name)
    labels = np.asarray(values)
    if multilabel and labels.ndim == 2 and labels.shape[1] > 1:
        return as_array(values, name)
    if labels.ndim == 2 and labels.shape[1] == 1:
        if sklearn := sys.modules.get("sklearn.exceptions"):
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, sklearn.DataConversionWarning, stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one label a row; got shape {labels.shape}")
    if labels.dtype.kind == "O" or (
        labels.dtype.kind in "SUf" and isinstance(values, list | tuple)
    ):
        # NumPy turns the numbers and NaNs of a mixed list into text, and its integers into floats.
        items = np.asarray(values, dtype=object).ravel()
        _expect_one_type(items, name)
        if len(items) and not isinstance(items[0], str | bytes):
            labels = _exact_numbers(items, name)
    if labels.dtype.kind == "c":
        return as_array(labels, name)  # which refuses them by row
    return labels


def matches(y: Array, predicted: Array) -> Array:
    """Where the two agree. Labels that could equal no prediction are refused, not all mistakes."""
    if y.dtype.kind == "f":
        as_finite(y, "y")
    given, known = (
        "text" if isinstance(v, str) else "bytes" if isinstance(v, bytes) else "numbers"
        for v in (y[0], predicted[0])
    )
    if given != known:
        raise ValueError(f"y holds {given}, but this model's classes are {known}")
    if _comparison_rounds(y, predicted):
        y, predicted = y.astype(object), predicted.astype(object)
    return np.asarray(y == predicted)


def _comparison_rounds(labels: Array, classes: Array) -> bool:
    """NumPy takes int64, uint64 and floats to float64 to compare them. Python does not."""
    if labels.dtype.kind == classes.dtype.kind or classes.dtype.kind not in "iuf":
        return False
    return bool(abs(classes.astype(float)).max() >= EXACT_IN_FLOAT64)


def _numbered(labels: Array, classes: Array, name: str) -> Array:
    def places(piece: Array) -> Array:
        if not one_by_one:
            known = np.isin(piece, classes)
            return np.where(known, np.searchsorted(classes, piece) if known.all() else 0, -1)
        return np.fromiter(map(place_of.get, piece.tolist(), repeat(-1)), np.intp, len(piece))

    one_by_one = labels.dtype.kind in _TEXT or _comparison_rounds(labels, classes)
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    codes = np.concatenate([places(piece) for piece in _pieces(labels)])
    if (unknown := codes < 0).any():
        row = int(np.argmax(unknown))
        raise ValueError(
            f"{name} at row {row} is {labels.tolist()[row]!r}, which is not among the classes "
            f"{classes.tolist()}; name them all in the classes of the first partial_fit"
        )
    return codes


def _pass_as_they_are(classes: Array) -> bool:
    if classes.dtype.kind not in "biuf":
        return False
    # What is not whole passes too, for the core to refuse.
    numbers = classes.astype(float)
    whole = np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()
    return not whole or bool((abs(numbers) <= _EXACT_IN_FLOAT32).all())


def class_weights(option: object, classes: Array) -> dict[str, Any]:
    """A mapping's weight for each class, since the core does not know every type of label."""
    if not isinstance(option, Mapping):
        return {}
    left, weights = dict(option), []
    for label in classes.tolist():
        # A model file holds the keys as text.
        whole = isinstance(label, int | float) and label % 1 == 0
        names = [label, str(label), *([str(int(label)), f"{int(label)}.0"] if whole else [])]
        weights.append(next((left.pop(name) for name in names if name in left), 1))
    if left and len(option) - len(left) < len(classes):
        raise ValueError(f"class_weight names {next(iter(left))!r}, which is not among the classes")
    return {"class_weight": weights}


def first_batch(
    y: object, classes: object, class_weight: object, multilabel: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The core's arrays, and the notes that `decode` needs."""
    if y is None:
        return {}, {}
    labels = as_labels(y, "y", multilabel)
    named = None if classes is None else as_labels(classes, "classes")
    if labels.ndim == 2:
        return {"y": labels, "classes": named}, {}
    distinct = _distinct(labels if named is None else named)
    notes: dict[str, Any] = {"label_type": distinct.dtype.str}
    weights = class_weights(class_weight, distinct)
    if _pass_as_they_are(distinct):
        return {"y": labels, "classes": named, **weights}, notes
    if distinct.dtype.kind not in "iufU" and not (len(distinct) and type(distinct[0]) is int):
        is_bytes = isinstance(distinct[0], bytes) if len(distinct) else False
        notes["label_type"] = (
            "S" if is_bytes else "O" if distinct.dtype.kind in "OT" else distinct.dtype.str
        )
        notes["labels"] = [v.decode("latin-1") if is_bytes else str(v) for v in distinct]
    else:
        notes["labels"] = distinct.tolist()
    codes = _numbered(labels, distinct, "y")
    return {"y": codes, "classes": np.arange(len(distinct)), **weights}, notes


def later_batch(
    y: object, classes: object, known: Array, notes: dict[str, Any], multilabel: bool
) -> dict[str, Any]:
    columns = multilabel and "labels" not in notes
    both = (("y", y), ("classes", classes))
    given = {name: as_labels(v, name, columns) for name, v in both if v is not None}
    if "labels" not in notes:
        return given
    return {name: _numbered(labels, known, name) for name, labels in given.items()}


def decode(codes: Array, notes: dict[str, Any]) -> Array:
    dtype = notes.get("label_type", "i8")
    if "labels" not in notes:
        return codes.astype(dtype)
    labels = notes["labels"]
    classes = np.array([v.encode("latin-1") for v in labels] if dtype == "S" else labels, dtype)
    return classes[codes.astype(np.intp)]

"""Labels of any type to the whole numbers that the core's classifiers take, and back.

Small whole numbers pass as they are, so that C and C++ see the same labels. Others are numbered
in sorted order, and listed in the model's notes.
"""

import sys
import warnings
from typing import Any

import numpy as np

from ._arrays import as_array, as_finite, refuse_masked
from ._types import Array

_EXACT_IN_FLOAT32 = 2**24


def as_labels(values: object, name: str) -> Array:
    refuse_masked(values, name)
    labels = np.asarray(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        if sklearn := sys.modules.get("sklearn.exceptions"):
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, sklearn.DataConversionWarning, stacklevel=4)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, one label a row; got shape {labels.shape}")
    if labels.dtype.kind == "O" or (labels.dtype.kind in "SU" and isinstance(values, list | tuple)):
        # NumPy turns the numbers and NaNs of a mixed list into text.
        items = np.asarray(values, dtype=object).ravel()
        for row, item in enumerate(items):
            usable = isinstance(item, str | bytes | int | float | np.number | np.bool_)
            if not usable or isinstance(item, str) != isinstance(items[0], str):
                raise ValueError(
                    f"Unknown label type: {name} at row {row} is {item!r}; "
                    "labels must be all text or all numbers"
                )
        if len(items) and not isinstance(items[0], str | bytes):
            labels = np.array(items.tolist())
    if labels.dtype.kind == "c":
        return as_array(labels, name)  # which refuses them by row
    return labels


def expect_comparable(y: Array, predicted: Array) -> None:
    """Refuses labels that could equal no prediction, and so would all count as mistakes."""
    if y.dtype.kind == "f":
        as_finite(y, "y")
    given, known = (
        "text" if isinstance(v, str) else "bytes" if isinstance(v, bytes) else "numbers"
        for v in (y[0], predicted[0])
    )
    if given != known:
        raise ValueError(f"y holds {given}, but this model's classes are {known}")


def _numbered(labels: Array, classes: Array, name: str) -> Array:
    unknown = ~np.isin(labels, classes)
    if unknown.any():
        row = int(np.argmax(unknown))
        raise ValueError(
            f"{name} at row {row} is {labels.tolist()[row]!r}, which is not among the classes "
            f"{classes.tolist()}; name them all in the classes of the first partial_fit"
        )
    return np.searchsorted(classes, labels)


def _pass_as_they_are(classes: Array) -> bool:
    if classes.dtype.kind not in "biuf":
        return False
    # What is not whole passes too, for the core to refuse.
    numbers = classes.astype(float)
    whole = np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()
    return not whole or bool((abs(numbers) <= _EXACT_IN_FLOAT32).all())


def first_batch(y: object, classes: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """The core's arrays, and the notes that `decode` needs."""
    if y is None:
        return {}, {}
    labels = as_labels(y, "y")
    named = None if classes is None else as_labels(classes, "classes")
    distinct = np.unique(labels if named is None else named)
    notes: dict[str, Any] = {"label_type": distinct.dtype.str}
    if _pass_as_they_are(distinct):
        return {"y": labels, "classes": named}, notes
    if distinct.dtype.kind not in "iufU":
        is_bytes = isinstance(distinct[0], bytes) if len(distinct) else False
        notes["label_type"] = (
            "S" if is_bytes else "O" if distinct.dtype.kind in "OT" else distinct.dtype.str
        )
        notes["labels"] = [v.decode("latin-1") if is_bytes else str(v) for v in distinct]
    else:
        notes["labels"] = distinct.tolist()
    return {"y": _numbered(labels, distinct, "y"), "classes": np.arange(len(distinct))}, notes


def later_batch(y: object, classes: object, known: Array, notes: dict[str, Any]) -> dict[str, Any]:
    given = {
        name: as_labels(v, name) for name, v in (("y", y), ("classes", classes)) if v is not None
    }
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

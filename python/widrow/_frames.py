"""The labels of data frames. The core goes by position, so those that disagree are refused here."""

import sys
from typing import Any

import numpy as np

_PATTERNS = ("X", "cues", "states")
# What each array runs over, down its rows and along its columns. Arrays that run over the same
# thing are paired by position. The options of a model are among them.
_AXES: dict[str, tuple[str | None, str | None]] = {
    **dict.fromkeys((*_PATTERNS, "known", "initial_states"), ("rows", "inputs")),
    "y": ("rows", "targets"),
    "sample_weight": ("rows", None),
    "ridge": ("rows", None),
    "X_val": ("held-out rows", "inputs"),
    "y_val": ("held-out rows", "targets"),
    "probes": (None, "inputs"),
    **dict.fromkeys(("length_scale", "fixed", "removed"), (None, "inputs")),
    "centers": ("sources", "inputs"),
    "sigma": ("sources", None),
    # Given weights lead from sources to outputs, and couplings join units.
    "weights": ("outputs", "sources"),
    "visible_bias": (None, "sources"),
    **dict.fromkeys(("bias", "hidden_bias", "thresholds"), ("outputs", None)),
    **dict.fromkeys(("J", "Q", "h"), ("units", "units")),
}
# A Series is one column, except of these, where it is one row.
_ROW_VECTORS = (*_PATTERNS, "known", "initial_states", "length_scale", "weights", "visible_bias")
# The notes in which a model keeps the columns of its fit.
_NOTES = {"columns": "inputs", "input_labels": "inputs", "target_labels": "targets"}
UNLABELLED = frozenset((np.ndarray, type(None), list, tuple, str, bool, int, float))


def _is_a(values: object, library: str, *classes: str) -> bool:
    """Only a program that has imported a library can be holding its objects."""
    module = sys.modules.get(library)
    return isinstance(values, tuple(getattr(module, name, ()) for name in classes))


def is_pandas(values: object, *classes: str) -> bool:
    return _is_a(values, "pandas", *(classes or ("DataFrame", "Series")))


def _labels(labels: Any) -> list[Any]:
    """Labels of any type, as JSON can hold them."""
    return [label if type(label) is int else str(label) for label in labels]


def _header(values: Any) -> list[Any] | None:
    """The labels of a frame's columns; None for what is not a frame."""
    if _is_a(values, "pyarrow", "Table", "RecordBatch"):
        return list(values.schema.names)  # their `columns` are the data
    # pandas, polars and their imitators, which are retiring the interchange protocol.
    columns: Any = getattr(values, "columns", None)
    if is_pandas(columns, "Index") or (
        isinstance(columns, list) and all(isinstance(name, str) for name in columns)
    ):
        return list(columns)
    if hasattr(values, "__dataframe__"):
        return list(values.__dataframe__().column_names())
    return None


def column_names(values: object) -> list[str] | None:
    """A frame's column names, if all of them are text."""
    names = _header(values)
    return names if names and all(isinstance(name, str) for name in names) else None


def columns_of(values: Any, places: list[int]) -> list[Any] | None:
    """The columns of a frame at `places`, each in its own type; None for what is not a frame."""
    if is_pandas(values, "DataFrame"):
        return [values.iloc[:, j] for j in places]
    if _is_a(values, "pyarrow", "Table", "RecordBatch"):
        return [values.column(j) for j in places]
    if _is_a(values, "polars", "DataFrame"):
        return [values.to_series(j) for j in places]
    return None


def _labelled_axes(name: str, values: Any) -> list[tuple[str, str, Any]]:
    """For each: what it runs over, what the caller knows it as, and its labels."""
    rows, columns = _AXES[name]
    index = values.index if is_pandas(values) else None
    if is_pandas(values, "Series"):
        axes = [(columns if name in _ROW_VECTORS else rows, "index", index)]
    else:
        axes = [(rows, "index", index), (columns, "columns", _header(values))]
    return [(over, part, labels) for over, part, labels in axes if over and labels is not None]


def _reordered(ours: Any, theirs: Any) -> bool:
    """Whether they are the same labels in another order."""
    if len(ours) != len(theirs):
        return False
    if isinstance(ours, list) or isinstance(theirs, list):
        ours, theirs = _labels(ours), _labels(theirs)
        return bool(ours != theirs and set(ours) == set(theirs))
    if ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return False
    return bool(ours.isin(theirs).all() and theirs.isin(ours).all())


def _complaint(name: str, part: str, labels: Any, other: str, expected: Any) -> str:
    if part == "index" and not isinstance(expected, list):
        return (
            f"the index of {name} holds the same labels as {other} in another order, but the two "
            f"are paired by position. Reorder {name} with .loc, or pass {name}.to_numpy() if the "
            "positions are right."
        )
    return (
        f"{name} has its {part} in another order than {other}. Expected {_labels(expected)}; got "
        f"{_labels(labels)}. Select them in that order."
    )


def expect_paired(arrays: dict[str, Any], notes: dict[str, Any] | None = None) -> None:
    """Refuses arrays with the labels of one another, or of the fit's `notes`, in another order.

    Labels may differ, as those of two slices of one frame do.
    """
    seen = [(_NOTES[k], "the fit had", v) for k, v in notes.items() if k in _NOTES] if notes else []
    for name in filter(_AXES.__contains__, arrays):
        given = arrays[name]
        # Of a mask for each layer, the first meets the inputs.
        layered = name in ("fixed", "removed") and isinstance(given, (list, tuple)) and given
        values = given[0] if layered else given
        if type(values) in UNLABELLED:
            continue
        for over, part, labels in _labelled_axes(name, values):
            for also_over, other, expected in seen:
                if also_over == over and _reordered(labels, expected):
                    raise ValueError(_complaint(name, part, labels, other, expected))
            seen.append((over, f"the {part} of {name}", labels))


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


def column_notes(arrays: dict[str, Any]) -> dict[str, Any]:
    """What a model must remember of the frames of its fit, for `expect_columns`."""
    notes = {}
    for name, note in (("X", "input_labels"), ("y", "target_labels")):
        values = arrays.get(name)
        if type(values) not in UNLABELLED and (header := _header(values)):
            named = name == "X" and all(isinstance(label, str) for label in header)
            notes["columns" if named else note] = _labels(header)
    return notes


def expect_columns(arrays: dict[str, Any], notes: dict[str, Any]) -> None:
    """`expect_paired`; and text names of the columns of X must be those of the fit."""
    if "columns" in notes:
        for name in _PATTERNS:
            _expect_names(arrays.get(name), notes["columns"])
    expect_paired(arrays, notes)

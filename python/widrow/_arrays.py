"""Brings whatever the caller passes to an ndarray that the core reads.

The core does the rest: layouts, integer types, finiteness and shapes.
"""

import copy
from typing import Any

import numpy as np

from ._frames import columns_of, is_pandas
from ._types import Array

EXACT_IN_FLOAT64 = 2**53
_READ_AS_IS = frozenset(np.dtype(code) for code in ("f4", "f8", "i1", "u1", "i4", "i8", "u8", "?"))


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


def _from_pandas(values: Any) -> Array:
    """NumPy would make Python objects of bool columns beside others, and of nullable ones."""
    given = set(values.dtypes) if values.ndim == 2 else {values.dtype}
    types = {t.categories.dtype if t.name == "category" else t for t in given}
    plain = {getattr(t, "numpy_dtype", t) for t in types}
    if not plain or not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in plain):
        return np.asarray(values)
    common = np.result_type(*plain)
    if plain != given and values.isna().any(axis=None):  # as NaN, which the core names
        return np.asarray(values.to_numpy(np.promote_types(common, "f4"), na_value=np.nan))
    return np.asarray(values.to_numpy(common))


def _blurred(column: Array) -> bool:
    """The core's rule for an array of integers: see ``blurred`` in src/data/checks.cpp."""
    if column.dtype.kind == "O":
        column = np.array([int(v) for v in column if isinstance(v, int | np.integer)], object)
    elif column.dtype.kind not in "iu":
        return False
    distinct = np.unique(column)
    gaps = np.diff(distinct if column.dtype.kind == "O" else distinct.astype("u8")).astype(float)
    return bool(10 * np.sum(abs(np.diff(distinct.astype(float)) - gaps) >= gaps / 2) > len(gaps))


def _expect_told_apart(values: Any, floats: Array, name: str) -> None:
    """Refuses large integers that became the same `floats` before the core could see them."""
    if floats.ndim == 0 or floats.size == 0 or max(floats.max(), -floats.min()) < EXACT_IN_FLOAT64:
        return
    width = floats.shape[-1] if floats.ndim > 1 else 1
    large = np.flatnonzero((abs(floats) >= EXACT_IN_FLOAT64).reshape(-1, width).any(axis=0))
    if (columns := columns_of(values, large.tolist())) is None:
        exact = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
        columns = list(exact.reshape(-1, width).T[large])
    for j, column in zip(large, columns, strict=True):
        if _blurred(np.asarray(column)):
            raise ValueError(
                f"{f'column {j} of ' * (floats.ndim > 1)}{name} holds integers that float64 cannot "
                "tell apart; subtract an origin from them, or convert them to floats yourself if "
                "their last digits do not matter"
            )


def _may_mix_types(values: Any) -> bool:
    if is_pandas(values, "DataFrame"):
        return len(set(values.dtypes)) > 1
    return not hasattr(values, "dtype")


def is_sparse(values: object) -> bool:
    return hasattr(values, "tocsr")


def written_out(values: Any) -> Any:
    """For targets, whose predictions are dense in any case."""
    return _sound(values, "y").toarray() if is_sparse(values) else values


def as_array(values: Any, name: str) -> Array:
    """`values` as a plain ndarray of real numbers, copied only if its type needs it."""
    if type(values) is np.ndarray and values.dtype in _READ_AS_IS:
        return values
    if is_sparse(values):
        if len(values.shape) != 1:
            raise TypeError(f"{name} is sparse, and must be dense here; pass {name}.toarray()")
        values = _sound(values, name).toarray()
    refuse_masked(values, name)
    try:
        array = _from_pandas(values) if is_pandas(values) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    kind = array.dtype.kind
    if array.dtype == np.float64 and _may_mix_types(values):
        _expect_told_apart(values, array, name)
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
        objects = np.asarray(values, dtype=object)
        numbers = _numbers_from_objects(objects, name)
        _expect_told_apart(objects, numbers, name)
        return numbers
    raise TypeError(f"{name} holds {array.dtype}, not real numbers")


def _sound(matrix: Any, name: str) -> Any:
    """SciPy would follow a bad index out of its arrays."""
    try:
        if matrix.format == "coo":  # its constructor checks them
            return type(matrix)(matrix)
        if hasattr(matrix, "check_format"):
            matrix = copy.copy(matrix)
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a sound sparse matrix: {error}") from None
    return matrix


def compressed_rows(matrix: Any, name: str) -> tuple[Array, Array, Array, int]:
    """The values, indices and indptr of one of SciPy's sparse matrices, and its width."""
    rows = matrix if matrix.format == "csr" else _sound(matrix, name).tocsr()
    parts = (as_array(part, name) for part in (rows.data, rows.indices, rows.indptr))
    data, indices, indptr = (np.require(part, requirements=["C", "A"]) for part in parts)
    return data, indices, indptr, rows.shape[1]


def as_finite(values: object, name: str) -> Array:
    """Finite float64, for the few sums that are made in Python."""
    given = as_array(values, name)
    array = given.astype(float)
    if given.dtype.kind in "iu":
        _expect_told_apart(given, array, name)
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

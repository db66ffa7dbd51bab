"""A population's results as tidy columns: one row for each observation."""

from typing import Any

import numpy as np

from ._report import Report
from ._types import Array

Columns = dict[str, Array]


def _hashable(value: Any) -> Any:
    """So that a frame can be grouped by it."""
    if isinstance(value, dict):
        return tuple((name, _hashable(item)) for name, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _column(values: list[Any]) -> Array:
    if (kinds := set(map(type, values))) <= {int, float} or kinds in ({str}, {bool}):
        return np.array(values)
    return np.fromiter(map(_hashable, values), object, len(values))


def _rows(subjects: Columns, members: Array) -> Columns:
    return {name: column[members] for name, column in subjects.items()}


def of_members(size: int, varied: dict[str, list[Any]]) -> Columns:
    return {"member": np.arange(size)} | {name: _column(v) for name, v in varied.items()}


def of_reports(subjects: Columns, reports: list[Report], diverged: Array) -> Columns:
    return subjects | {
        "seed": np.array([report.seed for report in reports], np.uint64),
        "stop": np.array([report.stop for report in reports]),
        "epochs": np.array([report.epochs for report in reports]),
        "error": np.array([r.errors[-1] if len(r.errors) else np.nan for r in reports]),
        "diverged": diverged.copy(),
    }


def of_errors(subjects: Columns, reports: list[Report]) -> Columns:
    members = np.repeat(subjects["member"], [len(report.errors) for report in reports])
    epochs = [np.arange(r.epochs - len(r.errors), r.epochs) + 1 for r in reports]
    errors = np.concatenate([report.errors for report in reports])
    return _rows(subjects, members) | {"epoch": np.concatenate(epochs), "error": errors}


def of_responses(
    subjects: Columns, responses: Array, epochs: Array, outputs: Array | None
) -> Columns:
    shape = (*responses.shape, 1)[:4]
    member, record, probe, output = np.indices(shape).reshape(4, -1)
    return _rows(subjects, member) | {
        "epoch": epochs[record],
        "probe": probe,
        "output": output if outputs is None else outputs[output],
        "response": responses.flatten(),
    }

"""Joins a family's layers to the outputs that its class has."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, TensorProto

from .._types import Array
from . import layers
from .graph import Graph

_STORED_TYPES = {"F32": "<f4", "F64": "<f8"}


def _real_arrays(file: bytes) -> layers.Arrays:
    """Those of a model file, which holds the weights as they act on the scaled inputs."""
    start = 8 + int.from_bytes(file[:8], "little")
    data = memoryview(file)[start:]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], dtype).reshape(entry["shape"])
        for name, entry in json.loads(file[8:start]).items()
        if (dtype := _STORED_TYPES.get(entry.get("dtype")))
    }


def _output_unit(options: dict[str, Any], outputs: int) -> str:
    return "logistic" if options["output"] == "softmax" and outputs == 1 else options["output"]


def _sums(g: Graph, x: str, model: Any, arrays: layers.Arrays, options: dict[str, Any]) -> str:
    """(rows, outputs), before any threshold or output unit."""
    if g.name.startswith("MLP"):
        units = options["activation"]
        each = [units] * (len(model.weights_) - 1) if isinstance(units, str) else units
        return layers.multilayer(g, x, arrays, each)
    if g.name.startswith("RBF"):
        return layers.radial(g, x, arrays, options["kernel"], model.powers_)
    return layers.one_layer(g, x, arrays)


def _rows_of(g: Graph, name: str, value: str, shape: tuple[int, ...]) -> None:
    """An output whose rows have `shape`; with none, `value` loses its one column."""
    g.output(name, value if shape else g("Squeeze", value, [1]), ("rows", *shape))


def _fires(g: Graph, sums: str) -> str:
    return g("Cast", g("Greater", sums, 0.0), to=TensorProto.INT64)


def _numbers(
    g: Graph, sums: str, arrays: layers.Arrays, options: dict[str, Any], shape: tuple[int, ...]
) -> None:
    y = sums
    if g.name == "Perceptron":
        y = g("Gather", [float(arrays.get("off_value", 0)), 1.0], _fires(g, sums))
    elif g.name.startswith("MLP"):
        y = layers.UNITS[_output_unit(options, shape[0] if shape else 1)](g, sums)
    if "y_scale.factor" in arrays:
        y = g("Add", g("Div", y, arrays["y_scale.factor"]), arrays["y_scale.offset"])
    _rows_of(g, "predict", y, shape)
    if g.name == "Perceptron":
        _rows_of(g, "decision_function", sums, shape)


def _probabilities(g: Graph, sums: str, unit: str, classes: int) -> str:
    if classes == 2:
        return layers.UNITS["logistic"](g, g("Mul", sums, [-1.0, 1.0]))
    p = layers.UNITS[unit](g, sums)
    if unit == "softmax":
        return p
    p = g("Max", p, np.finfo(g.dtype).tiny)  # where all underflow, the classes are equally likely
    return g("Div", p, g("ReduceSum", p, [1]))


def _labels(g: Graph, sums: str, classes: Array, options: dict[str, Any]) -> None:
    count = len(classes)
    if classes.dtype.kind not in "biuf":
        classes = classes.astype(str).astype(object)
    best = _fires(g, sums) if count == 2 else g("ArgMax", sums, axis=1)
    labels = g("Gather", g.exact(classes), g("Squeeze", best, [1]))
    g.output("predict", labels, ("rows",), classes.dtype)
    _rows_of(g, "decision_function", sums, () if count == 2 else (count,))
    if g.name.startswith("MLP"):
        _rows_of(g, "predict_proba", _probabilities(g, sums, options["output"], count), (count,))


def export(model: Any, dtype: DTypeLike) -> ModelProto:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {np.dtype(dtype)}")
    core, inputs = model._in_use(), model.n_features_in_
    arrays, options = _real_arrays(core.to_bytes()), json.loads(core.options())
    g = Graph(core.kind(), np.dtype(dtype))
    x = g.input("X", ("rows", inputs))
    if g.name == "AutoAssociator":
        kept = len(model.eigenvalues_)
        recalled, projections = layers.auto_associator(g, x, arrays, options["rule"], kept)
        _rows_of(g, "recall", recalled, (inputs,))
        _rows_of(g, "transform", projections, (kept,))
    elif "classes" in arrays:
        _labels(g, _sums(g, x, model, arrays, options), model.classes_, options)
    else:
        # The offsets, where there are any, are an input that cannot overflow.
        usual = arrays.get("x_scale.offset", arrays.get("offset", np.zeros(inputs)))
        shape = model.predict(usual[None]).shape[1:]
        _numbers(g, _sums(g, x, model, arrays, options), arrays, options, shape)
    columns = model._notes.get("columns")
    return g.as_model({"feature_names": json.dumps(columns)} if columns else {})

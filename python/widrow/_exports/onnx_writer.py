"""Writes a description as an ONNX graph, with the outputs that its class has."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, TensorProto

from .._types import Array
from .description import Description, Layer, Radial, Scaling, describe
from .onnx_formulas import KERNELS, UNITS, bent, limited, standardized
from .onnx_graph import Graph
from .rounding import expect_float32_suffices


def _scaled(g: Graph, x: str, scaling: Scaling | None) -> str:
    if scaling is None:
        return x
    offset, factor, limits = scaling.offset, scaling.factor, scaling.limits
    if limits and limits.tail:
        return bent(
            g, x, offset, factor, limits.low, limits.high, limits.tail, factor / limits.tail
        )
    return standardized(g, limited(g, x, limits.low, limits.high) if limits else x, offset, factor)


def _layers(g: Graph, x: str, layers: list[Layer]) -> str:
    for layer in layers:
        x = UNITS[layer.unit](g, g("Gemm", x, layer.weights.T, layer.bias))
    return x


def _squared_distances(g: Graph, z: str, centers: Array) -> str:
    """Differences squared and summed an input at a time: no cancellation, and no third axis."""
    count = len(centers)
    step = Graph("distance", g.dtype)
    so_far = step.input("so_far", ("rows", count))
    of_rows, of_centers = step.input("of_rows", ("rows",)), step.input("of_centers", (count,))
    gap = step("Sub", step("Unsqueeze", of_rows, [1]), of_centers)
    step.output("total", step("Add", so_far, step("Mul", gap, gap)), ("rows", count))
    zeros = g("Expand", 0.0, g("Concat", g("Shape", z, end=1), [count], axis=0))
    return g("Scan", zeros, g("Transpose", z), centers.T, body=step.as_body(), num_scan_inputs=2)


def _monomials(g: Graph, z: str, monomials: Array) -> str:
    extended = g("Pad", z, [0, 0, 0, 1], 1.0)
    terms = g("Gather", extended, monomials[:, 0], axis=1)
    for columns in monomials.T[1:]:
        terms = g("Mul", terms, g("Gather", extended, columns, axis=1))
    return terms


def _radial(g: Graph, x: str, radial: Radial) -> str:
    if len(radial.patches) > 1:
        raise ValueError(
            "this network is a blend of patches, which ONNX cannot express; fit it with "
            'max_centers set, or with centers="inputs", to get a single network'
        )
    (patch,) = radial.patches
    z = _scaled(g, x, patch.scaling)
    q = g("Mul", _squared_distances(g, z, patch.centers), patch.sharpness)
    y = g("MatMul", KERNELS[radial.kernel](g, q), patch.weights.T)
    if not len(radial.monomials):
        return y
    return g("Gemm", _monomials(g, z, radial.monomials), patch.tail.T, y)


def _fires(g: Graph, sums: str) -> str:
    return g("Cast", g("Greater", sums, 0.0), to=TensorProto.INT64)


def _per_output(g: Graph, net: Description, name: str, value: str) -> None:
    if net.flat:
        g.output(name, g("Squeeze", value, [1]), ("rows",))
    else:
        g.output(name, value, ("rows", net.outputs))


def _predict(g: Graph, net: Description, sums: str) -> None:
    if net.answer == "multilabel":
        g.output("predict", _fires(g, sums), ("rows", net.outputs), np.int64)
    elif net.answer == "label":
        classes = net.classes
        if classes.dtype.kind not in "biuf":
            classes = classes.astype(str).astype(object)
        best = _fires(g, sums) if net.outputs == 1 else g("ArgMax", sums, axis=1)
        labels = g("Gather", g.exact(classes), g("Squeeze", best, [1]))
        g.output("predict", labels, ("rows",), classes.dtype)
    elif net.answer == "threshold":
        _per_output(g, net, "predict", g("Gather", [net.off, 1.0], _fires(g, sums)))
    else:
        y = UNITS[net.unit](g, sums)
        if net.y_scaling:
            y = g("Add", g("Div", y, net.y_scaling.factor), net.y_scaling.offset)
        _per_output(g, net, "predict", y)


def _probabilities(g: Graph, net: Description, sums: str) -> str:
    if net.answer == "label" and net.outputs == 1:
        return UNITS["logistic"](g, g("Mul", sums, [-1.0, 1.0]))
    p = UNITS[net.unit](g, sums)
    if net.unit == "softmax" or net.answer == "multilabel":
        return p
    p = g("Max", p, np.finfo(g.dtype).tiny)  # where all underflow, the classes are equally likely
    return g("Div", p, g("ReduceSum", p, [1]))


def _memory(g: Graph, x: str, projecting: Layer, recalling: Layer) -> None:
    """Not by Gemm, which some runtimes refuse when no eigenvector is kept."""
    projections = g("MatMul", x, projecting.weights.T)
    recalled = g("Add", g("MatMul", projections, recalling.weights.T), recalling.bias)
    g.output("recall", recalled, ("rows", len(recalling.bias)))
    g.output("transform", projections, ("rows", len(projecting.bias)))


def write(model: Any, dtype: DTypeLike) -> ModelProto:
    # Less than the model's precision is for the two ends only: weights that cancel need it all.
    net = describe(model, dtype)
    if net.dtype != dtype:
        expect_float32_suffices(model, net, throughout=False)
    g = Graph(net.kind, net.dtype, np.dtype(dtype))
    x = _scaled(g, g.input("X", ("rows", net.inputs)), net.scaling)
    if isinstance(net.body, list) and net.answer == "recall":
        _memory(g, x, *net.body)
    else:
        sums = _radial(g, x, net.body) if isinstance(net.body, Radial) else _layers(g, x, net.body)
        _predict(g, net, sums)
        if net.answer != "values":
            _per_output(g, net, "decision_function", sums)
        if net.has_probabilities:
            g.output("predict_proba", _probabilities(g, net, sums), ("rows", len(net.classes)))
    return g.as_model({"feature_names": json.dumps(net.feature_names)} if net.feature_names else {})

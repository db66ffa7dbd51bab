"""Reads an ONNX graph that is a chain of dense layers."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .._types import Array
from ..mlp import MLP
from .chain import Input, Signal, layers_of
from .description import Scaling
from .onnx_formulas import UNITS, bent
from .onnx_graph import Graph
from .onnx_operators import OPERATORS

_DOMAINS = "", "ai.onnx", "ai.onnx.ml"
_REAL = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
# These keep the order of the elements.
_RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
# What exporters do to constants, and to shapes.
_FOLDED = _RESHAPING | {
    *("Add", "Cast", "CastLike", "Concat", "Constant", "Div", "Gather", "Identity", "Max", "Mul"),
    *("Neg", "Pow", "Reciprocal", "Slice", "Sqrt", "Sub", "Transpose"),
}
# The groups of nodes that `to_onnx` writes, each with the count of its operands.
_FORMS: dict[str, tuple[Callable[..., str], int]] = {"bent": (bent, 7)} | {
    name: (UNITS[name], 1) for name in ("gelu", "softplus", "logistic")
}


def _load(path: str | os.PathLike[str]) -> ModelProto:
    try:
        return onnx.load(os.fsdecode(path), format="protobuf")
    except DecodeError as error:
        raise ValueError(f"{os.fsdecode(path)} is not an ONNX file, or is damaged") from error
    except onnx.checker.ValidationError as error:
        raise ValueError(
            f"the weights beside {os.fsdecode(path)} cannot be read: {error}"
        ) from error


class _Nodes:
    """A graph's constants, and the node that makes each of its other values."""

    def __init__(self, graph: GraphProto) -> None:
        self.constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        self.makers: dict[str, NodeProto] = {
            name: node for node in graph.node for name in node.output
        }

    def matches(self, name: str, form: _Nodes, part: str, bound: dict[str, str]) -> bool:
        """Whether `name` is made as `part` is in `form`. `bound` pairs their values so far."""
        if part in bound:
            return bound[part] == name
        bound[part] = name
        if part in form.constants:
            found, wanted = self.constants.get(name), form.constants[part]
            return (
                found is not None and found.shape == () and np.allclose(found, wanted, 1e-7, 1e-10)
            )
        if part not in form.makers:
            return True
        node, model = self.makers.get(name, NodeProto()), form.makers[part]
        return (node.op_type, len(node.input)) == (model.op_type, len(model.input)) and all(
            self.matches(own, form, other, bound)
            for own, other in zip(node.input, model.input, strict=True)
        )

    def maker(self, name: str) -> NodeProto:
        """The node that makes `name`, or one that stands for a whole form of `to_onnx`."""
        for label, form, operands, result in _forms():
            bound: dict[str, str] = {}
            if self.matches(name, form, result, bound):
                return helper.make_node(label, [bound[operand] for operand in operands], [name])
        return self.makers[name]

    def needed_for(self, output: str) -> list[NodeProto]:
        """In the order of the graph, in which a value is made before it is used."""
        wanted, nodes = {output}, []
        for name in reversed(self.makers):
            if name in wanted:
                nodes.append(self.maker(name))
                wanted.update(nodes[-1].input)
        return nodes[::-1]


@functools.cache
def _forms() -> list[tuple[str, _Nodes, list[str], str]]:
    forms = []
    for label, (write, count) in _FORMS.items():
        for dtype in (np.float32, np.float64):
            g, operands = Graph(label, np.dtype(dtype)), [f"operand{k}" for k in range(count)]
            result = write(g, *operands)
            forms.append((label, _Nodes(g.as_body()), operands, result))
    return forms


def _first_layers_inputs(graph: GraphProto, constants: dict[str, Array]) -> int:
    for node in graph.node:
        if node.op_type in ("Gemm", "MatMul") and node.input[1:] and node.input[1] in constants:
            transposed = any(a.name == "transB" and a.i for a in node.attribute)
            return int(np.atleast_1d(constants[node.input[1]]).shape[-1 if transposed else 0])
    return 1


def _input(graph: GraphProto, constants: dict[str, Array]) -> tuple[str, Signal]:
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1:
        names = ", ".join(repr(value.name) for value in inputs)
        raise ValueError(
            f"an MLP has one input, and this ONNX graph has {len(inputs)}: {names}. If some of "
            "them are constants, the exporter has left their values out"
        )
    *leading, last = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim] or [0, 0]
    # Any other axis of open length counts rows, and one row tells all.
    shape = (
        *(max(n, 1) for n in leading),
        last if last > 0 else _first_layers_inputs(graph, constants),
    )
    width = math.prod(shape[1:] if len(shape) > 1 else shape)
    return inputs[0].name, Signal.plain(Input(), width, shape)


def _output(graph: GraphProto, chosen: str | None) -> str:
    """A classifier's labels follow from its probabilities, so they do not count."""
    names = [value.name for value in graph.output]
    real = [
        value.name
        for value in graph.output
        if value.type.tensor_type.elem_type in _REAL or value.type.HasField("sequence_type")
    ]
    candidates = (real or names) if chosen is None else [n for n in names if n == chosen]
    if len(candidates) != 1:
        raise ValueError(f"output_name must name one of this ONNX graph's outputs: {names}")
    return str(candidates[0])


def _evaluated(node: NodeProto, operands: list[Any], opset: int) -> Array:
    evaluator = ReferenceEvaluator(node, opsets={node.domain: opset})
    return np.asarray(evaluator.run(None, dict(zip(node.input, operands, strict=True)))[0])  # type: ignore[index]


def _step(node: NodeProto, operands: list[Any], opset: int) -> Any:
    name, constant = node.op_type, [o is None or isinstance(o, np.ndarray) for o in operands]
    if all(constant) and name in _FOLDED:
        return _evaluated(node, operands, opset)
    if name in _RESHAPING and isinstance(x := operands[0], Signal) and all(constant[1:]):
        stand_in = np.broadcast_to(np.float32(0), x.shape)
        return replace(x, shape=_evaluated(node, [stand_in, *operands[1:]], opset).shape)
    if name not in OPERATORS or node.domain not in _DOMAINS or all(constant):
        raise ValueError("an MLP has only dense layers, its own activations and constant scaling")
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if name == "Softmax" and opset < 13:
        attributes.setdefault("axis", 1)
    return OPERATORS[name](*operands, **attributes)


def _refusal(node: NodeProto, reason: object) -> ValueError:
    where = f" (node {node.name!r})" if node.name else ""
    return ValueError(f"from_onnx cannot read the operator {node.op_type}{where}: {reason}")


def _trace(proto: ModelProto, output_name: str | None) -> tuple[Signal, type[np.floating[Any]]]:
    """The graph's output, and the precision of its weights."""
    nodes, opset = _Nodes(proto.graph), 1
    for used in proto.opset_import:
        opset = used.version if used.domain in ("", "ai.onnx") else opset
    values: dict[str, Any] = dict([_input(proto.graph, nodes.constants)]) | nodes.constants
    output, precise = _output(proto.graph, output_name), False
    for node in nodes.needed_for(output):
        try:
            operands = [values[name] if name else None for name in node.input]
            with np.errstate(divide="raise", invalid="raise"):
                values[node.output[0]] = _step(node, operands, opset)
        except (ValueError, FloatingPointError) as reason:
            raise _refusal(node, reason) from None
        except (LookupError, TypeError, AttributeError, RuntimeError) as error:
            raise _refusal(node, "its operands are not those of a chain of layers") from error
        precise |= node.op_type in ("Gemm", "MatMul") and values[node.input[1]].dtype == np.float64
    if not isinstance(y := values.get(output), Signal):
        raise _refusal(nodes.makers.get(output, NodeProto()), "it gives no row of real numbers")
    return y, np.float64 if precise else np.float32


def _map(side: str, scaling: Scaling | None) -> Iterator[tuple[str, Any]]:
    if scaling:
        parts = {"offset": scaling.offset, "factor": scaling.factor}
        parts |= vars(scaling.limits) if scaling.limits else {}
        yield from ((f"{side}_{name}", values) for name, values in parts.items())


def read(
    source: str | os.PathLike[str] | ModelProto, output_name: str | None, options: dict[str, Any]
) -> MLP:
    proto = source if isinstance(source, ModelProto) else _load(source)
    if not proto.graph.node:
        raise ValueError("this is not an ONNX model, or its graph is empty")
    y, dtype = _trace(proto, output_name)
    x_scaling, layers, y_scaling = layers_of(y)
    *hidden, output = (layer.unit for layer in layers)
    if "erf" in (*hidden, output):
        raise _refusal(NodeProto(op_type="Erf"), "it is not part of a GELU")
    if "softmax" in hidden:
        raise _refusal(NodeProto(op_type="Softmax"), "an MLP has it only at its very end")
    arrays = {f"weights.{k}": layer.weights for k, layer in enumerate(layers)}
    arrays |= {f"biases.{k}": layer.bias for k, layer in enumerate(layers)}
    arrays |= dict([*_map("x", x_scaling), *_map("y", y_scaling)])
    structure: dict[str, Any] = {
        "hidden": tuple(len(layer.bias) for layer in layers[:-1]),
        "activation": tuple(hidden) if len(set(hidden)) > 1 else (*hidden, "linear")[0],
        "output": output,
    }
    loss: dict[str, Any] = {"loss": "cross_entropy"} if output == "softmax" else {}
    network = MLP(**structure, **loss | options)
    with np.errstate(over="ignore"):  # the core refuses what is not finite
        return network._assign({name: np.asarray(a, dtype) for name, a in arrays.items()})

"""A small builder of ONNX graphs."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper

from .. import _core

# Old enough for the runtimes of 2022, and new enough for Shape's `end`.
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """Values are known by name. Any other operand is a constant, in `dtype` if it is real.

    The graph computes in `dtype`. Its real inputs and outputs are in `outer`, by default the same.
    """

    def __init__(self, name: str, dtype: np.dtype[Any], outer: np.dtype[Any] | None = None) -> None:
        self.name, self.dtype = name, dtype
        self._outer = dtype if outer is None else outer
        self._proto = GraphProto(name=name)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Adds a node, and returns the name of its result."""
        inputs = [o if isinstance(o, str) else self._constant(o) for o in operands]
        result = f"{self.name}/{operator}{len(self._proto.node)}"
        self._proto.node.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def input(self, name: str, shape: tuple[str | int, ...]) -> str:
        self._proto.input.append(self._described(name, shape, self._outer))
        return self._cast(name, self.dtype)

    def output(
        self, name: str, value: str, shape: tuple[str | int, ...], dtype: Any = None
    ) -> None:
        """`dtype` is for a value that is not the result of arithmetic, such as a label."""
        if dtype is None:
            value, dtype = self._cast(value, self._outer), self._outer
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(self._described(name, shape, dtype))

    def exact(self, array: Any) -> str:
        """A constant that keeps its own type."""
        name = f"{self.name}/constant{len(self._proto.initializer)}"
        self._proto.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def as_body(self) -> GraphProto:
        return self._proto

    def as_model(self, properties: dict[str, str]) -> ModelProto:
        model = helper.make_model(
            self._proto,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="widrow",
            producer_version=_core.version(),
        )
        helper.set_model_props(model, properties)
        return model

    def _cast(self, value: str, dtype: np.dtype[Any]) -> str:
        if self._outer == self.dtype:
            return value
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(dtype))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self.exact(array.astype(self.dtype if array.dtype.kind == "f" else np.int64))

    @staticmethod
    def _described(name: str, shape: tuple[str | int, ...], dtype: Any) -> Any:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

"""A small builder of ONNX graphs."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper

from .. import _core

# Old enough for the runtimes of 2022, and new enough for Shape's `end`.
_OPSET, _IR_VERSION = 17, 8


class Graph:
    """Values are known by name. Any other operand is a constant, in `dtype` if it is real."""

    def __init__(self, name: str, dtype: np.dtype[Any]) -> None:
        self.name, self.dtype = name, dtype
        self._proto = GraphProto(name=name)

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Adds a node, and returns the name of its result."""
        inputs = [o if isinstance(o, str) else self._constant(o) for o in operands]
        result = f"{self.name}/{operator}{len(self._proto.node)}"
        self._proto.node.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def input(self, name: str, shape: tuple[str | int, ...]) -> str:
        self._proto.input.append(self._described(name, shape, self.dtype))
        return name

    def output(
        self, name: str, value: str, shape: tuple[str | int, ...], dtype: Any = None
    ) -> None:
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(self._described(name, shape, dtype or self.dtype))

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

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.kind != "f":
            return self.exact(array.astype(np.int64))
        if np.abs(array).max(initial=0) > np.finfo(self.dtype).max:
            raise ValueError(f"this model holds numbers too large for {self.dtype}")
        return self.exact(array.astype(self.dtype))

    @staticmethod
    def _described(name: str, shape: tuple[str | int, ...], dtype: Any) -> Any:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, shape)

"""What each ONNX operator that a chain of dense layers may hold does to a `Signal`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto

from .._types import Array
from .chain import Input, Signal, both_classes, gated
from .description import Limits, Scaling

# From here on softplus(x) is x to the rounding of a float32, so PyTorch's switch changes nothing.
_SOFTPLUS_IS_LINEAR = 14


@dataclass(frozen=True)
class _Above:
    signal: Signal
    threshold: Array


def _real(constant: Any) -> Array:
    if not isinstance(constant, np.ndarray):
        raise ValueError("it joins two branches, and an MLP is one chain")
    if constant.dtype.kind != "f":
        raise ValueError(f"it computes in {constant.dtype}")
    return constant.astype(float)


def _signal(value: Any) -> Signal:
    if not isinstance(value, Signal):
        raise ValueError("the rows must be its first operand")
    return value


def _add(a: Any, b: Any) -> Signal:
    return a.plus(_real(b)) if isinstance(a, Signal) else _signal(b).plus(_real(a))


def _sub(a: Any, b: Any) -> Signal:
    return a.plus(-_real(b)) if isinstance(a, Signal) else _signal(b).times(-1).plus(_real(a))


def _mul(a: Any, b: Any) -> Signal:
    if isinstance(a, Signal) and isinstance(b, Signal):
        return gated(a, b)
    return a.times(_real(b)) if isinstance(a, Signal) else _signal(b).times(_real(a))


def _matmul(x: Any, w: Any) -> Signal:
    y = _signal(x).through(np.atleast_2d(_real(w).T))
    return y if w.ndim > 1 else replace(y, shape=y.shape[:-1])


def _gemm(x: Any, w: Any, c: Any = None, alpha: float = 1, beta: float = 1, **flags: int) -> Signal:
    if flags.get("transA"):
        raise ValueError("transA makes it run down the columns")
    y = _signal(x).through(alpha * (_real(w) if flags.get("transB") else _real(w).T))
    return y if c is None else y.plus(beta * _real(c))


def _batch_normalization(x: Signal, *constants: Any, epsilon: float = 1e-5, **rest: Any) -> Signal:
    if rest.get("training_mode"):
        raise ValueError("it is in training mode; export the network for inference")
    along = (-1, *[1] * (len(x.shape) - 2))
    scale, bias, mean, variance = (_real(c).reshape(along) for c in constants)
    return x.plus(-mean).times(scale / np.sqrt(variance + epsilon)).plus(bias)


def _dropout(x: Signal, _ratio: Any = None, training: Any = None, **_: Any) -> Signal:
    if training:
        raise ValueError("it is in training mode; export the network for inference")
    return x


def _cast(x: Signal, to: int, **_: Any) -> Signal:
    if to not in (TensorProto.FLOAT, TensorProto.DOUBLE):
        raise ValueError(f"it rounds to {TensorProto.DataType.Name(to)}")
    return x


def _gelu(x: Signal, approximate: bytes = b"none") -> Signal:
    if approximate != b"none":
        raise ValueError("it is the approximation by tanh, and the MLP's GELU is exact")
    return x.unit("gelu")


def _expect_along_rows(x: Signal, axis: int) -> None:
    if axis not in (-1, len(x.shape) - 1) or x.shape[-1] != x.width:
        raise ValueError(f"axis {axis} of a tensor of shape {x.shape} does not run along a row")


def _softmax(x: Signal, axis: int = -1) -> Signal:
    _expect_along_rows(x, axis)
    if x.width == 1:
        raise ValueError("over a single value it is always 1")
    return x.unit("softmax")


def _concat(*parts: Any, axis: int) -> Signal:
    if len(parts) != 2 or not all(isinstance(part, Signal) for part in parts):
        raise ValueError("an MLP is one chain")
    _expect_along_rows(parts[0], axis)
    return both_classes(*parts)


def _where(above: Any, x: Any, curved: Any) -> Signal:
    if isinstance(above, _Above) and isinstance(x, Signal) and isinstance(curved, Signal):
        inner = curved.argument_of("softplus")
        far = above.threshold.min() >= _SOFTPLUS_IS_LINEAR and not curved.shift.any()
        if inner and far and inner.equals(above.signal) and x.equals(inner.rescaled(curved.gain)):
            return curved
    raise ValueError("it is not the switch that PyTorch puts on Softplus")


def _bent(x: Signal, *constants: Any) -> Signal:
    offset, factor, low, high, tail, steepness = map(_real, constants)
    raw = x.is_plain and isinstance(x.source, Input) and not x.source.scaling
    if not (raw and np.allclose(steepness * tail, factor, atol=0)):
        raise ValueError("only the raw inputs can have limits")
    return Signal.plain(
        Input(Scaling(offset, factor, Limits(low, high, float(tail)))), x.width, x.shape
    )


def _unit(name: str) -> Callable[[Signal], Signal]:
    return lambda x: x.unit(name)


# Each takes a node's operands and then its attributes. The names in lower case stand for the
# groups of nodes that `to_onnx` writes.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": _add,
    "BatchNormalization": _batch_normalization,
    "Cast": _cast,
    "Concat": _concat,
    "Div": lambda a, b: _signal(a).times(1 / _real(b)),
    "Dropout": _dropout,
    "Erf": _unit("erf"),
    "Erfc": lambda x: x.unit("erf").times(-1).plus(1),  # not standard, but Keras writes it
    "Gelu": _gelu,
    "Gemm": _gemm,
    "Greater": lambda x, threshold: _Above(_signal(x), _real(threshold)),
    "Identity": lambda x: x,
    "MatMul": _matmul,
    "Mul": _mul,
    "Neg": lambda x: x.times(-1),
    "Relu": _unit("relu"),
    "Scaler": lambda x, offset=0, scale=1: x.plus(-np.array(offset)).times(np.array(scale)),
    "Shape": lambda x, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Sigmoid": _unit("logistic"),
    "Softmax": _softmax,
    "Softplus": _unit("softplus"),
    "Sub": _sub,
    "Swish": lambda x, alpha=1: gated(x, x.times(alpha).unit("logistic")),
    "Tanh": _unit("tanh"),
    "Where": _where,
    "ZipMap": lambda x, **_: x,  # only names the columns
    "bent": _bent,
    "gelu": _unit("gelu"),
    "logistic": _unit("logistic"),
    "softplus": _unit("softplus"),
}

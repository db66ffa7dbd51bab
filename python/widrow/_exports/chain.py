"""A chain of dense layers, built up one operation at a time from however a file spells it.

Each value is a gain times its source, plus a shift. So constants may stand anywhere and in any
order, and a unit that is spelt as a product is known by its factors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._types import Array
from .description import Layer, Scaling

_TANH_HEIGHT, _TANH_STEEPNESS = 1.716, 2 / 3


@dataclass(frozen=True, eq=False)
class Input:
    scaling: Scaling | None = None  # only one with limits; any other is a gain and a shift


@dataclass(frozen=True, eq=False)
class Product:
    of: Signal
    weights: Array  # (outputs, inputs)
    bias: Array | None = None


@dataclass(frozen=True, eq=False)
class Unit:
    of: Signal
    name: str  # one of the MLP's, or "erf"


@dataclass(frozen=True, eq=False)
class Signal:
    """A tensor of `shape` whose elements, in order, are rows of `width` values."""

    source: Input | Product | Unit
    gain: Array
    shift: Array
    shape: tuple[int, ...]

    @classmethod
    def plain(cls, source: Input | Product | Unit, width: int, shape: tuple[int, ...]) -> Signal:
        return cls(source, np.ones(width), np.zeros(width), shape)

    @property
    def width(self) -> int:
        return len(self.gain)

    @property
    def is_plain(self) -> bool:
        return bool((self.gain == 1).all() and (self.shift == 0).all())

    def argument_of(self, name: str) -> Signal | None:
        """What the unit takes, if this comes from such a unit."""
        return (
            self.source.of if isinstance(self.source, Unit) and self.source.name == name else None
        )

    def equals(self, other: Signal) -> bool:
        """To the rounding of a float32 constant."""
        return (
            self.source is other.source
            and _near(self.gain, other.gain)
            and _near(self.shift, other.shift)
        )

    def times(self, constant: Any) -> Signal:
        factor, shape = self._per_column(constant)
        return Signal(self.source, self.gain * factor, self.shift * factor, shape)

    def plus(self, constant: Any) -> Signal:
        term, shape = self._per_column(constant)
        if isinstance(self.source, Product) and self.source.bias is None and self.is_plain:
            return Signal.plain(replace(self.source, bias=term), self.width, shape)
        return Signal(self.source, self.gain, self.shift + term, shape)

    def rescaled(self, gain: Array, shift: Array | float = 0) -> Signal:
        """`times` and `plus` for one value a column, whatever the shape."""
        return replace(self, gain=self.gain * gain, shift=self.shift * gain + shift)

    def through(self, weights: Array) -> Signal:
        if weights.ndim != 2 or self.shape[-1:] != (self.width,) or weights.shape[1] != self.width:
            raise ValueError(
                f"weights of shape {weights.T.shape} do not take a row's {self.width} values"
            )
        n = len(weights)
        return Signal.plain(Product(self, weights), n, (*self.shape[:-1], n))

    def unit(self, name: str) -> Signal:
        return Signal.plain(Unit(self, name), self.width, self.shape)

    def _per_column(self, constant: Any) -> tuple[Array, tuple[int, ...]]:
        shape = np.broadcast_shapes(self.shape, np.shape(constant))
        if math.prod(shape) == math.prod(self.shape):
            rows = np.broadcast_to(constant, shape).reshape(-1, self.width).astype(float)
            if np.array_equal(rows[1:], rows[:-1], equal_nan=True):
                return rows[0], shape
        raise ValueError(f"a constant of shape {np.shape(constant)} is not one value a column")


def _near(a: Any, b: Any) -> bool:
    return bool(np.allclose(a, b, rtol=4 * np.finfo(np.float32).eps, atol=0))


def gated(a: Signal, b: Signal) -> Signal:
    """a b, if that is a multiple of x logistic(x) or of x (1 + erf(x / √2)) / 2."""
    for x, gate in (a, b), (b, a):
        if (inner := gate.argument_of("logistic")) and not gate.shift.any():
            name, height = "silu", gate.gain
        elif (inner := gate.argument_of("erf")) and _near(abs(gate.gain), abs(gate.shift)):
            sign = np.sign(gate.gain * gate.shift)  # erf is odd
            name, height, inner = "gelu", 2 * gate.shift, inner.rescaled(sign * math.sqrt(2))
        else:
            continue
        if x.source is inner.source and inner.gain.all() and a.shape == b.shape:
            ratio = x.gain / inner.gain
            if x.equals(inner.rescaled(ratio)):
                return inner.unit(name).rescaled(ratio * height)
    raise ValueError("it multiplies two branches, and they do not make SiLU or GELU")


def both_classes(no: Signal, yes: Signal) -> Signal:
    """[1 - p, p] for p = logistic(s), as softmax([0, s])."""
    sums, one = yes.argument_of("logistic"), np.ones(1)
    if not (sums and yes.width == 1 and yes.is_plain and no.equals(yes.rescaled(-one, one))):
        raise ValueError("it joins two branches, and an MLP is one chain")
    if not isinstance(product := sums.source, Product):
        raise ValueError("its probability does not come from a dense layer")
    bias = sums.shift + (0 if product.bias is None else sums.gain * product.bias)
    pair = product.of.through(product.weights * [[0], [1]] * sums.gain)
    return pair.plus(np.append(0, bias)).unit("softmax")


def _scaling(x: Signal) -> tuple[Scaling | None, Array, Array]:
    """The map of the inputs, and the gain and shift that are left for the first layer."""
    if isinstance(x.source, Input) and (x.source.scaling or x.is_plain):
        return x.source.scaling, x.gain, x.shift
    used = x.gain != 0
    gain = np.where(used, x.gain, 1)
    return Scaling(-x.shift / gain * used, abs(gain)), np.sign(x.gain), x.shift * ~used


def layers_of(y: Signal) -> tuple[Scaling | None, list[Layer], Scaling | None]:
    """The scaling of the inputs, the layers, and the scaling of the outputs."""
    path, x = [], y
    while not isinstance(source := x.source, Input):
        path.append((source, x))
        x = source.of
    if not any(isinstance(source, Product) for source, _ in path):
        raise ValueError("this ONNX graph has no dense layer: no Gemm and no MatMul")
    x_scaling, gain, shift = _scaling(x)
    layers: list[Layer] = []
    summed = False  # whether the last layer still lacks its unit
    for source, signal in reversed(path):
        if isinstance(source, Product):
            bias = source.weights @ shift + (0 if source.bias is None else source.bias)
            layers.append(Layer(source.weights * gain, bias, "linear"))
        else:
            name = source.name
            if name == "tanh" and _near(signal.gain, _TANH_HEIGHT):
                name, gain, shift = "scaled_tanh", gain / _TANH_STEEPNESS, shift / _TANH_STEEPNESS
                signal = replace(signal, gain=np.ones(signal.width))
            last = layers.pop() if summed else _identity(signal.width)
            layers.append(Layer(last.weights * gain[:, None], last.bias * gain + shift, name))
        summed, gain, shift = isinstance(source, Product), signal.gain, signal.shift
    if (gain == 1).all() and not shift.any():
        return x_scaling, layers, None
    last, sign = layers.pop() if summed else _identity(y.width), np.sign(gain)
    layers.append(Layer(last.weights * sign[:, None], last.bias * sign, "linear"))
    return x_scaling, layers, Scaling(shift, 1 / np.where(gain != 0, abs(gain), 1))


def _identity(width: int) -> Layer:
    """For a unit or a scaling that follows no dense layer."""
    return Layer(np.eye(width), np.zeros(width), "linear")

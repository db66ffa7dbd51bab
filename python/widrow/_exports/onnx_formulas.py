"""The units, kernels and limits as ONNX nodes. The reader knows them again by these same forms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import series
from .onnx_graph import Graph

Function: TypeAlias = Callable[[Graph, str], str]


def _logistic(g: Graph, x: str) -> str:
    """Not Sigmoid, whose usual approximation rounds small probabilities to zero."""
    return g("Reciprocal", g("Add", 1.0, g("Exp", g("Neg", x))))


def _gelu(g: Graph, x: str) -> str:
    """Runtimes have Erf in float32 only."""
    (*rest, highest), p, q = series.normal_tail(17)
    a = g("Abs", x)
    u = g("Sub", p, g("Div", q, g("Add", a, 4.0)))
    scaled = functools.reduce(lambda s, c: g("Add", g("Mul", s, u), c), rest[::-1], highest)
    tail = g("Mul", scaled, g("Exp", g("Mul", -0.5, g("Mul", a, a))))
    return g("Sub", g("Relu", x), g("Mul", a, tail))


def _softplus(g: Graph, x: str) -> str:
    e = g("Exp", g("Neg", g("Abs", x)))
    rounded = g("Add", 1.0, e)
    lost = g("Div", g("Sub", e, g("Sub", rounded, 1.0)), rounded)
    return g("Add", g("Relu", x), g("Add", g("Log", rounded), lost))


UNITS: dict[str, Function] = {
    "gelu": _gelu,
    "linear": lambda g, x: x,
    "logistic": _logistic,
    "relu": lambda g, x: g("Relu", x),
    "scaled_tanh": lambda g, x: g("Mul", 1.716, g("Tanh", g("Mul", 2 / 3, x))),
    "silu": lambda g, x: g("Mul", x, _logistic(g, x)),
    "softmax": lambda g, x: g("Softmax", x, axis=1),
    "softplus": _softplus,
    "tanh": lambda g, x: g("Tanh", x),
}


def _matern(g: Graph, q: str, *coefficients: float) -> str:
    """A polynomial in s, from its highest power down, times exp(-s)."""
    s = g("Sqrt", g("Mul", q, 2.0 * len(coefficients) - 1))
    factor: str | float = coefficients[0]
    for coefficient in coefficients[1:]:
        factor = g("Add", g("Mul", factor, s), coefficient)
    return g("Mul", factor, g("Exp", g("Neg", s)))


# Of q, the squared distance in widths.
KERNELS: dict[str, Function] = {
    "gaussian": lambda g, q: g("Exp", g("Mul", -0.5, q)),
    "multiquadric": lambda g, q: g("Neg", g("Sqrt", g("Add", 1.0, q))),
    "inverse_multiquadric": lambda g, q: g("Reciprocal", g("Sqrt", g("Add", 1.0, q))),
    "inverse_quadratic": lambda g, q: g("Reciprocal", g("Add", 1.0, q)),
    "thin_plate": lambda g, q: g(
        "Mul", g("Mul", 0.5, q), g("Log", g("Max", q, np.finfo(g.dtype).tiny))
    ),
    "cubic": lambda g, q: g("Mul", q, g("Sqrt", q)),
    "linear": lambda g, q: g("Neg", g("Sqrt", q)),
    "quintic": lambda g, q: g("Mul", g("Mul", g("Neg", q), q), g("Sqrt", q)),
    "exponential": lambda g, q: _matern(g, q, 1.0),
    "matern32": lambda g, q: _matern(g, q, 1.0, 1.0),
    "matern52": lambda g, q: _matern(g, q, 1 / 3, 1.0, 1.0),
}


def standardized(g: Graph, x: str, offset: Any, factor: Any) -> str:
    return g("Mul", g("Sub", x, offset), factor)


def limited(g: Graph, x: str, low: Any, high: Any) -> str:
    return g("Min", g("Max", x, low), high)


def bent(
    g: Graph, x: str, offset: Any, factor: Any, low: Any, high: Any, tail: Any, steepness: Any
) -> str:
    """The scaled x, which grows logarithmically beyond its limits. `steepness` is factor / tail."""
    inner = limited(g, x, low, high)
    excess = g("Sub", x, inner)
    ratio = g("Min", g("Mul", g("Abs", excess), steepness), np.finfo(g.dtype).max)
    beyond = g("Mul", g("Mul", tail, g("Sign", excess)), g("Log", g("Add", 1.0, ratio)))
    return g("Add", standardized(g, inner, offset, factor), beyond)

"""The values that a header's self-test expects, recorded from the model itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._types import Array
from .c_source import Source
from .description import Description, Radial, scores
from .rounding import arithmetic_noise, usual_inputs

_RECORDED = 8
# Of the noise's root mean square. Another order of summing, or -ffast-math, can lose a few times
# more than the library does, and a wrong number loses thousands of times more.
_SLACK = 32


def _slopes(model: Any, net: Description, X: Array, direction: Array) -> Array:
    """The Jacobian times `direction`. A model without that method is linear within its limits."""
    if isinstance(net.body, Radial) or hasattr(model, "jacobian"):
        return np.vstack([model.jacobian(row[None]).astype(float) @ direction for row in X])
    slope = direction * (net.scaling.factor if net.scaling else 1)
    for layer in net.body:
        slope = layer.weights @ slope
    return np.tile(slope, (len(X), 1))


def record(c: Source, model: Any, net: Description) -> None:
    X = usual_inputs(model, net)
    if net.scaling and (limits := net.scaling.limits):
        X = X.clip(limits.low, limits.high)
    coarser = min(c.dtype, model.dtype_, key=lambda dtype: dtype.itemsize)
    X = X.astype(coarser).astype(float)
    rng = np.random.default_rng(2)
    direction = X.std(axis=0) * rng.uniform(0.5, 1, net.inputs) * rng.choice([-1, 1], net.inputs)
    direction = direction.astype(c.dtype)

    def answers(rows: Array) -> Array:
        values = scores(model, rows).reshape(len(rows), -1)
        return np.hstack([values, _slopes(model, net, rows, direction)], dtype=float)

    expected, eps = answers(X), np.finfo(coarser).eps
    inside = arithmetic_noise(answers, X, model.dtype_) * (eps / np.finfo(model.dtype_).eps)
    # The header rounds the offsets and centres, which is like rounding the inputs.
    nudge = np.spacing(X.astype(coarser)) * rng.choice([-1, 1], X.shape)
    noise = np.hypot(inside, answers(X + nudge) - expected)
    usual = (
        np.quantile(noise, 0.75, axis=0) + eps * abs(expected).max(axis=0) + np.finfo(coarser).tiny
    )
    # A row on a kink, where slopes differ at a touch, stands far out of the noise and is left out.
    calm = np.argsort((noise / usual).max(axis=1).clip(min=_SLACK / 8), kind="stable")[:_RECORDED]
    sizes = abs(expected).max(axis=0).reshape(2, -1)
    floor = eps * np.concatenate([sizes[0], sizes.max(axis=0)])
    c.define("NET_PROBES", _RECORDED)
    c.table("net_probes", X[calm], "For the self-test: inputs, and what the model made of them.")
    c.table("net_direction", direction)
    c.table("net_recorded", expected[calm].reshape(-1, net.outputs))
    c.table("net_tolerances", (_SLACK * (usual + floor)).reshape(2, -1))

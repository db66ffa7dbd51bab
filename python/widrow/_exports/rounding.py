"""How far rounding moves a model's answers: whether float32 suffices, and what a test may allow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import Array
from .description import Description, Radial, scores

# Of the outputs' standard deviation. Such an error takes a millionth from R².
_MOST_ERROR = 1e-3
# Enough to know a root mean square to a tenth.
_PROBES = 64
# A spread of this share of the values is float64's own rounding, grown in a solve.
_CONSTANT = 1e-12


def usual_inputs(model: Any, net: Description) -> Array:
    """Rows like those of the fit, as far as the model knows them; otherwise of order one."""
    rng = np.random.default_rng(0)
    if net.answer == "recall":
        axes = np.sqrt(model.eigenvalues_)[:, None] * model.components_
        return np.asarray(model.mean_ + rng.normal(size=(_PROBES, len(axes))) @ axes)
    noise = rng.normal(size=(_PROBES, net.inputs))
    if isinstance(net.body, Radial):
        centers = model.centers_.astype(float)
        spread = centers.std(axis=0) if len(centers) > 1 else model.sigma_ * model.length_scale_
        # Beside the centres, since they may be whole numbers that float32 happens to hold.
        return np.asarray(rng.choice(centers, _PROBES) + noise * spread / len(centers))
    offset, factor = (net.scaling.offset, net.scaling.factor) if net.scaling else (0, 1)
    if len(net.body) == 1 and np.all(factor == 1):
        # Nothing tells the spreads, so neither X nor y is credited with one above 1.
        factor = abs(net.body[0].weights).max(initial=1)
    return np.asarray(offset + noise / factor)


def expect_in_range(values: Array) -> None:
    if abs(values).max(initial=0) > np.finfo(np.float32).max:
        raise ValueError("this model's numbers are too large for float32; use dtype=np.float64")


def _rounded(values: Array) -> Array:
    expect_in_range(values)
    return values.astype(np.float32).astype(float)


def arithmetic_noise(function: Callable[[Array], Array], X: Array, dtype: np.dtype[Any]) -> Array:
    """A sample of the rounding error of `function`, which computes in `dtype`, at each row.

    A thousand units in the last place are far enough to round everything afresh, and too near for
    any curvature, so a second difference is noise alone (Moré and Wild, 2011). Its variance is six
    times that of one value.
    """
    reach = 1024 * np.finfo(dtype).eps * X.std(axis=0)
    grid = np.spacing(2 * (abs(X).max(axis=0) + reach).astype(dtype)).astype(float)
    signs = np.random.default_rng(1).choice([-1, 1], X.shape)
    middle, step = np.round(X / grid) * grid, np.ceil(reach / grid) * grid * signs
    second = function(middle + step) + function(middle - step) - 2 * function(middle)
    return np.asarray(second / 6**0.5)


def _expect_small(model: Any, net: Description, exact: Array, error: Array, fault: str) -> None:
    """`fault` words the refusal around the share of the outputs' spread that `error` is."""
    lost, variance, squares = (
        np.mean(error**2, axis=0),
        exact.var(axis=0),
        np.mean(exact**2, axis=0),
    )
    if net.answer != "values":  # these outputs share one unit
        lost, variance, squares = (each.sum(keepdims=True) for each in (lost, variance, squares))
    varies = variance > _CONSTANT**2 * squares
    # The targets varied by the fit's residual as well.
    variance += (model.report_.residual or 0) ** 2
    share = np.sqrt(lost[varies] / variance[varies]).max(initial=0)
    if share > _MOST_ERROR:
        raise ValueError(fault.format(f"{share:.2g}"))


def expect_float32_suffices(model: Any, net: Description, *, throughout: bool) -> None:
    """For a float64 model whose inputs and outputs are float32, or `throughout` its arithmetic."""

    def answers(rows: Array) -> Array:
        return scores(model, rows).reshape(_PROBES, -1)

    if isinstance(net.body, list) and len(net.body) == 1:
        expect_in_range(net.body[0].weights)  # which the probes would make up for
    X = usual_inputs(model, net)
    exact, got = answers(X), answers(_rounded(X))
    # Scores and bounded outputs are read on a fixed scale, which float32 always resolves.
    if net.answer == "values" and net.unit in ("linear", "relu", "gelu", "silu", "softplus"):
        got = _rounded(got)
    fault = (
        "float32 is too coarse for this model's inputs or outputs: it would move the answers by {} "
        "of their spread. Export with dtype=np.float64, or subtract the large offset from X or y "
        "and fit again"
    )
    _expect_small(model, net, exact, got - exact, fault)
    if throughout:
        coarser = np.finfo(np.float32).eps / np.finfo(float).eps
        fault = (
            "this model's weights cancel, so float32 arithmetic would move its answers by {} of "
            "their spread. Export with dtype=np.float64, or fit it on float32 data"
        )
        noise = coarser * arithmetic_noise(answers, X, net.dtype)
        _expect_small(model, net, exact, noise, fault)

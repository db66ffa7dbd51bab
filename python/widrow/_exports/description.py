"""What a fitted model computes, from its public attributes. Every writer starts from this."""

from __future__ import annotations

import itertools
import json
import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._types import Array

# What `predict` makes of the output layer: its values; 1 where a sum is above 0, and otherwise
# `off`; the class with the largest sum; or, for a memory, the pattern that it recalls.
Answer: TypeAlias = Literal["values", "threshold", "label", "multilabel", "recall"]


@dataclass(frozen=True)
class Limits:
    """Beyond these an input bends, as `Scaled` describes."""

    low: Array
    high: Array
    tail: float


@dataclass(frozen=True)
class Scaling:
    """(x - offset) factor. Folded into the weights, a large offset would cancel their digits."""

    offset: Array
    factor: Array
    limits: Limits | None = None


@dataclass(frozen=True)
class Layer:
    weights: Array  # (outputs, inputs)
    bias: Array
    unit: str


@dataclass(frozen=True)
class Patch:
    """weights kernel(sharpness |z - centers|²) + tail monomials(z), where z is the scaled x."""

    scaling: Scaling
    centers: Array  # (centres, inputs), scaled
    sharpness: Array  # (centres,)
    weights: Array  # (outputs, centres)
    tail: Array  # (outputs, terms)


@dataclass(frozen=True)
class Radial:
    kernel: str
    monomials: Array  # (terms, degree): the columns of [z, 1] that each is the product of
    patches: list[Patch]
    # Where several patches are blended:
    cells: Array | None = None  # (patches, 2, inputs)
    margins: Array | None = None  # (patches, inputs)


@dataclass(frozen=True)
class Description:
    """x goes through `scaling` and `body` to the sums, then `unit`, and out of `y_scaling`."""

    kind: str
    dtype: np.dtype[Any]  # of the arrays
    inputs: int
    outputs: int
    flat: bool  # a row's one output has no axis of its own
    scaling: Scaling | None
    body: list[Layer] | Radial  # the last layer's unit is "linear"
    unit: str
    y_scaling: Scaling | None
    answer: Answer
    off: float
    classes: Array  # empty unless it is a classifier
    feature_names: list[str]

    @property
    def has_probabilities(self) -> bool:
        return self.kind == "MLPClassifier"


def _scaling(model: Any, side: str, dtype: np.dtype[Any]) -> Scaling | None:
    def part(name: str) -> Array:
        return np.asarray(getattr(model, f"{side}_{name}_"), dtype)

    names = model._fitted().array_names()
    if f"{side}_factor" not in names:
        return None
    limits = Limits(part("low"), part("high"), model.x_tail_) if f"{side}_low" in names else None
    return Scaling(part("offset"), part("factor"), limits)


def _one_layer(model: Any, scaling: Scaling | None) -> list[Layer]:
    """The weights as they act on the scaled inputs."""
    if scaling is None:
        return [Layer(model.weights_, model.bias_, "linear")]
    sums = getattr(model, "decision_function", model.predict)
    return [Layer(model.weights_ / scaling.factor, sums(scaling.offset[None]).ravel(), "linear")]


def _multilayer(model: Any, activation: str | list[str]) -> list[Layer]:
    weights = model.weights_
    units = [activation] * (len(weights) - 1) if isinstance(activation, str) else activation
    return list(map(Layer, weights, model.biases_, [*units, "linear"]))


def _memory(model: Any, rule: str) -> list[Layer]:
    """From centred patterns to their projections on the eigenvectors, and from there back."""
    mean, components = model.mean_, model.components_
    responses = components * model.eigenvalues_[:, None] if rule == "hebb" else components
    if rule in ("widrow_hoff", "batch") and len(components):
        length = 1 + np.linalg.norm(mean)  # cues so long that the mean costs them no digits
        responses = (model.recall(mean + length * components) - mean) / length
    return [
        Layer(components, np.zeros(len(components)), "linear"),
        Layer(responses.T, mean, "linear"),
    ]


def _monomials(powers: Array) -> Array:
    inputs, degree = powers.shape[1], max(1, int(powers.sum(axis=1).max(initial=0)))
    counts = np.column_stack([powers, degree - powers.sum(axis=1)]).astype(int)
    columns = [np.repeat(np.arange(inputs + 1), row) for row in counts]
    return np.array(columns, int).reshape(len(powers), degree)


def _radial(model: Any, dtype: np.dtype[Any]) -> Radial:
    centers, factor = model.centers_.astype(dtype), 1 / model.length_scale_.astype(dtype)
    sigma = np.broadcast_to(model.sigma_, len(centers))
    amplitude = 1 / (sigma * math.sqrt(2 * math.pi)) if model.kernel_ == "gaussian" else 1
    weights, sharpness = (model.weights_ * amplitude).astype(dtype), (1 / sigma**2).astype(dtype)

    def patch(own: slice, offset: Array, tail: Array) -> Patch:
        scaling = Scaling(offset.astype(dtype), factor)
        scaled = (centers[own] - scaling.offset) * factor
        return Patch(scaling, scaled, sharpness[own], weights[:, own], tail.astype(dtype))

    monomials = _monomials(model.powers_)
    if not hasattr(model, "patch_cells_"):
        return Radial(model.kernel_, monomials, [patch(slice(None), model.offset_, model.tail_)])
    spans = itertools.starmap(slice, itertools.pairwise(model.patch_starts_))
    patches = list(map(patch, spans, model.offset_, model.tail_))
    return Radial(model.kernel_, monomials, patches, model.patch_cells_, model.patch_margins_)


def _answer(model: Any) -> Answer:
    core = model._fitted()
    if "multilabel" in core.array_names():
        return "multilabel"
    special: dict[str, Answer] = {"AutoAssociator": "recall", "Perceptron": "threshold"}
    return special.get(core.kind(), "label" if hasattr(model, "classes_") else "values")


def describe(model: Any, dtype: DTypeLike) -> Description:
    """The arrays are in `dtype`, or in the model's own type if that is finer."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64; got {np.dtype(dtype)}")
    core, inner = model._fitted(), np.promote_types(dtype, model.dtype_)
    # The options in force, which those that were set since the fit may not be.
    kind, options = core.kind(), json.loads(core.options()) | getattr(model, "chosen_", {})
    scaling, answer = _scaling(model, "x", inner), _answer(model)
    body: list[Layer] | Radial
    if kind.startswith("RBF"):
        body = _radial(model, inner)
        outputs, usual = len(body.patches[0].weights), body.patches[0].scaling.offset
    else:
        if answer == "recall":
            scaling = Scaling(model.mean_.astype(inner), np.ones(model.n_features_in_, inner))
            layers = _memory(model, options["rule"])
        elif kind.startswith("MLP"):
            layers = _multilayer(model, options["activation"])
        else:
            layers = _one_layer(model, scaling)
        body = [Layer(a.weights.astype(inner), a.bias.astype(inner), a.unit) for a in layers]
        outputs = len(body[-1].bias)
        usual = scaling.offset if scaling else np.zeros(model.n_features_in_)
    unit = options.get("output", "linear")
    return Description(
        kind=kind,
        dtype=inner,
        inputs=model.n_features_in_,
        outputs=outputs,
        flat=answer != "recall" and scores(model, usual[None]).ndim == 1,
        scaling=scaling,
        body=body,
        unit="logistic" if unit == "softmax" and outputs == 1 else unit,
        y_scaling=_scaling(model, "y", inner),
        answer=answer,
        off=-1.0 if answer == "threshold" and model.coding_ == "bipolar" else 0.0,
        classes=getattr(model, "classes_", np.empty(0)),
        feature_names=list(getattr(model, "feature_names_in_", ())),
    )


def scores(model: Any, X: Array) -> Array:
    """The model's own answer, before any threshold or choice of a class."""
    name = next(n for n in ("decision_function", "recall", "predict") if hasattr(model, n))
    return np.asarray(getattr(model, name)(X))

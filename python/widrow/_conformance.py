"""Runs the conformance cases, which docs/conformance.md specifies."""

import json
import math
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import _core
from ._about import get_conformance_dir
from ._errors import ConvergenceWarning
from ._model import _CLASSES, Model
from ._report import STOPS
from ._types import Array

Json = dict[str, Any]


def read_cases(folder: str | Path | None = None) -> list[Json]:
    files = sorted(Path(folder or get_conformance_dir(), "cases").glob("*.json"))
    return [case for file in files for case in json.loads(file.read_bytes())]


def array_of(spec: Json, precision: str) -> Array:
    """An input: its listed values, or those that it draws."""
    if "values" in spec:
        values = np.reshape(spec["values"], spec["shape"])
    else:
        draw, levels = spec["draw"], []
        state = draw["seed"]
        for _ in range(math.prod(spec["shape"])):
            state = (1664525 * state + 1013904223) % 2**32
            levels.append(state * draw["levels"] >> 32)
        values = draw["low"] + draw["step"] * np.reshape(levels, spec["shape"])
        if draw.get("upper"):
            values = np.triu(values, 1)
    return values.astype(spec.get("dtype", precision))


def _make(model: Model, call: Json, precision: str) -> Json:
    arrays = {spec["name"]: array_of(spec, precision) for spec in call.get("arrays", [])}
    arguments = call.get("arguments", {})
    match call["call"]:
        case "fit":
            model._fit(arrays)
        case "partial_fit":
            model._partial_fit(arrays, arguments["epochs"])
        case "assign":
            model._assign(arrays, **arguments)
        case "arrays":
            return {name: model._array(name) for name in call["expect"]}
        case "report":
            return {"stop": STOPS.index(model.report_.stop), "epochs": model.report_.epochs}
        case operation:
            return model._call(operation, arrays, **arguments)
    return {}


def results_of(case: Json, precision: str, resume: bool = False) -> Iterator[Json]:
    """What each call returns. With `resume`, each goes on from the saved bytes of the last."""
    cls = _CLASSES[case["model"]]
    model = cls._wrapping(_core.Model(case["model"], json.dumps(case["options"])))
    for call in case["calls"]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            results = _make(model, call, precision)
        yield results
        if resume:
            model = cls._wrapping(_core.Model.from_bytes(model._fitted().to_bytes()))


def checksum(values: Any) -> int:
    return zlib.crc32(np.asarray(values, "<f8").tobytes())


def agrees(found: Any, expected: Json, precision: str) -> bool:
    if found is None or list(np.shape(found)) != expected["shape"]:
        return False
    leading = np.array(expected["values"], precision).astype(float)
    difference = np.ravel(found)[: len(leading)].astype(precision) - leading
    close = bool(np.all(np.abs(difference) <= expected.get("tolerance", 0)))
    return close and expected.get("crc32") in (None, checksum(found))


def faults_of(case: Json) -> Iterator[str]:
    for precision in case["precisions"]:
        for resume in (False, True):
            for index, results in enumerate(results_of(case, precision, resume)):
                call = case["calls"][index]
                for name, expected in call.get("expect", {}).items():
                    if not agrees(results.get(name), expected, precision):
                        where = f"{case['name']} in {precision}{', resumed' if resume else ''}"
                        yield f"{where}: {name} of call {index} ({call['call']}) differs"


def main(folder: str | None = None) -> int:
    """Prints each difference and a count, and returns the exit status."""
    cases, failed = read_cases(folder), 0
    for case in cases:
        try:
            faults = list(faults_of(case))
        except Exception as error:
            faults = [f"{case['name']}: {error!r}"]
        failed += bool(faults)
        print(*faults, sep="\n", end="\n" if faults else "")
    print(f"{_core.simd_path()}: {len(cases) - failed} passed, {failed} failed")
    return int(failed > 0 or not cases)

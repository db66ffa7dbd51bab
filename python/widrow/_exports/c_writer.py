"""Writes a description as one C99 header, with the functions that its class has."""

from __future__ import annotations

import re
import textwrap
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from . import c_bodies, c_probes
from .c_bodies import activate, room
from .c_source import Source, block, string_literal
from .description import Description, Radial, describe
from .rounding import expect_float32_suffices

_EACH_OUTPUT = "for (int k = 0; k < NET_OUTPUTS; ++k)"
_OPENING = """\
/* {summary}
 *
 * Written by widrow {version}. It is C99 and C++, and needs no heap and no state, so any number of
 * threads may call it. Each function takes one row, x[NET_INPUTS], in the units of the data. A NaN
 * there gives NaN. For speed, compile with -O2 -march=native and in a GNU dialect, which fuses
 * multiplications with additions. To call it from another language, make an object file:
 *
 *   cc -O2 -DNET_API= -c -x c FILE
 */
#ifndef NET_H_{checksum}
#define NET_H_{checksum}

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef NET_API
#define NET_API static inline
#endif

{sizes}

#ifdef __cplusplus
extern "C" {{
#endif

{declarations}

#ifdef __cplusplus
}}
#endif"""


@dataclass(frozen=True)
class _Function:
    about: str
    signature: str
    body: list[str]

    def declaration(self) -> str:
        about = textwrap.fill(self.about, 96, initial_indent="/* ", subsequent_indent=" * ")
        return f"{about} */\nNET_API {self.signature};"


def _outputs(c: Source, net: Description) -> list[str]:
    """From the sums to the outputs in the caller's units, with the Jacobian alongside."""
    lines = [room(c, "h", net.outputs, cleared=True), "net_sums(x, h, jacobian);"]
    if net.unit == "softmax":
        lines += ["net_softmax(h, jacobian);"]
    elif net.unit != "linear":
        lines += [
            room(c, "slopes", net.outputs),
            activate(net.unit, "NET_OUTPUTS", "h", "slopes"),
        ]
        lines += ["net_chain(slopes, jacobian);"]
    if not net.y_scaling:
        return [*lines, f"{_EACH_OUTPUT} y[k] = h[k];"]
    c.table("net_y_spread", 1 / net.y_scaling.factor, "An output is h spread + offset.")
    c.table("net_y_offset", net.y_scaling.offset)
    unscale = f"{_EACH_OUTPUT} y[k] = h[k] * net_y_spread[k] + net_y_offset[k];"
    return [*lines, "net_chain(net_y_spread, jacobian);", unscale]


def _labels_are_numbers(c: Source, net: Description) -> bool:
    """Whether the header's type holds each label exactly."""
    if net.classes.dtype.kind not in "biuf":
        return False
    with np.errstate(over="ignore"):
        return bool(net.classes.astype(c.dtype).tolist() == net.classes.tolist())


def _predict(c: Source, net: Description) -> _Function:
    signature = "void net_predict(const float* x, float* y)"
    scores = ["float scores[NET_OUTPUTS];", "net_decision_function(x, scores);"]
    if net.answer in ("values", "recall"):
        return _Function("y[NET_OUTPUTS]", signature, ["net_outputs(x, y, NULL);"])
    if net.answer != "label":
        fire = f"{_EACH_OUTPUT} y[k] = net_threshold(scores[k], {net.off:.0f}, 1);"
        return _Function(f"y[NET_OUTPUTS], each {net.off:.0f} or 1.", signature, [*scores, fire])
    numbers = _labels_are_numbers(c, net)
    c.table("net_classes", (net.classes if numbers else np.arange(len(net.classes))).astype(float))
    of_two = "net_threshold(scores[0], net_classes[0], net_classes[1])"
    choose = f"y[0] = {of_two if net.outputs == 1 else 'net_best_label(scores)'};"
    about = "y[0] is the label." if numbers else "y[0] is the number of the class, for net_label."
    return _Function(about, signature, [*scores, choose])


def _probabilities(c: Source, net: Description) -> list[str]:
    if net.answer == "label" and net.outputs == 1:
        return [
            room(c, "h", 2, cleared=True),
            "net_decision_function(x, h + 1);",
            "h[0] = -h[1];",
            activate("logistic", 2, "h"),
            "memcpy(p, h, 2 * sizeof *p);",
        ]
    if net.unit == "softmax" or net.answer == "multilabel":
        return ["net_outputs(x, p, NULL);"]
    floor = f"{_EACH_OUTPUT} p[k] += NET_TINY; /* where all underflow, they are equal */"
    return ["net_outputs(x, p, NULL);", floor, "net_normalize(NET_OUTPUTS, p);"]


def _functions(c: Source, net: Description) -> list[_Function]:
    functions = [_predict(c, net)]
    c.choices["net_own_scores"] = "net_predict"
    if net.answer not in ("values", "recall"):
        c.choices["net_own_scores"] = "net_decision_function"
        signature = "void net_decision_function(const float* x, float* scores)"
        functions += [_Function("scores[NET_OUTPUTS]", signature, ["net_sums(x, scores, NULL);"])]
    if net.has_probabilities:
        signature = "void net_predict_proba(const float* x, float* p)"
        functions += [_Function("p[NET_CLASSES]", signature, _probabilities(c, net))]
    decides = net.answer not in ("values", "recall")
    of = "output unit" if net.has_probabilities else "score" if decides else "output"
    return [
        *functions,
        _Function(
            f"jacobian[k * NET_INPUTS + i] is the derivative of {of} k by input i.",
            "void net_jacobian(const float* x, float* jacobian)",
            ["float y[NET_OUTPUTS];", "net_value_and_jacobian(x, y, jacobian);"],
        ),
        _Function(
            f"The same, and from the same pass the {of}s, y[NET_OUTPUTS].",
            "void net_value_and_jacobian(const float* x, float* y, float* jacobian)",
            ["net_outputs(x, y, jacobian);"],
        ),
    ]


def _texts(net: Description) -> dict[str, tuple[str, list[str]]]:
    """The user's own words, which only ever appear as string literals."""
    labels = [v.decode("latin-1") if isinstance(v, bytes) else str(v) for v in net.classes]
    texts = {"label": ("class", labels), "input_name": ("input", net.feature_names)}
    return {name: (of, words) for name, (of, words) in texts.items() if words}


def _look_up(name: str, words: list[str]) -> str:
    table = block("static const char* const texts[] =", [f"{string_literal(w)}," for w in words])
    answer = f"return k >= 0 && k < {len(words)} ? texts[k] : NULL;"
    return block(f"{name}(int k)", [table + ";", answer])


def _summary(net: Description) -> str:
    if isinstance(net.body, Radial):
        centers = sum(len(patch.centers) for patch in net.body.patches)
        inside = f"{centers} {net.body.kernel} centres"
    else:
        inside = ", ".join(f"{len(layer.bias)} {layer.unit} units" for layer in net.body[:-1])
    return f"{net.kind}: " + ", ".join(
        filter(None, [f"{net.inputs} in", inside, f"{net.outputs} {net.unit} out."])
    )


def _widest(net: Description) -> int:
    if isinstance(net.body, Radial):
        return len(net.body.patches[0].centers)
    if not all(len(layer.bias) for layer in net.body):
        raise ValueError("this memory keeps no eigenvector, so there is no network to write")
    return max(net.inputs, *(len(layer.bias) for layer in net.body))


def write(model: Any, name: str, dtype: DTypeLike) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
        raise ValueError(
            "name starts every identifier of the header, so it must be ASCII letters and digits, "
            f"with single underscores between them and a letter first; got {name!r}"
        )
    net = describe(model, dtype)
    c = Source(np.dtype(dtype), _widest(net))
    inner = [
        "/* The output layer's sums, and their derivatives unless `jacobian` is NULL. */\n"
        + block(
            "NET_INLINE void net_sums(const float* x, float* sums, float* jacobian)",
            c_bodies.sums(c, net),
        ),
        block(
            "NET_INLINE void net_outputs(const float* x, float* y, float* jacobian)",
            _outputs(c, net),
        ),
    ]
    functions, texts = _functions(c, net), _texts(net)
    if net.dtype != c.dtype:
        expect_float32_suffices(model, net, throughout=True)
    c_probes.record(c, model, net)
    code = c.text(name, [*inner, *(block(f"NET_API {f.signature}", f.body) for f in functions)])
    for stem, (of, words) in texts.items():
        about = f"The name of {of} k in UTF-8, or NULL if there is none."
        functions += [_Function(about, f"const char* net_{stem}(int k)", [])]
        code += "\n\n" + _look_up(c.named(f"NET_API const char* net_{stem}", name), words)
    about = "How many values differ by more than rounding from those recorded from the model: 0."
    functions += [_Function(about, "int net_self_test(void)", [])]
    sizes = {"INPUTS": net.inputs, "OUTPUTS": net.outputs, "CLASSES": len(net.classes)}
    opening = _OPENING.format(
        summary="\n * ".join(textwrap.wrap(_summary(net), 96)),
        version=_core.version(),
        # Two models of one name must clash, where a plain guard would drop the second.
        checksum=f"{zlib.crc32(code.encode()):08X}",
        sizes="\n".join(f"#define NET_{stem} {n}" for stem, n in sizes.items() if n),
        declarations="\n".join(function.declaration() for function in functions),
    )
    return f"{c.named(opening, name)}\n\n{code}\n\n#endif\n"

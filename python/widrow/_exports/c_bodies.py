"""The C statements that find a network's sums and, unless `jacobian` is NULL, their derivatives."""

from __future__ import annotations

from typing import Literal

import numpy as np

from .._types import Array
from .c_source import Source, block
from .description import Description, Layer, Radial, Scaling

# Up to so many results of a product are each a dot product. More fill a vector between them.
_FEW = 4
# A dot product of this length spends less on adding up its lanes than on its terms.
_LONG = 128
# The centres whose values are held at once, on the stack.
_CHUNK = 128


def room(c: Source, name: str, n: int, *, cleared: bool = False) -> str:
    return f"NET_ALIGNED float {name}[{c.padded(n)}]{' = {0}' * cleared};"


def activate(unit: str, n: int | str, values: str, slopes: str | None = None) -> str:
    wanted = f"jacobian ? {slopes} + j : NULL" if slopes else "NULL"
    return f"for (int j = 0; j < {n}; j += NET_LANES) net_{unit}({values} + j, {wanted});"


def _scale(c: Source, scaling: Scaling) -> list[str]:
    c.table("net_x_offset", scaling.offset, "The network sees (x - offset) factor.")
    c.table("net_x_factor", scaling.factor)
    if limits := scaling.limits:
        most = np.finfo(c.dtype).max
        c.table("net_x_low", limits.low.clip(-most, most))
        c.table("net_x_high", limits.high.clip(-most, most))
        c.define("NET_X_TAIL", limits.tail)
        c.define("NET_X_STEEPNESS", 1 / limits.tail if limits.tail else 0.0)
    return [
        "float z[NET_INPUTS], slopes0[NET_INPUTS];",
        f"net_scale{'_within_limits' * bool(limits)}(x, z, slopes0);",
    ]


class _Weights:
    """One layer's. They are written with a row for each input, for each output, or both."""

    def __init__(self, c: Source, number: int, weights: Array) -> None:
        self._c, self._number, self._weights = c, number, weights
        self.by_output = len(weights) <= _FEW  # as the forward pass reads them

    def table(self, by_output: bool) -> tuple[str, int]:
        """Its name, and the distance between its rows."""
        rows = self._weights if by_output else self._weights.T
        name = f"net_weights{self._number}{'_transposed' * (by_output != self.by_output)}"
        about = f"Layer {self._number}: a row for each {'output' if by_output else 'input'}."
        return self._c.table(name, rows, about, pad=True), self._c.padded(rows.shape[1])

    def product(self, x: str, y: str, *, back: bool = False, bias: str = "NULL") -> list[str]:
        """Declares y, and makes it the weights, or their transpose, times x."""
        results, terms = self._weights.T.shape if back else self._weights.shape
        dots = back != self.by_output and (not back or results <= _FEW or terms >= _LONG)
        table, pitch = self.table(by_output=dots != back)
        routine = "net_dots" if dots else "net_combine"
        return [
            room(self._c, y, results, cleared=dots),
            f"{routine}({terms}, {results}, {table}, {pitch}, {x}, {bias}, {y});",
        ]


def _derivatives(c: Source, net: Description, layers: list[Layer], matrices: list[_Weights]) -> str:
    """A pass forward for each input, or back for each output, whichever are fewer."""
    back = net.outputs <= net.inputs if len(layers) > 1 else matrices[0].by_output
    first, *rest = reversed(matrices) if back else matrices
    hidden = list(enumerate(layers[:-1], 1))
    table, pitch = first.table(by_output=back)
    d, lines = "row", [f"const float* row = {table} + {'k' if back else 'i'} * {pitch};"]
    for (number, layer), weights in zip(hidden[::-1] if back else hidden, rest, strict=True):
        sloped, n = f"through{number}", len(layer.bias)
        lines += [room(c, sloped, n), f"net_multiply({n}, {d}, slopes{number}, {sloped});"]
        lines += weights.product(sloped, d := f"d{number}", back=back)
    inputs, outputs = (
        "for (int i = 0; i < NET_INPUTS; ++i)",
        "for (int k = 0; k < NET_OUTPUTS; ++k)",
    )
    entry = f"{d}[{'i' if back else 'k'}]{' * slopes0[i]' * bool(net.scaling)}"
    lines += [f"{inputs if back else outputs} jacobian[k * NET_INPUTS + i] = {entry};"]
    return block(outputs if back else inputs, lines)


def _layers(c: Source, net: Description, layers: list[Layer]) -> list[str]:
    lines, x = (_scale(c, net.scaling), "z") if net.scaling else ([], "x")
    matrices = [_Weights(c, number, layer.weights) for number, layer in enumerate(layers, 1)]
    for number, (layer, weights) in enumerate(zip(layers, matrices, strict=True), 1):
        n, h = len(layer.bias), f"h{number}"
        lines += weights.product(x, h, bias=f"net_bias{number}")
        c.table(f"net_bias{number}", layer.bias, pad=True)
        if number < len(layers):
            lines += [
                room(c, f"slopes{number}", n),
                activate(layer.unit, n, h, f"slopes{number}"),
            ]
        x = h
    lines += [f"for (int k = 0; k < NET_OUTPUTS; ++k) sums[k] = {x}[k];", "if (!jacobian) return;"]
    return [*lines, _derivatives(c, net, layers, matrices)]


def _radial(c: Source, net: Description, radial: Radial) -> list[str]:
    patches, monomials = radial.patches, radial.monomials
    counts = [c.padded(len(patch.centers)) for patch in patches]

    def joined(parts: list[Array], mode: Literal["edge", "constant"]) -> Array:
        """Each patch is padded with copies of its last centre, which have no weight."""
        widened = zip(map(np.atleast_2d, parts), counts, strict=True)
        return np.hstack([np.pad(a, [(0, 0), (0, n - a.shape[1])], mode) for a, n in widened])

    tails = np.array([patch.tail for patch in patches])
    if not len(monomials):  # C has no empty arrays, so this one gets the constant 0
        monomials, tails = np.array([[net.inputs]]), np.zeros((len(patches), net.outputs, 1))
    c.choices["net_own_kernel"] = f"net_{radial.kernel}_kernel"
    c.define("NET_CENTERS", sum(counts))
    c.define("NET_CHUNK", _CHUNK)
    c.define("NET_TERMS", len(monomials))
    c.define("NET_DEGREE", monomials.shape[1])
    offsets = np.array([patch.scaling.offset for patch in patches])
    c.table("net_x_offset", offsets, "A network sees (x - offset) factor.")
    c.table("net_x_factor", patches[0].scaling.factor)
    c.table("net_starts", np.cumsum([0, *counts]), "Each network's first centre.")
    centers = joined([patch.centers.T for patch in patches], "edge")
    c.table("net_centers", centers, "Scaled, with a row for each input.", pad=True)
    sharpness = joined([patch.sharpness for patch in patches], "edge")
    c.table("net_sharpness", sharpness, "One over each centre's squared width.", pad=True)
    weights = joined([patch.weights for patch in patches], "constant")
    c.table("net_weights", weights, "A row for each output.", pad=True)
    c.table("net_monomials", monomials)
    c.table("net_tail", tails, "The polynomial's coefficients: a row for each output.")
    if radial.cells is None or radial.margins is None:
        return ["net_network(0, x, sums, jacobian);"]
    most = np.finfo(c.dtype).max
    c.define("NET_PATCHES", len(patches))
    c.table("net_cells", radial.cells.clip(-most, most), "Each patch's two corners.")
    c.table("net_margins", radial.margins.clip(max=most))
    return ["net_blend(x, sums, jacobian);"]


def sums(c: Source, net: Description) -> list[str]:
    return _radial(c, net, net.body) if isinstance(net.body, Radial) else _layers(c, net, net.body)

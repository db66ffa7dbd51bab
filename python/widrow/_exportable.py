"""Writing models as C headers and ONNX graphs, and reading ONNX."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _core
from ._extras import require
from ._model import Model

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from .mlp import MLP


class Exportable(Model):
    def to_c(
        self,
        path: str | os.PathLike[str] | None = None,
        name: str = "net",
        *,
        dtype: DTypeLike | None = None,
    ) -> str:
        """The fitted model, with its scaling, as the text of a C99 header; also saved to `path`.

        The header needs no widrow, no heap and no state, and is valid C++. For one row it has
        ``NAME_predict(x, y)``, ``NAME_jacobian(x, jacobian)``, ``NAME_value_and_jacobian`` and any
        of ``NAME_decision_function`` and ``NAME_predict_proba`` that the model has.
        ``NAME_self_test()`` compares it with values recorded from the model. `dtype` is float32
        or float64, and by default the model's own.
        """
        from ._exports.c_writer import write

        text = write(self, name, self.dtype_ if dtype is None else dtype)
        if path is not None:
            _core.write_file(os.fsencode(path), text.encode("ascii"))
        return text

    def to_onnx(
        self, path: str | os.PathLike[str] | None = None, *, dtype: DTypeLike | None = None
    ) -> Any:
        """The fitted model, with its scaling, as an ``onnx.ModelProto``; also saved to `path`.

        The input "X" is (rows, inputs). The outputs are named after the methods that they stand
        for: "predict", and any of "decision_function" and "predict_proba" that the model has; or
        "recall" and "transform". `dtype` is float32 or float64, and by default the model's own.
        The file is written as ``save`` writes one: atomically.
        """
        require("onnx", "onnx")
        from ._exports.onnx_writer import write

        proto = write(self, self.dtype_ if dtype is None else dtype)
        if path is not None:
            _core.write_file(os.fsencode(path), proto.SerializeToString())
        return proto


def from_onnx(path: Any, *, output_name: str | None = None, **options: Any) -> MLP:
    """An `MLP` from an ONNX file, or ``onnx.ModelProto``, that is a chain of dense layers.

    The chain may hold the MLP's activations and constant scaling; any other operator is refused by
    its name. A classifier becomes the network of its probabilities. `output_name` chooses among
    several outputs, and `options` are the MLP's options for training on.
    """
    require("onnx", "onnx")
    from ._exports.onnx_reader import read

    return read(path, output_name, options)

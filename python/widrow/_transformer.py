"""The methods of models that learn new features from rows without targets."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._extras import require
from ._model import Model
from ._types import Array, ArrayLike

if TYPE_CHECKING:
    from typing_extensions import Self


class Transformer(Model):
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learns afresh from the patterns `X` (rows, units). `y` is there for pipelines."""
        return self._fit({"X": X})

    def transform(self, X: ArrayLike) -> Array:
        """The features of each row of `X`: an array, unless `set_output` asked for a frame."""
        features = self._apply("transform", X)
        library = self._output_library()
        return features if library == "default" else self._frame(library, features, X)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """`fit`, then `transform`."""
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """The names of the columns of `transform`, such as "rbm0" and "rbm1"."""
        width = self.n_features_in_
        if input_features is not None:
            given = np.asarray(input_features).tolist()
            if given != self._notes.get("columns", given):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(given) != width:
                raise ValueError(
                    f"input_features should have length equal to the {width} inputs; "
                    f"got {len(given)}"
                )
        count = self._apply("transform", np.ones((1, width))).shape[1]
        return np.array([f"{self._kind.lower()}{k}" for k in range(count)], dtype=object)

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Chooses what `transform` returns, overriding scikit-learn's ``transform_output``."""
        if transform not in ("default", "pandas", "polars", None):
            raise ValueError(
                f'transform must be "default", "pandas" or "polars"; got {transform!r}'
            )
        if transform is not None:
            # The name under which sklearn.clone carries it.
            self._sklearn_output_config = {"transform": transform}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kept = ["float64", "float32"]
        tags.transformer_tags = require("sklearn.utils", "sklearn").TransformerTags(kept)
        return tags

    def _output_library(self) -> str:
        if "_sklearn_output_config" in self.__dict__:
            return self._sklearn_output_config["transform"]
        sklearn = sys.modules.get("sklearn")
        return str(sklearn.get_config()["transform_output"]) if sklearn else "default"

    def _frame(self, library: str, features: Array, X: object) -> Any:
        frames, names = require(library), self.get_feature_names_out().tolist()
        if library == "polars":
            return frames.DataFrame(features, schema=names, orient="row")
        index = X.index if isinstance(X, frames.DataFrame) else None
        return frames.DataFrame(features, columns=names, index=index, copy=False)

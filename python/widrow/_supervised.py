"""The methods of models that map rows of inputs to outputs or to labels."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from . import _labels
from ._arrays import as_finite, score_weights, written_out
from ._estimator import Routed
from ._exportable import Exportable
from ._extras import require
from ._frames import expect_paired
from ._types import Array, ArrayLike

if TYPE_CHECKING:
    from typing_extensions import Self

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None


class Supervised(Exportable, Routed):
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh from `X` (rows, inputs) and `y` (rows,) or (rows, outputs)."""
        return self._fit({"X": X, "y": y, "sample_weight": sample_weight})

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        epochs: int | None = 1,
    ) -> Self:
        """Goes on for exactly `epochs`, or with None until ``tol`` or a further ``max_epochs``."""
        return self._partial_fit({"X": X, "y": y, "sample_weight": sample_weight}, epochs)

    def predict(self, X: ArrayLike) -> Array:
        """The outputs for `X` (rows, inputs); one-dimensional if `y` was."""
        y = self._quick(X)
        return self._apply("predict", X) if y is None else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _more_tags(self) -> dict[str, bool]:
        """The same, for scikit-learn before 1.6."""
        return {"requires_y": True, "multioutput": True}


class Regressor(Supervised):
    _estimator_type = "regressor"  # scikit-learn before 1.6 reads this instead of the tags

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination R², averaged over the outputs; NaN for one row."""
        expect_paired({"X": X, "y": y, "sample_weight": sample_weight})
        predicted = self.predict(X)
        predicted = predicted.reshape(len(predicted), -1)
        self._check_columns({"y": y})
        targets = np.ascontiguousarray(as_finite(written_out(y), "y"))
        targets = targets[:, None] if targets.ndim == 1 else targets
        if targets.shape != predicted.shape:
            raise ValueError(f"y has shape {targets.shape}; the predictions {predicted.shape}")
        weights = score_weights(sample_weight, len(targets))
        if len(targets) < 2:
            sklearn = sys.modules.get("sklearn.exceptions")
            category = sklearn.UndefinedMetricWarning if sklearn else UserWarning
            message = "R^2 score is not well-defined with less than two samples"
            warnings.warn(message, category, stacklevel=2)
            return np.nan

        def mean(values: Array) -> Any:
            return np.average(values, axis=0, weights=weights)

        error, spread = mean((targets - predicted) ** 2), mean((targets - mean(targets)) ** 2)
        lost = np.divide(error, spread, out=(error != 0) * 1.0, where=spread != 0)
        return float(np.mean(1 - lost))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = self._estimator_type
        tags.regressor_tags = require("sklearn.utils", "sklearn").RegressorTags()
        return tags


class Classifier(Exportable, Routed):
    _estimator_type = "classifier"
    _multilabel = False  # whether y may have a column for each class

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"class_weight": None} | state)  # pickles of 0.1.1 lack it

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh from `X` (rows, inputs) and one label a row."""
        expect_paired({"X": X, "y": y, "sample_weight": sample_weight})
        arrays, notes = _labels.first_batch(y, None, self.class_weight, self._multilabel)
        return self._fit({"X": X, "sample_weight": sample_weight, **arrays}, **notes)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        epochs: int | None = 1,
    ) -> Self:
        """Goes on for `epochs`. The first call names in `classes` any label its batch lacks."""
        expect_paired({"X": X, "y": y, "sample_weight": sample_weight})
        if self._model is None:
            arrays, notes = _labels.first_batch(y, classes, self.class_weight, self._multilabel)
        else:
            known, notes = self.classes_, {}
            arrays = _labels.later_batch(y, classes, known, self._notes, self._multilabel)
            arrays |= _labels.class_weights(self.class_weight, known)
        return self._partial_fit(
            {"X": X, "sample_weight": sample_weight, **arrays}, epochs, **notes
        )

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return _labels.decode(self._array("classes"), self._notes)

    def predict(self, X: ArrayLike) -> Array:
        """The label of each row of `X`."""
        notes = self.__dict__.get("_notes", {})
        codes = self._quick(X)
        codes = self._apply("predict", X) if codes is None else codes
        if notes is not self._notes and notes != self._notes:
            return self.predict(X)  # another thread has refitted it, to other labels
        return _labels.decode(codes, notes)

    def decision_function(self, X: ArrayLike) -> Array:
        """A score for each class; for two classes one score, above 0 for the second."""
        return self._apply("decision_function", X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows labelled rightly; with a multilabel `y`, in every column."""
        expect_paired({"X": X, "y": y, "sample_weight": sample_weight})
        predicted, labels = (
            self.predict(X),
            _labels.as_labels(written_out(y), "y", self._multilabel),
        )
        if len(labels) != len(predicted):
            raise ValueError(f"y has {len(labels)} rows, but X has {len(predicted)}")
        if labels.shape != predicted.shape:
            raise ValueError(f"y has shape {labels.shape}; the predictions {predicted.shape}")
        agree = _labels.matches(labels.ravel(), predicted.ravel())
        right = agree.reshape(len(labels), -1).all(axis=1)
        return float(np.average(right, weights=score_weights(sample_weight, len(labels))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = self._estimator_type
        tags.target_tags.required = True
        tags.classifier_tags = require("sklearn.utils", "sklearn").ClassifierTags()
        tags.classifier_tags.multi_label = self._multilabel
        return tags

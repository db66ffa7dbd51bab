"""Saving and loading each family, beside NumPy's archive of the same arrays.

Both sides checksum the bytes and make the write atomic and durable.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import widrow as wr

from ..race import Race, Setting, survey

FOLDER = tempfile.TemporaryDirectory()
OURS, THEIRS, DRAFT = (Path(FOLDER.name, name) for name in ("model", "model.npz", "draft"))


def table(s: Setting) -> tuple[np.ndarray, np.ndarray]:
    X = s.given(s.rng.normal(size=(s.pick(5, 101, 301), s.pick(5, 201, 2001))))
    return X, X > 0


MODELS: dict[str, Callable[[np.ndarray, np.ndarray], wr.Model]] = {
    "Perceptron": lambda X, bits: wr.Perceptron().partial_fit(X, bits, epochs=0),
    "LinearAssociator": lambda X, bits: wr.LinearAssociator(rule="hebb").fit(X, X),
    "AutoAssociator": lambda X, bits: wr.AutoAssociator().fit(X),
    "MLP": lambda X, bits: wr.MLP(len(X)).partial_fit(X, bits, epochs=0),
    "Population": lambda X, bits: wr.Population(size=len(X)).partial_fit(X, bits[:, 0], epochs=0),
    "RBFNetwork": lambda X, bits: wr.RBFNetwork(sigma=len(X[0]) ** 0.5).fit(X, X[:, 0]),
    "ModernHopfield": lambda X, bits: wr.ModernHopfield().fit(X),
    "Hopfield": lambda X, bits: wr.Hopfield.from_weights(
        np.triu(X.T @ X, 1) + np.triu(X.T @ X, 1).T
    ),
    "BoltzmannMachine": lambda X, bits: wr.BoltzmannMachine.from_qubo(X @ X.T),
    "RBM": lambda X, bits: wr.RBM(n_hidden=len(X)).partial_fit(bits.astype(X.dtype)),
}


def race(s: Setting, kind: str, saving: bool) -> Race:
    from safetensors.numpy import load_file

    model = MODELS[kind](*table(s))
    model.save(OURS)
    arrays = load_file(OURS)

    def save() -> None:
        with DRAFT.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        DRAFT.replace(THEIRS)

    def load() -> dict[str, np.ndarray]:
        with np.load(THEIRS) as archive:
            return dict(archive)

    def whole(*_: object) -> bool:
        wr.load(OURS).save(DRAFT)
        again = load_file(DRAFT)
        return all(np.array_equal(array, again[name]) for name, array in load().items())

    save()
    ours = (lambda: model.save(OURS)) if saving else (lambda: wr.load(OURS))
    return Race(ours, {"NumPy": save if saving else load}, whole, f"{OURS.stat().st_size:,} bytes")


for _kind in MODELS:
    survey(f"{_kind}.save")(lambda s, kind=_kind: race(s, kind, True))
    survey(f"{_kind}.load")(lambda s, kind=_kind: race(s, kind, False))

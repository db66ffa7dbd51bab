"""Accuracy, time and memory of whole runs on Fashion-MNIST: ``python -m benchmarks.fashion``."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import widrow as wr

from .datasets import fashion_mnist
from .measure import with_peak_memory
from .mlp_peers import fit_quietly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="scikit-learn takes minutes")
    args = parser.parse_args()
    (X, labels), (X_test, truth) = fashion_mnist("train"), fashion_mnist("t10k")

    def show(name: str, fit: Callable[[], Any], rows: np.ndarray) -> None:
        start = time.perf_counter()
        model, memory = with_peak_memory(fit)
        seconds, answers = time.perf_counter() - start, model.predict(rows)
        accuracy = np.mean((answers.argmax(axis=1) if answers.ndim == 2 else answers) == truth)
        print(f"{name}: {accuracy:.1%} in {seconds:.1f} s, {memory / 1e6:.0f} MB beyond the data")

    one_hot = np.eye(10, dtype=np.float32)[labels]
    online = wr.MLP(hidden=(128,), learning_rate=0.1, max_epochs=5, tol=None, random_state=0)
    show("MLP, five online epochs", lambda: online.fit(X, one_hot), X_test)
    show("MLPClassifier", lambda: wr.MLPClassifier(random_state=0).fit(X, labels), X_test)
    if args.no_peer:
        return
    from sklearn import neural_network, preprocessing

    scaler = preprocessing.StandardScaler().fit(X)
    peer, scaled = neural_network.MLPClassifier(random_state=0), scaler.transform(X)
    show(
        "scikit-learn, scaled", lambda: fit_quietly(peer, scaled, labels), scaler.transform(X_test)
    )


if __name__ == "__main__":
    main()

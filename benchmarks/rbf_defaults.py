"""How the defaults of RBFNetwork do beside a Gaussian process, and how its error bands hold.

    python -m benchmarks.rbf_defaults [--tables DIR] [--peer] [NAME ...]

DIR is as for `benchmarks.mlp_defaults`. `--peer` adds scikit-learn's Gaussian process on up to
2,000 rows. Errors are test RMSE over the targets' deviation, and times are CPU seconds a fit. The
band is the share of the test points within 1.96 deviations of the prediction.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import widrow as wr

from .families.rbf import friedman, gaussian_process
from .mlp_defaults import folded

Splits = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]


def scattered(f: Callable[[np.ndarray], Any], rows: int, inputs: int, noise: float) -> Splits:
    for rng in map(np.random.default_rng, range(5)):
        X = rng.random((rows + 1000, inputs))
        y = f(X) + noise * f(X).std() * rng.normal(size=len(X))
        yield X[:rows], y[:rows], X[rows:], y[rows:]


def survey_lines(count: int) -> Splits:
    """Exact heights along lines, over waves of which the shortest fit between two lines."""
    for rng in map(np.random.default_rng, range(10)):
        waves = rng.normal(size=(2, 200)) * 10 ** rng.uniform(0.2, 1.8, 200)
        heights, phases = np.linalg.norm(waves, axis=0) ** -1.3, rng.uniform(0, 7, 200)
        X, new = np.mgrid[0:1:100j, 0 : 1 : count * 1j].reshape(2, -1).T, rng.random((1000, 2))  # type: ignore[misc]
        yield X, np.cos(X @ waves + phases) @ heights, new, np.cos(new @ waves + phases) @ heights


def tasks(tables: Path | None) -> Iterator[tuple[str, Splits]]:
    for path in sorted(tables.glob("*.npz")) if tables else ():
        yield path.stem, folded(**np.load(path))
    yield "friedman", scattered(friedman, 300, 10, 0)
    yield "friedman, noisy", scattered(friedman, 300, 10, 0.2)
    yield "ripple", scattered(lambda X: np.sin(25 * X[:, 0]) + 3 * X[:, 1], 300, 6, 0.05)
    yield "dimples", scattered(lambda X: np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]), 400, 15, 0.1)
    for count in (4, 6, 10):
        yield f"lines, {count}", survey_lines(count)


def measure(model: Any, X: Any, y: Any, X_test: Any, truth: Any) -> tuple[float, float, float]:
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    mean, std = model.predict(X_test, return_std=True)
    error = np.sqrt(np.mean((mean - truth) ** 2) / np.r_[y, truth].var())
    return error, seconds, np.mean(abs(mean - truth) < 1.96 * std)


def summary(runs: list[tuple[float, float, float]]) -> str:
    error, seconds, band = np.mean(runs, axis=0)
    return f"{error:9.3g} {seconds:6.2f} s, band {band:.0%} (least {min(r[2] for r in runs):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only the tasks that start so")
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    for name, splits in tasks(arguments.tables):
        if not name.startswith(tuple(arguments.names or [""])):
            continue
        ours, theirs, kernels = [], [], Counter[str]()
        for X, y, X_test, truth in splits:
            ours.append(measure(net := wr.RBFNetwork(n_threads=1), X, y, X_test, truth))
            kernels[net.kernel_] += 1
            if arguments.peer and len(X) <= 2000:
                unit = np.ptp(X, axis=0) + (np.ptp(X, axis=0) == 0)
                theirs.append(
                    measure(gaussian_process(X.shape[1]), X / unit, y, X_test / unit, truth)
                )
        print(f"{name:16}{summary(ours)}", *(f"{k} ({n})" for k, n in kernels.most_common()))
        if theirs:
            print(f"{'  scikit-learn':16}{summary(theirs)}", flush=True)


if __name__ == "__main__":
    main()

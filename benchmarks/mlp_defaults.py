"""How the defaults of MLPRegressor and MLPClassifier do, and what they choose.

    python -m benchmarks.mlp_defaults --tables DIR [--options JSON] [NAME ...]
    python -m benchmarks.mlp_defaults --small 120

DIR holds regression tables as .npz files of `X`, `y` and each row's test `fold`. `--options` fixes
some options, to compare a recipe with the choice. Errors are test RMSE over the targets'
deviation, or the share of mistakes averaged over the classes; times are CPU seconds a fit.
"""

import argparse
import json
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import widrow as wr
from sklearn import datasets
from sklearn.dummy import DummyRegressor
from sklearn.neural_network import MLPRegressor

# The error of pytabkit's RealMLP_TD_Regressor on the same folds of these UCI tables.
REALMLP = {"autompg": 0.355, "pendulum": 0.428, "concrete": 0.256, "airfoil": 0.171}
REALMLP |= {"sml": 0.027, "pumadyn32nm": 0.291, "pol": 0.067, "kin40k": 0.022}


def folded(X, y, fold=None):
    """Five folds of a small table, and one of a large."""
    fold = np.random.default_rng(0).permutation(len(X)) % 5 if fold is None else fold
    for k in range(5 if len(X) < 2000 else 1):
        yield X[fold != k], y[fold != k], X[fold == k], y[fold == k]


def drawn(draw, rows, seeds=5):
    for seed in range(seeds):
        X, y = draw(np.random.default_rng(seed), rows + 2000)
        yield X[:rows], y[:rows], X[rows:], y[rows:]


def noisy(columns, signal=1):
    def draw(rng, rows):
        X = rng.normal(size=(rows, columns))
        return X, signal * X[:, 0] + rng.normal(size=rows)

    return draw


def friedman(rng, rows):
    return datasets.make_friedman1(rows, 5, random_state=rng.integers(2**31))


def wave(rng, rows):
    X = rng.uniform(0, 50, (rows, 1))
    return X, np.sin(X[:, 0])


def spirals(rng, rows):
    angle, arm = rng.uniform(0, 6 * np.pi, rows), rng.random(rows) < 0.5
    radius = (1 - angle / 20.4) * (2 * arm - 1)
    return np.c_[np.sin(angle), np.cos(angle)] * radius[:, None], arm


def clusters(rng, rows):
    return datasets.make_classification(rows, 20, flip_y=0.2, random_state=rng.integers(2**31))


def tasks(tables):
    for path in sorted(tables.glob("*.npz")) if tables else ():
        yield path.stem, folded(**np.load(path))
    for name in ("diabetes", "wine", "iris", "breast_cancer", "digits"):
        yield name, folded(*getattr(datasets, f"load_{name}")(return_X_y=True))
    for rows, columns in ((12, 3), (30, 4), (100, 4), (100, 8), (300, 8)):
        yield f"noisy{rows}x{columns}", drawn(noisy(columns), rows, 10)
    yield "noise", drawn(noisy(5, signal=0), 100)
    yield "friedman", drawn(friedman, 1000, 2)
    yield "wave", drawn(wave, 500, 3)
    yield "spirals", drawn(spirals, 200)
    yield "clusters", drawn(clusters, 300)


SIGNALS = (
    lambda X, w: X[:, 0],
    lambda X, w: X[:, 0] + X[:, 0] * X[:, 1] / 2,
    lambda X, w: np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2,
    lambda X, w: X @ w[:, 0],
    lambda X, w: np.tanh(1.5 * X @ w).sum(1),
    lambda X, w: 0 * X[:, 0],
)


def small_tables(count, options):
    """Noisy tables of 12 to 200 rows and 2 to 15 columns, beside scikit-learn and the mean."""
    ratios = []
    for k in range(count):
        rng = np.random.default_rng([count, k])
        rows, columns = int(12 * (200 / 12) ** rng.random()), rng.choice([2, 3, 4, 6, 8, 15])
        X, w = rng.normal(size=(rows + 2000, columns)), rng.normal(size=(columns, 3))
        y = SIGNALS[k % len(SIGNALS)](X, w / columns**0.5)
        y = y + rng.uniform(0.3, 1.5) * rng.normal(size=len(X))
        ours = wr.MLPRegressor(random_state=0, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fits = [
                model.fit(X[:rows], y[:rows]).predict(X[rows:])
                for model in (ours, MLPRegressor(random_state=0), DummyRegressor())
            ]
        errors = np.sqrt(np.mean((fits - y[rows:]) ** 2, axis=1))
        ratios.append(errors[0] / errors[1:])
    for name, ratio in zip(("scikit-learn", "the mean"), np.transpose(ratios), strict=True):
        print(
            f"RMSE over that of {name}: geometric mean {np.exp(np.log(ratio).mean()):.3f}, "
            f"above 1.05 in {(ratio > 1.05).sum()} of {count}, at most {ratio.max():.2f}"
        )


def attempt(options, X, y, X_test, truth):
    labels = y.dtype.kind in "bi"
    start = time.process_time()
    model = (wr.MLPClassifier if labels else wr.MLPRegressor)(random_state=0, **options).fit(X, y)
    seconds, got, chosen = time.process_time() - start, model.predict(X_test), model.chosen_
    if labels:
        error = np.mean([np.mean(got[truth == k] != k) for k in np.unique(truth)])
    else:
        error = np.sqrt(np.mean((got - truth) ** 2) / np.r_[y, truth].var())
    prior = "lm" if chosen["solver"] == "lm" else f"{chosen['weight_decay'] * len(X):.1g}"
    return error, seconds, f"{'x'.join(map(str, chosen['hidden']))} {prior}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only the tasks that start so")
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--options", type=json.loads, default={})
    parser.add_argument("--small", type=int, metavar="COUNT", help=small_tables.__doc__)
    arguments, ratios = parser.parse_args(), []
    if arguments.small:
        small_tables(arguments.small, arguments.options)
        return
    for name, splits in tasks(arguments.tables):
        if not name.startswith(tuple(arguments.names or [""])):
            continue
        runs = [attempt(arguments.options, *split) for split in splits]
        errors, seconds, choices = zip(*runs, strict=True)
        print(
            f"{name:14}{np.mean(errors):.4f} (worst {max(errors):.3f}) {np.mean(seconds):6.2f} s ",
            ", ".join(f"{choice} ({n})" for choice, n in Counter(choices).most_common()),
            flush=True,
        )
        ratios += [np.mean(errors) / REALMLP[name]] if name in REALMLP else []
    if ratios:
        print(f"Geometric mean of the error over RealMLP's: {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()

"""Sparse cues and text, beside NumPy, pyndl and scikit-learn; and masks, beside none."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target

RATE = 0.01


def rows_of(columns: np.ndarray, width: int):
    """A sparse matrix with ones in each row's `columns`."""
    from scipy import sparse

    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))


def by_pyndl(cues: np.ndarray, outcomes: np.ndarray):
    """Its compiled rule alone, on events that are in its binary format already."""
    from pyndl import ndl_openmp, preprocess

    folder = tempfile.TemporaryDirectory()
    path = str(Path(folder.name) / "events")
    preprocess.write_events(
        zip(cues.tolist(), outcomes.tolist(), strict=True), path, stop=len(cues)
    )

    def learn(keep=folder):
        W = np.zeros((outcomes.max() + 1, cues.max() + 1))
        every = np.arange(len(W), dtype=np.uint32)
        ndl_openmp.learn_inplace_binary_to_binary([path], 1.0, RATE, RATE, 1.0, W, every, 10, 1)
        return W

    return learn


@target("Rescorla-Wagner, 10 cues of 10,000, 2,000 outcomes", 3)
def rescorla_wagner(s: Setting) -> Race:
    events = 50_000
    cues = np.array([s.rng.choice(10_000, 10, replace=False) for _ in range(events)])
    outcomes = s.rng.integers(2000, size=(events, 1))
    X, Y = rows_of(cues, 10_000), rows_of(outcomes, 2000)
    model = wr.LinearAssociator("widrow_hoff", learning_rate=RATE, shuffle=False, max_epochs=1)

    def by_numpy():
        W, targets = np.zeros((10_000, 2000)), np.eye(2000)
        for present, outcome in zip(cues, outcomes[:, 0], strict=True):
            W[present] += RATE * (targets[outcome] - W[present].sum(0))
        return W.T

    peers = {"NumPy": by_numpy}
    try:
        peers["pyndl"] = by_pyndl(cues, outcomes)
    except ImportError:
        print("pyndl is not installed", file=sys.stderr)
    return Race(
        ours=lambda: model.set_params(tol=None).fit(X, Y),
        peers=peers,
        agree=lambda ours, theirs: close(1e-10)(ours.weights_, theirs),
        count=events,
        unit="event",
    )


def text(s: Setting, rows: int, words: int, classes: int):
    """Tf-idf of documents of 200 words by Zipf's law. A topic favours some, for a tenth of them."""
    from sklearn.feature_extraction.text import TfidfTransformer

    def ranks(least: int) -> np.ndarray:
        return (least * (words / least) ** s.rng.random((2 * rows, 200))).astype(int) - 1

    labels = s.rng.permutation(2 * rows) % classes
    topical = (ranks(30) // classes * classes + labels[:, None]) % words
    drawn = np.where(s.rng.random(topical.shape) < 0.1, topical, ranks(1))
    counts = rows_of(s.rng.permutation(words).astype("i4")[drawn], words)
    counts.sum_duplicates()
    X = TfidfTransformer().fit_transform(counts).astype(s.dtype)
    X.indices, X.indptr = X.indices.astype("i4"), X.indptr.astype("i4")
    return X[:rows], labels[:rows], X[rows:], labels[rows:]


def text_race(data, ours, peer, epochs: int | None = None) -> Race:
    """As accurate on documents that neither has seen, to two standard errors."""
    X, y, held, truth = data

    def fit(model):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return model.fit(X, y)

    slack = len(truth) ** -0.5
    return Race(
        ours=lambda: fit(ours),
        peers={"scikit-learn": lambda: fit(peer)},
        agree=lambda ours, theirs: ours.score(held, truth) >= theirs.score(held, truth) - slack,
        shape=f"{X.shape[0]}x{X.shape[1]}-{y.max() + 1}",
        count=len(y) * epochs if epochs else 1,
        unit="pattern" if epochs else "call",
    )


def perceptron_race(s: Setting, classes: int) -> Race:
    from sklearn.linear_model import Perceptron

    options = {"variant": "plain", "scale": False, "tol": None, "patience": None}
    return text_race(
        text(s, 10_000, 50_000, classes),
        wr.PerceptronClassifier(max_epochs=10, random_state=0, **options),
        Perceptron(max_iter=10, tol=None, n_jobs=s.threads),
        10,
    )


target("Perceptron on text, 20 classes", 5)(lambda s: perceptron_race(s, 20))
target("Perceptron on text, 2 classes", 5)(lambda s: perceptron_race(s, 2))


@target("PerceptronClassifier on text, defaults", 5)
def perceptron_defaults(s: Setting) -> Race:
    from sklearn.linear_model import Perceptron

    ours = wr.PerceptronClassifier(random_state=0)
    return text_race(text(s, 10_000, 50_000, 20), ours, Perceptron(n_jobs=s.threads))


def network_race(s: Setting, solver: str, rate: float, epochs: int, **options) -> Race:
    from sklearn.neural_network import MLPClassifier

    ours = wr.MLPClassifier(100, solver=solver, learning_rate=rate, batch_size=200, **options)
    ours.set_params(weight_decay=1e-4 / 200, max_epochs=epochs, scale=False, random_state=0)
    peer = MLPClassifier(
        100, solver=solver, learning_rate_init=rate, max_iter=epochs, random_state=0
    )
    return text_race(text(s, 4000, 50_000, 20), ours, peer, epochs)


target("MLP on text, Adam", 5)(lambda s: network_race(s, "adam", 0.001, 3))
# With fewer epochs both sides still swing, and either may be the more accurate by far.
target("MLP on text, momentum", 5)(
    lambda s: network_race(s, "sgd", 0.5, 12, momentum=0.9, nesterov=True)
)


@target("MLPClassifier on text, defaults", 5)
def network_defaults(s: Setting) -> Race:
    from sklearn.neural_network import MLPClassifier

    peer = MLPClassifier(random_state=0)
    return text_race(text(s, 2000, 10_000, 10), wr.MLPClassifier(random_state=0), peer)


@survey("LinearAssociator.predict on text")
def predict(s: Setting) -> Race:
    X, y, _, _ = text(s, s.pick(31, 1000, 10_000), s.pick(300, 5000, 50_000), s.pick(3, 10, 20))
    model = wr.LinearAssociator("hebb").fit(X, np.eye(y.max() + 1, dtype=s.dtype)[y])
    W = np.ascontiguousarray(model.weights_.T)
    return Race(lambda: model.predict(X), {"SciPy": lambda: X @ W}, close(1e-4), f"{X.shape}")


def mask_race(s: Setting, widths: tuple[int, ...], share: float, size: int | None = None) -> Race:
    """The peer is the intact network, so a ratio of 0.5 is double its cost."""
    X, Y = s.rng.random((2000, widths[0])), 1.0 * (s.rng.random((2000, widths[-1])) < 0.2)
    removed = [s.rng.random(shape) < share for shape in zip(widths[1:], widths, strict=False)]
    for mask in removed:
        mask[0, 0] = True
    models = [wr.MLP(widths[1:-1], removed=masks, random_state=0) for masks in (removed, None)]
    ours, intact = (wr.Population(model, size) if size else model for model in models)
    return Race(
        ours=lambda: ours.partial_fit(X, Y),
        peers={"no mask": lambda: intact.partial_fit(X, Y)},
        agree=lambda ours, _: not (ours[0] if size else ours).weights_[0][removed[0]].any(),
        count=2000 * (size or 1),
        unit="pattern",
    )


@target("MLP on text with momentum, half removed", 0.5)
def masked_text(s: Setting) -> Race:
    X, y, _, _ = text(s, 4000, 50_000, 20)
    Y, removed = np.eye(20, dtype=s.dtype)[y], s.rng.random((100, 50_000)) < 0.5
    options = {"momentum": 0.9, "batch_size": 200, "random_state": 0}
    ours, intact = (wr.MLP(100, removed=masks, **options) for masks in ([removed, None], None))
    return Race(
        ours=lambda: ours.partial_fit(X, Y),
        peers={"no mask": lambda: intact.partial_fit(X, Y)},
        agree=lambda ours, _: not ours.weights_[0][removed].any(),
        count=len(y),
        unit="pattern",
    )


for _widths, _size in (
    ((400, 200, 460), None),
    ((784, 128, 10), None),
    ((20, 10, 1), None),
    ((2, 4, 1), None),
    ((20, 10, 1), 64),
):
    for _share, _words in ((0, "one connection"), (0.1, "a tenth"), (0.5, "half")):
        _name = (
            f"{'Population' if _size else 'MLP'} {'-'.join(map(str, _widths))}, {_words} removed"
        )
        target(_name, 0.5)(lambda s, w=_widths, p=_share, n=_size: mask_race(s, w, p, n))

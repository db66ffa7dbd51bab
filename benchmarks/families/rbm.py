"""The restricted Boltzmann machine, beside scikit-learn's BernoulliRBM and NumPy."""

import copy
import itertools
from typing import Any

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target


def pictures(s: Setting, rows: int, units: int, ink: float = 0.3) -> Any:
    """Noisy copies of ten prototypes. Binarised Fashion-MNIST has about this much ink."""
    prototypes = s.rng.random((10, units)) < ink
    noise = s.rng.random((rows, units))
    return s.given(
        np.where(noise < 0.1, noise < 0.1 * ink, prototypes[s.rng.integers(0, 10, rows)]) * 1.0
    )


def peer(hidden: int, **options: Any) -> Any:
    from sklearn.neural_network import BernoulliRBM

    return BernoulliRBM(hidden, random_state=0, **options)


def twin(theirs: Any, **options: Any) -> wr.RBM:
    return wr.RBM.from_weights(
        theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_, **options
    )


def as_likely(X: Any) -> Any:
    def agree(ours: wr.RBM, theirs: Any) -> bool:
        return ours.score(X[:100]) > 1.1 * twin(theirs).score(X[:100])

    return agree


def fitting(s: Setting, X: Any, hidden: int, batch: int, rate: Any) -> Race:
    ours = wr.RBM(
        hidden,
        batch_size=batch,
        learning_rate=rate,
        max_epochs=1,
        random_state=0,
        n_threads=s.threads,
    )
    theirs = peer(hidden, batch_size=batch, learning_rate=0.1 if rate == "auto" else rate, n_iter=1)
    shape = f"{X.shape[1]}x{hidden}, batches of {batch}"
    return Race(
        lambda: ours.fit(X),
        {"scikit-learn": lambda: theirs.fit(X)},
        as_likely(X),
        shape,
        len(X),
        "pattern",
    )


@target("RBM 784x128, batches of 10", 13)
def epoch(s: Setting) -> Race:
    return fitting(s, pictures(s, 4000, 784), 128, 10, 0.1)


@survey("RBM fit")
def fit(s: Setting) -> Race:
    return fitting(s, pictures(s, 1001, s.pick(9, 100, 800)), s.pick(5, 50, 250), 10, "auto")


@survey("RBM fit, half ink, large batches")
def fit_in_bulk(s: Setting) -> Race:
    return fitting(s, pictures(s, 2001, s.pick(9, 100, 800), 0.5), s.pick(5, 50, 250), 101, 0.05)


def fitted(s: Setting, hidden: int | None = None) -> tuple[wr.RBM, Any, Any]:
    X = pictures(s, 1001, s.pick(9, 100, 800))
    theirs = peer(hidden or s.pick(5, 50, 250), n_iter=1, learning_rate=0.02).fit(X)
    return twin(theirs, n_threads=s.threads, random_state=0), theirs, X[: s.pick(3, 100, 800)]


@survey("RBM partial_fit")
def partial_fit(s: Setting) -> Race:
    ours, theirs, X = fitted(s)
    ours.set_params(learning_rate=0.02)
    before, batch = copy.deepcopy(theirs), X[np.arange(10) % len(X)]
    return Race(
        lambda: ours.partial_fit(batch),
        {"scikit-learn": lambda: theirs.partial_fit(batch) or theirs},
        lambda *models: (
            min(models[0].score(batch), twin(models[1]).score(batch)) > twin(before).score(batch)
        ),
        str(ours.weights_.shape),
    )


def race(X: Any, ours: Any, theirs: Any, agree: Any = None, name: str = "scikit-learn") -> Race:
    return Race(lambda: ours(X), {name: lambda: theirs(X)}, agree or close(1e-4), str(X.shape))


@survey("RBM transform")
def transform(s: Setting) -> Race:
    ours, theirs, X = fitted(s)
    return race(X, ours.transform, theirs.transform)


@survey("RBM inverse_transform")
def inverse_transform(s: Setting) -> Race:
    ours, theirs, X = fitted(s)
    W, b = theirs.components_, theirs.intercept_visible_
    return race(
        ours.transform(X),
        ours.inverse_transform,
        lambda h: 1 / (1 + np.exp(-(h @ W + b))),
        name="NumPy",
    )


@survey("RBM free_energy")
def free_energy(s: Setting) -> Race:
    ours, theirs, X = fitted(s)
    return race(X, ours.free_energy, theirs._free_energy)


@survey("RBM score_samples")
def score_samples(s: Setting) -> Race:
    ours, theirs, X = fitted(s)

    def agree(a: Any, b: Any) -> bool:
        return bool(abs(a.mean() - b.mean()) < 4 * np.sqrt((a.var() + b.var()) / len(a)) + 2)

    return race(X, ours.score_samples, theirs.score_samples, agree)


@survey("RBM pseudo_likelihood")
def pseudo_likelihood(s: Setting) -> Race:
    ours, theirs, X = fitted(s)
    W, b, c = theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_

    def of_one(v: Any) -> Any:
        net, change = W @ v + c, 1 - 2 * v
        hidden = np.log1p(np.exp(net[:, None] + W * change)) - np.log1p(np.exp(net[:, None]))
        return -np.log1p(np.exp(change * b + hidden.sum(0))).sum()

    return race(
        X[:51], ours.pseudo_likelihood, lambda x: [of_one(v) for v in x], close(1e-3), "NumPy"
    )


@survey("RBM log_likelihood")
def log_likelihood(s: Setting) -> Race:
    ours, theirs, X = fitted(s, s.pick(3, 9, 13))
    W, b, c = theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_
    h = np.array(list(itertools.product([0, 1], repeat=len(c))), s.dtype)

    def plain(x: Any) -> Any:
        terms = h @ c + np.log1p(np.exp(h @ W + b)).sum(1)
        return -theirs._free_energy(x) - terms.max() - np.log(np.exp(terms - terms.max()).sum())

    return race(X, ours.log_likelihood, plain, close(1e-3), "NumPy")


@survey("RBM sample")
def sample(s: Setting) -> Race:
    ours, theirs, X = fitted(s)

    def chain(v: Any) -> Any:
        for _ in range(20):
            v = theirs.gibbs(v.astype(s.dtype))
        return v

    return race(
        X[:101],
        lambda x: ours.sample(n_steps=20, initial_states=x),
        chain,
        lambda a, b: bool(abs(a.mean() - b.mean()) < 0.03 + 2 / np.sqrt(a.size)),
    )

"""LinearAssociator and AutoAssociator, beside NumPy, SciPy and a Numba loop."""

import functools

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target


def pairs(s: Setting, rows: int, inputs: int, outputs: int):
    X = s.rng.random((rows, inputs)) - 0.25
    Y = (
        X @ s.rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)
        + s.rng.normal(size=(rows, outputs)) / 8
    )
    return s.given(X), s.given(Y)


def drawn(s: Setting):
    return pairs(s, s.pick(21, 600, 3000), s.pick(5, 60, 300), s.pick(3, 12, 100))


def label(*arrays) -> str:
    return f"{len(arrays[0])}x" + "-".join(str(array.shape[1]) for array in arrays)


def same_weights(model, weights) -> bool:
    return close(2e-3 if model.dtype_ == np.float32 else 1e-8)(model.weights_, weights)


def cosines(A, B):
    return np.einsum("ij,ij->i", A, B) / np.sqrt(
        np.einsum("ij,ij->i", A, A) * np.einsum("ij,ij->i", B, B)
    )


@functools.cache
def numba_delta_rule():
    import numba

    @numba.njit(fastmath=True)
    def learn(X, Y, rate):
        W = np.zeros((Y.shape[1], X.shape[1]), X.dtype)
        for k in range(len(X)):
            x = X[k]
            for j in range(len(W)):
                w, response = W[j], X.dtype.type(0)
                for i in range(len(x)):
                    response += w[i] * x[i]
                step = rate * (Y[k, j] - response)
                for i in range(len(x)):
                    w[i] += step * x[i]
        return W

    return learn


def online_race(X, Y) -> Race:
    rate, learn = X.dtype.type(0.5 / X.shape[1]), numba_delta_rule()
    options = {"learning_rate": rate, "max_epochs": 1, "tol": None, "shuffle": False}
    model = wr.LinearAssociator("widrow_hoff", **options)
    return Race(
        ours=lambda: model.fit(X, Y),
        peers={"Numba": lambda: learn(np.ascontiguousarray(X), np.ascontiguousarray(Y), rate)},
        agree=same_weights,
        shape=label(X, Y),
        count=len(X),
        unit="pattern",
    )


def solve_race(X, Y, others: bool = True) -> Race:
    from scipy.linalg import lstsq

    peers = {"numpy.linalg.lstsq": lambda: np.linalg.lstsq(X, Y, rcond=None)[0].T}
    if others:
        cond = np.finfo(X.dtype).eps * max(X.shape)
        peers["SciPy gelsy"] = lambda: lstsq(X, Y, cond, lapack_driver="gelsy")[0].T
    return Race(lambda: wr.LinearAssociator().fit(X, Y), peers, same_weights, label(X, Y))


def eigen_race(X) -> Race:
    def agree(model, svd):
        values, vectors = svd[1:]
        alike = abs(np.sum(model.components_[:2] * vectors[:2], 1))
        return close(1e-4)(model.eigenvalues_, values**2) and bool(alike.min() > 0.999)

    peers = {"numpy.linalg.svd": lambda: np.linalg.svd(X, full_matrices=False)}
    return Race(lambda: wr.AutoAssociator().fit(X), peers, agree, label(X))


@target("Online Widrow-Hoff 784-784", 3)
def online_images(s: Setting) -> Race:
    return online_race(*pairs(s, 3000, 784, 784))


@target("Least squares 60000x784", 7)
def least_squares(s: Setting) -> Race:
    return solve_race(*pairs(Setting(s.rng, dtype=np.float64), 60000, 784, 10), others=False)


@target("Eigenvectors of 400 faces", 4)
def faces(s: Setting) -> Race:
    if s.data is None or not (s.data / "orl_faces.npz").exists():
        return eigen_race(s.rng.random((400, 10304)))
    return eigen_race(np.load(s.data / "orl_faces.npz")["images"].reshape(400, -1) / 255)


survey("LinearAssociator.fit widrow_hoff")(lambda s: online_race(*drawn(s)))
survey("LinearAssociator.fit pinv")(lambda s: solve_race(*drawn(s)))


@survey("LinearAssociator.fit pinv wide")
def solve_wide(s: Setting) -> Race:
    return solve_race(*pairs(s, s.pick(5, 60, 300), s.pick(21, 600, 3000), s.pick(3, 12, 30)))


@survey("LinearAssociator.fit pinv short rank")
def solve_short(s: Setting) -> Race:
    X, Y = drawn(s)
    X[:, 1] = X[:, 0]
    return solve_race(X, Y)


@survey("LinearAssociator.fit hebb")
def hebb(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator("hebb")
    return Race(lambda: model.fit(X, Y), {"NumPy": lambda: Y.T @ X}, same_weights, label(X, Y))


def batch_steps(X, Y, rate: float, steps: int):
    W = np.zeros((Y.shape[1], X.shape[1]), X.dtype)
    for _ in range(steps):
        W += rate * (Y.T - W @ X.T) @ X
    return W


@survey("LinearAssociator.fit batch")
def batch(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator("batch", max_epochs=20, tol=None)
    rate = model.fit(X, Y).learning_rate_
    peers = {"NumPy": lambda: batch_steps(X, Y, rate, 20)}
    return Race(lambda: model.fit(X, Y), peers, same_weights, label(X, Y))


@survey("LinearAssociator.weights_at")
def weights_at(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator("batch", max_epochs=0).fit(X, Y)
    rate = model.learning_rate_

    def peer():
        values, U = np.linalg.eigh(X.T @ X)
        return Y.T @ X @ U * ((1 - (1 - rate * values) ** 50) / values) @ U.T

    return Race(lambda: model.weights_at(50), {"NumPy": peer}, close(1e-3), label(X, Y))


@survey("LinearAssociator.partial_fit one pattern")
def step(s: Setting) -> Race:
    X, Y = drawn(s)
    x, y, rate = X[:1], Y[:1], 0.5 / X.shape[1]
    model = wr.LinearAssociator("widrow_hoff", learning_rate=rate).partial_fit(x, y, epochs=300)
    W = model.weights_.copy()

    def peer():
        return np.add(W, rate * (y - x @ W.T).T * x, out=W)

    return Race(lambda: model.partial_fit(x, y), {"NumPy": peer}, same_weights, label(x, y))


@survey("LinearAssociator.partial_fit pinv")
def add_rows(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator().fit(X, Y)
    peers = {"numpy.linalg.lstsq": lambda: np.linalg.lstsq(X, Y, rcond=None)[0].T}
    return Race(lambda: model.partial_fit(X, Y), peers, same_weights, label(X, Y))


@survey("LinearAssociator.predict")
def predict(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator().fit(X, Y)
    W = model.weights_.T
    return Race(lambda: model.predict(X), {"NumPy": lambda: X @ W}, close(1e-4), label(X, Y))


@survey("LinearAssociator.predict one output")
def predict_one(s: Setting) -> Race:
    X, Y = pairs(s, s.pick(9, 2001, 100_001), s.pick(3, 7, 13), 1)
    model = wr.LinearAssociator().fit(X, Y[:, 0])
    w = model.weights_[0]
    return Race(lambda: model.predict(X), {"NumPy": lambda: X @ w}, close(1e-4), label(X, Y))


@survey("LinearAssociator.cosines")
def response_cosines(s: Setting) -> Race:
    X, Y = drawn(s)
    model = wr.LinearAssociator().fit(X, Y)
    W = model.weights_.T
    peers = {"NumPy": lambda: cosines(X @ W, Y)}
    return Race(lambda: model.cosines(X, Y), peers, close(1e-4), label(X, Y))


def patterns(s: Setting):
    return s.given(s.rng.random((s.pick(5, 40, 200), s.pick(21, 400, 3000))))


survey("AutoAssociator.fit")(lambda s: eigen_race(patterns(s)))
survey("AutoAssociator.fit tall")(lambda s: eigen_race(drawn(s)[0]))


@survey("AutoAssociator.partial_fit")
def add_patterns(s: Setting) -> Race:
    X = patterns(s)
    model = wr.AutoAssociator().fit(X)
    both = np.r_[X, X[:2]]

    def agree(ours, svd):
        U = svd[2][: len(X)]
        return close(1e-2)(ours.recall(X[:, ::-1]), X[:, ::-1] @ U.T @ U)

    peers = {"numpy.linalg.svd": lambda: np.linalg.svd(both, full_matrices=False)}
    return Race(lambda: model.partial_fit(X[:2]), peers, agree, label(X))


def memory_race(s: Setting, operation: str) -> Race:
    X = patterns(s)
    model = wr.AutoAssociator().fit(X)
    U, values = model.components_, model.eigenvalues_.astype(X.dtype)
    cues, known = s.given(s.rng.random(X.shape)), np.arange(X.shape[1]) % 5 < 2
    Z = cues @ U.T
    gains = 1 - (1 - values / values[0]) ** 50

    def left_out():
        closeness = ((X @ U.T / values) ** 2).sum(1)
        return np.sqrt(1 - 1 / (closeness * np.einsum("ij,ij->i", X, X)))

    def completed():
        fit = np.linalg.lstsq(U[:, known].T, cues[:, known].T, rcond=None)[0]
        return np.where(known, cues, fit.T @ U)

    ours, peer = {
        "recall": (lambda: model.recall(cues), lambda: cues @ U.T @ U),
        "recall known": (lambda: model.recall(cues, known), completed),
        "transform": (lambda: model.transform(cues), lambda: cues @ U.T),
        "inverse_transform": (lambda: model.inverse_transform(Z), lambda: Z @ U),
        "cosines": (lambda: model.cosines(cues), lambda: cosines(cues @ U.T @ U, cues)),
        "leave_one_out_cosines": (lambda: model.leave_one_out_cosines(X), left_out),
        "weights_at": (lambda: model.weights_at(50), lambda: U.T * gains @ U),
    }[operation]
    return Race(ours, {"NumPy": peer}, close(1e-3), label(X))


for _operation in (
    "recall",
    "recall known",
    "transform",
    "inverse_transform",
    "cosines",
    "leave_one_out_cosines",
    "weights_at",
):
    survey(f"AutoAssociator.{_operation}")(functools.partial(memory_race, operation=_operation))

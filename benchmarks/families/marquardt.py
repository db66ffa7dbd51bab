"""Levenberg-Marquardt beside SciPy's least_squares, and smooth units beside NumPy and SciPy."""

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target


def friedman(s: Setting, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = s.rng.random((rows, 5))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:] @ [10, 5]
    return (X - 0.5) * 12**0.5, (y - y.mean()) / y.std()


def race(s: Setting, rows: int, units: int) -> Race:
    """A hundred steps each. SciPy gets the exact Jacobian, and MINPACK where the rows allow."""
    from scipy.optimize import least_squares

    X, y = friedman(s, rows + 1000)
    ones = np.c_[X, np.ones(len(X))]
    start = s.rng.normal(0, 0.3, 7 * units + 1)

    def hidden(w: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.tanh(x @ w[: 6 * units].reshape(6, units))

    def output(w: np.ndarray, x: np.ndarray) -> np.ndarray:
        return hidden(w, x) @ w[6 * units : -1] + w[-1]

    def jacobian(w: np.ndarray) -> np.ndarray:
        h = hidden(w, ones[:rows])
        first = ones[:rows, :, None] * ((1 - h * h) * w[6 * units : -1])[:, None]
        return np.c_[first.reshape(rows, -1), h, np.ones(rows)]

    def peer() -> np.ndarray:
        method = "lm" if rows >= len(start) else "trf"
        missed = lambda w: output(w, ones[:rows]) - y[:rows]  # noqa: E731
        return least_squares(missed, start, jacobian, method=method, max_nfev=100).x

    def agree(ours: wr.MLPRegressor, w: np.ndarray) -> bool:
        errors = (np.std(p - y[rows:]) for p in (ours.predict(X[rows:]), output(w, ones[rows:])))
        return bool(next(errors) <= 1.1 * next(errors))

    model = wr.MLPRegressor(units, activation="tanh", solver="lm", random_state=0)
    data = s.given(X[:rows]), s.given(y[:rows])
    return Race(lambda: model.fit(*data), {"SciPy": peer}, agree, f"{rows} rows, {units} units")


@target("Levenberg-Marquardt on Friedman's function", 4)
def friedman_1000(s: Setting) -> Race:
    return race(Setting(s.rng, dtype=np.float64), 1000, 20)


survey("MLPRegressor.fit, lm")(lambda s: race(s, s.pick(51, 400, 1500), s.pick(3, 11, 21)))


@survey("MLP.predict, gelu")
def gelu(s: Setting) -> Race:
    from scipy.special import ndtr

    X = s.given(s.rng.normal(size=(s.pick(5, 1000, 10_000), s.pick(3, 20, 60))))
    model = wr.MLP((s.pick(5, 50, 130),), activation="gelu", output="linear", random_state=0)
    model.partial_fit(X, X[:, 0], epochs=0)
    (first, second), (lower, upper) = model.weights_, model.biases_

    def plain() -> np.ndarray:
        sums = X @ first.T + lower
        return (sums * ndtr(sums)) @ second.T + upper

    return Race(lambda: model.predict(X), {"SciPy": plain}, close(1e-4), f"{X.shape}")

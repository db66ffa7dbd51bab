"""RBF networks beside SciPy's interpolator, scikit-learn and plain NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target


def surface(X: np.ndarray, outputs: int = 1) -> np.ndarray:
    """Smooth functions of order one on the unit cube."""
    directions = np.random.default_rng(0).normal(size=(X.shape[1], outputs))
    y = np.sin(4 * X @ directions / np.sqrt(X.shape[1])) + np.square(X - 0.5).mean(axis=1)[:, None]
    return y[:, 0] if outputs == 1 else y


def interpolator(X: np.ndarray, y: np.ndarray, sigma: float) -> Any:
    from scipy.interpolate import RBFInterpolator

    return RBFInterpolator(X, y, kernel="gaussian", epsilon=1 / (sigma * np.sqrt(2)), degree=-1)


def gaussians(X: np.ndarray, centers: np.ndarray, sigma: float) -> np.ndarray:
    """Equation 5.8 at its fastest in NumPy: one matrix product, then passes in place."""
    h = X @ (centers.T / sigma**2)
    h -= np.square(X).sum(axis=1)[:, None] / (2 * sigma**2)
    h -= np.square(centers).sum(axis=1) / (2 * sigma**2) + float(np.log(sigma * np.sqrt(2 * np.pi)))
    return np.exp(h, out=h)


def predicts_alike(X: np.ndarray, tolerance: float) -> Callable[[Any, Any], bool]:
    return lambda ours, theirs: close(tolerance)(ours.predict(X), theirs(X))


def no_worse(X: np.ndarray, y: np.ndarray) -> Callable[[Any, Any], bool]:
    """Our error on new points is at most a tenth above the peer's, or too small to matter."""

    def error(model: Any) -> float:
        return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))

    return lambda ours, theirs: error(ours) <= max(1.1 * error(theirs), 1e-3)


@target("prediction, 4000 centres in 3-D", 15)
def prediction(s: Setting) -> Race:
    X, new = s.rng.random((4000, 3)), s.rng.random((2000, 3))
    net, peer = wr.RBFNetwork(sigma=0.05).fit(X, surface(X)), interpolator(X, surface(X), 0.05)
    peers = {"scipy": lambda: peer(new)}
    return Race(lambda: net.predict(new), peers, close(1e-8), "float64", 4000 * 2000, "pair")


@target("fit, 4000 centres in 3-D", 3)
def fit(s: Setting) -> Race:
    X = s.rng.random((4000, 3))
    y, net = surface(X), wr.RBFNetwork(sigma=0.05)
    peers = {"scipy": lambda: interpolator(X, y, 0.05)}
    return Race(lambda: net.fit(X, y), peers, predicts_alike(X[:99] + 0.01, 1e-8), "float64")


def terrain(X: np.ndarray) -> np.ndarray:
    """Waves of all lengths down to a few hundredths of the unit square, as hills have."""
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(2, 60)) * 10 ** rng.uniform(0.3, 2.6, 60)
    heights = np.linalg.norm(waves, axis=0) ** -1.3
    return np.asarray(np.cos(X @ waves + rng.uniform(0, 7, 60)) @ heights)


@target("terrain, fit and predict 100,000 points", 4)
def large_terrain(s: Setting) -> Race:
    from scipy.interpolate import RBFInterpolator

    X, new = s.rng.random((2, 100_000, 2))
    y, truth = terrain(X), terrain(new)

    def agree(ours: Any, theirs: Any) -> bool:
        return bool(np.std(ours - truth) <= np.std(theirs - truth))

    peers = {"scipy, 30 neighbours": lambda: RBFInterpolator(X, y, neighbors=30)(new)}
    return Race(lambda: wr.RBFNetwork().fit(X, y).predict(new), peers, agree, "float64")


def friedman(X: np.ndarray) -> Any:
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def gaussian_process(inputs: int, noise: float = 0.1) -> Any:
    """scikit-learn's, with a scale for each input. It starts from scales of 1, and this `noise`."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    signal = kernels.ConstantKernel(1, (1e-2, 1e6)) * kernels.RBF(np.ones(inputs), (1e-2, 1e4))
    return GaussianProcessRegressor(
        signal + kernels.WhiteKernel(noise, (1e-10, 1)), normalize_y=True
    )


@target("surrogate, 300 points in 10-D", 10)
def surrogate(s: Setting) -> Race:
    X, new = s.rng.random((300, 10)), s.rng.random((1000, 10))
    y, net, process = friedman(X), wr.RBFNetwork(), gaussian_process(10, noise=1e-6)
    peers = {"sklearn Gaussian process": lambda: process.fit(X, y)}
    return Race(lambda: net.fit(X, y), peers, no_worse(new, friedman(new)), "float64")


@target("table, 600 noisy rows in 8-D", 10)
def table(s: Setting) -> Race:
    X, new = s.rng.random((2, 600, 8))
    y, net, process = friedman(X) + s.rng.normal(size=600), wr.RBFNetwork(), gaussian_process(8)
    peers = {"sklearn Gaussian process": lambda: process.fit(X, y)}
    return Race(lambda: net.fit(X, y), peers, no_worse(new, friedman(new)), "float64")


@survey("fit, given sigma")
def fit_given(s: Setting) -> Race:
    X = s.given(s.rng.random((s.pick(20, 300, 1800), 3)))
    y, sigma = surface(X), 0.6 * len(X) ** (-1 / 3)
    net, peers = wr.RBFNetwork(sigma=sigma), {"scipy": lambda: interpolator(X, y, sigma)}
    return Race(lambda: net.fit(X, y), peers, predicts_alike(X[:99] + 0.01, 1e-3), f"{X.shape}")


@survey("fit, thin plate")
def fit_thin_plate(s: Setting) -> Race:
    from scipy.interpolate import RBFInterpolator

    X = s.given(s.rng.random((s.pick(20, 300, 1800), 3)))
    y, net = surface(X), wr.RBFNetwork(kernel="thin_plate", ridge=0)
    peers = {"scipy": lambda: RBFInterpolator(X, y)}
    return Race(lambda: net.fit(X, y), peers, predicts_alike(X[:99] + 0.01, 1e-3), f"{X.shape}")


def noisy(s: Setting, rows: int) -> tuple[np.ndarray, np.ndarray, Callable[[Any, Any], bool]]:
    X, new = s.given(s.rng.random((rows, 3))), s.rng.random((500, 3))
    y = s.given(surface(X) + s.rng.normal(scale=0.05, size=rows))
    return X, y, no_worse(new, surface(new))


@survey("fit, defaults")
def fit_defaults(s: Setting) -> Race:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    X, y, agree = noisy(s, s.pick(30, 150, 400))
    net = wr.RBFNetwork()
    process = GaussianProcessRegressor(
        kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
    )
    peers = {"sklearn Gaussian process": lambda: process.fit(X, y)}
    return Race(lambda: net.fit(X, y), peers, agree, f"{X.shape}")


@survey("fit, k-means centres")
def fit_k_means(s: Setting) -> Race:
    from sklearn.cluster import KMeans

    X, y, agree = noisy(s, s.pick(200, 3000, 20000))
    count = s.pick(8, 50, 150)
    sigma = count ** (-1 / 3)
    net = wr.RBFNetwork(centers=count, sigma=sigma, random_state=0)

    class Peer:
        def __init__(self) -> None:
            self.centers = KMeans(count, n_init=1, random_state=0).fit(X).cluster_centers_
            self.weights = np.linalg.lstsq(gaussians(X, self.centers, sigma), y, rcond=None)[0]

        def predict(self, new: np.ndarray) -> Any:
            return gaussians(new, self.centers, sigma) @ self.weights

    return Race(lambda: net.fit(X, y), {"KMeans and lstsq": Peer}, agree, f"{X.shape} x {count}")


@survey("fit, greedy centres")
def fit_greedy(s: Setting) -> Race:
    from sklearn.linear_model import orthogonal_mp

    X, y, _ = noisy(s, s.pick(60, 400, 1500))
    count, sigma = s.pick(8, 30, 80), 0.25
    net = wr.RBFNetwork(centers="greedy", sigma=sigma, max_centers=count)

    def pursuit() -> float:
        h = gaussians(X, X, sigma)
        h /= np.linalg.norm(h, axis=0)
        return float(np.sqrt(np.mean((h @ orthogonal_mp(h, y, n_nonzero_coefs=count) - y) ** 2)))

    def agree(ours: Any, theirs: float) -> bool:
        return bool(ours.report_.residual <= 1.1 * theirs)

    return Race(lambda: net.fit(X, y), {"matching pursuit": pursuit}, agree, f"{X.shape} x {count}")


@survey("classifier fit, defaults")
def fit_classifier(s: Setting) -> Race:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    X, new = s.given(s.rng.random((s.pick(60, 200, 500), 8))), s.rng.random((1000, 8))
    y, truth = surface(X, 3).argmax(axis=1), surface(new, 3).argmax(axis=1)
    model = wr.RBFClassifier()
    search = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.1, 1, 10]}, cv=3)

    def agree(ours: Any, theirs: Any) -> bool:
        return bool(ours.score(new, truth) >= theirs.score(new, truth) - 0.03)

    peers = {"SVC grid search": lambda: search.fit(X, y)}
    return Race(lambda: model.fit(X, y), peers, agree, f"{X.shape}")


class Fitted:
    """A network of random weights, and patterns for it."""

    def __init__(self, s: Setting, rows: int, inputs: int, units: int, outputs: int) -> None:
        self.sigma = 0.2 * float(np.sqrt(inputs))
        self.centers = s.rng.random((units, inputs)).astype(s.dtype)
        self.weights = s.rng.normal(size=(outputs, units)).astype(s.dtype)
        self.net = wr.RBFNetwork.from_weights(self.weights, self.centers, sigma=self.sigma)
        self.X = s.given(s.rng.random((rows, inputs)))
        self.shape = f"{rows} rows, {inputs}-{units}-{outputs}"

    def hidden(self) -> np.ndarray:
        return gaussians(self.X, self.centers, self.sigma)

    def predict(self) -> Any:
        return self.hidden() @ self.weights.T

    def jacobian(self) -> Any:
        h, (rows, inputs) = self.hidden(), self.X.shape
        moments = (self.weights[:, None] * self.centers.T).reshape(-1, len(self.centers))
        pulls = (h @ moments.T).reshape(rows, -1, inputs)
        return (pulls - (h @ self.weights.T)[:, :, None] * self.X[:, None]) / self.sigma**2

    def race(self, method: Callable[[np.ndarray], Any], peer: Callable[[], Any]) -> Race:
        return Race(lambda: method(self.X), {"numpy": peer}, close(1e-3), self.shape)


def narrow(s: Setting, rows: int | None = None) -> Fitted:
    return Fitted(s, rows or s.pick(5, 300, 4000), 3, s.pick(10, 200, 2000), 1)


def wide(s: Setting) -> Fitted:
    return Fitted(
        s, s.pick(5, 100, 600), s.pick(9, 40, 200), s.pick(10, 200, 800), s.pick(3, 9, 30)
    )


@survey("partial_fit")
def partial_fit(s: Setting) -> Race:
    import numba

    @numba.njit(fastmath=True)  # type: ignore[untyped-decorator]
    def widrow_hoff(w: Any, hidden: Any, y: Any, rate: float) -> None:
        for t in range(len(y)):
            step = w.dtype.type(rate * (y[t] - w @ hidden[t]))
            for k in range(len(w)):
                w[k] += step * hidden[t, k]

    f = narrow(s)
    y, rate = s.given(surface(f.X)), 0.1 / len(f.centers)
    options = {"sigma": f.sigma, "learning_rate": rate, "shuffle": False}
    zeros = np.zeros_like(f.weights)

    def fresh() -> wr.RBFNetwork:
        return wr.RBFNetwork.from_weights(zeros, f.centers, **options)

    def plain() -> Any:
        w = zeros[0].copy()
        widrow_hoff(w, f.hidden(), y, rate)
        return w

    def agree(_: Any, theirs: Any) -> bool:
        return close(1e-3)(fresh().partial_fit(f.X, y).weights_, theirs)

    net = fresh()
    return Race(lambda: net.partial_fit(f.X, y), {"numba": plain}, agree, f.shape)


def register(name: str, make: Callable[[Setting], Fitted]) -> None:
    @survey(f"predict, {name}")
    def predict(s: Setting) -> Race:
        f = make(s)
        return f.race(f.net.predict, f.predict)

    @survey(f"hidden_activations, {name}")
    def hidden_activations(s: Setting) -> Race:
        f = make(s)
        return f.race(f.net.hidden_activations, f.hidden)

    @survey(f"jacobian, {name}")
    def jacobian(s: Setting) -> Race:
        f = make(s)
        return f.race(f.net.jacobian, f.jacobian)


register("few inputs", narrow)
register("many inputs", wide)
register("one row", lambda s: narrow(s, 1))
register("few centres", lambda s: Fitted(s, s.pick(50, 3000, 200_000), 2, 7, 1))


@survey("predict with error bars")
def error_bars(s: Setting) -> Race:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    X, new = (
        s.given(s.rng.random((s.pick(*rows), 3))) for rows in ((21, 300, 2000), (5, 500, 3000))
    )
    y = s.given(surface(X) + s.rng.normal(0, 0.1, len(X)))
    net = wr.RBFNetwork(kernel="gaussian").fit(X, y)
    kernel = kernels.RBF(net.sigma_ * net.length_scale_) + kernels.WhiteKernel(0.01)
    peer = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(X, y)
    return Race(
        lambda: net.predict(new, return_std=True),
        {"scikit-learn": lambda: peer.predict(new, return_std=True)},
        lambda ours, theirs: (
            np.std(ours[0] - surface(new)) <= 1.1 * np.std(theirs[0] - surface(new))
        ),
        f"{len(new)} rows, {len(X)} centres",
    )


@survey("predict, thin plate")
def predict_thin_plate(s: Setting) -> Race:
    from scipy.interpolate import RBFInterpolator

    X = s.given(s.rng.random((s.pick(20, 200, 1500), 3)))
    new = s.given(s.rng.random((s.pick(5, 300, 4000), 3)))
    net = wr.RBFNetwork(kernel="thin_plate", ridge=0).fit(X, surface(X))
    peer = RBFInterpolator(X, surface(X))
    shape = f"{len(new)} rows, 3-{len(X)}-1"
    return Race(lambda: net.predict(new), {"scipy": lambda: peer(new)}, close(1e-3), shape)


@survey("classifier predict")
def classify(s: Setting) -> Race:
    X = s.given(s.rng.random((s.pick(20, 200, 1000), 11)))
    new = s.given(s.rng.random((s.pick(5, 300, 4000), 11)))
    model = wr.RBFClassifier(sigma=0.5, ridge=0.1).fit(X, surface(X, 3).argmax(axis=1))
    classes, weights, bias = model.classes_, model.weights_, model.tail_[:, 0]

    def plain() -> Any:
        scores = gaussians(new, X, 0.5) @ weights.T + bias
        return classes[scores.argmax(axis=1) if len(bias) > 1 else 1 * (scores[:, 0] > 0)]

    def agree(ours: Any, theirs: Any) -> bool:
        return bool(np.mean(ours == theirs) > 0.99)

    return Race(lambda: model.predict(new), {"numpy": plain}, agree, f"{new.shape} x {len(X)}")

"""Perceptron and PerceptronClassifier, beside scikit-learn and NumPy."""

import numpy as np
import widrow as wr

from ..race import Race, Setting, close, survey, target

EPOCHS = 5


def problem(s: Setting, rows: int, inputs: int, classes: int):
    """Overlapping classes, so that mistakes never cease."""
    labels = s.rng.permutation(rows) % classes
    centres = s.rng.normal(size=(classes, inputs)) * 2.5 / np.sqrt(inputs)
    X = s.given(centres[labels] + s.rng.normal(size=(rows, inputs)))
    return X, labels, s.given(np.eye(classes)[labels])


def drawn(s: Setting):
    return problem(s, s.pick(31, 1000, 5000), s.pick(5, 60, 400), s.pick(3, 5, 10))


def label(X, Y) -> str:
    return f"{len(X)}x{X.shape[1]}-{Y.shape[1]}"


def as_accurate(X, labels):
    def accuracy(model):
        return np.mean(model.decision_function(X).argmax(1) == labels)

    return lambda ours, theirs: accuracy(ours) >= accuracy(theirs) - 0.04 - len(X) ** -0.5


def fit_race(s: Setting, X, labels, Y, epochs: int, variant="plain") -> Race:
    from sklearn.linear_model import SGDClassifier

    options = {"max_epochs": epochs, "tol": None, "random_state": 0, "variant": variant}
    peer = SGDClassifier(  # this is what scikit-learn's Perceptron runs
        loss="perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=0.1,
        max_iter=epochs,
        tol=None,
        average=variant == "averaged",
        n_jobs=s.threads,
        random_state=0,
    )
    return Race(
        ours=lambda: wr.Perceptron(**options).fit(X, Y),
        peers={"scikit-learn": lambda: peer.fit(X, labels)},
        agree=as_accurate(X, labels),
        shape=label(X, Y),
        count=len(X) * epochs,
        unit="pattern",
    )


@target("Perceptron 784-10", 45)
def images(s: Setting) -> Race:
    return fit_race(s, *problem(s, 10000, 784, 10), epochs=3)


for _variant in ("plain", "averaged", "pocket"):
    survey(f"Perceptron.fit {_variant}")(lambda s, v=_variant: fit_race(s, *drawn(s), EPOCHS, v))


@survey("Perceptron.fit defaults")
def fit_defaults(s: Setting) -> Race:
    from sklearn.linear_model import Perceptron

    X, _, Y = drawn(s)
    sums = X @ s.rng.normal(size=X.shape[1])
    clear = abs(sums) > 0.3 * sums.std()
    X, y = s.given(X[clear]), (sums[clear] > 0) * 1
    epochs = wr.Perceptron(random_state=0).fit(X, y).report_.epochs
    return Race(
        ours=lambda: wr.Perceptron(random_state=0).fit(X, y),
        peers={"scikit-learn": lambda: Perceptron(max_iter=epochs, tol=None).fit(X, y)},
        agree=lambda ours, theirs: np.mean(ours.predict(X) == y) >= theirs.score(X, y),
        shape=label(X, Y[:, :1]),
    )


@survey("PerceptronClassifier.fit defaults")
def classifier_fit(s: Setting) -> Race:
    from sklearn.linear_model import Perceptron
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, labels, Y = drawn(s)
    peer = make_pipeline(StandardScaler(), Perceptron(n_jobs=s.threads))
    return Race(
        ours=lambda: wr.PerceptronClassifier(random_state=0).fit(X, labels),
        peers={"scikit-learn": lambda: peer.fit(X, labels)},
        agree=as_accurate(X, labels),
        shape=label(X, Y),
    )


def partial_fit_race(s: Setting, classifier: bool) -> Race:
    from sklearn.linear_model import Perceptron

    X, labels, Y = drawn(s)
    y = labels if classifier else Y
    model = (wr.PerceptronClassifier if classifier else wr.Perceptron)().partial_fit(X, y)
    peer = Perceptron(n_jobs=s.threads).partial_fit(X, labels, classes=np.unique(labels))
    return Race(
        ours=lambda: model.partial_fit(X, y),
        peers={"scikit-learn": lambda: peer.partial_fit(X, labels)},
        agree=as_accurate(X, labels),
        shape=label(X, Y),
    )


def use_race(s: Setting, classifier: bool, operation: str) -> Race:
    X, labels, Y = drawn(s)
    kind, y = (wr.PerceptronClassifier, labels) if classifier else (wr.Perceptron, Y)
    model = kind(random_state=0).partial_fit(X, y)
    W, bias = model.weights_.T, model.bias_

    def peer():
        sums = X @ W + bias
        if operation == "decision_function":
            return sums
        return sums.argmax(1) if classifier else (sums > 0).astype(sums.dtype)

    method = getattr(model, operation)
    return Race(
        ours=lambda: method(X),
        peers={"NumPy": peer},
        agree=close(1e-4) if operation != "predict" else lambda a, b: np.mean(a == b) > 0.999,
        shape=label(X, Y),
    )


for _name, _classifier in (("Perceptron", False), ("PerceptronClassifier", True)):
    survey(f"{_name}.partial_fit")(lambda s, c=_classifier: partial_fit_race(s, c))
    for _operation in ("predict", "decision_function"):
        survey(f"{_name}.{_operation}")(lambda s, c=_classifier, o=_operation: use_race(s, c, o))

"""Every model and every operation, on data that any dtype holds exactly.

The tests in contracts/ run over these lists, so a new model or method is held to all of them
once it is entered here.
"""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
import widrow as wr

ROWS, UNITS = 6, 8
X = np.array(
    [
        [1, 1, 1, 1, 0, 0, 0, 0],
        [1, 1, 0, 0, 1, 1, 0, 0],
        [1, 0, 1, 0, 1, 0, 1, 0],
        [0, 1, 1, 0, 0, 1, 1, 0],
        [0, 0, 1, 1, 1, 1, 0, 1],
        [0, 1, 0, 1, 1, 0, 1, 1],
    ],
    float,
)
Y = X[:, [0, 2, 4]]
LABELS = X[:, 0].copy()
WEIGHTS = np.array([1.0, 1, 1, 0, 1, 1])
KNOWN = np.tile(np.arange(UNITS) < 6, (ROWS, 1)).astype(float)
COUPLINGS = np.triu(X.T @ X > 1, 1).astype(float)
SYMMETRIC = COUPLINGS + COUPLINGS.T

# A few epochs on these data reach no goal, and the memories are overfull.
quiet = pytest.mark.filterwarnings("ignore::widrow.ConvergenceWarning")


@dataclass(frozen=True)
class Entry:
    """A kind of model, with the options that choose one of its learning rules."""

    cls: type
    options: dict = field(default_factory=dict)
    # Whether it learns by epochs, and so has a rate, a callback and a fit without end.
    epochs: bool = False
    # The class of a Population's members.
    network: type = wr.MLP

    def __str__(self):
        return "-".join([self.cls.__name__, *(str(value) for value in self.options.values())])

    def takes(self, option):
        cls = self.network if self.cls is wr.Population else self.cls
        return option in cls().get_params()

    def make(self, **options):
        usual = {"random_state": 1, "max_epochs": 3, "hidden": (3,), "n_hidden": 3}
        options = {k: v for k, v in usual.items() if self.takes(k)} | self.options | options
        if self.cls is not wr.Population:
            return self.cls(**options)
        own = {name: options.pop(name) for name in ("callback", "n_threads") if name in options}
        return wr.Population(self.network(**options), 3, **own)

    @property
    def classifier(self):
        return self.cls.__name__.endswith("Classifier") or self.network is wr.MLPClassifier

    @property
    def supervised(self):
        return hasattr(self.cls, "predict")

    @property
    def data(self):
        if not self.supervised:
            return {"X": X}
        return {"X": X, "y": LABELS if self.classifier else Y}

    def fitted(self, dtype=float, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", wr.ConvergenceWarning)
            return self.make(**options).fit(**self.data | {"X": X.astype(dtype)})

    def answer(self, model, rows=X):
        """What the model is mainly for."""
        uses = ("predict", "transform", "log_likelihood", "energy")
        name = next(name for name in uses if hasattr(model, name))
        return getattr(model, name)(rows)


def _rules(cls, option, solved, by_epochs):
    return [Entry(cls, {option: rule}, rule in by_epochs) for rule in (*solved, *by_epochs)]


ENTRIES = [
    Entry(wr.Perceptron, epochs=True),
    Entry(wr.PerceptronClassifier, epochs=True),
    *_rules(wr.LinearAssociator, "rule", ["pinv", "hebb"], ["widrow_hoff", "batch"]),
    *_rules(wr.AutoAssociator, "rule", ["pinv", "hebb"], ["widrow_hoff", "batch"]),
    *_rules(wr.Hopfield, "rule", ["hebb", "centered", "pinv", "storkey"], ["perceptron"]),
    Entry(wr.BrainStateInABox),
    Entry(wr.ModernHopfield),
    *_rules(wr.BoltzmannMachine, "statistics", [], ["exact", "sampled"]),
    Entry(wr.RBM, epochs=True),
    *_rules(wr.MLP, "solver", [], ["sgd", "adam", "rprop", "lbfgs", "evolve", "lm"]),
    Entry(wr.MLPRegressor, epochs=True),
    Entry(wr.MLPClassifier, epochs=True),
    Entry(wr.Population, epochs=True),
    *_rules(wr.RBFNetwork, "solver", ["solve"], ["widrow_hoff"]),
    Entry(wr.RBFClassifier),
]
# The first entry of each class.
KINDS = list({entry.cls: entry for entry in reversed(ENTRIES)}.values())[::-1]


@dataclass(frozen=True)
class Call:
    """A method of a fitted model, and good arrays for it."""

    entry: Entry
    method: str
    arrays: dict
    run: Callable

    def __str__(self):
        return f"{self.entry}.{self.method}"

    def __call__(self, model, **replaced):
        return self.run(model, **self.arrays | replaced)

    @property
    def trains(self):
        return self.method in ("fit", "partial_fit", "fit_transform")

    @property
    def reads(self):
        """Whether it only uses the model, and makes none."""
        return not self.trains and not self.method.startswith("from_")


def _operations(entry):
    """Method: (its arrays, and its other arguments or a function that makes the call)."""
    cls, data = entry.cls, entry.data
    weighted = data | {"sample_weight": WEIGHTS} if entry.supervised else data
    states = np.hstack([X, Y])  # a Boltzmann machine's visible and hidden units
    plain = "predict predict_proba decision_function hidden_activations jacobian transform"
    plain += " fit_transform leave_one_out_cosines free_energy pseudo_likelihood score_samples"
    plain += " log_likelihood predict_log_proba"
    table = {name: ({"X": X}, {}) for name in plain.split()}
    table |= {name: ({"states": X}, {}) for name in ("energy", "overlaps", "diagnose")}
    table |= {name: (weighted, {}) for name in ("fit", "partial_fit", "score")}
    table |= {
        "cosines": (data, {}),
        "leave_one_out_residuals": ({}, {}),
        "log_partition": ({}, {}),
        "weights_at": ({}, {"t": 2}),
        "recall": ({"cues": X, "known": np.ones_like(X)}, {}),
        "scan_basins": ({"noise": LABELS}, {"n_cues": 3}),
        "scan_capacity": ({"loads": np.ones(4)}, {"n_units": 8, "n_networks": 2}),
        "solve": ({"initial_states": states}, {"max_rounds": 3}),
        "anneal": ({"initial_states": states}, {"n_sweeps": 3}),
        "sample": ({"initial_states": states}, {"n_samples": 2, "burn_in": 2}),
        "temper": ({"initial_states": states}, {"n_samples": 2, "temperatures": [1, 2]}),
        "temperatures": ({}, {"n_sweeps": 3}),
        "complete": ({"X": X, "known": KNOWN}, {"n_sweeps": 3}),
        "from_weights": ({"weights": X}, {}),
        "from_ising": ({"h": X[0], "J": COUPLINGS}, {}),
        "from_qubo": ({"Q": COUPLINGS}, {}),
        "loss_and_gradient": (
            weighted,
            lambda model, **arrays: model.loss_and_gradient(model.parameters_, **arrays),
        ),
    }
    if cls in (wr.MLP, wr.MLPRegressor):
        table["fit"] = (
            weighted | {"X_val": X, "y_val": Y},
            lambda model, X_val, y_val, **arrays: model.fit(**arrays, validation=(X_val, y_val)),
        )
        table["from_weights"] = ({"weights": X}, lambda model, weights: cls.from_weights([weights]))
    elif cls is wr.Population:
        table["fit"] = (weighted | {"probes": X}, {})
    elif cls is wr.AutoAssociator:
        table["recall"] = ({"X": X, "known": KNOWN}, {})
        table["inverse_transform"] = ({"Z": X[:, :ROWS]}, {})
    elif cls is wr.RBM:
        table["sample"] = ({"initial_states": X}, {"n_steps": 3})
        table["inverse_transform"] = ({"X": Y}, {})
    elif cls is wr.RBFNetwork:
        table["from_weights"] = ({"weights": Y.T.copy(), "centers": X}, {"sigma": 1})
    elif cls in (wr.Hopfield, wr.BoltzmannMachine):
        table["from_weights"] = ({"weights": SYMMETRIC, "thresholds": X[0]}, {})
    if cls is wr.BoltzmannMachine:
        table["energy"] = ({"states": states}, {})
    return {name: row for name, row in table.items() if hasattr(cls, name)}


def _calls(entry):
    for method, (arrays, how) in _operations(entry).items():

        def run(model, method=method, how=how, **arrays):
            return getattr(model, method)(**arrays, **how)

        votes = entry.cls is wr.Population and method == "predict_proba"
        able = dataclasses.replace(entry, network=wr.MLPClassifier) if votes else entry
        call = Call(able, method, arrays, how if callable(how) else run)
        # The rules of one kind differ in how they learn, and share the rest.
        if method == "weights_at":
            if entry.options == {"rule": "batch"}:
                yield call
        elif call.trains or entry in KINDS:
            yield call


CALLS = [call for entry in ENTRIES for call in _calls(entry)]


def over(name, values):
    return pytest.mark.parametrize(name, list(values), ids=str)


def snapshot(result):
    """A model's file, or the numbers of any result, in a form that == compares."""
    if isinstance(result, wr.Model):
        return result._model.to_bytes()
    if dataclasses.is_dataclass(result):
        return snapshot(list(vars(result).values()))
    if isinstance(result, list | tuple):
        return [snapshot(part) for part in result]
    return np.asarray(result).tolist()


def learned(model):
    """The fitted attributes that are arrays of real numbers, by name."""
    if isinstance(model, wr.Population):
        return {f"member {k}": member.parameters_ for k, member in enumerate(model)}
    names = [name for name in dir(type(model)) if name.endswith("_") and name[0] != "_"]
    names = set(names) - {"classes_"}  # which have the type that the labels came in
    found = {name: getattr(model, name, None) for name in names}
    return {k: v for k, v in found.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"}

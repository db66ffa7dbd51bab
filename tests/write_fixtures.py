"""Writes the model files that tests/fixtures lacks: `python tests/write_fixtures.py`.

They stand for the files that users already hold, so none is ever written again.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import widrow as wr

FOLDER = Path(__file__).parent / "fixtures"

X = (np.arange(60).reshape(12, 5) ** 2 % 17 - 8) / 8
Y = np.abs(X[:, :2])
BITS = (X > 0) * 1.0
LABELS = np.array(["ash", "elm", "oak"] * 4)
COUPLINGS = np.triu(X[:5], 1)
CODED = np.where(np.arange(60).reshape(12, 5) == 7, 1e6, X)
FEW = {"max_epochs": 2, "tol": None}


def models():
    """Each fixture's name, its unfitted model, and the data to fit it on."""
    yield from first_models()
    yield from ((f"{name}_v3", model, data) for name, model, data in first_models())
    yield from version_3_models()


def version_3_models():
    yield "mlp_lm", wr.MLP(hidden=(3,), activation="gelu", solver="lm", **FEW), (X, Y)
    yield "mlp_regressor_chosen", wr.MLPRegressor(hidden=(3,), max_epochs=15), (X, Y[:, 0])
    yield "mlp_multilabel", wr.MLPClassifier(hidden=(3,), **FEW), (X, BITS[:, :3])
    balanced = wr.PerceptronClassifier(class_weight="balanced", **FEW)
    yield "perceptron_balanced", balanced, (X[:11], LABELS[:11])
    yield "associator_scaled", wr.LinearAssociator(rule="widrow_hoff", scale=True, **FEW), (X, Y)
    yield "rbf_matern", wr.RBFNetwork(kernel="matern52"), (X[:, :2], Y)
    line = np.c_[:4100].astype("f4")
    yield "rbf_patches", wr.RBFNetwork(), (line, (line[:, 0] % 64 - 32) ** 2)
    yield "rbf_row_by_row", wr.RBFNetwork(), (line[:71], np.sqrt(line[:71, 0]))
    shapes = wr.Population(wr.MLP(**FEW), vary={"hidden": [(2,), (3, 2)]})
    yield "population_of_shapes", shapes, (X, Y)
    voters = wr.Population(wr.MLPClassifier(hidden=(3,), class_weight="balanced", **FEW), size=2)
    yield "population_of_classifiers", voters, (X[:11], LABELS[:11])
    yield "mlp_masked", wr.MLP(hidden=(3,), removed=[BITS[:3] > 0, None], **FEW), (X, Y)
    rat = wr.LinearAssociator("widrow_hoff", salience=[1, 0.5, 2, 1, 0], record_every=5000, **FEW)
    yield "associator_recorded", rat, (X, Y)
    for statistics in ("exact", "sampled"):
        machine = wr.BoltzmannMachine(statistics=statistics, n_chains=1, n_sweeps=1, **FEW)
        yield f"inverse_ising_{statistics}", machine, (BITS,)
    yield "rbm_centred", wr.RBM(n_hidden=3, batch_size=4, **FEW), (BITS,)


def first_models():
    yield "perceptron", wr.Perceptron(scale=True, **FEW), (X, BITS[:, :2])
    yield "perceptron_classifier", wr.PerceptronClassifier(**FEW), (X, LABELS)
    for rule in ("pinv", "hebb", "widrow_hoff", "batch"):
        yield f"associator_{rule}", wr.LinearAssociator(rule=rule, **FEW), (X, Y)
        yield f"auto_associator_{rule}", wr.AutoAssociator(rule=rule, **FEW), (X[:3],)
    for solver in ("sgd", "adam", "rprop", "lbfgs", "evolve"):
        yield f"mlp_{solver}", wr.MLP(hidden=(3,), solver=solver, **FEW), (X, Y)
    narrow = X.astype("f4")
    yield "mlp_float32", wr.MLP(hidden=(3, 2), momentum=0.5, **FEW), (narrow, Y)
    held_out = wr.MLPRegressor(hidden=(3,), validation_fraction=0.25, **FEW)
    yield "mlp_regressor", held_out, (X, Y[:, 0])
    yield "mlp_classifier", wr.MLPClassifier(hidden=(3,), **FEW), (X, LABELS)
    yield "rbf", wr.RBFNetwork(), (X, Y)
    yield "rbf_thin_plate", wr.RBFNetwork(kernel="thin_plate"), (narrow[:, :2], Y[:, 0])
    yield "rbf_classifier", wr.RBFClassifier(centers=4), (X, LABELS)
    yield "population", wr.Population(wr.MLP(hidden=(2,), **FEW), size=2), (X, Y)
    for rule in ("hebb", "pinv", "storkey", "perceptron"):
        yield f"hopfield_{rule}", wr.Hopfield(rule=rule), (BITS.T[:2],)
    yield "hopfield_given", wr.Hopfield.from_weights(COUPLINGS + COUPLINGS.T, random_state=1), ()
    yield "brain_state_in_a_box", wr.BrainStateInABox(), (BITS.T[:2],)
    yield "modern_hopfield", wr.ModernHopfield(), (X,)
    yield "ising", wr.BoltzmannMachine.from_ising(X[5], COUPLINGS, random_state=1), ()
    for statistics in ("exact", "sampled"):
        machine = wr.BoltzmannMachine(n_hidden=1, statistics=statistics, n_chains=4, **FEW)
        yield f"boltzmann_{statistics}", machine, (BITS,)
    yield "rbm", wr.RBM(n_hidden=3, batch_size=4, **FEW), (BITS,)
    yield "perceptron_classifier_limits", wr.PerceptronClassifier(**FEW), (CODED, LABELS)
    yield "mlp_regressor_limits", wr.MLPRegressor(hidden=(3,), **FEW), (CODED, Y[:, 0])


def header_of(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def fixture(name):
    """Its file, in the folder of its format version; None if there is none yet."""
    return next(FOLDER.glob(f"*/{name}.safetensors"), None)


def learns_on(model):
    return hasattr(model, "partial_fit") and model.report_.stop != "solved"


def newer(model, name):
    """Whether this array became public after the first fixtures, whose checksums lack it."""
    if isinstance(model, wr.Population):
        return name == "parameters"
    if model._kind.startswith("RBF"):
        return name == "kernel"
    if isinstance(model, wr.Perceptron) and name == "coding":
        return True
    return name == "x_tail" if model._kind.startswith("MLP") else name.startswith("x_")


def in_recorded_order(names):
    """A network's weights and biases go layer by layer, after its parameters."""
    layered = sorted((name for name in names if "." in name), key=lambda name: name.split(".")[1])
    others = [name for name in names if "." not in name]
    return others[:1] + layered + others[1:]


def behaviour(model, data):
    """Checksums of what a loaded model holds and gives, before and after more training."""

    def state():
        core = model._fitted()
        names = in_recorded_order(core.array_names())
        arrays = [core.array(name) for name in names if not newer(model, name)]
        if hasattr(model, "predict"):
            arrays.append(model.predict(data[0]))
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    found = [state()]
    if learns_on(model) and not isinstance(model, wr.AutoAssociator):  # it goes through LAPACK
        model.partial_fit(*data)
        found.append(state())
    return found


def trained(name, model, data):
    if not name.endswith("row_by_row"):
        return model.fit(*data) if data else model
    for x, y in zip(*data, strict=True):
        model.partial_fit(x[None], y[None])
    return model


def main():
    for name, model, data in models():
        if fixture(name):
            continue
        if data and "random_state" in model.get_params(deep=False):
            model.set_params(random_state=1994)
        saved = trained(name, model, data)._fitted().to_bytes()
        folder = FOLDER / header_of(saved)["__metadata__"]["format_version"]
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.safetensors").write_bytes(saved)
        record = folder / "expected.json"
        expected = json.loads(record.read_text()) if record.exists() else {}
        expected[name] = behaviour(wr.load(fixture(name)), data)
        lines = (f" {json.dumps(name)}: {found}" for name, found in expected.items())
        record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

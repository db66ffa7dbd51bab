"""Defines the seeded conformance cases, and records what the installed widrow gives for them.

`python conformance/record.py` rewrites every file of cases/ but papers.json. A recorded value that
changes is a break of the promise of the same bits, so read the difference before committing it.

The sizes are odd, and wide enough to reach both the main loop and the tail of a 512-bit kernel.
"""

import json
from pathlib import Path

import numpy as np
from widrow import _conformance

ROWS, INPUTS, OUTPUTS = 45, 37, 3
# For results that pass through LAPACK, as a share of an array's largest value.
TOLERANCES = {"float32": 1e-3, "float64": 1e-8}


def drawn(name, shape, levels, low, step, seed=1, dtype=None, **more):
    draw = {"seed": seed + len(name), "levels": levels, "low": low, "step": step, **more}
    return {"name": name, "shape": list(shape), "draw": draw} | ({"dtype": dtype} if dtype else {})


def real(name, *shape, **more):
    return drawn(name, shape, 2**16, -1, 2**-15, **more)


def unit(name, *shape, **more):
    return drawn(name, shape, 2**16, 0, 2**-16, **more)


def binary(name, *shape, **more):
    return drawn(name, shape, 2, 0, 1, **more)


def bipolar(name, *shape, **more):
    return drawn(name, shape, 2, -1, 2, **more)


def labels(name, rows, *_):
    return drawn(name, [rows], 3, 4, 3, dtype="int32")


def call(name, *arrays, **arguments):
    parts = {"call": name, "arrays": list(arrays), "arguments": arguments}
    return {key: part for key, part in parts.items() if part}


def read(*names):
    return {"call": "arrays", "expect": dict.fromkeys(names)}


def case(name, model, options, *calls, **marks):
    if model not in ("BrainStateInABox", "ModernHopfield"):  # these draw nothing
        options = {**options, "random_state": 1994}
    return {"name": name, "model": model, "options": options, **marks, "calls": calls}


def training(*data, epochs=2):
    """In two calls, so that a runner that saves between them resumes a run."""
    return *[call("partial_fit", *data, epochs=epochs)] * 2, call("report")


def supervised(name, model, options, targets, *uses, solve=False, size=(ROWS, INPUTS), **marks):
    data = real("X", *size), targets("y", size[0], OUTPUTS)
    fresh = real("X", size[0] if "large" in marks else 19, size[1], seed=7)
    learn = [call("fit", *data)] if solve else training(*data)
    uses = [call(use, fresh) if isinstance(use, str) else use for use in ("predict", *uses)]
    return case(name, model, options, *learn, *uses, **marks)


def perceptrons():
    uses = "decision_function", read("weights", "bias")
    decaying = {"learning_rate": {"schedule": "inverse", "initial": 0.3}, "scale": True}
    yield supervised("perceptron", "Perceptron", {}, binary, *uses)
    yield supervised("perceptron, decaying", "Perceptron", decaying, binary, *uses)
    for variant in ("averaged", "pocket"):
        options = {"variant": variant, "margin": 0.5}
        yield supervised(f"perceptron, {variant}", "Perceptron", options, binary, *uses)
    yield supervised("perceptron classifier", "PerceptronClassifier", {}, labels, uses[0])


def multilayer():
    uses = "jacobian", read("parameters")
    wide = {"hidden": [83], "learning_rate": 0.05}
    for name, options in {
        "online": wide,
        "tiny": {"hidden": [3]},
        "deep": {"hidden": [21, 9], "activation": ["tanh", "scaled_tanh"], "momentum": 0.5},
        "batches": wide | {"batch_size": 8, "activation": "relu", "weight_decay": 0.01},
        "adam": {"hidden": [83], "solver": "adam", "batch_size": 16, "loss": "cross_entropy"},
        "rprop": {"hidden": [83], "solver": "rprop"},
        "lbfgs": {"hidden": [83], "solver": "lbfgs"},
        "lm": {"hidden": [5], "solver": "lm", "weight_decay": "auto"},
        "smooth": wide | {"hidden": [21, 9], "activation": ["gelu", "silu"], "output": "softplus"},
        "evolve": {"hidden": [19], "solver": "evolve", "n_mutants": 5},
    }.items():
        yield supervised(f"mlp, {name}", "MLP", options, unit, *uses)
    for name, period in (("few", 41), ("many", 3)):
        lesion = [[int((i + 5 * j) % period == 0) for i in range(INPUTS)] for j in range(9)]
        masked = {"hidden": [9], "removed": [lesion, None]}
        yield supervised(f"mlp, {name} removed", "MLP", masked, unit, read("parameters"))
    yield supervised("mlp regressor", "MLPRegressor", {"hidden": [70]}, real, "jacobian")
    yield supervised("mlp classifier", "MLPClassifier", {"hidden": [70]}, labels, "predict_proba")
    yield supervised("mlp regressor, chosen", "MLPRegressor", {"max_epochs": 15}, real, solve=True)
    balanced = {"hidden": [9], "class_weight": "balanced"}
    yield supervised("mlp classifier, balanced", "MLPClassifier", balanced, labels, "predict_proba")
    whole = {"hidden": [83], "batch_size": None}
    yield supervised("mlp, threads", "MLP", whole, unit, size=(700, 70), large=True)


def radial():
    solved = {"solve": True, "lapack": True}
    size = (85, 5)
    for name, options in {
        "interpolation": {"centers": "inputs", "sigma": 0.4},
        "k-means": {"centers": 19, "sigma": 0.7, "ridge": 0.01},
        "greedy": {"centers": "greedy", "max_centers": 11, "sigma": 0.7},
    }.items():
        yield supervised(f"rbf, {name}", "RBFNetwork", options, real, size=size, **solved)
    own = {"solve": True}
    yield supervised("rbf, automatic", "RBFNetwork", {}, real, "predict_std", size=size, **own)
    uses = ["decision_function"]
    yield supervised("rbf classifier", "RBFClassifier", {}, labels, *uses, size=size, **own)
    # A spline with a given ridge needs no search. These rows are just too many for one system.
    spline, uses = {"kernel": "linear", "ridge": 0.01}, ["jacobian", "predict_std"]
    data, new = (real("X", 12_301, 2), real("y", 12_301)), real("X", 5, 2, seed=7)
    calls = [call(use, new) for use in ("predict", *uses)]
    yield case("rbf, patches", "RBFNetwork", spline, call("fit", *data), *calls, large=True)
    pairs = [(real("X", 1, 2, seed=k), real("y", 1, seed=k)) for k in range(9, 14)]
    rows = [call("partial_fit", *pair, epochs=1) for pair in pairs]
    yield case("rbf, single rows", "RBFNetwork", {}, *rows, call("predict", real("X", 19, 2)))
    online = {"solver": "widrow_hoff", "centers": 19, "sigma": "local"}
    yield supervised("rbf, widrow_hoff", "RBFNetwork", online, real, read("centers"), size=size)

    def given(name, kernel, rows, centres, **marks):
        x = real("X", rows, 19)
        weights = real("weights", OUTPUTS, centres), real("centers", centres, 19, seed=3)
        calls = [call(use, x) for use in ("predict", "hidden_activations", "jacobian")]
        options = {"kernel": kernel, "sigma": 2.5}
        return case(
            f"rbf, {name}", "RBFNetwork", options, call("assign", *weights), *calls, **marks
        )

    for kernel in (
        "gaussian",
        "multiquadric",
        "inverse_quadratic",
        "thin_plate",
        "cubic",
        "matern52",
    ):
        yield given(kernel, kernel, 21, 83)
    yield given("threads", "gaussian", 500, 301, large=True)


def populations():
    for solver in ("sgd", "adam", "rprop", "lbfgs", "evolve"):
        options = {"network": {"hidden": [5], "solver": solver}, "size": 19}
        yield supervised(f"population, {solver}", "Population", options, unit, size=(11, 4))
    lesion = [[[int((i + j) % 3 == 0) for i in range(4)] for j in range(5)], None]
    masked = {"network": {"hidden": [5], "removed": lesion}, "size": 19}
    yield supervised("population, masked", "Population", masked, unit, size=(11, 4))
    voters = {"kind": "MLPClassifier", "network": {"hidden": [5]}, "size": 3}
    uses = "predict_proba", "hidden_activations"
    yield supervised("population, classifiers", "Population", voters, labels, *uses, size=(11, 4))
    sweep = {"network": {"hidden": [9]}, "vary": {"learning_rate": [0.125, 0.5] * 35}}
    yield supervised("population, threads", "Population", sweep, unit, size=(200, 9), large=True)


def compressed(name, rows, columns, each, values, **more):
    """Drawn indices are out of order, and some repeat."""
    listed = {"indptr": list(range(0, rows * each + 1, each)), "shape": [rows, columns]}
    return (
        values(name, rows * each, **more),
        drawn(f"{name}.indices", [rows * each], columns, 0, 1, dtype="int32", **more),
        *(
            {"name": f"{name}.{part}", "shape": [len(v)], "values": v, "dtype": "int32"}
            for part, v in listed.items()
        ),
    )


def sparse():
    def learning(name, model, options, *y, columns=INPUTS, use="predict"):
        X, fresh = (compressed("X", rows, columns, 5, real, seed=rows) for rows in (19, 7))
        return case(f"sparse {name}", model, options, *training(*X, *y), call(use, *fresh))

    classes, outcomes = labels("y", 19), compressed("y", 19, 83, 1, unit)
    yield learning("perceptron", "PerceptronClassifier", {}, classes, use="decision_function")
    centred = {"bias": True, "scale": True}
    for rule in ("hebb", "widrow_hoff", "batch"):
        yield learning(rule, "LinearAssociator", centred | {"rule": rule}, *outcomes)
    salient = {"rule": "widrow_hoff", "salience": [k % 4 / 2 for k in range(INPUTS)]}
    yield learning("salience", "LinearAssociator", salient, real("y", 19, OUTPUTS))
    yield learning("pinv", "LinearAssociator", {"bias": True}, real("y", 19), columns=2200)
    drifting = centred | {"hidden": [21], "momentum": 0.5, "weight_decay": 0.01}
    yield learning("mlp", "MLP", drifting, *outcomes)
    yield learning("adam", "MLPClassifier", {"hidden": [21]}, classes, use="predict_proba")


def associators():
    def linear(name, options, *uses, **marks):
        return supervised(f"associator, {name}", "LinearAssociator", options, real, *uses, **marks)

    yield linear("hebb", {"rule": "hebb"}, read("weights"), solve=True)
    yield linear("pinv", {"rule": "pinv", "bias": True}, solve=True, lapack=True)
    yield linear("widrow_hoff", {"rule": "widrow_hoff", "bias": True}, read("weights"))
    yield linear("batch", {"rule": "batch"}, read("weights"))
    yield linear("threads", {"rule": "batch"}, size=(700, 131), large=True)

    def auto(rule, *calls, **options):
        name, options = f"auto-associator, {rule}", {"rule": rule, **options}
        return case(name, "AutoAssociator", options, *calls, lapack=True)

    patterns, cues = real("X", 21, 83), real("X", 7, 83, seed=7)
    fit, recall = call("fit", patterns), call("recall", cues)
    yield auto("widrow_hoff", *training(patterns), recall)
    yield auto("batch", *training(patterns), recall)
    yield auto("hebb", fit, recall)
    yield auto("pinv", fit, recall, call("transform", cues), read("eigenvalues"), n_components=9)


def memories():
    def hopfield(name, options, *recalls, sizes=(9, 147, 19), coded=bipolar, **marks):
        stored, units, rows = sizes
        cues = coded("X", rows, units, seed=7)
        calls = [call("recall", cues, **arguments) for arguments in recalls]
        fit = call("fit", coded("X", stored, units))
        return case(name, "Hopfield", options, fit, *calls, call("energy", cues), **marks)

    heated = {"temperature": 60, "max_sweeps": 3}
    yield hopfield("hopfield, hebb", {}, {}, {"update": "sync"}, {"order": "sequential"}, heated)
    yield hopfield("hopfield, crowded", {}, {}, {"update": "sync"}, sizes=(90, 70, 19))
    yield hopfield("hopfield, literal", {"literal": True}, {}, coded=binary)
    for rule in ("centered", "pinv", "storkey", "perceptron"):
        yield hopfield(f"hopfield, {rule}", {"rule": rule}, {}, {"update": "sync"}, coded=binary)
    yield hopfield("hopfield, threads", {}, {}, sizes=(30, 601, 70), large=True)

    cues = real("X", 19, 83, seed=7)
    calls = call("fit", bipolar("X", 21, 83)), call("recall", cues), call("energy", cues)
    yield case("brain-state-in-a-box", "BrainStateInABox", {}, *calls)
    yield case("modern hopfield", "ModernHopfield", {"beta": 0.25}, *calls)


def boltzmann():
    def machine(name, arrays, *calls, **marks):
        return case(name, "BoltzmannMachine", {}, call("assign", *arrays), *calls, **marks)

    runs = (
        call("anneal", n_reads=70, n_sweeps=12),
        call("anneal", n_reads=1, n_sweeps=12, update="gibbs"),
        call("solve", max_rounds=150),
        call("sample", n_samples=3, n_chains=19, burn_in=4, temperature=2),
        call("sample", n_samples=9, burn_in=4),
        call("temper", n_samples=3, burn_in=4, temperature=[1, 2, 4]),
    )
    energy = call("energy", bipolar("X", 19, 37))
    yield machine("ising, real", [real("J", 37, 37, upper=True), real("h", 37)], *runs, energy)
    whole = drawn("J", (37, 37), 3, -1, 1, upper=True)
    yield machine("ising, whole numbers", [whole], *runs, energy)
    ends = [
        drawn(name, [200], 80, 80 * k, 1, dtype="int32")
        for k, name in enumerate(["rows", "columns"])
    ]
    yield machine("ising, sparse", [bipolar("J", 200), drawn("h", [160], 1, 0, 0), *ends], *runs)
    yield machine("qubo", [real("Q", 37, 37)], runs[0], call("energy", binary("X", 19, 37)))
    chosen = (
        call("sample", n_samples=8, n_chains=2, temperature=6),
        call("sample", n_samples=8, n_chains=2, temperature=2, burn_in=3, update="cluster"),
        call("temper", n_samples=8, burn_in=0, temperature_range=[8, "inf"], update="gibbs"),
        call("log_partition", temperature=4, tol=0.5),
    )
    ferromagnet = drawn("J", (26, 26), 2, -1, 1, upper=True)
    yield machine("ising, chosen by pilots", [ferromagnet], *chosen)
    jumps = call("sample", n_samples=8, n_chains=2, temperature=5, burn_in=3, update="jump")
    yield machine("ising, jumps", [ferromagnet, real("h", 26)], jumps)
    likelihood = call("log_likelihood", binary("X", 3, 25), tol=0.5)
    yield machine("qubo, estimated", [real("Q", 25, 25)], chosen[1], likelihood)
    many = call("anneal", n_reads=200, n_sweeps=20)
    yield machine("ising, threads", [real("J", 70, 70, upper=True)], many, large=True)

    for statistics in ("exact", "sampled"):
        options = {"n_hidden": 2, "statistics": statistics, "n_chains": 70, "n_sweeps": 2}
        calls = *training(binary("X", 9, 6)), read("weights", "thresholds")
        yield case(f"boltzmann learning, {statistics}", "BoltzmannMachine", options, *calls)

    def rbm(name, options, rows, **marks):
        calls = *training(binary("X", rows, INPUTS)), call("transform", unit("X", 19, INPUTS))
        uses = call("free_energy", binary("X", 19, INPUTS)), call("sample", n_samples=19, n_steps=2)
        return case(name, "RBM", {"n_hidden": 83, **options}, *calls, *uses, **marks)

    yield rbm("rbm, persistent", {}, ROWS)
    yield rbm("rbm, contrastive", {"persistent": False, "n_steps": 2}, ROWS)
    yield rbm("rbm, threads", {"batch_size": 1100}, 1100, large=True)


def learning():
    weights = read("weights", "thresholds")
    few = {"n_chains": 1, "n_sweeps": 8}
    for name, options, units in [("exact", {"penalty": 0.5}, 6), ("sampled", few, 37)]:
        calls = *training(binary("X", 150, units), epochs=1), weights
        yield case(f"inverse ising, {name}", "BoltzmannMachine", options, *calls)
    checked = few | {"n_hidden": 2, "statistics": "sampled", "max_epochs": 2, "moment_tol": 9}
    calls = call("fit", binary("X", 40, 9)), call("report")
    yield case("boltzmann learning, final check", "BoltzmannMachine", checked, *calls)
    calls = *training(binary("X", 21, 25), epochs=1), call("log_partition", tol=1)
    yield case("rbm, partition function", "RBM", {"n_hidden": 25}, *calls)


FAMILIES = {
    "associators": associators,
    "boltzmann": boltzmann,
    "learning": learning,
    "memories": memories,
    "mlp": multilayer,
    "perceptron": perceptrons,
    "population": populations,
    "rbf": radial,
    "sparse": sparse,
}


def expectation(values, precision, exact):
    flat = np.ravel(values).astype(float)
    shape = list(np.shape(values))
    if exact:
        return {"shape": shape, "values": flat[:2].tolist(), "crc32": _conformance.checksum(flat)}
    tolerance = float(f"{TOLERANCES[precision] * np.abs(flat).max():.1g}")
    leading = [float(f"{value:.10g}") for value in flat[:24]]
    return {"shape": shape, "values": leading, "tolerance": tolerance}


def recorded(definition, precision):
    """The case as JSON, with a line for each call."""
    lines = []
    found = _conformance.results_of(definition, precision)
    for step, results in zip(definition["calls"], found, strict=True):
        exact = "lapack" not in definition
        expect = {name: expectation(v, precision, exact) for name, v in results.items()}
        lines.append(json.dumps(step | {"expect": expect} if expect else step, allow_nan=False))
    head = {**definition, "source": "recorded", "precisions": [precision]}
    del head["calls"]
    return json.dumps(head)[:-1] + ', "calls": [\n  ' + ",\n  ".join(lines) + "]}"


def main():
    for family, definitions in FAMILIES.items():
        cases = [recorded(case, precision) for case in definitions() for precision in TOLERANCES]
        path = Path(__file__).parent / "cases" / f"{family}.json"
        path.write_text("[\n" + ",\n".join(cases) + "\n]\n")


if __name__ == "__main__":
    main()

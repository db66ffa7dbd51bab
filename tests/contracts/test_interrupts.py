"""Ctrl-C and exceptions in callbacks end any long call, and leave a model that can go on."""

import contextlib
import copy
import signal

import numpy as np
import pytest
import widrow as wr

from catalogue import COUPLINGS, ENTRIES, KNOWN, X, learned, over, quiet, snapshot

pytestmark = quiet

ENDLESS = 2**31 - 1
BY_EPOCHS = [entry for entry in ENTRIES if entry.epochs]


@contextlib.contextmanager
def ctrl_c():
    """Python's own handler of Ctrl-C runs in a moment, and must end the block."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 0.03)
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def assert_goes_on(entry, model):
    model.partial_fit(**entry.data, epochs=1)
    assert np.isfinite(entry.answer(model)).all()
    assert all(np.isfinite(array).all() for array in learned(model).values())


@over("entry", BY_EPOCHS)
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_training(entry, threads):
    model = entry.fitted(n_threads=threads)
    with ctrl_c():
        while True:  # a rule may find that nothing is left to learn
            model.partial_fit(**entry.data, epochs=ENDLESS)
    assert_goes_on(entry, model)


def wide(*shape):
    return np.random.default_rng(0).normal(size=shape)


def examples(count, columns, outputs=3):
    return wide(count, columns), wide(count, outputs) > 0


# Epochs long enough to be interrupted at any stage.
LONG_EPOCHS = {
    "Perceptron": lambda: (wr.Perceptron(variant="pocket"), examples(20_000, 200)),
    "Widrow-Hoff": lambda: (wr.LinearAssociator("widrow_hoff"), examples(20_000, 200)),
    "RBF": lambda: (wr.RBFNetwork(centers=300, solver="widrow_hoff"), examples(8000, 2)),
    "MLP": lambda: (wr.MLP(hidden=(64,), momentum=0.5), examples(20_000, 30)),
    "MLPRegressor": lambda: (wr.MLPRegressor(), examples(20_000, 30)),
    "validated": lambda: (wr.MLP(hidden=(64,), validation_fraction=0.8), examples(20_000, 30)),
    "lbfgs": lambda: (wr.MLP((64,), solver="lbfgs", validation_fraction=0.5), examples(20_000, 30)),
    "lm": lambda: (wr.MLP(solver="lm", weight_decay="auto"), examples(5000, 30)),
    "evolve": lambda: (wr.MLP(hidden=(64,), solver="evolve", n_mutants=4), examples(5000, 30)),
    "lanes": lambda: (wr.Population(wr.MLP(hidden=(8,)), 3), examples(20_000, 30)),
    "evolving lanes": lambda: (wr.Population(wr.MLP(solver="evolve"), 3), examples(20_000, 30)),
    "RBM": lambda: (wr.RBM(n_hidden=64), (wide(3000, 100) > 0,)),
    "inverse Ising": lambda: (wr.BoltzmannMachine(n_chains=4), (wide(2000, 100) > 0,)),
    "Boltzmann": lambda: (wr.BoltzmannMachine(2, n_chains=2, n_sweeps=1), (wide(5, 300) > 0,)),
}


@pytest.mark.parametrize("name", LONG_EPOCHS)
def test_an_interrupted_model_is_that_of_its_whole_epochs(name):
    model, data = LONG_EPOCHS[name]()
    model.set_params(random_state=0).partial_fit(*data)
    unbroken = copy.deepcopy(model)
    with ctrl_c():
        model.partial_fit(*data, epochs=ENDLESS)
    model.partial_fit(*data)
    epochs = max(r.epochs for r in getattr(model, "reports_", [model.report_]))
    assert snapshot(model) == snapshot(unbroken.partial_fit(*data, epochs=epochs - 1))


def many(row, rows=2**21):
    return np.broadcast_to(row, (rows, len(row)))


def machine():
    return wr.BoltzmannMachine.from_ising(None, COUPLINGS)


def patches():
    return wr.RBFNetwork(kernel="linear", ridge=0.1).fit(wide(12_300, 3), wide(12_300))


# Each gives a call that would take from minutes to days.
LONG_CALLS = {
    "recall": lambda: (wr.Hopfield().fit(X).recall, X, {"temperature": 9, "max_sweeps": ENDLESS}),
    "creeping box": lambda: (
        wr.BrainStateInABox(feedback=1e-10).fit(X).recall,
        np.tile(0.4 + X / 5, (20, 1)),
        {"tol": 0, "max_sweeps": ENDLESS},
    ),
    "softmax recall": lambda: (
        wr.ModernHopfield(0.1).fit(wide(50_000, 2)).recall,
        many([1.0, 2.0]),
        {},
    ),
    "scan_capacity": lambda: (wr.Hopfield().scan_capacity, [0.2], {"n_networks": 10**6}),
    "solve": lambda: (machine().solve, 10**5, {}),
    "anneal": lambda: (machine().anneal, 10**5, {"n_sweeps": 10**6}),
    "sample": lambda: (machine().sample, 1000, {"thin": ENDLESS}),
    "temper": lambda: (machine().temper, 1000, {"temperatures": [1, 2], "burn_in": ENDLESS}),
    "clusters": lambda: (machine().sample, 1000, {"thin": ENDLESS, "update": "cluster"}),
    "log_partition": lambda: (
        wr.BoltzmannMachine.from_qubo(wide(99, 99)).log_partition,
        1,
        {"tol": 1e-9},
    ),
    "complete": lambda: (
        machine().complete,
        2 * X - 1,
        {"known": KNOWN, "n_reads": 10**4, "n_sweeps": 10**6},
    ),
    "RBM sample": lambda: (wr.RBM.from_weights(X).sample, 100, {"n_steps": ENDLESS}),
    "RBM log_partition": lambda: (
        wr.RBM.from_weights(wide(99, 99)).log_partition,
        1,
        {"tol": 1e-9},
    ),
    "RBM log_likelihood": lambda: (
        wr.RBM.from_weights(wide(24, 5000)).log_likelihood,
        np.ones((1, 5000)),
        {},
    ),
    "MLP predict": lambda: (
        wr.MLP.from_weights([wide(1500, 1), wide(1500, 1500), wide(1, 1500)]).predict,
        many([1.0]),
        {},
    ),
    "RBF patches": lambda: (patches().partial_fit, wide(10**5, 3), {"y": wide(10**5)}),
    "RBF error bars": lambda: (patches().predict, wide(10**6, 3), {"return_std": True}),
    "RBF predict": lambda: (
        wr.RBFNetwork.from_weights(wide(1, 10**5), wide(10**5, 1), sigma=1).predict,
        many([1.0]),
        {},
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(name):
    method, first, others = LONG_CALLS[name]()
    model = method.__self__
    before = snapshot(model) if model.__sklearn_is_fitted__() else None
    with ctrl_c():
        method(first, **others)
    assert before is None or snapshot(model) == before


def test_ctrl_c_in_save_leaves_the_earlier_file_and_no_other(tmp_path):
    large, path = wr.LinearAssociator.from_weights(np.ones((6000, 6000))), tmp_path / "model"
    wr.LinearAssociator.from_weights([[7.0]]).save(path)
    with ctrl_c():
        large.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert wr.load(path).weights_.tolist() == [[7.0]]


@over("entry", BY_EPOCHS)
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_a_callback_comes_through(entry, error):
    def callback(progress):
        entry.answer(progress.model)
        raise error("from the callback")

    model = entry.make(callback=callback)
    with pytest.raises(error, match="from the callback"):
        model.fit(**entry.data)
    assert model.report_.epochs == 1
    assert_goes_on(entry, model.set_params(callback=None))


@over("entry", BY_EPOCHS)
def test_a_callback_cannot_train_the_model_under_the_fit(entry):
    model = entry.make(callback=lambda progress: progress.model.partial_fit(**entry.data))
    with pytest.raises(RuntimeError, match="in use"):
        model.fit(**entry.data)
    assert_goes_on(entry, model.set_params(callback=None))

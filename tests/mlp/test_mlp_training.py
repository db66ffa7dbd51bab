"""How a network learns: the solvers, stopping, and going on."""

import pickle

import numpy as np
import pytest
import widrow as wr

from mlp.cases import SHAPES, SOLVERS, XOR, untrained
from reference.mlp import OUTPUTS_AND_LOSSES, Reference, task
from support import PRECISIONS, assert_same_bits, assert_same_on_every_path, tolerance


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": False},
        {"momentum": 0.6, "weight_decay": 0.01},
        {"momentum": 0.6, "nesterov": True},
        {"batch_size": 8},
        {"batch_size": 8, "momentum": 0.6, "nesterov": True, "weight_decay": 0.01},
        {"batch_size": None},
    ],
    ids=str,
)
def test_sgd_matches_a_numpy_loop(rng, options, shape, dtype):
    X, y = task(rng, 61, shape[0], shape[-1], dtype)
    weight = rng.random(61)
    model = wr.MLP(shape[1:-1], learning_rate=0.2, shuffle=False, random_state=0, **options)
    expected = Reference(model.partial_fit(X, y, epochs=0, sample_weight=weight)).sgd(
        X, y, 2, weight
    )
    model.partial_fit(X, y, epochs=2, sample_weight=weight)
    np.testing.assert_allclose(model.parameters_, expected, atol=tolerance(dtype))


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("density", [0.15, 1])
@pytest.mark.parametrize("shape", [(301, 139, 3), (70, 20, 1), (403, 331, 2)])
@pytest.mark.parametrize(
    "options",
    [{}, {"weight_decay": 0.01}, {"momentum": 0.7, "nesterov": True, "weight_decay": 0.01}],
    ids=str,
)
def test_wide_layers_and_zero_inputs_learn_the_same(rng, options, shape, density, dtype):
    X, y = task(rng, 53, shape[0], shape[-1], dtype)
    X *= rng.random(X.shape) < density
    model = untrained(X, y, hidden=shape[1], learning_rate=0.03, shuffle=False, **options)
    expected = Reference(model).sgd(X, y, 2)
    np.testing.assert_allclose(
        model.partial_fit(X, y, epochs=2).parameters_, expected, atol=tolerance(dtype)
    )


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_single_steps_of_a_wide_network_are_made_or_undone_whole(rng, dtype):
    X, y = task(rng, 5, 131, 3, dtype)
    options = {"activation": "relu", "output": "linear", "shuffle": False}
    model = untrained(X, y, hidden=(70, 9), learning_rate=0.002, **options)
    expected = Reference(model).sgd(X, y, 1)
    for row in range(5):
        error = np.mean((model.predict(X[[row]]) - y[[row]]) ** 2)
        assert model.partial_fit(X[[row]], y[[row]]).report_.errors[-1] == pytest.approx(
            error, 1e-4
        )
    np.testing.assert_allclose(model.parameters_, expected, atol=tolerance(dtype))
    twin = pickle.loads(pickle.dumps(model)).partial_fit(X[:1], y[:1], epochs=2)
    before = model.partial_fit(X[:1], y[:1]).partial_fit(X[:1], y[:1]).parameters_
    assert_same_bits(twin.parameters_, before)
    with pytest.raises(wr.DivergenceError):
        model.set_params(learning_rate=float(np.finfo(dtype).max)).partial_fit(1e3 * X[:1], y[:1])
    assert_same_bits(model.parameters_, before)


@pytest.mark.parametrize(("output", "loss"), OUTPUTS_AND_LOSSES)
@pytest.mark.parametrize("batch_size", [1, None])
def test_every_loss_is_followed_and_reported(rng, batch_size, output, loss):
    X, y = task(rng, 450, 5, 19)
    options = {"output": output, "loss": loss, "batch_size": batch_size, "shuffle": False}
    model = untrained(X, y, hidden=(9,), activation="scaled_tanh", learning_rate=0.02, **options)
    reference = Reference(model)
    np.testing.assert_allclose(model.partial_fit(X, y).parameters_, reference.sgd(X, y, 1))
    error = reference.loss(reference.parameters, X, y) * (2 if loss == "squared" else 1)
    error /= 1 if (output, loss) == ("softmax", "cross_entropy") else 19
    model.set_params(learning_rate=1e-15).partial_fit(X, y)
    assert model.report_.errors[-1] == pytest.approx(error)


@pytest.mark.parametrize(("solver", "batch_size"), [("adam", 1), ("adam", 9), ("rprop", None)])
def test_adam_and_rprop_match_numpy(rng, solver, batch_size):
    X, y = task(rng, 31, 7, 3)
    options = {"learning_rate": 0.01, "weight_decay": 0.001, "shuffle": False}
    model = untrained(X, y, hidden=(11,), solver=solver, batch_size=batch_size, **options)
    expected = getattr(Reference(model), solver)(X, y, 12)
    np.testing.assert_allclose(model.partial_fit(X, y, epochs=12).parameters_, expected, atol=1e-9)


def test_lbfgs_finds_the_ridge_solution_and_never_climbs(rng):
    X, y = rng.normal(size=(80, 12)) * np.geomspace(1, 10, 12), rng.normal(size=(80, 2))
    options = {"hidden": (), "output": "linear", "solver": "lbfgs", "bias": False, "tol": None}
    model = wr.MLP(weight_decay=0.1, max_epochs=300, random_state=0, **options).fit(X, y)
    expected = np.linalg.solve(X.T @ X / 80 + 0.1 * np.eye(12), X.T @ y / 80).T
    np.testing.assert_allclose(model.weights_[0], expected, atol=1e-7)
    errors = wr.MLP(max_epochs=50, random_state=0, **options).fit(X, y).report_.errors
    assert (np.diff(errors) <= 0).all()


def test_mutations_have_the_stated_rate_and_size_and_only_better_ones_stay(rng):
    X, y = task(rng, 5, 150, 1)
    model = untrained(X, y, hidden=(20,), solver="evolve", mutation_rate=0.2, mutation_size=0.01)
    reference, changes = Reference(model), []
    for _ in range(60):
        before = model.parameters_
        after = model.partial_fit(X, y).parameters_
        assert model.report_.errors[-1] == pytest.approx(2 * reference.loss(after, X, y))
        if (after != before).any():
            assert reference.loss(after, X, y) < reference.loss(before, X, y)
            changes.append(after - before)
    assert 10 < len(changes) < 55
    assert np.mean(np.array(changes) != 0) == pytest.approx(0.2, abs=0.006)
    sizes = np.extract(changes, changes) / 0.01
    moments = [np.mean(sizes**k) for k in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], rel=0.08, abs=0.04)


@pytest.mark.parametrize(("rate", "size"), [(0.1, 1e-4), (0.01, 1e-4), (1.0, 1.5)])
def test_a_self_adjusting_mutation_size_beats_a_poor_fixed_one(rng, rate, size):
    X, y = task(rng, 6, 4, 1)
    options = {"solver": "evolve", "mutation_rate": rate, "mutation_size": size}
    options |= {"max_epochs": 5000, "tol": None}
    fixed, adapted = (
        wr.MLP(adapt_mutation=adapt, random_state=0, **options).fit(X, y).report_.errors[-1]
        for adapt in (False, True)
    )
    assert adapted < fixed / 5


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", SOLVERS)
def test_ten_epochs_are_the_same_however_they_are_split(rng, tmp_path, name, dtype):
    X, y = task(rng, 50, 9, 3, dtype)

    def fresh(epochs):
        return wr.MLP((13,), max_epochs=epochs, tol=None, random_state=5, **SOLVERS[name])

    whole, halves, singly = fresh(10).fit(X, y), fresh(5).fit(X, y), fresh(1)
    halves.save(tmp_path / "half")
    for _ in range(10):
        singly = pickle.loads(pickle.dumps(singly.partial_fit(X, y)))
    for other in (halves.partial_fit(X, y, epochs=5), singly):
        assert_same_bits(other.report_.errors, whole.report_.errors)
    for other in (halves, singly, wr.load(tmp_path / "half").partial_fit(X, y, epochs=5)):
        assert_same_bits(other.parameters_, whole.parameters_)


def trained_networks():
    rng = np.random.default_rng(0)
    shapes = [*SHAPES[:7], (9, 33, 21)]
    shapes[:0] = SHAPES[1:4]  # for the smooth outputs
    for dtype in PRECISIONS:
        for shape, (output, loss) in zip(shapes, OUTPUTS_AND_LOSSES, strict=True):
            X, y = task(rng, 40, shape[0], shape[-1], dtype)
            for name, options in SOLVERS.items():
                if name == "lm" and (loss != "squared" or max(shape) > 70):
                    continue
                options = {"output": output, **options, "learning_rate": 0.01}
                options["loss"] = "squared" if name == "smooth" else loss
                model = wr.MLP(shape[1:-1], random_state=2, **options).partial_fit(X, y, epochs=3)
                yield from (model.parameters_, model.report_.errors)
            yield from (model.predict(X), model.jacobian(X))
        X, y = task(rng, 500, 150, 5, dtype)
        yield wr.MLP((77,), random_state=0).partial_fit(X * (X > 0.5), y).parameters_
        model = wr.MLPClassifier((140,), max_epochs=1, random_state=0).fit(X, y.argmax(1))
        yield model.predict_proba(X)
        X, y = task(rng, 53, 7, 1, dtype)
        for hidden in (3, 7):
            yield wr.MLP(hidden, scale=True, random_state=0).partial_fit(X, y).parameters_
        X, y = task(rng, 53, 803, 2, dtype)
        for options in ({}, {"momentum": 0.5}, {"solver": "adam", "batch_size": 30}):
            model = wr.MLP((256,), random_state=0, **options).partial_fit(X, y)
            yield model.partial_fit(X[:1], y[:1]).parameters_


def test_the_bits_are_the_same_on_every_path():
    assert_same_on_every_path(trained_networks)


def test_xor_is_learned_from_99_of_100_seeds():
    X, y = XOR
    models = (
        wr.MLP((4,), random_state=seed).partial_fit(X, y, epochs=10000) for seed in range(100)
    )
    assert sum(np.abs(model.predict(X) - y).max() < 0.1 for model in models) >= 99


@pytest.mark.parametrize("seed", range(3))
def test_two_spirals_are_learned(seed):
    turn = np.arange(97)
    radius, angle = 6.5 * (104 - turn) / 104, turn * np.pi / 16
    arm = np.c_[radius * np.sin(angle), radius * np.cos(angle)]
    X, y = np.r_[arm, -arm], np.repeat([0, 1], 97)
    options = {"activation": "tanh", "loss": "cross_entropy", "solver": "adam", "batch_size": 32}
    model = wr.MLP((30, 30), tol=0.003, max_epochs=40_000, random_state=seed, **options).fit(X, y)
    np.testing.assert_array_equal(model.predict(X).round(), y)


def test_the_goal_is_confirmed_on_the_final_weights():
    X, y = XOR
    model = wr.MLP(tol=0.01, random_state=0).fit(X, y)
    assert model.report_.stop == "goal"
    assert np.mean((model.predict(X) - y) ** 2) <= 0.01
    assert len(model.report_.errors) == model.report_.epochs


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ([0.3, 0.1], [0.3, 0.1, 0.1, 0.1]),
        ({"schedule": "inverse", "initial": 0.6, "decay": 1}, [0.6, 0.3, 0.2, 0.15]),
        (
            {"schedule": "exponential", "initial": 0.4, "decay": 0.5, "every": 2},
            [0.4, 0.4, 0.2, 0.2],
        ),
        ({"schedule": "linear", "initial": 1, "decay": 0.4, "floor": 0.1}, [1, 0.6, 0.2, 0.1]),
    ],
)
def test_schedules_give_their_rates(schedule, rates):
    seen = []
    model = wr.MLP(learning_rate=schedule, random_state=0, callback=seen.append)
    model.partial_fit(*XOR, epochs=4)
    assert [progress.learning_rate for progress in seen] == pytest.approx(rates)
    by_hand = wr.MLP(random_state=0)
    for rate in rates:
        by_hand.set_params(learning_rate=rate).partial_fit(*XOR)
    np.testing.assert_allclose(model.parameters_, by_hand.parameters_)


def test_a_callback_reads_the_model_and_stops_the_run():
    seen = []

    def callback(progress):
        seen.append(progress.model.predict(XOR[0]))
        return progress.epoch == 3

    model = wr.MLP(callback=callback, random_state=0).fit(*XOR)
    assert (model.report_.stop, model.report_.epochs) == ("callback", 3)
    assert_same_bits(seen[-1], model.predict(XOR[0]))


def test_early_stopping_restores_the_best_weights(rng):
    X, X_val = rng.normal(size=(2, 30, 4))
    y, y_val = (x[:, 0] + rng.normal(size=30) for x in (X, X_val))
    options = {
        "hidden": (40,),
        "output": "linear",
        "solver": "adam",
        "tol": None,
        "random_state": 0,
    }
    curve = []

    def watch(progress):
        curve.append(np.mean((progress.model.predict(X_val) - y_val) ** 2))

    model = wr.MLP(patience=15, **options).fit(X, y, validation=(X_val, y_val))
    wr.MLP(max_epochs=model.report_.epochs, callback=watch, **options).fit(X, y)
    assert model.report_.stop == "plateau"
    assert np.argmin(curve) < len(curve) - 10
    assert np.mean((model.predict(X_val) - y_val) ** 2) == min(curve)


@pytest.mark.parametrize("name", SOLVERS)
def test_fixed_connections_keep_their_weight_and_removed_ones_stay_zero(rng, name):
    X, y = task(rng, 20, 5, 2)
    fixed, removed = rng.random((6, 5)) < 0.4, np.eye(2, 6, dtype=bool)
    model = untrained(
        X, y, hidden=(6,), fixed=[fixed, None], removed=[None, removed], **SOLVERS[name]
    )
    before = model.weights_
    after = model.set_params(validation_fraction=0).partial_fit(X, y, epochs=200).weights_
    np.testing.assert_array_equal(after[0] == before[0], fixed)
    np.testing.assert_array_equal(after[1] == 0, removed)


def test_a_trained_network_can_be_lesioned():
    model = wr.MLP(random_state=0).fit(*XOR)
    model.set_params(removed=[None, np.ones((1, 4), bool)])
    assert not model.weights_[1].any()
    assert np.ptp(model.predict(XOR[0])) == 0
    with pytest.raises(ValueError, match=r"removed\[0\] must have the shape .* \(4, 2\)"):
        model.set_params(removed=[np.ones((2, 4), bool), None]).partial_fit(*XOR)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("options", [{}, {"batch_size": None}, {"momentum": 0.9}], ids=str)
def test_a_diverging_run_raises_and_keeps_the_last_good_weights(rng, options, dtype):
    X, y = task(rng, 40, 6, 2, dtype)
    options = {"activation": "linear", "output": "linear", "learning_rate": 5.0, **options}
    model = wr.MLP(random_state=0, **options)
    with pytest.raises(wr.DivergenceError, match="learning_rate"):
        model.fit(X, y)
    shorter = wr.MLP(random_state=0, **options).partial_fit(X, y, epochs=model.report_.epochs)
    assert_same_bits(model.parameters_, shorter.parameters_)
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(
    ("output", "y", "complaint"),
    [
        ("logistic", [-1, 1, 1, -1], "row 0, column 0 is -1.*between 0 and 1"),
        ("tanh", [0, 1, 1.5, 0], "between -1 and 1"),
        ("relu", [0, -1, 1, 0], "between 0 and inf"),
        ("softmax", [[1, 0], [1, 1], [0, 1], [1, 0]], "row 1 adds up to 2"),
    ],
)
def test_targets_out_of_reach_are_refused(output, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        wr.MLP(output=output).fit(XOR[0], y)


def test_a_missed_goal_says_when_the_units_are_saturated():
    X = np.array(XOR[0]) * 1e4 + 1e5
    with pytest.warns(wr.ConvergenceWarning, match="saturated.*scale=True"):
        wr.MLP(max_epochs=100, random_state=0).fit(X, XOR[1])
    assert wr.MLP(scale=True, random_state=0).fit(X, XOR[1]).report_.stop == "goal"

"""Awkward data and bad options give the right answer, or an error that says why there is none."""

import numpy as np
import pytest
import widrow as wr

from catalogue import CALLS, ENTRIES, KINDS, LABELS, X, learned, over, quiet, snapshot

pytestmark = quiet

CLASSIFIERS = [entry for entry in KINDS if entry.classifier]
BINARY = (wr.Hopfield, wr.BoltzmannMachine, wr.RBM)


def assert_finite(model):
    for name, array in learned(model).items():
        assert np.isfinite(array).all(), name


@over("entry", (entry for entry in ENTRIES if not entry.classifier))
def test_one_sample_is_enough(entry):
    model = entry.make().fit(**{name: array[:1] for name, array in entry.data.items()})
    assert_finite(model)
    assert np.isfinite(entry.answer(model)).all()


@pytest.mark.parametrize("cls", [wr.LinearAssociator, wr.MLPRegressor, wr.RBFNetwork])
@pytest.mark.parametrize("rows", [1, 6])
def test_a_constant_target_is_given_back(cls, rows):
    model = cls(random_state=0).fit(X[:rows], np.full(rows, 7e6))
    np.testing.assert_allclose(model.predict(X[:rows]), 7e6, rtol=1e-9)


@over("entry", CLASSIFIERS)
def test_one_class_is_refused_at_first_and_accepted_later(entry):
    with pytest.raises(ValueError, match="only 1 class"):
        entry.make().fit(X, np.ones(len(X)))
    labels = np.array(list("aabbcc"))
    model = entry.cls(random_state=0).fit(X, labels).partial_fit(X[2:4], labels[2:4])
    assert model.classes_.tolist() == list("abc")
    assert model.predict(X[2:4]).tolist() == list("bb")
    with pytest.raises(ValueError, match="row 1"):
        model.partial_fit(X[:2], ["a", "d"])


@over("entry", ENTRIES)
@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_column_does_no_harm(entry, value):
    rows = np.column_stack([X, np.full(len(X), value)])
    model = entry.make().fit(**entry.data | {"X": rows})
    assert_finite(model)
    assert np.isfinite(entry.answer(model, rows)).all()


UNTIDY = {
    "one column x 1e6": lambda X, y: (X * [1e6, 1, 1, 1], y),
    "all columns x 1e-6": lambda X, y: (X * 1e-6, y),
    "offset 1e6": lambda X, y: (X + 1e6, y),
    "targets near 1e7": lambda X, y: (X, y + 1e7),
    "targets x 1e-6": lambda X, y: (X, y * 1e-6),
    "a constant column": lambda X, y: (np.column_stack([X, np.full(len(X), 1e6 / 3)]), y),
}


@pytest.mark.parametrize(
    "model",
    [
        wr.PerceptronClassifier(),
        wr.MLPClassifier(),
        wr.RBFClassifier(),
        wr.MLPRegressor(),
        wr.RBFNetwork(),
        wr.LinearAssociator(bias=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_defaults_score_as_on_tidy_data(model, dtype, rng):
    X = rng.normal(size=(400, 4))
    y = X @ [1, -2, 1.5, 1] + 0.3 * np.sin(2 * X[:, 1])
    classifier = type(model).__name__.endswith("Classifier")

    def score(X, targets):
        X, targets = X.astype(dtype), np.digitize(y, [-1, 1]) if classifier else targets
        model.set_params(random_state=0).fit(X[:200], targets[:200])
        return model.score(X[200:], targets[200:])

    tidy = score(X, y)
    assert tidy > 0.8
    for name, untidy in UNTIDY.items():
        assert score(*untidy(X, y)) == pytest.approx(tidy, abs=0.03), name


@pytest.mark.parametrize("cls", [wr.LinearAssociator, wr.MLPRegressor, wr.RBFNetwork])
def test_targets_that_float32_would_flatten_make_a_float64_model(cls):
    model = cls(random_state=0).fit(X.astype("f4"), LABELS + 1e9)
    assert snapshot(model) == snapshot(cls(random_state=0).fit(X.astype("f8"), LABELS + 1e9))
    assert model.dtype_ == np.float64
    assert_finite(cls(random_state=0).fit(X.astype("f4"), np.r_[0.1 * 3, [0.3] * 5]))


@over(
    "entry", (entry for entry in KINDS if entry.takes("scale") and entry.cls is not wr.Population)
)
def test_scales_that_cannot_be_found_are_not_guessed(entry):
    with pytest.raises(ValueError, match="change its units"):
        entry.make(scale=True).fit(**entry.data | {"X": X * 1e-200})


@over("entry", CLASSIFIERS)
def test_sample_weights_may_add_up_to_one(entry, rng):
    X = rng.normal(size=(100, 3))
    labels = np.digitize(X.sum(1), [-1, 1])
    model = entry.cls(random_state=0).fit(X, labels, np.full(100, 0.01))
    assert model.score(X, labels) > 0.9


@pytest.mark.parametrize("cls", [wr.MLPRegressor, wr.MLPClassifier, wr.PerceptronClassifier])
def test_a_stream_of_small_batches_is_learned(cls, rng):
    X = rng.normal(size=(3200, 10))
    y = X.sum(1) if cls is wr.MLPRegressor else X.sum(1) > 0
    model = cls(random_state=0)
    for rows in np.tile(np.arange(3200), 3).reshape(-1, 16):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("name", UNTIDY)
def test_pseudo_inverse_memories_hold_untidy_patterns(name, rng):
    X, y = UNTIDY[name](rng.normal(size=(3, 4)), rng.normal(size=3))
    spread = X.std(axis=0).min(where=X.std(axis=0) > 1e-9, initial=np.inf)
    assert abs(wr.LinearAssociator().fit(X, y).predict(X) - y).max() < 0.01 * y.std()
    assert abs(wr.AutoAssociator().fit(X).recall(X) - X).max() < 0.01 * spread


@over("entry", (entry for entry in ENTRIES if entry.cls in BINARY))
def test_either_coding_can_be_learned_and_a_mixture_cannot(entry):
    bipolar = entry.make().fit(2 * X - 1)
    assert_finite(bipolar)
    if entry.cls is not wr.BoltzmannMachine:  # whose weights act on the units as they are coded
        assert snapshot(bipolar.weights_) == snapshot(entry.fitted().weights_)
    with pytest.raises(ValueError, match="0/1"):
        entry.make().fit(np.vstack([X, 2 * X - 1]))


def states_of(call):
    names = set(call.arrays) & {"X", "cues", "states", "initial_states"}
    fresh = call.method in ("fit", "fit_transform", "inverse_transform")
    return names if call.entry.cls in BINARY and not fresh else set()


@over("call", filter(states_of, CALLS))
def test_the_other_coding_is_refused_by_name(call):
    (name,) = states_of(call)
    with pytest.raises(ValueError, match=r"0/1|binary"):
        call(call.entry.fitted(), **{name: 2 * call.arrays[name] - 1})
    with pytest.raises(ValueError, match=r"-1/\+1|bipolar"):
        call(call.entry.make().fit(2 * X - 1))


def test_perceptron_targets_come_back_in_their_coding():
    for y in (LABELS, 2 * LABELS - 1):
        np.testing.assert_array_equal(wr.Perceptron().fit(X, y).predict(X), y)
    with pytest.raises(ValueError, match="0/1"):
        wr.Perceptron().fit(X, LABELS + 1)
    with pytest.raises(ValueError, match="0/1"):
        wr.Perceptron().fit(X, LABELS).partial_fit(X, 2 * LABELS - 1)


@pytest.mark.parametrize("copies", [128, 2**15, 2**16 + 1])
def test_int8_patterns_overflow_no_sum(copies):
    pattern = (2 * X[0] - 1).astype("i1")
    patterns = np.tile(pattern, (copies, 1))
    outer = copies * np.outer(pattern, pattern).astype(float)
    memory = wr.Hopfield().fit(patterns)
    np.testing.assert_array_equal(memory.weights_, outer - copies * np.eye(8))
    assert memory.energy(pattern) == -copies * 28
    np.testing.assert_array_equal(memory.recall(pattern * [-1, *[1] * 7]).states, pattern)
    np.testing.assert_allclose(wr.AutoAssociator("hebb").fit(patterns).weights_, outer)
    np.testing.assert_allclose(wr.LinearAssociator("hebb").fit(patterns, patterns).weights_, outer)
    np.testing.assert_allclose(wr.BrainStateInABox().fit(patterns).weights_, outer / 8)


def options_of(entry):
    cls = wr.MLP if entry.cls is wr.Population else entry.cls
    return {k: v for k, v in cls().get_params().items() if k not in ("callback", "verbose")}


@over("entry", KINDS)
def test_a_misspelt_option_lists_the_valid_ones(entry):
    with pytest.raises(TypeError, match="n_threads"):
        entry.cls(n_thread=2)
    with pytest.raises(ValueError, match="n_threads"):
        entry.make().set_params(n_thread=2)
    with pytest.raises(ValueError, match="n_threads"):
        wr._core.Model(entry.cls._kind, '{"n_thread": 2}')
    for name, default in options_of(entry).items():
        with pytest.raises(ValueError, match=name) as caught:
            entry.fitted(**{name: "misspelt"})
        assert not isinstance(default, str) or f'"{default}"' in str(caught.value)


@over("entry", KINDS)
@pytest.mark.parametrize("value", [-2, np.nan, np.inf])
def test_no_option_takes_a_negative_or_endless_number(entry, value):
    for name in options_of(entry):
        model = entry.fitted()
        before = snapshot(model)
        with pytest.raises(ValueError, match=name):
            (model.network if entry.cls is wr.Population else model).set_params(**{name: value})
        assert snapshot(model) == before
        with pytest.raises(ValueError, match=name):
            entry.fitted(**{name: value})


@pytest.mark.parametrize("value", [-1, np.nan])
def test_a_bad_temperature_is_refused(value):
    machine = wr.BoltzmannMachine.from_qubo(np.eye(3))
    for call in (
        lambda: wr.Hopfield().fit(X[:1]).recall(X, temperature=value),
        lambda: machine.sample(1, value),
        lambda: machine.temper(1, [1, value]),
        lambda: machine.anneal(temperature_range=(1, value)),
        lambda: machine.anneal(schedule=[1, value]),
    ):
        with pytest.raises(ValueError, match=r"temperature|schedule"):
            call()


@over("entry", (e for e in ENTRIES if e.epochs and e.takes("learning_rate")))
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rate", [30, 1e30, 1e300])
def test_a_wild_rate_never_leaves_nan(entry, dtype, rate):
    options = {"learning_rate": rate, "max_epochs": 200, "tol": None, "patience": None}
    if entry.takes("output") and not entry.classifier:
        options |= {"activation": "linear", "output": "linear"}
    model = entry.make(**options)
    try:
        model.fit(**entry.data | {"X": X.astype(dtype)})
    except wr.DivergenceError:
        pass
    except ValueError as error:
        assert "learning_rate" in str(error)  # noqa: PT017
        return
    else:
        # A rule whose steps grow with its error must have noticed.
        assert not {"sgd", "widrow_hoff", "batch"} & set(entry.options.values())
        assert np.isfinite(entry.answer(model)).all()
    if model.__sklearn_is_fitted__():
        assert_finite(model)


@pytest.mark.parametrize("dtype", [object, str, bytes, "M8[D]", "i8"])
def test_a_long_column_of_labels_is_numbered_in_sorted_order(dtype):
    names = np.array(["1999", "2021", "1805"] if dtype != "i8" else [2**40, 2**41, -5], dtype)
    places = np.arange(140_000) % 2
    places[-1] = 2  # only the last piece holds this class
    rows = np.eye(3)[places]
    model = wr.PerceptronClassifier(random_state=0).partial_fit(rows, names[places], epochs=2)
    np.testing.assert_array_equal(model.classes_, np.unique(names))
    np.testing.assert_array_equal(model.predict(rows[:2]), names[:2])
    with pytest.raises(ValueError, match="y at row 139999 is"):
        wr.PerceptronClassifier().partial_fit(rows, names[places], classes=names[:2])


def test_errors_name_cues_and_states_as_the_signatures_do():
    memory = wr.Hopfield().fit([[1, 0, 1]])
    for method, name in ((memory.recall, "cues"), (memory.energy, "states")):
        for odd in ("one", 1j, np.nan):
            with pytest.raises(ValueError, match=f"{name} at row 0, column 1 is"):
                method([[1, odd, 0]])


@pytest.mark.parametrize(
    "model",
    [wr.LinearAssociator(bias=True), wr.RBFNetwork(), wr.RBFNetwork(kernel="thin_plate")],
    ids=repr,
)
def test_a_large_constant_costs_float32_outputs_one_rounding(model, rng):
    X = rng.normal(size=(200, 12)).astype("f4")
    y = (1e7 + 3 * X @ rng.normal(size=(12, 25))).astype("f4")
    assert model.fit(X, y).dtype_ == np.float32
    assert np.std(model.predict(X) - y) < 0.7  # float32 is spaced by 1 there


@over("entry", CLASSIFIERS)
@pytest.mark.parametrize("big", [2**53, 2**63, 2**70, -(2**70)])
@pytest.mark.parametrize("small", [1, -1, 1.0])
def test_large_labels_stay_exact(entry, big, small, tmp_path):
    labels, rows = [small, big + 1, big + 2], np.eye(3)
    entry.cls(random_state=0).fit(rows, labels).save(tmp_path / "model")
    model = wr.load(tmp_path / "model").partial_fit(rows, labels)
    assert model.predict(rows).tolist() == labels
    assert model.score(rows, [small, big + 2, big + 2]) == pytest.approx(2 / 3)


def test_large_labels_are_compared_exactly_across_types():
    y = 2**60 + np.arange(4)
    model = wr.PerceptronClassifier().partial_fit(np.eye(4), y, classes=y.astype("u8"), epochs=50)
    assert model.predict(np.eye(4)).tolist() == y.tolist()
    assert model.score(np.eye(4), y.astype(float)) == 0.25
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(np.eye(4), y + 1)


NANOSECONDS = 1_700_000_000_000_000_000


@pytest.mark.parametrize("cls", [wr.LinearAssociator, wr.MLPRegressor, wr.RBFNetwork])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.uint64,
        lambda a: a.astype(object),
        lambda a: [[0.5, int(t)] for _, t in a],
    ],
    ids=["int64", "Fortran", "uint64", "objects", "list"],
)
def test_integers_that_float64_would_merge_are_refused(cls, form):
    steps = np.arange(100)
    close, far = (np.column_stack([steps, NANOSECONDS + gap * steps]) for gap in (1, 10**6 + 1))
    model = cls(random_state=0).fit(form(far), steps)
    for use in (model.predict, lambda X: model.fit(X, steps), lambda y: model.score(far, y)):
        with pytest.raises(ValueError, match=r"column 1 of (X|y) holds integers.*subtract"):
            use(form(close))
    with pytest.raises(ValueError, match="y holds integers"):
        model.fit(far, close[:, 1])


def test_large_integers_are_found_in_any_block_of_rows():
    rows = np.zeros((100_000, 2), int)
    rows[[50_000, 70_000, 99_999], 1] = NANOSECONDS + np.arange(3)
    with pytest.raises(ValueError, match="column 1 of X holds integers"):
        wr.LinearAssociator.from_weights([1.0, 1.0]).predict(rows)


def test_times_that_coincide_by_chance_are_not_refused(rng):
    elapsed = rng.integers(0, 10**9, 20_000)
    times = NANOSECONDS + elapsed[:, None]
    assert len(np.unique(times.astype(float))) < len(np.unique(times))
    assert wr.LinearAssociator(bias=True).fit(times, elapsed).score(times, elapsed) > 1 - 1e-9


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_integers_that_float32_would_merge(dtype):
    steps = np.arange(20, dtype="f4")[:, None]
    close = 2**30 + steps.astype(dtype)
    model = wr.LinearAssociator(bias=True).fit(steps, close)
    np.testing.assert_allclose(model.predict(steps), close, rtol=0, atol=1e-5)
    with pytest.raises(ValueError, match="float32 cannot tell apart"):
        model.fit(steps, steps).partial_fit(close, steps)

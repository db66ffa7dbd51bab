"""What MLPRegressor and MLPClassifier choose for the options that are "auto"."""

import pickle

import numpy as np
import pytest
import widrow as wr

from support import assert_same_bits


def noisy(seed, rows, columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.fixture(scope="module", params=["adam", "lm"])
def fitted(request):
    X, y = noisy(0, 200, 4)
    y = np.sin(X[:, 0]) + X[:, 1] if request.param == "lm" else y
    model = wr.MLPRegressor(random_state=0).fit(X, y)
    assert model.chosen_["solver"] == request.param
    return pickle.dumps(model), X, y


@pytest.mark.parametrize(("rows", "columns"), [(30, 4), (100, 8)])
def test_a_small_noisy_table_is_not_memorised(rows, columns):
    scores = []
    for seed in range(4):
        X, y = noisy(seed, rows + 1000, columns)
        model = wr.MLPRegressor(random_state=0).fit(X[:rows], y[:rows])
        scores.append(model.score(X[rows:], y[rows:]))
    assert min(scores) > 0
    assert np.mean(scores) > 0.3  # 0.5 is the most there is


def test_a_few_rows_of_noise_give_about_their_mean():
    for seed in range(8):
        X, y = noisy(seed, 1020, 4)
        y -= X[:, 0]
        missed = wr.MLPRegressor(random_state=0).fit(X[:20], y[:20]).predict(X[20:]) - y[20:]
        assert np.sqrt(np.mean(missed**2)) < 1.1 * np.sqrt(np.mean((y[:20].mean() - y[20:]) ** 2))


def test_fine_detail_is_learned():
    angle = np.linspace(0, 6 * np.pi, 97)
    arm = np.c_[np.sin(angle), np.cos(angle)] * (1 - angle / 20.4)[:, None]
    X, y = np.r_[arm, -arm], np.repeat([0, 1], 97)
    assert wr.MLPClassifier(random_state=0).fit(X, y).score(X, y) > 0.97
    X = np.arange(0, 50, 0.1)[:, None]
    assert wr.MLPRegressor(random_state=0).fit(X, np.sin(X)).score(X, np.sin(X)) > 0.99


def test_a_truth_table_is_learned():
    X = np.arange(64)[:, None] >> np.arange(6) & 1
    assert wr.MLPClassifier(random_state=0).fit(X, X.sum(1) % 2).score(X, X.sum(1) % 2) == 1


def test_the_chosen_options_repeat_the_fit(fitted):
    model, X, y = pickle.loads(fitted[0]), *fitted[1:]
    assert model.hidden == model.solver == "auto"
    evident = {"weight_decay": "auto"} if model.chosen_["solver"] == "lm" else {}
    again = wr.MLPRegressor(random_state=0, **model.chosen_ | evident).fit(X, y)
    assert_same_bits(again.parameters_, model.parameters_)


def test_a_run_that_was_stopped_goes_on_to_the_same_bits(fitted, tmp_path):
    whole, X, y = pickle.loads(fitted[0]), *fitted[1:]
    model = wr.MLPRegressor(random_state=0, callback=lambda now: now.epoch == 7).fit(X, y)
    assert_same_bits(model.report_.errors, whole.report_.errors[:7])
    model.save(tmp_path / "model")
    model = wr.load(tmp_path / "model").partial_fit(X, y, epochs=whole.report_.epochs - 7)
    assert_same_bits(model.parameters_, whole.parameters_)


def test_a_stream_goes_on_from_a_fit_and_forgets_little(fitted):
    model, X, y = pickle.loads(fitted[0]), *fitted[1:]
    before, layers = model.score(X, y), model.chosen_["hidden"]
    for row in range(50):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert (model.chosen_["solver"], model.chosen_["hidden"]) == ("adam", layers)
    assert model.score(X, y) > before - 0.05


@pytest.mark.parametrize(
    "given",
    [
        {"hidden": (5, 4), "activation": "silu"},
        {"solver": "adam", "weight_decay": 0.02, "patience": 3},
        {"learning_rate": 0.003, "batch_size": 64, "max_epochs": 40},
        {"solver": "lm", "max_epochs": 20},
    ],
    ids=str,
)
def test_an_option_that_is_given_is_obeyed(given):
    X, _ = noisy(0, 100, 3)
    chosen = wr.MLPRegressor(random_state=0, **given).fit(X, np.sin(X[:, 0])).chosen_
    assert chosen | given == chosen
    assert "learning_rate" not in given or chosen["solver"] == "adam"


def test_the_papers_network_chooses_nothing():
    for option in ("hidden", "activation", "solver"):
        with pytest.raises(ValueError, match=option):
            wr.MLP(**{option: "auto"}).fit([[0], [1]], [0, 1])

"""A population as a set of subjects, and as an ensemble."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import widrow as wr

from support import assert_same_bits

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
BRIEF = {"hidden": 6, "max_epochs": 15}
NETWORKS = {
    "regressor": (lambda: wr.MLPRegressor(**BRIEF), lambda X: X[:, 0] * X[:, 1]),
    "in lanes": (lambda: wr.MLPRegressor(solver="sgd", **BRIEF), lambda X: X[:, :2] * 100),
    "two classes": (lambda: wr.MLPClassifier(**BRIEF), lambda X: X[:, 0] > 0),
    "text": (
        lambda: wr.MLPClassifier(class_weight={"b": 3}, **BRIEF),
        lambda X: np.array(list("abc"))[X.argmax(1)],
    ),
    "balanced": (
        lambda: wr.MLPClassifier(class_weight="balanced", **BRIEF),
        lambda X: 5 * (X[:, 0] > 1),
    ),
    "multilabel": (lambda: wr.MLPClassifier(**BRIEF), lambda X: 1 * (X > 0)),
}


@pytest.fixture(params=NETWORKS)
def task(request, rng):
    make, target = NETWORKS[request.param]
    X = rng.normal(size=(40, 3))
    return make, X, target(X)


def graded(model, X):
    network = getattr(model, "network", model)
    return model.predict_proba(X) if isinstance(network, wr.MLPClassifier) else model.predict(X)


def test_each_member_is_the_network_trained_alone(task):
    make, X, y = task
    members = wr.Population(make(), size=3, random_state=0).fit(X, y, probes=X[:2], record_every=99)
    np.testing.assert_allclose(members.responses_[:, -1], graded(members, X[:2]), atol=1e-12)
    members.partial_fit(X[:30], y[:30])
    for k, seed in enumerate(members.seeds_):
        alone = make().set_params(random_state=seed).fit(X, y).partial_fit(X[:30], y[:30])
        assert type(members[k]) is type(alone)
        assert members[k].chosen_["activation"] == alone.chosen_["activation"]
        np.testing.assert_allclose(graded(members, X)[k], graded(alone, X), atol=1e-8)
        assert_same_bits(members.predict(X)[k], members[k].predict(X))


def test_files_and_executors_keep_the_bits(task, tmp_path):
    make, X, y = task
    members = wr.Population(make(), size=3, random_state=0).fit(X, y, probes=X[:2])
    members.save(tmp_path / "members")
    with ThreadPoolExecutor(2) as pool:
        shared = wr.Population(make(), size=3, random_state=0).fit(X, y, executor=pool)
    twins = [wr.load(tmp_path / "members"), pickle.loads(pickle.dumps(members)), shared]
    assert_same_bits(twins[0].responses_, members.responses_)
    members.partial_fit(X[:30], y[:30])
    for twin in twins:
        assert type(twin.network) is type(members.network)
        assert_same_bits(twin.partial_fit(X[:30], y[:30]).parameters_, members.parameters_)
        assert_same_bits(twin.predict(X), members.predict(X))


@pytest.mark.parametrize("own_labels", [False, True])
@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_classifiers_with_data_of_their_own(rng, own_labels, classes):
    X = rng.normal(size=(2, 20, 3))
    y = np.array(list(classes))[X[..., : len(classes)].argmax(-1)]
    members = wr.Population(wr.MLPClassifier(4), size=2).partial_fit(X, y if own_labels else y[0])
    alone = wr.MLPClassifier(4, random_state=members.seeds_[1])
    alone.partial_fit(X[1], y[int(own_labels)])
    np.testing.assert_allclose(members.predict_proba(X)[1], alone.predict_proba(X[1]), atol=1e-12)
    assert members.classes_.tolist() == list(classes)


def test_sparse_rows(rng):
    sparse = pytest.importorskip("scipy.sparse")
    X, y = rng.poisson(0.1, (30, 50)), rng.integers(3, size=30)
    S = sparse.csr_array(X)
    dense, members = (
        wr.Population(wr.MLPClassifier(4, solver="sgd"), size=2, random_state=0).partial_fit(
            form, y, probes=form[:2]
        )
        for form in (X, S)
    )
    np.testing.assert_allclose(members.responses_, dense.responses_, atol=1e-12)
    np.testing.assert_allclose(
        members.hidden_activations(S), dense.hidden_activations(X), atol=1e-12
    )
    assert_same_bits(members.predict(S), dense.predict(X))


def test_an_ensemble_doubts_where_it_has_no_data(rng):
    X = rng.uniform(-1, 1, (60, 1))
    network = wr.MLPRegressor(8, solver="lm", max_epochs=20)
    ensemble = wr.Population(network, size=8, random_state=0).fit(X, np.sin(3 * X[:, 0]))
    inside, outside = ensemble.predict([[0.3], [3]]).std(axis=0)
    assert outside > 20 * inside


def test_options_act_on_fitted_members_and_shapes_wait(rng):
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    members = wr.Population(wr.MLPRegressor(3), size=2, random_state=0).partial_fit(X, y)
    members.network.removed = [None, np.ones((1, 3), bool)]
    assert np.ptp(members.predict(X), axis=1).max() == 0
    members.network = wr.MLPClassifier(3, max_epochs=2)
    with pytest.raises(ValueError, match="cannot change"):
        members.partial_fit(X, y > 0)
    assert members.fit(X, y > 0).predict(X).dtype == bool


def test_noise_and_lesions_are_one_expression(rng):
    members = wr.Population(wr.MLP(), size=5, random_state=0).partial_fit(*XOR)
    changed = members.parameters_ * (rng.random(members.parameters_.shape) > 0.3) + 0.1
    members.parameters_ = changed
    assert_same_bits(np.array([member.parameters_ for member in members]), changed)


def test_hidden_activations(rng):
    members = wr.Population(wr.MLP((3, 2)), size=4, random_state=0).partial_fit(*XOR)
    X = rng.normal(size=(4, 7, 2))
    shared, own = members.hidden_activations(X[0]), members.hidden_activations(X)
    assert [layer.shape for layer in own] == [(4, 7, 3), (4, 7, 2)]
    for k, member in enumerate(members):
        sums = X[k] @ member.weights_[0].T + member.biases_[0]
        np.testing.assert_allclose(own[0][k], 1 / (1 + np.exp(-sums)))
        assert_same_bits(shared[1][k], member.hidden_activations(X[0])[1])
    with pytest.raises(ValueError, match="differ in their hidden layers"):
        wr.Population(vary={"hidden": [2, 3]}).partial_fit(*XOR).hidden_activations(XOR[0])
    with pytest.raises(ValueError, match="MLPClassifier"):
        members.predict_proba(X)


def test_tidy_columns():
    pd = pytest.importorskip("pandas")
    vary = {"hidden": [(2,), (3, 2), (2,)], "learning_rate": [0.5, 1, 2]}
    members = wr.Population(vary=vary, random_state=0).partial_fit(*XOR, epochs=2)
    members.partial_fit(*XOR, epochs=4, probes=XOR[0], record_every=2)
    reports = pd.DataFrame(members.report_columns())
    assert list(reports) == ["member", *vary, "seed", "stop", "epochs", "error", "diverged"]
    assert reports.groupby("hidden").size().to_dict() == {(2,): 2, (3, 2): 1}
    assert reports.seed.tolist() == members.seeds_.tolist()
    errors = pd.DataFrame(members.error_columns()).query("learning_rate == 1")
    assert errors.epoch.tolist() == [1, 2, 3, 4, 5, 6]
    assert errors.error.tolist() == members[1].report_.errors.tolist()
    assert reports.error[1] == errors.error.iloc[-1]
    responses = pd.DataFrame(members.response_columns())
    assert len(responses) == 3 * 3 * 4
    last = responses.query("member == 2 and epoch == 4").sort_values("probe")
    assert last.response.tolist() == members.predict(XOR[0])[2].tolist()


def test_a_classifiers_responses_are_named_by_class():
    members = wr.Population(wr.MLPClassifier(3), size=2)
    columns = members.partial_fit(XOR[0], list("nyyn"), probes=[[0, 1]]).response_columns()
    assert columns["output"].tolist() == 4 * ["n", "y"]
    assert columns["response"][-1] == members.predict_proba([[0, 1]])[1, 0, 1]

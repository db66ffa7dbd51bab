"""Sparse matrices in every form, sound and unsound."""

import numpy as np
import pytest
import widrow as wr

from support import assert_same_bits, run_python

sparse = pytest.importorskip("scipy.sparse")

MODELS = {
    "Perceptron": lambda: wr.Perceptron(random_state=0),
    "PerceptronClassifier": lambda: wr.PerceptronClassifier(random_state=0),
    "LinearAssociator": lambda: wr.LinearAssociator("widrow_hoff", random_state=0),
    "MLP": lambda: wr.MLP(random_state=0),
    "MLPClassifier": lambda: wr.MLPClassifier(8, random_state=0),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


@pytest.fixture
def counts(rng):
    return rng.poisson(0.1, (40, 70)) * 1.0, rng.integers(0, 2, 40)


def scrambled(X, rng):
    """Each value in two parts, in random order, among zeros that are stored."""
    rows, columns = np.nonzero((X != 0) | (rng.random(X.shape) < 0.05))
    values = np.concatenate([X[rows, columns] - 3, np.full(len(rows), 3.0)])
    rows, columns = np.tile(rows, 2), np.tile(columns, 2)
    order = np.lexsort((rng.random(len(rows)), rows))
    starts = np.searchsorted(rows[order], np.arange(len(X) + 1))
    return sparse.csr_matrix((values[order], columns[order], starts), X.shape)


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


@each_model
def test_every_form_gives_the_same_bits(make, counts, rng):
    X, y = counts
    forms = [
        getattr(sparse, f"{name}_{kind}")(X)
        for name in ("csr", "csc", "coo", "bsr", "lil", "dok")
        for kind in ("array", "matrix")
    ]
    forms += [sparse.csr_array(X.astype(t)) for t in ("i1", "u2", "i4", "i8", "g")]
    forms += [scrambled(X, rng), wide_indices(X)]
    expected = make().partial_fit(forms[0], y, epochs=2)
    for form in forms:
        model = make().partial_fit(form, y, epochs=2)
        assert model.__getstate__()["_model"][0] == expected.__getstate__()["_model"][0]
        assert_same_bits(model.predict(form), expected.predict(forms[0]))


def test_the_callers_matrix_is_left_as_it_was(counts, rng):
    X = scrambled(counts[0], rng)
    before = [part.copy() for part in (X.data, X.indices, X.indptr)]
    wr.PerceptronClassifier().fit(X, counts[1]).predict(X)
    for part, copy in zip((X.data, X.indices, X.indptr), before, strict=True):
        assert_same_bits(part, copy)


def test_targets_of_one_dimension(counts):
    X, y = counts
    expected = wr.LinearAssociator().fit(X, y).predict(X)
    assert_same_bits(wr.LinearAssociator().fit(X, sparse.coo_array(y)).predict(X).ravel(), expected)


def test_a_repeated_truth_value_counts_once():
    X = sparse.csr_array((np.ones(3, bool), [1, 1, 0], [0, 3]), (1, 40))
    assert wr.LinearAssociator.from_weights(np.arange(1.0, 41)).predict(X) == [3]


@each_model
@pytest.mark.parametrize(
    ("part", "place", "value", "complaint"),
    [
        ("indices", 0, 70, "X at row 0 has the column index 70, but it has 70 columns"),
        ("indices", -1, -1, "X at row 39 has the column index -1"),
        ("indptr", 0, 1, "the indptr of X must start at 0"),
        ("indptr", 5, 0, "never fall"),
        ("indptr", -1, 10**6, "end within"),
        ("data", -1, np.nan, r"X at row 39, column \d+ is NaN"),
        ("data", 0, np.inf, r"X at row 0, column \d+ is inf"),
    ],
)
def test_unsound_rows_are_refused(make, counts, part, place, value, complaint):
    X, y = sparse.csr_array(counts[0]), counts[1]
    model = make().partial_fit(X, y)
    before = model.predict(counts[0])
    getattr(X, part)[place] = value
    for call in (
        lambda: model.fit(X, y),
        lambda: model.partial_fit(X, y),
        lambda: model.predict(X),
    ):
        with pytest.raises(ValueError, match=complaint):
            call()
    assert_same_bits(model.predict(counts[0]), before)


@pytest.mark.parametrize(("form", "part"), [("csc", "indices"), ("coo", "row"), ("coo", "col")])
def test_bad_indices_of_other_forms_are_refused(counts, form, part):
    X = sparse.csr_array(counts[0]).asformat(form)
    getattr(X, part)[3] = 10**8
    with pytest.raises(ValueError, match="X"):
        wr.LinearAssociator().fit(X, counts[1])


@each_model
def test_rows_without_any_value(make, counts):
    X, y = counts
    nothing = sparse.csr_array(X.shape)
    for model in (make().partial_fit(nothing, y), make().partial_fit(X, y)):
        np.testing.assert_allclose(model.predict(nothing), model.predict(0 * X), atol=1e-12)


def test_bad_sparse_targets_are_named(counts):
    X, Y = sparse.csr_array(counts[0]), np.eye(40)
    Y[7, 33] = 2
    for model in (wr.Perceptron(), wr.MLP(), wr.MLPClassifier()):
        with pytest.raises(ValueError, match="y at row 7, column 33 is 2"):
            model.fit(X, sparse.csr_array(Y))


@pytest.mark.parametrize("model", [wr.RBFNetwork(), wr.AutoAssociator(), wr.RBM()], ids=repr)
def test_other_models_say_what_to_do(model, counts):
    with pytest.raises(ValueError, match=r"X is sparse.*X\.toarray\(\)"):
        model.fit(sparse.csr_array(counts[0]), counts[1])


def test_too_many_columns_are_refused_at_once():
    code = """
import resource, widrow as wr
from scipy import sparse
resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
try:
    wr.PerceptronClassifier().fit(sparse.csr_array((2, 2**29)), [0, 1])
except MemoryError as error:
    print(error)
"""
    assert "hash into fewer" in run_python(code)


def test_memory_follows_the_nonzeros():
    """Written out, X would take 80 GB and y 1.6 GB."""
    code = """
import numpy as np, widrow as wr
from scipy import sparse
rng = np.random.default_rng(0)
def cues(n, width, each):
    starts = np.arange(n + 1) * each
    columns = rng.integers(width, size=n * each)
    return sparse.csr_array((np.ones(n * each), columns, starts), (n, width))
X, y = cues(100_000, 100_000, 3), rng.integers(2, size=100_000)
for model in wr.PerceptronClassifier(), wr.MLP(8, scale=True, momentum=0.5):
    model.partial_fit(X, y).predict(X)
wr.LinearAssociator(ridge=10, bias=True).fit(X, y).predict(X)
wr.LinearAssociator("widrow_hoff").partial_fit(cues(100_000, 100, 2), cues(100_000, 2000, 1))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(run_python(code)) < 400_000  # kilobytes

"""Any form of good data gives one result; bad data is refused by name, and changes nothing."""

import inspect
import re

import numpy as np
import pytest
import widrow as wr

from catalogue import CALLS, ENTRIES, KINDS, ROWS, UNITS, X, learned, over, quiet, snapshot

pytestmark = quiet

WITH_ARRAYS = [call for call in CALLS if call.arrays]
# The arguments that hold one pattern of the model's width a row.
PATTERNS = ("X", "cues", "states", "initial_states", "X_val", "probes")


def test_the_catalogue_has_every_kind_and_every_method():
    assert {entry.cls._kind for entry in KINDS} == set(wr._core.model_kinds())
    protocol = re.compile(r"_|get_|set_|save$|from_file$|to_onnx$|to_c$|\w+_columns$")
    for entry in KINDS:
        methods = {name for name, _ in inspect.getmembers(entry.cls, inspect.isroutine)}
        listed = {call.method for call in CALLS if call.entry.cls is entry.cls}
        assert {name for name in methods if not protocol.match(name)} == listed


def forms(array, folder):
    for dtype in [
        "?",
        "i1",
        "u1",
        "i2",
        "u2",
        "i4",
        "u4",
        "i8",
        "u8",
        "f2",
        "g",
        ">f8",
        ">i4",
        "O",
    ]:
        yield dtype, array.astype(dtype)
    yield "list", array.tolist()
    yield "Fortran", np.asfortranarray(array)
    yield "strided", np.repeat(array, 2, axis=-1)[..., ::2]
    yield "reversed", np.flip(np.flip(array).copy())
    yield "unaligned", np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)
    yield "read-only", np.broadcast_to(array, array.shape)
    yield "nothing masked", np.ma.array(array, mask=False)
    np.save(folder / "array.npy", array)
    yield "memory-mapped", np.load(folder / "array.npy", mmap_mode="r")


def outcome(call, **replaced):
    """The result; for a model, what it learned, since its file also has the type of the labels."""
    result = call(call.entry.fitted(), **replaced)
    return snapshot(list(learned(result).values()) if isinstance(result, wr.Model) else result)


@over("call", WITH_ARRAYS)
def test_every_form_of_an_array_gives_the_same_result(call, tmp_path):
    clean = outcome(call)
    folders = {name: tmp_path / name for name in call.arrays}
    for folder in folders.values():
        folder.mkdir()
    for each in zip(*(forms(call.arrays[k], v) for k, v in folders.items()), strict=True):
        arrays = {name: form for name, (_, form) in zip(folders, each, strict=True)}
        assert outcome(call, **arrays) == clean, each[0][0]
        for name, form in arrays.items():
            np.testing.assert_array_equal(form, call.arrays[name])


@over("call", WITH_ARRAYS)
@pytest.mark.parametrize("dtype", ["float64", "Int64", "boolean"])
def test_frames_give_the_same_result(call, dtype):
    pd = pytest.importorskip("pandas")
    frames = {
        name: (pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)).astype(dtype)
        for name, array in call.arrays.items()
    }
    assert outcome(call, **frames) == outcome(call)


@over("call", WITH_ARRAYS)
def test_the_callers_arrays_are_not_kept(call):
    model = call.entry.fitted()
    arrays = {name: array.copy() for name, array in call.arrays.items()}
    result = call(model, **arrays)
    before = snapshot([model, result])
    for array in arrays.values():
        array.fill(np.nan)
    assert snapshot([model, result]) == before


def spoiled(array):
    """The array with one bad element, at row 3 and column 2 or else its last row."""
    index = (min(3, len(array) - 1), 2)[: array.ndim]
    for dtype, value in [
        ("f8", np.nan),
        ("f8", np.inf),
        ("f4", -np.inf),
        ("f2", np.nan),
        ("c16", 1j),
        ("O", "high"),
        ("O", None),
    ]:
        bad = array.astype(dtype)
        bad[index] = value
        yield index, bad
        if dtype == "O":
            yield index, bad.tolist()
    bad = np.ma.array(array.copy())
    bad[index] = np.ma.masked
    yield index, bad


def refusal(call, model, **replaced):
    """The message of a call that must be refused, and must leave the model as it was."""
    before = snapshot(model)
    with pytest.raises((ValueError, TypeError)) as caught:
        call(model, **replaced)
    assert snapshot(model) == before
    return str(caught.value)


def naming(name, index):
    return rf"\b{name}(\.0)? at row {index[0]}" + (f", column {index[1]}" if index[1:] else "")


@over("call", WITH_ARRAYS)
def test_a_bad_value_is_named_by_array_row_and_column(call):
    model = call.entry.fitted()
    for name, array in call.arrays.items():
        for index, bad in spoiled(array):
            assert re.search(naming(name, index), refusal(call, model, **{name: bad})), (name, bad)


@over("call", (call for call in CALLS if call.method != "fit" and "X" in call.arrays))
def test_a_value_too_large_for_float32_is_named(call):
    if call.method == "fit_transform":
        call = next(c for c in CALLS if c.entry.cls is call.entry.cls and c.method == "transform")
    bad = call.arrays["X"].copy()
    bad[3, 2] = 1e39
    assert "X at row 3, column 2" in refusal(call, call.entry.fitted("f4"), X=bad)


@over("call", (call for call in CALLS if set(call.arrays) & set(PATTERNS)))
def test_a_wrong_shape_is_refused_with_what_was_expected_and_what_came(call):
    model = call.entry.fitted()
    for name in set(call.arrays) & set(PATTERNS):
        good = call.arrays[name]
        assert re.search(r"\b0\b", refusal(call, model, **{name: good[:0]}))
        assert refusal(call, model, **{name: 1.0})
        assert "rectangular" in refusal(call, model, **{name: [[0, 1], [1]]})
        if name != "X" or call.method not in ("fit", "fit_transform"):
            width = good.shape[1]
            numbers = re.findall(r"\d+", refusal(call, model, **{name: good[:, 1:]}))
            assert {str(width), str(width - 1)} <= set(numbers)
    for name in set(call.arrays) & {"y", "y_val", "sample_weight", "known"}:
        numbers = re.findall(r"\d+", refusal(call, model, **{name: call.arrays[name][1:]}))
        assert {str(ROWS), str(ROWS - 1)} <= set(numbers)


@over("call", (call for call in CALLS if call.trains or call.method == "predict"))
def test_one_dimension_is_refused_where_it_is_ambiguous(call):
    model = call.entry.fitted()
    if call.method == "partial_fit" and not call.entry.supervised:
        model = call.entry.make()
        with pytest.raises(ValueError, match=rf"\({ROWS},\)"):
            call(model, X=X[:, 0])
    else:
        assert f"({ROWS},)" in refusal(call, model, X=X[:, 0])


@over("call", (call for call in CALLS if "sample_weight" in call.arrays))
def test_weights_that_mean_nothing_are_refused(call):
    model = call.entry.fitted()
    assert "sample_weight at row 1" in refusal(call, model, sample_weight=[1, -1, 1, 1, 1, 1])
    assert "sample_weight" in refusal(call, model, sample_weight=np.zeros(ROWS))


def as_wide_as_the_fit(call):
    return [k for k, array in call.arrays.items() if k in PATTERNS and array.shape[1] == UNITS]


@over("call", filter(as_wide_as_the_fit, CALLS))
@pytest.mark.parametrize("columns", [list("abcdefgh"), list(range(UNITS))], ids=["text", "numbers"])
def test_reordered_columns_are_refused(call, columns):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=columns)
    model = call.entry.make().fit(**call.entry.data | {"X": frame})
    frames = dict.fromkeys(as_wide_as_the_fit(call), frame)
    call(model, **frames)
    for name in frames:
        if name != "X" or call.method not in ("fit", "fit_transform"):
            message = refusal(call, model, **frames | {name: frame[columns[::-1]]})
            assert str(columns) in message
            assert str(columns[::-1]) in message


@over("call", (c for c in CALLS if c.method != "fit" and np.ndim(c.arrays.get("y")) == 2))
def test_reordered_targets_are_refused(call):
    y = pytest.importorskip("pandas").DataFrame(call.arrays["y"], columns=list("uvw"))
    model = call.entry.make().fit(X, y)
    call(model, y=y)
    assert "['w', 'v', 'u']" in refusal(call, model, y=y[list("wvu")])


def test_a_reordered_row_and_reordered_centres_are_refused():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcdefgh"))
    memory = wr.Hopfield().fit(frame)
    assert memory.energy(frame.iloc[0]) == memory.energy(X[0])
    with pytest.raises(ValueError, match="another order"):
        memory.energy(frame.iloc[0, ::-1])
    with pytest.raises(ValueError, match="another order"):
        wr.RBFNetwork(centers=frame.iloc[:, ::-1]).fit(frame, X[:, 0])


@over("entry", KINDS)
def test_a_write_to_a_learned_array_is_refused_rather_than_lost(entry):
    model = entry.fitted()
    assert not any(array.flags.writeable for array in learned(model).values())
    if hasattr(model, "weights_"):
        with pytest.raises((ValueError, TypeError), match=r"read-only|copies"):
            model.weights_[0] = 0


@over("entry", (entry for entry in KINDS if entry.classifier))
def test_labels_of_another_type_are_not_scored_as_mistakes(entry):
    model = entry.fitted()
    with pytest.raises(ValueError, match="text"):
        model.score(X, entry.data["y"].astype(int).astype(str))


@over("entry", ENTRIES)
def test_a_refused_first_fit_leaves_no_model(entry):
    model = entry.make()
    for fit in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="NaN"):
            fit(**entry.data | {"X": X * np.nan})
        with pytest.raises(wr.NotFittedError):
            entry.answer(model)

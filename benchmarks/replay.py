"""Times through C++ and C whatever call a benchmark makes through Python.

The calls that reach the core are recorded once, and replay.cpp repeats them in a loop of its own.
"""

import ctypes
import functools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import widrow as wr
from widrow import _arrays, _core

_DTYPES = [np.dtype(code) for code in ("f4", "f8", "i1", "u1", "i4", "i8", "u8", "?")]
Loop = Callable[[int], object]


class _Array(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_size_t * 4),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("method", "name", "arguments")),
        ("arrays", ctypes.POINTER(_Array)),
        ("count", ctypes.c_size_t),
        ("epochs", ctypes.c_size_t),
        ("out", ctypes.c_void_p),
        ("outputs", ctypes.c_size_t),
    )


@functools.cache
def library() -> ctypes.CDLL:
    """replay.cpp, compiled against the installed widrow."""
    source, folder = Path(__file__).with_suffix(".cpp"), wr.get_library_dir()
    with tempfile.TemporaryDirectory() as scratch:
        built = f"{scratch}/replay.so"
        flags = ["-std=c++20", "-O2", "-shared", "-fPIC", f"-I{wr.get_include()}"]
        link = [f"-L{folder}", "-lwidrow", f"-Wl,-rpath,{folder}"]
        subprocess.run(
            [os.environ.get("CXX", "c++"), *flags, source, "-o", built, *link], check=True
        )
        loaded = ctypes.CDLL(built)
    loaded.replay_open.restype = ctypes.c_void_p
    return loaded


@dataclass
class _Recorded:
    model: bytes
    method: str
    name: str = ""
    arrays: dict[str, Any] = field(default_factory=dict)
    arguments: str = "{}"
    epochs: int | None = None


def _record(work: Callable[[], object]) -> list[_Recorded]:
    calls = []

    def train(core: _core.Model, arrays: dict[str, Any], epochs: int | None, _: object) -> None:
        description = json.dumps({"model": core.kind(), **json.loads(core.options())})
        method = "partial_fit" if core.fitted() else "fit"
        calls.append(_Recorded(core.to_bytes(), method, description, arrays, epochs=epochs))

    def call(core: _core.Model, operation: str, arrays: dict[str, Any], arguments: str) -> None:
        dense = not _arrays.is_sparse(arrays.get("X"))
        method = "predict" if operation == "predict" and dense else "call"
        calls.append(_Recorded(core.to_bytes(), method, operation, arrays, arguments))

    def save(core: _core.Model, path: bytes) -> None:
        calls.append(_Recorded(core.to_bytes(), "save", os.fsdecode(path)))

    def load(path: bytes) -> None:
        calls.append(_Recorded(Path(os.fsdecode(path)).read_bytes(), "load", os.fsdecode(path)))

    def spy(note: Callable[..., None], real: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: (note(*arguments), real(*arguments))[1]

    with ExitStack() as patches:
        for name, note in (("partial_fit", train), ("call", call), ("save", save), ("load", load)):
            spied = spy(note, getattr(_core.Model, name))
            patches.enter_context(mock.patch.object(_core.Model, name, spied))
        # A property outranks each model's own shortcut past `call`.
        shortcut = property(lambda model: lambda *_: None)
        patches.enter_context(mock.patch.object(wr.Model, "_quick", shortcut))
        work()
    return calls


def _named(name: str, values: Any) -> dict[str, np.ndarray]:
    """A sparse matrix is four arrays."""
    if not _arrays.is_sparse(values):
        return {name: np.asarray(_arrays.as_array(values, name), order="C")}
    parts = (*_arrays.compressed_rows(values, name)[:3], np.array(values.shape))
    return dict(
        zip((name + end for end in ("", ".indices", ".indptr", ".shape")), parts, strict=True)
    )


def _native(recorded: _Recorded, alive: list[object]) -> _Call:
    present = [(name, values) for name, values in recorded.arrays.items() if values is not None]
    given = {name: array for pair in present for name, array in _named(*pair).items()}
    arrays = [
        _Array(name.encode(), a.ctypes.data, _DTYPES.index(a.dtype), a.ndim, a.shape)
        for name, a in given.items()
    ]
    texts = (text.encode() for text in (recorded.method, recorded.name, recorded.arguments))
    call = _Call(*texts, (_Array * len(arrays))(*arrays), len(arrays), recorded.epochs or 1)
    if recorded.method == "predict":
        y = _core.Model.from_bytes(recorded.model).call("predict", given, "{}")["result"]
        given["out"] = np.empty(y.shape, given["X"].dtype)
        call.out, call.outputs = given["out"].ctypes.data, y.size // len(given["X"])
    alive.append(given)
    return call


@contextmanager
def native_loops(work: Callable[[], object]) -> Iterator[dict[str, Loop]]:
    """For "C++" and "C", a function that repeats `work`'s call. Empty unless it makes just one."""
    calls = _record(work)
    if len(calls) != 1:
        yield {}
        return
    alive: list[object] = []
    call, file = _native(calls[0], alive), calls[0].model
    subject = ctypes.c_void_p(library().replay_open(file, ctypes.c_size_t(len(file))))

    def loop(function: Any) -> Loop:
        return lambda repeats: function(subject, ctypes.byref(call), ctypes.c_size_t(repeats))

    try:
        yield {"C++": loop(library().replay_cpp), "C": loop(library().replay_c)}
    finally:
        library().replay_close(subject)

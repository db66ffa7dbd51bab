"""Jobs that are too large are refused before they start, and nothing leaks."""

import contextlib
import ctypes
import gc
import json
import re
import resource
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import widrow as wr

from catalogue import CALLS, ENTRIES, KINDS, LABELS, X, over, quiet, snapshot
from support import run_python

pytestmark = [quiet, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def status(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def noise(*shape):
    return np.random.default_rng(0).random(shape, "f4")


def signs(*shape):
    return np.where(noise(*shape) < 0.5, np.int8(-1), np.int8(1))


def machine(units=100):
    return wr.BoltzmannMachine.from_qubo(np.eye(units))


def sparse_machine(units):
    empty = np.empty(0, int)
    return wr.BoltzmannMachine()._assign(
        dict.fromkeys(["Q", "rows", "columns"], empty), n_units=units
    )


# Each needs at least 2 GB, which many a machine has, but the cap does not allow.
TOO_LARGE = {
    "RBF centres": lambda: wr.RBFNetwork(centers="inputs").fit(noise(225_000, 2), noise(225_000)),
    "fewer RBF centres": lambda: wr.RBFClassifier(centers="inputs", sigma=1).fit(
        noise(20_000, 2), signs(20_000)
    ),
    "Hopfield weights": lambda: wr.Hopfield().fit(signs(2, 10**6)).weights_,
    "Storkey": lambda: wr.Hopfield("storkey").fit(signs(2, 30_000)),
    "Hopfield trace": lambda: (
        wr.Hopfield().fit(X[:1]).recall(X, temperature=1, max_sweeps=10**8, trace=True)
    ),
    "box weights": lambda: wr.BrainStateInABox().fit(signs(2, 10**6)).weights_,
    "auto-associator weights": lambda: wr.AutoAssociator().fit(noise(2, 10**6)).weights_,
    "associator": lambda: wr.LinearAssociator().fit(noise(2, 50_000), noise(2, 50_000)),
    "perceptron": lambda: wr.Perceptron().fit(noise(2, 50_000), signs(2, 50_000)),
    "a class for each row": lambda: wr.PerceptronClassifier().fit(
        noise(10**5, 1), np.arange(10**5)
    ),
    "MLP": lambda: wr.MLPRegressor((20_000, 20_000)).fit(X, LABELS),
    "population": lambda: wr.Population(size=10**7).fit(X, LABELS),
    "RBM": lambda: wr.RBM(10**8).fit(X),
    "Boltzmann learning": lambda: wr.BoltzmannMachine(30_000).fit(X),
    "Boltzmann weights": lambda: sparse_machine(10**6).weights_,
    "reads": lambda: machine().anneal(10**8),
    "samples": lambda: machine().sample(10**8),
    "a result": lambda: wr.LinearAssociator.from_weights(noise(10**5, 1)).predict(noise(10**5, 1)),
}


def messages_under_a_cap():
    cap = status("VmSize") + 10**9
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    messages = {}
    for name, job in TOO_LARGE.items():
        with pytest.raises(MemoryError) as caught:
            job()
        messages[name] = str(caught.value)
    # None of them began to fill the room that there was.
    assert status("VmHWM") < 400e6
    return messages


def test_a_job_too_large_for_the_cap_is_refused_with_its_size_and_a_way_round():
    code = "import json, contracts.test_memory as t; print(json.dumps(t.messages_under_a_cap()))"
    for name, message in json.loads(run_python(code, OMP_NUM_THREADS="2")).items():
        assert re.search(r"needs [\d.e+]+ GB of memory, and .* is free; \w+", message), name


@pytest.mark.parametrize("size", [2**40, 2**61, 2**63 - 1, 2**64 - 1, 2**70])
def test_sizes_that_overflow_are_refused(size):
    memory = wr.Hopfield().fit(X[:1])
    for job in (
        lambda: wr.MLP((size,)).fit(X, LABELS),
        lambda: wr.MLP((size, size)).fit(X, LABELS),
        lambda: wr.Population(size=size).fit(X, LABELS),
        lambda: wr.RBM(size).fit(X),
        lambda: wr.RBM.from_weights(X).sample(size),
        lambda: wr.BoltzmannMachine(size).fit(X),
        lambda: wr.BoltzmannMachine(statistics="sampled", n_chains=size).fit(X),
        lambda: wr.RBFNetwork(degree=size).fit(X, LABELS),
        lambda: machine().anneal(size),
        lambda: machine().sample(size),
        lambda: machine().sample(size, n_chains=size),
        lambda: machine().temperatures(size),
        lambda: sparse_machine(size),
        lambda: memory.scan_capacity([1], n_units=size),
        lambda: memory.recall(X, temperature=1, max_sweeps=size, trace=True),
    ):
        with pytest.raises((MemoryError, ValueError), match=r"\d"):
            job()


@over("call", (call for call in CALLS if list(call.arrays) in (["X"], ["states"]) or call.trains))
def test_more_rows_than_any_memory_holds_are_refused(call):
    model = call.entry.fitted()
    before = snapshot(model)
    name, array = next(iter(call.arrays.items()))
    with pytest.raises(MemoryError):
        call(model, **{name: np.broadcast_to(array[0], (2**50, array.shape[1]))})
    assert snapshot(model) == before


def fits_under_a_cap(megabytes, threads, opened):
    """Prints how many of the threads' fits succeed. The others must raise MemoryError."""
    patterns = np.random.default_rng(0).normal(size=(200, 150))
    if opened:
        wr.AutoAssociator().fit(patterns[:2, :2])
    ready, capped, ends = threading.Barrier(threads + 1), threading.Event(), []

    def fit():
        with pytest.raises(ValueError, match="NaN"):  # a thread's first error allocates
            wr.AutoAssociator().fit(X * np.nan)
        ready.wait()
        capped.wait()
        try:
            ends.append(len(wr.AutoAssociator(n_threads=1).fit(patterns).eigenvalues_))
        except MemoryError:
            ends.append(0)

    pool = [threading.Thread(target=fit) for _ in range(threads)]
    for thread in pool:
        thread.start()
    ready.wait()
    cap = status("VmSize") + megabytes * 10**6
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    capped.set()
    for thread in pool:
        thread.join()
    print(*ends)


@pytest.mark.parametrize(
    ("megabytes", "threads", "opened", "rank"),
    [(20, 1, True, 150), (20, 6, True, 150), (60, 3, False, 0), (120, 6, False, 150)],
)
def test_lapack_never_ends_the_process_under_a_cap(megabytes, threads, opened, rank):
    code = f"import contracts.test_memory as t; t.fits_under_a_cap{megabytes, threads, opened}"
    assert run_python(code).split() == [str(rank)] * threads


def test_an_eigenproblem_beyond_lapack_is_refused_before_it_starts():
    with pytest.raises(MemoryError, match=r"order 32687.*allow 32686"):
        wr.AutoAssociator().fit(np.broadcast_to(1.0, (32_687, 40_000)))


class Heap(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def growth(work):
    """The bytes and the Python objects that each of three runs of `work` leaves, at the least.

    Caches fill and settle, but a leak shows every time.
    """
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    mallinfo.restype = Heap

    def in_use():
        gc.collect()
        counts = mallinfo().counts
        return np.array([counts[4] + counts[7], sys.getallocatedblocks()])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        levels = [in_use()]
        for _ in range(3):
            work()
            levels.append(in_use())
    return np.diff(levels, axis=0).min(axis=0)


def test_a_million_small_calls_leak_nothing():
    models = {str(entry): entry.fitted() for entry in ENTRIES}
    calls = [(call, call.entry.fitted()) for call in CALLS if not call.trains]
    network, bad = models["MLP-sgd"], X * np.nan

    def work():
        for _ in range(10**6 // 3):
            network.predict(X)
        for call, model in calls * 250:
            call(model)
        for entry in KINDS * 250:
            with contextlib.suppress(ValueError):
                entry.answer(models[str(entry)], bad)

    held, objects = growth(work)
    assert held < 8000  # 32 bytes, the least block, for each call of any one operation
    assert objects < 100


def test_a_thousand_lives_of_each_model_leak_nothing():
    def work():
        for entry in KINDS:
            cls, options, data = entry.cls, entry.make().get_params(deep=False), entry.data
            for _ in range(334):
                cls(**options).fit(**data)

    held, objects = growth(work)
    assert held < 8000
    assert objects < 100

"""Time and memory at a usual size and at ten times it: ``python -m benchmarks.scaling [PATTERN]``.

Each call runs in a fresh process, on one thread. Memory is the peak that the call adds to the
process, its result included. "Deaf" is the longest that Ctrl-C would wait, at the larger size.
It reads /proc, so it needs Linux.
"""

import argparse
import ctypes
import multiprocessing
import os
import re
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import widrow as wr

FOLDER = tempfile.TemporaryDirectory()
FEW_EPOCHS = {"max_epochs": 2, "tol": None, "random_state": 0}


@dataclass(frozen=True)
class Job:
    name: str
    size: int
    # The powers of the size in the time and in the memory that the job itself needs.
    powers: tuple[int, int]
    prepare: Callable[[int], Callable[[], object]]


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "f4")


def signs(*shape):
    return np.where(noise(*shape) < 0, np.int8(-1), np.int8(1))


def table(rows, inputs=50):
    X = noise(rows, inputs)
    return X, np.sin(X[:, 0]) + X[:, 1]


def labelled(rows):
    X, y = table(rows)
    return X, np.digitize(y, [-1, 0, 1])


def binary(rows):
    X, y = table(rows)
    return X, y > 0


def fit(model, data):
    return lambda n: partial(model.fit, *data(n))


def use(model, data, method):
    def prepare(n):
        arrays = data(n)
        return partial(getattr(model.fit(*(a[:1000] for a in arrays)), method), arrays[0])

    return prepare


def recall(model, patterns):
    def prepare(n):
        stored = patterns(n)
        cues = stored[:20] * np.where(noise(20, stored.shape[1]) < -1.3, -1, 1).astype("i1")
        return partial(model.fit(stored).recall, cues)

    return prepare


def ring(units):
    from scipy.sparse import diags_array

    J = diags_array([noise(units - 1), noise(units - 100)], offsets=[1, 100])
    return wr.BoltzmannMachine.from_ising(None, J, random_state=0)


def images(rows):
    return (noise(rows, 200) > 0,)


def patterns(units):
    return signs(50, units)


def population(size):
    return wr.Population(wr.MLP(**FEW_EPOCHS), size), noise(100, 8), noise(100) > 0


def filed(model, loading):
    def prepare(n):
        path, made = Path(FOLDER.name, "model"), model(n)
        made.save(path)
        return partial(wr.load if loading else made.save, path)

    return prepare


def crowd(size):
    return wr.Population.fit(*population(size))


def layer(outputs):
    return wr.LinearAssociator.from_weights(noise(outputs, 5000))


def named(rows):
    X, y = labelled(rows)
    return X, np.array(["low", "fair", "good", "high"], object)[y]


def lattice(units):
    from scipy.sparse import diags_array

    J = diags_array([-np.ones(units - 1), -np.ones(units - 100)], offsets=[1, 100])
    return wr.BoltzmannMachine.from_ising(None, J, random_state=0)


def spikes(units, rows=20_000):
    return (noise(rows, units) + 0.3 * noise(rows, 1) > 1.8,)


def documents(rows, words=50_000):
    from scipy.sparse import csr_array

    columns = np.random.default_rng(0).integers(0, words, 30 * rows)
    X = csr_array((np.ones(30 * rows, "f4"), columns, 30 * np.arange(rows + 1)), (rows, words))
    return X, X @ noise(words) > 0


def wide_network(units):
    return wr.MLP((units,)).partial_fit(*binary(10), epochs=0)


LINEAR = (1, 1)
JOBS = [
    Job("Perceptron.fit, rows", 10**5, LINEAR, fit(wr.Perceptron(**FEW_EPOCHS), binary)),
    Job(
        "PerceptronClassifier.fit, rows",
        10**5,
        LINEAR,
        fit(wr.PerceptronClassifier(**FEW_EPOCHS), labelled),
    ),
    Job("LinearAssociator.fit, rows", 10**5, (1, 0), fit(wr.LinearAssociator(), table)),
    Job(
        "LinearAssociator.fit, inputs",
        200,
        (2, 2),
        fit(wr.LinearAssociator(), partial(table, 5000)),
    ),
    Job(
        "LinearAssociator.predict, rows",
        10**5,
        LINEAR,
        use(wr.LinearAssociator(), table, "predict"),
    ),
    Job(
        "AutoAssociator.fit, units",
        10**4,
        LINEAR,
        fit(wr.AutoAssociator(), lambda n: [noise(200, n)]),
    ),
    Job("AutoAssociator.recall, rows", 10**5, LINEAR, use(wr.AutoAssociator(), table, "recall")),
    Job("Hopfield.fit, units", 10**5, LINEAR, fit(wr.Hopfield(), lambda n: [patterns(n)])),
    Job(
        "Hopfield.fit (pinv), units", 500, (2, 2), fit(wr.Hopfield("pinv"), lambda n: [patterns(n)])
    ),
    Job(
        "Hopfield.fit (storkey), units",
        500,
        (2, 2),
        fit(wr.Hopfield("storkey"), lambda n: [patterns(n)]),
    ),
    Job("Hopfield.recall, units", 10**5, LINEAR, recall(wr.Hopfield(), patterns)),
    Job("BrainStateInABox.recall, units", 10**4, LINEAR, recall(wr.BrainStateInABox(), patterns)),
    Job(
        "ModernHopfield.recall, patterns",
        10**5,
        (1, 0),
        recall(wr.ModernHopfield(), lambda n: noise(n, 50)),
    ),
    Job("BoltzmannMachine.anneal, units", 10**5, LINEAR, lambda n: partial(ring(n).anneal, 8, 10)),
    Job(
        "BoltzmannMachine.sample, units",
        10**5,
        LINEAR,
        lambda n: partial(ring(n).sample, 5, burn_in=5),
    ),
    Job(
        "BoltzmannMachine.fit, units",
        50,
        (2, 2),
        fit(wr.BoltzmannMachine(**FEW_EPOCHS), lambda n: [patterns(n)]),
    ),
    Job("RBM.fit, rows", 10**4, LINEAR, fit(wr.RBM(**FEW_EPOCHS), images)),
    Job("RBM.transform, rows", 10**4, LINEAR, use(wr.RBM(**FEW_EPOCHS), images, "transform")),
    Job("MLP.fit, rows", 10**5, LINEAR, fit(wr.MLP(**FEW_EPOCHS), binary)),
    Job("MLPClassifier.fit, rows", 10**5, LINEAR, fit(wr.MLPClassifier(**FEW_EPOCHS), labelled)),
    Job(
        "MLPRegressor.predict, rows",
        10**5,
        LINEAR,
        use(wr.MLPRegressor(**FEW_EPOCHS), table, "predict"),
    ),
    Job(
        "Population.fit, members",
        5000,
        LINEAR,
        lambda n: partial(wr.Population.fit, *population(n)),
    ),
    Job(
        "RBFNetwork.fit, centres",
        500,
        (3, 2),
        fit(wr.RBFNetwork(centers="inputs", sigma=3), partial(table, inputs=20)),
    ),
    Job(
        "RBFNetwork.fit (200 centres), rows",
        5 * 10**4,
        LINEAR,
        fit(wr.RBFNetwork(centers=200, random_state=0), partial(table, inputs=5)),
    ),
    Job(
        "RBFNetwork.predict, rows",
        10**5,
        LINEAR,
        use(wr.RBFNetwork(sigma=1), partial(table, inputs=5), "predict"),
    ),
    Job(
        "PerceptronClassifier.fit (text labels), rows",
        2 * 10**5,
        LINEAR,
        fit(wr.PerceptronClassifier(**FEW_EPOCHS), named),
    ),
    Job(
        "RBFNetwork.fit (patches), rows",
        20_000,
        LINEAR,
        fit(wr.RBFNetwork(), partial(table, inputs=2)),
    ),
    Job(
        "MLPRegressor.fit (defaults), rows",
        10**4,
        LINEAR,
        fit(wr.MLPRegressor(random_state=0), partial(table, inputs=8)),
    ),
    Job("MLP.fit (lm), rows", 10**4, (1, 0), fit(wr.MLP(solver="lm", **FEW_EPOCHS), binary)),
    Job("MLP.to_c, units", 1000, LINEAR, lambda n: wide_network(n).to_c),
    Job(
        "Perceptron.fit (sparse), rows", 10**5, LINEAR, fit(wr.Perceptron(**FEW_EPOCHS), documents)
    ),
    Job("MLP.fit (sparse), rows", 10**5, LINEAR, fit(wr.MLP(**FEW_EPOCHS), documents)),
    Job(
        "BoltzmannMachine.solve, units",
        10**4,
        LINEAR,
        lambda n: partial(ring(n).solve, max_rounds=20),
    ),
    Job(
        "BoltzmannMachine.sample (clusters), units",
        10**5,
        LINEAR,
        lambda n: partial(lattice(n).sample, 5, 2.3, burn_in=5, update="cluster"),
    ),
    Job(
        "BoltzmannMachine.sample (jumps), units",
        10**5,
        LINEAR,
        lambda n: partial(lattice(n).sample, 5, 2.0, burn_in=5, update="jump"),
    ),
    Job("BoltzmannMachine.log_partition, units", 300, LINEAR, lambda n: ring(n).log_partition),
    Job(
        "BoltzmannMachine.fit (inverse Ising), units",
        30,
        (2, 2),
        fit(wr.BoltzmannMachine(random_state=0), spikes),
    ),
    Job("LinearAssociator.save, outputs", 2000, (1, 0), filed(layer, False)),
    Job("LinearAssociator.load, outputs", 2000, LINEAR, filed(layer, True)),
    Job("Population.save, members", 2000, LINEAR, filed(crowd, False)),
    Job("Population.load, members", 2000, LINEAR, filed(crowd, True)),
]


def status(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def observe(call):
    """The seconds, the added bytes, and the longest wait of a signal's handler."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = status("VmRSS")
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    call()
    heard.append(time.perf_counter())
    signal.setitimer(signal.ITIMER_REAL, 0)
    return heard[-1] - heard[0], status("VmHWM") - resident, np.diff(heard).max()


def measure(index, size):
    warnings.simplefilter("ignore", wr.ConvergenceWarning)
    # Another thread prepares, so that the call finds no working memory left over.
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(JOBS[index].prepare, size).result()
    return observe(call)


def row(job, small, large):
    cells = [f"{job.name} {job.size:,}"]
    for k, unit in enumerate((1e-3, 1e6)):
        cells += [
            f"{small[k] / unit:.1f}",
            f"{large[k] / unit:.1f}",
            f"{large[k] / max(small[k], 1e-9):.1f} ({10 ** job.powers[k]})",
        ]
    return f"| {' | '.join(cells)} | {1e3 * large[2]:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names")
    pattern = parser.parse_args().pattern
    os.environ["OMP_NUM_THREADS"] = "1"
    print("| Call, usual size | ms | at 10x | growth (needed) ", end="")
    print("| MB | at 10x | growth (needed) | deaf, ms |\n" + "|---" * 8 + "|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for index, job in enumerate(JOBS):
            if re.search(pattern, job.name):
                small, large = (pool.apply(measure, (index, k * job.size)) for k in (1, 10))
                print(row(job, small, large), flush=True)


if __name__ == "__main__":
    main()

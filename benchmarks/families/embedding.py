"""One float32 row a call, from to_c's header and from the library, beside Eigen and plain loops.

All are compiled with -O3 -march=native. It needs Eigen 3's headers: Debian's libeigen3-dev, or a
folder in EIGEN3_INCLUDE_DIR.
"""

import ctypes
import functools
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import widrow as wr

from ..race import Race, Setting, Skip, close, target

EIGEN = Path(os.environ.get("EIGEN3_INCLUDE_DIR", "/usr/include/eigen3"))
SOURCE = Path(__file__).parents[1] / "embedding.cpp"
ROWS = 2000
Sizes = tuple[int, int, int, int]


@functools.cache
def compiled(sizes: Sizes, unit: str) -> ctypes.CDLL:
    if not EIGEN.is_dir():
        raise Skip(f"Eigen is not in {EIGEN}")
    rng = np.random.default_rng(0)
    shapes = list(zip(sizes[1:], sizes, strict=False))
    weights = [rng.normal(0, shape[1] ** -0.5, shape).astype(np.float32) for shape in shapes]
    biases = [rng.normal(0, 0.1, shape[0]) for shape in shapes]
    model = wr.MLP.from_weights(weights, biases, activation=unit, output="linear")
    with tempfile.TemporaryDirectory() as folder:
        model.to_c(f"{folder}/net.h")
        model.save(f"{folder}/net")
        flags = [
            "-std=gnu++17",
            "-O3",
            "-march=native",
            "-fopenmp-simd",
            "-DNDEBUG",
            "-shared",
            "-fPIC",
        ]
        flags += [f"-DHIDDEN={sizes[1]}", f"-DRELU={unit == 'relu':d}"]
        flags += [f"-I{path}" for path in (folder, EIGEN, wr.get_include())]
        link = [f"-L{wr.get_library_dir()}", "-lwidrow", f"-Wl,-rpath,{wr.get_library_dir()}"]
        compiler = os.environ.get("CXX", "c++")
        subprocess.run([compiler, *flags, SOURCE, "-o", f"{folder}/net.so", *link], check=True)
        library = ctypes.CDLL(f"{folder}/net.so")
        parameters = model.parameters_
        if library.prepare(f"{folder}/net".encode(), parameters.ctypes) != 0:
            raise RuntimeError("the library did not load the network")
    return library


def race(s: Setting, ours: str, peers: dict[str, str], sizes: Sizes, unit: str, wait: bool) -> Race:
    X = s.rng.normal(size=(ROWS, sizes[0])).astype(np.float32)

    def contestant(name: str) -> Callable[[], np.ndarray]:
        function = compiled(sizes, unit)[name]
        y, slopes = (np.zeros((ROWS, n), np.float32) for n in (sizes[-1], sizes[-1] * sizes[0]))
        arguments = X.ctypes, y.ctypes, slopes.ctypes, ROWS, wait
        return lambda: (function(*arguments), slopes if name.endswith("jacobian") else y)[1]

    rivals = {label: contestant(name) for label, name in peers.items()}
    return Race(contestant(ours), rivals, close(1e-4), "float32", ROWS, "row")


def enter(name: str, ratio: float, ours: str, peers: dict[str, str], *setting: object) -> None:
    sizes, unit, _ = setting
    title = f"{name}, {'-'.join(map(str, sizes))} {unit}"
    target(title, ratio)(lambda s: race(s, ours, peers, *setting))


PREDICTORS = {
    "Eigen": "eigen_predict",
    "plain loops": "plain_predict",
    "tuned loops": "tuned_predict",
}
for _sizes, _ratio in {(2, 8, 8, 1): 1, (3, 16, 16, 1): 1, (8, 64, 64, 4): 2}.items():
    for _wait, _how in {False: "", True: " in a feedback loop"}.items():
        enter(f"to_c predict{_how}", _ratio, "header_predict", PREDICTORS, _sizes, "tanh", _wait)
        enter(f"library predict{_how}", 1, "library_predict", PREDICTORS, _sizes, "tanh", _wait)
    for _unit, (_name, _ours) in itertools.product(
        ("tanh", "relu"), {"to_c": "header_jacobian", "library": "library_jacobian"}.items()
    ):
        _peers = {"plain loops": "plain_jacobian", "tuned loops": "tuned_jacobian"}
        enter(f"{_name} value and Jacobian", 2, _ours, _peers, _sizes, _unit, False)

"""What one core of this machine can do at best: ``python -m benchmarks.limits``."""

import os
import tempfile
import timeit
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

SIDE = 1536
LARGE = 400_000_000  # bytes, beyond any cache
FILE = 30_000_000


def least(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=7))


def multiply_adds(dtype: str) -> float:
    a, b, out = np.ones((3, SIDE, SIDE), dtype)
    return SIDE**3 / least(lambda: np.matmul(a, b, out=out))


def synced_write(data: bytes) -> None:
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def main() -> None:
    values, data = np.ones(LARGE // 8), os.urandom(FILE)
    with threadpool_limits(1):
        rates = {
            "billion float32 multiply-adds": multiply_adds("f4"),
            "billion float64 multiply-adds": multiply_adds("f8"),
            "GB read from memory": LARGE / least(lambda: values @ values),
            "GB copied to fresh memory": LARGE / least(values.copy),
            "GB written to disk and synced": FILE / least(lambda: synced_write(data)),
        }
    for name, rate in rates.items():
        print(f"{rate / 1e9:6.3g} {name} a second")


if __name__ == "__main__":
    main()

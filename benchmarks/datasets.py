"""Public data that the benchmarks read where it is installed."""

import gzip
from pathlib import Path

import numpy as np

from .race import Skip

# Where Debian's dataset-fashion-mnist puts Zalando Research's images.
FASHION = Path("/usr/share/datasets/fashion-mnist")


def fashion_mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The pixels / 255 as float32, and the labels, of "train" or "t10k"."""
    if not FASHION.is_dir():
        raise Skip("dataset-fashion-mnist is not installed")

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    pixels = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return pixels / np.float32(255), read(f"{part}-labels-idx1-ubyte.gz", 8)

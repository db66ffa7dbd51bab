"""What a benchmark is: a function from a Setting to a Race, registered by a decorator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

SIZES = ("tiny", "middling", "large")


class Skip(Exception):
    """The benchmark does not apply to this setting, or its data is not there."""


@dataclass(frozen=True)
class Setting:
    rng: np.random.Generator
    size: str = "middling"
    dtype: type[np.floating[Any]] = np.float32
    awkward: bool = False
    threads: int = 1
    data: Path | None = None

    def pick(self, tiny: int, middling: int, large: int) -> int:
        """An odd number within a fifth of this size's, so never a multiple of the vector width."""
        usual = (tiny, middling, large)[SIZES.index(self.size)]
        return round(usual * self.rng.uniform(0.8, 1.2)) | 1

    def given(self, array: np.ndarray) -> np.ndarray:
        """An input as the user holds it: floats in this dtype; Fortran order if `awkward`."""
        typed = array.astype(self.dtype) if array.dtype.kind == "f" else array
        return np.asfortranarray(typed) if self.awkward else np.ascontiguousarray(typed)


@dataclass(frozen=True)
class Race:
    """The same work done by widrow and by each peer. Each callable returns its result.

    `ours` makes one public call into the core that matters, and can be run again and again.
    `agree(ours, theirs)` says whether our result is as good as a peer's.
    """

    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool]
    shape: str = ""
    count: float = 1
    unit: str = "call"
    # For a peer that is given less of the work, because all of it would take too long.
    peer_counts: Mapping[str, float] = field(default_factory=dict)
    # The interface whose time the ratio is for: "Python", "C++" or "C".
    interface: str = "Python"


@dataclass(frozen=True)
class NativePeer:
    """A peer that is timed in a C loop: `loop(repeats)`. Calling it gives its result."""

    result: Callable[[], Any]
    loop: Callable[[int], object]

    def __call__(self) -> Any:
        return self.result()


@dataclass(frozen=True)
class Benchmark:
    name: str
    build: Callable[[Setting], Race]
    target: float | None

    @property
    def module(self) -> str:
        return str(getattr(self.build, "func", self.build).__module__)  # it may be a partial

    @property
    def title(self) -> str:
        """The name, after its family's unless it starts with a class."""
        family = self.module.rpartition(".")[2]
        return self.name if self.name[0].isupper() else f"{family}: {self.name}"


BENCHMARKS: list[Benchmark] = []
Builder = Callable[[Setting], Race]


def target(name: str, ratio: float | None) -> Callable[[Builder], Builder]:
    """A fixed shape, with the ratio to the fastest peer that it should reach."""

    def register(build: Builder) -> Builder:
        BENCHMARKS.append(Benchmark(name, build, ratio))
        return build

    return register


def survey(name: str) -> Callable[[Builder], Builder]:
    """One public operation, run at every size, in both precisions, on drawn shapes."""
    return target(name, None)


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    """Agreement to a share of the peer's largest value."""

    def agree(ours: Any, theirs: Any) -> bool:
        ours, theirs = np.ravel(ours).astype(float), np.ravel(theirs).astype(float)
        return bool(np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max())

    return agree

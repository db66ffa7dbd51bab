"""Runs the benchmarks whose names match a pattern: ``python -m benchmarks PATTERN``."""

import argparse
import importlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def best_time(work: Callable[[], Any], seconds: float) -> tuple[float, Any]:
    """The least time of one call, after a first that warms up, and the result."""
    result = work()
    best, repeats, end = float("inf"), 1, time.perf_counter() + seconds
    while best == float("inf") or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        taken = time.perf_counter() - start
        best = min(best, taken / repeats)
        repeats *= 4 if taken < 2e-3 else 1
    return best, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", help="a module of benchmarks/families")
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--sizes", nargs="+", default=["tiny", "middling", "large"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--awkward", action="store_true")
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(args.threads)

    import numpy as np

    from .race import BENCHMARKS, Setting, Skip

    importlib.import_module(f"benchmarks.families.{args.family}")
    for benchmark in (b for b in BENCHMARKS if re.search(args.pattern, b.name)):
        grid = [(size, dtype) for size in args.sizes for dtype in args.dtypes]
        for size, dtype in [("middling", "float32")] if benchmark.target else grid:
            rng = np.random.default_rng(args.seed)
            setting = Setting(
                rng, size, np.dtype(dtype).type, args.awkward, args.threads, args.data
            )
            try:
                race = benchmark.build(setting)
            except Skip:
                continue
            ours, result = best_time(race.ours, args.seconds)
            line = f"{benchmark.name} {race.shape} {'' if benchmark.target else dtype}"
            line += f": {ours / race.count * 1e6:.4g} us/{race.unit}"
            for name, work in race.peers.items():
                theirs, expected = best_time(work, args.seconds)
                ratio = theirs / race.peer_counts.get(name, race.count) / (ours / race.count)
                line += (
                    f" | {name} {ratio:.2f}x{'' if race.agree(result, expected) else ' DISAGREES'}"
                )
            print(line + (f" (target {benchmark.target})" if benchmark.target else ""), flush=True)


if __name__ == "__main__":
    main()

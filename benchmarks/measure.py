"""Runs races in this process, under one instruction set and thread count, and prints JSON lines."""

import argparse
import ctypes
import importlib
import json
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import widrow as wr

from .race import BENCHMARKS, Benchmark, NativePeer, Race, Setting, Skip
from .replay import Loop, native_loops


class Timer:
    """The least time of one call, over turns that alternate with the rivals' turns."""

    def __init__(self, work: Callable[[], Any] | None = None, loop: Loop | None = None) -> None:
        def in_python(repeats: int) -> None:
            for _ in range(repeats):
                work()

        self.loop = loop or in_python
        self.best, self.spent, self.repeats = float("inf"), 0.0, 1

    def turn(self, until: float) -> None:
        while self.spent < until:
            start = time.perf_counter()
            self.loop(self.repeats)
            taken = time.perf_counter() - start
            self.best, self.spent = min(self.best, taken / self.repeats), self.spent + taken
            self.repeats *= 4 if taken < 1e-3 else 1


def resident(key: str) -> int:
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def with_peak_memory(work: Callable[[], Any]) -> tuple[Any, int]:
    """The result, and how far the resident memory rose on the way to it."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    return work(), resident("VmHWM") - before


def run(race: Race, seconds: float, native: bool, threads: int) -> dict[str, Any]:
    result, memory = with_peak_memory(race.ours)
    disagrees = [name for name, work in race.peers.items() if not race.agree(result, work())]
    peers = {
        name: Timer(loop=work.loop) if isinstance(work, NativePeer) else Timer(work)
        for name, work in race.peers.items()
    }
    with native_loops(race.ours if native or race.interface != "Python" else lambda: None) as loops:
        ours = {"Python": Timer(race.ours)} | {
            name: Timer(loop=loop) for name, loop in loops.items()
        }
        for share in (1 / 3, 2 / 3, 1) if threads == 1 else (1,):
            time.sleep(0.15 * (threads > 1))  # a peer's idle threads spin for a tenth of a second
            for timer in (*ours.values(), *peers.values()):
                timer.turn(seconds * share)
    times = {name: t.best / race.peer_counts.get(name, race.count) for name, t in peers.items()}
    own = {name: timer.best / race.count for name, timer in ours.items()}
    return {
        "shape": race.shape,
        "unit": race.unit,
        "interface": race.interface,
        "ours": own,
        "peers": times,
        "ratio": min(times.values()) / own[race.interface],
        "disagrees": disagrees,
        "memory": memory,
    }


def variants(benchmark: Benchmark, args: argparse.Namespace) -> Iterator[tuple[str, str, bool]]:
    if benchmark.target:
        yield "middling", "float32", False
        return
    grid = [(size, dtype, False) for size in args.sizes for dtype in args.dtypes]
    grid += [(args.sizes[len(args.sizes) // 2], args.dtypes[-1], True)] * args.convert
    draw = zlib.crc32(benchmark.name.encode()) + args.seed
    yield from [grid[draw % len(grid)]] if args.quick else grid


def measure(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    module = importlib.import_module(f"benchmarks.families.{args.family}")
    for index, benchmark in enumerate(b for b in BENCHMARKS if b.module == module.__name__):
        kind = "targets" if benchmark.target else "survey"
        if not re.search(args.match, benchmark.name) or args.only not in (None, kind):
            continue
        for size, dtype, convert in variants(benchmark, args):
            rng = np.random.default_rng([args.seed, index])
            setting = Setting(rng, size, np.dtype(dtype).type, convert, args.threads, args.data)
            try:
                race = benchmark.build(setting)
                timed = run(race, args.seconds, args.native and not convert, args.threads)
            except (Skip, ModuleNotFoundError) as reason:
                if benchmark.target or not isinstance(reason, Skip):
                    yield {"name": benchmark.name, "skipped": str(reason)}
                continue
            variant = "" if benchmark.target else f"{size} {dtype}" + " column-major" * convert
            about = {"name": benchmark.title, "target": benchmark.target, "variant": variant}
            yield about | {"simd": wr.info()["simd"], "threads": args.threads} | timed


if __name__ == "__main__":
    settings = argparse.Namespace(**json.loads(sys.argv[1]))
    settings.data = settings.data and Path(settings.data)
    for row in measure(settings):
        print(json.dumps(row), flush=True)

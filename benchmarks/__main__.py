"""Times widrow beside its peers, and prints the ratios worst first."""

import argparse
import json
import os
import pkgutil
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import widrow as wr

from . import families, report
from .race import SIZES

FAMILIES = [module.name for module in pkgutil.iter_modules(families.__path__)]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("family", nargs="?", choices=FAMILIES, help="by default, all")
    add("match", nargs="?", default="", help="a regular expression for the benchmarks' names")
    add("--quick", action="store_true", help="one drawn setting for each operation; no targets")
    add("--only", choices=["targets", "survey"])
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--dtypes", nargs="+", default=["float32", "float64"])
    add("--threads", nargs="+", type=int, help="by default 1 and 2, or 1 for one family")
    add("--simd", nargs="+", help="by default each vector path, or the widest for one family")
    add("--no-native", dest="native", action="store_false", help="leave out C++ and C")
    add("--no-convert", dest="convert", action="store_false", help="leave out column-major inputs")
    add("--seconds", type=float, default=0.1, help="spent on each contestant")
    add("--seed", type=int, default=secrets.randbelow(10_000))
    add("--data", help="the folder of orl_faces.npz and gset/")
    add("--save", type=Path, help="add the rows to this file of JSON lines")
    args = parser.parse_args()
    paths = wr.info()["simd_available"]
    brief = args.quick or args.family
    args.simd = args.simd or (paths[-1:] if brief else paths[1:] or paths)
    args.threads = args.threads or ([1] if brief else [1, 2])
    if args.quick:
        args.only, args.seconds = args.only or "survey", args.seconds / 3
    return args


def rows_of(args: argparse.Namespace, family: str, simd: str, threads: int) -> Iterator[Any]:
    """Peers size their thread pools when they load, so each setting gets a process."""
    settings = vars(args) | {"family": family, "threads": threads, "save": None}
    pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")
    environment = os.environ | dict.fromkeys(pools, str(threads)) | {"WIDROW_SIMD": simd}
    for handicap in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(handicap, None)
    cpus = sorted(os.sched_getaffinity(0))[:threads]
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.measure", json.dumps(settings)],
        env=environment,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    ) as worker:
        yield from map(json.loads, worker.stdout)
    if worker.returncode != 0:
        sys.exit(f"the benchmarks of {family} failed")


def main() -> None:
    args, rows = parse(), []
    print(f"seed {args.seed}", file=sys.stderr)
    for family in [args.family] if args.family else FAMILIES:
        for simd, threads in ((simd, threads) for simd in args.simd for threads in args.threads):
            for row in rows_of(args, family, simd, threads):
                print(
                    report.line(row), file=sys.stderr if not args.family else sys.stdout, flush=True
                )
                rows += [] if "skipped" in row else [row]
                if args.save and "skipped" not in row:
                    with args.save.open("a") as file:
                        print(json.dumps(row), file=file)
    if not args.family:
        print(*map(report.line, sorted(rows, key=report.standing)), sep="\n")
    if worse := sum(bool(row["disagrees"]) for row in rows):
        print(f"in {worse} of {len(rows)} races a peer's result was better", file=sys.stderr)


if __name__ == "__main__":
    main()

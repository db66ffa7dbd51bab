"""``python -m widrow demo``: the papers' examples, each model at work, and the figures."""

from collections.abc import Iterable
from pathlib import Path

from .._about import info
from .._extras import require
from . import figures, peak_shift, primer, tasks


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:g}" for value in values)


def _speed(per_second: float, unit: str) -> str:
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if per_second >= size:
            return f"{per_second / size:.1f} {word} {unit}/s"
    return f"{float(f'{per_second:.3g}'):,.0f} {unit}/s"


def _show_primer() -> None:
    print('\nAbdi (1994), "A neural network primer": the worked examples')
    for example in primer.examples():
        verdict = "agrees" if example.agrees else "DIFFERS"
        print(f"  {example.name:28}printed   {_numbers(example.printed)}")
        print(f"  {'':28}computed  {_numbers(example.rounded):54}{verdict}")
    print("\nWhat it says in words")
    for claim, finding in primer.claims():
        print(f"  {claim:46}{finding}")


def _show_tasks() -> None:
    print("\nEach model on a generated task")
    for model, task, result, seconds, work, unit in tasks.outcomes():
        speed = _speed(work / seconds, unit)
        print(f"  {model:22}{task:34}{seconds:5.2f} s, {speed}\n  {'':22}{result}", flush=True)


def main(plots: str | None = None) -> None:
    """Prints the demo, and draws the figures into the folder `plots` if one is given."""
    if plots is not None:  # fail before the work
        require("matplotlib", "plot")
        Path(plots).mkdir(parents=True, exist_ok=True)
    print("widrow {version}, with {simd} kernels on {n_threads} thread(s)".format(**info()))
    _show_primer()
    experiments = peak_shift.experiments()
    print("\nGhirlanda and Enquist (1998): the peak of the response moves away from S-")
    print(*(f"  {line}" for line in peak_shift.table(experiments)), sep="\n")
    _show_tasks()
    if plots is not None:
        print("\nFigures")
        for path in figures.draw(Path(plots), experiments):
            print(f"  {path}", flush=True)

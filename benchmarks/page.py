"""From saved rows, rewrites the tables of docs/performance.md, and prints the whole survey.

python -m benchmarks --save rows.jsonl && python -m benchmarks.page rows.jsonl
"""

import json
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from .race import SIZES
from .report import Row, duration, standing

TIMES = "\N{MULTIPLICATION SIGN}"
DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)
    )


def times(ratio: float) -> str:
    return (
        f"{ratio:.0f}{TIMES}"
        if ratio >= 10
        else f"{ratio:.1f}{TIMES}"
        if ratio >= 0.95
        else f"{ratio:.2f}{TIMES}"
    )


def fastest_peer(row: Row) -> str:
    return str(min(row["peers"], key=row["peers"].get))


def work(row: Row) -> str:
    """A target's name, less the shape by which it differs from its like."""
    name = str(row["name"]).removeprefix("population: ").replace(", odd shape", "")
    return re.sub(r" \d+(-\d+){2,}| \d+x\d+(?= at)|, \d+ units$", "", name)


def grouped(rows: list[Row]) -> list[list[Row]]:
    """Those of one work and target, the worst first."""
    groups = defaultdict(list)
    for row in rows:
        groups[work(row), row["target"]].append(row)
    return [sorted(group, key=standing) for group in groups.values()]


def measured(row: Row) -> str:
    sizes = [part for part in str(row["name"]).split() if re.search(r"\d[-x]\d", part)]
    shape = (
        row["shape"]
        if re.search(r"\d[-x]\d", row["shape"])
        else " ".join([*sizes, row["shape"]]).strip(", ")
    )
    time = f"{duration(row['ours'][row['interface']])} per {row['unit']}"
    return f"{shape}: {time}" if shape else time


def target_table(rows: list[Row]) -> str:
    def cells(group: list[Row]) -> list[str]:
        worst = group[0]
        span = " to ".join(dict.fromkeys(times(row["ratio"]) for row in (worst, group[-1])))
        span += " †" * any(row["disagrees"] for row in group)
        goal = f"{worst['target']:g}{TIMES}" + ", **missed**" * (standing(worst) < 1)
        return [work(worst), span, fastest_peer(worst), goal, measured(worst)]

    header = ["Work", "Ratio", "Fastest peer", "Target", "widrow, at the least ratio"]
    return table(header, map(cells, grouped(rows)))


def worst_table(rows: list[Row], count: int = 8) -> str:
    """Calls under 20 microseconds are not tuned."""
    worst = {}
    for row in sorted(rows, key=standing):
        if row["unit"] != "call" or row["ours"]["Python"] > 20e-6:
            worst.setdefault(row["name"], row)
    lines = [[r["name"], times(r["ratio"]), fastest_peer(r), measured(r)] for r in worst.values()]
    return table(["Operation", "Ratio", "Fastest peer", "widrow"], lines[:count])


def thread_gain(row: Row, paired: dict[tuple[str, str], Row]) -> float | None:
    other = paired.get((row["name"], row["variant"]))
    return other and row["ours"]["Python"] / other["ours"]["Python"]


def survey_table(rows: list[Row], paired: dict[tuple[str, str], Row]) -> str:
    operations = defaultdict(list)
    for row in rows:
        operations[row["name"]].append(row)

    def cells(name: str) -> list[str]:
        own = operations[name]
        large = [row for row in own if row["variant"].startswith("large")]
        gains = [gain for row in large if (gain := thread_gain(row, paired))]
        by_size = (
            " / ".join(
                times(row["ratio"])[:-1] + "†" * bool(row["disagrees"])
                for row in own
                if row["variant"].startswith(size)
            )
            for size in SIZES
        )
        peers = ", ".join(sorted({fastest_peer(row) for row in own}))
        tiny = own[0]
        in_c = (
            times(min(tiny["peers"].values()) / tiny["ours"]["C"])[:-1]
            if "C" in tiny["ours"]
            else ""
        )
        memory = f"{max(row['memory'] for row in own) / 1e6:.0f}"
        gain = f"{statistics.median(gains):.1f}" if gains else ""
        return [name, peers, in_c, *by_size, gain, memory]

    worst_first = sorted(operations, key=lambda name: min(row["ratio"] for row in operations[name]))
    header = [
        "Operation",
        "Fastest peer",
        "Tiny, from C",
        "Tiny",
        "Middling",
        "Large",
        "2 threads",
        "Peak MB",
    ]
    return table(header, map(cells, worst_first))


def tally_table(rows: list[Row], paired: dict[tuple[str, str], Row]) -> str:
    def cells(size: str) -> list[str]:
        own = [row for row in rows if row["variant"].startswith(size)]
        ratios = [row["ratio"] for row in own]
        gains = [gain for row in own if (gain := thread_gain(row, paired))]
        counts = (len(own), sum(r >= 2 for r in ratios), sum(r < 1 for r in ratios))
        threaded = (len(gains), sum(g >= 1.7 for g in gains), sum(g < 0.85 for g in gains))
        return [size, times(statistics.median(ratios)), *map(str, (*counts, *threaded))]

    header = ["Size", "Median ratio", "Races", f"2{TIMES} or more", "Slower than the peer"]
    header += ["Timed on 2 threads", f"Gain 1.7{TIMES} or more", "Lose 15% or more"]
    return table(header, map(cells, SIZES))


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9.5, 0.9 + 0.23 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    axes.barh(places, [row["ratio"] for row in rows], color="#7fb2d6")
    for place, row in enumerate(rows):
        beside = 1.15 * max(row["ratio"], row["target"])
        axes.text(beside, place, times(row["ratio"]), va="center", fontsize=8)
    axes.plot([row["target"] for row in rows], places, "k|", markersize=11, label="target")
    axes.set_yticks(places, list(map(work, rows)), fontsize=8)
    axes.set(xscale="log", xlim=(0.2, 30_000), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xticks(ticks := [1, 3, 10, 30, 100, 1000], list(map(str, ticks)))
    axes.set_xlabel("times the fastest peer's speed")
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=100)


def main(path: str) -> None:
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    rows = [row for row in rows if row["simd"] == rows[-1]["simd"]]
    single = [row for row in rows if row["threads"] == 1]
    paired = {(row["name"], row["variant"]): row for row in rows if row["threads"] == 2}
    targets = [row for row in single if row["target"]]
    survey = [row for row in single if not row["target"]]
    print(tally_table(survey, paired), survey_table(survey, paired), sep="\n\n")
    page = DOCS / "performance.md"
    text = page.read_text()
    for mark, lines in {"targets": target_table(targets), "survey": worst_table(survey)}.items():
        marked = re.compile(rf"(?<=<!-- {mark} -->).*?(?=<!-- end -->)", re.DOTALL)
        text = marked.sub(f"\n\n{lines}\n\n", text)
    page.write_text(text)
    chart([group[0] for group in grouped(targets)], DOCS / "images" / "speed.png")


if __name__ == "__main__":
    main(sys.argv[1])

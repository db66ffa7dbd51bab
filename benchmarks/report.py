"""Measured rows as text."""

from typing import Any

Row = dict[str, Any]
SURVEY_GOAL = 2


def standing(row: Row) -> float:
    """Below 1 is short of the goal."""
    return float(row["ratio"] / (row["target"] or SURVEY_GOAL))


def duration(seconds: float) -> str:
    scale, unit = next(
        u
        for u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if seconds >= u[0] or u[1] == "ns"
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def line(row: Row) -> str:
    if "skipped" in row:
        return f"skipped {row['name']}: {row['skipped']}"
    ours = row["ours"][row["interface"]]
    goal = f" (target {row['target']:g})" if row["target"] else ""
    about = " ".join(filter(None, (row["name"], f"[{row['shape']}]", row["variant"])))
    times = ", ".join(f"{name} {duration(time)}" for name, time in row["ours"].items())
    peers = ", ".join(
        f"{name} {time / ours:.1f}x" + " DISAGREES" * (name in row["disagrees"])
        for name, time in row["peers"].items()
    )
    machine = f"{row['simd']} x{row['threads']}, {row['memory'] / 1e6:.0f} MB"
    return f"{row['ratio']:6.2f}x{goal} {about}: {times} a {row['unit']} | {peers} | {machine}"

"""The experiment of Ghirlanda and Enquist (1998), as a table and as pictures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .. import plot, stimulus_control
from .._types import Array
from ..stimulus_control import Gradients

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Experiments: TypeAlias = dict[str, Gradients]
NETWORKS = 200


def experiments() -> Experiments:
    return {
        "Back-propagation": stimulus_control.run("sgd", NETWORKS, random_state=0),
        "Evolution": stimulus_control.run("evolve", NETWORKS, random_state=0),
    }


def _stages(found: Gradients) -> dict[str, Array]:
    return {"S+ alone": found.by_position} | {f"S- at {d:g}": y for d, y in found.shifted.items()}


def table(results: Experiments) -> Iterator[str]:
    """The mean position of the peak after each training, with S+ at 0."""
    for number, (rule, found) in enumerate(results.items()):
        stages = _stages(found)
        if number == 0:
            names = "".join(f"{name:>11}" for name in stages)
            yield f"{f'Mean of {NETWORKS} networks':22}{names}   rises with intensity"
        peaks = (found.positions[y.argmax(axis=1)].mean().round(2) + 0 for y in stages.values())
        rising = (np.diff(found.by_intensity) > 0).all(axis=1).mean()
        yield f"{rule:22}{''.join(f'{peak:+11.2f}' for peak in peaks)}   in {rising:.0%}"


def by_position(ax: Axes, *, found: Gradients, title: str) -> None:
    for number, (stage, responses) in enumerate(_stages(found).items()):
        label, positive = stage.replace("-", "\N{MINUS SIGN}"), None if number else 0
        plot.generalization_gradient(
            found.positions, responses, positive=positive, label=label, ax=ax
        )
    ax.set(title=title, xlabel="position of the stimulus", ylim=(0, 1.02))
    ax.legend(frameon=False, fontsize="small", handlelength=1, loc="upper right")


def by_intensity(ax: Axes, *, found: Gradients, title: str) -> None:
    plot.generalization_gradient(found.intensities, found.by_intensity, positive=0.7, ax=ax)
    ax.set(title=title, xlabel="intensity of the stimulus", ylim=(0, 1.02))

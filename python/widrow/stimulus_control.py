"""Generalisation, peak shift and the intensity effect in populations of small networks.

A qualitative reproduction of Ghirlanda and Enquist (1998), "Artificial neural networks as models
of stimulus control", Animal Behaviour 56, 1383-1389. The units, first weights and two-stage design
are theirs. The sizes, stimuli, targets, rates and stopping rule are our own choices.
"""

import copy
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ._types import Array, ArrayLike, Seed
from .mlp import MLP
from .population import Population

_INPUTS, _BACKGROUND, _INTENSITY = 21, 0.2, 0.7
_GO, _NO_GO = 0.8, 0.2
_SUM_OF_SQUARES = 1e-4


class Gradients(NamedTuple):
    """Every network's responses, one network a row."""

    intensities: Array
    #: To S+ at each intensity, after training on S+ against the background.
    by_intensity: Array
    positions: Array
    #: To S+ moved to each position, after that training.
    by_position: Array
    #: The same after further training against an S-, for each distance of S- from S+.
    shifted: dict[float, Array]

    def __repr__(self) -> str:
        return f"Gradients({len(self.by_position)} networks, S- at {list(self.shifted)})"


def stimuli(position: ArrayLike = 0, intensity: ArrayLike = _INTENSITY) -> Array:
    """A bump on a flat background of 21 inputs: a row for each position or intensity."""
    distance = np.arange(_INPUTS) - _INPUTS // 2 - np.reshape(position, (-1, 1))
    height = np.reshape(intensity, (-1, 1)) - _BACKGROUND
    return np.asarray(_BACKGROUND + height * np.exp(-(distance**2) / 8))


def run(
    solver: Literal["sgd", "evolve"] = "sgd",
    size: int = 1000,
    random_state: Seed = None,
    distances: Sequence[float] = (2.0, 1.5, 1.0),
) -> Gradients:
    """Trains `size` networks by back-propagation or by evolution, and probes them.

    Examples
    --------
    >>> from widrow import stimulus_control
    >>> found = stimulus_control.run("evolve", size=20, random_state=0)
    >>> peak = found.positions[found.shifted[1.0].mean(axis=0).argmax()]
    >>> bool(peak < -1)  # S- lies at +1, and the peak has moved the other way
    True
    """
    network = MLP(
        hidden=(5,),
        activation="scaled_tanh",
        bias=False,
        init_range=0.1,
        solver=solver,
        batch_size=None,
        max_epochs=20_000,
    )

    def trained(population: Population, negatives: Array) -> Population:
        X = np.concatenate([stimuli(), negatives, stimuli(intensity=_BACKGROUND)])
        # The rate and the goal are set for the sum over the stimuli, and options for the mean.
        stage = copy.copy(network).set_params(
            learning_rate=len(X) / 2, tol=_SUM_OF_SQUARES / len(X)
        )
        y = [_GO] + [_NO_GO] * (len(X) - 1)
        return population.set_params(network=stage).partial_fit(X, y, epochs=None)

    first = trained(Population(size=size, random_state=random_state), stimuli([]))
    intensities, positions = np.linspace(0, 1, 21), np.linspace(-6, 6, 121)
    moved = stimuli(positions)
    return Gradients(
        intensities,
        first.predict(stimuli(intensity=intensities)),
        positions,
        first.predict(moved),
        {d: trained(copy.deepcopy(first), stimuli(d)).predict(moved) for d in distances},
    )

"""Fitting spike trains, beside pseudolikelihood through scikit-learn's logistic regression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import widrow as wr

from ..race import Race, Setting, survey, target


def spikes_of(couplings: Any, thresholds: Any, rows: int) -> Any:
    """From the couplings above the diagonal."""
    W = np.triu(couplings, 1)
    machine = wr.BoltzmannMachine.from_weights(W + W.T, thresholds)
    run = machine.sample(rows // 50, n_chains=50, burn_in=2000, thin=5, random_state=0)
    return run.states.reshape(-1, len(W))


def coupled_neurons(rng: np.random.Generator, units: int, rows: int) -> Any:
    """Neighbours on a sheet excite each other, so that clusters of them fire in bursts."""
    places = rng.random((units, 2)) * np.sqrt(max(units, 60) / 40)
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    near = 1.8 * np.exp(-distances / 0.15) * rng.gamma(2, 0.5, distances.shape)
    couplings = near + rng.normal(-0.05, 0.15, distances.shape) * (distances < 1.2)
    return spikes_of(couplings, rng.normal(4.2, 0.6, units), rows)


def crowded_neurons(_: np.random.Generator, units: int, rows: int) -> Any:
    """The same on a smaller sheet. Of 60, a cluster of about 15 stays active for long spells."""
    rng = np.random.default_rng(0)
    places = rng.random((units, 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    near = 1.8 * np.exp(-distances / 0.15) * rng.gamma(2, 0.5, distances.shape)
    return spikes_of(
        near + rng.normal(-0.05, 0.15, near.shape), -rng.normal(-4.2, 0.6, units), rows
    )


def common_input(rng: np.random.Generator, units: int, rows: int) -> Any:
    """All neurons share a fifth of their input's variance, and fire in 3% of the bins."""
    drive = 0.45 * rng.normal(size=(rows, 1)) + 0.893 * rng.normal(size=(rows, units))
    return (drive > 1.88).astype(np.int8)


def pseudolikelihood(X: Any, some: int) -> Any:
    """The regressions of the first few units, which take as long as any others."""
    from sklearn.linear_model import LogisticRegression

    return [
        LogisticRegression(C=10).fit(np.delete(X, unit, axis=1), X[:, unit]).coef_
        for unit in range(some)
    ]


def fitting(spikes: Callable[..., Any], units: int, rows: int, s: Setting) -> Race:
    """The peer's couplings do not match the moments, so ours alone are held to that."""
    X = s.given(1.0 * spikes(s.rng, units, rows))
    machine = wr.BoltzmannMachine(random_state=0, n_threads=s.threads)
    some = min(units, 20)
    return Race(
        lambda: machine.fit(X).report_.residual,
        {"scikit-learn": lambda: pseudolikelihood(X, some)},
        lambda residual, _: bool(residual < 1),
        f"{units} units, {rows} rows",
        units,
        "unit",
        {"scikit-learn": some},
    )


for name, spikes in {"coupled neurons": coupled_neurons, "common input": common_input}.items():
    for size in (60, 150):
        target(f"{name}, {size} units", 3)(partial(fitting, spikes, size, 50_000))
target("crowded neurons, 60 units", 3)(partial(fitting, crowded_neurons, 60, 50_000))


@survey("fit")
def fit(s: Setting) -> Race:
    return fitting(common_input, s.pick(7, 30, 80), 10_001, s)

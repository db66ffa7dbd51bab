"""Fits a pairwise maximum-entropy model to simulated spike trains, and tests what it predicts.

The fit matches every rate and pair. How many neurons fire together was not fitted, and shows what
the pairs explain. `--picture spikes.png` draws it, with matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
import widrow as wr

NEURONS, BINS = 40, 20_000


def record(rng):
    """Neighbours on a ring excite each other a step later, and all feel a slow common input."""
    apart = abs(np.arange(NEURONS)[:, None] - np.arange(NEURONS))
    synapses = 2.0 * np.isin(np.minimum(apart, NEURONS - apart), (1, 2))
    rest = rng.normal(-4.4, 0.3, NEURONS)
    spikes, common = np.zeros((4 * BINS, NEURONS), bool), 0
    for t in range(1, len(spikes)):
        common = 0.8 * common + 0.2 * rng.normal()
        spikes[t] = rest + common + synapses @ spikes[t - 1] > rng.logistic(size=NEURONS)
    return spikes.reshape(BINS, 4, NEURONS).any(1)


def correlations(spikes):
    return np.corrcoef(spikes.T)[np.triu_indices(NEURONS, 1)]


def draw(path, sources, weights):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 6), layout="constrained")
    (raster, couplings), (pairs, counts) = figure.subplots(2, 2)
    raster.imshow(sources["recorded"][:300].T, cmap="gray_r", aspect="auto", interpolation="none")
    raster.set(xlabel="time bin", ylabel="neuron", title="Spikes")
    reach = abs(weights).max()
    figure.colorbar(couplings.imshow(weights, cmap="RdBu_r", vmin=-reach, vmax=reach))
    couplings.set(xlabel="neuron", ylabel="neuron", title="Fitted couplings")
    pairs.axline((0, 0), slope=1, color="0.7")
    pairs.plot(correlations(sources["recorded"]), correlations(sources["machine"]), ".", ms=3)
    pairs.set(xlabel="recorded", ylabel="machine", title="Correlations")
    for (name, spikes), style in zip(sources.items(), ("ko", "C0-", "C1--"), strict=True):
        shares = np.bincount(spikes.sum(1)) / len(spikes)
        counts.semilogy(np.where(shares > 0, shares, np.nan), style, ms=4, label=name)
    counts.set(xlabel="neurons in a bin", ylabel="share of bins", title="Firing together")
    counts.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", type=Path)
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    spikes = record(rng)
    machine = wr.BoltzmannMachine(random_state=0).fit(spikes)
    print(f"Rates and pairs match to {machine.report_.residual:.2f} standard errors.")
    sources = {
        "recorded": spikes,
        "machine": machine.sample(5000, n_chains=32, thin=2).states.reshape(-1, NEURONS),
        "independent": rng.random((8 * BINS, NEURONS)) < spikes.mean(0),
    }
    print("                rate   correlation   bins with 7 or more")
    for name, rows in sources.items():
        together = np.mean(rows.sum(1) >= 7)
        print(f"{name:12}{rows.mean():8.4f}{correlations(rows).mean():14.4f}{together:22.4f}")
    if args.picture:
        draw(args.picture, sources, machine.weights_)


if __name__ == "__main__":
    main()

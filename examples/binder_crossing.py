"""The critical temperature of the square Ising ferromagnet, from where Binder cumulants cross.

    python examples/binder_crossing.py --picture binder.png

U = 1 - <m^4> / (3 <m^2>^2) is 2/3 in the ordered phase and 0 in the disordered one. At the critical
point it does not depend on the lattice's size. Errors come from a jackknife over the chains.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse
import widrow as wr

ONSAGER = 2 / np.log(1 + np.sqrt(2))
TEMPERATURES = np.linspace(2.23, 2.31, 9)
CHAINS = 16


def ferromagnet(side):
    step, same = np.roll(np.eye(side), 1, axis=1), np.eye(side)
    J = -scipy.sparse.kron(step, same) - scipy.sparse.kron(same, step)
    return wr.BoltzmannMachine.from_ising(None, J, random_state=side)


def cumulants(side, samples):
    """U (temperatures, chains), with each chain left out in turn."""
    run = ferromagnet(side).sample(samples, np.repeat(TEMPERATURES, CHAINS), keep_states=False)
    print(
        f"L = {side}: burn-in up to {np.max(run.burn_in)} sweeps, R-hat up to {run.rhat.max():.3f},"
        f" at least {run.ess.min():.0f} independent samples at each temperature"
    )
    m = run.magnetizations.reshape(len(TEMPERATURES), CHAINS, samples)
    second, fourth = ((m**power).mean(2) for power in (2, 4))
    second, fourth = ((x.sum(1, keepdims=True) - x) / (CHAINS - 1) for x in (second, fourth))
    return 1 - fourth / (3 * second**2)


def jackknife(left_out):
    return left_out.mean(-1), left_out.std(-1) * np.sqrt(CHAINS - 1)


def crossing(difference):
    """Where a cubic through the difference of two curves passes zero."""
    roots = np.polynomial.Polynomial.fit(TEMPERATURES, difference, 3).roots()
    return roots[np.abs(roots - TEMPERATURES.mean()).argmin()].real


def draw(path, curves, found, error):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    ax = figure.subplots()
    for side, left_out in curves.items():
        ax.errorbar(TEMPERATURES, *jackknife(left_out), fmt=".-", capsize=3, label=f"L = {side}")
    ax.axvspan(found - error, found + error, color="0.8", label="crossing")
    ax.axvline(ONSAGER, color="k", linestyle=":", label="Onsager")
    ax.set(xlabel="temperature", ylabel="Binder cumulant")
    ax.legend()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sides", type=int, nargs="+", default=[16, 32, 64])
    parser.add_argument("--samples", type=int, default=1000, help="from each chain")
    parser.add_argument("--picture", type=Path)
    args = parser.parse_args()
    if len(set(args.sides)) < 2:
        parser.error("a crossing needs two different sides")

    curves = {side: cumulants(side, args.samples) for side in args.sides}
    differences = curves[max(curves)] - curves[min(curves)]
    found, error = jackknife(np.array([crossing(difference) for difference in differences.T]))
    print(f"The curves cross at T = {found:.4f} +- {error:.4f}. Onsager's value is {ONSAGER:.4f}.")
    if args.picture:
        draw(args.picture, curves, found, error)


if __name__ == "__main__":
    main()

"""Kamin's blocking, and overshadowing, under Rescorla and Wagner's rule.

A light that already predicts a shock keeps a tone that joins it from being learned.
"""

import argparse

import numpy as np
import widrow as wr

TRIALS = 30
LIGHT, BOTH, NEITHER = [1, 0], [1, 1], [0, 0]
# The cues of each of two phases, and the saliences of the light and the tone.
GROUPS = {
    "blocking": ([LIGHT, BOTH], [1, 1]),
    "control": ([NEITHER, BOTH], [1, 1]),
    "overshadowing": ([NEITHER, BOTH], [1.5, 0.5]),
}


def strengths(phases, salience):
    """Of the light and the tone, before the first trial and after each."""
    cues = np.repeat(phases, TRIALS, axis=0)
    rat = wr.LinearAssociator(
        "widrow_hoff", learning_rate=0.15, salience=salience, shuffle=False, record_every=1
    )
    return rat.partial_fit(cues, np.ones(len(cues))).weight_history_[:, 0]


def draw(path, curves):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 3, figsize=(9, 2.8), sharey=True, layout="constrained")
    for panel, (group, curve) in zip(panels, curves.items(), strict=True):
        panel.axvspan(TRIALS, 2 * TRIALS, color="0.93", label="both cues")
        panel.plot(curve[:, 0], label="light")
        panel.plot(curve[:, 1], "--", label="tone")
        panel.set(title=group, xlabel="trial")
    panels[0].set_ylabel("associative strength")
    panels[1].legend(frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="draw the learning curves in this file")
    args = parser.parse_args()

    curves = {group: strengths(*design) for group, design in GROUPS.items()}
    print(f"{'final strength':16}light   tone")
    for group, curve in curves.items():
        print(f"{group:16}{curve[-1, 0]:5.2f}{curve[-1, 1]:7.2f}")
    if args.picture:
        draw(args.picture, curves)


if __name__ == "__main__":
    main()

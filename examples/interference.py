"""Catastrophic interference, in 200 simulated subjects who each have lists of their own.

A qualitative reproduction of McCloskey and Cohen (1989). A network learns to answer stimuli A with
responses B, and then in another context with responses C. It has lost the first list long before
it knows the second, unless it goes on rehearsing.
"""

import argparse
import copy

import numpy as np
import widrow as wr

SUBJECTS, PAIRS, UNITS, EPOCHS = 200, 8, 10, 100


def lists(rng):
    """The inputs and targets of each list: (subjects, pairs, units)."""
    codes = rng.random((SUBJECTS, 2**UNITS)).argsort()[:, :PAIRS]  # no stimulus comes twice
    A = codes[..., None] >> np.arange(UNITS) & 1
    B, C = rng.integers(2, size=(2, *A.shape))
    contexts = np.repeat(rng.integers(2, size=(SUBJECTS, 1, UNITS)), PAIRS, axis=1)
    return (np.dstack([A, contexts]), B), (np.dstack([A, 1 - contexts]), C)


def recalled(subjects, X, Y):
    """For each subject, the share of responses that are right in every unit."""
    return (subjects.predict(X).round() == Y).all(axis=2).mean(axis=1)


def go_on(subjects, training, tests):
    """Recall of each test list, before and after each epoch: (epochs, lists, subjects)."""
    scores = [[recalled(subjects, *test) for test in tests]]
    for _ in range(EPOCHS):
        subjects.partial_fit(*training)
        scores.append([recalled(subjects, *test) for test in tests])
    return np.array(scores)


def draw(path, results):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
    for panel, (condition, scores) in zip(panels, results.items(), strict=True):
        for k, (name, style) in enumerate([("A-B", "-"), ("A-C", "--")]):
            panel.plot(scores[:, k].mean(axis=1), style, label=name)
            middle = np.quantile(scores[:, k], [0.25, 0.75], axis=1)
            panel.fill_between(range(EPOCHS + 1), *middle, alpha=0.2)
        panel.set(title=condition, xlabel="epochs with the second list")
    panels[0].set_ylabel("recalled: mean and quartiles")
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="draw the forgetting curves in this file")
    args = parser.parse_args()

    first, second = lists(np.random.default_rng(0))
    network = wr.MLP(hidden=(30,), loss="cross_entropy", learning_rate=0.15, tol=0.03)
    subjects = wr.Population(network, SUBJECTS, random_state=0).fit(*first)
    both = [np.hstack(parts) for parts in zip(first, second, strict=True)]
    results = {
        condition: go_on(copy.copy(subjects), training, (first, second))
        for condition, training in (("A-C alone", second), ("A-C with rehearsal of A-B", both))
    }
    for condition, scores in results.items():
        print(f"\n{condition}\n  epoch   A-B   A-C")
        for epoch in (0, 5, 10, 20, 50, EPOCHS):
            print(f"{epoch:7}", *(f"{share:5.0%}" for share in scores[epoch].mean(axis=1)))
    if args.picture:
        draw(args.picture, results)


if __name__ == "__main__":
    main()

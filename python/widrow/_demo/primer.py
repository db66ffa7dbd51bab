"""The worked examples of Abdi (1994), "A neural network primer"."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import widrow as wr

from .._types import ArrayLike

PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AND, OR, XOR = [0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 1, 0]
# Equation 5.10
STIMULI, RESPONSES = np.c_[[0, 2, 3, 4, 5, 6, 8]], np.array([1, 1, 2, 3, 2, 1, 1])
# The centres and the width of each panel. Figure 11 does not state its width.
PANELS = {
    "10a": ([-1, 2, 4, 6, 9], 1.0),
    "10b": ([-1, 2, 4, 6, 9], 0.75),
    "11a": ([0, 2, 4, 6, 8], 1.0),
    "11b": ([0, 1, 4, 7, 8], 1.0),
}


class Example(NamedTuple):
    name: str
    printed: list[float]
    computed: ArrayLike

    @property
    def rounded(self) -> list[float]:
        """To the primer's four decimals, and without negative zeros."""
        return [round(float(value), 4) + 0.0 for value in np.ravel(self.computed)]

    @property
    def agrees(self) -> bool:
        return self.rounded == self.printed


def interpolation() -> wr.RBFNetwork:
    return wr.RBFNetwork(sigma=1).fit(STIMULI, RESPONSES)


def approximation(panel: str) -> wr.RBFNetwork:
    centers, sigma = PANELS[panel]
    return wr.RBFNetwork(centers=np.c_[centers], sigma=sigma).fit(STIMULI, RESPONSES)


def squared_error(network: wr.RBFNetwork) -> float:
    return float(np.sum((network.predict(STIMULI) - RESPONSES) ** 2))


def _perceptrons() -> Iterator[Example]:
    gate = wr.Perceptron(learning_rate=0.1).partial_fit([[1, 1]], [1])
    yield Example("OR: weights after (1, 1)", [0.1, 0.1, 0.1], [*gate.bias_, *gate.weights_[0]])
    gate.partial_fit([[0, 0]], [0])
    yield Example("1.12, weights after (0, 0)", [0, 0.1, 0.1], [*gate.bias_, *gate.weights_[0]])
    yield Example("OR: responses", [0, 1, 1, 1], gate.predict(PAIRS))

    hidden = wr.Perceptron.from_weights([0.6, 0.6], [-1])
    output = wr.Perceptron.from_weights([1, 1, -2])
    yield Example("Table 1, hidden sums", [0, 0.6, 0.6, 1.2], hidden.decision_function(PAIRS) + 1)
    sums = output.decision_function(np.c_[PAIRS, hidden.predict(PAIRS)])
    yield Example("Table 1, output sums", [0, 1, 1, 0], sums)
    triples = np.c_[PAIRS, PAIRS.prod(axis=1)]
    yield Example("1.19, XOR of three inputs", [0, 1, 1, 0], output.predict(triples))


def _radial_functions() -> Iterator[Example]:
    net, first = interpolation(), STIMULI[:1]
    ruler = wr.RBFNetwork(kernel="linear", sigma=1).fit(STIMULI, RESPONSES)
    inverse = wr.RBFNetwork(sigma=1).fit(STIMULI, np.eye(7)).weights_
    yield Example("5.12, first row", [0, 2, 3, 4, 5, 6, 8], -ruler.hidden_activations(first))
    printed = [0.3989, 0.054, 0.0044, 0.0001, 0, 0, 0]
    yield Example("5.14, first row", printed, net.hidden_activations(first))
    printed = [2.5866, -0.6348, 0.5445, -0.352, 0.1932, -0.0765, 0.0083]
    yield Example("5.15, first row", printed, inverse[0])
    printed = [2.3029, 1.5415, -0.6794, 7.9252, -0.6794, 1.5415, 2.3029]
    yield Example("5.16, the weights", printed, net.weights_)
    printed = [0.242, 0.242, 0.054, 0.0044, 0.0001, 0, 0]
    yield Example("RBF: hidden layer at 1", printed, net.hidden_activations([[1]]))
    yield Example("RBF: response at 1", [0.9286], net.predict([[1]]))


def examples() -> Iterator[Example]:
    yield from _perceptrons()
    yield from _radial_functions()


def claims() -> Iterator[tuple[str, str]]:
    """What the text says without numbers, and what happens here."""
    flat = wr.Perceptron(tol=None, max_epochs=1000, random_state=0).fit(PAIRS, XOR)
    yield (
        "A perceptron cannot learn XOR",
        f"{sum(flat.predict(PAIRS) != XOR)} of 4 wrong at the end",
    )
    raised = wr.Perceptron(random_state=0).fit(np.c_[PAIRS, PAIRS.prod(axis=1)], XOR)
    yield "With a third input it takes under 10 passes", f"{raised.report_.epochs} epochs"
    deep = wr.MLP(random_state=0).fit(PAIRS, XOR)
    yield "Back-propagation can need thousands", f"{deep.report_.epochs} epochs"
    errors = {panel: f"{squared_error(approximation(panel)):.4f}" for panel in PANELS}
    yield (
        "Figure 10: sigma 1 fits better than 0.75",
        "squared errors {10a} and {10b}".format(**errors),
    )
    yield "Figure 11: the centres matter", "squared errors {11a} and {11b}".format(**errors)

"""Online learning under masks, against the rule written out."""

import numpy as np
import pytest
import widrow as wr

from support import PRECISIONS, assert_same_bits, assert_same_on_every_path, tolerance

RULES = [
    {},
    {"weight_decay": 0.05},
    {"momentum": 0.7, "weight_decay": 0.02},
    {"momentum": 0.7, "nesterov": True},
]


def written_out(net, X, Y, free, momentum=0, weight_decay=0, nesterov=False):
    """Two epochs of a logistic network at a rate of 0.1."""
    layers = [
        np.column_stack(pair).astype(float) for pair in zip(net.weights_, net.biases_, strict=True)
    ]
    velocities = [0 * layer for layer in layers]
    for x, y in 2 * list(zip(X, Y, strict=True)):
        h = [x]
        for layer in layers:
            h.append(1 / (1 + np.exp(-layer @ np.append(h[-1], 1))))
        signal = y - h[-1]
        for k in reversed(range(len(layers))):
            signal = signal * h[k + 1] * (1 - h[k + 1])
            step = 0.1 * np.outer(signal, np.append(h[k], 1))
            step[:, :-1] = free[k] * (step[:, :-1] - 0.1 * weight_decay * layers[k][:, :-1])
            signal = signal @ layers[k][:, :-1]
            velocities[k] = momentum * velocities[k] + step
            layers[k] += momentum * velocities[k] + step if nesterov else velocities[k]
    return [layer[:, :-1] for layer in layers]


def masked(rng, widths, shares, dtype=float, **options):
    shapes = list(zip(widths[1:], widths, strict=False))
    marks = [
        rng.permutation(a * b).reshape(a, b) < max(share * a * b, 2 * (share > 0))
        for (a, b), share in zip(shapes, shares, strict=False)
    ]
    fixed = [mark & (np.cumsum(mark).reshape(mark.shape) % 2 == 0) for mark in marks]
    net = wr.MLP.from_weights(
        [rng.normal(0, 0.3, shape).astype(dtype) for shape in shapes],
        fixed=fixed,
        removed=[mark & ~kept for mark, kept in zip(marks, fixed, strict=True)],
        learning_rate=0.1,
        shuffle=False,
        **options,
    )
    X, Y = rng.normal(size=(53, widths[0])).astype(dtype), rng.random((53, widths[-1]))
    return net, X, Y, [~mark for mark in marks]


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("widths", [(2, 4, 1), (20, 7, 1), (40, 3, 2), (37, 70, 33), (30, 20)])
@pytest.mark.parametrize("shares", [(0, 0.001), (0.02, 0), (0.05, 0.5), (0.5, 0.01)])
def test_held_weights_stay_and_the_others_follow_the_rule(rng, rule, widths, shares):
    dtype = PRECISIONS[len(rule) % 2]
    net, X, Y, free = masked(rng, widths, shares, dtype, **rule)
    start, expected = net.weights_, written_out(net, X, Y, free, **rule)
    members = wr.Population(net, size=3).partial_fit(X, Y, epochs=2)
    for learner in (members[2], net.partial_fit(X, Y).partial_fit(X, Y)):
        for got, right, first, moves in zip(learner.weights_, expected, start, free, strict=True):
            np.testing.assert_allclose(got, right, atol=tolerance(dtype))
            assert_same_bits(got[~moves], first[~moves])


@pytest.mark.parametrize("solver", ["sgd", "evolve"])
def test_each_member_has_its_own_lesion(rng, solver):
    X, y = rng.normal(size=(20, 5)), rng.random(20)
    lesions = [None, *([rng.random((4, 5)) < 0.3, None] for _ in range(4))]
    network = wr.MLP(solver=solver, tol=None, max_epochs=10)
    members = wr.Population(network, vary={"removed": lesions}, random_state=0).fit(X, y)
    for member, lesion, seed in zip(members, lesions, members.seeds_, strict=True):
        alone = network.set_params(removed=lesion, random_state=seed).fit(X, y)
        np.testing.assert_allclose(member.parameters_, alone.parameters_, atol=1e-10)
    intact = wr.Population(network.set_params(removed=None), size=1, random_state=0).fit(X, y)
    assert_same_bits(intact.parameters_[0], members.parameters_[0])


def masked_results():
    rng = np.random.default_rng(0)
    for dtype in PRECISIONS:
        for rule in RULES[::2]:
            for shares in (0.02, 0.01), (0.5, 0.5):
                net, X, Y, _ = masked(rng, (37, 21, 9), shares, dtype, **rule)
                yield wr.Population(net, size=2).partial_fit(X, Y).parameters_
                yield net.partial_fit(X, Y).parameters_


def test_same_bits_on_every_path():
    assert_same_on_every_path(masked_results)


def test_a_mask_is_the_same_as_an_array_a_list_or_text(rng, tmp_path):
    mask = np.asfortranarray(rng.random((3, 5)) < 0.5)
    X, y = rng.random((9, 5)), rng.random(9)
    for given in mask, mask.tolist(), 1.0 * mask, ["".join(map(str, row)) for row in 1 * mask]:
        net = wr.MLP(3, removed=[given, None]).partial_fit(X, y)
        lesioned = wr.MLP(3).partial_fit(X, y).set_params(removed=[given, None])
        for model in net, lesioned:
            np.testing.assert_array_equal(model.weights_[0] == 0, mask)
        net.save(tmp_path / "net")
        np.testing.assert_array_equal(wr.load(tmp_path / "net").removed[0], mask)
    with pytest.raises(ValueError, match="removed must be"):
        wr.MLP(3, removed=[["01201"] * 3, None]).fit(X, y)

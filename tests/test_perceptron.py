import numpy as np
import pytest
import widrow as wr

INPUTS = [[0, 0], [1, 0], [0, 1], [1, 1]]


def test_or_is_learned():
    model = wr.Perceptron(random_state=0).fit(INPUTS, [0, 1, 1, 1])
    np.testing.assert_array_equal(model.predict(INPUTS), [0, 1, 1, 1])
    assert model.report_.stop == "goal"


def test_xor_is_not():
    with pytest.warns(wr.ConvergenceWarning, match="separable"):
        model = wr.Perceptron(random_state=0).fit(INPUTS, [0, 1, 1, 0])
    assert model.report_.stop == "budget"

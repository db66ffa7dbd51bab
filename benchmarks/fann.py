"""The FANN library (Debian's libfann-dev) through ctypes, training in its own C loop."""

import ctypes
import ctypes.util
from collections.abc import Callable, Sequence

import numpy as np

from . import replay
from .race import NativePeer, Skip

_INCREMENTAL, _LINEAR_ERROR, _SIGMOID = 0, 0, 3
_ROWS = ctypes.POINTER(ctypes.POINTER(ctypes.c_float))


class _Data(ctypes.Structure):
    _fields_ = (
        ("errno", ctypes.c_int),
        ("log", ctypes.c_void_p),
        ("error", ctypes.c_void_p),
        ("sizes", ctypes.c_uint * 3),
        ("input", _ROWS),
        ("output", _ROWS),
    )


def network(sizes: Sequence[int]) -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    """The library, and logistic units: FANN's sigmoid at its default steepness."""
    name = ctypes.util.find_library("floatfann")
    if name is None:
        raise Skip("FANN is not installed")
    fann = ctypes.CDLL(name)
    fann.fann_create_standard_array.restype = ctypes.c_void_p
    fann.fann_create_train.restype = ctypes.POINTER(_Data)
    fann.fann_run.restype = ctypes.POINTER(ctypes.c_float)
    layers = np.array(sizes, np.uintc)
    net = ctypes.c_void_p(fann.fann_create_standard_array(len(layers), layers.ctypes))
    fann.fann_set_activation_function_hidden(net, _SIGMOID)
    fann.fann_set_activation_function_output(net, _SIGMOID)
    return fann, net


def online(
    sizes: Sequence[int], X: np.ndarray, y: np.ndarray, rate: float
) -> Callable[[], Callable[[np.ndarray], np.ndarray]]:
    """One epoch of the paper's rule from fresh weights, which returns the network's predict."""
    fann, net = network(sizes)
    fann.fann_set_training_algorithm(net, _INCREMENTAL)
    fann.fann_set_train_error_function(net, _LINEAR_ERROR)
    fann.fann_set_learning_rate(net, ctypes.c_float(rate))
    data = fann.fann_create_train(len(X), sizes[0], sizes[-1])
    np.ctypeslib.as_array(data.contents.input[0], X.shape)[:] = X
    np.ctypeslib.as_array(data.contents.output[0], y.shape)[:] = y

    def predict(rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        return np.array([fann.fann_run(net, row.ctypes)[: sizes[-1]] for row in rows])

    def epoch() -> Callable[[np.ndarray], np.ndarray]:
        fann.fann_randomize_weights(net, ctypes.c_float(-0.1), ctypes.c_float(0.1))
        fann.fann_train_epoch(net, data)
        return predict

    return epoch


def one_row(weights: list[np.ndarray], biases: list[np.ndarray], x: np.ndarray) -> NativePeer:
    """``fann_run`` on the given weights."""
    fann, net = network([x.shape[1], *map(len, biases)])
    first = 0  # FANN numbers its neurons layer by layer, with a bias neuron last in each
    for layer in (np.c_[w, b] for w, b in zip(weights, biases, strict=True)):
        above = first + layer.shape[1]
        for (j, i), weight in np.ndenumerate(layer):
            fann.fann_set_weight(net, first + i, above + j, ctypes.c_float(weight))
        first = above
    return NativePeer(
        lambda: fann.fann_run(net, x.ctypes)[: len(biases[-1])],
        lambda repeats: replay.library().replay_peer(
            fann.fann_run, net, x.ctypes, ctypes.c_size_t(repeats)
        ),
    )

"""The classical neural networks: fast, reproducible to the bit, and never silently wrong."""

import importlib
from typing import TYPE_CHECKING

from ._about import get_cmake_dir, get_include, get_library_dir, info
from ._core import version as _version
from ._errors import ConvergenceWarning, DivergenceError, NotFittedError
from ._exportable import from_onnx
from ._model import Model, load
from ._recall import Recall, Trace
from ._report import Progress, Report
from ._runs import LogPartition, Reads, Samples, Solution
from .associator import AutoAssociator, LinearAssociator
from .boltzmann import BoltzmannMachine
from .graded_memories import BrainStateInABox, ModernHopfield
from .hopfield import Diagnosis, Hopfield, RetrievalScan
from .mlp import MLP, MLPClassifier, MLPRegressor
from .perceptron import Perceptron, PerceptronClassifier
from .population import Population
from .rbf import RBFClassifier, RBFNetwork
from .rbm import RBM

if TYPE_CHECKING:
    from . import plot
else:

    def __getattr__(name):
        """``widrow.plot`` is loaded when it is first used."""
        if name != "plot":
            raise AttributeError(f"module 'widrow' has no attribute {name!r}")
        return importlib.import_module(".plot", __name__)


__version__ = _version()

__all__ = [
    "MLP",
    "RBM",
    "AutoAssociator",
    "BoltzmannMachine",
    "BrainStateInABox",
    "ConvergenceWarning",
    "Diagnosis",
    "DivergenceError",
    "Hopfield",
    "LinearAssociator",
    "LogPartition",
    "MLPClassifier",
    "MLPRegressor",
    "Model",
    "ModernHopfield",
    "NotFittedError",
    "Perceptron",
    "PerceptronClassifier",
    "Population",
    "Progress",
    "RBFClassifier",
    "RBFNetwork",
    "Reads",
    "Recall",
    "Report",
    "RetrievalScan",
    "Samples",
    "Solution",
    "Trace",
    "from_onnx",
    "get_cmake_dir",
    "get_include",
    "get_library_dir",
    "info",
    "load",
    "plot",
]

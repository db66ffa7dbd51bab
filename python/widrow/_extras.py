"""Imports of optional libraries."""

import importlib
from typing import Any

_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def require(module: str, extra: str | None = None) -> Any:
    """Imports `module`, or says what to install."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # it is installed, and something that it needs is not
        name = _DISTRIBUTIONS.get(package, package)
        other_way = f', or `pip install ".[{extra}]"` in a clone of widrow' if extra else ""
        raise ImportError(
            f"this feature needs {name}: run `pip install {name}`{other_way}", name=package
        ) from error

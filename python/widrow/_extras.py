"""Imports of optional libraries."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports `module`, or says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this feature needs {package}: run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of widrow'
        ) from error

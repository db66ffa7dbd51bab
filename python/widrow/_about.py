"""What this installation is, and where its C and C++ parts lie."""

import os
from typing import Any

from . import _core

_PREFIX = os.path.dirname(_core.__file__)


def info() -> dict[str, Any]:
    """The version, the instruction set in use and those available, and the default threads."""
    return {
        "version": _core.version(),
        "simd": _core.simd_path(),
        "simd_available": _core.simd_paths(),
        "n_threads": _core.default_threads(),
    }


def get_include() -> str:
    """The folder to compile against, which holds ``widrow/widrow.h``."""
    return os.path.join(_PREFIX, "include")


def get_library_dir() -> str:
    """The folder that holds ``libwidrow``."""
    return os.path.join(_PREFIX, "lib")


def get_cmake_dir() -> str:
    """The value of ``widrow_DIR`` for CMake's ``find_package(widrow)``."""
    return os.path.join(_PREFIX, "lib", "cmake", "widrow")


def get_conformance_dir() -> str:
    """The folder that holds the conformance cases and the generator's test values."""
    return os.path.join(_PREFIX, "share", "widrow", "conformance")

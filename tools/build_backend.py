"""Setuptools' build backend, asking pip for MLIR and CMake only where they are missing."""

import shutil
import subprocess
from typing import Any

from find_mlir import WHEELS, installed_prefixes
from setuptools.build_meta import (
    build_editable,
    build_sdist,
    build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def _cmake_runs() -> bool:
    """A CMake from pip may be on the user's path, yet fail to import itself in an isolated build."""
    cmake = shutil.which("cmake")
    return cmake is not None and subprocess.run([cmake, "--version"], capture_output=True).returncode == 0


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    return ([] if installed_prefixes() else WHEELS) + ([] if _cmake_runs() else ["cmake>=3.21"])


get_requires_for_build_editable = get_requires_for_build_wheel

"""Setuptools' build backend, asking pip for MLIR and CMake only where they are missing."""

import shutil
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


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    return ([] if installed_prefixes() else WHEELS) + ([] if shutil.which("cmake") else ["cmake>=3.21"])


get_requires_for_build_editable = get_requires_for_build_wheel

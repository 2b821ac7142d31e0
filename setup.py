"""Builds the C++ library with CMake and puts it inside the package."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from find_mlir import mlir_prefixes

ROOT = Path(__file__).resolve().parent


class BuildWithCMake(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        # The library knows nothing of Python, so its name carries no ABI tag.
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, ext: Extension) -> None:
        build = Path(self.build_temp).resolve()
        configure = ["cmake", "-S", str(ROOT), "-B", str(build), "-DCMAKE_BUILD_TYPE=Release"]
        configure.append("-DMLIR_PREFIXES=" + ";".join(map(str, mlir_prefixes())))
        subprocess.run([*configure, *shlex.split(os.environ.get("CMAKE_ARGS", ""))], check=True)
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count() or 1))
        subprocess.run(["cmake", "--build", str(build), "--parallel", jobs], check=True)
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        # Unlinked first, so that a process that has the old library mapped keeps it.
        target.unlink(missing_ok=True)
        shutil.copy(build / target.name, target)


class AnyPythonWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension("triton_ext.libtriton_ext", sources=[])],
    # Beside the package, where Python reads it at start-up. Unlike package data, editable installs get it too.
    data_files=[("../platlib", ["tools/triton_ext.pth"])],
    cmdclass={"build_ext": BuildWithCMake, "bdist_wheel": AnyPythonWheel},
)

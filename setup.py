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
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from find_mlir import mlir_prefixes

ROOT = Path(__file__).resolve().parent
NATIVE_HOST = os.environ.get("TRITON_EXT_NATIVE", "")
LIBRARIES = ["libtriton_ext", "libtriton_ext_native"] if NATIVE_HOST else ["libtriton_ext"]


class BuildWithCMake(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        # The library knows nothing of Python, so its name carries no ABI tag.
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extensions(self) -> None:
        build = Path(os.environ.get("TRITON_EXT_BUILD_DIR") or str(self.build_temp)).resolve()
        configure = ["cmake", "-S", str(ROOT), "-B", str(build), "-DCMAKE_BUILD_TYPE=Release"]
        configure.append("-DMLIR_PREFIXES=" + ";".join(map(str, mlir_prefixes())))
        configure.append("-DTRITON_EXT_NATIVE=" + (NATIVE_HOST and os.path.abspath(NATIVE_HOST)))
        subprocess.run([*configure, *shlex.split(os.environ.get("CMAKE_ARGS", ""))], check=True)
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count() or 1))
        subprocess.run(["cmake", "--build", str(build), "--parallel", jobs], check=True)
        targets = [Path(self.get_ext_fullpath(extension.name)) for extension in self.extensions]
        folder = targets[0].parent
        folder.mkdir(parents=True, exist_ok=True)
        # Unlinked first, so that a process that has an old library mapped keeps it.
        for old in folder.glob("*.so"):
            old.unlink()
        for target in targets:
            shutil.copy(build / target.name, target)


class BuildWithStartUpFile(build_py):
    """Puts triton_ext.pth beside the package, where Python reads it at start-up."""

    def run(self) -> None:
        super().run()
        # An editable wheel takes nothing from the build folder.
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file("tools/triton_ext.pth", os.path.join(str(folder), "triton_ext.pth"))


class AnyPythonWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension(f"triton_ext.{name}", sources=[]) for name in LIBRARIES],
    cmdclass={"build_py": BuildWithStartUpFile, "build_ext": BuildWithCMake, "bdist_wheel": AnyPythonWheel},
)

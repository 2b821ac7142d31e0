import os
import sys
from pathlib import Path

import lit.formats
import triton

config = globals()["config"]
root = Path(__file__).resolve().parent.parent

config.name = "triton_ext"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_exec_root = str(root / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
# PYTHONPATH may pick another release of Triton.
config.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
config.substitutions.append((r"triton-ext(?= )", f"{sys.executable} -m triton_ext"))
# For `%if triton-3.6`, where a release has a syntax of its own.
config.available_features.add("triton-" + ".".join(triton.__version__.split(".")[:2]))

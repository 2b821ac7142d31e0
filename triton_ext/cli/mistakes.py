"""Says what to do when a command that takes IR is given a program, or the reverse."""

import re
import shlex
from pathlib import Path

from ..core import files
from ..core.errors import TritonExtError

_PROGRAMS = (".py", ".pyw")
_PYTHON = re.compile(r"^(import \w|from [\w.]+ import |@triton\.)", re.M)
_COMPILED = (".source", ".llir", ".ptx", ".amdgcn", ".cubin", ".hsaco")
_RECORDING = (
    "run `triton-ext estimate --target cuda:90 --save DIR {0}`, which needs no GPU, or "
    "`triton-ext record DIR {0}` on a GPU"
)
_HOW_TO_GET = {
    "TTIR": f"To save the TTIR of its kernels, {_RECORDING}. Then give this command DIR",
    "TTGIR": (
        "To get the TTGIR of its kernels, run `TRITON_CACHE_DIR=DIR triton-ext run --target cuda:90 {0}`, "
        "which needs no GPU, or `TRITON_CACHE_DIR=DIR python {0}` on a GPU. Then give this command one of "
        "DIR/*/*.ttgir"
    ),
}


def _not_ir(path: str, kind: str, script: str) -> TritonExtError:
    advice = _HOW_TO_GET[kind].format(shlex.quote(script))
    return TritonExtError(f"{files.label(path)} is Python, and this command takes {kind}. {advice}")


def ir_path(kind: str, path: str) -> str:
    """For argparse, which thus says this before it complains of the program's own options."""
    if (suffix := Path(path).suffix.lower()) in (*_PROGRAMS, ".ipynb") and not Path(path).is_dir():
        raise _not_ir(path, kind, path if suffix in _PROGRAMS else "SCRIPT")
    return path


def read_ir(kind: str, path: str) -> str:
    """A program may also come on standard input, or have no suffix."""
    text = files.read(path)
    if _PYTHON.search(text) and not re.search(r'^\s*(module\b.*{|"builtin\.module"|tt\.func )', text, re.M):
        raise _not_ir(path, kind, "SCRIPT" if path == "-" else path)
    return text


def no_ttir_in(folder: Path) -> TritonExtError:
    message = f"{folder}: no .ttir files in this folder"
    if any(file.suffix.lower() in _PROGRAMS for file in folder.rglob("*")):
        message += f". To save the TTIR of a program's kernels, {_RECORDING.format('SCRIPT')}"
    return TritonExtError(message)


def refuse_ir(name: str) -> None:
    """Raise if what should be a program is a kernel's IR or machine code, or a folder of TTIR."""
    path = Path(name)
    suffix, ttir = path.suffix.lower(), path if path.is_dir() else path.with_suffix(".ttir")
    if suffix in (".ttgir", ".mlir"):
        what, command = "is IR", ["opt", name]
    elif suffix == ".ttir":
        what, command = "is TTIR", ["compare", name]
    elif any(path.rglob("*.[tT][tT][iI][rR]")):
        what, command = "holds TTIR", ["compare", name]
    elif suffix in _COMPILED or (suffix == ".json" and ttir.is_file()):
        what, command = "is part of a compiled kernel", ["compare", str(ttir)]
    else:
        return
    raise TritonExtError(
        f"{name} {what}, and this command runs a Python program. Give it the program that launches the "
        f"kernel, or try `triton-ext {shlex.join(command)}`. `verify` and `bench` also take saved launches"
    )

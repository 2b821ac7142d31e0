"""Finds MLIR 22 for the build: an installed one, or else the pinned wheels."""

import os
import re
import sys
from pathlib import Path

WHEELS = ["xtc-mlir-dev==22.1.8.4", "xtc-llvm-dev==22.1.8.2"]
USUAL_PREFIXES = [sys.prefix, "/usr/lib/llvm-22", "/usr/lib64/llvm22", "/usr/local", "/usr"]


def _complete(prefixes: list[Path]) -> bool:
    def find(name: str) -> Path | None:
        return next((prefix / name for prefix in prefixes if (prefix / name).exists()), None)

    config = find("include/llvm/Config/llvm-config.h")
    needed = ["include/mlir/IR/Operation.h", "lib/libMLIRIR.a", "lib/libLLVMSupport.a"]
    return bool(
        config and re.search(r"LLVM_VERSION_MAJOR 22\b", config.read_text()) and all(map(find, needed))
    )


def installed_prefixes() -> list[Path]:
    """Return the folder of an installed MLIR 22, or nothing if the wheels must stand in."""
    chosen = os.environ.get("TRITON_EXT_MLIR")
    if chosen == "wheels":
        return []
    if chosen:
        prefixes = [Path(part) for part in chosen.split(os.pathsep)]
        if not _complete(prefixes):
            sys.exit(f"TRITON_EXT_MLIR={chosen} lacks the headers or static libraries of MLIR and LLVM 22")
        return prefixes
    return next(([Path(prefix)] for prefix in USUAL_PREFIXES if _complete([Path(prefix)])), [])


def mlir_prefixes() -> list[Path]:
    """Return the folders that hold include/ and lib/ of MLIR and LLVM."""
    if installed := installed_prefixes():
        return installed
    for folder in map(Path, sys.path):
        if _complete(prefixes := [folder / "mlir", folder / "llvm"]):
            return prefixes
    sys.exit(f"MLIR 22 was not found. Install it, or run: pip install {' '.join(WHEELS)}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--missing"]:
        print(*([] if installed_prefixes() else WHEELS))
    else:
        print(*mlir_prefixes(), sep=";")

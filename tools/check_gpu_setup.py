"""Says what this Python lacks for the GPU targets, which install nothing. Arguments name more modules."""

import importlib.util
import sys
from pathlib import Path

MODULES = ["torch", "triton", "numpy"]


def main() -> None:
    if missing := [name for name in MODULES + sys.argv[1:] if not importlib.util.find_spec(name)]:
        sys.exit(
            f"{sys.executable} lacks {', '.join(missing)}. Install what it lacks, put a copy on PYTHONPATH, "
            "or name another Python with GPU_PYTHON="
        )
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    import triton_ext

    try:
        triton_ext.enable()
    except triton_ext.TritonExtError as error:
        sys.exit(f"triton_ext cannot run under {sys.executable}: {error}")


if __name__ == "__main__":
    main()

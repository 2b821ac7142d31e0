"""Keeps the model's results between runs. The folder is safe to delete."""

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triton_ext.core import files

_ROOT = Path(__file__).resolve().parents[2]
USUAL_FOLDER = _ROOT / "build" / "clock"
_MODEL = "benchmarks/clock/measuring.py", "triton_ext/sass/*.py", "lib/Sass/*"


@functools.cache
def _model_digest() -> bytes:
    sources = (file for pattern in _MODEL for file in sorted(_ROOT.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).digest()


def remembered(folder: Path, key: object, compute: Callable[[], Any]) -> Any:
    """Return the JSON value that `compute` gave for this key, unless the model has changed since."""
    path = folder / f"{hashlib.sha256(_model_digest() + repr(key).encode()).hexdigest()[:32]}.json"
    if not path.exists():
        files.write(path, json.dumps(compute()))
    return json.loads(path.read_text(encoding="utf-8"))

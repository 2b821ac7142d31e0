"""The ttgir stage that Triton gets while the plugin is on, and its fallback to stock."""

import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import host, pipeline, settings
from .errors import FallbackWarning, TritonExtError

Stage = Callable[[Any, dict[str, Any]], Any]


def replace_ttgir(
    backend: Any, stages: dict[str, Stage], options: Any, language: Any, capability: int | None
) -> None:
    """Take what Triton gives its stages hook, and put our stage in `stages`."""
    # Gluon's authors chose their layouts themselves.
    if language.name != "TRITON" or backend.target.backend not in host.VENDORS:
        return
    stock_stage = stages["ttgir"]

    def ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        compilation = pipeline.Compilation(module, options.num_stages, settings.current())
        # Triton's passes change the module in place, so a second try starts from text.
        name, ttir = module.get_entry_func_name(), str(module)
        try:
            function, arguments = host.ttgir_stage(backend, options, capability)
            return pipeline.make_ttgir(function, compilation, metadata, *arguments)
        except Exception as error:
            message = (
                f"triton_ext failed on kernel {name}: {error}. {_save_reproducer(name, ttir, compilation)}"
            )
            if compilation.settings.strict:
                raise TritonExtError(message) from error
        warnings.warn(f"{message} (compiling it with the stock pipeline)", FallbackWarning, stacklevel=2)
        return stock_stage(host.parse(ttir, module.context), metadata)

    stages["ttgir"] = ttgir


def _save_reproducer(kernel: str, ttir: str, compilation: pipeline.Compilation) -> str:
    """Save the last input to our pass, and return a sentence that says where."""
    text, suffix = ttir, "mlir"
    if compilation.last_call:
        passes, module = compilation.last_call
        text, suffix = (
            f"// With Triton {host.VERSION}: triton-ext opt FILE --passes '{passes}'\n{module}",
            "ttgir",
        )
    stem = re.sub(r"\W", "_", kernel)[:100] + "-" + hashlib.sha256(text.encode()).hexdigest()[:12]
    path = Path(host.triton.knobs.cache.dir, "triton_ext_reproducers", f"{stem}.{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        return f"The reproducer could not be saved: {error}"
    return f"Reproducer: {path}"

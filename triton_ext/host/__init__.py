"""The *host*: the installed Triton. The modules of this folder run its passes.

This file knows how its releases differ, and `replay` how their printers and parsers do.
"""

import functools
import inspect
import re
import warnings
from typing import Any

from .. import targets
from ..core import interruptions
from ..core.errors import TritonExtError, UntriedReleaseWarning
from . import replay

try:
    import triton
    from triton._C import libtriton
    from triton._C.libtriton import ir
except ImportError as error:
    problem = "is not installed" if error.name == "triton" else "cannot be imported"
    raise TritonExtError(f"Triton {problem}: {error}") from None

TRIED_RELEASES = ("3.6.0", "3.7.1", "3.8.0", "3.9.0")
VENDORS = ("cuda", "hip")
ALLOCATION_PASSES = ("add_allocate_shared_memory", "add_allocate_tensor_memory")
"""The prefixes of their names."""
LAST_ALLOCATION_PASS = {"cuda": "add_allocate_tensor_memory", "hip": "add_allocate_shared_memory"}
ALLOCATED_TOTALS = ("ttg.shared", "ttg.tensor_memory_size")
VERSION: str = triton.__version__
RELEASE = sum(int(part) * scale for part, scale in zip(re.findall(r"\d+", VERSION), (100, 1), strict=False))
"""As the library takes it: 308 for 3.8."""
FENCES_ASYNC_COPIES = RELEASE >= 307 and not VERSION.startswith("3.7.0")
"""Earlier releases put no proxy fence between a `cp.async` and the `wgmma` that reads what it brought."""


def is_tried() -> bool:
    return VERSION.partition("+")[0] in TRIED_RELEASES


def check_release() -> None:
    if not hasattr(getattr(getattr(triton, "knobs", None), "runtime", None), "add_stages_inspection_hook"):
        raise TritonExtError(f"Triton {VERSION} has no hook for its pipeline; 3.6.0 is the first that has")
    if not is_tried():
        message = f"triton_ext was tested with Triton {', '.join(TRIED_RELEASES)}, not with {VERSION}"
        warnings.warn(message, UntriedReleaseWarning, stacklevel=4)


def ttgir_stage(backend: Any, options: Any, capability: int | None) -> tuple[Any, tuple[Any, ...]]:
    """Return the function behind the ttgir stage, and its arguments after the module and metadata."""
    function = inspect.unwrap(backend.make_ttgir)
    return function, (options, capability) if backend.target.backend == "cuda" else (options,)


def llir_stage(backend: Any, options: Any, capability: int | None) -> tuple[Any, tuple[Any, ...]]:
    """Return the same for the llir stage."""
    return backend.make_llir, ttgir_stage(backend, options, capability)[1]


def _stages(target: Any, options: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Return a backend, its options and its stages."""
    backend = triton.compiler.make_backend(target)
    parsed, stages = backend.parse_options(dict(options)), dict[str, Any]()
    backend.add_stages(stages, parsed, triton.backends.compiler.Language.TRITON)
    return backend, parsed, stages


def front_end(source: Any, target: Any, options: dict[str, Any], has_locations: bool = False) -> str:
    """Turn a kernel's Python into TTIR."""
    backend, parsed, stages = _stages(target, options)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(parsed), backend.get_module_map()
    module = stages["ttir"](source.make_ir(target, parsed, *helpers, context), {})
    return str(module if has_locations else module.str_nodebug())


def lower(module: Any, target: Any, options: dict[str, Any], *names: str) -> Any:
    """Run the stages of these names, with no cache."""
    _, parsed, stages = _stages(target, options)
    metadata = {"target": target, **vars(parsed)}
    return functools.reduce(lambda code, name: stages[name](code, metadata), names, module)


def lower_to_llir(module: Any, target: Any, options: dict[str, int]) -> None:
    lower(module, target, options, "ttgir", "llir")


def new_context() -> Any:
    return replay.new_context(libtriton)


def generic_form(module: Any) -> str:
    return replay.generic_form(ir, module)


def parse(text: str, context: Any, name: str = "") -> Any:
    try:
        return replay.parse(ir, text, context, name)
    except RuntimeError:
        interruptions.reraise()
        raise TritonExtError("Triton's parser or verifier rejects the module") from None


def is_binding(function: Any) -> bool:
    """Whether a function is C++, through pybind11 or, from 3.9, nanobind."""
    return inspect.isbuiltin(function) or type(function).__name__ == "nb_func"


def gpu_target(name: str) -> Any:
    """Return Triton's target for a name such as cuda:90 or hip:gfx942."""
    return triton.backends.compiler.GPUTarget(*targets.parse(name))


@functools.cache
def option_names() -> list[str]:
    backends = (triton.compiler.make_backend(gpu_target(name)) for name in targets.ONE_OF_EACH_VENDOR)
    return sorted({name for backend in backends for name in vars(backend.parse_options({}))})


def port_ttir(ttir: str, vendor: str) -> str:
    """Adapt TTIR that another release, or the other vendor's frontend, may have written."""
    if vendor == "hip":
        ttir = re.sub(r'symbol = "__nv_(\w+)f"', r'symbol = "__ocml_\1_f32"', ttir)
    else:
        ttir = re.sub(r'symbol = "__ocml_(\w+)_f32"', r'symbol = "__nv_\1f"', ttir)
    if RELEASE < 309:
        return ttir

    def as_attribute(old: re.Match[str]) -> str:
        hints = {"cacheModifier": "none", "evictionPolicy": "evict_normal"}
        hints.update(re.findall(r"(\w+) = (\w+)", old["hints"]))
        policy = "cache_modifier = {cacheModifier}, eviction_policy = {evictionPolicy}".format(**hints)
        return f" {{cachePolicy = #tt.cache_policy<{policy}>{', ' if old['more'] else '}'}"

    return re.sub(
        r"(?P<hints>(?: (?:cacheModifier|evictionPolicy) = \w+)+)(?P<more> \{)?", as_attribute, ttir
    )

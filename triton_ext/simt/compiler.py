"""Compiles a kernel as far as LLVM IR, with no GPU and no cache."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from triton.compiler import ASTSource, make_backend

from .. import host, targets
from .arrays import BF16

TARGETS = targets.ONE_OF_EACH_VENDOR
Arguments = Mapping[str, Any]
"""A kernel's arrays, numbers and constexprs, by the names of its parameters."""

_ELEMENT_NAMES: dict[np.dtype[Any], str] = {
    np.dtype(bool): "i1",
    BF16: "bf16",
    **{np.dtype(f"{kind}{bits // 8}"): f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"f{bits // 8}"): f"fp{bits}" for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Program:
    """A compiled kernel. `parameters` names the arguments that remain at run time."""

    llir: str
    ttgir: str
    parameters: tuple[str, ...]
    num_warps: int
    warp_size: int
    shared_bytes: int
    target: str
    num_ctas: int = 1


def specialise(kernel: Any, arguments: Arguments, target: str, buffer_ops: bool = True) -> Any:
    """Return the source that a launch with these arguments would compile."""
    aligned = [["tt.divisibility", 16]]
    small = [["tt.pointer_range", 32]] if buffer_ops and target.startswith("hip") else []
    signature, constants, attributes = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name, value = parameter.name, arguments[parameter.name]
        is_opaque = parameter.do_not_specialize
        if parameter.is_constexpr or (isinstance(value, int) and value == 1 and not is_opaque):
            signature[name], constants[name] = "constexpr", value
        elif isinstance(value, np.ndarray):
            signature[name], attributes[index,] = "*" + _ELEMENT_NAMES[value.dtype], aligned + small
        elif isinstance(value, int):
            signature[name] = parameter.annotation_type or "i32"
            attributes[index,] = [] if value % 16 or is_opaque else aligned
        else:
            signature[name] = "fp32"
    return ASTSource(kernel, signature, constants, attributes)


def compile_kernel(
    kernel: Any, arguments: Arguments, target: str, *, buffer_ops: bool = True, **options: Any
) -> Program:
    """Run Triton's own stages, with whatever hook is installed, and stop before the assembler."""
    source, gpu = specialise(kernel, arguments, target, buffer_ops), host.gpu_target(target)
    backend = make_backend(gpu)
    parsed = backend.parse_options(options)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, parsed, source.language)
    context = host.ir.context()
    host.ir.load_dialects(context)
    backend.load_dialects(context)
    codegen = backend.get_codegen_implementation(parsed)
    module = source.make_ir(gpu, parsed, codegen, backend.get_module_map(), context)
    metadata = {"target": gpu, **parsed.__dict__}
    module = stages["ttgir"](stages["ttir"](module, metadata), metadata)
    ttgir = module.str_nodebug()
    llir = stages["llir"](module, metadata)
    parameters = tuple(name for name, kind in source.signature.items() if kind != "constexpr")
    warps, shared = metadata["num_warps"], metadata["shared"]
    return Program(llir, ttgir, parameters, warps, gpu.warp_size, shared, target, parsed.num_ctas)

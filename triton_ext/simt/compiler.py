"""Compiles a kernel as far as LLVM IR, with no GPU and no cache."""

from dataclasses import dataclass

import numpy as np
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

from examples.kernels.arrays import BF16

TARGETS = ("cuda:90", "hip:gfx942")
TRITON_RELEASE = tuple(map(int, triton.__version__.split(".")[:2]))

_ELEMENT_NAMES = {
    np.dtype(dtype): name
    for name, dtype in {
        "i8": np.int8,
        "u8": np.uint8,
        "i16": np.int16,
        "i32": np.int32,
        "u32": np.uint32,
        "i64": np.int64,
        "fp16": np.float16,
        "bf16": BF16,
        "fp32": np.float32,
        "fp64": np.float64,
    }.items()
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


def gpu_target(target):
    backend, arch = target.split(":")
    if backend == "cuda":
        return GPUTarget("cuda", int(arch), 32)
    return GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)


def specialise(kernel, arguments, target, buffer_ops=True):
    """Return the source that a launch with these arguments would compile."""
    aligned = [["tt.divisibility", 16]]
    small = [["tt.pointer_range", 32]] if buffer_ops and target.startswith("hip") else []
    signature, constants, attributes = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name, value = parameter.name, arguments[parameter.name]
        if parameter.is_constexpr or (isinstance(value, int) and value == 1):
            signature[name], constants[name] = "constexpr", value
        elif isinstance(value, np.ndarray):
            signature[name], attributes[index,] = "*" + _ELEMENT_NAMES[value.dtype], aligned + small
        elif isinstance(value, int):
            signature[name], attributes[index,] = "i32", [] if value % 16 else aligned
        else:
            signature[name] = "fp32"
    return ASTSource(kernel, signature, constants, attributes)


def compile_kernel(kernel, arguments, target, *, buffer_ops=True, **options):
    """Run Triton's own stages, with whatever hook is installed, and stop before the assembler."""
    source, gpu = specialise(kernel, arguments, target, buffer_ops), gpu_target(target)
    backend = make_backend(gpu)
    parsed = backend.parse_options(options)
    stages = {}
    backend.add_stages(stages, parsed, source.language)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    codegen = backend.get_codegen_implementation(parsed)
    module = source.make_ir(gpu, parsed, codegen, backend.get_module_map(), context)
    metadata = {"target": gpu, **parsed.__dict__}
    module = stages["ttgir"](stages["ttir"](module, metadata), metadata)
    ttgir = module.str_nodebug()
    llir = stages["llir"](module, metadata)
    parameters = tuple(name for name, kind in source.signature.items() if kind != "constexpr")
    return Program(llir, ttgir, parameters, metadata["num_warps"], gpu.warp_size, metadata["shared"])

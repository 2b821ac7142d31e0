"""The executor fuses no product with a sum, so tests of that read the assembly."""

import re

import triton

from triton_ext import host
from triton_ext.simt.compiler import specialise


def fused_products(kernel, arguments, target, **options):
    assembly = triton.compile(specialise(kernel, arguments, target), host.gpu_target(target), options).asm
    return len(re.findall(r"fma\.rn\.f32|v_(?:pk_)?fma_f32", assembly.get("ptx") or assembly["amdgcn"]))

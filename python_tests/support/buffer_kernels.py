"""Kernels that use on-chip memory in every way that Triton has, and their reports."""

import json
import tempfile
from pathlib import Path

import numpy as np
import triton
import triton.language as tl

from triton_ext import host
from triton_ext.core import settings, switch
from triton_ext.hooks import control
from triton_ext.host.allocation import Allocator
from triton_ext.simt.compiler import compile_kernel


@triton.jit
def matmul(a, b, c, size, SPECIALIZE: tl.constexpr):
    a_tiles = tl.make_tensor_descriptor(a, [size, size], [size, 1], [128, 64])
    b_tiles = tl.make_tensor_descriptor(b, [size, size], [size, 1], [64, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, size, 64, warp_specialize=SPECIALIZE):
        total = tl.dot(a_tiles.load([row, k]), b_tiles.load([k, column]), total)
    at = (row + tl.arange(0, 128))[:, None] * size + column + tl.arange(0, 128)[None, :]
    tl.store(c + at, total.to(tl.float16))


@triton.jit(noinline=True)
def store_sum(x, y):
    tl.store(y, tl.sum(tl.load(x + tl.arange(0, 4096))))


@triton.jit
def every_scratch(x, y, counts):
    at = tl.arange(0, 512)
    values = tl.load(x + at)
    ticket = tl.atomic_add(counts, 1)
    picked = tl.gather(tl.cumsum(values, 0), (at * 7 + ticket) % 512, 0)
    # Too long for one warp to reduce alone, whatever the costs.
    tl.store(y + at, picked - tl.max(tl.load(x + tl.arange(0, 4096))))
    tl.store(counts + 64 + tl.arange(0, 64), tl.histogram(values.to(tl.int32), 64))
    store_sum(x, y + 512)


@triton.jit
def transpose(x, y):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tile = tl.load(x + at)
    tl.store(y + at, tl.trans(tile))


def matmul_arguments(specialize=False):
    half = np.zeros(1, np.float16)
    return dict(a=half, b=half, c=half, size=1024, SPECIALIZE=specialize)


FLOATS = dict(x=np.zeros(1, np.float32), y=np.zeros(1, np.float32), counts=np.zeros(1, np.int32))


ALLOC = "%a = ttg.local_alloc : () -> !buffer"
STORE = "ttg.local_store %x, %a : !values -> !buffer"
LOAD = "%y = ttg.local_load %a : !buffer -> !values"
FREE = "ttg.local_dealloc %a : !buffer"
_MODULE = """
#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @kernel(%x: !values, %at: !pointers, %n: i32, %theirs: !buffer) {
    BODY
    tt.return
  }
}
"""


def module_of(*lines):
    """Return TTGIR with these lines as its kernel's body. A buffer takes 512 bytes."""
    return _MODULE.replace("BODY", "\n".join(lines))


def generic(ttgir):
    return host.generic_form(host.parse(ttgir, host.new_context()))


def allocator_for(target):
    gpu = host.gpu_target(target)
    backend = triton.compiler.make_backend(gpu)
    return Allocator(backend, backend.parse_options({}), gpu.arch if gpu.backend == "cuda" else None)


def compile_with_report(kernel, arguments, target, **options):
    """Return the program and its report."""
    control.attach()
    with tempfile.TemporaryDirectory() as folder:
        with switch.pinned(settings.current()._replace(strict=True, report=f"{folder}/run")):
            program = compile_kernel(kernel, arguments, target, **options)
        (path,) = Path(folder).iterdir()
        return program, json.loads(path.read_text())["kernels"][0]

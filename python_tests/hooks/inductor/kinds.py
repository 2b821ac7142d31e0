"""A program with each kind of kernel that inductor compiles. Prints the settings that each one was given.

It takes steps as JSON. Only kernels compiled in this process show their settings; all show their keys.
"""

import json
import os
import sys

import torch
import triton
import triton.language as tl

import triton_ext
from examples import no_gpu
from triton_ext.core import switch

SEEN = {}
TEMPLATES = {
    "max_autotune_gemm": True,
    "max_autotune_gemm_backends": "TRITON",
    "test_configs.max_mm_configs": 1,
}


@triton.jit
def triton_poi_fused_add_0(source, result):
    """A user's kernel, with the name of one of inductor's."""
    at = tl.arange(0, 64)
    tl.store(result + at, tl.load(source + at) + 1)


def own_kernel(x, _):
    result = torch.empty_like(x)
    triton_poi_fused_add_0[1,](x, result)
    return result.sum(1)


MODELS = {
    "own": (own_kernel, {}),
    "sum": (lambda x, _: x.sum(1), {}),
    "template": (lambda x, y: x @ y, TEMPLATES),
    "combo": (lambda x, y: (x.sin(), y[:8].cos()), {"combo_kernels": True, "benchmark_combo_kernel": False}),
}


def watch(backend=None, stages=None, *_):
    if stages is None:
        return "", ""
    first, choice = stages["ttir"], switch.active()

    def ttir(module, metadata):
        SEEN[metadata["hash"]] = choice and choice._asdict()
        return first(module, metadata)

    stages["ttir"] = ttir


def describe(kernel):
    (key, *_) = (result.kernel.hash for result in kernel.compile_results)
    kind = "combo" if "combo_grid_meta" in kernel.inductor_meta else kernel.heuristic_type.name.lower()
    return kind, {"key": key, "stamp": kernel.inductor_meta["triton_ext"], "settings": SEEN.get(key)}


def take(model, backend="inductor", options=(), config=(), deterministic=False, environment=()):
    os.environ.update(environment)
    torch.compiler.reset()
    # Unlike `use_deterministic_algorithms`, this leaves inductor's own setting alone.
    torch.set_deterministic_debug_mode("error" if deterministic else "default")
    function, needed = MODELS[model]
    inputs = [torch.empty(64, 64, dtype=torch.float16, device="meta") for _ in range(2)]
    with triton_ext.enabled(backend == "inductor"), torch._inductor.config.patch(dict(config)):
        compiled = torch.compile(function, backend=backend, fullgraph=True, options=needed | dict(options))
        return dict(map(describe, no_gpu.kernels_of(compiled, *inputs)))


def main():
    # Some releases of torch give their own assembler to the workers alone, which changes the keys.
    os.environ["TRITON_PTXAS_PATH"] = triton.knobs.nvidia.ptxas.path
    no_gpu.install()
    from torch._inductor import async_compile, config

    config.triton.autotune_pointwise = False
    triton.knobs.runtime.add_stages_inspection_hook = watch
    if config.compile_threads > 1:
        async_compile.AsyncCompile.wait_pool_ready()
    print(json.dumps({name: take(**step) for name, step in json.loads(sys.argv[1]).items()}))


if __name__ == "__main__":
    main()

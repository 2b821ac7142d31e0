"""A user's program, in a process of its own: takes steps as JSON, and prints what inductor built at each.

It imports triton_ext only for a step that turns the switch.
"""

import functools
import json
import os
import sys
from pathlib import Path

import torch
import triton

from examples import models, no_gpu


@functools.cache
def compiled_model(name, backend):
    model, inputs = models.build(name)

    def call(*inputs):
        return model(*inputs)

    # Dynamo limits recompilations by code object, so each model gets one of its own.
    call.__code__ = call.__code__.replace(co_name=f"{name}_{backend}")
    return torch.compile(call, backend=backend, fullgraph=True, dynamic=False), inputs


def outcome_of(binary):
    """Return what the process that compiled the binary wrote about it in Triton's cache, if anything."""
    folder = torch._inductor.runtime.runtime_utils.triton_hash_to_path_key(binary.hash)
    metadata = Path(os.environ["TRITON_CACHE_DIR"], folder, f"{binary.name}.json")
    return json.loads(metadata.read_text()).get("triton_ext", "stock") if metadata.exists() else "uncached"


def describe(kernel):
    from torch._inductor.runtime.autotune_cache import AutotuneCache

    return {
        "name": kernel.inductor_meta["kernel_name"],
        "welford": "welford" in kernel.fn.src,
        "in_worker": kernel.loaded_by != os.getpid(),
        "outcomes": [outcome_of(result.kernel) for result in kernel.compile_results],
        "triton_keys": [result.kernel.hash for result in kernel.compile_results],
        "autotune_key": AutotuneCache._prepare_key(kernel.filename),
    }


def take(model, switch=None, backend="inductor", environment=(), tag=None, executable=None):
    os.environ.update(environment)
    sys.executable = executable or sys.executable
    if switch:
        import triton_ext

        getattr(triton_ext, switch)()
    if tag:
        torch.compiler.config.cache_key_tag = tag
        torch.compiler.reset()
    counters = torch._dynamo.utils.counters
    counters.clear()
    compiled_here = []
    triton.knobs.compilation.listener = lambda cache_hit, **_: compiled_here.append(not cache_hit)
    function, inputs = compiled_model(model, backend)
    kernels = no_gpu.kernels_of(function, *inputs)
    return {
        "kernels": [describe(kernel) for kernel in kernels],
        "compiled_here": sum(compiled_here),
        "traced": counters["stats"]["unique_graphs"],
        "fx_misses": counters["inductor"]["fxgraph_cache_miss"],
        "fx_hits": counters["inductor"]["fxgraph_cache_hit"],
        "aot_misses": counters["aot_autograd"]["autograd_cache_miss"],
        "aot_hits": counters["aot_autograd"]["autograd_cache_hit"],
        "tag": torch.compiler.config.cache_key_tag,
    }


def main():
    no_gpu.install()
    from torch._inductor import async_compile, config

    config.triton.autotune_pointwise = False
    # Until its pool answers, inductor compiles in this process.
    if config.compile_threads > 1:
        async_compile.AsyncCompile.wait_pool_ready()
    print(json.dumps({name: take(**step) for name, step in json.loads(sys.argv[1]).items()}))


if __name__ == "__main__":
    main()

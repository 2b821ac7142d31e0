"""Write the kernels that inductor generates for an H100, each as NAME.ttir and NAME.json. Needs no GPU."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import triton
from torch import nn

from . import no_gpu

Model = tuple[Callable[..., Any], list[Any]]
"""A function or module, and its inputs."""


def _input(*shape: int) -> Any:
    return torch.empty(shape, requires_grad=True)


def _cross_entropy(logits: Any, labels: Any) -> Any:
    """What torch's own function calls. That one has no gradient on the meta device."""
    mean, ignored_label = 1, -100
    return torch.ops.aten.nll_loss_forward(logits.log_softmax(1), labels, None, mean, ignored_label)[0]


def _transformer_block(width: int = 512, heads: int = 8) -> Model:
    norms = nn.LayerNorm(width), nn.LayerNorm(width)
    project, merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
    mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def block(x: Any) -> Any:
        q, k, v = project(norms[0](x)).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT * (width // heads) ** -0.5).softmax(-1)
        x = x + merge((weights @ v).transpose(1, 2).flatten(2))
        return x + mlp(norms[1](x))

    return block, [_input(8, 256, width)]


MODELS: dict[str, Callable[[], Model]] = {
    "layer_norm": lambda: (nn.LayerNorm(768), [_input(4096, 768)]),
    "layer_norm_narrow": lambda: (nn.LayerNorm(64), [_input(8192, 64)]),
    "rms_norm": lambda: (nn.RMSNorm(4096), [_input(2048, 4096)]),
    "group_norm": lambda: (nn.GroupNorm(8, 64), [_input(16, 64, 16, 16)]),
    "batch_norm": lambda: (nn.BatchNorm2d(64), [_input(32, 64, 28, 28)]),
    "batch_norm_tiny": lambda: (nn.BatchNorm2d(256), [_input(128, 256, 2, 2)]),
    "batch_norm_welford": lambda: (
        nn.BatchNorm2d(64),
        [torch.empty(128, 64, 4, 4, memory_format=torch.channels_last, requires_grad=True)],
    ),
    "argmax": lambda: (lambda x: (x.argmax(1), x.max(0)), [torch.empty(1024, 1000)]),
    "softmax": lambda: (nn.Softmax(-1), [_input(4096, 1024)]),
    "softmax_columns": lambda: (nn.LogSoftmax(1), [_input(64, 32, 256)]),
    "cross_entropy": lambda: (
        _cross_entropy,
        [_input(2048, 32000), torch.empty(2048, dtype=torch.int64)],
    ),
    "cumsum": lambda: (lambda x: x.cumsum(1), [_input(1024, 512)]),
    "cummax": lambda: (lambda x: x.cummax(1), [torch.empty(1024, 256)]),
    "transformer": _transformer_block,
}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def build(name: str, dtype: str = "fp32", device: str = "meta") -> Model:
    """Return one of MODELS. Its inputs are not initialized."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(DTYPES[dtype])
    try:
        with torch.device(device):
            return MODELS[name]()
    finally:
        torch.set_default_dtype(previous)


def _ttir(kernel: Any, config: Any) -> str:
    """Run Triton's front end and first stage alone, with the options that inductor would give."""
    meta = kernel._create_compile_meta(config)
    backend = triton.compiler.make_backend(no_gpu.TARGET)
    options = backend.parse_options(kernel._create_compile_options(config, meta))
    source = triton.compiler.ASTSource(kernel.fn, meta["signature"], meta["constants"], meta["configs"][0])
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    context = triton._C.libtriton.ir.context()
    triton._C.libtriton.ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options), backend.get_module_map()
    module = source.make_ir(no_gpu.TARGET, options, *helpers, context)
    return str(stages["ttir"](module, {}).str_nodebug())


def _generate(name: str, dtype: str, configs: int) -> Iterator[tuple[str, str, dict[str, int]]]:
    torch._dynamo.reset()
    model, inputs = build(name, dtype)
    for index, kernel in enumerate(no_gpu.kernels_of(torch.compile(model, fullgraph=True), *inputs)):
        kind = kernel.fn.__name__.split("_")[1]
        for choice, config in enumerate(kernel.configs[:configs]):
            launch = {"num_warps": config.num_warps, "num_stages": config.num_stages}
            yield f"{name}_{dtype}_{index}_{kind}_c{choice}", _ttir(kernel, config), launch


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inductor_kernels", description=__doc__)
    parser.add_argument("folder", metavar="OUT_DIR", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS, help="repeatable (default: all)")
    parser.add_argument(
        "--configs", type=int, default=1, metavar="N", help="launch configs a kernel, at most (default: 1)"
    )
    arguments = parser.parse_args()
    if arguments.configs < 1:
        parser.error("--configs must be at least 1")
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"{arguments.folder}: {error.strerror}")

    no_gpu.install()
    # Inductor stops before it compiles a kernel, and so keeps the kernel's launch configs.
    torch._inductor.runtime.triton_heuristics.CachingAutotuner._precompile_worker = lambda _: None
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.fx_graph_cache = False
    torch._inductor.config.autotune_local_cache = False
    torch._functorch.config.enable_autograd_cache = False
    seen = set()
    for name in arguments.model or MODELS:
        for dtype in DTYPES:
            for stem, ttir, launch in _generate(name, dtype, arguments.configs):
                if (body := (re.sub(r"@triton_\w+", "", ttir), *launch.values())) not in seen:
                    seen.add(body)
                    (arguments.folder / f"{stem}.ttir").write_text(ttir, encoding="utf-8")
                    (arguments.folder / f"{stem}.json").write_text(json.dumps(launch), encoding="utf-8")
    print(f"{len(seen)} kernels in {arguments.folder}")


if __name__ == "__main__":
    main()

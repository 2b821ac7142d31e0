"""Write the kernels that inductor generates for an H100, each as NAME.ttir and NAME.json. Needs no GPU."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import triton

from examples import no_gpu
from examples.models import DTYPES, MODELS, build
from triton_ext import host


def _ttir_of(kernel: Any, config: Any) -> str:
    """Return one configuration of an autotuner's kernel, with the options that inductor would give."""
    meta = kernel._create_compile_meta(config)
    source = triton.compiler.ASTSource(kernel.fn, meta["signature"], meta["constants"], meta["configs"][0])
    return host.front_end(source, no_gpu.TARGET, kernel._create_compile_options(config, meta))


def _stop_before_compiling() -> None:
    """From now on inductor generates each kernel anew, and keeps its launch configs without compiling it."""
    no_gpu.install()
    torch._inductor.runtime.triton_heuristics.CachingAutotuner._precompile_worker = lambda _: None
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.fx_graph_cache = False
    torch._inductor.config.autotune_local_cache = False
    torch._functorch.config.enable_autograd_cache = False


def _generate(name: str, dtype: str, configs: int) -> Iterator[tuple[str, str, dict[str, int]]]:
    torch._dynamo.reset()
    model, inputs = build(name, dtype)
    for index, kernel in enumerate(no_gpu.kernels_of(torch.compile(model, fullgraph=True), *inputs)):
        kind = kernel.fn.__name__.split("_")[1]
        for choice, config in enumerate(kernel.configs[:configs]):
            launch = {"num_warps": config.num_warps, "num_stages": config.num_stages}
            yield f"{name}_{dtype}_{index}_{kind}_c{choice}", _ttir_of(kernel, config), launch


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

    _stop_before_compiling()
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

"""Train small models through torch.compile on a virtual GPU, and compare each step with eager's."""

import argparse
import copy
import importlib.util
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from torch._inductor import config, utils

import triton_ext
from conformance import gpus
from conformance.models import LIBRARIES, TASKS, TEMPLATES
from triton_ext.simt.driver import devices

STEPS = 2
TOLERANCE = 1e-3
"""Of a tensor's largest magnitude."""


class Result(NamedTuple):
    errors: dict[str, float]
    launches: int
    outcomes: Counter[str]  # what became of each kernel: `assigned` if the plugin chose its layouts
    welford_kernels: int
    missing_templates: int = 0

    def faults(self, outcome: str) -> list[str]:
        found = [
            f"{name} is off by {error:.2g}" for name, error in self.errors.items() if not error <= TOLERANCE
        ]
        if not 0 < self.outcomes.total() <= self.launches:
            found.append(f"{self.launches} launches of {self.outcomes.total()} kernels")
        if self.missing_templates:
            found.append(f"{self.missing_templates} of inductor's templates did not run")
        return found + [f"{n} kernels are {other}" for other, n in self.outcomes.items() if other != outcome]


def _loss(model: Any, batch: Any, labels: Any) -> Any:
    return torch.nn.functional.cross_entropy(model(batch).flatten(0, -2), labels.flatten())


def _train(loss_of: Any, model: Any, batch: Any, labels: Any) -> Iterator[tuple[str, Any]]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in range(STEPS):
        optimizer.zero_grad()
        (loss := loss_of(model, batch, labels)).backward()
        gradients = {f"the gradient of {name}": value.grad for name, value in model.named_parameters()}
        for name, value in {"the loss": loss, **gradients, **dict(model.named_buffers())}.items():
            yield f"{name} in step {step}", value.detach().clone()
        optimizer.step()


def compare(task: str, target: str, *, plugin: bool = True) -> Result:
    """A race raises."""
    kernels: dict[str, tuple[str, str]] = {}
    describe, launches = triton.compiler.CompiledKernel.launch_metadata, 0

    def note(kernel: Any, *args: Any) -> Any:
        """Only the program's launches come here, and not those that `verify` adds."""
        nonlocal launches
        launches += 1
        kernels[kernel.hash] = getattr(kernel.metadata, "triton_ext", "stock"), kernel.src.fn.src
        return describe(kernel, *args)

    with (
        mock.patch.dict(os.environ, TRITON_EXT_STRICT="1"),
        mock.patch.object(triton.compiler.CompiledKernel, "launch_metadata", note),
        gpus.running_on(target),
        triton_ext.enabled(plugin),
        utils.fresh_cache(),
        # In torch 2.11, its strided convolutions of few channels corrupt the heap.
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        config.patch({"triton.autotune_pointwise": False}),
    ):
        torch.compiler.reset()
        torch.manual_seed(0)
        model, *data = (part.cuda() for part in TASKS[task]())
        expected = dict(_train(_loss, copy.deepcopy(model), *data))
        actual = dict(_train(torch.compile(_loss, fullgraph=True, dynamic=False), model, *data))
    errors = {
        name: float((actual[name] - wanted).abs().max() / (wanted.abs().max() + 1e-5))
        for name, wanted in expected.items()
    }
    outcomes = Counter(outcome for outcome, _ in kernels.values())
    welford, templates = (
        sum(word in text for _, text in kernels.values()) for word in ("welford", "triton_tem_")
    )
    return Result(errors, launches, outcomes, welford, max(TEMPLATES.get(task, 0) - templates, 0))


def _lack(task: str) -> str:
    if (library := LIBRARIES.get(task)) and not importlib.util.find_spec(library):
        return f"{task} needs {library}, which is not installed: pip install {library}"
    return ""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.training", description=__doc__)
    parser.add_argument(
        "--target", nargs="+", choices=devices.DEVICES, default=gpus.default_targets("cuda:90", "hip:gfx942")
    )
    parser.add_argument("--model", nargs="+", choices=TASKS)
    parser.add_argument("--stock", action="store_true", help="leave the plugin off")
    options = parser.parse_args(argv)
    tasks = options.model or [task for task in TASKS if task != "tiny_resnet"]
    lacks = {task: lack for task in tasks if (lack := _lack(task))}
    if lacks and options.model:
        parser.error("; ".join(lacks.values()))
    print(f"torch {torch.__version__}, Triton {triton.__version__}")
    for lack in lacks.values():
        print(f"left out: {lack}")
    status = 0
    for target in options.target:
        for task in (task for task in tasks if task not in lacks):
            start, result = time.process_time(), compare(task, target, plugin=not options.stock)
            faults = result.faults("stock" if options.stock else "assigned")
            print(
                f"{target} {task}: {'; '.join(faults) or 'agrees'}. {len(result.errors)} tensors, "
                f"worst error {max(result.errors.values()):.1e}, {result.outcomes.total()} kernels "
                f"({result.welford_kernels} welford), {result.launches} launches, "
                f"{time.process_time() - start:.0f} s",
                flush=True,
            )
            status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())

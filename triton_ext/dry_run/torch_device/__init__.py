"""Gives torch a GPU that has no memory and computes nothing.

Its tensors are plain CUDA tensors with made-up addresses, so autograd, autocast and `torch.compile` treat
them as they would on a real one.
"""

from ...core.patching import Patcher
from ..launches import Capture
from ..run import Run
from ..triton_device import Driver


def install(patches: Patcher, driver: Driver, run: Run, capture: Capture) -> None:
    def on_import(_: object) -> None:
        # These import torch, so they wait until the program has.
        from . import choices, collectives, cuda, graphs, host_tensors, operators

        cuda.install(patches, driver, run)
        operators.install(patches, run)
        choices.install(patches)
        collectives.install(patches)
        graphs.install(patches, capture)
        host_tensors.install(patches, run)

    patches.when_imported("torch", on_import)

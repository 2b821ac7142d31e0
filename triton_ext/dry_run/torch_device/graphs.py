"""CUDA graphs that the program captures itself. Their launches count at each replay."""

from typing import Any

import torch

from ...core.patching import Patcher
from ...simt.driver.triton_driver import returning
from ..launches import Capture


class _Graph:
    pool = reset = instantiate = register_generator_state = returning(None)

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._launches: list[int] = []

    def capture_begin(self, *_: Any, **__: Any) -> None:
        self._launches = self._capture.deferred = []

    def capture_end(self, *_: Any) -> None:
        self._capture.deferred = None

    def replay(self) -> None:
        self._capture.replay(self._launches)


def install(patches: Patcher, capture: Capture) -> None:
    cuda = torch.cuda
    patches.wrap(cuda.CUDAGraph, "__new__", lambda *_, **__: _Graph(capture))
    patches.wrap(cuda.graph, "__enter__", lambda _, block: block.cuda_graph.capture_begin())
    patches.wrap(cuda.graph, "__exit__", lambda _, block, *__: block.cuda_graph.capture_end())

"""Leaves the host's large arrays of floats unwritten, since a model is built there before it is moved."""

import math
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...core.patching import Patcher
from ..run import Run
from ..values import forget, shadow_of
from . import memory
from .shapes import NEEDS_DATA, NO_RULE, Inference, map_tensors, tensors_in, written_by

_LARGE = 1 << 18
"""In elements. A mixture of experts has thousands of weights that are little larger."""
_COPIES = ("_to_copy", "copy_")
"""Other ops on real data are computed. These would bring a whole mapped checkpoint into memory."""


def _is_large(tensor: Any) -> bool:
    return bool(tensor.numel() >= _LARGE and tensor.is_floating_point() and tensor.device.type == "cpu")


def _is_unwritten(tensor: Any) -> bool:
    return _is_large(tensor) and not shadow_of(tensor).is_known


def _is_long_mask(tensor: Any) -> bool:
    return bool(tensor.numel() >= _LARGE and tensor.dtype == torch.bool)


def _may_be_large(args: Any, kwargs: Any) -> bool:
    if tensors := [*tensors_in(args)]:
        is_plain = all(each.is_cpu and each.layout == torch.strided for each in tensors)
        return is_plain and any(map(_is_large, tensors))
    sizes = [each for each in args if isinstance(each, list | tuple) and all(type(n) is int for n in each)]
    return any(math.prod(each) >= _LARGE for each in sizes) and str(kwargs.get("device") or "cpu") == "cpu"


class _Unwritten(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """All of this package is hidden from dynamo, which need not be imported for it."""
        return False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Only a driver can pin memory.
        kwargs = {**kwargs, "pin_memory": False} if kwargs and kwargs.get("pin_memory") else kwargs or {}
        is_plain = not types and getattr(op, "namespace", "") == "aten" and not op.is_view
        if is_plain and _may_be_large(args, kwargs) and not torch._guards.active_fake_mode():
            results = self._skip(op, args, kwargs)
            if results is not NotImplemented:
                return results
        return op(*args, **kwargs)

    def _skip(self, op: Any, args: Any, kwargs: Any) -> Any:
        inputs = [*tensors_in(args)]
        reads_unwritten = any(map(_is_unwritten, inputs))
        is_real_work = inputs and not reads_unwritten and op.overloadpacket.__name__ not in _COPIES
        if is_real_work or torch.Tag.inplace_view in op.tags:
            return NotImplemented
        try:
            inferred = Inference(op, args, kwargs)
        except (*NEEDS_DATA, NO_RULE):
            return NotImplemented
        outputs = [*tensors_in(inferred.results), *written_by(op, args, kwargs)]
        # A test of such an array is false throughout, or sampling by rejection might never end.
        is_test = reads_unwritten and all(map(_is_long_mask, outputs))
        if not outputs or not (is_test or all(map(_is_large, outputs))):
            if reads_unwritten and not any(each.is_cuda for each in outputs):
                self._run.read_placeholder()
            return NotImplemented
        self._run.has_placeholders = True
        self._run.count_call()

        def realize(fake: Any) -> Any:
            if (result := inferred.argument_behind(fake)) is None:
                result = memory.allocate_on_host(fake.shape, fake.stride(), fake.dtype)
            forget(result)
            return result

        return map_tensors(realize, inferred.results)


def install(patches: Patcher, run: Run) -> None:
    patches.enter_context(_Unwritten(run))
    patches.wrap(torch.Tensor, "pin_memory", lambda _, tensor, *__, **___: tensor)

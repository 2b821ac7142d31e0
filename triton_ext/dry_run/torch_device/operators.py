"""Replaces torch's own kernels for the GPU. They compute only short arrays, and do that on the host."""

import functools
import warnings
from typing import Any

import torch

from ...core.patching import Patcher
from ...simt.driver.triton_driver import returning
from ..run import Run
from ..values import PLACEHOLDER, forget, shadow_of
from . import memory
from .shapes import NEEDS_DATA, NO_RULE, Inference, map_tensors, tensors_in, written_by

_KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
_UNDECLARED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set", "resize")
_FILLS_NOTHING = ("empty", "empty_strided", "empty_like", "new_empty", "new_empty_strided", "empty_permuted")
_KEEPS_VALUES = ("resize_", "resize_as_", "_amp_foreach_non_finite_check_and_unscale_")
"""The last would otherwise find an overflow, and a gradient scaler would skip each step of its optimizer."""
_CHECKS = ("equal", "allclose", "all", "_is_all_true")
"""A program that checks its results goes on only if these hold. All other truths are false."""


def _on_cpu(kwargs: dict[str, Any]) -> dict[str, Any]:
    host = {"device": "cpu", "pin_memory": False, "non_blocking": False}
    return kwargs | {name: value for name, value in host.items() if name in kwargs}


def _resize(tensor: Any, like: Any) -> Any:
    """`out=` and `resize_` may change the shape of an argument."""
    if tensor.shape != like.shape and tensor.is_cuda:
        storage = memory.allocate(like.shape, like.stride(), tensor.dtype).untyped_storage()
        tensor.set_(storage, 0, like.shape, like.stride())
    return tensor


def _allocate_like(fake: Any) -> Any:
    allocate = memory.allocate if fake.device.type == "cuda" else memory.allocate_on_host
    return allocate(fake.shape, fake.stride(), fake.dtype)


class _Kernel:
    def __init__(self, run: Run, op: Any) -> None:
        self._run, self._op, self._name = run, op, op.overloadpacket.__name__
        self._ignores_values = self._name.endswith("_like") or self._name.startswith("new_")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._run.count_call()
        inputs = [*tensors_in((args, kwargs))]
        if self._name in ("_local_scalar_dense", "equal", "allclose"):
            return self._read(inputs, args, kwargs)
        if self._name.startswith("_use_"):
            # Whether to use a kernel of the vendor's library.
            return False
        try:
            inferred = Inference(self._op, args, kwargs)
        except NEEDS_DATA:
            return self._compute_shape(inputs, args, kwargs)
        except NO_RULE:
            if not torch._C._dispatch_has_kernel_for_dispatch_key(self._op.name(), "CPU"):
                self._run.stop(f"because only a real GPU can tell the shape of {self._name}'s result")
            return self._try_on_host(inputs, args, kwargs)

        def realize(fake: Any) -> Any:
            argument = inferred.argument_behind(fake)
            return _allocate_like(fake) if argument is None else _resize(argument, fake)

        results = map_tensors(realize, inferred.results)
        if self._name not in (*_FILLS_NOTHING, *_KEEPS_VALUES):
            self._fill(inputs, written_by(self._op, args, kwargs), results, args, kwargs)
        return results

    def _on_host(self, args: Any, kwargs: Any) -> Any:
        return self._op(*map_tensors(memory.on_host, args), **_on_cpu(map_tensors(memory.on_host, kwargs)))

    def _fill(self, inputs: list[Any], written: list[Any], results: Any, args: Any, kwargs: Any) -> None:
        fresh = [each for each in tensors_in(results) if not any(each is other for other in written)]
        outputs = written + fresh
        if self._ignores_values:
            inputs = []
        is_known = all(map(memory.is_known, inputs))
        is_short = all(map(memory.is_short, inputs + outputs))
        if not (is_short and self._compute(results, fresh, args, kwargs)):
            is_known = False
            for output in outputs:
                if output.is_cuda:
                    forget(output)
                elif memory.is_short(output) and output.dtype != torch.bool:
                    output.fill_(PLACEHOLDER)
        if not is_known:
            self._run.has_placeholders = True
            for output in outputs:
                if output.is_cuda:
                    shadow_of(output).is_known = False
                if self._name in _CHECKS and memory.is_short(output):
                    memory.on_host(output).fill_(True)
            if self._name in ("_to_copy", "copy_") and not outputs[0].is_cuda:
                self._run.read_placeholder()

    def _compute(self, results: Any, fresh: list[Any], args: Any, kwargs: Any) -> bool:
        """The host lacks some of the GPU's kernels, and placeholders may be no valid input."""
        if self._ignores_values:
            shape = args[0].shape if self._name.endswith("_like") else 0
            args = (torch.empty(shape, dtype=args[0].dtype, device="cpu"), *args[1:])
        try:
            values = tensors_in(self._on_host(args, kwargs))
            for result, value in zip(tensors_in(results), values, strict=True):
                if any(result is each for each in fresh):
                    memory.on_host(result).copy_(value)
        except (RuntimeError, IndexError, ValueError):
            return False
        return True

    def _read(self, inputs: list[Any], args: Any, kwargs: Any) -> Any:
        if all(map(memory.has_values, inputs)):
            return self._on_host(args, kwargs)
        self._run.read_placeholder()
        if self._name in _CHECKS:
            return inputs[0].shape == inputs[1].shape or self._name == "allclose"
        if memory.is_short(inputs[0]):
            return self._on_host(args, kwargs)
        return (
            inputs[0].dtype != torch.bool
            and torch.tensor(PLACEHOLDER, dtype=inputs[0].dtype, device="cpu").item()
        )

    def _compute_shape(self, inputs: list[Any], args: Any, kwargs: Any) -> Any:
        """For an op such as `nonzero`. Its floats are only moved, unless they are all that it has."""
        deciding = [each for each in inputs[1:] if not each.is_floating_point()] or inputs
        if not all(map(memory.has_values, deciding)):
            self._run.stop(f"where it needs real data: the values decide the size of {self._name}'s result")
        return self._try_on_host(inputs, args, kwargs)

    def _try_on_host(self, inputs: list[Any], args: Any, kwargs: Any) -> Any:
        """Run the host's kernel, with zeros for the long arrays."""
        is_known = all(map(memory.has_values, inputs))

        def stand_in(tensor: Any) -> Any:
            if memory.is_short(tensor):
                return memory.on_host(tensor)
            return torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)

        def upload(value: Any) -> Any:
            result = memory.allocate(value.shape, value.stride(), value.dtype)
            if is_known and memory.is_short(result):
                memory.on_host(result).copy_(value)
            else:
                forget(result)
            return result

        return map_tensors(upload, self._op(*map_tensors(stand_in, args), **map_tensors(stand_in, kwargs)))


def _is_replaced(op: Any) -> bool:
    """Views, and other ops on shapes alone, need no driver."""
    name = op.overloadpacket.__name__
    if name in ("resize_", "resize_as_"):
        return True
    is_view = op.is_view or torch.Tag.inplace_view in op.tags or name.rstrip("_") in _UNDECLARED_VIEWS
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    is_query = name.startswith(("is_", "sym_", "_has_", "_debug"))
    # An op that is made of others needs nothing, unless the GPU has a kernel of its own for it.
    keys = ("CUDA",) if has_kernel("CompositeImplicitAutograd") else _KEYS
    return not (is_view or is_query) and any(map(has_kernel, keys))


def install(patches: Patcher, run: Run) -> None:
    # The first fake tensor of a GPU makes a real one, for which we would make a fake one.
    patches.wrap(torch._subclasses.fake_tensor, "init_gpu_context", returning(None))
    library = torch.library.Library("aten", "IMPL")
    patches.callback(library._destroy)
    with warnings.catch_warnings():
        # Torch warns once of a kernel that is replaced.
        warnings.simplefilter("ignore")
        for name in torch._C._dispatch_get_all_op_names():
            namespace, _, rest = name.partition("::")
            packet, _, overload = rest.partition(".")
            if namespace == "aten" and hasattr(torch.ops.aten, packet):
                op = getattr(getattr(torch.ops.aten, packet), overload or "default")
                if _is_replaced(op):
                    library.impl(op, _Kernel(run, op), "CUDA")

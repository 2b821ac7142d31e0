"""Finds the shapes and strides of an op's results with torch's fake tensors, as inductor does."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses import fake_tensor

NEEDS_DATA = fake_tensor.DynamicOutputShapeException, fake_tensor.DataDependentOutputException
NO_RULE = fake_tensor.UnsupportedOperatorException


def tensors_in(values: Any) -> Iterator[Any]:
    if isinstance(values, torch.Tensor):
        yield values
    elif isinstance(values, list | tuple | dict):
        for value in values.values() if isinstance(values, dict) else values:
            yield from tensors_in(value)


def map_tensors(function: Callable[[Any], Any], values: Any) -> Any:
    if isinstance(values, torch.Tensor):
        return function(values)
    if isinstance(values, dict):
        return {name: map_tensors(function, value) for name, value in values.items()}
    if isinstance(values, list | tuple):
        mapped = [map_tensors(function, value) for value in values]
        return mapped if isinstance(values, list) else tuple(mapped)
    return values


def written_by(op: Any, args: Any, kwargs: Any) -> list[Any]:
    """Return the arguments that an op changes in place."""
    parameters = op._schema.arguments
    named = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
    return [*tensors_in([named.get(each.name) for each in parameters if each.is_write])]


@functools.cache
def _mode() -> Any:
    return fake_tensor.FakeTensorMode(allow_fallback_kernels=False)


class Inference:
    """One call of an op on fake tensors. It raises one of NEEDS_DATA if the values decide the result."""

    def __init__(self, op: Any, args: Any, kwargs: Any) -> None:
        self._real: dict[int, tuple[Any, Any]] = {}
        # The call may come from the midst of torch's own tracing.
        with torch._C._PreserveDispatchKeyGuard():
            torch._C._dispatch_tls_set_dispatch_key_excluded(torch._C.DispatchKey.Python, False)
            torch._C._dispatch_tls_set_dispatch_key_excluded(torch._C.DispatchKey.PythonTLSSnapshot, False)
            with torch.utils._python_dispatch._disable_current_modes():
                args, kwargs = map_tensors(self._fake, (args, kwargs))
                # An op with no results has nothing to infer, and torch has no rule for some such.
                with _mode():
                    self.results = op(*args, **kwargs) if op._schema.returns else None

    def _fake(self, tensor: Any) -> Any:
        meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
        fake = fake_tensor.FakeTensor(_mode(), meta, tensor.device)
        self._real[id(fake)] = fake, tensor
        return fake

    def argument_behind(self, result: Any) -> Any:
        """Return None unless the op returned one of its arguments."""
        return self._real.get(id(result), (None, None))[1]

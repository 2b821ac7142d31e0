"""What a recorded launch keeps of an array, and the numbers that are made up from that.

An array's record has torch's name for its `dtype`, its `size` in elements, and its `values` or their `range`.
"""

import functools
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..launches.memory import ALIGNMENT, Memory, bytes_at
from ..simt import arrays, small_floats
from . import saved
from .numbers import element_of

KEPT_WHOLE = 256
"""Integer arrays this short keep their values: they may be offsets that must be sorted."""
_FLOAT_BOUND = 8.0
"""An output holds anything before its launch. Numbers within this bound leave the results comparable."""
_PERIOD = 262_139
"""Made-up numbers repeat after this many. It is prime, so that no tile or row is likely to equal another."""
_SAMPLES = 1 << 16
_FP8 = {
    "float8_e4m3fn": small_floats.FORMATS["e4m3"],
    **{f"float8_{name}": small_floats.FORMATS[name] for name in ("e5m2", "e4m3fnuz", "e5m2fnuz")},
}
DTYPES = {
    "u1": "bool",
    "i1": "bool",
    **{f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    **dict(zip(("fp8e4nv", "fp8e5", "fp8e4b8", "fp8e5b16"), _FP8, strict=True)),
}
"""By the element's name in a kernel's signature."""


def element_bytes(dtype: str) -> int:
    bits = re.search(r"\d+", dtype)
    return max(int(bits[0]) // 8, 1) if bits else 1


def _decode(content: bytes, dtype: str) -> arrays.Array:
    if dtype == "bfloat16":
        return arrays.bf16_value(np.frombuffer(content, np.uint16))
    return (
        _FP8[dtype].decode(np.frombuffer(content, np.uint8))
        if dtype in _FP8
        else np.frombuffer(content, dtype)
    )


def _encode(numbers: arrays.Array, dtype: str) -> bytes:
    if dtype == "bfloat16":
        return arrays.bf16_bits(numbers).tobytes()
    return (_FP8[dtype].encode(numbers, saturate=True) if dtype in _FP8 else numbers.astype(dtype)).tobytes()


def _sample(tensor: Any) -> bytes:
    """Return some of a tensor's own elements. The rest of its storage may hold numbers of another kind."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(tensor, torch.Tensor)):
        whole = Memory.behind(tensor)
        return bytes(
            bytes_at(tensor.data_ptr(), whole.address + whole.size - tensor.data_ptr())[: 8 * _SAMPLES]
        )
    count = tensor.numel()
    # The program's own random numbers must stay as they are.
    places = (
        np.arange(count) if count <= _SAMPLES else np.random.default_rng(0).integers(count, size=_SAMPLES)
    )
    bits = tensor.detach().view(getattr(torch, f"int{8 * tensor.element_size()}"))
    return bytes(bits.take(torch.from_numpy(places).to(tensor.device)).cpu().numpy())


def summarize(tensor: Any, kind: str, start: int, end: int) -> dict[str, Any]:
    """Return the record of the array between two addresses. The argument `tensor` of `kind` is in it."""
    dtype = DTYPES.get(element_of(kind), "uint8")
    width, is_float = element_bytes(dtype), "float" in dtype
    array: dict[str, Any] = {"dtype": dtype, "size": -((start - end) // width)}
    if start % 16:
        array["alignment"] = start % ALIGNMENT
    if (
        not is_float
        and array["size"] <= KEPT_WHOLE
        and (whole := Memory.behind(tensor)).size == array["size"] * width
    ):
        return array | {"values": _decode(whole.read(), dtype).tolist()}
    sample = _sample(tensor)
    numbers = _decode(sample[: len(sample) // width * width], dtype)
    if is_float:
        numbers = numbers[np.isfinite(numbers)].clip(-_FLOAT_BOUND, _FLOAT_BOUND)
        # Zeros would hide a wrong index, and can run faster than real data. A short array may be a flag.
        if not numbers.size or (array["size"] > KEPT_WHOLE and not numbers.any()):
            numbers = np.array([-1.0, 1.0])
    return array | {"range": [numbers.min().item(), numbers.max().item()] if numbers.size else [0, 0]}


def make_up(array: Mapping[str, Any], seed: int) -> saved.Array:
    """Return an array that fits its record, with the same numbers on every machine."""
    dtype, size = array["dtype"], array["size"]
    if dtype not in DTYPES.values():
        raise ValueError(f"no element type is called {dtype!r}")
    if type(size) is not int or size < 0 or len(array.get("values", range(size))) != size:
        raise ValueError(f"the size {size!r} is not the number of an array's elements")
    values = np.array(array["values"], dtype).tobytes() if "values" in array else None
    low, high = (0, 0) if "values" in array else array["range"]
    if not -np.inf < low <= high < np.inf:
        raise ValueError(f"{array['range']} is not a range")

    @functools.cache
    def content() -> list[bytes]:
        random, count = np.random.default_rng(seed), min(size, _PERIOD)
        if not size or values is not None:
            return [values] if values else []
        if "float" in dtype:
            return [_encode(random.uniform(low, high, count), dtype)]
        wide = np.uint64 if dtype == "uint64" else np.int64
        return [_encode(random.integers(int(low), int(high), count, wide, endpoint=True), dtype)]

    return saved.Array(size * element_bytes(dtype), int(array.get("alignment", 0)), content)

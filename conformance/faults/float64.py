"""Runs a launch with every float as a float64, which shows how far stock's own results are from the truth."""

import re
import struct
from collections.abc import Sequence
from typing import Any

import torch

from triton_ext import host
from triton_ext.core import switch
from triton_ext.launches import code
from triton_ext.launches.copies import Copies, span_of
from triton_ext.trials import numbers, sides

_NARROW = r"(?:f32|f16|bf16)"


def _widened_bits(found: re.Match[str]) -> str:
    kind = numbers.kind_of(found[3].replace("f", "fp") if found[3] != "bf16" else "bf16")
    content = torch.tensor(list(int(found[1], 16).to_bytes(kind.bits // 8, "little")), dtype=torch.uint8)
    return f"0x{struct.pack('>d', kind.values(kind.raw(content)).item()).hex()}{found[2]}f64"


def widened(ttir: str) -> str:
    """Triton refuses the result if the kernel looks at a float's bits."""
    ttir = host.parse(ttir, host.new_context()).str_nodebug()
    ttir = re.sub(rf"0x([0-9A-F]+)(>? : (?:tensor<[\dx]+)?)({_NARROW})", _widened_bits, ttir)
    ttir = re.sub(r"arith\.(?:extf|truncf) (%[\w#]+) : (.*) to ", r"tt.bitcast \1 : \2 -> ", ttir)
    ttir = re.sub(r'"__nv_(?:fast_)?(\w+)f"', r'"__nv_\1"', ttir)
    ttir = re.sub(r", inputPrecision = \w+", "", ttir)
    return re.sub(rf"(?<=[x< (_]){_NARROW}\b", "f64", ttir)


def numbers_in(kernel: Any, values: Sequence[Any]) -> dict[str, Any]:
    """Return the whole storage behind each of the arrays, by argument, as float64 or int64."""
    leaves = code.leaves(kernel.src.signature, values)
    kinds = {name: (numbers.kind_of(kind), value) for name, kind, value in leaves if kind[0] == "*"}
    return {name: kind.values(kind.raw(value.base)).clone() for name, (kind, value) in kinds.items()}


def results(stock: Any, grid: sides.Grid, values: Sequence[Any]) -> dict[str, Any]:
    """Return what `numbers_in` would after the launch. Raise if the kernel has no such version."""
    arrays, storages = numbers_in(stock, Copies(values).values), dict[Any, Any]()
    signature, arguments = {}, []
    for name, kind, value in code.leaves(stock.src.signature, values):
        is_float = bool(numbers.kind_of(kind).mantissa)
        signature[name] = re.sub(r"fp\w+|bf16", "fp64", kind)
        if name in arrays:
            whole = arrays[name] if is_float else arrays[name].to(value.dtype)
            arrays[name] = storages.setdefault(span_of(value), whole)
            value = arrays[name][value.storage_offset() :]
        elif kind == "fp32":
            value = torch.tensor(value, dtype=torch.float32).item()
        arguments.append(value)
    with switch.pinned(None):
        options = sides.options_of(stock) | {"num_stages": 1}
        sides.launch(sides.compile_ir(widened(stock.asm["ttir"]), options, signature), grid, arguments)
    return arrays

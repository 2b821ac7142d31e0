"""The 128 bytes that describe a tensor to the TMA unit. NVIDIA's layout is opaque, so this one is ours."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import values
from ..arrays import Array
from ..errors import BadAccess, UnknownInstruction
from ..machine import Machine
from .fences import TensorMapFences
from .statements import Registers, Statement, Step, address_in, read

BYTES, ALIGNMENT, MAX_RANK = 128, 64, 5
# The names are those of `tensormap.replace`. Dimensions go from the innermost, whose stride is left out.
_PLACE = [("global_address", "i8"), ("global_stride", "i8", MAX_RANK - 1), ("global_dim", "u4", MAX_RANK)]
_FORM = [("box_dim", "u4", MAX_RANK), ("element_stride", "u4", MAX_RANK)] + [
    (name, "u4") for name in ("rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode")
]
LAYOUT = np.dtype([*_PLACE, *_FORM, ("spare", "u8")])
FORM_START = np.dtype(_PLACE).itemsize
"""From here on, a map says how a box is copied, rather than where the tensor is."""
ELEMENTS = dict(enumerate(("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32"))) | {9: "f64", 10: "bf16"}
TF32 = 11
_REPLACE = re.compile(r"tensormap\.replace\.tile\.(\w+)\.(global|shared::cta)\.b1024\.b(32|64)")
_PUBLISH = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.sync.aligned"


def encode(address: int, descriptor: Any, facts: Mapping[str, Any]) -> bytes:
    """`descriptor` is Triton's `TensorDescriptor`, and `facts` its entry in `tensordesc_meta`."""
    if facts["fp4_padded"] or facts.get("is_im2col"):
        raise UnknownInstruction("tensor descriptors for im2col or padded fp4")
    if (rank := len(descriptor.shape)) != len(facts["block_size"]) or rank > MAX_RANK:
        raise BadAccess(
            f"a tensor descriptor has {rank} dimensions, and its block {len(facts['block_size'])}"
        )
    fields = np.zeros(1, LAYOUT)[0]
    fields["global_address"], fields["rank"], fields["element_stride"] = address, rank - 1, 1
    fields["global_dim"][:rank], fields["box_dim"][:rank] = descriptor.shape[::-1], facts["block_size"][::-1]
    fields["global_stride"][: rank - 1] = [
        stride * facts["elem_size"] for stride in descriptor.strides[-2::-1]
    ]
    fields["elemtype"] = TF32 if getattr(descriptor, "round_f32_to_tf32", False) else facts["elem_type"]
    fields["swizzle_mode"], fields["fill_mode"] = facts["swizzle"], descriptor.padding == "nan"
    return bytes(fields.tobytes())


def _replace(machine: Machine, statement: Statement, name: str, space: str, bits: int) -> Step | None:
    address, *index, (word,) = statement.operands
    field, start = LAYOUT.fields[name][:2]  # type: ignore[index]
    type, place = values.integer(bits), int(index[0][0], 0) if index else 0
    if (field.base.itemsize, field.ndim) != (type.size, len(index)) or place * type.size >= field.itemsize:
        return None
    memory, offset = machine.device if space == "global" else machine.shared, start + place * type.size

    def replace(registers: Registers, guard: Array | None) -> None:
        at, threads = address_in(registers, address), machine.threads
        memory.store(at + offset, read(registers, word, type), type, type.size, guard)
        if space == "global":
            machine.unit(TensorMapFences).write(threads.spread(at)[threads.guarded(guard)])

    return replace


def decode(machine: Machine, statement: Statement) -> Step | None:
    name, threads = statement.name, machine.threads
    if (match := _REPLACE.fullmatch(name)) and match[1] in (LAYOUT.names or ()):
        return _replace(machine, statement, match[1], match[2], int(match[3]))
    if name != _PUBLISH:
        return None

    def publish(registers: Registers, guard: Array | None) -> None:
        leaders = np.flatnonzero(threads.guarded(guard) & (threads.lane == 0))
        to, origin = (
            threads.spread(address_in(registers, words))[leaders] for words in statement.operands[:2]
        )
        rows = machine.shared.read_rows(leaders, origin, BYTES, ALIGNMENT)
        machine.device.write_rows(leaders, to, rows, ALIGNMENT)
        machine.unit(TensorMapFences).write(to)

    return publish

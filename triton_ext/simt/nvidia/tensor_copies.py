"""TMA: one thread has a box of a tensor loaded into shared memory, or stored or reduced from there."""

import re
from collections.abc import Iterator

import numpy as np

from .. import values
from ..arrays import Array
from ..errors import BadAccess, UnknownInstruction
from ..in_flight import Groups, InFlight
from ..machine import Machine
from ..values import WORD
from . import tensor_maps
from .accesses import combination
from .fences import Proxies, TensorMapFences
from .matrices import swizzled
from .mbarriers import Barriers, require_own_block
from .statements import Registers, Statement, Step, address_in, read, scalar_type

_CHUNK_BYTES, _BOX_ALIGNMENT, _MAX_EXTENT = 16, 128, 256
_LOAD = re.compile(
    r"cp\.async\.bulk\.tensor\.([1-5])d\.shared::(?:cta|cluster)\.global(?:\.tile)?\.mbarrier::complete_tx::bytes"
)
_STORE = re.compile(
    r"cp(\.reduce)?\.async\.bulk\.tensor\.([1-5])d\.global\.shared::cta(?(1)\.(\w+))(?:\.tile)?\.bulk_group"
)
_REDUCED_TYPES = {
    "add": "u32 s32 u64 f16 bf16 f32 f64",
    **dict.fromkeys(("min", "max"), "u32 s32 u64 s64 f16 bf16"),
    **dict.fromkeys(("and", "or", "xor"), "u32 s32 u64 s64"),
}


class _Boxes:
    """The boxes of some threads whose maps have one form, cut into chunks of 16 bytes."""

    def __init__(self, machine: Machine, threads: Array, maps: Array, corners: Array, buffers: Array) -> None:
        form, rank = maps[0], corners.shape[1]
        self.rounds, self.fills_nan = form["elemtype"] == tensor_maps.TF32, bool(form["fill_mode"])
        self.element = "f32" if self.rounds else tensor_maps.ELEMENTS.get(int(form["elemtype"]), "")
        if not self.element or form["interleave_layout"] or form["swizzle_mode"] > 3:
            raise UnknownInstruction("a tensor map with a packed or flushing type, or a special layout")
        self.size = size = scalar_type(self.element).size
        box, strides = form["box_dim"][:rank].astype(int), maps["global_stride"][:, : rank - 1]
        row_bytes = _CHUNK_BYTES << int(form["swizzle_mode"])
        for fault, wrong in {
            f"a map that does not have {rank} dimensions": form["rank"] + 1 != rank,
            f"a box of {box[::-1]}": box[0] * size % _CHUNK_BYTES
            or not 0 < box.min() <= box.max() <= _MAX_EXTENT,
            "NaN as the padding of integers": self.fills_nan and "f" not in self.element,
            "a tensor whose address is not 16-byte aligned": maps["global_address"] % _CHUNK_BYTES,
            "a stride that is not a multiple of 16 bytes": (strides % _CHUNK_BYTES).any(axis=1),
            "a box that starts off a multiple of 16 bytes in its row": corners[:, 0] * size % _CHUNK_BYTES,
            "a buffer that is not 128-byte aligned": buffers % _BOX_ALIGNMENT,
        }.items():
            if np.any(wrong):
                who = machine.threads.describe(threads[np.argmax(wrong != 0)])
                raise BadAccess(f"a TMA copy has {fault}, in {who}")
        if (form["element_stride"][:rank] != 1).any() or row_bytes not in (_CHUNK_BYTES, box[0] * size):
            raise UnknownInstruction("a TMA box that skips elements, or whose rows do not span its swizzle")
        per_chunk = _CHUNK_BYTES // size
        steps = np.indices((*box[:0:-1], box[0] // per_chunk)).reshape(rank, -1)[::-1]
        columns, extents = corners[:, :1] + steps[0] * per_chunk, maps["global_dim"].astype(np.int64)
        addresses = maps["global_address"][:, None] + columns * size
        inside = (extents[:, :1] - columns).clip(0, per_chunk) * (columns >= 0)
        for axis in range(1, rank):
            places = corners[:, axis, None] + steps[axis]
            addresses += places * strides[:, axis - 1, None]
            inside *= (places >= 0) & (places < extents[:, axis, None])
        self.corners, self.chunks_each = corners, steps.shape[1]
        self.threads, self.in_tensor = np.repeat(threads, self.chunks_each), addresses.ravel()
        in_order = buffers[:, None] + _CHUNK_BYTES * np.arange(self.chunks_each)
        self.in_shared = swizzled(in_order, row_bytes).ravel()
        self._inside = inside.ravel() * size

    def inside(self) -> Iterator[tuple[Array, int]]:
        """Yield the chunks that have some bytes within the tensor's bounds, by how many."""
        for width in np.flatnonzero(np.bincount(self._inside)[1:]) + 1:
            yield np.flatnonzero(self._inside == width), int(width)


def _boxes(
    machine: Machine, registers: Registers, guard: Array | None, tensor: list[str], buffer: list[str]
) -> Iterator[tuple[Array, _Boxes]]:
    """Yield the threads that issue a copy, with their boxes. `tensor` names a map, then coordinates."""
    threads = machine.threads
    active = np.flatnonzero(threads.guarded(guard))
    maps = threads.spread(address_in(registers, tensor[:1]))[active]
    machine.unit(TensorMapFences).use(active, maps)
    maps = machine.device.read_rows(active, maps, tensor_maps.BYTES, tensor_maps.ALIGNMENT)
    corners = np.stack([threads.spread(read(registers, word, WORD))[active] for word in tensor[1:]], axis=1)
    corners = values.signed(corners).astype(np.int64)
    buffers = threads.spread(address_in(registers, buffer))[active].astype(np.int64)
    require_own_block(buffers)
    forms, left = maps[:, tensor_maps.FORM_START :], np.ones(len(active), bool)
    while left.any():
        part = (forms == forms[left.argmax()]).all(axis=1)
        left &= ~part
        fields = maps[part].view(tensor_maps.LAYOUT)[:, 0]
        yield active[part], _Boxes(machine, active[part], fields, corners[part], buffers[part])


def _round_to_tf32(words: Array) -> Array:
    """Ties go to even."""
    rounded = words + 0xFFF + (words >> 13 & 1) & 0xFFFFE000
    return np.where(np.isfinite(words.view(np.float32)), rounded, words)


def _load(machine: Machine, buffer: list[str], tensor: list[str], barrier: list[str]) -> Step:
    barriers, in_flight = machine.unit(Barriers), machine.unit(InFlight)
    machine.unit(Proxies).watch("write", "read")

    def load(registers: Registers, guard: Array | None) -> None:
        for issuers, boxes in _boxes(machine, registers, guard, tensor, buffer):
            padding = np.frombuffer(values.POISON * 8 if boxes.fills_nan else bytes(_CHUNK_BYTES), np.uint8)
            rows = np.tile(padding, (len(boxes.threads), 1))
            for part, width in boxes.inside():
                rows[part, :width] = machine.device.read_rows(
                    boxes.threads[part], boxes.in_tensor[part], width, _CHUNK_BYTES
                )
            if boxes.rounds:
                rows = _round_to_tf32(rows.view(np.uint32)).view(np.uint8)
            machine.shared.write_rows(boxes.threads, boxes.in_shared, rows, _CHUNK_BYTES, "async")
            # What follows is ordered by the mbarrier, with no need of a barrier.
            history = machine.shared.region.warps
            starts = machine.threads.program[boxes.threads] * machine.shared.stride
            history.forget(history.cells(starts + boxes.in_shared, _CHUNK_BYTES))
            addresses = machine.threads.spread(address_in(registers, barrier))[issuers].astype(np.int64)
            ends = barriers.complete_tx(issuers, addresses, boxes.chunks_each * _CHUNK_BYTES)
            queues, tickets = (np.repeat(each, boxes.chunks_each) for each in ends)
            in_flight.issue("write", boxes.threads, boxes.in_shared, _CHUNK_BYTES, queues, tickets)

    return load


def _store(machine: Machine, tensor: list[str], buffer: list[str], reduction: str | None) -> Step:
    groups = machine.unit(Groups, "cp.async.bulk")
    machine.unit(Proxies).watch("write")

    def store(registers: Registers, guard: Array | None) -> None:
        for issuers, boxes in _boxes(machine, registers, guard, tensor, buffer):
            if (negative := (boxes.corners < 0).any(axis=1)).any():
                first = negative.argmax()
                raise BadAccess(
                    f"a TMA store has the negative corner {boxes.corners[first, ::-1].tolist()}, "
                    f"which only a load may have, in {machine.threads.describe(issuers[first])}"
                )
            if boxes.rounds:
                raise UnknownInstruction("a TMA store through a map that rounds to tf32")
            rows = machine.shared.read_rows(
                boxes.threads, boxes.in_shared, _CHUNK_BYTES, _CHUNK_BYTES, proxy="async"
            )
            groups.issue("read", boxes.threads, boxes.in_shared, _CHUNK_BYTES)
            for part, width in boxes.inside():
                where, new = (boxes.threads[part], boxes.in_tensor[part]), rows[part, :width]
                if reduction:
                    if boxes.element not in _REDUCED_TYPES.get(reduction, "").split():
                        raise UnknownInstruction(f"a TMA reduction `{reduction}` of {boxes.element}")
                    type = scalar_type(boxes.element)
                    combine = combination(reduction, boxes.element, type)
                    machine.device.update_rows(*where, combine, [new], type)
                else:
                    machine.device.write_rows(*where, np.ascontiguousarray(new), _CHUNK_BYTES)

    return store


def decode(machine: Machine, statement: Statement) -> Step | None:
    name, operands = statement.name, statement.without_policy
    if (match := _LOAD.fullmatch(name)) and len(operands) == 3 and len(operands[1]) == int(match[1]) + 1:
        return _load(machine, operands[0], operands[1], operands[2])
    if (match := _STORE.fullmatch(name)) and len(operands) == 2 and len(operands[0]) == int(match[2]) + 1:
        return _store(machine, operands[0], operands[1], match[3])
    return None

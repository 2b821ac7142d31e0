"""Follow the first warp of one block through a kernel: which instructions it issues, and at what addresses.

Integers are computed, from the launch's arguments and from the ranges of its integer arrays. Floats are not.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arithmetic import OPERATIONS, store_local
from .disassembly import INSTRUCTION_BYTES, Instruction, Program
from .launch import Launch
from .registers import Lanes, Registers, Unknown, Value

Addresses: TypeAlias = NDArray[np.int64]

LIMIT = 500_000
ARRAY_SHIFT = 40  # array n starts at (n + 1) << ARRAY_SHIFT
PLAIN_ATOMICS = "atomics cost no more than plain accesses"
GLOBAL_LOADS = {"LDG", "LDGSTS", "ATOMG"}
GLOBAL_STORES = {"STG", "RED", "REDG"}
_CONTROL = {"BRA", "BSSY", "BSYNC", "CALL", "RET", "EXIT", "BPT"}
# Tensor cores, bulk copies, their barriers, and what jumps or reaches memory in ways not followed here.
_UNSUPPORTED = {"HMMA", "IMMA", "DMMA", "HGMMA", "IGMMA", "QGMMA", "UTMALDG", "UTMASTG", "UBLKCP", "SYNCS"}
_UNSUPPORTED |= {"BRX", "BRXU", "JMP", "JMX", "LD", "ST", "ATOM"}
_FORMATS = {"i1": "b", "i8": "b", "i16": "h", "i32": "i", "i64": "q", "f16": "e", "f32": "f", "f64": "d"}
_ALL = np.ones(32, bool)


class NotModelled(Exception):
    """The launch does something that the model cannot time."""


class TooLong(NotModelled):
    """The warp issues more instructions than the trace may have."""


@dataclass
class Trace:
    instructions: list[Instruction] = field(default_factory=list)
    # By place in the trace: how many lanes reach global memory, and their addresses or None.
    accesses: dict[int, tuple[int, Addresses | None]] = field(default_factory=dict)
    # By an instruction's address: where its lanes were in shared memory the first time.
    shared: dict[int, Addresses] = field(default_factory=dict)
    assumptions: set[str] = field(default_factory=set)


@dataclass
class _Region:
    """From a BSSY to its BSYNC, where lanes that have parted come together."""

    barrier: str
    lanes: Lanes | None
    in_doubt: bool
    # Each path that is still to be taken: its address, its lanes, its doubt and its call stack.
    waiting: list[tuple[int, Lanes | None, bool, list[int]]] = field(default_factory=list)


def array_of(addresses: Addresses) -> int:
    return (int(addresses[0]) >> ARRAY_SHIFT) - 1


def _constant_bank(launch: Launch, types: Sequence[str], warps: int) -> bytes:
    """Lay out the sizes, the stack pointer and the arguments where sm_90 has them."""
    bank = bytearray(0x210)
    struct.pack_into("<6I", bank, 0, 32 * warps, 1, 1, *launch.grid)
    struct.pack_into("<I", bank, 0x28, 1 << 20)
    for kind, value in zip(types, launch.record["arguments"], strict=True):
        if isinstance(value, dict):
            code, value = "q", (value["array"] + 1 << ARRAY_SHIFT) + value["offset"]
        elif kind.startswith("*"):
            code, value = "q", 0
        elif kind.startswith("u") and kind != "u1":
            code = _FORMATS[f"i{kind[1:]}"].upper()
        else:
            code = _FORMATS[kind.replace("fp", "f").replace("bf", "f").replace("u", "i")]
        bank += bytes(-len(bank) % struct.calcsize(code)) + struct.pack(f"<{code}", value)
    return bytes(bank + bytes(32))


def _contents(array: Mapping[str, Any], offsets: Addresses, size: int) -> list[Value]:
    """Return the words that each lane loads from an integer array: its values, or some in its range."""
    width = np.dtype(array["dtype"]).itemsize
    places = offsets[:, None] + np.arange(size)
    if "values" in array:
        numbers = np.array(array["values"], np.int64)[places // width % array["size"]]
    else:
        low, high = array["range"]
        numbers = low + ((places // width + 1) * 2654435761 >> 7) % min(high - low + 1, 1 << 31)
    data = (numbers >> 8 * (places % width) & 255).astype(np.uint8)
    return list(data.view(f"<u{min(size, 4)}").astype(np.int64).T)


class _Warp:
    def __init__(self, program: Program, launch: Launch, types: Sequence[str], warps: int) -> None:
        # The first block may be special, and the last is often part empty.
        block = (1 if launch.grid[0] > 2 else 0, 0, 0)
        special: dict[str, Value] = {
            f"SR_CTAID.{axis}": index for axis, index in zip("XYZ", block, strict=True)
        }
        special |= dict.fromkeys(("SR_TID.X", "SR_LANEID"), np.arange(32))
        special |= dict.fromkeys(("SR_TID.Y", "SR_TID.Z", "SR_CgaCtaId"), 0)
        self.registers = Registers(_constant_bank(launch, types, warps), special)
        self.code, self.trace = program.code, Trace()
        self.integers = {
            n: array for n, array in enumerate(launch.record["arrays"]) if "int" in array["dtype"]
        }
        self.sizes = launch.array_bytes
        self.next, self.has_ended = 0, False
        self.returns: list[int] = []
        self.lanes: Lanes | None = None  # those on the current path; None is all
        self.in_doubt = False  # the data decides which lanes are on it
        self.regions = [_Region("", None, False)]

    def run(self, limit: float) -> Trace:
        issued = self.trace.instructions
        while not self.has_ended:
            if len(issued) >= limit:
                raise TooLong(f"the trace was cut at {limit:.0f} instructions")
            op = self.code[self.next]
            issued.append(op)
            self.next += INSTRUCTION_BYTES
            if op.name in _UNSUPPORTED:
                raise NotModelled(f"the model has no {op.name}")
            if op.name in _CONTROL:
                self._steer(op)
            else:
                self._execute(op)
        return self.trace

    def _passing(self, *predicates: str | None) -> Lanes | Literal[False] | None:
        """Return the lanes of the path in which all hold: None for all 32, False for none."""
        lanes = self.registers.lanes = self.lanes
        for predicate in filter(None, predicates):
            holds = self.registers[predicate]
            if not isinstance(holds, np.ndarray):
                if not holds:
                    return False
            else:
                lanes = holds != 0 if lanes is None else lanes & (holds != 0)
        if lanes is None or lanes.all():
            return None
        return lanes if lanes.any() else False

    def _execute(self, op: Instruction) -> None:
        try:
            lanes, is_certain = self._passing(op.guard), not self.in_doubt
        except Unknown:
            lanes, is_certain = self.lanes, False
        if lanes is False:
            return
        registers = self.registers
        registers.lanes = lanes
        values: list[Value] | None
        try:
            if op.name in OPERATIONS:
                values = OPERATIONS[op.name](registers, op)
            else:
                values = self._access(op, lanes, is_certain)
        except Unknown:
            values = None
        if values is None or not is_certain:
            registers.forget(op.results)
        else:
            for name, value in zip(op.results, values, strict=False):
                registers.write(name, value)

    def _access(self, op: Instruction, lanes: Lanes | None, is_certain: bool) -> list[Value] | None:
        """Note what an instruction does to memory, and return what it loads if that is known."""
        is_global = op.name in GLOBAL_LOADS or op.name in GLOBAL_STORES
        if self.in_doubt and (is_global or op.name == "BAR"):
            raise NotModelled(f"the data decides whether {op.name} at {op.address:#x} is reached")
        if op.name == "STL":
            store_local(self.registers, op)
        elif op.name in ("LDS", "STS") and op.address not in self.trace.shared:
            where = self.registers.address(next(operand for operand in op.operands if "[" in operand))
            self.trace.shared[op.address] = np.broadcast_to(where, 32)[_ALL if lanes is None else lanes]
        elif is_global:
            return self._access_global(op, lanes, is_certain)
        return None

    def _access_global(self, op: Instruction, lanes: Lanes | None, is_certain: bool) -> list[Value] | None:
        if op.name == "LDGSTS" and "[" not in op.operands[-1]:
            try:
                copying = self._passing(op.guard, op.operands[-1])
                if copying is False:
                    return None
                lanes = self.registers.lanes = copying
            except Unknown:
                is_certain = False
        if not is_certain:
            self.trace.assumptions.add("unknown masks are true")
        if op.name in ("RED", "REDG", "ATOMG"):
            self.trace.assumptions.add(PLAIN_ATOMICS)
        lanes = _ALL if lanes is None else lanes
        place = len(self.trace.instructions) - 1
        try:
            operand = [operand for operand in op.operands if "[" in operand][-1]
            addresses = np.broadcast_to(self.registers.address(operand, is_global=True), 32)
        except Unknown:
            self.trace.assumptions.add("unknown addresses are contiguous")
            self.trace.accesses[place] = int(lanes.sum()), None
            return None
        self.trace.accesses[place] = int(lanes.sum()), addresses[lanes]
        number, offsets = array_of(addresses[lanes]), addresses & (1 << ARRAY_SHIFT) - 1
        is_inside = 0 <= number < len(self.sizes) and offsets[lanes].max() < self.sizes[number]
        if is_certain and not is_inside:
            raise NotModelled(f"the {op.name} at {op.address:#x} is outside its array")
        if not is_inside:
            self.trace.accesses[place] = int(lanes.sum()), None
            return None
        if op.name != "LDG":
            self.integers.pop(number, None)
        if number not in self.integers or {"S8", "S16"} & set(op.modifiers):
            return None
        return _contents(self.integers[number], offsets, op.access_bytes)

    def _steer(self, op: Instruction) -> None:
        if op.name == "BRA" and "DIV" in op.modifiers:
            return
        condition = op.operands[0] if op.name == "BRA" and len(op.operands) > 1 else None
        try:
            lanes = self._passing(op.guard, condition)
        except Unknown:
            self._steer_by_data(op)
            return
        if lanes is False:
            return
        staying = (_ALL if self.lanes is None else self.lanes) & ~(_ALL if lanes is None else lanes)
        if staying.any():
            if op.name != "EXIT":
                self.regions[-1].waiting.append((self.next, staying, self.in_doubt, list(self.returns)))
                self.lanes = lanes
            else:
                self.lanes = staying
                return
        if op.name == "BRA":
            self.next = int(op.operands[-1], 16)
        elif op.name == "CALL" and "REL" in op.modifiers:
            self.returns.append(self.next)
            self.next = int(op.operands[-1], 16)
        elif op.name == "RET":
            self.next = self.returns.pop()
        elif op.name == "BSSY":
            self.regions.append(_Region(op.operands[0], self.lanes, self.in_doubt))
        elif op.name in ("BSYNC", "EXIT"):
            self._end_path(op.operands[0] if op.name == "BSYNC" else None)
        else:
            raise NotModelled("an assertion fails, or the kernel prints")

    def _end_path(self, barrier: str | None) -> None:
        """Take up lanes that went another way, or else go on from the barrier with all of them."""
        while self.regions:
            region = self.regions[-1]
            if region.waiting:
                self.next, self.lanes, self.in_doubt, self.returns = region.waiting.pop()
                return
            self.regions.pop()
            if region.barrier == barrier:
                self.lanes, self.in_doubt = region.lanes, region.in_doubt
                return
        if barrier:
            raise NotModelled(f"lanes meet at {barrier} in a way that is not followed")
        self.has_ended = True

    def _steer_by_data(self, op: Instruction) -> None:
        target = int(op.operands[-1], 16) if op.name == "BRA" else None
        if op.name == "CALL" or (target and self._calls(target, self.next)):
            self.trace.assumptions.add("no slow path or assertion is reached")
        elif target and (self._calls(self.next, target) or self._reads_table(self.next, target)):
            self.trace.assumptions.add("no slow path or assertion is reached")
            self.next = target
        elif target and target > op.address and len(self.regions) > 1:
            # As in tanh. It holds for arithmetic only: memory or a barrier on the way ends the trace.
            self.trace.assumptions.add("lanes take both sides of a branch in arithmetic")
            self.in_doubt = True
            self.regions[-1].waiting.append((target, self.lanes, True, list(self.returns)))
        else:
            raise NotModelled(f"the data decides the {op.name} at {op.address:#x}")

    def _calls(self, start: int, other: int) -> bool:
        """Whether one side of a branch does little but call: a division's slow path, or an assertion."""
        for address in range(start, start + 32 * INSTRUCTION_BYTES, INSTRUCTION_BYTES):
            op = self.code.get(address)
            if op is None or address == other or op.name in GLOBAL_LOADS | GLOBAL_STORES:
                return False
            if op.name in _CONTROL:
                return op.name == "CALL" and not op.guard
        return False

    def _reads_table(self, start: int, end: int) -> bool:
        """Whether a stretch is such as sin's for huge angles, which copies a constant table to the stack."""
        ops = [self.code[address] for address in range(start, end, INSTRUCTION_BYTES)]
        shared = [op for op in ops if op.name in GLOBAL_LOADS | GLOBAL_STORES or op.name == "BAR"]
        is_table = bool(shared) and all("CONSTANT" in op.modifiers for op in shared)
        return is_table and any(op.name == "STL" for op in ops)


def follow(program: Program, launch: Launch, types: Sequence[str], warps: int, limit: float = LIMIT) -> Trace:
    """Return the Trace of a launch, whose arguments have these Triton types, or raise NotModelled."""
    with np.errstate(all="ignore"):
        return _Warp(program, launch, types, warps).run(limit)

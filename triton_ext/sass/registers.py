"""What is known of one warp's registers, looked up by SASS's own spelling of an operand."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .disassembly import following

Value: TypeAlias = Any
"""32 unsigned bits: one int if the lanes agree, or else an array of 32."""
Lanes: TypeAlias = NDArray[np.bool_]

MASK = 0xFFFFFFFF
_FIXED = {"RZ": 0, "URZ": 0, "SRZ": 0, "PT": 1, "UPT": 1}


class Unknown(Exception):
    """The value depends on floats, on another warp, or on an instruction that is not followed."""


def signed(value: Value) -> Value:
    return (value ^ 0x80000000) - 0x80000000


class Registers(dict[str, Value]):
    def __init__(self, constants: bytes, special: Mapping[str, Value]) -> None:
        super().__init__(_FIXED, **special)
        # ptxas packs predicates into registers that it has not cleared.
        self.update({f"R{number}": 0 for number in range(255)})
        self.constants = constants
        self.lanes: Lanes | None = None  # those that execute the current instruction; None is all
        self.partly_known: dict[str, tuple[Value, Value]] = {}  # each with the lanes in which it holds
        self.stack: dict[int, Value] = {}

    def __missing__(self, operand: str) -> Value:
        if operand[0] in "RUP":
            value, lanes = self.partly_known.get(operand, (None, None))
            if value is None or self.lanes is None or (self.lanes & ~lanes).any():
                raise Unknown
            return value
        if operand[0] == "!":
            return 1 - self[operand[1:]]
        if operand[0] == "~":
            return self[operand[1:]] ^ MASK
        if re.fullmatch(r"-?0x\w+", operand):
            return self.setdefault(operand, int(operand, 16) & MASK)
        if operand[0] == "-":
            return (1 << 32) - self[operand[1:]]  # 33 bits, so that a subtraction carries
        return self.setdefault(operand, self._constant(operand))

    def _constant(self, operand: str, word: int = 0) -> int:
        found = re.fullmatch(r"c\[0x0\]\[(?:U?RZ\+?)?(0x\w+)?\]", operand)
        start = int(found[1] or "0", 16) + 4 * word if found else len(self.constants)
        if start >= len(self.constants):
            raise Unknown
        return int.from_bytes(self.constants[start : start + 4], "little")

    def pair(self, operand: str) -> list[Value]:
        """Return the low and high words of a 64-bit operand."""
        if operand[0] == "c":
            return [self._constant(operand, word) for word in range(2)]
        if operand[0] in "-~":
            low, high = self.pair(operand[1:])
            return [(low ^ MASK) + (operand[0] == "-"), high ^ MASK]
        return [self[operand], 0 if operand[0] == "0" else self[following(operand)]]

    def address(self, operand: str, is_global: bool = False) -> Value:
        """Evaluate an operand such as desc[UR4][R2.64+0x10] or [R3.X4+UR5]."""
        total: Value = 0
        for term in operand[operand.rindex("[") + 1 : -1].split("+"):
            name, _, suffix = term.partition(".")
            if "0x" in name:
                total = total + int(name, 16)
            elif suffix == "64" or (is_global and name[0] == "U"):
                low, high = self.pair(name)
                total = total + (signed(high) << 32 | low)
            else:
                total = total + self[name] * (int(suffix[1:]) if suffix.startswith("X") else 1)
        return total

    def write(self, name: str, value: Value) -> None:
        """Set a register in the executing lanes."""
        if name in _FIXED:
            return
        if self.lanes is None or name[0] == "U":
            self[name] = value
        elif name in self:
            self[name] = np.where(self.lanes, value, self[name])
        else:
            old, lanes = self.partly_known.get(name, (0, False))
            value, lanes = np.where(self.lanes, value, old), lanes | self.lanes
            if lanes.all():
                self[name] = value
            else:
                self.partly_known[name] = value, lanes

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in _FIXED:
                self.pop(name, None)
                self.partly_known.pop(name, None)

    def _slot(self, operand: str, word: int) -> int:
        address = self.address(operand)
        if np.ptp(address):
            raise Unknown
        return int(np.max(address)) + 4 * word

    def spill(self, operand: str, word: int, name: str) -> None:
        try:
            self.stack[self._slot(operand, word)] = self.get(name) if self.lanes is None else None
        except Unknown:
            self.stack.clear()

    def spilled(self, operand: str, word: int) -> Value:
        if (value := self.stack.get(self._slot(operand, word))) is None:
            raise Unknown
        return value

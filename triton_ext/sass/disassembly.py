"""Read a cubin's SASS, with the scheduling fields that ptxas encodes in each instruction."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import triton

INSTRUCTION_BYTES = 16
_LINE = re.compile(
    r"/\*([0-9a-f]{4,})\*/\s+(?:@(!?U?P\w)\s+)?([\w.]+)\s*(.*?)\s*;\s*/\* 0x\w+ \*/\s*/\* (0x\w+) \*/"
)
_ACCESS_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "F64": 8, "128": 16}
# These name a predicate and then a register, and write both.
_PREDICATE_FIRST = {"LOP3", "ULOP3", "SHFL", "ATOM", "ATOMG", "MATCH"}
_NO_RESULT = {"BAR", "BRA", "BRX", "CALL", "NANOSLEEP", "RET", "WARPSYNC"}


def is_predicate(operand: str) -> bool:
    return operand.lstrip("!U").startswith("P") and operand != "PR"


def following(register: str, distance: int = 1) -> str:
    """Return the name of a later register: R4 and R5 hold one 64-bit value."""
    prefix = register.rstrip("0123456789")
    return register if prefix == register else f"{prefix}{int(register[len(prefix) :]) + distance}"


@dataclass
class Instruction:
    address: int
    guard: str | None
    name: str
    modifiers: list[str]
    operands: list[str]
    stall: int  # cycles before the warp may issue again
    write_scoreboard: int  # released when the result arrives; 7 is none
    read_scoreboard: int  # released when the operands have been read
    wait_mask: int  # the scoreboards that it waits for

    @cached_property
    def access_bytes(self) -> int:
        """What one lane loads or stores."""
        return next((_ACCESS_BYTES[word] for word in self.modifiers if word in _ACCESS_BYTES), 4)

    @cached_property
    def inputs(self) -> list[str]:
        """The operands after the first, without predicates."""
        return [operand for operand in self.operands[1:] if not is_predicate(operand)]

    @cached_property
    def results(self) -> list[str]:
        """The registers and predicates that it writes."""
        if self.name == "R2P":
            return [f"P{bit}" for bit in range(7) if int(self.operands[2], 16) >> bit & 1]
        if self.name in _NO_RESULT or not self.operands or not re.fullmatch(r"U?[RP]\w+", self.operands[0]):
            return []
        named = self.operands[:1]
        if self.name in _PREDICATE_FIRST and is_predicate(named[0]):
            named = self.operands[:2]
        elif not self.name.startswith("VOTE") or not is_predicate(named[0]):
            for operand in self.operands[1 : 3 if self.name.endswith("IADD3") else 2]:
                if not is_predicate(operand):
                    break
                named.append(operand)
        return [
            following(operand, word)
            for operand in named
            for word in range(1 if is_predicate(operand) else self._result_words())
        ]

    def _result_words(self) -> int:
        words = set(self.modifiers)
        if self.name == "LDSM":
            return 4 if "4" in words else 2 if "2" in words else 1
        if self.name.startswith(("LD", "ULD", "ATOM")):
            return max(self.access_bytes // 4, 1)
        is_wide = {
            "CS2R": "32" not in words,
            "F2F": self.modifiers[:1] == ["F64"],
            "F2I": bool(words & {"U64", "S64"}),
            "FRND": "F64" in words,
            "I2F": "F64" in words,
        }.get(self.name, "WIDE" in words or self.name in ("DADD", "DMUL", "DFMA", "LEPC"))
        return 2 if is_wide else 1


@dataclass
class Program:
    code: dict[int, Instruction]
    registers: int
    spilled_bytes: int


def disassemble(cubin: bytes) -> Program:
    """Run the `cuobjdump` that comes with Triton."""
    tool = Path(triton.knobs.nvidia.cuobjdump.path)
    # cuobjdump looks for nvdisasm, which is beside it.
    environment = {**os.environ, "PATH": f"{tool.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [str(tool), "-sass", "-res-usage", file.name]
        text = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    code = {}
    for address, guard, opcode, operands, high_word in _LINE.findall(text):
        name, *modifiers = opcode.split(".")
        control = int(high_word, 16) >> 41
        code[int(address, 16)] = Instruction(
            address=int(address, 16),
            guard=guard or None,
            name=name,
            modifiers=modifiers,
            operands=[part.strip() for part in operands.replace(".reuse", "").split(",") if part],
            stall=control & 15,
            write_scoreboard=control >> 5 & 7,
            read_scoreboard=control >> 8 & 7,
            wait_mask=control >> 11 & 63,
        )
    registers, stack = re.findall(r"REG:(\d+) STACK:(\d+)", text)[0]
    return Program(code, int(registers), int(stack))

"""Inline assembly for ROCm: Triton's own, and plain vector instructions on 32-bit registers."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import ExecutionError, UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..values import WORD, Operation, Type, Value
from . import numbers

_FLOAT = values.NAMED_TYPES["float"]
_Registers = dict[str, Array]
_on_words, _on_floats = partial(arithmetic.operation, type=WORD), partial(arithmetic.operation, type=_FLOAT)


def _shift(name: str) -> Operation:
    shift = _on_words(name)
    return lambda amount, word: shift(word, amount & 31)


# The type that each reads, how many operands, and its function.
_INSTRUCTIONS: dict[str, tuple[Type, int, Operation]] = {
    "v_mov_b32": (WORD, 1, np.copy),
    "v_not_b32": (WORD, 1, np.invert),
    **{f"v_{name}_b32": (WORD, 2, _on_words(name)) for name in ("and", "or", "xor")},
    **{f"v_{name}{form}_u32": (WORD, 2, _on_words(name)) for name in ("add", "sub") for form in ("", "_nc")},
    "v_mul_lo_u32": (WORD, 2, _on_words("mul")),
    "v_lshlrev_b32": (WORD, 2, _shift("shl")),
    "v_lshrrev_b32": (WORD, 2, _shift("lshr")),
    "v_ashrrev_i32": (WORD, 2, _shift("ashr")),
    "v_and_or_b32": (WORD, 3, lambda a, b, c: a & b | c),
    "v_lshl_or_b32": (WORD, 3, lambda word, amount, other: word << (amount & 31) | other),
    "v_alignbit_b32": (WORD, 3, _on_words("fshr")),
    "v_perm_b32": (WORD, 3, numbers.permute_bytes),
    **{f"v_{name}_f32": (_FLOAT, 2, _on_floats(f"f{name}")) for name in ("add", "sub", "mul")},
    **{f"v_{name}_f32": (_FLOAT, 2, _on_floats(f"{name}num")) for name in ("min", "max")},
    **{
        f"v_{name}_f32": (_FLOAT, 1, numbers.transcendental(name, _FLOAT))
        for name in ("rcp", "rsq", "sqrt", "log")
    },
    "v_exp_f32": (_FLOAT, 1, numbers.transcendental("exp2", _FLOAT)),
    "v_fma_f32": (_FLOAT, 3, _on_floats("fma")),
    "v_med3_f32": (_FLOAT, 3, numbers.median),
}
_WAITS = frozenset({"s_waitcnt", "s_nop", "s_sleep", "s_setprio"})
# How `smid` reads the number of a wave's compute unit, on CDNA and on RDNA. Four bits fit both fields.
_UNIT_NUMBER, _UNITS = ("s_getreg_b32 $0, hwreg(4, 8, 8)", "s_getreg_b32 $0, hwreg(23, 10, 4)"), 16


def _operand(word: str, type: Type, known: set[str]) -> Callable[[_Registers], Array]:
    if word in known:
        return lambda registers: values.from_bits(registers[word], type)
    if re.fullmatch(r"-?\d+\.\d+", word):
        bits = values.to_bits(values.constant(_FLOAT, float(word)))
    elif re.fullmatch(r"-?(0x[\da-fA-F]+|0|[1-9]\d*)", word):
        bits = values.constant(WORD, int(word, 0))
    else:
        raise UnknownInstruction(f"the operand `{word}` in AMD's assembly")
    return lambda _: values.from_bits(bits, type)


def _trap(_: _Registers) -> None:
    raise ExecutionError("a thread reached `s_trap`")


def _statement(line: str, known: set[str]) -> Callable[[_Registers], None]:
    opcode, *words = re.split(r"[\s,]+", line)
    if opcode in _WAITS:
        return lambda _: None
    if opcode == "s_trap":
        return _trap
    row = _INSTRUCTIONS.get(re.sub(r"_e(32|64)$", "", opcode))
    if not row or len(words) != 1 + row[1] or words[0] not in known:
        raise UnknownInstruction(f"`{line}` in AMD's assembly")
    type, _, compute = row
    operands = [_operand(word, type, known) for word in words[1:]]
    return lambda registers: registers.update(
        {words[0]: values.to_bits(compute(*(read(registers) for read in operands)))}
    )


def inline_assembly(machine: Machine, instruction: Instruction) -> Operation:
    template, constraints = instruction.detail
    if template in _UNIT_NUMBER:
        return lambda: (machine.threads.in_grid % _UNITS).astype(np.uint32)
    type = instruction.type
    outputs = type.members if type.kind == "struct" else () if type.kind == "void" else (type,)
    types = [*outputs, *(operand.type for operand in instruction.operands)]
    # An input whose constraint is a number shares that output's register.
    given = constraints.split(",")[: len(types)]
    names = [f"${tie if tie.isdigit() else index}" for index, tie in enumerate(given)]
    lines = filter(None, map(str.strip, re.sub(r";.*|//.*", "", template).splitlines()))
    steps = [_statement(line, set(names)) for line in lines]
    if any(kind.bits > 32 for kind in types):
        raise UnknownInstruction(f"`{template}` in AMD's assembly, on operands of more than 32 bits")

    def run(*arguments: Value) -> Value:
        registers = {name: values.poison(WORD) for name in names}
        for name, kind, argument in zip(names[len(outputs) :], types[len(outputs) :], arguments, strict=True):
            registers[name] = values.wrap(values.bitcast(argument, kind, values.integer(kind.bits)), WORD)
        for step in steps:
            step(registers)
        results = [
            values.bitcast(values.wrap(registers[name], bits := values.integer(kind.bits)), bits, kind)
            for name, kind in zip(names, outputs, strict=False)
        ]
        return results if type.kind == "struct" else next(iter(results), None)

    return run

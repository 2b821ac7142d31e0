"""PTX's loads, stores and atomics."""

import re

from .. import arithmetic, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..memory import Memory
from ..ordering import Semantics
from ..values import Operation, Type, Value
from .conversions import extended
from .statements import Registers, Statement, Step, address_in, read, register_type, scalar_type

# An address says by itself whether it leads into another block of the cluster.
SPACES = dict.fromkeys(("shared", "shared::cta", "shared::cluster"), values.SHARED_SPACE)
SPACES |= {"global": values.GLOBAL_SPACE}
# Threads may use such loads and stores to talk, so these do not race.
_STRONG = frozenset({"volatile", "relaxed", "acquire", "release"})
_ATOMICS = {"exch": "xchg", "cas": "cmpxchg", "inc": "uinc_wrap", "dec": "udec_wrap"}
_ATOMICS |= {name: name for name in ("add", "and", "or", "xor", "min", "max")}


def combination(word: str, type_name: str, element: Type) -> Operation:
    """Return what an atomic or a TMA reduction computes."""
    name = _ATOMICS[word]
    if element.kind != "int" and word != "exch":
        name = "f" + name
    elif word in ("min", "max") and type_name[0] == "u":
        name = "u" + name
    return arithmetic.atomic_operation(name, element)


def _semantics(machine: Machine, statement: Statement) -> Semantics:
    assert machine.instruction
    # Assembly that branches may use a result that it does not return.
    is_used = machine.instruction.is_used or re.search(r"\bbra\b", machine.instruction.detail[0]) is not None
    if statement.opcode in ("st", "red"):
        return Semantics.of(statement.hints - {"volatile"})
    return Semantics.of(statement.hints, is_used)


def decode(machine: Machine, statement: Statement) -> Step:
    opcode, unknown = statement.opcode, UnknownInstruction(f"PTX {statement.name}")
    modifiers = [word for word in statement.modifiers if word != "cluster"]
    spaces = [SPACES[word] for word in modifiers if word in SPACES]
    counts = [int(word[1]) for word in modifiers if re.fullmatch(r"v[248]", word)]
    atomics = [word for word in modifiers if word in _ATOMICS]
    has_result, sources = opcode in ("ld", "ldu", "atom"), (opcode[:2] != "ld") + (atomics == ["cas"])
    operands = statement.without_policy
    if (
        len(modifiers) != len(spaces[:1] + counts[:1] + atomics) + 1
        or len(atomics) != (opcode in ("atom", "red"))
        or len(operands) != has_result + 1 + sources
        or len(operands[not has_result]) != [*counts, 1][0]
    ):
        raise unknown
    # A packed type such as f16x2 puts two elements in each register.
    type_name = modifiers[-1]
    element, register = scalar_type(type_name.removesuffix("x2")), register_type(type_name)
    held = values.vector(len(operands[not has_result]), register)
    moved = values.vector(held.bits // element.bits, element)
    address, *given = operands[has_result:]
    space, is_strong = [*spaces, values.GENERIC_SPACE][0], bool(statement.hints & _STRONG)
    semantics = _semantics(machine, statement) if is_strong or atomics else None

    def locate(registers: Registers, guard: Array | None) -> tuple[Memory, Array]:
        at, threads = address_in(registers, address), machine.threads
        if space == values.GENERIC_SPACE and guard is not None:
            # The pointers of threads that take no part may lead anywhere.
            at = values.choose(guard, at, threads.spread(at)[[threads.guarded(guard).argmax()]])
        return machine.resolve(space, at)

    def gather(registers: Registers, words: list[str]) -> Value:
        return values.bitcast([read(registers, word, register) for word in words], held, moved)

    def load(registers: Registers, guard: Array | None) -> list[Array]:
        memory, at = locate(registers, guard)
        return [extended(part, type_name) for part in memory.load(at, held, held.size, guard, semantics)]

    def store(registers: Registers, guard: Array | None) -> None:
        memory, at = locate(registers, guard)
        memory.store(at, gather(registers, given[0]), moved, moved.size, guard)

    if not sources or not semantics:
        return store if sources else load
    combine = combination([*atomics, "exch"][0], type_name, element)

    def update(registers: Registers, guard: Array | None) -> list[Array] | None:
        memory, at = locate(registers, guard)
        old = memory.update(
            at, combine, [gather(registers, words) for words in given], moved, semantics, guard
        )
        return values.bitcast(old, moved, held) if has_result else None

    return update

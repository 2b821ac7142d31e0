"""PTX's loads, stores and atomics."""

import re
from collections.abc import Callable

from .. import arithmetic, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..memory import Memory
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


def _combination(word: str, type_name: str, element: Type) -> Operation:
    name = _ATOMICS[word]
    if element.kind != "int" and word != "exch":
        name = "f" + name
    elif word in ("min", "max") and type_name[0] == "u":
        name = "u" + name
    return arithmetic.atomic_operation(name, element)


def _locator(machine: Machine, space: int, words: list[str]) -> Callable[..., tuple[Memory, Array]]:
    def locate(registers: Registers, guard: Array | None) -> tuple[Memory, Array]:
        address, threads = address_in(registers, words), machine.threads
        if space == values.GENERIC_SPACE and guard is not None:
            # The pointers of threads that take no part may lead anywhere.
            first = threads.spread(address)[[(threads.active & guard).argmax()]]
            address = values.choose(guard, address, first)
        return machine.resolve(space, address)

    return locate


def decode(machine: Machine, statement: Statement) -> Step:
    opcode, unknown = statement.opcode, UnknownInstruction(f"PTX {statement.name}")
    modifiers = [word for word in statement.modifiers if word != "cluster"]
    spaces = [SPACES[word] for word in modifiers if word in SPACES]
    counts = [int(word[1]) for word in modifiers if re.fullmatch(r"v[248]", word)]
    atomics = [word for word in modifiers if word in _ATOMICS]
    has_result, sources = opcode in ("ld", "ldu", "atom"), (opcode[:2] != "ld") + (atomics == ["cas"])
    operands = statement.operands[: len(statement.operands) - ("L2::cache_hint" in statement.hints)]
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
    locate = _locator(machine, [*spaces, values.GENERIC_SPACE][0], address)
    is_strong = bool(statement.hints & _STRONG)

    def gather(registers: Registers, words: list[str]) -> Value:
        return values.bitcast([read(registers, word, register) for word in words], held, moved)

    def load(registers: Registers, guard: Array | None) -> list[Array]:
        memory, at = locate(registers, guard)
        return [extended(part, type_name) for part in memory.load(at, held, held.size, guard, is_strong)]

    def store(registers: Registers, guard: Array | None) -> None:
        memory, at = locate(registers, guard)
        memory.store(at, gather(registers, given[0]), moved, moved.size, guard)

    if not sources or (opcode == "st" and not is_strong):
        return store if sources else load
    combine = _combination([*atomics, "exch"][0], type_name, element)

    def update(registers: Registers, guard: Array | None) -> list[Array] | None:
        memory, at = locate(registers, guard)
        old = memory.update(at, combine, [gather(registers, words) for words in given], moved, guard)
        return values.bitcast(old, moved, held) if has_result else None

    return update

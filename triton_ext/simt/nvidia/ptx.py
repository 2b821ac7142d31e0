"""Runs inline PTX, whether Triton or a user wrote it. Registers hold unsigned bits."""

import re
from collections.abc import Callable

import numpy as np

from .. import generic_intrinsics, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..ordering import Semantics
from ..parser import Instruction
from ..values import Operation, Value
from . import accesses, clusters, matrices, mbarriers, scalars, transfers, warps
from .forms import PREDICATE, Form
from .statements import Assembly, Registers, Statement, Step, parse, read, register_type

_CARRY = "%carry flag"
_FENCE = re.compile(r"membar(\.gl)?|fence(\.sc)?(\.cluster)?")
# In lockstep, with one kernel running at a time, there is nothing for these to fetch or wait for.
_IDLE = re.compile(
    r"griddepcontrol\.(wait|launch_dependents)|nanosleep\.u32|prefetchu?(\.global)?\.L[12]|prefetch\.global"
)
# No other warp or program runs while a block of assembly does, so a loop that waits for one never ends.
_MOST_BRANCHES = 10_000


def _with_carry(statement: Statement) -> Statement:
    """Make the carry flag an operand like any other."""
    reads, writes = statement.opcode in ("addc", "subc", "madc"), "cc" in statement.modifiers
    if not (reads or writes):
        return statement
    result, *sources = statement.operands
    return statement._replace(operands=[result + [_CARRY] * writes, *sources, *[[_CARRY]] * reads])


def _move(statement: Statement) -> Step:
    """Copy a register, or pack or unpack a vector of them."""
    type, (results, words) = register_type(statement.modifiers[0]), statement.operands
    if len(results) == len(words) == 1:
        return lambda registers, _: [read(registers, words[0], type)]
    target, source = (values.vector(len(x), values.integer(type.bits // len(x))) for x in (results, words))
    return lambda registers, _: values.bitcast(
        [read(registers, x, source.scalar) for x in words], source, target
    )


def _computation(statement: Statement, form: Form, has_result: bool = True) -> Step:
    sources = statement.operands[has_result:]
    if [len(words) for words in sources] != [1] * len(form.operands):
        raise UnknownInstruction(f"PTX {statement.name} with these operands")
    typed = [(words[0], type) for words, type in zip(sources, form.operands, strict=True)]

    def step(registers: Registers, _: Array | None) -> list[Array] | None:
        found = form.compute(*[read(registers, word, type) for word, type in typed])
        results = found if isinstance(found, list) else [found]
        return results[: len(statement.operands[0])] if has_result else None

    return step


def _under_guard(machine: Machine, step: Step) -> Step:
    """Run a step with only the guard's threads active, if there are any."""

    def narrowed(registers: Registers, guard: Array | None) -> list[Array] | None:
        threads, before = machine.threads, machine.threads.active
        threads.activate(threads.guarded(guard))
        results = step(registers, None) if threads.active_warps else None
        threads.activate(before)
        return results

    return narrowed


def _cast_address(statement: Statement) -> Form | None:
    match = re.fullmatch(r"cvta(\.to)?\.([\w:]+)\.(u32|u64)", statement.name)
    if not match or match[2] not in accesses.SPACES:
        return None
    named, generic = values.pointer(accesses.SPACES[match[2]]), values.pointer(values.GENERIC_SPACE)
    source, target = (generic, named) if match[1] else (named, generic)
    return Form(lambda address: values.cast_space(address, source, target), [values.integer(64)])


def _decode(machine: Machine, statement: Statement) -> Step:
    opcode, name = statement.opcode, statement.name
    if step := matrices.decode(machine, statement) or transfers.decode(machine, statement):
        return step
    if opcode in ("ld", "ldu", "st", "atom", "red"):
        return accesses.decode(machine, statement)
    if opcode == "mov" and len(statement.modifiers) == 1 and len(statement.operands) == 2:
        return _move(statement)
    if opcode == "createpolicy":
        return lambda *_: [values.constant(values.integer(64), 0)]
    if _FENCE.fullmatch(name):
        is_one_way = statement.hints & {"acquire", "release"}
        semantics = Semantics.of(statement.hints if is_one_way else statement.hints | {"acq_rel"})
        return lambda _, guard: machine.device.fence(semantics, guard)
    if name in ("bra", "bra.uni") or _IDLE.fullmatch(name):
        return lambda *_: None
    if name == "trap":
        return _under_guard(machine, lambda *_: generic_intrinsics.trap(machine))
    if form := warps.form(machine, name):
        return _under_guard(machine, _computation(statement, form, not opcode.startswith("bar")))
    if not statement.hints and (
        form := _cast_address(statement) or clusters.form(name) or scalars.find(name)
    ):
        return _computation(statement, form)
    raise UnknownInstruction(f"PTX {'.'.join([opcode, *sorted(statement.hints), *statement.modifiers])}")


def _special_registers(machine: Machine, assembly: Assembly) -> dict[str, Callable[[], Array]]:
    found = {}
    for statement in assembly.statements:
        for word in (word for words in statement.operands for word in words):
            if word[0] == "%" and word not in assembly.declared and word not in assembly.labels:
                if not (reader := warps.special_register(machine.threads, word[1:])):
                    raise UnknownInstruction(f"PTX register {word}")
                found[word] = reader
    return found


def _perform(statement: Statement, step: Step, registers: Registers, guard: Array | None) -> None:
    if not (results := step(registers, guard)):
        return
    for name, result in zip(statement.operands[0], results, strict=True):
        if name == "_":
            continue
        if name not in registers:
            raise UnknownInstruction(f"PTX operand `{name}`")
        result = values.to_bits(result)
        registers[name] = result if guard is None else np.where(guard, result, registers[name])


def _guard(statement: Statement, registers: Registers) -> Array | None:
    return read(registers, "!" * statement.negated + statement.guard, PREDICATE) if statement.guard else None


def _run_branching(
    machine: Machine, steps: list[tuple[Statement, Step]], labels: dict[str, int], registers: Registers
) -> None:
    """The threads that are furthest behind go first, so those that part ways meet again."""
    places, branches = np.where(machine.threads.active, 0, len(steps)), 0
    while (place := places.min()) < len(steps):
        (statement, step), here = steps[place], places == place
        taking_part = here if (guard := _guard(statement, registers)) is None else here & guard
        places[here] += 1
        if statement.opcode != "bra":
            _perform(statement, step, registers, taking_part)
        elif (branches := branches + 1) < _MOST_BRANCHES:
            places[taking_part] = labels[statement.operands[0][0]]
        else:
            raise UnknownInstruction(
                "a loop of inline PTX that runs long, or waits for another warp or program"
            )


def inline_assembly(machine: Machine, instruction: Instruction) -> Operation:
    template, constraints = instruction.detail
    # An input whose constraint is a number shares its register with that output.
    ties = {f"${index}": f"${tie}" for index, tie in enumerate(constraints.split(",")) if tie.isdigit()}
    template = re.sub(r"\$\d+", lambda word: ties.get(word[0], word[0]), template)
    assembly, type = parse(mbarriers.fold_wait_loops(template)), instruction.type
    steps = [(statement, _decode(machine, statement)) for statement in map(_with_carry, assembly.statements)]
    targets = {statement.operands[0][0] for statement, _ in steps if statement.opcode == "bra"}
    if outside := targets - assembly.labels.keys():
        raise UnknownInstruction(f"a branch out of inline PTX, to `{min(outside)}`")
    special = _special_registers(machine, assembly)
    results = type.members if type.kind == "struct" else () if type.kind == "void" else (type,)
    outputs = [(f"${index}", values.integer(kind.bits), kind) for index, kind in enumerate(results)]
    inputs = [
        (f"${index}", kind, values.integer(kind.bits))
        for index, (kind, _) in enumerate(instruction.operands, len(outputs))
    ]
    declared = {_CARRY: PREDICATE} | assembly.declared | {name: bits for name, bits, _ in outputs}
    undefined = {name: values.poison(bits) for name, bits in declared.items()}

    def run(*arguments: Value) -> Value:
        registers = undefined | {name: reader() for name, reader in special.items()}
        for (name, kind, bits), argument in zip(inputs, arguments, strict=True):
            registers[name] = (
                argument if kind.kind in ("int", "ptr") else values.bitcast(argument, kind, bits)
            )
        registers |= {output: registers[source] for source, output in ties.items()}
        if targets:
            _run_branching(machine, steps, assembly.labels, registers)
        else:
            for statement, step in steps:
                _perform(statement, step, registers, _guard(statement, registers))
        found = [
            values.bitcast(values.wrap(registers[name], bits), bits, kind) for name, bits, kind in outputs
        ]
        return found if type.kind == "struct" else next(iter(found), None)

    return run

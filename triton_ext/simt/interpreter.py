"""Runs a kernel function on all threads of a grid at once, under a mask of the active ones."""

from collections.abc import Iterable, Mapping

import numpy as np

from .arrays import Array
from .decode import FREE_OPCODES, decode
from .errors import ExecutionError
from .machine import Machine
from .parser import Function, Instruction, Operand
from .schedule import Rank, rank_edges
from .values import Operation, Value, choose

# Far above any kernel that is worth running here, so that an endless loop fails within minutes.
STEP_LIMIT = 5_000_000

_Register = str | int | None
"""A name; for a constant, the identity of its value; or None, for the results that nothing reads."""
_Step = tuple[Instruction, Operation, list[_Register]]


def _at(instruction: Instruction, error: ExecutionError) -> ExecutionError:
    return type(error)(f"{error}\n  in `{instruction.text}`")


class Interpreter:
    """Decodes every instruction first, so an unknown one is an error even where no thread reaches it."""

    def __init__(self, function: Function, machine: Machine) -> None:
        self._machine, self._blocks = machine, function.blocks
        self._registers: dict[_Register, Value] = {}
        self._steps = {
            label: [self._decode(instruction) for instruction in block[:-1] if instruction.opcode != "phi"]
            for label, block in function.blocks.items()
        }
        self._costs = {
            label: sum(step[0].opcode not in FREE_OPCODES for step in steps) + 1
            for label, steps in self._steps.items()
        }
        self._outputs = self._find_outputs()
        self._with_barrier = {
            label for label, steps in self._steps.items() if any(step[1] == machine.barrier for step in steps)
        }

    def _decode(self, instruction: Instruction) -> _Step:
        try:
            function = decode(self._machine, instruction)
        except ExecutionError as error:
            raise _at(instruction, error) from None
        return instruction, function, [self._register(operand) for operand in instruction.operands]

    def _register(self, operand: Operand) -> _Register:
        """Return the key of an operand's value among the registers, which hold the constants too."""
        if isinstance(operand.value, str):
            return operand.value
        self._registers[id(operand.value)] = operand.value
        return id(operand.value)

    def _find_outputs(self) -> dict[str, set[str]]:
        """Return, for each block, the registers that it defines and other blocks read."""
        home = {step.result: label for label, block in self._blocks.items() for step in block}
        outputs: dict[str, set[str]] = {label: set() for label in self._blocks}
        for label, block in self._blocks.items():
            for instruction in block:
                for _, name in instruction.operands:
                    if isinstance(name, str) and home.get(name, label) != label:
                        outputs[home[name]].add(name)
        return outputs

    def run(self, arguments: Mapping[str, Value], step_limit: int = STEP_LIMIT) -> None:
        self._registers.update(arguments)
        entry = next(iter(self._blocks))
        ranks = rank_edges(entry, {label: block[-1].labels for label, block in self._blocks.items()})
        waiting: dict[Rank, tuple[str, Array]] = {(): (entry, self._machine.threads.active)}
        while waiting:
            label, mask = self._take_next(waiting)
            step_limit -= self._costs[label]
            if step_limit < 0:
                raise ExecutionError("the kernel does not finish")
            self._run_block(label, mask)
            for target, taken in self._branches(self._blocks[label][-1], mask):
                if taken.any():
                    self._enter(label, target, taken)
                    rank = ranks[label, target]
                    waiting[rank] = target, taken | waiting[rank][1] if rank in waiting else taken

    def _take_next(self, waiting: dict[Rank, tuple[str, Array]]) -> tuple[str, Array]:
        """Remove and return the first block that can run, with its threads.

        LLVM may send the threads of one program round a loop by different edges. Those that come to a
        barrier first wait there for the rest.
        """
        for rank in sorted(waiting):
            label = waiting[rank][0]
            if label not in self._with_barrier:
                return waiting.pop(rank)
            arrivals = [key for key, (target, _) in waiting.items() if target == label]
            mask = np.any([waiting[key][1] for key in arrivals], axis=0)
            members = mask.reshape(self._machine.threads.programs, -1)
            if (members.all(axis=1) == members.any(axis=1)).all():
                for key in arrivals:
                    del waiting[key]
                return label, mask
        raise ExecutionError("only some threads of a program reach a barrier")

    def _run_block(self, label: str, mask: Array) -> None:
        registers, machine = self._registers, self._machine
        machine.threads.activate(mask)
        machine.counts.instructions += self._costs[label] * machine.threads.active_warps
        # Threads that have left a loop keep the values of their own last trip.
        kept = (
            {} if mask.all() else {name: registers[name] for name in self._outputs[label] & registers.keys()}
        )
        try:
            for instruction, function, operands in self._steps[label]:
                registers[instruction.result] = function(*[registers[name] for name in operands])
        except ExecutionError as error:
            raise _at(instruction, error) from None
        for name, old in kept.items():
            registers[name] = choose(mask, registers[name], old)

    def _branches(self, terminator: Instruction, mask: Array) -> Iterable[tuple[str, Array]]:
        operands = [self._registers[self._register(operand)] for operand in terminator.operands]
        labels = terminator.labels
        if terminator.opcode == "unreachable":
            raise ExecutionError("a thread reached `unreachable`")
        if terminator.opcode == "switch":
            cases = [mask & (operands[0] == case) for case in operands[1:]]
            return zip(labels, [mask & ~np.any(cases, axis=0), *cases], strict=True)
        if operands:
            return zip(labels, [mask & operands[0], mask & ~operands[0]], strict=True)
        return [(label, mask) for label in labels]

    def _enter(self, source: str, target: str, mask: Array) -> None:
        """Give the target's phis their values, all at once, in the threads that take this edge."""
        registers, everyone = self._registers, mask.all()
        incoming: dict[_Register, Value] = {}
        for phi in self._blocks[target]:
            if phi.opcode != "phi":
                break
            value = registers[self._register(phi.operands[phi.labels.index(source)])]
            whole = everyone or phi.result not in registers
            incoming[phi.result] = value if whole else choose(mask, value, registers[phi.result])
        registers.update(incoming)

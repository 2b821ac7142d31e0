"""Runs a kernel function on the threads of many programs at once, under a mask of the active ones."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from .arrays import Array
from .decode import FREE_OPCODES, decode
from .errors import ExecutionError
from .machine import Machine
from .parser import Function, Instruction, Operand
from .schedule import BACK_EDGE, Rank, rank_edges
from .values import Operation, Value, choose

# Far above any kernel that is worth running here, so that an endless loop fails within minutes.
STEP_LIMIT = 5_000_000

_Register = str | int | None
"""A name; for a constant, the identity of its value; or None, for the results that nothing reads."""
_Step = tuple[Instruction, Operation, list[_Register], list[_Register]]
"""An instruction, its function, its operands, and those of them that nothing reads later."""
_Edges = dict[Rank, tuple[str, Array]]
"""The block and the threads that wait at each rank."""


def _add(edges: _Edges, rank: Rank, target: str, mask: Array) -> None:
    if mask.any():
        edges[rank] = target, mask | edges[rank][1] if rank in edges else mask


class Interpreter:
    """Decodes every instruction first, so an unknown one is an error even where no thread reaches it.

    After an error, `machine.instruction` is the one at fault.
    """

    def __init__(self, function: Function, machine: Machine) -> None:
        self._machine, self._blocks = machine, function.blocks
        self._registers: dict[_Register, Value] = {}
        self._outputs = self._find_outputs()
        self._steps = {label: self._decode(label, block) for label, block in function.blocks.items()}
        self._costs = {
            label: sum(step[0].opcode not in FREE_OPCODES for step in steps) + 1
            for label, steps in self._steps.items()
        }
        barriers = machine.barrier, machine.cluster_barrier
        self._barriers = {
            label: step[0] for label, steps in self._steps.items() for step in steps if step[1] in barriers
        }

    def _decode(self, label: str, block: list[Instruction]) -> list[_Step]:
        steps: list[_Step] = []
        for instruction in block[:-1]:
            if instruction.opcode != "phi":
                self._machine.instruction = instruction
                function = decode(self._machine, instruction)
                steps.append((instruction, function, list(map(self._register, instruction.operands)), []))
        # An unrolled block has thousands of values, each as long as the threads: keep only the live ones.
        dying: set[_Register] = {step[0].result for step in steps}
        dying -= self._outputs[label]
        dying -= {self._register(operand) for operand in block[-1].operands}
        for _, _, operands, last_uses in reversed(steps):
            last_uses += dying.intersection(operands)
            dying.difference_update(last_uses)
        return steps

    def _register(self, operand: Operand) -> _Register:
        """Return the key of an operand's value among the registers, which hold the constants too."""
        if isinstance(operand.value, str):
            return operand.value
        self._registers[id(operand.value)] = operand.value
        return id(operand.value)

    def _find_outputs(self) -> dict[str, set[str]]:
        """Return, for each block, the registers that it defines and a phi or another block reads."""
        home = {step.result: label for label, block in self._blocks.items() for step in block}
        outputs: dict[str, set[str]] = {label: set() for label in self._blocks}
        for label, block in self._blocks.items():
            for instruction in block:
                for _, name in instruction.operands:
                    is_result = isinstance(name, str) and name in home
                    if is_result and (home[name] != label or instruction.opcode == "phi"):
                        outputs[home[name]].add(name)
        return outputs

    def run(self, arguments: Mapping[str, Value], step_limit: int, tick: Callable[[], object]) -> None:
        """`tick` is called before each block."""
        self._registers.update(arguments)
        threads, entry = self._machine.threads, next(iter(self._blocks))
        ranks = rank_edges(entry, {label: block[-1].labels for label, block in self._blocks.items()})
        waiting: _Edges = {(): (entry, threads.active)}
        polling: _Edges = {}
        while waiting:
            tick()
            label, mask = self._take_next(waiting)
            step_limit -= self._costs[label]
            if step_limit < 0:
                raise ExecutionError("the kernel does not finish")
            self._run_block(label, mask)
            for target, taken in self._branches(self._blocks[label][-1], mask):
                if not taken.any():
                    continue
                self._enter(label, target, taken)
                rank = ranks[label, target]
                if threads.has_polled and rank[-1] == BACK_EDGE:
                    # A program that goes round after an atomic may be waiting for a lock: others go first.
                    whole = threads.whole_programs(taken)
                    _add(polling, rank, target, whole)
                    taken, threads.has_polled = taken & ~whole, False
                _add(waiting, rank, target, taken)
            if not waiting:
                waiting, polling = polling, {}

    def _take_next(self, waiting: _Edges) -> tuple[str, Array]:
        """Remove and return the first block that can run, with its threads.

        LLVM may send the threads of one program round a loop by different edges. Those that come to a
        barrier first wait there for the rest.
        """
        for rank in sorted(waiting):
            label = waiting[rank][0]
            if label not in self._barriers:
                return waiting.pop(rank)
            arrivals = [key for key, (target, _) in waiting.items() if target == label]
            mask = np.any([waiting[key][1] for key in arrivals], axis=0)
            if (self._machine.threads.whole_programs(mask) == mask).all():
                for key in arrivals:
                    del waiting[key]
                return label, mask
        self._machine.instruction = self._barriers[label]
        raise ExecutionError("only some threads of a program reach a barrier")

    def _run_block(self, label: str, mask: Array) -> None:
        registers, machine = self._registers, self._machine
        machine.threads.activate(mask)
        machine.counts.instructions += self._costs[label] * machine.threads.active_warps
        # Threads that have left a loop keep the values of their own last iteration.
        kept = (
            {} if mask.all() else {name: registers[name] for name in self._outputs[label] & registers.keys()}
        )
        for machine.instruction, function, operands, last_uses in self._steps[label]:
            registers[machine.instruction.result] = function(*[registers[name] for name in operands])
            for name in last_uses:
                del registers[name]
        for name, old in kept.items():
            registers[name] = choose(mask, registers[name], old)
        machine.instruction = self._blocks[label][-1]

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

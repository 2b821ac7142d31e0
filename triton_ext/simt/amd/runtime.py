"""What ROCm's runtime gives a kernel: implicit arguments, and a host that answers calls to print.

The device library's side of a call is inlined in the kernel, and runs as it is. It takes a packet from a
buffer, fills a slot for each lane, raises an interrupt, and waits until the host clears a flag. Here each
wave has its own buffer with one packet, so none waits for another.
"""

import re
from collections import defaultdict

import numpy as np

from .. import printing
from ..arrays import Array
from ..errors import DeviceAssertion, UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..values import Operation
from .rules import Rules

# A wave's block, in words of 8 bytes: its implicit arguments, the buffer, the packet's header and a signal.
_ARGUMENTS, _BUFFER, _HEADER, _SIGNAL, _BLOCK = 0, 32, 40, 48, 56
_BUFFER_POINTER = _ARGUMENTS + 10
_HEADERS, _PAYLOADS, _DOORBELL, _READY_STACK = _BUFFER, _BUFFER + 1, _BUFFER + 2, _BUFFER + 4
_LANES, _SERVICE_AND_FLAG = _HEADER + 1, _HEADER + 2
_MAILBOX_POINTER, _MAILBOX = _SIGNAL + 2, _SIGNAL + 7
_SLOT_BYTES, _PRINT_SERVICE, _INTERRUPT = 64, 2, 1
# A slot's first word has these flags, and in bits 5 to 7 the count of words that follow.
_BEGINS, _ENDS = 1, 2
_ASSERTION = re.compile(r"device assertion failed: '(.*)', in .* at (.*)", re.S)


class _ImplicitArguments:
    def __init__(self, machine: Machine) -> None:
        threads, self.words = machine.threads, np.zeros(_BUFFER, np.uint64)
        self.words.view(np.uint32)[:3] = threads.grid
        self.words.view(np.uint16)[6:9] = threads.num_warps * threads.warp_size, 1, 1
        region = machine.device.space.reserve("the implicit arguments", self.words.view(np.uint8))
        self.address = np.array([region.address], np.uint64)


class _Host:
    def __init__(self, machine: Machine) -> None:
        threads, space, arguments = machine.threads, machine.device.space, machine.unit(_ImplicitArguments)
        waves = np.arange(threads.count // threads.warp_size)
        blocks, slots = np.zeros((len(waves), _BLOCK), np.uint64), np.zeros(threads.count * _SLOT_BYTES, "u1")
        self._machine, self._slots = machine, space.reserve("the packets for the host", slots)
        self._blocks = space.reserve("the buffer for calls to the host", blocks.view(np.uint8).ravel())
        self._messages: defaultdict[int, bytearray] = defaultdict(bytearray)
        starts = self._blocks.address + 8 * _BLOCK * waves
        blocks[:, :_BUFFER] = arguments.words
        blocks[:, _BUFFER_POINTER] = starts + 8 * _BUFFER
        blocks[:, _HEADERS] = starts + 8 * _HEADER
        blocks[:, _DOORBELL] = starts + 8 * _SIGNAL
        blocks[:, _MAILBOX_POINTER] = starts + 8 * _MAILBOX
        blocks[:, _PAYLOADS] = self._slots.address + waves * threads.warp_size * _SLOT_BYTES
        arguments.address = np.repeat(starts, threads.warp_size).astype(np.uint64)

    def answer(self, *_: Array) -> None:
        threads = self._machine.threads
        blocks = self._blocks.data.view(np.uint64).reshape(-1, _BLOCK)
        slots = self._slots.data.view(np.uint64).reshape(threads.count, -1)
        for wave in np.unique(threads.index[threads.active] // threads.warp_size).tolist():
            lanes, service = int(blocks[wave, _LANES]), int(blocks[wave, _SERVICE_AND_FLAG]) % 2**32
            if service != _PRINT_SERVICE:
                raise UnknownInstruction(f"a call of the host's service {service}")
            for lane in range(threads.warp_size):
                if lanes >> lane & 1:
                    thread = wave * threads.warp_size + lane
                    self._receive(thread, slots[thread])
            blocks[wave, _SERVICE_AND_FLAG], blocks[wave, _READY_STACK] = service, 0

    def _receive(self, thread: int, slot: Array) -> None:
        descriptor = int(slot[0])
        self._messages[thread] += slot[1 : 1 + (descriptor >> 5 & 7)].tobytes()
        slot[0] = descriptor & ~_BEGINS
        if descriptor & _ENDS:
            self._print(thread, self._messages.pop(thread))

    def _print(self, thread: int, message: bytearray) -> None:
        """A message has a word that names the stream, the template, and a word for each number."""

        def take(size: int) -> bytes:
            taken = bytes(message[:size])
            del message[: size + -size % 8]
            return taken

        def take_text() -> str:
            return take(len(message.partition(b"\0")[0]) + 1).rstrip(b"\0").decode(errors="replace")

        is_error, template = take(8)[0] & 1, take_text()
        # Triton traps only after a barrier, which the threads whose assertion holds never reach.
        if is_error and (failure := _ASSERTION.fullmatch(template.rstrip())):
            who = self._machine.threads.describe(thread)
            raise DeviceAssertion(f"the assertion `{failure[1]}` failed in {who}, at {failure[2]}")
        self._machine.printed.append(
            printing.formatted(template, lambda _: int.from_bytes(take(8), "little"), take_text)
        )


def _implicit_arguments(machine: Machine, _: Instruction) -> Operation:
    arguments = machine.unit(_ImplicitArguments)
    return lambda: arguments.address


def _send_message(machine: Machine, instruction: Instruction) -> Operation:
    if (message := int(instruction.operands[0].value[0])) != _INTERRUPT:
        raise UnknownInstruction(f"s_sendmsg {message}")
    return machine.unit(_Host).answer


RULES: Rules = {r"implicitarg\.ptr": _implicit_arguments, r"s\.sendmsg": _send_message}

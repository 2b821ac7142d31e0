"""Reads an LLVM module: its constants, and each function as blocks of instructions."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from . import values
from .errors import UnknownInstruction
from .values import NAMED_TYPES, Type, Value

# Flags and attributes only promise things to the optimiser; none changes a defined result.
_HINTS = frozenset(
    {"tail", "notail", "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "volatile"}
    | {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "weak", "sideeffect", "noundef"}
    | {"nonnull", "inreg", "readonly", "readnone", "writeonly", "nofree", "noalias", "signext", "zeroext", ""}
    | {"fastcc", "nocapture", "immarg", "returned", "writable", "dead_on_unwind", '"nvvm.grid_constant"'}
)
_TOKEN = re.compile(
    r"\b(?:range|captures|nofpclass|dereferenceable\w*|syncscope|byval|sret)\([^)]*\)|initializes\(\(.*?\)\)"
    r"|, ![\w.]+ !\d+|#\d+|;.*|,"
    r'|("[^"]*"|[%@]"[^"]*"|align \d+|addrspace\(\d+\)|[-+]s?nan\(\w+\)|[-+%@!\w.$]+|\S)'
)
_CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
_BINARY = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp"}
)
_ALL_TYPED = frozenset(
    {"select", "fneg", "freeze", "extractelement", "insertelement", "shufflevector", "store", "cmpxchg"}
)
_ORDERINGS = frozenset({"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"})
_HEADER = re.compile(r'^define ([^@]*)@("[^"]*"|[^(]+)\((.*)\)[^()]*\{\n', re.M)
_GLOBAL = re.compile(r"^(@\S+) = (?:[a-z_]+ )*?(?:addrspace\((\d+)\) )?(?:constant|global) (.*)", re.M)
_Item = TypeVar("_Item")


class Operand(NamedTuple):
    type: Type
    value: Value  # the name of a register, or a constant


@dataclass
class Instruction:
    text: str
    result: str | None
    opcode: str
    type: Type = values.VOID  # the type that the instruction names for its result, if any
    detail: Any = None  # predicate, callee, atomic operation, member index or assembly
    operands: list[Operand] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    alignment: int = 1
    is_used: bool = False  # another instruction reads its result

    @property
    def is_volatile(self) -> bool:
        return bool(re.match(r"(\S+ = load (volatile|atomic)|store atomic) ", self.text))


class Function(NamedTuple):
    parameters: list[Operand]
    blocks: dict[str, list[Instruction]]  # the entry block comes first


class Module:
    """Functions are read when they are asked for. `constants` lies at `values.CONSTANTS_ADDRESS`."""

    def __init__(self, llir: str) -> None:
        self._llir, self.constants, self.addresses = llir, bytearray(), {"@global_smem": 0}
        self.types = dict(re.findall(r"^(%\S+) = type (.*)", llir, re.M))
        self.flags = {name: int(value) for name, value in re.findall(r'!"([\w-]+)", i32 (\d+)}', llir)}
        self._headers = {header[2]: header for header in _HEADER.finditer(llir)}
        for name, space, definition in _GLOBAL.findall(llir):
            if space != str(values.SHARED_SPACE):
                self.constants += bytes(-len(self.constants) % 16)
                self.addresses[name] = values.CONSTANTS_ADDRESS + len(self.constants)
                self.constants += _reading(definition, self._initial_bytes)

    def _initial_bytes(self, definition: str) -> bytes:
        if text := re.match(r'\[\d+ x i8\] c"(.*?)"', definition):
            return _unescape(text[1]).encode("latin-1")
        type, value = _Tokens(definition, self).typed()
        return values.to_bytes(value, type, 1).tobytes()

    def defines(self, name: str) -> bool:
        return name in self._headers

    def kernel_name(self) -> str:
        for name, header in self._headers.items():
            if "_kernel void" in header[1]:
                return name
        raise UnknownInstruction("a module that defines no kernel")

    def function(self, name: str) -> Function:
        header = self._headers[name]
        parameters = _Tokens(header[3] + ")", self)
        function = Function(parameters.until(")", parameters.typed), {})
        body = self._llir[header.end() : self._llir.index("\n}", header.end())]
        # A switch is the one instruction that spans lines.
        body = re.sub(r"\[\n.*?\n  \]", lambda match: match[0].replace("\n", " "), body, flags=re.S)
        label = f"%{sum(parameter.value[1:].isdigit() for parameter in function.parameters)}"
        read = partial(_read_instruction, self)
        for line in filter(None, body.splitlines()):
            if not line.startswith(" "):
                label = "%" + line.split(":")[0]
            elif not line.lstrip().startswith("#dbg_"):
                function.blocks.setdefault(label, []).append(_reading(line.strip(), read))
        instructions = [instruction for block in function.blocks.values() for instruction in block]
        used = {name for each in instructions for _, name in each.operands if isinstance(name, str)}
        for instruction in instructions:
            instruction.is_used = instruction.result in used
        return function


def _reading(text: str, read: Callable[[str], _Item]) -> _Item:
    try:
        return read(text)
    except (ValueError, IndexError, KeyError) as error:
        raise UnknownInstruction(f"cannot read `{text[:300]}`: {error}") from error


def _unescape(text: str) -> str:
    return re.sub(r"\\(\\|\w\w)", lambda match: "\\" if match[1] == "\\" else chr(int(match[1], 16)), text)


class _Tokens:
    def __init__(self, text: str, module: Module) -> None:
        self._module = module
        self._pending: list[str] = [token for token in reversed(_TOKEN.findall(text)) if token not in _HINTS]
        self.take = self._pending.pop

    def peek(self) -> str:
        return self._pending[-1] if self._pending else ""

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def until(self, closing: str, read: Callable[[], _Item]) -> list[_Item]:
        items = []
        while not self.accept(closing):
            items.append(read())
        return items

    def type(self) -> Type:
        token = self.take()
        if token in NAMED_TYPES:
            return NAMED_TYPES[token]
        if token == "ptr":
            return values.pointer(int(self.take()[10:-1]) if self.peek().startswith("addrspace(") else 0)
        if token in ("<", "["):
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            return values.vector(count, element)
        if token == "{":
            return values.struct(tuple(self.until("}", self.type)))
        if token[0] == "%":
            return _Tokens(self._module.types[token], self._module).type()
        return values.integer(int(token.removeprefix("i")))

    def typed(self) -> Operand:
        type = self.type()
        if self.peek().startswith("align "):
            self.take()
        return Operand(type, self.value(type))

    def value(self, type: Type) -> str | Value:
        token = self.take()
        if token[0] == "%":
            return token
        if token in ("poison", "undef"):
            return values.poison(type)
        if token in ("zeroinitializer", "null", "false", "true"):
            return values.constant(type, int(token == "true"))
        if token[0] == "@":
            return values.constant(type, self._module.addresses[token])
        if closing := {"<": ">", "{": "}", "[": "]"}.get(token):
            return [member.value for member in self.until(closing, self.typed)]
        if self.accept("("):
            return self._expression(token, type)
        return values.constant(type, int(token)) if type.kind == "int" else _float_literal(token, type)

    def _expression(self, opcode: str, type: Type) -> Value:
        if opcode == "splat":
            return [self.until(")", self.typed)[0].value] * len(type.members)
        if opcode == "getelementptr":
            element, (base, *indices) = self.type(), self.until(")", self.typed)
            return values.element_address(element, base, indices)(base.value, *(i.value for i in indices))
        if opcode in ("ptrtoint", "inttoptr", "bitcast", "addrspacecast"):
            source, _, _, _ = self.typed(), self.take(), self.type(), self.take()
            if opcode == "bitcast":
                return values.bitcast(source.value, source.type, type)
            if opcode == "addrspacecast":
                return values.cast_space(source.value, source.type, type)
            return values.wrap(source.value, type)
        raise ValueError(f"constant expression {opcode}")


def _float_literal(token: str, type: Type) -> Value:
    if token.startswith(("0xH", "0xR", "f0x")):
        return values.from_bits(values.constant(values.integer(type.bits), int(token[3:], 16)), type)
    if token.startswith("0x"):
        return values.constant(type, struct.unpack("<d", struct.pack("<Q", int(token, 16)))[0])
    if special := re.fullmatch(r"([-+]?)(q|s)?nan(?:\((\w+)\))?", token):
        bits = values.to_bits(values.constant(type, float(special[1] + "inf")))
        quiet = 1 << {16: 6 if type.kind == "bfloat" else 9, 32: 22, 64: 51}[type.bits]
        return values.from_bits(bits | quiet * (special[2] != "s") | int(special[3] or "0", 0), type)
    return values.constant(type, float(token))


def _read_call(tokens: _Tokens, instruction: Instruction) -> None:
    if tokens.peek().startswith("align "):
        tokens.take()
    instruction.type = tokens.type()
    if tokens.accept("asm"):
        template, constraints = tokens.take()[1:-1], tokens.take()[1:-1]
        instruction.opcode, instruction.detail = "asm", (_unescape(template), constraints)
    else:
        instruction.detail = tokens.take()[1:]
    tokens.take()
    instruction.operands = tokens.until(")", tokens.typed)


def _read_control(tokens: _Tokens, instruction: Instruction) -> None:
    if instruction.opcode == "phi":
        type = tokens.type()
        while tokens.accept("["):
            instruction.operands.append(Operand(type, tokens.value(type)))
            instruction.labels.append(tokens.take())
            tokens.take()
        return
    while tokens.peek():
        if tokens.accept("label"):
            instruction.labels.append(tokens.take())
        elif not (tokens.accept("[") or tokens.accept("]")):
            instruction.operands.append(tokens.typed())


def _read_instruction(module: Module, text: str) -> Instruction:
    tokens = _Tokens(text, module)
    result = None
    if tokens.peek().startswith("%"):
        result, _ = tokens.take(), tokens.take()
    instruction = Instruction(text, result, tokens.take())
    opcode, operands = instruction.opcode, instruction.operands
    tokens.accept("atomic")
    if opcode in ("icmp", "fcmp", "atomicrmw"):
        instruction.detail = tokens.take()
    if opcode in _BINARY:
        operands.append(tokens.typed())
        operands.append(Operand(operands[0].type, tokens.value(operands[0].type)))
    elif opcode in _CASTS:
        operands.append(tokens.typed())
        _, instruction.type = tokens.take(), tokens.type()
    elif opcode == "call":
        _read_call(tokens, instruction)
    elif opcode in ("extractvalue", "insertvalue"):
        operands.extend(tokens.typed() for _ in range(1 + (opcode == "insertvalue")))
        instruction.detail = []
        while tokens.peek():
            instruction.detail.append(int(tokens.take()))
    elif opcode in ("phi", "br", "switch"):
        _read_control(tokens, instruction)
    elif opcode in _ALL_TYPED or opcode in ("load", "getelementptr", "atomicrmw", "alloca"):
        if opcode in ("load", "getelementptr", "alloca"):
            instruction.type = tokens.type()
        while token := tokens.peek():
            if token.startswith("align "):
                instruction.alignment = int(tokens.take()[6:])
            elif token in _ORDERINGS or token == "addrspace(5)":
                tokens.take()
            else:
                operands.append(tokens.typed())
    elif opcode == "ret" and tokens.peek() != "void":
        operands.append(tokens.typed())
    elif opcode not in ("ret", "fence", "unreachable"):
        raise ValueError(f"opcode {opcode}")
    return instruction

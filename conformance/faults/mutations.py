"""Random edits of finished TTGIR: faults, and one edit that only rounds otherwise.

Each function yields every edit that it could make, as the new text. The ops keep their types.
"""

import random
import re
from collections.abc import Callable, Iterator

Mutation = Callable[[str, random.Random], Iterator[str]]
_FLOAT = r"(?:f32|f16|bf16|f64)"
_TYPE = rf"(?P<type>tensor<(?P<shape>(?:\d+x)+)(?P<element>{_FLOAT}), [^\n]*>|{_FLOAT})"
_ARITHMETIC = rf"^ *(?P<result>%\w+) = (?P<rest>(?:arith\.(?:add|sub|mul|div)f|math\.\w+) [^\n]* : {_TYPE})$"
_OTHER_OP = {"addf": "subf", "subf": "addf", "mulf": "addf", "divf": "mulf", "maxnumf": "minnumf"}
_OTHER_OP |= {"addi": "subi", "muli": "addi", "andi": "ori", "ori": "andi", "remsi": "divsi"}
_OTHER_PREDICATE = {"slt": "sle", "sge": "sgt", "eq": "ne", "ogt": "olt", "olt": "ogt", "ole": "olt"}


def _each(pattern: str, text: str, replacement: Callable[[re.Match[str]], str]) -> Iterator[str]:
    for found in re.finditer(pattern, text, re.M):
        yield text[: found.start()] + replacement(found) + text[found.end() :]


def _factor(source: random.Random) -> float:
    """It is off by a millionth to a half, each decade as often."""
    return float(1 + source.choice((-0.5, 0.5)) * 2 * 10 ** source.uniform(-6, -0.3))


def float_constant(text: str, source: random.Random) -> Iterator[str]:
    pattern = r"(arith\.constant (?:dense<)?)(-?\d\.\d+[eE][-+]?\d+)"
    return _each(pattern, text, lambda m: f"{m[1]}{float(m[2]) * _factor(source) or _factor(source) - 1:.9e}")


def integer_constant(text: str, _source: random.Random) -> Iterator[str]:
    pattern = r"(arith\.constant (?:dense<)?)(\d+)(?=>? : (?:tensor<[\dx]+)?i(?:32|64))"
    return _each(pattern, text, lambda m: f"{m[1]}{int(m[2]) + 1}")


def other_op(text: str, _source: random.Random) -> Iterator[str]:
    return _each(rf"arith\.({'|'.join(_OTHER_OP)}) ", text, lambda m: f"arith.{_OTHER_OP[m[1]]} ")


def other_predicate(text: str, _source: random.Random) -> Iterator[str]:
    pattern = rf"(arith\.cmp[if]) ({'|'.join(_OTHER_PREDICATE)}),"
    return _each(pattern, text, lambda m: f"{m[1]} {_OTHER_PREDICATE[m[2]]},")


def repeated_operand(text: str, _source: random.Random) -> Iterator[str]:
    pattern = r"(arith\.(?:addf|subf|mulf|maxnumf|addi)) (%[\w#]+), %[\w#]+"
    return _each(pattern, text, lambda m: f"{m[1]} {m[2]}, {m[2]}")


def lost_mask(text: str, _source: random.Random) -> Iterator[str]:
    pattern = r"(tt\.store %[\w#]+, %[\w#]+|tt\.load %[\w#]+)(?:, %[\w#]+)+"
    return _each(pattern, text, lambda m: m[1])


def bias(text: str, source: random.Random) -> Iterator[str]:
    def scaled(m: re.Match[str]) -> str:
        factor = f"dense<{_factor(source):.9e}>" if m["shape"] else f"{_factor(source):.9e}"
        return (
            f"%right = {m['rest']}\n%factor = arith.constant {factor} : {m['type']}\n"
            f"{m['result']} = arith.mulf %right, %factor : {m['type']}"
        )

    return _each(_ARITHMETIC, text, scaled)


def lost_precision(text: str, source: random.Random) -> Iterator[str]:
    def narrowed(m: re.Match[str]) -> str:
        wide, narrow = m["type"], m["type"].replace("f32", source.choice(("f16", "bf16")), 1)
        return (
            f"%right = {m['rest']}\n%narrow = arith.truncf %right : {wide} to {narrow}\n"
            f"{m['result']} = arith.extf %narrow : {narrow} to {wide}"
        )

    return _each(_ARITHMETIC.replace(_FLOAT, "f32"), text, narrowed)


def lost_elements(text: str, source: random.Random) -> Iterator[str]:
    """About one element in 64 becomes zero, picked by some bits of its mantissa."""

    def thinned(m: re.Match[str]) -> str:
        real, bits, flags = (m["type"].replace("f32", element, 1) for element in ("f32", "i32", "i1"))
        return (
            f"%right = {m['rest']}\n%bits = tt.bitcast %right : {real} -> {bits}\n"
            f"%field = arith.constant dense<{63 << 16}> : {bits}\n"
            f"%lost = arith.constant dense<{source.randrange(64) << 16}> : {bits}\n"
            f"%nothing = arith.constant dense<0.0> : {real}\n"
            f"%picked = arith.andi %bits, %field : {bits}\n"
            f"%is_lost = arith.cmpi eq, %picked, %lost : {bits}\n"
            f"{m['result']} = arith.select %is_lost, %nothing, %right : {flags}, {real}"
        )

    return _each(_ARITHMETIC.replace(f"|{_FLOAT})", ")").replace(_FLOAT, "f32"), text, thinned)


def misplaced_elements(text: str, source: random.Random) -> Iterator[str]:
    """One bit of an index is flipped, as a wrong layout would do."""

    def flipped(m: re.Match[str]) -> str:
        return (
            f"%right = {m[2]}{m[3]}\n%bit = arith.constant dense<{1 << source.randrange(4)}> : {m[3]}\n"
            f"{m[1]} = arith.xori %right, %bit : {m[3]}"
        )

    return _each(r"(%\w+) = (arith\.addi [^\n]* : )(tensor<[\dx]+i32, [^\n]*>)$", text, flipped)


FAULTS: tuple[Mutation, ...] = (
    float_constant,
    integer_constant,
    other_op,
    other_predicate,
    repeated_operand,
    lost_mask,
    bias,
    lost_precision,
    lost_elements,
    misplaced_elements,
)


def fused(text: str, source: random.Random) -> str:
    """Fuse most products with the sums that take them, as a backend may. The executor itself fuses none."""

    def fuse(m: re.Match[str]) -> str:
        products = re.finditer(r"(%\w+) = arith\.mulf (%[\w#]+, %[\w#]+) : ", text[: m.start()])
        # Sibling regions reuse names, so only a name's latest definition counts.
        latest = {each[1]: each for each in products if f"{each[1]} = " not in text[each.end() : m.start()]}
        for product, term in ((m[1], m[2]), (m[2], m[1])):
            if product in latest and source.random() < 0.8:
                return f"math.fma {latest[product][2]}, {term}"
        return m[0]

    return re.sub(r"arith\.addf (%[\w#]+), (%[\w#]+)", fuse, text)

"""What the PTX instructions that only compute have in common."""

from typing import NamedTuple

from .. import values
from ..arrays import Array
from ..values import Operation, Type, Value

PREDICATE = values.integer(1)


class Form(NamedTuple):
    """An instruction with its modifiers applied. `compute` gives a scalar, or a list for `p|q` or a carry."""

    compute: Operation
    operands: list[Type]


def allows(allowed: str, flags: frozenset[str]) -> bool:
    """`allowed` has a word for each choice, such as `rn|rz`, of which `flags` may hold one."""
    choices = [flags.intersection(word.split("|")) for word in allowed.split()]
    return all(len(chosen) < 2 for chosen in choices) and sum(map(len, choices)) == len(flags)


def choice(flags: frozenset[str], among: str, default: str = "") -> str:
    return next(iter(flags.intersection(among.split("|"))), default)


def unpacked(word: Array, element: Type) -> list[Array]:
    pair: list[Array] = values.bitcast(word, values.integer(2 * element.bits), values.vector(2, element))
    return pair


def packed(pair: list[Array], element: Type) -> Value:
    return values.bitcast(pair, values.vector(2, element), values.integer(2 * element.bits))


def on_pairs(form: Form) -> Form:
    """Return the form for a type such as f16x2, given that for one half."""
    element = form.operands[0]

    def compute(*words: Array) -> Value:
        return packed(list(map(form.compute, *(unpacked(word, element) for word in words))), element)

    return Form(compute, [values.integer(2 * element.bits)] * len(form.operands))

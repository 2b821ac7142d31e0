"""PTX's comparisons and selections."""

import operator

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..values import Operation, Value
from .floats import flush
from .forms import PREDICATE, Form, allows, choice, packed, unpacked
from .statements import FLOATS, register_type, scalar_type

_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_UNSIGNED = {"eq": "eq", "ne": "ne", "lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
# LLVM's name for each comparison, by the first letter of the type.
_PREDICATES = {
    "b": {"eq": "eq", "ne": "ne"},
    "u": {name: "u" + name for name in _RELATIONS} | _UNSIGNED,
    "s": {name: "s" + name for name in _RELATIONS} | {"eq": "eq", "ne": "ne"},
    "f": {name: "o" + name for name in _RELATIONS}
    | {name + "u": "u" + name for name in _RELATIONS}
    | {"num": "ord", "nan": "uno"},
}
# As the bits of `llvm.is.fpclass`. Zero counts as normal.
_CLASSES = {
    "finite": 0x1F8,
    "infinite": 0x204,
    "number": 0x3FC,
    "notanumber": 3,
    "normal": 0x168,
    "subnormal": 0x90,
}


def _comparison(flags: frozenset[str], type_name: str) -> Operation | None:
    type, names = scalar_type(type_name), _PREDICATES["f" if type_name in FLOATS else type_name[0]]
    name = choice(flags, "|".join(names))
    if not name or not allows(f"{name} and|or|xor" + " ftz" * (type_name in FLOATS), flags):
        return None
    if type.kind == "int":
        return arithmetic.integer_comparison(names[name], type)
    compare = arithmetic.float_comparison(names[name], type)
    return (lambda a, b: compare(flush(a, type), flush(b, type))) if "ftz" in flags else compare


def _set_predicates(flags: frozenset[str], type_name: str) -> Form | None:
    """The second result is for the high halves of a pair, and otherwise for the opposite comparison."""
    half, joiner = type_name.removesuffix("x2"), choice(flags, "and|or|xor")
    if (compare := _comparison(flags, half)) is None:
        return None

    def compute(a: Array, b: Array, *other: Array) -> list[Array]:
        if half == type_name:
            results = [holds := compare(a, b), ~holds]
        else:
            results = list(map(compare, unpacked(a, scalar_type(half)), unpacked(b, scalar_type(half))))
        return [getattr(operator, f"__{joiner}__")(x, *other) for x in results] if joiner else results

    return Form(compute, [register_type(type_name)] * 2 + [PREDICATE] * bool(joiner))


def _set_number(flags: frozenset[str], target: str, source: str) -> Form | None:
    """True is 1.0 as a float, and all ones as an integer."""
    if (predicates := _set_predicates(flags, source)) is None:
        return None
    is_pair, half = source.endswith("x2"), target.removesuffix("x2")
    type = values.integer(16) if is_pair and half not in FLOATS else scalar_type(half)
    true, false = values.constant(type, 1 if half in FLOATS else -1), values.constant(type, 0)

    def compute(*operands: Array) -> Value:
        results = [values.choose(holds, true, false) for holds in predicates.compute(*operands)]
        return packed(results, type) if is_pair else results[0]

    return Form(compute, predicates.operands)


def form(opcode: str, flags: frozenset[str], types: list[str]) -> Form | None:
    match opcode, types:
        case "setp", [source]:
            return _set_predicates(flags, source)
        case "set", [target, source]:
            return _set_number(flags, target, source)
        case "selp", [target] if not flags:
            return Form(lambda a, b, first: np.where(first, a, b), [scalar_type(target)] * 2 + [PREDICATE])
        case "slct", [target, source] if flags <= {"ftz"} and (test := _comparison(flags | {"ge"}, source)):
            operands = [scalar_type(target)] * 2 + [scalar_type(source)]
            return Form(lambda a, b, c: np.where(test(c, np.zeros_like(c)), a, b), operands)
        case "testp", ["f32" | "f64" as source] if flags and allows("|".join(_CLASSES), flags):
            classes = np.array([_CLASSES[min(flags)]])
            return Form(lambda a: arithmetic.float_class(a, classes), [scalar_type(source)])
    return None

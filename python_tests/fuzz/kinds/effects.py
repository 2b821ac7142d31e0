"""Volatile loads and impure assembly, which must run once and in no more threads than under stock."""

from fuzz import assembly
from fuzz.kinds.tiles import lay_out, load_tiles, matrix_shape, numbers, without
from fuzz.kinds.uses import consume, output, spread

_VOLATILE_MARK = "isVolatile = true"


def _shape(draft):
    return (
        matrix_shape(draft)
        if draft.chance(0.2)
        else (draft.random.choice((8, 16, 32, 64)) * draft.num_warps,)
    )


def _expect_once(draft, mark):
    # Stock makes copies, and a pipeliner may rightly peel a trip off a loop.
    if "fixed faults" not in draft.avoid and not draft.loops:
        draft.terms.effects.add(mark)


def _use(draft, value):
    """Use a value in ways that favour copies of it: in all warps, or in two layouts."""
    use = draft.random.choice(("reduce", "both ways", "any"))
    if use == "reduce":
        call = draft.random.choice(("argmax", "max", "min"))
        axis = len(value.shape) - 1
        output(draft, draft.define(f"tl.{call}({value}, {axis})", without(value.shape, axis), "int32"))
    elif use == "both ways" and len(value.shape) == 1:
        for axis in range(2):
            output(draft, spread(draft, value, axis))
    else:
        for _ in range(draft.random.randint(1, 2)):
            consume(draft, value)


def volatile_load(draft):
    shape = _shape(draft)
    access, _ = lay_out(draft, numbers(draft, shape, 100))
    draft.terms.volatile.add(access.array)
    _expect_once(draft, _VOLATILE_MARK)
    _use(draft, draft.define(access.call("load", volatile=True), shape, "int32"))


def impure_assembly(draft):
    shape = _shape(draft)
    if len(shape) == 1 and draft.chance(0.6):
        source = draft.define(f"tl.arange(0, {shape[0]}) + program", shape, "int32")
    else:
        source = load_tiles(draft, numbers(draft, shape, 100))
    _expect_once(draft, assembly.COUNTED.amd if "PTX" in draft.avoid else assembly.COUNTED.ptx)
    _use(draft, assembly.call(draft, assembly.COUNTED, [source], is_pure=False))

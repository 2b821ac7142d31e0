"""Affine forms are exact. Random offsets are merged by them, and the checker runs both kernels."""

import random

import pytest

from triton_ext import host
from triton_ext.core.library import Context, Module

TILE, POINTERS = "tensor<256xi32>", "tensor<256x!tt.ptr<i16>>"
NUMBERS = (0, 1, 2, 3, 4, 6, 7, 8, 16, 31, 64, 240, 1024, -1, -2, -16, -128, 2**31 - 64, 2**31 - 1, -(2**31))
OPS = ("addi", "addi", "subi", "muli", "andi", "ori", "xori", "shli", "shrsi", "shrui")
DIVISIONS = ("divsi", "divui", "remsi", "remui")


def random_steps(draw):
    """Each step takes the last value, and a number, an argument or an earlier value."""
    steps = []
    for count in range(draw.randint(1, 4)):
        name = draw.choice(OPS + DIVISIONS)
        if name.startswith("sh"):
            right = draw.choice((1, 2, 3, 5, 24))
        elif name in DIVISIONS:
            right = draw.choice((2, 4, 6, 16, 48, 64, "%size"))
        else:
            right = draw.choice((*NUMBERS, "%size", "%size", f"%v{{0}}_{draw.randint(0, count)}"))
        steps.append((name, right))
    return steps


def lines_of_field(field, steps, comparison):
    def constant(name, number):
        return f'{name} = "arith.constant"() <{{value = dense<{number}> : {TILE}}}> : () -> {TILE}'

    def binary(result, name, left, right):
        return f'{result} = "arith.{name}"({left}, {right}) : ({TILE}, {TILE}) -> {TILE}'

    yield constant(f"%field{field}", field)
    yield binary(f"%twice{field}", "addi", "%i", "%i")
    yield binary(f"%v{field}_0", "addi", f"%twice{field}", f"%field{field}")
    for count, (name, right) in enumerate(steps):
        operand = right.format(field) if isinstance(right, str) else f"%c{field}_{count}"
        if isinstance(right, int):
            yield constant(operand, right)
        yield binary(f"%v{field}_{count + 1}", name, f"%v{field}_{count}", operand)
    last, mask = f"%v{field}_{len(steps)}", "tensor<256xi1>"
    yield f'%p{field} = "tt.addptr"(%from, {last}) : ({POINTERS}, {TILE}) -> {POINTERS}'
    predicate = f"<{{predicate = {comparison}}}>"
    yield f'%m{field} = "arith.cmpi"({last}, %size) {predicate} : ({TILE}, {TILE}) -> {mask}'
    yield f'%x{field} = "tt.load"(%p{field}, %m{field}) : ({POINTERS}, {mask}) -> tensor<256xi16>'


def kernel_of(seed):
    draw = random.Random(seed)
    steps, comparison, data = random_steps(draw), draw.randrange(2, 10), "tensor<256xi16>"
    aligned, pointer = "{tt.divisibility = 16 : i32}", "!tt.ptr<i16>"
    lines = [
        f'"tt.func"() <{{arg_attrs = [{aligned}, {aligned}, {aligned}], sym_name = "kernel",',
        f'function_type = ({pointer}, {pointer}, i32) -> (), sym_visibility = "public"}}> ({{',
        f"^bb0(%source: {pointer}, %out: {pointer}, %n: i32):",
        f'%i = "tt.make_range"() <{{end = 256 : i32, start = 0 : i32}}> : () -> {TILE}',
        f'%size = "tt.splat"(%n) : (i32) -> {TILE}',
        f'%from = "tt.splat"(%source) : ({pointer}) -> {POINTERS}',
        f'%base = "tt.splat"(%out) : ({pointer}) -> {POINTERS}',
        f'%to = "tt.addptr"(%base, %i) : ({POINTERS}, {TILE}) -> {POINTERS}',
        *(line for field in (0, 1) for line in lines_of_field(field, steps, comparison)),
        f'%gap = "arith.subi"(%x0, %x1) : ({data}, {data}) -> {data}',
        f'"tt.store"(%to, %gap) : ({POINTERS}, {data}) -> ()',
        '"tt.return"() : () -> ()}) : () -> ()',
    ]
    return "\n".join(['"builtin.module"() ({', *lines, "}) : () -> ()"])


@pytest.mark.once
def test_loads_are_merged_only_where_their_addresses_and_masks_agree():
    context, merged = Context(host.RELEASE), 0
    for seed in range(1500):
        _, report = Module(context, kernel_of(seed), is_ttir=True).run("mark-ops{threads=128},merge-strided")
        merged += report["merge-strided"]
    assert 50 < merged < 750

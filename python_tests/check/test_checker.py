"""The checker, by mutation: each change of meaning is caught, and named with its source line."""

import re

import pytest

from support.hand_written import FOUR, ONE, blocked, kernel, pointers
from support.lit_files import generic, line_of
from triton_ext import host
from triton_ext.core import library


def mutate(text, pattern, replacement):
    mutant, count = re.subn(pattern, replacement, text, count=1)
    assert count == 1
    return mutant


def copy(read, write, to="p", start=0, between=""):
    """Load in one layout; store, without a convert's help, a constant in another."""
    return kernel(f"""
        {pointers("from", "p", read)} {pointers("to", to, write, start=start)}
        %x = tt.load %from : tensor<1024x!tt.ptr<f32>, {read}>
        %zero = arith.constant dense<0.0> : tensor<1024xf32, {write}> {between}
        tt.store %to, %zero : tensor<1024x!tt.ptr<f32>, {write}>
        %y = ttg.convert_layout %x : tensor<1024xf32, {read}> -> tensor<1024xf32, {ONE}>
        tt.print "" {{hex = false, isSigned = array<i32: 0>}} : %y : tensor<1024xf32, {ONE}>
    """)


@pytest.mark.parametrize("name", ["welford", "argmax-after-extf", "control-flow", "rearranging", "memory"])
def test_a_module_equals_itself_and_its_assignment(name):
    before = generic(name)
    assert library.check(before, before) is None
    assert library.check(before, library.run(before, "assign-layouts", host.RELEASE).module) is None


@pytest.mark.parametrize("bits", ["511", "1022", "2047"])
def test_a_gathers_indices_may_be_cut_only_to_its_sources_length(bits):
    before = generic("rearranging")
    after = library.run(before, "assign-layouts", host.RELEASE).module
    assert "'arith.andi'" in library.check(before, mutate(after, "dense<1023>", f"dense<{bits}>"))


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "where", "complaint"),
    [
        ("welford", '"math.rsqrt"', '"math.sqrt"', "math.rsqrt", "stands where 'math.rsqrt' was"),
        (
            "welford",
            r'(subf"\()(%\w+), (%\w+)',
            r"\1\3, \2",
            "%gap =",
            "uses argument 0 where it used argument 3",
        ),
        ("welford", r'(divf"\()(%\w+), (%\w+)(.*128x1)', r"\1\3, \2\4", "%size =", "stands where"),
        ("welford", r"dense<3>", "dense<4>", "%three =", "has different attributes"),
        ("welford", r'.*"tt.store".*\n', "", "tt.store %mu_at", "was dropped"),
        ("welford", r'.*"tt.store".*\n', r"\g<0>\g<0>", "tt.store %mu_at", "was added"),
        ("welford", r'(expand_dims"\(%\w+)#0', r"\1#2", "%mu = tt.expand", "uses 'tt.reduce' of another"),
        ("memory", r"isVolatile = true", "isVolatile = false", "isVolatile", "'tt.load' was dropped"),
        ("control-flow", r'(cond_br"\(%\w+, )(%\w+), (%\w+)', r"\1\3, \2", "cf.cond_br", "uses"),
        ("control-flow", r'(for"\()(%\w+), (%\w+)', r"\1\3, \2", "%sum = scf.for", "uses argument 1 where"),
    ],
)
def test_a_changed_program_is_caught(name, pattern, replacement, where, complaint):
    before = generic(name)
    difference = library.check(before, mutate(before, pattern, replacement))
    assert difference.startswith(line_of(name, where) + ":") and complaint in difference


def test_one_result_of_a_reduce_retyped_alone():
    before = generic("argmax-after-extf")
    after = mutate(before, r"-> \(tensor<128xf32, #ttg.slice<.*?>>,", f"-> (tensor<128xf32, {ONE}>,")
    difference = library.check(before, after)
    assert difference.startswith(line_of("argmax-after-extf", '"tt.reduce"'))
    assert "layouts do not fit together" in difference


def test_sibling_reshapes_permuted_differently():
    rows, columns = blocked([1, 1], [1, 32], [4, 1], [1, 0]), blocked([1, 1], [32, 1], [1, 4], [0, 1])
    flat = f"tensor<1024xf32, {ONE}>"

    def pair(keys, payloads):
        body = "\n%a = tt.load %p : !tt.ptr<f32> %b = tt.load %q : !tt.ptr<f32>\n"
        for name, layout in (("a", keys), ("b", payloads)):
            tile = f"tensor<32x32xf32, {layout}>"
            body += f"%{name}2 = tt.splat %{name} : f32 -> {tile} "
            body += f"%{name}1 = tt.reshape %{name}2 allow_reorder : {tile} -> {flat}\n"
        return kernel(f"""{body} %r:2 = "tt.reduce"(%a1, %b1) <{{axis = 0 : i32}}> ({{
            ^bb0(%k: f32, %v: f32, %l: f32, %w: f32): tt.reduce.return %k, %v : f32, f32
            }}) : ({flat}, {flat}) -> (f32, f32) tt.store %p, %r#1 : !tt.ptr<f32> """)

    assert library.check(pair(rows, rows), pair(columns, columns)) is None
    assert re.search(
        ":5:.*differently from its sibling", library.check(pair(rows, rows), pair(rows, columns))
    )


def test_a_convert_put_before_an_efficient_reshape():
    pairs = (
        "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [32, 1], "
        "warpsPerCTA = [4, 1], order = [1, 0]}>"
    )
    flat, folded = f"tensor<1024xf32, {ONE}>", f"tensor<512x2xf32, {pairs}>"

    def reshape(read):
        convert = f"%y = ttg.convert_layout %x : tensor<1024xf32, {read}> -> {flat}" * (read != ONE)
        return kernel(f"""
            {pointers("from", "p", read)} %x = tt.load %from : tensor<1024x!tt.ptr<f32>, {read}> {convert}
            %z = tt.reshape {"%y" if convert else "%x"} allow_reorder efficient_layout : {flat} -> {folded}
            tt.print "" {{hex = false, isSigned = array<i32: 0>}} : %z : {folded}
        """)

    assert "gained a convert" in library.check(reshape(ONE), reshape(FOUR))


@pytest.mark.parametrize("to", ["p", "q"])
def test_a_read_moved_to_other_threads_than_its_write(to):
    before = copy(ONE, ONE, to)
    # Two arguments may also be one array shifted, where other elements meet.
    assert (library.check(before, copy(FOUR, FOUR, to)) is None) == (to == "p")
    assert re.search(
        ":4:.*'tt.load' moved to other threads than 'tt.store'", library.check(before, copy(FOUR, ONE, to))
    )
    assert library.check(before, copy(FOUR, ONE, to, between="gpu.barrier")) is None


def test_a_read_spread_over_more_warps():
    everywhere = blocked([32], [32], [4], [0])
    assert "moved to other threads" in library.check(copy(ONE, ONE), copy(everywhere, everywhere))


def test_two_arguments_may_alias_at_any_offsets():
    before, after = copy(ONE, ONE, "q", start=1024), copy(FOUR, ONE, "q", start=1024)
    assert "moved to other threads" in library.check(before, after)


def test_a_barrier_may_be_added_but_neither_dropped_nor_crossed():
    fenced = copy(ONE, ONE, between="gpu.barrier")
    assert "'gpu.barrier' was dropped" in library.check(fenced, copy(ONE, ONE))
    crossed = mutate(fenced, r'(.*"tt.load".*\n)(.*\n.*"gpu.barrier".*\n)', r"\2\1")
    assert "moved past a write or a barrier" in library.check(fenced, crossed)


def test_a_barrier_that_a_convert_gave_may_not_go():
    def shift(read):
        return kernel(f"""
            {pointers("from", "p", read)} {pointers("to", "p", ONE, start=1)}
            %x = tt.load %from : tensor<1024x!tt.ptr<f32>, {read}>
            %y = ttg.convert_layout %x : tensor<1024xf32, {read}> -> tensor<1024xf32, {ONE}>
            tt.store %to, %y : tensor<1024x!tt.ptr<f32>, {ONE}>
        """)

    assert "lost the barrier" in library.check(shift(FOUR), shift(ONE))

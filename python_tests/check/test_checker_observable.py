"""What a kernel can observe of a layout, by mutation: each way is caught, and its harmless kin is not."""

import re

import pytest

from support.hand_written import FOUR, ONE, blocked, kernel, pointers
from support.stage_passes import finalize, mark
from triton_ext import TritonExtError, host
from triton_ext.core import library

TWO = blocked([2], [32], [4], [0])
SUM = "%z = arith.addf %a, %b : f32"
MEAN = "%h = arith.constant 0.5 : f32 %s = arith.addf %a, %b : f32 %z = arith.mulf %s, %h : f32"
FIRST = "%c = arith.cmpf one, %a, %b : f32 %z = arith.select %c, %a, %b : f32"


def tensor(element, layout):
    return f"tensor<1024x{element}, {layout}>"


def load(name, layout, attributes=""):
    pointer = tensor("!tt.ptr<f32>", layout)
    return f"{pointers(name + '_at', 'p', layout)} %{name} = tt.load %{name}_at {attributes} : {pointer}\n"


def convert(name, source, old, new, element="f32"):
    return f"%{name} = ttg.convert_layout %{source} : {tensor(element, old)} -> {tensor(element, new)}\n"


def reduce(name, source, layout, combiner=SUM):
    return (
        f'%{name} = "tt.reduce"(%{source}) <{{axis = 0 : i32}}> ({{ ^bb0(%a: f32, %b: f32): {combiner} '
        f"tt.reduce.return %z : f32 }}) : ({tensor('f32', layout)}) -> f32\n"
    )


def show(name, type_):
    return f'tt.print "" {{hex = false, isSigned = array<i32: 0>}} : %{name} : {type_}\n'


def difference(build, before=FOUR, after=ONE):
    return library.check(kernel(build(before)), kernel(build(after))) or ""


@pytest.mark.parametrize(("combiner", "is_caught"), [(MEAN, True), (SUM, False)])
def test_another_tree(combiner, is_caught):
    def build(layout):
        return (
            load("x", FOUR)
            + convert("y", "x", FOUR, layout)
            + reduce("r", "y", layout, combiner)
            + show("r", "f32")
        )

    assert ("'tt.reduce' has another combining tree" in difference(build)) == is_caught


@pytest.mark.parametrize(("combiner", "is_caught"), [(FIRST, True), (MEAN, False)])
def test_another_threads_copy_of_a_result(combiner, is_caught):
    def build(layout):
        spread = f"%t = tt.splat %r : f32 -> {tensor('f32', layout)}\n" + convert("u", "t", layout, TWO)
        return load("x", FOUR) + reduce("r", "x", FOUR, combiner) + spread + show("u", tensor("f32", TWO))

    assert ("'tt.splat' may take other threads' copies" in difference(build)) == is_caught


@pytest.mark.parametrize(("first", "is_caught"), [(FOUR, True), (ONE, False)])
def test_equivalent_reduces_that_get_different_trees(first, is_caught):
    def build(layouts):
        return load("x", FOUR) + "".join(
            convert(f"y{n}", "x", FOUR, layout) + reduce(f"r{n}", f"y{n}", layout) + show(f"r{n}", "f32")
            for n, layout in enumerate(layouts)
        )

    assert ("no longer rounds as the one at" in difference(build, (FOUR, FOUR), (first, ONE))) == is_caught


@pytest.mark.parametrize(
    ("start", "is_caught"), [("tt.ptr_to_int %p : !tt.ptr<f32> -> i64", True), (None, False)]
)
def test_runs_of_a_quotient_without_proof(start, is_caught):
    def build(layout):
        index = tensor("i32", layout)
        scalar = (
            f"%w = {start} %n = arith.trunci %w : i64 to i32" if start else "%n = tt.get_program_id x : i32"
        )
        return f"""{scalar} %k = arith.constant 16 : i32 %m = arith.muli %n, %k : i32
            %i = tt.make_range {{start = 0 : i32, end = 1024 : i32}} : {index}
            %s = tt.splat %m : i32 -> {index}
            %j = arith.addi %i, %s : {index} %e = arith.constant dense<8> : {index}
            %d = arith.divsi %j, %e : {index} {convert("u", "d", layout, TWO, "i32")}
            {show("u", tensor("i32", TWO))}"""

    assert ("'arith.divsi' relies further than stock" in difference(build, ONE, FOUR)) == is_caught
    assert not difference(build, FOUR, ONE)


@pytest.mark.parametrize(
    ("hint", "is_caught"), [("{tt.divisibility = dense<16> : tensor<1xi32>}", True), ("", False)]
)
def test_a_vector_without_proof(hint, is_caught):
    def build(layout):
        hinted = load("x", layout).replace("%x_at_i : tensor", f"%x_at_i {hint} : tensor")
        return hinted + convert("u", "x", layout, TWO) + show("u", tensor("f32", TWO))

    assert ("'tt.load' relies further than stock" in difference(build, ONE, FOUR)) == is_caught


@pytest.mark.parametrize(("op", "is_caught"), [("andi", True), ("muli", False)])
def test_colliding_elements_in_other_threads(op, is_caught):
    def build(layout):
        index, pointer = tensor("i32", layout), tensor("!tt.ptr<f32>", layout)
        return f"""%i = tt.make_range {{start = 0 : i32, end = 1024 : i32}} : {index}
            %e = arith.constant dense<1022> : {index} %j = arith.{op} %i, %e : {index}
            %b = tt.splat %p : !tt.ptr<f32> -> {pointer} %at = tt.addptr %b, %j : {pointer}, {index}
            %v = arith.sitofp %i : {index} to {tensor("f32", layout)} tt.store %at, %v : {pointer}\n"""

    assert ("elements that may share an address" in difference(build)) == is_caught


@pytest.mark.parametrize(("attributes", "is_caught"), [("{isVolatile = true}", True), ("", False)])
def test_a_volatile_load_in_more_threads(attributes, is_caught):
    def build(layout):
        return load("x", layout, attributes) + convert("u", "x", layout, TWO) + show("u", tensor("f32", TWO))

    everywhere = blocked([32], [32], [4], [0])
    assert ("runs in other threads" in difference(build, FOUR, everywhere)) == is_caught


def marked(body):
    return mark(kernel(body))


def observed(ours, stocks):
    return finalize(ours, stocks)[1].get("observes_layouts", "")


def respelled(text, line):
    """Return a line of a marked module with its result in the layout of the module's 64-bit integers."""
    layout = re.search(r"1024xi64, (#\w+)", text)[1]
    return re.sub(r"(-> tensor<1024xi32, )#\w+", rf"\g<1>{layout}", line)


def test_a_copied_effect():
    index = tensor("i32", FOUR)
    assembly = f"""%i = arith.constant dense<0> : {index} %w = arith.constant dense<0> : {tensor("i64", ONE)}
        %t = tt.elementwise_inline_asm "" {{constraints = "=r,0", packed_element = 1 : i32, pure = false}} %i
        : {index} -> {index}\n"""
    stocks = marked(assembly)
    line = re.search(r".*elementwise_inline_asm.*\n", stocks)[0]
    ours = stocks.replace(line, line + respelled(stocks, re.sub(r"%\w+ =", "%again =", line)))
    assert not observed(stocks, stocks) and "runs once more" in observed(ours, ours)
    assert library.run(ours, "fix-stock-faults", host.RELEASE).module.count("elementwise_inline_asm") == 1
    # This one passes for a copy by its tag, but computes something else.
    impostor = stocks.replace(
        line, line + respelled(stocks, re.sub(r"%\w+ =", "%again =", line)).replace("=r,0", "=r,r")
    )
    with pytest.raises(TritonExtError, match="checker rejects the result of fix-stock-faults"):
        library.run(impostor, "fix-stock-faults", host.RELEASE)


@pytest.mark.parametrize(("factor", "is_caught"), [("%m", True), ("%x", False)])
def test_a_shared_product_that_no_longer_fuses(factor, is_caught):
    def build(layout):
        wide, type_ = tensor("f32", FOUR), tensor("f32", layout)
        product = f"%m = arith.mulf %x, %x : {wide}\n" + show(factor[1:], wide)
        moves = convert("n", "m", FOUR, layout) + convert("y", "x", FOUR, layout)
        return marked(load("x", FOUR) + product + moves + f"%d = arith.subf %n, %y : {type_}\n")

    assert ("rounds a product" in observed(build(ONE), build(FOUR))) == is_caught


@pytest.mark.parametrize(("other", "is_caught"), [("%less", True), ("%total", False)])
def test_a_sum_regrouped_with_other_terms(other, is_caught):
    def build(update):
        return f"""%zero = arith.constant 0 : i32 %one = arith.constant 1 : i32
            %end = tt.get_program_id x : i32
            %none = arith.constant 0.0 : f32 %some = arith.constant 1.0 : f32 {load("x", FOUR)}
            %all = scf.for %i = %zero to %end step %one iter_args(%total = %none) -> f32 : i32 {{
              {reduce("r", "x", FOUR)}
              %less = arith.subf {"%total" if update == "%less" else "%some"}, %some : f32
              %next = arith.addf {update}, %r : f32 scf.yield %next : f32 }}
            {show("all", "f32")}"""

    stocks, unchecked = marked(build(other)), marked(build("%total"))
    # The rewrite takes the harmless loop, and its result then poses as that of the other.
    ours = library.run(unchecked, "defer-reduces", host.RELEASE).module
    tag = r"exposure = array<[^>]*>"
    ours = re.sub(tag, re.search(tag, stocks)[0], ours)
    assert ("is regrouped with terms" in observed(ours, stocks)) == is_caught
    assert bool(library.run(stocks, "defer-reduces", host.RELEASE).report["defer-reduces"]) != is_caught

"""What is read from a kernel's IR before it runs on copies."""

import pytest

from triton_ext import host
from triton_ext.launches.facts import Facts, facts_of, stays_in_arguments

KERNEL = """
tt.func public @kernel(%float: f32, %byte: f8E5M2, %n: i64) {{
  %x = tt.splat %float : f32 -> tensor<16x16xf32>
  {}
  tt.return
}}
"""
TILE = "tensor<16x16xf32>"
DOT = f"%y = tt.dot %x, %x, %x, inputPrecision = {{}} : {TILE} * {TILE} -> {TILE}"
SUM = f"""%y = "tt.reduce"(%x) <{{axis = 1 : i32}}> ({{
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }}) : ({TILE}) -> tensor<16xf32>"""
ASSEMBLY = """%y = tt.elementwise_inline_asm "" {{constraints = "=l,l", packed_element = 1 : i32, pure = {}}}
  %n : i64 -> i64"""
PLAIN = Facts(least_mantissa=52, makes_integers_of_floats=False, takes_addresses=False)


@pytest.mark.parametrize(
    ("op", "changes"),
    [
        (f"%y = arith.truncf %x : {TILE} to tensor<16x16xbf16>", {"least_mantissa": 7}),
        (f"%y = tt.fp_to_fp %x, rounding = rtne : {TILE} -> tensor<16x16xf8E5M2>", {"least_mantissa": 2}),
        ("%y = tt.fp_to_fp %byte : f8E5M2 -> f16", {}),
        (SUM, {"least_mantissa": 23}),
        (DOT.format("tf32"), {"least_mantissa": 10}),
        (DOT.format("tf32x3"), {}),
        (DOT.format("ieee"), {}),
        (f"%y = arith.fptoui %x : {TILE} to tensor<16x16xi8>", {"makes_integers_of_floats": True}),
        ("%y = tt.int_to_ptr %n : i64 -> !tt.ptr<f32>", {"takes_addresses": True}),
        (ASSEMBLY.format("false"), {"takes_addresses": True}),
        (ASSEMBLY.format("true"), {}),
        ('tt.print "arith.fptosi tt.int_to_ptr" {hex = false, isSigned = array<i32>}', {}),
    ],
)
def test_each_op_gives_its_facts(op, changes):
    assert facts_of(KERNEL.format(op)) == PLAIN._replace(**changes)


@pytest.mark.skipif(host.RELEASE >= 309, reason="Triton 3.9 has no pointers to pointers")
def test_a_load_of_pointers_takes_addresses():
    pointers = "!tt.ptr<!tt.ptr<f32>>"
    kernel = KERNEL.format(f"%y = tt.load %n : {pointers}").replace("%n: i64", f"%n: {pointers}")
    assert facts_of(kernel).takes_addresses


def test_only_a_kernel_that_can_be_read_is_known_to_stay_in_its_arguments():
    assert [stays_in_arguments(text) for text in (KERNEL.format(""), "", "no IR")] == [True, False, False]

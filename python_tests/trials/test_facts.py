"""What is read from a kernel's IR before it runs on copies."""

import pytest

from triton_ext import host
from triton_ext.launches.facts import facts_of, stays_in_arguments

KERNEL = """
tt.func public @kernel(%n: i64) {{
  {}
  tt.return
}}
"""
ASSEMBLY = """%y = tt.elementwise_inline_asm "" {{constraints = "=l,l", packed_element = 1 : i32, pure = {}}}
  %n : i64 -> i64"""


@pytest.mark.parametrize(
    ("op", "takes_addresses"),
    [
        ("%y = tt.int_to_ptr %n : i64 -> !tt.ptr<f32>", True),
        (ASSEMBLY.format("false"), True),
        (ASSEMBLY.format("true"), False),
        ('tt.print "tt.int_to_ptr" {hex = false, isSigned = array<i32>}', False),
    ],
)
def test_which_ops_take_addresses(op, takes_addresses):
    assert facts_of(KERNEL.format(op)).takes_addresses == takes_addresses


@pytest.mark.skipif(host.RELEASE >= 309, reason="Triton 3.9 has no pointers to pointers")
def test_a_load_of_pointers_takes_addresses():
    pointers = "!tt.ptr<!tt.ptr<f32>>"
    kernel = KERNEL.format(f"%y = tt.load %n : {pointers}").replace("%n: i64", f"%n: {pointers}")
    assert facts_of(kernel).takes_addresses


def test_only_a_kernel_that_can_be_read_is_known_to_stay_in_its_arguments():
    assert [stays_in_arguments(text) for text in (KERNEL.format(""), "", "no IR")] == [True, False, False]


def test_only_an_array_that_is_stored_to_and_never_read_is_write_only():
    pointer = "!tt.ptr<f32>"
    kernel = f"""
    tt.func public @kernel(%read: {pointer}, %n: i32, %both: {pointer}, %out: {pointer}, %idle: {pointer}) {{
      %x = tt.load %read : {pointer}
      %last = scf.for %i = %n to %n step %n iter_args(%at = %out) -> ({pointer}) : i32 {{
        tt.store %at, %x : {pointer}
        %next = tt.addptr %at, %n : {pointer}, i32
        scf.yield %next : {pointer}
      }}
      %y = tt.load %both : {pointer}
      tt.store %both, %y : {pointer}
      tt.return
    }}"""
    assert facts_of(kernel).write_only_arrays == [2]

"""The order of global accesses, by mutation: each lost order is caught and restored, and no other."""

import re

import pytest

from support.hand_written import FOUR, ONE, kernel, pointers
from support.stage_passes import finalize, mark
from triton_ext.core import library

SHARED = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
BUFFER = f"!ttg.memdesc<1024xf32, {SHARED}, #ttg.shared_memory, mutable>"
NARROW, WIDE = f"tensor<1024xf32, {ONE}>", f"tensor<1024xf32, {FOUR}>"
SETUP = f"""
    %zero = arith.constant 0 : i32 %one = arith.constant 1 : i32 %end = tt.get_program_id x : i32
    %first = arith.cmpi eq, %end, %one : i32 %second = arith.cmpi sgt, %end, %one : i32
    %either = arith.select %first, %p, %q : !tt.ptr<f32> %ones = arith.constant dense<1.0> : {NARROW}
    {pointers("from", "p", FOUR)} {pointers("to", "q", ONE, start=1)} {pointers("any", "either", ONE)}
    {pointers("same", "p", FOUR)} {pointers("narrow", "p", ONE)}
    %data = tt.load %from : tensor<1024x!tt.ptr<f32>, {FOUR}> gpu.barrier
"""
WORDS = {
    "LOAD": f"%x@ = tt.load %from {{isVolatile = true}} : tensor<1024x!tt.ptr<f32>, {FOUR}>",
    "LOAD_NARROW": f"%x@ = tt.load %narrow {{isVolatile = true}} : tensor<1024x!tt.ptr<f32>, {ONE}>",
    "LOAD_SCALAR": "%x@ = tt.load %p {isVolatile = true} : !tt.ptr<f32>",
    "STORE": f"tt.store %to, %ones : tensor<1024x!tt.ptr<f32>, {ONE}>",
    "STORE_EITHER": f"tt.store %any, %ones : tensor<1024x!tt.ptr<f32>, {ONE}>",
    "STORE_SAME": f"tt.store %same, %data : tensor<1024x!tt.ptr<f32>, {FOUR}>",
    "STORE_SCALAR": "%v@ = arith.constant 1.0 : f32 tt.store %q, %v@ : !tt.ptr<f32>",
    "ADD": "%x@ = tt.atomic_rmw fadd, relaxed, gpu, %to, %ones"
    f" : (tensor<1024x!tt.ptr<f32>, {ONE}>, {NARROW}) -> {NARROW}",
    # A convert through shared memory.
    "SYNC": f"%c@ = ttg.convert_layout %data : {WIDE} -> {NARROW}",
    "FILL": f"%buffer = ttg.local_alloc %ones : ({NARROW}) -> {BUFFER}",
    "READ": f"%r@ = ttg.local_load %buffer : {BUFFER} -> {NARROW}",
    "FIRST": "scf.if %first",
    "SECOND": "scf.if %second",
    "LOOP": "scf.for %i@ = %zero to %end step %one : i32",
}


def module(sketch, target):
    words = (WORDS.get(word, word).replace("@", str(index)) for index, word in enumerate(sketch.split()))
    return kernel(SETUP + "\n".join(words) + "\n", target)


def restored(stocks, ours, target="cuda:90", disjoint=False):
    """Return the accesses, loops and barriers of `ours` once it has the order of `stocks`."""
    marked = [sketch and mark(module(sketch, target)) for sketch in (ours, stocks)]
    text, _ = finalize(*marked, disjoint)
    assert "triton_ext.mark" not in text
    return " ".join(re.findall(r'"\w+\.(load|store|atomic|barrier|for|if)\w*"', text)[2:])


@pytest.mark.parametrize(
    ("stocks", "ours", "result"),
    [
        ("LOAD SYNC STORE", "LOAD STORE", "load barrier store"),
        ("STORE SYNC LOAD", "STORE LOAD", "store barrier load"),
        ("LOAD_SCALAR SYNC STORE_SCALAR", "LOAD_SCALAR STORE_SCALAR", "load barrier store"),
        # Filling a buffer is no barrier.
        ("LOAD SYNC STORE", "LOAD FILL STORE", "load barrier store"),
        # Either side of a select of pointers may be the one.
        ("LOAD SYNC STORE_EITHER", "LOAD STORE_EITHER", "load barrier store"),
        # A barrier on some paths does not stand for one on others.
        (
            "LOAD FIRST { SYNC } SECOND { } STORE",
            "LOAD FIRST { } SECOND { SYNC } STORE",
            "load if if barrier store",
        ),
        ("LOAD FIRST { SYNC } else { } STORE", "LOAD FIRST { } else { SYNC } STORE", "load if barrier store"),
        ("LOAD SYNC LOOP { } STORE", "LOAD LOOP { SYNC } STORE", "load for barrier store"),
        ("LOAD LOOP { SYNC } STORE", "LOAD LOOP { } STORE", "load for barrier store"),
        # From one iteration to the next, and out of a loop where that will do.
        ("LOOP { LOAD STORE SYNC }", "LOOP { LOAD STORE }", "for barrier load store"),
        (
            "LOOP { LOOP { ADD } SYNC LOAD SYNC }",
            "LOOP { LOOP { ADD } SYNC LOAD }",
            "for barrier for atomic load",
        ),
        (
            "LOAD SYNC FIRST { ADD } SECOND { ADD }",
            "LOAD FIRST { ADD } SECOND { ADD }",
            "load barrier if atomic if atomic",
        ),
        ("LOAD FIRST { SYNC ADD }", "LOAD FIRST { ADD }", "load if barrier atomic"),
        ("LOAD SYNC LOOP { ADD }", "LOAD LOOP { ADD }", "load barrier for atomic"),
    ],
)
def test_a_lost_order_is_caught_and_restored(stocks, ours, result):
    assert "the same address" in library.check(module(stocks, "cuda:90"), module(ours, "cuda:90"))
    assert restored(stocks, ours) == result


@pytest.mark.parametrize(
    ("stocks", "ours"),
    [
        ("LOAD STORE", "LOAD STORE"),
        ("LOAD SYNC LOAD", "LOAD LOAD"),
        ("SYNC LOAD STORE SYNC", "LOAD STORE"),
        ("LOAD SYNC SYNC STORE", "LOAD SYNC STORE"),
        ("LOAD SYNC STORE", "LOAD FILL READ STORE"),
        ("LOAD FIRST { SYNC } STORE", "LOAD FIRST { SYNC } STORE"),
        ("LOAD LOOP { SYNC } STORE", "LOAD SYNC LOOP { } STORE"),
        ("FIRST { LOAD SYNC } else { STORE }", "FIRST { LOAD } else { STORE }"),
        # Each element meets only itself, in one thread.
        ("LOAD SYNC STORE_SAME", "LOAD STORE_SAME"),
        ("ADD SYNC ADD", "ADD ADD"),
    ],
)
def test_no_barrier_is_added_that_no_order_needs(stocks, ours):
    assert "barrier" not in restored(stocks, ours)


def test_without_stocks_code_every_pair_gets_a_barrier():
    assert restored(None, "LOAD LOAD STORE LOAD") == "load load barrier store barrier load"


def test_a_kernel_may_declare_its_arguments_disjoint_but_not_a_select_of_them():
    assert restored("LOAD SYNC STORE", "LOAD STORE", disjoint=True) == "load store"
    assert restored("LOAD SYNC STORE_EITHER", "LOAD STORE_EITHER", disjoint=True) == "load barrier store"


@pytest.mark.parametrize(("target", "is_enough"), [("cuda:90", True), ("hip:gfx1100", False)])
def test_on_rdna_a_converts_barrier_does_not_stand_for_one_thread(target, is_enough):
    stocks, ours = "LOAD_NARROW STORE", "LOAD SYNC STORE"
    assert ("barrier" not in restored(stocks, ours, target)) == is_enough


def test_a_load_that_only_we_start_early_needs_stocks_pipeline():
    stocks = mark(module("LOOP { LOAD STORE }", "cuda:90"))
    loop, load = (
        re.search(rf'.*"{name}".*\n', stocks[stocks.index('"scf.for"') - 9 :])[0]
        for name in ("scf.for", "tt.load")
    )
    ours = stocks.replace(loop.lstrip(), re.sub(r"%\w+ =", "%early =", load) + loop.lstrip())
    assert "needs_stock" not in finalize(stocks, stocks)[1]
    assert "'tt.load' needs stock's" in finalize(ours, stocks)[1]["needs_stock"]

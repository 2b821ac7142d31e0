"""Our model of Triton's AxisInfo against the real one, which shows in the vectors that Coalesce picks."""

import random
import re

import pytest
from triton._C.libtriton import ir, passes

from triton_ext import host
from triton_ext.core import library

TILE, POINTERS = "tensor<64x64xi32>", "tensor<64x64x!tt.ptr<i8>>"
NUMBERS = [0, 1, 2, 3, 4, 8, 12, 16, 32, 64, 128, -4]


class Function:
    """A TTIR function that stores bytes at a random index expression."""

    def __init__(self, seed):
        self.rng, self.lines = random.Random(seed), []

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def constant(self, number):
        return self.emit(f"arith.constant dense<{number}> : {TILE}")

    def binary(self, name, left, right):
        return self.emit(f"arith.{name} {left}, {right} : {TILE}")

    def indices(self, dim, start=0):
        line, shape = "tensor<64xi32>", ["tensor<64x1xi32>", "tensor<1x64xi32>"][dim]
        value = self.emit(f"tt.make_range {{start = {start} : i32, end = {start + 64} : i32}} : {line}")
        value = self.emit(f"tt.expand_dims {value} {{axis = {1 - dim} : i32}} : {line} -> {shape}")
        return self.emit(f"tt.broadcast {value} : {shape} -> {TILE}")

    def uniform(self):
        if self.rng.random() < 0.3:
            return self.emit(f"tt.splat {self.rng.choice(['%aligned', '%any'])} : i32 -> {TILE}")
        return self.constant(self.rng.choice(NUMBERS[1:]))

    def expression(self, depth):
        rng = self.rng
        if not depth:
            if rng.random() < 0.25:
                return self.uniform()
            return self.indices(rng.choice([0, 1, 1]), rng.choice([0, 0, 0, 2, 4, 8]))
        value = self.expression(depth - 1)
        form = rng.choice(["binary", "by uniform", "by uniform", "shift", "select", "transpose", "loop"])
        if form == "binary":
            name = rng.choice(["addi", "addi", "subi", "muli", "minsi", "maxsi", "andi", "ori", "xori"])
            return self.binary(name, *rng.sample([value, self.expression(rng.randrange(depth))], 2))
        if form == "by uniform":
            name = rng.choice(["addi", "subi", "muli", "divsi", "divui", "remsi", "remui"])
            return self.binary(name, value, self.uniform())
        if form == "shift":
            return self.binary(rng.choice(["shli", "shrsi", "shrui"]), value, self.constant(rng.randrange(5)))
        if form == "select":
            how = rng.choice(["slt", "sle", "sgt", "sge", "eq", "ne"])
            left, right = rng.sample([self.expression(0), self.uniform()], 2)
            test = self.emit(f"arith.cmpi {how}, {left}, {right} : {TILE}")
            return self.emit(f"arith.select {test}, {value}, {self.expression(0)} : tensor<64x64xi1>, {TILE}")
        if form == "transpose":
            return self.emit(f"tt.trans {value} {{order = array<i32: 1, 0>}} : {TILE} -> {TILE}")
        return self.emit(
            f"scf.for %i = %any to %aligned step %aligned iter_args(%x = {value}) -> {TILE} : i32 {{"
            f" %next = arith.addi %x, {self.uniform()} : {TILE} scf.yield %next : {TILE} }}"
        )

    def text(self, name, fact):
        """Each fact of the expression limits the vectors of one kind of address."""
        offsets = self.expression(self.rng.randint(1, 3))
        if fact == "constancy":
            offsets = self.binary("muli", offsets, self.constant(16))
        if fact != "contiguity":
            offsets = self.binary("addi", offsets, self.indices(1))
        base = self.emit(f"tt.splat %p : !tt.ptr<i8> -> {POINTERS}")
        pointers = self.emit(f"tt.addptr {base}, {offsets} : {POINTERS}, {TILE}")
        zeros = self.emit("arith.constant dense<0> : tensor<64x64xi8>")
        hint = "{tt.divisibility = 16 : i32}"
        head = f"tt.func public @{name}(%p: !tt.ptr<i8> {hint}, %aligned: i32 {hint}, %any: i32) {{"
        return "\n".join([head, *self.lines, f"tt.store {pointers}, {zeros} : {POINTERS}", "tt.return }"])


def coalesce(functions):
    context = host.new_context()
    module = host.parse("module {\n" + "\n".join(functions) + "\n}", context)
    manager = ir.pass_manager(context)
    # Triton also tracks the values of constants, which its TTIR stage has folded by then.
    passes.common.add_canonicalizer(manager)
    passes.ttir.add_convert_to_ttgpuir(manager, "cuda:90", 1, 32, 1)
    passes.ttgpuir.add_coalesce(manager)
    manager.run(module, "coalesce")
    return str(module), host.generic_form(module)


def vectors_of_triton(ttgir):
    """Return the fastest dimension of each store, and its vector along that."""
    layouts = re.findall(r"^(#\w+) = .*sizePerThread = \[(\d+), (\d+)\].*order = \[(\d), \d\]", ttgir, re.M)
    fastest = {name: (int(dim), int(sizes[int(dim)])) for name, *sizes, dim in layouts}
    return [fastest[name] for name in re.findall(r"tt\.store .*, (#\w+)>", ttgir)]


@pytest.mark.parametrize("fact", ["contiguity", "constancy", "divisibility"])
def test_we_believe_at_least_what_triton_does_and_seldom_more(fact):
    functions = [Function(f"{fact} {seed}").text(f"f{seed}", fact) for seed in range(200)]
    ttgir, generic = coalesce(functions)
    dump = library.run(generic, "assign-layouts{dump=analyse keep-layouts}", host.RELEASE).report["dump"]
    widest = re.findall(r"widest vectors (\d+) (\d+)", dump)
    pairs = [
        (int(ours[dim]), vector) for ours, (dim, vector) in zip(widest, vectors_of_triton(ttgir), strict=True)
    ]
    assert {vector for _, vector in pairs} >= {1, 2, 4, 16}
    for function, (ours, tritons) in zip(functions, pairs, strict=True):
        assert ours >= tritons, function
    assert sum(ours == tritons for ours, tritons in pairs) >= 0.98 * len(functions)

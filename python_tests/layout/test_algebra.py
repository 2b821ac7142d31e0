"""Our linear layouts against Triton's own, for every family of encodings."""

import itertools
import random

import pytest
from triton._C.libtriton import gluon_ir
from triton.experimental.gluon import language as gl

from triton_ext import host
from triton_ext.core import library


def split(rng, total, rank):
    """Return `rank` powers of two whose product is `total`."""
    counts = [1] * rank
    for _ in range(total.bit_length() - 1):
        counts[rng.randrange(rank)] *= 2
    return counts


def cluster(rng, rank):
    steps, bases = [1] * rank, []
    for dim in rng.choices(range(-1, rank), k=rng.choice([0, 0, 1, 2])):
        bases.append([steps[dim] if d == dim else 0 for d in range(rank)])
        steps[dim] *= 2 if dim >= 0 else 1
    return bases


def blocked(rng, rank):
    order = rng.sample(range(rank), rank)
    counts = [split(rng, rng.choice(sizes), rank) for sizes in ([1, 4, 16], [32, 64], [1, 4, 8])]
    return gl.BlockedLayout(*counts, order, cluster(rng, rank))


def mma_v2(rng, rank):
    return gl.NVMMADistributedLayout([2, 0], split(rng, 8, rank), [1, 16, 8][-rank:], cluster(rng, rank))


def mma_v3(rng, rank):
    warps = rng.choice([[4, 1], [8, 1], [4, 2]])
    return gl.NVMMADistributedLayout([3, 0], warps, [16, rng.choice([8, 64, 256]), 16], cluster(rng, 2))


def mfma(rng, rank):
    shape, transposed = rng.choice([[32, 32, 8], [16, 16, 16], [4, 64, 64], [64, 4, 64]]), rng.random() < 0.5
    tiles = [1, *split(rng, rng.choice([1, 4]), 2)][-rank:]
    bits = rng.choice([32, 64]) if shape[0] == 16 else 32
    return gl.amd.AMDMFMALayout(3, shape, transposed or shape[0] == 64, split(rng, 4, rank), bits, tiles)


def wmma(rng, rank):
    version, transposed, warps = rng.choice([1, 2]), rng.random() < 0.5, split(rng, 4, rank)
    if host.RELEASE >= 307:
        steps = [
            (dim, 1 << bit) for dim in reversed(range(rank)) for bit in range(warps[dim].bit_length() - 1)
        ]
        warps = [[step * (d == dim) for d in range(rank)] for dim, step in steps]
        return gl.amd.AMDWMMALayout(version, transposed, warps, rank=rank)
    return gl.amd.AMDWMMALayout(version, transposed, warps)


def operand(rng, parent):
    if isinstance(parent, gl.BlockedLayout):
        return gl.DotOperandLayout(rng.randrange(2), parent, 0)
    if isinstance(parent, gl.NVMMADistributedLayout):
        return gl.DotOperandLayout(rng.randrange(2) * (parent.version[0] == 2), parent, rng.choice([1, 2, 4]))
    wide = isinstance(parent, gl.amd.AMDWMMALayout)
    return gl.DotOperandLayout(rng.randrange(2), parent, 16 // parent.version if wide else rng.choice([4, 8]))


def ours(types):
    arguments = ", ".join(f"%a{index}: {text}" for index, text in enumerate(types))
    module = f'"tt.func"() ({{\n^entry({arguments}):\n"tt.return"() : () -> ()\n}}) : () -> ()'
    return library.run(module, "describe-layouts", host.RELEASE).report["describe-layouts"]


@pytest.mark.parametrize("family", [blocked, mma_v2, mma_v3, mfma, wmma])
@pytest.mark.parametrize("form", ["plain", "operand", "slice", "slice of operand", "linear"])
def test_bases_equal_tritons(family, form):
    rng, context = random.Random(f"{family.__name__} {form}"), host.new_context()
    builder = gluon_ir.GluonOpBuilder(context)
    types, expected = [], []
    for _ in range(60):
        rank = 2 if family is mma_v3 else rng.choice([2, 2, 3])
        layout, shape = family(rng, rank), [2 ** rng.randrange(8 - rank + 1) for _ in range(rank)]
        if family is wmma and host.RELEASE < 308:
            # Those releases assert whole tiles.
            shape = [size if size == 1 else max(size, 16) for size in shape]
        if "operand" in form:
            layout = operand(rng, layout)
        if "slice" in form:
            layout = gl.SliceLayout(dim := rng.randrange(rank), layout)
            del shape[dim]
        if form == "linear":
            layout = builder.to_linear_layout(layout._to_ir(builder), shape)
            if not layout.block_bases:
                shape = [rng.choice([1, size, 2 * size]) for size in shape]
        attribute = layout._to_ir(builder)
        types.append(str(builder.get_distributed_ty(builder.get_float_ty(), shape, attribute)))
        expected.append(builder.to_linear_layout(attribute, shape))

    for text, got, want in zip(types, ours(types), expected, strict=True):
        # Releases differ in whether they list duplicate registers, and nothing of ours depends on it.
        assert got and list(filter(any, got["register"])) == list(filter(any, want.reg_bases)), text
        assert [got["lane"], got["warp"], got["block"]] == [
            want.lane_bases,
            want.warp_bases,
            want.block_bases,
        ], text


def test_an_encoding_that_we_cannot_read_is_unknown():
    fields = "sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]"
    bodies = [
        fields,
        fields + ", novel = 1",
        fields.replace("[32]", "[24]"),
        fields.replace("[0]", "[1]"),
        "",
    ]
    names = ["blocked", "future"]
    described = ours(
        [f"tensor<128xf32, #ttg.{name}<{{{body}}}>>" for name, body in itertools.product(names, bodies)]
    )
    assert [layout is not None for layout in described] == [True] + [False] * 9

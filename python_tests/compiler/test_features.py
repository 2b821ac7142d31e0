"""Language features that the fuzzer lacks compile, keep their pipelining and give the right answers."""

import collections
import re

import numpy as np
import pytest
import triton
import triton.language as tl

from compiler import feature_kernels as kernels
from examples.modes import layouts
from support.guard import always_ours, one_version_of_each_loop
from support.stage_passes import watch
from triton_ext import host, simt

HOPPER, BLACKWELL, CDNA3 = "cuda:90", "cuda:100", "hip:gfx942"
HALF, FLOAT, BYTE, INT = (np.zeros(1, dtype) for dtype in (np.float16, np.float32, np.int8, np.int32))
X = np.random.default_rng(0).integers(0, 100, 4096, dtype=np.int32)

LANDMARKS = re.compile(
    r"\b(?:ttg\.(?:async_copy_global_to_local|warp_specialize)|ttng\.(?:async_tma_copy|tc_gen5_mma)\w*"
    r"|ttng\.warp_group_dot|tt\.(?:dot\w*|call|assert|print|elementwise_inline_asm|reduce))\b"
)


def product(operand, result, **rest):
    return dict(a=operand, b=operand, out=result, n=64, **rest)


def feature(name, kernel, arguments, target, landmark, **options):
    return pytest.param(kernel, arguments, target, landmark, options, id=f"{name}-{target}")


COPY, ASSEMBLY = "ttg.async_copy_global_to_local", "tt.elementwise_inline_asm"
PLAIN = dict(x=INT, out=INT)
TMA, SPECIALIZED = (product(HALF, HALF, specialize=flag) for flag in (False, True))
WIDE = product(HALF, FLOAT, size=128, precision=None)
INT8 = product(BYTE, INT, size=64, precision=None)
IEEE, TF32X3 = (product(FLOAT, FLOAT, size=32, precision=name) for name in ("ieee", "tf32x3"))
SCALED = product(BYTE.view(np.uint8), FLOAT, scales=BYTE.view(np.uint8))
FEATURES = [
    feature("tma", kernels.descriptor_matmul, TMA, HOPPER, "ttng.async_tma_copy_local_to_global"),
    feature("tma-rows", kernels.descriptor_rows, dict(a=HALF, out=HALF, n=64), HOPPER, "tt.reduce"),
    feature("specialized", kernels.descriptor_matmul, SPECIALIZED, HOPPER, "ttg.warp_specialize"),
    feature("specialized", kernels.descriptor_matmul, SPECIALIZED, BLACKWELL, "ttg.warp_specialize"),
    feature("two-ctas", kernels.matmul, WIDE, HOPPER, COPY, num_ctas=2),
    feature("two-ctas-reduce", kernels.centre_rows, PLAIN, HOPPER, "tt.reduce", num_ctas=2),
    feature("int8", kernels.matmul, INT8, CDNA3, "tt.dot"),
    feature("fp8", kernels.fp8_matmul, product(BYTE, FLOAT), HOPPER, "ttng.warp_group_dot"),
    feature("ieee", kernels.matmul, IEEE, HOPPER, COPY),
    feature("tf32x3", kernels.matmul, TF32X3, HOPPER, COPY),
    feature("scaled", kernels.scaled_matmul, SCALED, BLACKWELL, "ttng.tc_gen5_mma_scaled"),
    feature("batched", kernels.batched_matmul, dict(a=HALF, b=HALF, out=FLOAT), CDNA3, "tt.dot"),
    feature("persistent", kernels.persistent_matmul, product(HALF, FLOAT), HOPPER, COPY),
    feature("noinline", kernels.calls, PLAIN, HOPPER, "tt.call"),
    feature("assembly", kernels.assembly, PLAIN | dict(pack=1), HOPPER, ASSEMBLY),
    feature("packed", kernels.assembly, PLAIN | dict(pack=4), HOPPER, ASSEMBLY),
    feature("assert-print", kernels.talkative, PLAIN, HOPPER, "tt.assert", debug=True),
]


@pytest.mark.parametrize(("kernel", "arguments", "target", "landmark", "options"), FEATURES)
def test_a_feature_keeps_the_ops_that_stock_gives_it(kernel, arguments, target, landmark, options):
    def landmarks(mode):
        with layouts(mode):
            program = simt.compile_kernel(kernel, arguments, target, **options)
        return collections.Counter(LANDMARKS.findall(program.ttgir))

    ours, stock = landmarks("cheapest"), landmarks("stock")
    # Stock computes the split of a tf32x3 operand twice.
    stock[ASSEMBLY] = min(stock[ASSEMBLY], ours[ASSEMBLY])
    assert ours[landmark] and ours == stock


def run(kernel, target, mode, seed=0, x=X, **rest):
    """Return what `kernel` leaves in `out`, and its TTGIR."""
    arguments = dict(x=x, out=np.zeros_like(x, shape=4096), **rest)
    with layouts(mode, seed):
        program = simt.compile_kernel(kernel, arguments, target)
    simt.execute(program, (1,), arguments)
    return arguments["out"], program.ttgir


@pytest.mark.parametrize("mode", ["cheapest", "random"])
@pytest.mark.parametrize("kernel", ["block_pointers", "mapped", "reordered_total"])
@pytest.mark.filterwarnings("ignore:.*is deprecated")
def test_a_feature_gives_stocks_answer(kernel, mode):
    if kernel == "block_pointers" and host.RELEASE >= 309:
        pytest.skip("Triton 3.9 removed block pointers")
    expected, _ = run(getattr(kernels, kernel), HOPPER, "stock")
    assert expected.any()
    np.testing.assert_array_equal(run(getattr(kernels, kernel), HOPPER, mode)[0], expected)


@pytest.mark.parametrize("target", simt.TARGETS)
def test_an_index_is_carried_in_both_layouts_that_need_it(target, monkeypatch):
    # Stock's layouts are as fast here, and would be kept.
    always_ours(monkeypatch)
    one_version_of_each_loop(monkeypatch)
    out, ttgir = run(kernels.carried_index, target, "cheapest", n=2)
    assert re.findall(r":(\d) = scf.for", ttgir) == ["3", "3"]
    np.testing.assert_array_equal(out, run(kernels.carried_index, target, "stock", n=2)[0])


@pytest.mark.parametrize("seed", range(3))
def test_partial_sums_in_threads_keep_their_rows(seed, monkeypatch):
    """OptimizeThreadLocality acts only if the first call leaves the load beside its reduce."""
    watch(monkeypatch, lambda passes: re.sub(r"(before-matmul.*) random-seed=\d+", r"\1", passes))
    out, ttgir = run(kernels.running_row_sums, HOPPER, "random", seed, X.astype(np.float32), n=2)
    assert "efficient_layout" in ttgir
    np.testing.assert_array_equal(out[:16], X[:2048].reshape(2, 16, 64).sum((0, 2)))


@pytest.mark.parametrize("clamp", [False, True])
@pytest.mark.parametrize(("mode", "seed"), [("cheapest", 0), ("random", 0), ("random", 1)])
def test_one_tensor_passed_twice_does_not_race_however_its_offsets_are_computed(mode, seed, clamp):
    x = X[:256].copy()
    out, _ = run(kernels.stepped_update, HOPPER, mode, seed, x, y=x, n=2, clamp=clamp)
    np.testing.assert_array_equal(x, X[:256] + 1)
    np.testing.assert_array_equal(out, np.tile(X[:128] + X[128:256], 32))


@pytest.mark.parametrize("seed", range(3))
def test_a_load_may_be_replaced_by_copies_when_only_the_other_branch_writes(seed):
    out, _ = run(kernels.read_or_write, HOPPER, "random", seed, n=3)
    np.testing.assert_array_equal(out[:1024], np.outer(X[:32], X[:32]).ravel())


@triton.jit
def batched_product(a, b, out, B: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    at = tl.arange(0, B)[:, None, None] * N * N + i[None, :, None] * N + i[None, None, :]
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@pytest.mark.parametrize("num_warps", [1, 4])
def test_a_batched_wmma_survives_tritons_own_printing(num_warps):
    x = np.zeros((4, 16, 16), np.float16)
    arguments = dict(a=x, b=x, out=x.astype(np.float32), B=4, N=16)
    with layouts("cheapest"):
        assert (
            "amd_wmma"
            in simt.compile_kernel(batched_product, arguments, "hip:gfx1100", num_warps=num_warps).ttgir
        )

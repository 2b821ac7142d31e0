"""Stock's code as the reference: that it is stock's, and that none of its faults reach the user."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton._C.libtriton import ir, passes

import triton_ext
from cases import compile_case, pair_reduce_all_axes
from examples.modes import layouts
from fuzz import trial
from support.against_stock import both_vendors, normal, run
from triton_ext import host, simt
from triton_ext.compiler import attempt, baseline
from triton_ext.compiler import passes as our_passes


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("TRITON_EXT_STRICT", raising=False)


@pytest.fixture
def references(monkeypatch):
    """Stock's code for each kernel, or None."""
    seen, build = [], baseline.build

    def recording(*args):
        built = build(*args)
        seen.append(built.reference and built.reference.code.text)
        return built

    monkeypatch.setattr(baseline, "build", recording)
    return seen


@both_vendors
def test_the_reference_is_what_stock_emits(target, references):
    for seed in range(6):
        kernel = trial.kernel_of(seed, target, "stock", kinds=())
        trial.compile_generated(kernel, seed, target, "cheapest")
        stock = trial.compile_generated(kernel, seed, target, "stock").ttgir
        assert host.parse(references[-1], host.new_context()).str_nodebug() == stock


@pytest.mark.parametrize(
    ("name", "is_screened"), [("shuffle_rounds", True), ("endless_layouts", True), ("join_tree", False)]
)
def test_a_kernel_that_would_stall_stock_is_not_given_to_it(name, is_screened, references, monkeypatch):
    asked, ask = [], baseline._run_stock
    monkeypatch.setattr(baseline, "_run_stock", lambda *args: (asked.append(True), ask(*args))[1])
    with layouts("cheapest"):
        compile_case(name)
    assert (not asked, references == [None]) == (is_screened, is_screened)


@pytest.fixture
def unscreened(monkeypatch):
    survey = our_passes.Survey
    monkeypatch.setattr(our_passes, "Survey", lambda **found: survey(**found | {"stalls_stock": False}))
    monkeypatch.setattr(baseline, "_SECONDS", 0.2)
    monkeypatch.setattr(baseline, "_SECONDS_PER_BYTE", 0)


def test_the_limit_on_time_stops_what_the_screen_misses_and_says_so_each_time(references, unscreened):
    for _ in range(2):
        with triton_ext.enabled(), pytest.warns(triton_ext.FallbackWarning, match="did not end in"):
            assert compile_case("endless_layouts").metadata.triton_ext == "assigned"
    assert references == [None, None]


def test_the_limit_on_time_is_an_error_when_strict(unscreened):
    with layouts("cheapest"), pytest.raises(triton_ext.TritonExtError, match="did not end in"):
        compile_case("endless_layouts")


@triton.jit
def with_stocks_fault(src, dst, limit, TEXT: tl.constexpr):
    """Stock aborts on a while loop that has fewer results than carried values."""
    at, again, total = tl.arange(0, 1024), limit > 0.0, tl.zeros((1024,), tl.float32)
    while again:
        x = tl.load(src + at)
        again = tl.max(total, 0) < limit
        total += tl.abs(x) + 1.0
    tl.store(dst + at, tl.inline_asm_elementwise(TEXT, "=r,r", [total], tl.float32, True, 1))


def aborting(text):
    arguments = dict(src=normal(1024), dst=normal(1024), limit=3.0, TEXT=text)
    return with_stocks_fault, arguments, "cuda:90"


aborts = pytest.mark.skipif(host.RELEASE != 308, reason="the release whose pass is known to abort on this")


@aborts
def test_stocks_abort_is_silent_and_leaves_no_reference(references, capfd):
    with layouts("cheapest"):
        simt.compile_kernel(*aborting("mov.b32 $0, $1;"))
    assert references == [None] and capfd.readouterr().err == ""


@aborts
def test_an_op_that_needs_stock_where_stock_aborts_is_an_error():
    with (
        triton_ext.enabled(),
        pytest.raises(triton_ext.TritonExtError, match=r"inline_asm.*stock gives none"),
    ):
        simt.compile_kernel(*aborting("mov.b32 $0, %laneid;"))


@aborts
def test_keep_order_says_so_where_stock_has_no_bits_to_keep():
    with layouts("keep-order"), pytest.warns(triton_ext.FallbackWarning, match="cannot keep stock's order"):
        assert "tt.reduce" in simt.compile_kernel(*aborting("mov.b32 $0, $1;")).ttgir


@triton.jit
def volatile_both_ways(flags, src, out, N: tl.constexpr):
    i = tl.arange(0, N)
    flag, at = tl.load(flags + i, volatile=True), i[:, None] * N + i[None, :]
    x = tl.load(src + at)
    tl.store(out + at, x * flag[:, None] + tl.sum(x * flag[None, :], 1)[:, None])


@both_vendors
def test_following_stock_does_not_copy_a_volatile_load(target):
    arguments = dict(flags=normal(32), src=normal(32, 32), out=normal(32, 32), N=32)
    counts = []
    for mode in ("stock", "keep-order"):
        with layouts(mode):
            ttgir = simt.compile_kernel(volatile_both_ways, arguments, target).ttgir
        counts.append(len(re.findall(r"(?:tt\.|buffer_)load ", ttgir)))
    assert counts[1] == 2 and (counts[0] > 2 or host.RELEASE > 308)


@both_vendors
def test_following_stock_does_not_part_keys_from_payloads(target):
    keys, payloads = normal(32, 32), normal(32, 32, seed=1)
    arguments = dict(keys=keys, payloads=payloads, out=np.zeros(1, np.float32), N=32)
    assert (
        run(pair_reduce_all_axes.kernel, arguments, target, "keep-order")["out"]
        == payloads.T.flat[keys.argmax()]
    )


def test_a_triton_that_never_calls_the_replaced_pass_is_named(monkeypatch):
    def make_ttgir(module, metadata, options, capability):
        manager = ir.pass_manager(module.context)
        passes.ttir.add_convert_to_ttgpuir(manager, f"cuda:{capability}", options.num_warps, 32, 1)
        manager.run(module, "make_ttgir")
        return module

    backend = triton.backends.backends["nvidia"].compiler
    monkeypatch.setattr(backend, "make_ttgir", staticmethod(make_ttgir))
    with (
        triton_ext.enabled(),
        pytest.warns(triton_ext.FallbackWarning, match="never calls add_remove_layout"),
    ):
        assert compile_case("update_in_place").metadata.triton_ext == "fallback"


@aborts
def test_a_failure_of_ours_does_not_fall_back_to_a_stock_that_aborts(monkeypatch):
    monkeypatch.setattr(attempt, "_finalize", None)
    with triton_ext.enabled(), pytest.raises(triton_ext.TritonExtError, match="failed on kernel"):
        simt.compile_kernel(*aborting("mov.b32 $0, $1;"))


@triton.jit
def through_descriptor(tiles):
    tiles.store([0, 0], tiles.load([0, 0]) + 1)


def test_a_kernel_that_takes_a_descriptor_can_fall_back(monkeypatch):
    """Triton reads the layouts of such arguments as its stage ends, and TTIR has none."""
    monkeypatch.setattr(attempt, "_finalize", None)
    source = triton.compiler.ASTSource(through_descriptor, {"tiles": "tensordesc<fp32[32,32]>"})
    with triton_ext.enabled(), pytest.warns(triton_ext.FallbackWarning, match="not callable"):
        assert triton.compile(source, target=host.gpu_target("cuda:90")).metadata.triton_ext == "fallback"

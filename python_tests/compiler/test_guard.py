"""A kernel gets our layouts only where they are estimated to be clearly faster than stock's."""

import json

import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from fuzz import trial
from triton_ext import TritonExtError
from triton_ext.compiler import buffers, compilation
from triton_ext.compiler.reference import Reference
from triton_ext.core import library
from triton_ext.host import helper
from triton_ext.measure.modes import layouts
from triton_ext.report import wording

both_vendors = pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def estimate_as(monkeypatch, ours, stocks, mended=None, failing=None):
    """Script the costs, and make the call with the option `failing` raise."""
    costs, run = iter([stocks, ours, mended or stocks]), library.run

    def scripted(module, passes, host):
        if failing and failing in passes:
            raise TritonExtError("planted")
        outcome = run(module, passes, host)
        if passes == "estimate-cost":
            outcome.report[passes]["cost"] = next(costs)
        return outcome

    monkeypatch.setattr(library, "run", scripted)


def compiled(mode, name="welford_running_stats", target="cuda:90"):
    with layouts(mode):
        return compile_case(name, target)


@both_vendors
def test_a_clear_gain_is_taken(target):
    ours = compiled("cheapest", target=target).metadata
    assert (ours.triton_ext, ours.triton_ext_layouts, ours.shared) == ("assigned", "ours", 0)


@both_vendors
@pytest.mark.parametrize("cost", [97, 120])
def test_a_slight_gain_or_a_loss_gives_stocks_code(cost, target, monkeypatch):
    estimate_as(monkeypatch, cost, 100)
    stock, ours = (compiled(mode, target=target) for mode in ("stock", "cheapest"))
    assert (ours.metadata.triton_ext, ours.metadata.triton_ext_layouts) == ("assigned", "stock")
    assert ours.metadata.shared == stock.metadata.shared > 0
    assert ours.asm["ttgir"].count("convert_layout") == stock.asm["ttgir"].count("convert_layout")


def test_stocks_layouts_are_not_taken_if_they_do_not_fit(monkeypatch):
    estimate_as(monkeypatch, 120, 100)
    monkeypatch.setattr(buffers, "fits", lambda _, report, __: not report["assign-layouts"]["keeps_stock"])
    assert compiled("cheapest").metadata.triton_ext_layouts == "ours"


@pytest.mark.parametrize("trouble", [{"mended": 150}, {"failing": "keep-layouts"}], ids=["dearer", "failure"])
def test_ours_stay_if_mending_stocks_layouts_costs_more_or_fails(trouble, monkeypatch):
    estimate_as(monkeypatch, 120, 100, **trouble)
    ours = compiled("cheapest").metadata
    assert (ours.triton_ext, ours.triton_ext_layouts, ours.shared) == ("assigned", "ours", 0)


@pytest.mark.parametrize(
    ("seed", "target"),
    [(9308, "hip:gfx942"), (9542, "hip:gfx942"), (9309, "cuda:90"), (522155, "cuda:90"), (521387, "cuda:90")],
)
def test_a_cat_or_an_upcast_that_stock_may_have_broken_is_not_taken(seed, target, monkeypatch):
    monkeypatch.setattr(compilation, "_CLEAR_GAIN", 1)
    assert trial.run_seed(seed, target, "cheapest") in (None, "stock races too")


@triton.jit
def scaled_product(codes, scales, numbers, out):
    row, step = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    a, b = tl.load(codes + row * 64 + step), tl.load(numbers + row * 64 + step)
    scale = tl.load(scales + row * 2 + tl.arange(0, 2)[None, :])
    tl.store(out + row * 64 + step, tl.dot_scaled(a, scale, "e5m2", b, None, "bf16"))


def test_an_upcast_that_stock_lowers_rightly_may_be_taken(monkeypatch):
    estimate_as(monkeypatch, 120, 100)
    types = dict(codes="*u8", scales="*u8", numbers="*bf16", out="*fp32")
    with layouts("cheapest"):
        kernel = compile_kernel(scaled_product, types, {}, types, "hip:gfx950")
    assert "scaled_upcast" in kernel.asm["ttgir"]
    assert kernel.metadata.triton_ext_layouts == "stock"


@triton.jit
def attend_to_bytes(queries, cache, out, count):
    column = tl.arange(0, 512)[None, :]
    heads = tl.arange(0, 16)[:, None] * 512 + column
    query, total = tl.load(queries + heads), tl.zeros((16, 512), tl.float32)
    for start in range(0, count, 32):
        row = cache + (start + tl.arange(0, 32)[:, None]) * 528
        scale = tl.exp2(tl.load(row + 512 + column // 64).to(tl.float32))
        rows = (tl.load(row + column).to(tl.float32) * scale).to(tl.bfloat16)
        total = tl.dot(tl.dot(query, tl.trans(rows)).to(tl.bfloat16), rows, total)
    tl.store(out + heads, total.to(tl.bfloat16))


@pytest.mark.parametrize(
    ("target", "cost", "whose"), [("cuda:89", 80, "stock"), ("cuda:89", 40, "ours"), ("cuda:90", 80, "ours")]
)
def test_a_gain_is_given_up_only_where_a_lost_block_outweighs_it(target, cost, whose, monkeypatch):
    estimate_as(monkeypatch, cost, 100)
    types = dict(queries="*bf16", cache="*u8", out="*bf16", count="i32")
    with layouts("cheapest"):
        kernel = compile_kernel(attend_to_bytes, types, {}, types, target, num_stages=1)
    assert kernel.metadata.triton_ext_layouts == whose
    # Two blocks of this size do not fit in the 100 KiB of cuda:89.
    assert (kernel.metadata.shared > 49 << 10) == (whose == "ours")


def test_stocks_faults_stay_mended_in_its_layouts(monkeypatch):
    estimate_as(monkeypatch, 120, 100)
    ours = compiled("cheapest", "volatile_two_uses")
    assert (ours.metadata.triton_ext_layouts, ours.asm["ttgir"].count("isVolatile = true")) == ("stock", 1)


def test_random_layouts_are_never_given_up(monkeypatch):
    estimate_as(monkeypatch, 120, 100)
    assert compiled("random").metadata.triton_ext_layouts == "ours"


def test_ours_stay_if_stock_then_gives_no_layouts(monkeypatch):
    def abort(_):
        raise helper.PassError("aborted")

    estimate_as(monkeypatch, 120, 100)
    monkeypatch.setattr(Reference, "layouts", abort)
    assert compiled("cheapest").metadata.triton_ext_layouts == "ours"


def test_the_report_says_why_stocks_layouts_were_kept(monkeypatch, tmp_path):
    estimate_as(monkeypatch, 99, 100)
    monkeypatch.setenv("TRITON_EXT_REPORT", str(tmp_path / "reports"))
    compiled("cheapest")
    (report,) = (tmp_path / "reports").glob("*.json")
    (kernel,) = json.loads(report.read_text())["kernels"]
    assert "keeps stock's layouts: ours would cost 99 against 100" in wording.solution(kernel["layouts"])


@both_vendors
@pytest.mark.parametrize("seed", range(6))
def test_generated_kernels_are_right_in_stocks_layouts_too(seed, target, monkeypatch):
    """The generator uses what stock gets wrong, and NumPy is the judge."""
    monkeypatch.setattr(compilation, "_CLEAR_GAIN", 1)
    assert trial.run_seed(seed, target, "cheapest") in (None, "stock races too", "stock moves accesses too")

"""What ships for real kernels when the guard takes one side or the other. test_policy.py has its rules."""

import json

import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from examples.modes import layouts
from fuzz import trial
from support.guard import stocks_where_right
from triton_ext.report import wording

both_vendors = pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def compiled(mode, name="welford_running_stats", target="cuda:90"):
    with layouts(mode):
        return compile_case(name, target)


@both_vendors
def test_a_clear_gain_is_taken(target):
    ours = compiled("cheapest", target=target).metadata
    assert (ours.triton_ext, ours.triton_ext_layouts, ours.shared) == ("assigned", "ours", 0)


@both_vendors
def test_a_kernel_that_does_not_gain_gets_stocks_code(target, monkeypatch):
    stocks_where_right(monkeypatch)
    stock, ours = (compiled(mode, target=target) for mode in ("stock", "cheapest"))
    assert (ours.metadata.triton_ext, ours.metadata.triton_ext_layouts) == ("assigned", "stock")
    assert ours.metadata.shared == stock.metadata.shared > 0
    assert ours.asm["ttgir"].count("convert_layout") == stock.asm["ttgir"].count("convert_layout")


@pytest.mark.parametrize(
    ("seed", "target"),
    [(9308, "hip:gfx942"), (9542, "hip:gfx942"), (9309, "cuda:90"), (522155, "cuda:90"), (521387, "cuda:90")],
)
def test_a_cat_or_an_upcast_that_stock_may_have_broken_is_not_taken(seed, target, monkeypatch):
    stocks_where_right(monkeypatch)
    assert trial.run_seed(seed, target, "cheapest", kinds=()) in (None, "stock races too")


@triton.jit
def scaled_product(codes, scales, numbers, out):
    row, step = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    a, b = tl.load(codes + row * 64 + step), tl.load(numbers + row * 64 + step)
    scale = tl.load(scales + row * 2 + tl.arange(0, 2)[None, :])
    tl.store(out + row * 64 + step, tl.dot_scaled(a, scale, "e5m2", b, None, "bf16"))


def test_an_upcast_that_stock_lowers_rightly_may_be_taken(monkeypatch):
    stocks_where_right(monkeypatch)
    types = dict(codes="*u8", scales="*u8", numbers="*bf16", out="*fp32")
    with layouts("cheapest"):
        kernel = compile_kernel(scaled_product, types, {}, types, "hip:gfx950")
    assert "scaled_upcast" in kernel.asm["ttgir"]
    assert kernel.metadata.triton_ext_layouts == "stock"


def test_stocks_faults_stay_fixed_in_its_layouts(monkeypatch):
    stocks_where_right(monkeypatch)
    ours = compiled("cheapest", "volatile_two_uses")
    assert (ours.metadata.triton_ext_layouts, ours.asm["ttgir"].count("isVolatile = true")) == ("stock", 1)


def test_the_report_says_why_stocks_layouts_were_kept(monkeypatch, tmp_path):
    stocks_where_right(monkeypatch)
    monkeypatch.setenv("TRITON_EXT_REPORT", str(tmp_path / "reports"))
    compiled("cheapest")
    (report,) = (tmp_path / "reports").glob("*.json")
    (kernel,) = json.loads(report.read_text())["kernels"]
    assert "stock's layouts: ours are not predicted to be clearly" in wording.solution(kernel["layouts"])
    ours, stock = wording.prediction_rows(kernel["layouts"])[1:]
    assert (ours[0], stock[0]) == ("ours", "stock") and ours[1:] != stock[1:]


@both_vendors
@pytest.mark.parametrize("seed", range(6))
def test_generated_kernels_are_right_in_stocks_layouts_too(seed, target, monkeypatch):
    """The generator uses what stock gets wrong, and NumPy is the judge."""
    stocks_where_right(monkeypatch)
    assert trial.run_seed(seed, target, "cheapest", kinds=()) in (
        None,
        "stock races too",
        "stock moves accesses too",
    )

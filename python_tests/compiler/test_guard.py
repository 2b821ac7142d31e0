"""A kernel gets our layouts only where they are estimated to be clearly faster than stock's."""

import json
import re

import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from fuzz import trial
from support.guard import stocks_where_right
from triton_ext import TritonExtError
from triton_ext.compiler import buffers
from triton_ext.compiler.reference import Reference
from triton_ext.core import library
from triton_ext.host import helper
from triton_ext.measure.modes import layouts
from triton_ext.report import wording

both_vendors = pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def predicted(one_wave, full_gpu=None, blocks=4, barriers=2, accesses=8, atomics=8, registers=32):
    return {
        "one_wave": {"cycles": one_wave, "bound": "latency"},
        "full_gpu": [{"cycles": full_gpu or one_wave, "bound": "memory", "blocks": blocks}],
        "usage": {"barriers": barriers, "accesses": accesses, "atomics": atomics},
        "registers": registers,
    }


def estimate_as(monkeypatch, ours, stocks, mended=None, failing=None):
    """Script the predictions, or their times, and make the call with the option `failing` raise."""
    run, calls = library.run, []

    def scripted(module, passes, host):
        if failing and failing in passes:
            raise TritonExtError("planted")
        outcome = run(module, passes, host)
        if "assign-layouts" in passes or passes == "estimate-cost":
            calls.append(passes)
        if passes == "estimate-cost":
            is_mended = any("keep-layouts" in call for call in calls)
            found = stocks if calls.count(passes) == 1 else (mended or stocks) if is_mended else ours
            outcome.report[passes] |= found if isinstance(found, dict) else predicted(found)
        return outcome

    monkeypatch.setattr(library, "run", scripted)
    return calls


def compiled(mode, name="welford_running_stats", target="cuda:90"):
    with layouts(mode):
        return compile_case(name, target)


@both_vendors
def test_a_clear_gain_is_taken(target):
    ours = compiled("cheapest", target=target).metadata
    assert (ours.triton_ext, ours.triton_ext_layouts, ours.shared) == ("assigned", "ours", 0)


@both_vendors
@pytest.mark.parametrize("cost", [99, 120])
def test_a_slight_gain_or_a_loss_gives_stocks_code(cost, target, monkeypatch):
    estimate_as(monkeypatch, cost, 100)
    stock, ours = (compiled(mode, target=target) for mode in ("stock", "cheapest"))
    assert (ours.metadata.triton_ext, ours.metadata.triton_ext_layouts) == ("assigned", "stock")
    assert ours.metadata.shared == stock.metadata.shared > 0
    assert ours.asm["ttgir"].count("convert_layout") == stock.asm["ttgir"].count("convert_layout")


@pytest.mark.parametrize(
    ("ours", "whose"),
    [
        (predicted(94, 100), "ours"),
        (predicted(100, 94), "ours"),
        (predicted(50, 102), "stock"),
        (predicted(102, 50), "stock"),
        (predicted(94, barriers=3), "stock"),
        (predicted(85, barriers=3), "ours"),
        (predicted(94, registers=300), "stock"),
        (predicted(85, registers=300), "ours"),
        (predicted(50, 100, blocks=3), "stock"),
        (predicted(100, 94, blocks=3), "ours"),
        (predicted(50, 100, accesses=20), "stock"),
        (predicted(100, 94, accesses=20), "ours"),
        (predicted(50, 100, atomics=20), "stock"),
    ],
)
def test_ours_must_gain_in_one_regime_and_not_lose_in_the_other(ours, whose, monkeypatch):
    estimate_as(monkeypatch, ours, 100)
    assert compiled("cheapest").metadata.triton_ext_layouts == whose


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
    stocks_where_right(monkeypatch)
    assert trial.run_seed(seed, target, "cheapest", kinds=()) in (None, "stock races too")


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


@pytest.mark.parametrize(("room", "whose"), [(0, "ours"), (64 << 10, "stock")])
def test_tritons_own_allocation_tells_how_many_blocks_fit(room, whose, monkeypatch):
    """Stock's code has scratch memory. It is the faster only if that leaves room for a second block."""
    stocks = predicted(100, 200, blocks=1) | {"shared_bound": 1 << 20}
    stocks["full_gpu"].append({"cycles": 80, "bound": "memory", "blocks": 2, "shared_limit": room})
    estimate_as(monkeypatch, 100, stocks)
    assert compiled("cheapest").metadata.triton_ext_layouts == whose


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
    assert "stock's layouts: ours are not predicted to be clearly" in wording.solution(kernel["layouts"])
    assert wording.prediction_rows(kernel["layouts"])[1:] == [
        [side, cycles, "latency", cycles, "memory", "32", "4"]
        for side, cycles in (("ours", "99"), ("stock", "100"))
    ]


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


CRAMPED = [
    {"cycles": 90, "bound": "latency", "blocks": 1},
    {"cycles": 50, "bound": "memory", "blocks": 4, "shared_limit": 0},
]


@pytest.mark.parametrize(
    ("ours", "aim"),
    [
        (predicted(50, 103), "full-gpu"),
        (predicted(90, 90) | {"shared_bound": 1 << 20, "full_gpu": CRAMPED}, "frugal"),
        (predicted(50, 90), None),
    ],
)
def test_a_loss_on_a_full_gpu_gets_another_attempt(ours, aim, monkeypatch):
    calls = estimate_as(monkeypatch, ours, 100)
    compiled("cheapest", "matmul_add_tile")
    assert set(re.findall("full-gpu|frugal", "".join(calls))) == {aim} - {None}

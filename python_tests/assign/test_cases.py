"""The faults that users of the stock pass reported, through the whole compiler."""

import re

import pytest

import triton_ext
from cases import NAMES, compile_case, compile_kernel, nearest_histogram
from support.stage_passes import watch
from triton_ext.measure.machine_code import measure

TARGETS = ["cuda:90", "hip:gfx942"]
OBSERVING = ("pair_reduce_all_axes", "volatile_two_uses")
LOADS = r"(?:tt\.|buffer_)load "


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with triton_ext.enabled():
        yield


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_no_case_needs_stocks_layouts_unless_it_can_observe_them(name, target, monkeypatch, tmp_path):
    watched = watch(monkeypatch)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    assert compile_case(name, target).metadata.triton_ext == "assigned"
    calls = [passes for passes, _ in watched]
    # Ours go only where they would take more barriers than stock's.
    if name not in OBSERVING:
        assert "after-stock" not in next(call for call in calls if "assign-layouts" in call)
        assert all("keep-layouts" in call for call in calls if "after-stock" in call)


@pytest.mark.parametrize("name", ["welford_running_stats", "widen_argmax_column"])
@pytest.mark.parametrize("target", TARGETS)
def test_needs_no_shared_memory_and_no_barrier_if_disjoint(name, target, monkeypatch):
    assert measure(compile_case(name, target))["shared_bytes"] == 0
    monkeypatch.setenv("TRITON_EXT_DISJOINT", "kernel")
    assert measure(compile_case(name, target))["barriers"] == 0


@pytest.mark.parametrize("target", TARGETS)
def test_a_lookup_converts_no_tile_of_pointers(target):
    assert compile_case("lookup_sum_flat", target).metadata.shared <= 16 << 10


@pytest.mark.parametrize("target", TARGETS)
def test_a_volatile_load_happens_once(target):
    assert len(re.findall(LOADS, compile_case("volatile_two_uses", target).asm["ttgir"])) == 2


def test_a_reshaped_maximum_replicates_no_division():
    assert len(re.findall(r"\bdiv\.", compile_case("peak_scale_twice").asm["ptx"])) == 64


def test_code_grows_in_step_with_shuffle_rounds():
    short, long = (compile_case("shuffle_rounds", ROUNDS=n).asm["ttgir"].count(" = tt.") for n in (12, 24))
    assert long < 2 * short


@pytest.mark.parametrize(
    "target", ["cuda:80", "cuda:90", "cuda:100", "hip:gfx942", "hip:gfx950", "hip:gfx1100"]
)
def test_a_matmul_keeps_its_pipelining(target):
    pattern = r"async_copy_global_to_local|load_to_local|ttg\.local_store|isAsync = true|tc_gen5_mma "
    ours = re.findall(pattern, compile_case("matmul_add_tile", target).asm["ttgir"])
    with triton_ext.enabled(False):
        stock = re.findall(pattern, compile_case("matmul_add_tile", target).asm["ttgir"])
    assert sorted(ours) == sorted(stock) != []


def test_a_matmul_on_one_warp_survives_tritons_own_printing_of_wmma():
    case = nearest_histogram.CASE | {"num_warps": 1, "constexprs": {"P": 16, "C": 16, "D": 16}}
    kernel = compile_kernel(**case, target="hip:gfx1100")
    assert "amd_wmma" in kernel.asm["ttgir"] and kernel.metadata.triton_ext == "assigned"

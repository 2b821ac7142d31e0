"""What the library knows of each GPU."""

import pytest

import triton_ext
from cases import compile_case
from cost.pieces import blocked, estimate, tensor
from support.lit_files import generic
from triton_ext import host
from triton_ext.core import library


def report_for(target, name="assign-layouts"):
    module = generic("rearranging").replace("cuda:90", target)
    return library.run(module, name, host.RELEASE).report[name]


@pytest.mark.parametrize(
    ("target", "kibibytes"), [("cuda:107", 227), ("hip:gfx1250", 320), ("hip:gfx1250-strict", 320)]
)
def test_a_recent_gpu_is_not_taken_for_a_small_one(target, kibibytes):
    assert report_for(target, "estimate-cost")["shared_limit"] == kibibytes << 10


@pytest.mark.parametrize(("wide", "narrow"), [("hip:gfx950", "hip:gfx942"), ("hip:gfx1250", "hip:gfx1200")])
def test_twice_the_banks_halve_the_passes_over_them(wide, narrow):
    def wavefronts(target):
        tile = tensor([4096], "f32", blocked([4], [64 if "gfx9" in target else 32], [4]))
        shared = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
        buffer = f"!ttg.memdesc<4096xf32, {shared}, #ttg.shared_memory>"
        found = estimate(f"%b: {buffer}", f"%x = ttg.local_load %b : {buffer} -> {tile}", target=target)
        return found["usage"]["wavefronts"]

    assert wavefronts(narrow) == 2 * wavefronts(wide) > 0


@pytest.mark.skipif(host.RELEASE < 309, reason="Triton 3.9 added these")
@pytest.mark.parametrize("target", ["cuda:107", "hip:gfx1250-strict"])
def test_it_compiles_for_the_newest_targets(target, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with triton_ext.enabled():
        assert compile_case("welford_running_stats", target).metadata.shared == 0

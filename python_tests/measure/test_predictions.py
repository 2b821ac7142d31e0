"""`compare` judges a compiled kernel by the guard's rule, with the real figures of both sides."""

import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from examples.modes import layouts
from support.against_stock import both_vendors
from triton_ext.compiler import stage
from triton_ext.host.assembly import Registers
from triton_ext.measure.machine_code import measure
from triton_ext.measure.predictions import predict


@pytest.fixture(autouse=True)
def always_compile(monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")


def forecaster(mode, build, target):
    """Return a function from planted registers, if any, to the kernel's forecast."""
    with layouts(mode), stage.decisions() as made:
        kernel = build()
    counts = measure(kernel)
    real = Registers(counts["registers"], counts["spill_bytes"] // 4)
    return lambda registers=real: predict(kernel, target, registers, "", made[0] if made else None)


@both_vendors
def test_what_the_guard_ships_is_worse_only_with_a_real_loss(target):
    stock, ours = (
        forecaster(mode, lambda: compile_case("welford_running_stats", target), target)
        for mode in ("stock", "cheapest")
    )
    assert ours().is_choice and not ours().limits_crossed(stock())
    assert ours(Registers(255, spills=0)).limits_crossed(stock())
    spilling = ours(Registers(32, spills=500)).limits_crossed(stock())[-1]
    assert spilling.startswith("it spills more (0 -> 500 registers), so it must be 10% faster, and is ")
    assert ours()._replace(tensor_columns=1024).limits_crossed(stock()) == ["only stock's code can launch"]
    assert "it needs 2,048 threads" in ours()._replace(threads=2048).obstacle
    assert ours()._replace(shared_bytes=ours().prediction.shared_limit).limits_crossed(stock())


@triton.jit
def copy(x, out):
    tl.store(out + tl.arange(0, 512), tl.load(x + tl.arange(0, 512)))


@pytest.mark.once
def test_stocks_own_code_is_never_worse():
    types = dict(x="*fp32", out="*fp32")
    stock, ours = (
        forecaster(mode, lambda: compile_kernel(copy, types, {}, types, "cuda:90"), "cuda:90")
        for mode in ("stock", "cheapest")
    )
    assert ours().counts(warps=4) == stock().counts(warps=4)
    assert not ours(Registers(255, spills=0)).limits_crossed(stock())


@triton.jit
def outer_running_sum(keys, values, out):
    tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    outer = tl.load(keys + tile)[:, :, None] * tl.load(values + tile)[:, None, :]
    tl.store(out + tile, tl.sum(tl.cumsum(outer, 0), 1))


def test_fewer_instructions_do_not_buy_half_of_the_resident_blocks():
    types, target = dict.fromkeys(outer_running_sum.arg_names, "*fp32"), "hip:gfx942"
    stock, ours = (
        forecaster(mode, lambda: compile_kernel(outer_running_sum, types, {}, types, target), target)()
        for mode in ("stock", "cheapest")
    )
    assert ours.estimate.full_gpu.blocks >= 0.75 * stock.estimate.full_gpu.blocks

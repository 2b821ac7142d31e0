"""An op that is volatile or impure runs once, in no more threads than under stock."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.guard import always_ours, stocks_where_right
from triton_ext import simt


@triton.jit
def pick_ready(flags, out, VOLATILE: tl.constexpr):
    at = flags + tl.arange(0, 256)
    ready = tl.load(at, volatile=True) if VOLATILE else tl.load(at, cache_modifier=".cv")
    tl.store(out, tl.argmax(ready, 0))


@pytest.mark.parametrize("mode", ["cheapest", "random"])
@pytest.mark.parametrize("volatile", [False, True])
def test_a_tile_that_may_change_is_read_once(volatile, mode, monkeypatch):
    always_ours(monkeypatch)
    flags = np.zeros(256, np.int32)
    with layouts(mode):
        arguments = dict(flags=flags, out=np.zeros(1, np.int32), VOLATILE=volatile)
        assert simt.launch(pick_ready, (1,), arguments, "cuda:90").sectors == flags.nbytes // 32 + 1


@triton.jit
def add_tickets(x, by_row, by_column, RESULTS: tl.constexpr):
    i = tl.arange(0, 64)
    if RESULTS == 1:
        ticket = tl.inline_asm_elementwise("", "=r,0", [i], tl.int32, is_pure=False, pack=1)
    else:
        first, second = tl.inline_asm_elementwise(
            "mov.b32 $0, $2; mov.b32 $1, $2;", "=r,=r,r", [i], (tl.int32, tl.int32), is_pure=False, pack=1
        )
        ticket = 2 * first - second
    at = i[:, None] * 64 + i[None, :]
    tl.store(by_row + at, tl.load(x + at) + ticket[:, None])
    tl.store(by_column + at, tl.load(x + at) - ticket[None, :])


@pytest.mark.parametrize("verdict", [always_ours, stocks_where_right])
@pytest.mark.parametrize("results", [1, 2])
def test_impure_assembly_runs_once(results, verdict, monkeypatch):
    verdict(monkeypatch)
    arrays = {name: np.zeros((64, 64), np.int32) for name in ("x", "by_row", "by_column")}
    with layouts("cheapest"):
        program = simt.compile_kernel(add_tickets, arrays | {"RESULTS": results}, "cuda:90")
    assert program.ttgir.count("pure = false") == 1
    simt.execute(program, (1,), arrays | {"RESULTS": results})
    assert (np.arange(64) == arrays["by_row"].T).all() and (arrays["by_column"] == -np.arange(64)).all()

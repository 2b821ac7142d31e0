"""A program that uses torch.compile. It prints whose code each of its scenes ends up launching."""

import sys

import torch
import triton
import triton.language as tl
from torch._inductor import config

from trials import kernels
from triton_ext.compiler import guard
from triton_ext.hooks import inductor_autotune
from triton_ext.simt.driver import launches


@triton.jit
def column_sums(tile, sums, WIDTH: tl.constexpr):
    """Our layouts differ from stock's once the tile is aligned, which inductor does not say of a CPU's."""
    at = tl.arange(0, WIDTH)
    x = tl.load(tl.multiple_of(tile + at[:, None] * WIDTH + at[None, :], [16, 16]))
    tl.store(sums + at, tl.load(sums + at) + tl.sum(x, 0))


def generated(tile, sums):
    sums += tile.sum(0)


def calling(kernel, **options):
    def scene(tile, sums):
        kernel[(1,)](tile, sums, 64, **options)

    return scene


def tuned(*configs):
    return triton.autotune(list(configs), key=[])(column_sums)


SCENES = {
    "generated": generated,
    "lone": calling(column_sums),
    "tuned": calling(tuned(triton.Config({}, num_warps=4), triton.Config({}, num_warps=8))),
    "asks_for_stock": calling(column_sums, triton_ext=False),
    "asks_for_ours": calling(column_sums, triton_ext=True),
    "config_asks_for_stock": calling(tuned(triton.Config({"triton_ext": False}))),
    "descending": generated,
    "captured": calling(column_sums),
}


def main(slow_side, *names):
    kernels.set_clock(slow_side)
    # Where the guard keeps stock's code, the two sides are equal and nothing is timed.
    guard.beats = lambda *_: True
    run, launched = launches.Launcher._run, []

    def noted(launcher, *args):
        launched.append(getattr(launcher._metadata, "triton_ext", "stock"))
        run(launcher, *args)

    launches.Launcher._run = noted
    torch.manual_seed(0)
    for name in names:
        tile, sums = torch.randn(64, 64, device="cuda"), torch.ones(64, device="cuda")
        launched.clear()
        torch.compiler.reset()
        inductor_autotune.is_capturing = lambda answer=name == "captured": answer
        with config.patch(coordinate_descent_tuning=name == "descending"):
            torch.compile(SCENES[name], fullgraph=True)(tile, sums)
        # Stock's own tuning of a user's kernel adds to its arrays again and again.
        if name != "tuned":
            torch.testing.assert_close(sums, 1 + tile.sum(0))
        print(name, launched[-1], len(launched))


if __name__ == "__main__":
    main(*sys.argv[1:])

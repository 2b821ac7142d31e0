"""Stock's code for a kernel, with noise wherever ours may round otherwise. lib/Verify puts it in."""

import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import triton

from ..core import switch
from ..core.patching import replaced
from ..launches import code, facts
from .sides import compile_ir, options_of


@functools.lru_cache(maxsize=64)
def noisy_kernel(stock: Any, in_products: bool, /) -> Any:
    """Return None if nothing in the kernel may round in another way."""
    options = options_of(stock)
    if not (
        ttir := facts.with_noise(stock.asm["ttir"], in_products and options.get("enable_fp_fusion", True))
    ):
        return None
    # It is not pipelined, so that it fits wherever the kernel does. A sum would fuse with the noise of only
    # one of its terms, so the lanes of a reduce would get different totals, and could branch apart.
    options |= {"num_stages": 1, "enable_fp_fusion": False}
    with switch.pinned(None), replaced(triton.knobs.compilation, listener=None):
        return compile_ir(ttir, options, _signature(stock))


def _signature(stock: Any) -> dict[int, str]:
    """The launcher of a kernel that is compiled from TTIR takes no constants and no tuples."""
    return dict(enumerate([*code.kinds_of(stock.src.signature.values()), "i64"]))


def arguments(stock: Any, values: Sequence[Any], seed: int) -> list[Any]:
    return [*(value for _, _, value in code.leaves(stock.src.signature, values)), seed]


def seeds(count: int) -> Iterator[int]:
    """Each is followed by its negative, so that a result near a threshold is pushed to both sides."""
    source = random.Random(0)
    for _ in range(count):
        seed = source.getrandbits(63) | 1
        yield from (seed, -seed)

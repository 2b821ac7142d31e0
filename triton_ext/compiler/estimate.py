"""Prices finished code, so that the guard can weigh ours against stock's.

Takes TTGIR as text. Gives its cost, with the blocks that its shared memory crowds out. Changes nothing.
"""

import functools

from .. import host
from ..core import library
from ..host.allocation import Allocator


class Estimate:
    def __init__(self, code: str, allocator: Allocator) -> None:
        self._code, self._allocator = code, allocator
        found = library.run(code, "estimate-cost", host.RELEASE).report["estimate-cost"]
        self.cost: float = found["cost"]
        """The work of one block."""
        self.is_doubtful: bool = found["doubtful"]
        """Whether it has something that stock may have broken."""
        self._shared_bound: int = found["shared_bound"]
        self._shares: list[int] = found["shared_by_blocks"]

    @functools.cached_property
    def _shared_bytes(self) -> int:
        return self._allocator.totals(self._code).shared_bytes

    def _blocks(self, shares: list[int]) -> int:
        """How many share a multiprocessor. Only a close call runs the allocation."""
        if self._shared_bound <= shares[-1]:
            return len(shares)
        return max(sum(self._shared_bytes <= share for share in shares), 1)

    def cost_beside(self, stock: "Estimate") -> float:
        """Take the worst case, that lost blocks slow the kernel in proportion and gained ones do not help."""
        blocks = self._blocks(self._shares)
        if blocks == len(self._shares):
            return self.cost
        return self.cost * max(stock._blocks(self._shares) / blocks, 1)

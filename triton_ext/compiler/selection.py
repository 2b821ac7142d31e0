"""What the parts of the policy ask for, and what they decide."""

from collections.abc import Callable
from typing import NamedTuple

from .guard import Comparison
from .outcomes import Candidate, Outcome, Strategy

Attempt = Callable[[Strategy], Outcome]
"""Slow the first time. It then gives the same outcome again."""


class Selection(NamedTuple):
    strategy: Strategy
    candidate: Candidate
    keeps_stock: str | None = None
    """Why the kernel gets all of stock's layouts that are right, if it does."""
    compared: Comparison | None = None
    stock_failure: str | None = None
    """Why a kernel that was to start from stock's layouts could not."""

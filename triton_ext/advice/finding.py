"""One piece of advice."""

import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

Gain = dict[str, float]
"""The predicted time before a change over that after it: for "grid", or for "full_gpu" and "one_wave"."""


def overall(gain: Gain) -> float:
    return statistics.geometric_mean(gain.values())


def throughput(gain: Gain) -> float:
    """For a change to the resident blocks, which cannot matter in one wave."""
    return gain.get("grid") or gain["full_gpu"]


@dataclass(frozen=True)
class Finding:
    kind: str
    source: str
    problem: str
    details: list[str]
    """Sentences that give each cause, and what to do about it."""
    gain: Gain | None = None
    options: dict[str, int] = field(default_factory=dict)
    """The launch options with which the kernel was compiled again."""
    facts: list[dict[str, Any]] = field(default_factory=list)
    """What was assumed for that."""
    cost: float = 1
    """Ranks a finding without a gain: the kernel's time over what it would be without the fault."""

    @property
    def rank(self) -> float:
        return overall(self.gain) if self.gain else self.cost

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "cost"}

"""The options and the reports of the passes that the driver runs. lib/IR/Reports.h has the other side."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

NARROW_LOADS, TILE_FMA_DOTS, DEFER_REDUCES = REWRITES = "narrow-loads", "tile-fma-dots", "defer-reduces"
"""Each reports how many ops it rewrote."""
BRANCH_ON_UNIFORM_MASKS, PEEL_LOOPS = "branch-on-uniform-masks", "peel-loops"
NARROW_DIVISIONS = "narrow-divisions"
KEEP_ROWS_IN_SHARED_MEMORY = "keep-rows-in-shared-memory"
MIRROR_SCANS = "mirror-scans"
DROP_BARRIERS = "drop-barriers"
FIND_UNPROVED_FACTS = "find-unproved-facts"
TRY_TEST, SPLIT_TEST, INSERT_TEST, JOIN_VERSIONS = "try-test", "split-test", "insert-test", "join-versions"
FIX_STOCK_FAULTS = "fix-stock-faults"
ESTIMATE_COST = "estimate-cost"
ERASE_TAGS = "erase-tags"
LIST_THREAD_ORDERED = "list-held-accesses"
LIST_EQUIVALENT_REDUCES = "list-equivalent-reduces"


@dataclass(frozen=True)
class _Options:
    """Prints as an element of a pass pipeline, without the options that are off, zero or empty."""

    NAME: ClassVar[str]

    def __str__(self) -> str:
        def spell(name: str, value: bool | int | tuple[int, ...]) -> str:
            if value is True:
                return name
            return f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"

        options = (
            (field.name.replace("_", "-"), getattr(self, field.name)) for field in dataclasses.fields(self)
        )
        return f"{self.NAME}{{{' '.join(spell(name, value) for name, value in options if value)}}}"


@dataclass(frozen=True)
class MarkOps(_Options):
    NAME = "mark-ops"
    threads: int
    keep_order: bool = False


@dataclass(frozen=True)
class AlignSizes(_Options):
    NAME = "align-sizes"
    threads: int


@dataclass(frozen=True)
class RetileLoops(_Options):
    NAME = "retile-loops"
    warps: int
    lanes: int
    choose_warps: bool = False
    reread: bool = False
    shared_bytes: int = 0
    disjoint: bool = False


@dataclass(frozen=True)
class MergeStrided(_Options):
    NAME = "merge-strided"
    disjoint: bool = False


@dataclass(frozen=True)
class MergeStridedRows(MergeStrided):
    NAME = "merge-strided-rows"


@dataclass(frozen=True)
class SortPermuted(MergeStrided):
    NAME = "sort-permuted"


@dataclass(frozen=True)
class AssignLayouts(_Options):
    """docs/commands.md explains each option."""

    NAME = "assign-layouts"
    before_matmul: bool = False
    before_epilogue: bool = False
    stages: int = 0
    after_stock: bool = False
    keep_layouts: bool = False
    keep_order: bool = False
    held: tuple[int, ...] = ()
    equivalent_reduces: tuple[int, ...] = ()
    frugal: bool = False
    explain: bool = False
    random_seed: int = 0


@dataclass(frozen=True)
class EstimateCost(_Options):
    NAME = ESTIMATE_COST
    registers: int = 0
    spills: int = 0
    iterations: int = 0
    more_instructions: int = 0
    compulsory_bytes: int = 0


@dataclass(frozen=True)
class LimitRegisters(_Options):
    NAME = "limit-registers"
    blocks: int


@dataclass(frozen=True)
class Finalize(_Options):
    NAME = "finalize"
    disjoint: bool = False
    is_reference: bool = False
    keep_tags: bool = False
    keep_order: bool = False


@dataclass(frozen=True)
class FetchAhead(_Options):
    NAME = "fetch-ahead"
    shared_bytes: int = 0
    programs: int = 0


class Survey(NamedTuple):
    """What `mark-ops` finds in a kernel's TTIR."""

    stalls_stock: bool = False
    has_false_facts: bool = False
    has_unrepeatable_ops: bool = False
    is_simple: bool = False
    may_have_equivalent_reduces: bool = False
    has_dot: bool = False
    may_narrow_loads: bool = False
    may_defer_reduces: bool = False
    has_waiting_loop: bool = False
    has_tiled_loop: bool = False
    has_slow_division: bool = False
    has_unaligned_size: bool = False
    may_merge_strided: bool = False
    may_merge_strided_rows: bool = False
    may_sort_permuted: bool = False
    has_reverse_scan: bool = False
    adds_two_products: bool = False


class Finalization(NamedTuple):
    barriers_added: int
    has_more_barriers: bool


class Time(NamedTuple):
    cycles: float
    bound: str


class FullGpuTime(NamedTuple):
    cycles: float
    bound: str
    blocks: float
    shared_limit: int
    """The most shared memory that leaves room for this many resident blocks."""


class Prediction(NamedTuple):
    """What `estimate-cost` makes of finished code."""

    gpu: str
    multiprocessors: float
    usage: dict[str, float]
    registers: float
    register_limit: float
    registers_at_full_occupancy: float
    """With no more than these, a thread's registers cost no resident block."""
    one_wave: Time
    full_gpu: tuple[FullGpuTime, ...]
    """By rising number of resident blocks."""
    is_possibly_miscompiled: bool
    needs_fixes: bool
    shared_bound: int
    shared_limit: int
    spills: int = 0
    """The registers that the assembler spilled, where that is known."""
    pipelined_bytes: float = 0

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> "Prediction":
        full_gpu = tuple(FullGpuTime(**time) for time in found["full_gpu"])
        return cls(**found)._replace(one_wave=Time(**found["one_wave"]), full_gpu=full_gpu)

"""The ways to compile a kernel, and what can come of trying one."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto

from ..core import interruptions
from ..core.errors import TritonExtError
from ..core.library import Module, Report
from ..host.assembly import Registers
from .estimate import Estimate
from .recipes import Recipe


class Start(Enum):
    TTIR = auto()
    """Our pass runs in place of each RemoveLayoutConversions."""
    TTIR_WITHOUT_STOCK = auto()
    """The same where stock gives no layouts, so that the kernel cannot have relied on them."""
    AFTER_STOCK = auto()
    """Our pass runs once, after stock's last RemoveLayoutConversions, and leaves the ops that need that."""
    STOCK_LAYOUTS = auto()
    """The same, but it changes only the layouts that give wrong numbers."""
    STOCK_CODE = auto()
    """Stock's finished code as it is."""


class Objective(Enum):
    BOTH_REGIMES = auto()
    LEAST_SHARED_MEMORY = auto()


@dataclass(frozen=True)
class Strategy:
    start: Start = Start.TTIR
    rewrites: bool = False
    objective: Objective = Objective.BOTH_REGIMES
    stops_early: bool = False
    """Whether to give up before Triton's later passes, if the layouts promise no gain."""
    recipe: Recipe = ()
    """The rewrites of its TTIR."""
    otherwise: "Strategy | None" = None
    """What runs where the recipe's run-time test fails, if it has one."""
    mirrors_scans: bool = False
    """Whether reverse scans are mirrored in stock's layouts too. In ours they always are."""
    resident_blocks: int = 0
    """How many its registers must leave room for."""
    drops_barriers: bool = False
    """Whether the finished code's loops do without barriers, where their arrays turn out not to overlap."""
    fetches_up_to: float = 0
    """The most blocks for each multiprocessor at which the finished code's loops fetch ahead."""


@dataclass(frozen=True)
class Candidate:
    """Finished and checked TTGIR."""

    code: Module
    estimate: Estimate
    stock: Estimate | None
    """The estimate of the code that it was checked against, if stock gives any."""
    is_rewritten: bool = False
    barriers_added: int = 0
    has_more_barriers: bool = False
    """Whether keeping stock's memory order left it with more barriers than stock has."""
    calls: tuple[Report, ...] = ()
    """What each run of `assign-layouts` reported."""
    buffer_passes: Report = field(default_factory=dict)
    loops: Report | None = None
    """How its loops were restructured, if they were."""
    steps: Sequence[Report] = ()
    """The rewrites of its TTIR."""
    otherwise: "Candidate | None" = None
    """The version that runs where their run-time test fails, if they have one."""
    _: KW_ONLY
    tagged: Module
    """The same code as it was estimated. Only its tags tell how often a restructured loop runs."""
    assemble: Callable[[], Registers | None]
    """Gives its real registers. That takes the rest of a compile, which is not repeated if it ships."""
    estimate_with: Callable[[Registers], Estimate]
    estimate_shortest: Callable[[int], Estimate]
    """Gives its estimate if each loop of unknown length runs once, with so many more instructions."""


@dataclass(frozen=True)
class Unpromising:
    """An attempt that stopped early. It has these two as a candidate does, for its unfinished code."""

    estimate: Estimate
    calls: tuple[Report, ...] = ()


class Cause(Enum):
    NEEDS_STOCK = auto()
    """An op needs stock's layouts, or the kernel could tell ours from them."""
    STOCK_FAILS = auto()
    """Stock's passes abort on the kernel, or do not end."""
    FAILURE = auto()
    """One of our passes refused, the checker found a difference, or the plugin has a bug."""


@dataclass(frozen=True)
class Rejected:
    cause: Cause
    reason: str
    is_rewritten: bool = False
    reproducer: tuple[str, Module] | None = None
    """The last pipeline with `assign-layouts` in it, and its input."""
    error: Exception | None = None


Outcome = Candidate | Unpromising | Rejected


def is_failure_of_ours(error: Exception) -> bool:
    """Whether other code may be a way out of the exception being handled."""
    interruptions.reraise()
    # A bug in the plugin or in Triton's passes raises a built-in class. The machine's troubles would be
    # stock's too, and a warning is raised only because the program asked for that.
    is_bug = type(error).__module__ == "builtins" and not isinstance(error, (OSError, MemoryError, Warning))
    return is_bug or isinstance(error, TritonExtError)

"""A launch that can be made again without its program. `reproducers` and `recorded` open into this."""

import re
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from triton.tools.tensor_descriptor import TensorDescriptor

from .. import host
from ..core import settings, switch
from ..core.errors import TritonExtError
from ..hooks import control
from ..launches.copies import is_descriptor, span_of, tensor_of
from ..launches.memory import Memory, Pointer
from . import sides

DAMAGE = OSError, LookupError, TypeError, ValueError, AttributeError, OverflowError
"""What reading a damaged file into a launch may raise."""
_DESCRIPTOR = ("shape", "strides", "block_shape", "padding", "round_f32_to_tf32")


class Array(NamedTuple):
    size: int
    """In bytes."""
    alignment: int
    """Its address, modulo `memory.ALIGNMENT`."""
    content: Callable[[], Iterable[bytes]]
    """Gives its bytes in parts. If they end before the array does, they repeat."""

    def create(self, device: Any) -> Memory:
        memory, filled = Memory.allocate(self.size, self.alignment, device), 0
        for part in self.content():
            memory.part(filled, len(part)).write(part)
            filled += len(part)
        while 0 < filled < self.size:
            rest = memory.part(filled, filled)
            rest.fill_from(memory.part(0, rest.size))
            filled += rest.size
        return memory


def describe(value: Any, starts: Sequence[int]) -> Any:
    """Return an argument as JSON holds it. `starts` has the address of each array."""
    if is_descriptor(value):
        fields = {name: getattr(value, name) for name in _DESCRIPTOR if hasattr(value, name)}
        return {"descriptor": fields, "base": describe(value.base, starts)}
    if (tensor := tensor_of(value)) is None:
        return value
    if not value.data_ptr():
        return None
    start = max(each for each in starts if each <= span_of(tensor)[0])
    return {"array": starts.index(start), "offset": value.data_ptr() - start}


def _check(name: str, kind: str, described: Any, arrays: Sequence[Array]) -> None:
    """A GPU would take a wrong argument for an address."""
    if kind.startswith("tensordesc"):
        _check(name, "*", described["base"], arrays)
    elif not kind.startswith("*"):
        if not isinstance(described, int | float):
            raise ValueError(f"the argument {name} is {described!r}, and not a number")
    elif described not in (None, 0):
        if not isinstance(described, dict) or described["array"] not in range(len(arrays)):
            raise ValueError(f"the argument {name} points to none of the arrays")
        if described["offset"] not in range(arrays[described["array"]].size + 1):
            raise ValueError(f"the offset {described['offset']} of {name} is outside its array")


def _value(described: Any, arrays: Sequence[Memory]) -> Any:
    if not isinstance(described, dict):
        return described
    if "descriptor" in described:
        # A launch from an earlier release lacks the fields that this one's launcher has come to read.
        defaults = {name: value for name, value in vars(TensorDescriptor).items() if name in _DESCRIPTOR}
        return SimpleNamespace(**defaults | described["descriptor"], base=_value(described["base"], arrays))
    return Pointer(arrays[described["array"]], described["offset"])


def make_private(draft: Path) -> None:
    """Call this while a draft is still in its folder of drafts, which only its owner can enter."""
    for path in (draft, *draft.glob("*")):
        path.chmod(stat.S_IRWXU if path.is_dir() else stat.S_IRUSR | stat.S_IWUSR)


def kernel_name(ttir: str) -> str:
    if not (found := re.search(r'tt\.func public @"?([^"(]+)', ttir)):
        raise ValueError("its TTIR has no kernel")
    return found[1]


@dataclass(frozen=True)
class SavedLaunch:
    ttir: str
    options: dict[str, Any]
    settings: dict[str, Any]
    """The fields of the plugin's `Settings` that belong to the kernel."""
    grid: sides.Grid
    arrays: Sequence[Array]
    signature: dict[str, str]
    """Each argument's kind, such as `*fp32`, by its name."""
    arguments: Sequence[Any]
    """As `describe` gives them."""
    target: str = ""
    """Empty if it suits any GPU."""
    constants: dict[str, str] = field(default_factory=dict)
    """Its constexprs, which TTIR has no names for. They are only shown."""

    def __post_init__(self) -> None:
        kernel_name(self.ttir)
        if len(self.grid) != 3 or not all(type(side) is int and side > 0 for side in self.grid):
            raise ValueError(f"the grid {list(self.grid)} is not three whole numbers above 0")
        if len(self.signature) != len(self.arguments):
            raise ValueError(f"it has {len(self.arguments)} arguments for a kernel of {len(self.signature)}")
        for (name, kind), described in zip(self.signature.items(), self.arguments, strict=True):
            _check(name, kind, described, self.arrays)

    @property
    def name(self) -> str:
        return kernel_name(self.ttir)

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays)

    def compile(self, target: str, ours: bool, **overrides: Any) -> Any:
        """Compile one side with this release of Triton. `overrides` are further fields of `Settings`."""
        if self.target not in ("", target):
            raise TritonExtError(f"it is a launch on {self.target}, and this GPU is {target}")
        control.attach()
        ttir = host.port_ttir(self.ttir, target.partition(":")[0])
        with switch.pinned(settings.current()._replace(**self.settings | overrides) if ours else None):
            kernel = sides.compile_ir(ttir, self.options, self.signature, host.gpu_target(target))
        kernel.src.saved_constants = self.constants
        return kernel

    def values(self, device: Any) -> list[Any]:
        """Return what a launcher takes, with the arrays on torch's `device` or else on the host."""
        arrays = [array.create(device) for array in self.arrays]
        # For the descriptors that a kernel makes itself.
        host.triton.set_allocator(lambda size, *_: Pointer(Memory.allocate(size, device=device)))
        return [_value(described, arrays) for described in self.arguments]

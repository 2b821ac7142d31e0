"""What the library's passes make of one launch. lib/Launch/Launch.h has the other side."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import host
from ..compiler import passes
from ..core import library
from ..host.assembly import Registers
from ..sass.launch import Launch

_COUNT_TRAFFIC, _PROFILE_LAUNCH = "count-traffic", "profile-launch"
_ARRAY_BITS = 44


def _numbers(value: Any, keeps_descriptors: bool) -> Iterator[int]:
    """Yield the arguments that TTIR has for one of a record's."""
    if not isinstance(value, dict):
        yield (value + 2**63) % 2**64 - 2**63 if isinstance(value, int) else 0
    elif fields := value.get("descriptor"):
        extents = [*fields["shape"], *fields["strides"]]
        yield from (*_numbers(value["base"], False), *extents)
        if not keeps_descriptors:
            yield from (0, *[0] * ("round_f32_to_tf32" in fields), *extents)
    else:
        yield (value["array"] + 1 << _ARRAY_BITS) + value["offset"]


def _contents(array: dict[str, Any]) -> str:
    if "float" in array["dtype"]:
        return "0:"
    numbers = [next(_numbers(int(each), False)) for each in array.get("values") or array.get("range", [0])]
    return "".join(f"{each}:" for each in numbers) if "values" in array else "~".join(map(str, numbers))


def _options(launch: Launch) -> str:
    keeps_descriptors = "!tt.tensordesc" in launch.ttir.partition("tt.func public")[2].partition("\n")[0]
    lists = {
        "arguments": [n for value in launch.record["arguments"] for n in _numbers(value, keeps_descriptors)],
        "grid": launch.grid,
        "contents": list(map(_contents, launch.record["arrays"])),
    }
    options = (f"{name}={','.join(map(str, items))}" for name, items in lists.items() if items)
    return f"{{{' '.join(options)}}}"


def _run(ir: str, pipeline: str, is_ttir: bool) -> library.Report:
    module = library.Module(
        library.Context(host.RELEASE), host.generic_form(host.parse(ir, host.new_context())), is_ttir
    )
    return module.run(pipeline)[1]


class Traffic(NamedTuple):
    floor_bytes: int
    """Each byte counts once if the launch reads what it held before, and once if the launch writes it."""
    fails_assertion: bool


def traffic(launch: Launch, view_bytes: Sequence[int]) -> Traffic | None:
    """`view_bytes` has the most that the arguments reach of each array. Give None for unfollowed code."""
    if not (found := _run(launch.ttir, _COUNT_TRAFFIC + _options(launch), True)[_COUNT_TRAFFIC]):
        return None
    limits = list(map(min, view_bytes, launch.array_bytes))
    moved = sum(sum(map(min, found[way], limits)) for way in ("read", "written"))
    return Traffic(round(moved), found["fails_assertion"])


def cost(launch: Launch, ttgir: str, registers: Registers, use_gpu: str) -> tuple[passes.Prediction, bool]:
    """Also return whether the launch tells how often each loop runs."""
    estimate = passes.EstimateCost(
        *registers, compulsory_bytes=math.ceil(launch.floor_bytes / math.prod(launch.grid))
    )
    report = _run(ttgir, f"{use_gpu}{_PROFILE_LAUNCH}{_options(launch)},{estimate}", False)
    return passes.Prediction.from_json(report[estimate.NAME]), report[_PROFILE_LAUNCH]

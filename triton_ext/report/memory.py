"""The map of a kernel's shared and tensor memory, from Triton's real allocation."""

import re
from typing import Any, NamedTuple

from .. import host
from ..core import library
from ..core.errors import TritonExtError
from ..host.allocation import Allocator

_SHARED_ADDRESS = (
    r"ptr addrspace\(3\) (?:nonnull )?"
    r"(?:@global_smem|getelementptr [\w ]*\(i8, ptr addrspace\(3\) @global_smem, i\d+ (\d+)\))"
)


class AddressSlot(NamedTuple):
    """The shared memory in which `tcgen05.alloc` leaves the address of the tensor memory."""

    offset: int
    read_at_exit: bool


def find_address_slot(llir: str) -> AddressSlot | None:
    """Read the slot from the lowered kernel: no allocation pass knows of it.

    It is free again once all warps have loaded it, if the deallocation uses that load too. Code of any other
    form is taken to need it until the kernel ends.
    """
    call = re.search(r"^.*tcgen05\.alloc\b.*$", llir, re.M)
    if not call:
        return None
    if not (address := re.search(_SHARED_ADDRESS, call[0])):
        raise TritonExtError("cannot tell where tcgen05.alloc writes its address")

    loaded, is_released = set(), False
    for line in llir[call.end() + 1 :].splitlines():
        load = re.match(rf"\s*(%\S+) = load i32, {_SHARED_ADDRESS}", line)
        if load and load[2] == address[1]:
            loaded.add(load[1])
        elif loaded and "@llvm.nvvm.barrier" in line:
            is_released = True
            break
        elif "addrspace(3)" in line or not line.strip():
            break

    casts = dict(re.findall(r"(%\S+) = (?:inttoptr|ptrtoint|zext|trunc) [^%\n]*(%\S+) to", llir))

    def is_loaded(value: str) -> bool:
        return value in loaded or (value in casts and is_loaded(casts[value]))

    frees = re.findall(r"tcgen05\.dealloc\b.*", llir)
    keeps_address = all(any(map(is_loaded, re.findall(r"%[\w.]+", free))) for free in frees)
    return AddressSlot(int(address[1] or 0), not (is_released and keeps_address))


def map_memory(allocated: str, sizes: dict[str, list[int]], slot: AddressSlot | None) -> dict[str, Any]:
    options = [f"{name}={','.join(map(str, values))}" for name, values in sizes.items() if values]
    if slot:
        options += [f"slot-offset={slot.offset}", f"slot-read-at-exit={int(slot.read_at_exit)}"]
    passes = "map-memory{" + " ".join(options) + "}"
    return dict(library.run(allocated, passes, host.RELEASE).report["map-memory"])


def survey(allocated: str, allocator: Allocator, llir: str, launch_bytes: int) -> dict[str, Any]:
    """Return the map. `launch_bytes` is the compiled kernel's `metadata.shared`."""
    found = map_memory(allocated, allocator.measure(allocated), find_address_slot(llir))
    shared, kernel = found["shared"], found["functions"][0]
    if shared["total"] != (theirs := shared.pop("allocated")) or theirs > launch_bytes:
        raise TritonExtError(
            f"the buffers end at byte {shared['total']}, but Triton allocated {theirs} "
            f"and launches with {launch_bytes}"
        )
    # The lowering and the profiler append to the allocation: barriers between a cluster's blocks, say.
    if added := launch_bytes - theirs:
        function = {"op": "tt.func", "source": ""}
        kernel["buffers"].append(
            function
            | {"id": len(kernel["buffers"]), "kind": "reserved", "space": "shared"}
            | {"offset": theirs, "size": added, "shares_bytes_with": []}
            | {"live": [[0, kernel["steps"] - 1]], "last_needed_by": function}
        )
        shared["total"] += added
        shared["lower_bound"] += added
    return found

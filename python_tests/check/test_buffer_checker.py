"""The checker accepts what the buffer passes do, and nothing that only looks like it."""

import pytest

from support.buffer_kernels import ALLOC, FREE, LOAD, STORE, generic, module_of
from triton_ext.core import library

USE = "tt.store %at, %y : !pointers"
COPY = "%copy = ttg.async_copy_global_to_local %at, %a : !pointers -> !buffer"
COMMIT = "%group = ttg.async_commit_group tokens %copy"
WAIT = "%done = ttg.async_wait {num = 0 : i32}"
EARLY_WAIT = "%early = ttg.async_wait {num = 1 : i32}"
LOOP = "scf.for %k = %n to %n step %n : i32 {"
VIEW = "%view = ttg.memdesc_subslice %a[0] : !buffer -> !buffer"
VIEW_LOAD = "%y = ttg.local_load %view : !buffer -> !values"
EXPOSE = "%address = builtin.unrealized_conversion_cast %a : !buffer to i32"


def difference(before, after):
    return library.check(generic(module_of(*before)), generic(module_of(*after)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([ALLOC, STORE, FREE], []),
        ([ALLOC, STORE, LOAD, "ttg.local_store %y, %a : !values -> !buffer"], []),
        ([ALLOC, STORE, LOAD, USE, FREE], [ALLOC, STORE, LOAD, FREE, USE]),
        ([ALLOC, STORE, LOAD, USE], [ALLOC, STORE, LOAD, FREE, USE]),
        ([ALLOC, LOAD, COPY, COMMIT, WAIT, USE, FREE], [ALLOC, LOAD, COPY, COMMIT, WAIT, FREE, USE]),
    ],
    ids=[
        "unread buffer",
        "read only to write itself",
        "moved dealloc",
        "added dealloc",
        "dealloc after wait",
    ],
)
def test_accepts(before, after):
    assert difference(before, after) is None


DROPPED, FREED, RUNNING = "was dropped", "after its dealloc", "may still be running"


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ([ALLOC, STORE, LOAD, USE], [ALLOC, LOAD, USE], DROPPED),
        ([ALLOC, VIEW, STORE, VIEW_LOAD, USE], [ALLOC, VIEW, VIEW_LOAD, USE], DROPPED),
        ([ALLOC, STORE, EXPOSE], [ALLOC, EXPOSE], DROPPED),
        (["ttg.local_store %x, %theirs : !values -> !buffer"], [], DROPPED),
        ([ALLOC, STORE, LOAD, USE, FREE], [ALLOC, STORE, FREE, LOAD, USE], FREED),
        ([ALLOC, STORE, VIEW, VIEW_LOAD, USE, FREE], [ALLOC, STORE, VIEW, FREE, VIEW_LOAD, USE], FREED),
        ([ALLOC, STORE, LOOP, LOAD, USE, "}", FREE], [ALLOC, STORE, LOOP, LOAD, USE, FREE, "}"], FREED),
        ([], ["ttg.local_dealloc %theirs : !buffer"], "was added"),
        ([ALLOC, LOAD, USE, COPY, COMMIT, WAIT, FREE], [ALLOC, LOAD, USE, COPY, COMMIT, FREE, WAIT], RUNNING),
        ([ALLOC, LOAD, USE, COPY, COMMIT, WAIT, FREE], [ALLOC, LOAD, USE, COPY, COMMIT, WAIT], RUNNING),
        (
            [ALLOC, LOAD, USE, COPY, COMMIT, EARLY_WAIT, WAIT, FREE],
            [ALLOC, LOAD, USE, COPY, COMMIT, EARLY_WAIT, FREE, WAIT],
            RUNNING,
        ),
        ([ALLOC, LOAD, EXPOSE, USE, FREE], [ALLOC, LOAD, EXPOSE, FREE, USE], RUNNING),
    ],
    ids=[
        "store to a read buffer",
        "store read through a view",
        "store to an exposed buffer",
        "store to the caller's buffer",
        "dealloc before a load",
        "dealloc before a load of a view",
        "dealloc inside the loop",
        "dealloc of the caller's buffer",
        "dealloc before the wait",
        "dealloc dropped after the wait",
        "dealloc after too early a wait",
        "dealloc of an exposed buffer",
    ],
)
def test_rejects(before, after, reason):
    assert reason in (difference(before, after) or "accepted")

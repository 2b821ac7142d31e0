"""What keeps a compiled kernel from launching."""

from typing import NamedTuple

from . import Report

THREADS = 1024
"""The most in a block, for both vendors."""
_TENSOR_COLUMNS = 512
_RESOURCES = {"threads": "threads", "shared": "bytes of shared memory", "tensor": "columns of tensor memory"}


class Excess(NamedTuple):
    space: str
    needed: int
    limit: int

    def __str__(self) -> str:
        return f"it needs {self.needed:,} {_RESOURCES[self.space]}, and a block may have {self.limit:,}"


def excess(shared: tuple[int, int], tensor_columns: int, threads: int) -> Excess | None:
    """`shared` has the bytes that a block needs, and the target's limit."""
    needs = (
        Excess("shared", *shared),
        Excess("tensor", tensor_columns, _TENSOR_COLUMNS),
        Excess("threads", threads, THREADS),
    )
    return next((need for need in needs if need.needed > need.limit), None)


def excess_of(kernel: Report) -> Excess | None:
    """An earlier report does not tell its threads."""
    shared, tensor = kernel["memory"]["shared"], kernel["memory"]["tensor"]
    return excess((shared["total"], shared["limit"]), tensor["total"], kernel.get("threads", 0))


def drop_void_predictions(kernel: Report) -> None:
    """A kernel that cannot launch has no time."""
    if excess_of(kernel):
        kernel["layouts"]["predictions"] = None

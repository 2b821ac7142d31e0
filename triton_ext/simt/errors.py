"""The ways in which running a kernel can fail."""


class ExecutionError(Exception):
    """The kernel did something that has no defined outcome on a GPU."""


class UnknownInstruction(ExecutionError):
    """The executor does not model this instruction."""


class BadAccess(ExecutionError):
    """A memory access is out of bounds or misaligned."""


class Race(ExecutionError):
    """Two warps touched one address with no barrier between them, and one changed it."""

"""The ways in which running a kernel can fail."""


class ExecutionError(Exception):
    """The kernel did something that has no defined outcome on a GPU, or that the executor cannot run."""


class UnknownInstruction(ExecutionError):
    """The executor does not model this instruction."""


class BadAccess(ExecutionError):
    """A memory access is out of bounds or misaligned."""


class Race(ExecutionError):
    """Two accesses touched one address with nothing to order them, and one changed it."""


class DeviceAssertion(ExecutionError):
    """A `tl.device_assert` failed."""


class LaunchTooLarge(ExecutionError):
    """The launch has more threads or memory than the executor takes."""


class RunAgain(Exception):
    """The race check needs a record that it has not kept. It keeps it now, and the launch starts again."""


class RaceWarning(RuntimeWarning):
    """A race, where the program asked to run on."""

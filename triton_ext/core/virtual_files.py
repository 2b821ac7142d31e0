"""A file that was made on a virtual GPU counts instructions, and must not steer a real one."""

import re

apply_here = False
"""Set only where no code can reach a real GPU."""


def is_refused(gpu_name: str) -> bool:
    """Take the name that a file gives for its GPU."""
    return not apply_here and bool(re.match(r"[\W_]*virtual[\W_]", gpu_name, re.I))

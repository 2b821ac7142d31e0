"""What a kernel's IR says about running it on copies of its arrays, and about comparing the results."""

import functools
from typing import NamedTuple

from ..core import interruptions, library

_PASS = "describe-kernel"


class Facts(NamedTuple):
    least_mantissa: int
    """The stored mantissa bits of the coarsest float that it narrows to, reduces in or multiplies in."""
    makes_integers_of_floats: bool
    takes_addresses: bool
    """Whether it may take addresses from its data, and so reach memory that no argument shows."""


@functools.lru_cache(maxsize=16)
def facts_of(text: str) -> Facts:
    """Take TTIR or TTGIR."""
    from .. import host

    generic = host.generic_form(host.parse(text, host.new_context()))
    return Facts(**library.Module(library.Context(host.RELEASE), generic, is_ttir=True).run(_PASS)[1][_PASS])


def stays_in_arguments(text: str) -> bool:
    """A kernel whose IR is missing or unreadable may reach any memory."""
    try:
        return bool(text) and not facts_of(text).takes_addresses
    except RuntimeError:
        interruptions.reraise()
        return False

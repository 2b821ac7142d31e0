"""What a kernel's IR says about running it on copies of its arrays, and about comparing the results."""

import functools
from typing import Any, NamedTuple

from ..core import interruptions, library


class Facts(NamedTuple):
    takes_addresses: bool
    """Whether it may take addresses from its data, and so reach memory that no argument shows."""
    arrays_of_tickets: list[int]
    """The positions, among its arrays, of those that depend on which thread's atomic comes first."""
    write_only_arrays: list[int]
    """The same for those that it stores to, and neither reads nor hands on."""
    read_only_arrays: list[int]
    steering_arguments: list[int]
    """The positions, among all its arguments, of the integers that reach an address, a mask or control."""


def _report(text: str, name: str, options: str = "") -> Any:
    from .. import host

    generic = host.generic_form(host.parse(text, host.new_context()))
    return library.Module(library.Context(host.RELEASE), generic, is_ttir=True).run(name + options)[1][name]


@functools.lru_cache(maxsize=16)
def facts_of(text: str) -> Facts:
    """Take TTIR or TTGIR."""
    return Facts(**_report(text, "describe-kernel"))


def stays_in_arguments(text: str) -> bool:
    """A kernel whose IR is missing or unreadable may reach any memory."""
    try:
        return bool(text) and not facts_of(text).takes_addresses
    except RuntimeError:
        interruptions.reraise()
        return False


def with_noise(ttir: str, fuses: bool) -> str:
    """Return TTIR that takes a seed as a further argument, or nothing if no rounding can change."""
    return str(_report(ttir, "write-noisy-kernel", "" if fuses else "{unfused}"))

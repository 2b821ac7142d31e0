"""Parses the modules that users name on the command line."""

import functools
import re

from ..core.errors import TritonExtError
from ..core.files import label
from . import mistakes
from .worker import Worker

path_argument = functools.partial(mistakes.ir_path, "TTGIR")
read = functools.partial(mistakes.read_ir, "TTGIR")


def generic_form(text: str, name: str) -> str:
    from .. import host

    generic = host.generic_form(host.parse(text, host.new_context(), "input"))
    # Ops without a location of their own got the temporary copy's; MLIR takes any byte as \XX.
    quoted = "".join(f"\\{byte:02X}" for byte in name.encode(errors="replace"))
    return re.sub(r'(?<=loc\(")[^"]*/input(?=":)', lambda _: quoted, generic)


def to_generic_form(worker: Worker, path: str, text: str) -> str:
    """Return the module as the library reads it. Text that already is so is not shown to Triton."""
    if re.search(r'^\s*"builtin\.module"\(', text, re.M):
        return text
    try:
        return worker.call(generic_form, text, label(path))
    except TritonExtError as error:
        raise TritonExtError(f"{label(path)}: {error}") from None

"""Reads the modules that users name on the command line."""

import re
import sys

from ..core.errors import TritonExtError
from .worker import Worker

MAX_BYTES = 64 << 20


def label(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read(path: str) -> str:
    """Return the text of a file, or of standard input for "-"."""
    try:
        with open(
            sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-"
        ) as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TritonExtError(f"{label(path)}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TritonExtError(f"{label(path)}: not UTF-8 text") from None
    if len(text) > MAX_BYTES:
        raise TritonExtError(f"{label(path)}: larger than the limit of {MAX_BYTES >> 20} MiB")
    if not text.strip():
        raise TritonExtError(f"{label(path)}: the file is empty")
    return text


def _generic_form(text: str, name: str) -> str:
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
        return worker.call(_generic_form, text, label(path))
    except TritonExtError as error:
        raise TritonExtError(f"{label(path)}: {error}") from None

"""The file of winners that `triton-ext bench` writes and TRITON_EXT_CHOICES applies (docs/bench.md).

A *variant* is one kernel with its constants and options, known by a digest of those. The settings hold only
the file's path and digest, since inductor copies them into the source of every kernel.
"""

import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import files, library, virtual_files
from .errors import StaleFileWarning, TritonExtError

FORMAT_VERSION = 1
SIDES = ("stock", "ours")
_AGAIN = "Run `triton-ext bench` again"


class _Choices(NamedTuple):
    path: str
    gpu: str
    is_refused: bool
    target: str
    triton: str
    names: frozenset[str]
    winners: dict[str, str]
    """By variant."""


_known: dict[str, _Choices] = {}


def variant_of(ttir: Any, options: Mapping[str, Any]) -> str:
    """Moving a kernel to another line or file leaves it the same variant."""
    launch = options["num_warps"], options["num_stages"], options["num_ctas"]
    return hashlib.sha256(f"{launch}{ttir.str_nodebug()}".encode()).hexdigest()[:16]


def document(target: str, gpu: str, triton: str, kernels: Iterable[dict[str, Any]], **more: Any) -> str:
    origin = {"target": target, "gpu": gpu, "triton": triton, "build": library.build_id()}
    return json.dumps(
        {"format_version": FORMAT_VERSION, **origin, **more, "kernels": list(kernels)}, indent=1
    )


def _is_choice(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("kernel"), str)
        and str(entry.get("winner")).lower() in SIDES
        and isinstance(entry.get("variants"), list)
        and all(isinstance(variant, str) for variant in entry["variants"])
    )


def refer_to(path: str) -> str:
    """Read the file, and return a reference to what it holds now."""
    path = os.path.abspath(path)
    found = files.read_versioned(
        path, FORMAT_VERSION, "bench", target=str, triton=str, build=str, kernels=list
    )
    for number, entry in enumerate(found["kernels"], 1):
        if not _is_choice(entry):
            raise TritonExtError(
                f'{path}: kernel {number} needs a "kernel", its "variants", and "stock" or "ours" as "winner"'
            )
    target = found["target"].lower()
    names = frozenset(entry["kernel"] for entry in found["kernels"])
    winners = {name: entry["winner"].lower() for entry in found["kernels"] for name in entry["variants"]}
    gpu = str(found.get("gpu"))
    is_refused = virtual_files.is_refused(gpu)
    # Without the timings, so that another run with the same winners keeps the caches.
    digest = hashlib.sha256(repr((target, is_refused, sorted(winners.items()))).encode()).hexdigest()[:16]
    reference = f"{digest}:{path}"
    _known[reference] = _Choices(path, gpu, is_refused, target, found["triton"], names, winners)
    if not is_refused and found["build"] != library.build_id():
        _warn(f"{path} is stale: it was timed with another build of triton_ext, and still applies. {_AGAIN}")
    return reference


def renew(reference: str) -> str:
    """Take a reference that another process may have made, and return one that this process can follow."""
    known = _known.get(reference)
    if not reference or (known and known.is_refused == virtual_files.is_refused(known.gpu)):
        return reference
    try:
        return refer_to(reference.partition(":")[2])
    except TritonExtError as error:
        _warn(f"{error}. The plugin's own predictions choose")
        return ""


def _warn(message: str) -> None:
    warnings.warn(f"TRITON_EXT_CHOICES: {message}", StaleFileWarning, stacklevel=1)


def chooses_stock(reference: str, kernel: str, variant: str, target: str, triton: str) -> bool:
    """Stock's code is always a safe choice, so a stale file is only warned of."""
    choices = _known[reference]
    if choices.is_refused:
        _warn(f"{choices.path} was made on a virtual GPU, and is applied only there. {_AGAIN} on this one")
        return False
    if choices.target != target:
        _warn(f"{choices.path} was timed on {choices.target}, and is not applied to {target}. {_AGAIN}")
        return False
    if choices.triton != triton:
        _warn(
            f"{choices.path} is stale: it was timed with Triton {choices.triton}, and still applies. {_AGAIN}"
        )
    if variant not in choices.winners and kernel in choices.names:
        _warn(
            f"{choices.path} is stale for kernel {kernel}: it was timed with other source, constants or "
            f"options, so the plugin's own prediction chooses. {_AGAIN}"
        )
    return choices.winners.get(variant) == "stock"

"""What Triton's compiled kernels, and the entries of its cache, say about themselves."""

import functools
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .facts import stays_in_arguments

_NO_INSTRUCTION = re.compile(r"^\s*(\.|;|//|\$L__(tmp|func)).*\n", re.M)
_PRINTS_OR_LOOPS_IN_ASSEMBLY = re.compile(r"tt\.print |inline_asm .*\b(bra|s_cbranch)")
_POLLS = re.compile(r"tt\.atomic_|isVolatile = true|cacheModifier = cv|pure = false")


class Traits(NamedTuple):
    code: str
    """A digest of the machine code, without the directives that carry line numbers."""
    stays_in_arguments: bool
    """False if it may take addresses from its data, and so reach memory that no argument shows."""
    stock_compiles: bool
    """False if stock's pipeline may end the process on it."""
    can_run_unnoticed: bool
    """Whether a launch on copies leaves no trace, and ends: it neither prints nor waits for a store."""


@functools.lru_cache(maxsize=64)
def _digest(code: str, shared_bytes: int) -> str:
    """One comparison asks for it several times."""
    return hashlib.sha256(f"{shared_bytes} {_NO_INSTRUCTION.sub('', code)}".encode()).hexdigest()


def _traits(texts: Mapping[str, Any], metadata: Mapping[str, Any]) -> Traits:
    # A cache that keeps only binaries leaves nothing to compare.
    digest = _digest(texts.get("ptx") or texts.get("amdgcn") or metadata["hash"], metadata["shared"])
    stays = stays_in_arguments(ir := texts.get("ttir") or texts.get("ttgir", ""))
    is_noticed = _PRINTS_OR_LOOPS_IN_ASSEMBLY.search(ir) or ("scf.while" in ir and _POLLS.search(ir))
    return Traits(digest, stays, metadata.get("triton_ext_stock_compiles", True), stays and not is_noticed)


def traits(kernel: Any) -> Traits:
    return _traits(kernel.asm, kernel.metadata._asdict())


def traits_in_cache(key: str, name: str) -> Traits:
    """For a kernel that was just compiled, and of which inductor has kept only the binary."""
    from triton.runtime.cache import get_cache_manager

    paths = map(Path, get_cache_manager(key).get_group(f"{name[:150]}.json").values())
    kinds = ".json", ".ttir", ".ttgir", ".ptx", ".amdgcn"
    texts = {path.suffix[1:]: path.read_text(encoding="utf-8") for path in paths if path.suffix in kinds}
    return _traits(texts, json.loads(texts["json"]))


def leaves(kinds: dict[Any, Any], values: Sequence[Any]) -> Iterator[tuple[str, str, Any]]:
    """Yield the name, kind and value of each argument that is not a constant, with tuples taken apart."""
    for (name, kind), value in zip(kinds.items(), values, strict=True):
        if isinstance(kind, tuple):
            yield from leaves({f"{name}[{index}]": member for index, member in enumerate(kind)}, value)
        elif kind != "constexpr":
            yield str(name), kind, value


def kinds_of(kinds: Iterable[Any]) -> Iterator[str]:
    """Yield the kinds alone of what `leaves` yields."""
    for kind in kinds:
        if isinstance(kind, tuple):
            yield from kinds_of(kind)
        elif kind != "constexpr":
            yield kind


def has_bare_address(kinds: dict[Any, Any], values: Sequence[Any]) -> bool:
    return any(
        kind[0] == "*" and isinstance(value, int) and value for _, kind, value in leaves(kinds, values)
    )


def portable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the options that name another machine's files, tools or GPU."""
    local = "arch", "backend_name", "extern_libs", "ir_override", "ptx_version", "warp_size"
    return {name: value for name, value in options.items() if name not in local and value is not None}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def options_of(metadata: Mapping[str, Any], ttgir: str) -> dict[str, Any]:
    """Return a kernel's metadata in a form that compiles it again. Backends ignore what is no option."""
    options = {name: _frozen(value) for name, value in metadata.items()}
    # The metadata has the warps of a launch, which restructured loops and warp specialization change. The
    # module's attribute is read as text, because a cache may hold another release's TTGIR, on which Triton's
    # parser fails or aborts.
    if isinstance(loops := metadata.get("triton_ext_loops"), dict) and "warps_before" in loops:
        options["num_warps"] = loops["warps_before"]
    elif asked := re.search(r'"ttg\.num-warps" = (\d+)', ttgir):
        options["num_warps"] = int(asked[1])
    return options

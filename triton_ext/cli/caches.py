"""Where Triton and inductor keep their kernels, and what an entry says of how its kernel was compiled."""

import getpass
import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ..core import files
from ..core.errors import TritonExtError
from ..launches import code
from ..report import constexprs

_HEAD_BYTES = 1 << 16


class Entry(NamedTuple):
    """For a kernel with no metadata beside it, all is empty."""

    target: str = ""
    options: tuple[tuple[str, Any], ...] = ()
    switches: tuple[tuple[str, str], ...] = ()
    """Triton's boolean environment variables. The others may name programs to run, so they are ignored."""
    is_disjoint: bool = False
    keeps_order: bool = False
    is_generated: bool | None = None
    """Only a kernel that the plugin compiled says so."""
    constants: tuple[tuple[str, str], ...] = ()
    """Its constexprs. Only a saved launch has them."""
    is_named_by_tool: bool = False
    grid: tuple[int, ...] = ()
    arguments: tuple[int | None, ...] = ()
    """The values of its integers. Only a saved launch has these and the grid."""


def usual_folders() -> list[Path]:
    triton = os.environ.get("TRITON_CACHE_DIR") or Path(os.environ.get("TRITON_HOME", "~"), ".triton/cache")
    user = re.sub(r'[\\/:*?"<>|]', "_", getpass.getuser())
    inductor = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or Path(
        tempfile.gettempdir(), f"torchinductor_{user}"
    )
    return [Path(triton).expanduser(), Path(inductor, "triton")]


def _beside(path: Path, suffix: str) -> str | None:
    found = (file for each in (suffix, suffix.upper()) if (file := path.with_suffix(each)).is_file())
    return next(map(str, found), None)


def _is_inductors(ttir: str) -> bool:
    """Whether its source, if that is still there, is a kernel that inductor generated."""
    source = re.search(r'loc\("([^"]+\.py)":', ttir)
    if not (source and os.path.isfile(source[1]) and os.access(source[1], os.R_OK)):
        return False
    with open(source[1], encoding="utf-8", errors="replace") as file:
        return bool(re.search(r"^@triton_heuristics\.(?!user_autotune)", file.read(_HEAD_BYTES), re.M))


def _integers(values: Any) -> tuple[int | None, ...]:
    return tuple(each if type(each) is int else None for each in values) if isinstance(values, list) else ()


def entry_of(path: Path, ttir: str) -> Entry:
    metadata = files.read_object(name) if (name := _beside(path, ".json")) else {}
    ttgir = files.read(name) if metadata and (name := _beside(path, ".ttgir")) else ""
    gpu, options = metadata.get("target"), code.portable(code.options_of(metadata, ttgir))
    is_option = re.compile(r"(?!triton_ext|(hash|target|constants)$)[a-z]").match
    launch = metadata if "format_version" in metadata else {}
    generated = metadata.get("triton_ext_generated", launch.get("generated"))
    grid, arguments = _integers(launch.get("grid")), _integers(launch.get("arguments"))
    return Entry(
        f"{gpu.get('backend')}:{gpu.get('arch')}" if isinstance(gpu, dict) else "",
        tuple((key, value) for key, value in options.items() if is_option(key)),
        tuple((key, value) for key, value in options.items() if key.isupper() and value in ("true", "false")),
        metadata.get("triton_ext_disjoint", launch.get("disjoint")) is True or _is_inductors(ttir),
        metadata.get("triton_ext_keep_order") is True,
        generated if isinstance(generated, bool) else None,
        tuple(constants.items()) if isinstance(constants := metadata.get("constants"), dict) else (),
        "target" in metadata or "format_version" in metadata,
        tuple(max(size or 0, 0) for size in grid),
        arguments,
    )


def constants_beside(path: Path) -> dict[str, str]:
    """They are only shown, so a file that cannot be read just tells none."""
    try:
        return constexprs.named_in(files.read(name)) if (name := _beside(path, ".source")) else {}
    except TritonExtError:
        return {}

"""Finds the TTIR kernels and targets that a command is given, and compiles them without a GPU."""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import TritonExtError
from ..hooks import control
from ..targets import known_name
from . import modules
from .worker import Workers

_OPTIONS = ("num_warps", "num_stages", "num_ctas")


class Kernel(NamedTuple):
    name: str
    path: Path
    ttir: str
    options: dict[str, int]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help=".ttir files, folders of them, or a Triton cache"
    )
    parser.add_argument(
        "--target", action="append", help="such as cuda:90 (the default) or hip:gfx942; repeatable"
    )
    for option in _OPTIONS:
        flag = "--" + option.replace("_", "-")
        parser.add_argument(flag, type=int, metavar="N", help="overrides NAME.json beside NAME.ttir")
    parser.add_argument(
        "--jobs", type=int, metavar="N", default=min(os.cpu_count() or 1, 8), help="processes"
    )


def targets(arguments: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(map(known_name, arguments.target or ["cuda:90"])))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.rglob("*") if file.suffix.lower() == ".ttir" and file.is_file()):
        return found
    raise TritonExtError(f"{path}: no .ttir files in this folder")


def _options(path: Path, arguments: argparse.Namespace) -> dict[str, int]:
    """Triton's cache keeps each kernel's launch options in a JSON file beside it."""
    stored: Any = {}
    sidecars = (file for suffix in (".json", ".JSON") if (file := path.with_suffix(suffix)).is_file())
    if sidecar := next(sidecars, None):
        try:
            stored = json.loads(modules.read(str(sidecar)))
        except json.JSONDecodeError as error:
            raise TritonExtError(f"{sidecar}: not valid JSON: {error}") from None
        if not isinstance(stored, dict):
            raise TritonExtError(f"{sidecar}: expected a JSON object")
    options = {}
    for name in _OPTIONS:
        given = getattr(arguments, name)
        value, origin = (stored.get(name), sidecar) if given is None else (given, "the command line")
        if value is None:
            continue
        valid = range(33) if name == "num_stages" else (1, 2, 4, 8, 16, 32)
        if type(value) is not int or value not in valid:
            expected = "a whole number" if name == "num_stages" else "a power of two"
            raise TritonExtError(f"{origin}: {name} is {value!r}, not {expected} up to 32")
        options[name] = value
    return options


def _verify(ttir: str) -> None:
    from .. import host

    module = host.parse(host.port_ttir(ttir, "cuda"), host.new_context())
    if module.get_int_attr("ttg.num-warps") is not None:
        raise TritonExtError("this is TTGIR; expected TTIR")
    if not module.get_entry_func_name():
        raise TritonExtError("the module holds no kernel")


def workers(arguments: argparse.Namespace) -> Workers:
    if arguments.jobs < 1:
        raise TritonExtError("--jobs must be at least 1")
    return Workers(arguments.jobs)


def load(arguments: argparse.Namespace, pool: Workers) -> list[Kernel]:
    """Return the kernels, once all of them are known to parse."""
    paths = list(dict.fromkeys(file for path in arguments.paths for file in _files(Path(path))))
    stems = Counter(path.stem for path in paths)
    kernels = [
        Kernel(
            path.stem if stems[path.stem] == 1 else f"{path.parent.name[:12]}/{path.stem}",
            path,
            modules.read(str(path)),
            _options(path, arguments),
        )
        for path in paths
    ]
    verdicts = pool.map(_verify, [(kernel.ttir,) for kernel in kernels], "reading")
    for kernel, error in zip(kernels, verdicts, strict=True):
        if error:
            raise TritonExtError(f"{kernel.path}: {error}")
    return kernels


def compile_kernel(kernel: Kernel, target: str, plugin: bool) -> Any:
    """Return Triton's compiled kernel. To be called in a worker."""
    from .. import host

    gpu = host.gpu_target(target)
    with tempfile.TemporaryDirectory() as folder, control.enabled(plugin):
        path = Path(folder, "kernel.ttir")
        path.write_text(host.port_ttir(kernel.ttir, gpu.backend), encoding="utf-8")
        return host.triton.compile(str(path), target=gpu, options=kernel.options)

"""Finds the TTIR kernels and targets that a command is given, and compiles them without a GPU."""

import argparse
import contextlib
import functools
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from ..core import settings, switch
from ..core.errors import TritonExtError
from ..hooks import control
from ..report import configs
from ..targets import known_name
from . import caches, mistakes, trial
from .worker import Workers

OPTIONS = ("num_warps", "num_stages", "num_ctas")
_ON_ANY_VENDOR = (*OPTIONS, "enable_fp_fusion")
_USUAL_TARGET, _CACHED = "cuda:90", "cached"


class Kernel(NamedTuple):
    name: str
    path: Path
    ttir: str
    options: dict[str, Any]
    entry: caches.Entry = caches.Entry()

    def options_for(self, target: str) -> dict[str, Any]:
        """The vendors give some options other meanings."""
        if self.entry.target.partition(":")[0] in ("", target.partition(":")[0]):
            return self.options
        return {name: value for name, value in self.options.items() if name in _ON_ANY_VENDOR}

    @property
    def title(self) -> str:
        """A file that a person named keeps that name. A tool cuts names short, or adds hashes."""
        function = re.search(r'tt\.func public @"?([^"(]+)', self.ttir)
        return function[1] if function and self.entry.is_named_by_tool else self.path.stem

    def config(self, target: str) -> configs.Config:
        constants = dict(self.entry.constants) or caches.constants_beside(self.path)
        return configs.of(constants, self.options_for(target), self.ttir)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=functools.partial(mistakes.ir_path, "TTIR"),
        help=".ttir files, folders of them, or a cache (default: Triton's cache and inductor's)",
    )
    parser.add_argument(
        "--target",
        action="append",
        help=f"such as {_USUAL_TARGET} (the default) or `{_CACHED}`, for each kernel's own; repeatable",
    )
    for option in OPTIONS:
        flag = "--" + option.replace("_", "-")
        parser.add_argument(flag, type=int, metavar="N", help="overrides NAME.json beside NAME.ttir")
    processes = min(os.cpu_count() or 1, 8)
    parser.add_argument("--jobs", type=trial.positive, metavar="N", default=processes, help="processes")


def _in_folder(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.suffix.lower() == ".ttir" and file.is_file())


def _files(names: list[str]) -> Iterator[Path]:
    if not names:
        folders = caches.usual_folders()
        if not (found := [file for folder in folders for file in _in_folder(folder)]):
            raise TritonExtError(
                f"no kernels in {folders[0]} or {folders[1]}: run your program, or name a PATH"
            )
        yield from found
    for path in map(Path, names):
        if not (found := _in_folder(path) if path.is_dir() else [path]):
            raise mistakes.no_ttir_in(path)
        yield from found


def _options(path: Path, entry: caches.Entry, arguments: argparse.Namespace) -> dict[str, Any]:
    options = dict(entry.options)
    for name in OPTIONS:
        given = getattr(arguments, name)
        value, origin = (
            (options.get(name), path.with_suffix(".json")) if given is None else (given, "the command line")
        )
        if value is None:
            continue
        valid = range(33) if name == "num_stages" else (1, 2, 4, 8, 16, 32)
        if type(value) is not int or value not in valid:
            expected = "a whole number" if name == "num_stages" else "a power of two"
            raise TritonExtError(f"{origin}: {name} is {value!r}, not {expected} up to 32")
        options[name] = value
    return options


def _verify(ttir: str) -> list[str]:
    """Return the names of the options that some backend takes."""
    from .. import host

    module = host.parse(host.port_ttir(ttir, "cuda"), host.new_context())
    if module.get_int_attr("ttg.num-warps") is not None:
        raise TritonExtError("this is TTGIR; expected TTIR")
    if not module.get_entry_func_name():
        raise TritonExtError("the module holds no kernel")
    return host.option_names()


def _load(arguments: argparse.Namespace, pool: Workers) -> list[Kernel]:
    """Return the kernels, once all of them are known to parse."""
    found = []
    for path in dict.fromkeys(_files(arguments.paths)):
        entry = caches.entry_of(path, ttir := mistakes.read_ir("TTIR", str(path)))
        found.append(Kernel(path.stem, path, ttir, _options(path, entry, arguments), entry))
    distinct: dict[object, Kernel] = {}
    verdicts = pool.map(_verify, [(kernel.ttir,) for kernel in found], "reading")
    for kernel, names in zip(found, verdicts, strict=True):
        if isinstance(names, TritonExtError):
            raise TritonExtError(f"{kernel.path}: {names}")
        options = {name: value for name, value in kernel.options.items() if name in names}
        # A cache has a kernel once for each state of the plugin.
        identity = repr((kernel.ttir, options, kernel.entry._replace(options=())))
        distinct.setdefault(
            identity if kernel.entry.target else kernel.path, kernel._replace(options=options)
        )
    stems = Counter(kernel.name for kernel in distinct.values())
    return [
        kernel
        if stems[kernel.name] == 1
        else kernel._replace(name=f"{kernel.path.parent.name[:12]}/{kernel.name}")
        for kernel in distinct.values()
    ]


def jobs(arguments: argparse.Namespace, pool: Workers) -> list[tuple[Kernel, str]]:
    """Return each kernel with each target, by target."""
    asked = [
        name if name.lower() == _CACHED else known_name(name) for name in arguments.target or [_USUAL_TARGET]
    ]
    loaded, pairs = _load(arguments, pool), {}
    for name in asked:
        for kernel in loaded:
            if name.lower() == _CACHED and not kernel.entry.target:
                raise TritonExtError(f"{kernel.path}: no metadata beside it names a target")
            target = known_name(kernel.entry.target) if name.lower() == _CACHED else name
            pairs[kernel.path, target] = kernel, target
    others = sorted({kernel.entry.target for kernel in loaded} - {"", _USUAL_TARGET})
    if others and not arguments.target:
        hint = (
            f"compiling for {_USUAL_TARGET}. For the cache's own {', '.join(others)}, give --target {_CACHED}"
        )
        print(f"triton-ext: {hint}", file=sys.stderr)
    return list(pairs.values())


@contextlib.contextmanager
def as_cached(kernel: Kernel, target: str) -> Iterator[settings.Settings]:
    """Set Triton's environment variables as the cache entry has them, and yield the plugin's settings."""
    control.attach()
    entry, now = kernel.entry, settings.current()
    with mock.patch.dict(os.environ, entry.switches if entry.target == target else ()):
        disjoint = "." if entry.is_disjoint else now.disjoint
        keep_order = now.keep_order or entry.keeps_order
        yield now._replace(disjoint=disjoint, keep_order=keep_order, generated=entry.is_generated)


def compile_kernel(kernel: Kernel, target: str, plugin: bool) -> Any:
    """Return Triton's compiled kernel. To be called in a worker."""
    from .. import host

    gpu = host.gpu_target(target)
    with tempfile.TemporaryDirectory() as folder, as_cached(kernel, target) as choice:
        path = Path(folder, "kernel.ttir")
        path.write_text(host.port_ttir(kernel.ttir, gpu.backend), encoding="utf-8")
        with switch.pinned(choice if plugin else None):
            return host.triton.compile(str(path), target=gpu, options=kernel.options_for(target))

"""Turns the plugin on, by a call or by TRITON_EXT. Triton and torch are loaded no sooner than needed."""

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator

from ..core import settings, switch
from ..core.errors import TritonExtError
from ..core.imports import when_imported
from . import precompile, table

_HOST = "triton_ext.host"


def attach() -> None:
    """Hook into Triton, and into torch whenever it loads. While the plugin is off the hooks do nothing."""
    from .. import host
    from ..core import library

    host.check_release()
    library.build_id()
    table.install(table.triton_at_import, attach)
    table.install(table.triton_when_on)
    table.install(table.inductor_when_on)


def _watch_compiles(_: object) -> None:
    # A Triton that we cannot patch stays usable. `attach` raises this error if the plugin is turned on.
    with contextlib.suppress(TritonExtError):
        table.install(table.triton_at_import, attach)


def start() -> None:
    """Install the first hooks, and obey TRITON_EXT. A bad value fails only the import of Triton."""
    table.install(table.dynamo_at_import)
    when_imported("triton", _watch_compiles)
    # If the working directory is gone, the error waits until the settings are read.
    with contextlib.suppress(FileNotFoundError):
        settings.anchor_paths()
    value = os.environ.get("TRITON_EXT", "")
    try:
        on = settings.flag("TRITON_EXT", value)
    except TritonExtError:
        when_imported("triton", lambda _: settings.flag("TRITON_EXT", value))
        return
    switch.turn(on)
    if on:
        # Before Triton loads, which may be halfway through one of inductor's modules.
        table.install(table.inductor_when_on)
        # In two steps, because Triton may also be loading halfway through `host`.
        when_imported(_HOST, lambda _: attach())
        when_imported("triton", lambda _: importlib.import_module(_HOST))


@functools.cache
def expose_inductor() -> None:
    """Let a watcher see inductor's launches. This must come before Triton loads, as in `start`."""
    from . import watched

    table.install(table.inductor_when_on)
    table.install(table.inductor_when_watching)
    when_imported("torch._inductor.config", watched.compile_in_process)


def _prepare() -> None:
    from . import inductor

    settings.current()
    attach()
    inductor.forget_unguarded_graphs()
    precompile.forget_stocks_packages()


def enable() -> None:
    """Compile kernels with `assign-layouts` in place of RemoveLayoutConversions from now on."""
    _prepare()
    switch.turn(True)


@contextlib.contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    """Turn the plugin on, or off if `on` is false, until the block ends. Blocks may overlap in threads."""
    if on:
        _prepare()
    try:
        with switch.turned(on):
            yield
    finally:
        if not on and switch.is_enabled():
            precompile.forget_stocks_packages()

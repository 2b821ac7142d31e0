"""Brings every Python process of a program under the `triton-ext verify` that started it.

The plan is in the environment, beside TRITON_EXT=1, so a worker finds it however it was started. A process
that never loads Triton pays next to nothing.
"""

import functools
import importlib
import itertools
import json
import os
from collections.abc import Callable
from typing import Any

from ..core.imports import when_imported
from ..hooks import control, table
from .journal import Journal

VARIABLE = "_TRITON_EXT_VERIFY"
plan: dict[str, Any] = {}
"""The command's options, and the folder of the journal."""


def _load(name: str, _: object) -> None:
    importlib.import_module(name)


def _start_worker(stock: Any, *args: Any, **options: Any) -> None:
    """A worker that is given an environment of its own may still turn the plugin on."""
    if options.get("env") is not None:
        options["env"] = {VARIABLE: json.dumps(plan), **options["env"]}
    stock(*args, **options)


def join(start: Callable[[], None]) -> None:
    """Call `start` once Triton has loaded, unless the command has ended."""
    plan.update(json.loads(os.environ[VARIABLE]))
    if not Journal(plan["journal"]).attend(may_launch=False):
        return
    table.install(table.when_verifying, _start_worker)
    control.expose_inductor()
    # Each module loads the next. The program may begin with any of them, which is then only half loaded
    # while the earlier ones end. A virtual GPU must also be there as soon as torch is.
    chain = ["triton", "triton_ext.host"]
    if plan["target"]:
        chain = ["torch", *chain, "triton_ext.simt"]
    for loaded, following in itertools.pairwise(chain):
        when_imported(loaded, functools.partial(_load, following))
    when_imported(chain[-1], lambda _: start())

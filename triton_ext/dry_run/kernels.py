"""Takes the place of a compiled kernel, and compiles no further than TTIR unless the program asks."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from .. import host
from ..core import settings
from ..host import assembly
from ..launches import code, facts
from ..trials import recorded, sides

OnLaunch = Callable[["Kernel", sides.Grid, Sequence[Any]], None]


class Kernel:
    """Has what Triton and libraries use of a `CompiledKernel` to launch it."""

    function = packed_metadata = None

    def __init__(self, source: Any, target: Any, options: dict[str, Any], is_generated: bool = False) -> None:
        """A generated kernel's source is a temporary file, so its TTIR gets no locations."""
        self.src, self.name = source, source.name
        is_gluon = source.language.name != "TRITON"
        self.ttir = (
            "" if is_gluon else host.front_end(source, target, options, has_locations=not is_generated)
        )
        declared = settings.current().disjoint
        self.entries: recorded.Record = {
            **recorded.options_of({"enable_fp_fusion": True} | options),
            "constants": sides.constants_of(self),
            "disjoint": is_generated or bool(declared and re.search(declared, self.name)),
        }
        """Those of a launch's record that do not depend on the arguments."""

    @functools.cached_property
    def facts(self) -> facts.Facts:
        return facts.facts_of(self.ttir)

    def leaves(self, values: Sequence[Any]) -> list[tuple[str, str, Any]]:
        return list(code.leaves(self.src.signature, values))


class Launchable(Kernel):
    n_max_threads = 1024

    def __init__(
        self, on_launch: OnLaunch, compile: Any, source: Any, target: Any, options: dict[str, Any]
    ) -> None:
        super().__init__(source, target, options)
        self._on_launch, self._compile = on_launch, functools.partial(compile, source, target, options)

    def launch_metadata(self, *_: Any) -> None:
        pass

    def _init_handles(self) -> None:
        pass

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        _stream, _function, _packed_metadata, _about, _enter, _leave, *values = rest
        self._on_launch(self, (int(x), int(y), int(z)), values)

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        return lambda *values, stream=None: self.run(*(*grid, 1, 1)[:3], *[None] * 6, *values)

    @functools.cached_property
    def _compiled(self) -> Any:
        kernel = self._compile()
        kernel.n_regs, kernel.n_spills = assembly.registers_of(kernel.asm)
        return kernel

    def __getattr__(self, name: str) -> Any:
        """A program may size its grid by the registers and the shared memory."""
        if name not in ("metadata", "metadata_group", "asm", "kernel", "hash", "n_regs", "n_spills"):
            raise AttributeError(name)
        return getattr(self._compiled, name)

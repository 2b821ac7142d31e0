"""One kernel as both compilers make it, from the same source and options."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import triton

from ..compiler.stage import OUTCOME
from ..core import interruptions, settings, switch
from ..core.errors import TritonExtError
from ..core.patching import replaced
from ..launches import code, launching
from ..launches.copies import Copies
from ..launches.memory import CannotCopyError
from ..report import configs

Grid = tuple[int, int, int]
raw_launcher = triton.compiler.CompiledKernel.run.fget
"""Gives a kernel's own launcher, even while launches are watched."""


class StockCannotCompileError(TritonExtError):
    """Only the plugin makes code of this kernel, so there is nothing that it could differ from."""


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]


def reason_of(error: BaseException) -> str:
    """Our own errors are worded for the user already."""
    return str(error) if isinstance(error, TritonExtError) else first_line(error)


def launch(kernel: Any, grid: Grid, values: Sequence[Any]) -> None:
    launching.submit(raw_launcher(kernel), kernel, grid, values)


def compile_ir(
    text: str, options: dict[str, Any], signature: dict[Any, Any], target: Any = None, stage: str = "ttir"
) -> Any:
    """The launcher goes by `signature`, since TTIR has taken each descriptor apart."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"kernel.{stage}")
        path.write_text(text, encoding="utf-8")
        kernel = triton.compile(str(path), target, options)
    kernel.src.signature = signature
    return kernel


def options_of(kernel: Any) -> dict[str, Any]:
    return code.options_of(kernel.metadata._asdict(), kernel.asm.get("ttgir", ""))


def constants_of(kernel: Any) -> dict[str, str]:
    """Return its constexprs by name. A kernel that was compiled from IR has those that were saved with it."""
    if not (function := getattr(kernel.src, "fn", None)):
        return dict(getattr(kernel.src, "saved_constants", {}))
    constants = {
        function.arg_names[first] + "".join(f"[{index}]" for index in rest): configs.word(value)
        for (first, *rest), value in kernel.src.constants.items()
        # Triton also makes a constant of an ordinary argument that is 1 or None.
        if function.params[first].is_constexpr or not (value is None or (type(value) is int and value == 1))
    }
    return constants | configs.declared_in(function.src)


def config_of(kernel: Any) -> configs.Config:
    ir = kernel.asm.get("ttir") or kernel.asm.get("ttgir", "")
    return configs.of(constants_of(kernel), options_of(kernel), ir)


def _compile_counterpart(kernel: Any, choice: settings.Settings | None) -> Any:
    # A program that listens to its compiles must not hear of this one.
    with switch.pinned(choice), replaced(triton.knobs.compilation, listener=None):
        if isinstance(kernel.src, triton.compiler.ASTSource):
            counterpart = triton.compile(kernel.src, kernel.metadata.target, options_of(kernel))
        else:
            counterpart = compile_ir(kernel.asm["ttir"], options_of(kernel), kernel.src.signature)
    # This loads it, and so finds if it does not fit.
    raw_launcher(counterpart)
    return counterpart


def _is_refusal(error: Exception) -> bool:
    """Whether the compiler rejects the kernel itself. A full disk, say, tells nothing about the kernel."""
    refusals = triton.runtime.errors.OutOfResources, triton.runtime.errors.PTXASError
    return isinstance(error, refusals) or "PassManager::run failed" in str(error)


class Sides(NamedTuple):
    stock: Any
    ours: Any

    @staticmethod
    def of(kernel: Any) -> "Sides":
        """Compile the counterpart, or raise with the reason why there is none."""
        is_ours = hasattr(kernel.metadata, OUTCOME)
        if is_ours and "ttir" not in kernel.asm:
            raise TritonExtError("the program has Triton keep only its binary")
        # Gluon kernels and TTGIR come with their layouts.
        if "ttir" not in kernel.asm:
            return Sides(kernel, kernel)
        if not code.traits(kernel).stock_compiles:
            raise StockCannotCompileError("stock Triton aborts on it, or never ends")
        try:
            counterpart = _compile_counterpart(kernel, None if is_ours else settings.current())
        except Exception as error:
            interruptions.reraise()
            kind = StockCannotCompileError if is_ours and _is_refusal(error) else TritonExtError
            raise kind(f"{'stock' if is_ours else 'ours'} fails: {first_line(error)}") from None
        return Sides(counterpart, kernel) if is_ours else Sides(kernel, counterpart)

    def have_same_code(self) -> bool:
        return code.traits(self.stock).code == code.traits(self.ours).code

    def check_copyable(self, values: Sequence[Any]) -> None:
        """Raise unless a launch on the copies leaves the program's own memory alone."""
        if code.has_bare_address(self.ours.src.signature, values):
            raise CannotCopyError("it is given a bare address, whose memory has no known size")
        if not code.traits(self.ours).stays_in_arguments:
            raise CannotCopyError("it may take addresses from its data, and so write outside the copies")

    def copy_arguments(self, values: Sequence[Any], limit: int | None) -> Copies:
        self.check_copyable(values)
        return Copies(values, limit)

"""What `memory` and `explain` share: they compile or read reports, and differ in the tables."""

import argparse
import json
import re
import tempfile
import textwrap
from collections.abc import Callable, Container
from pathlib import Path

from .. import report
from ..core import settings, switch
from ..core.errors import TritonExtError
from ..report import Report, stored, wording
from ..report.table import WIDTH, fit_table, format_table, wrap
from . import kernels
from .worker import Workers

_COPY = "triton-ext-input"
_Printer = Callable[[Report], None]
_Adviser = Callable[[kernels.Kernel, str, Report], Report]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print JSON instead of tables")
    forms.add_argument("--html", action="store_true", help="print one self-contained page with pictures")


def compile_report(kernel: kernels.Kernel, target: str) -> Report:
    """Run Triton's stages as far as LLVM IR, with TRITON_EXT_REPORT in effect. To be called in a worker."""
    from .. import host

    gpu = host.gpu_target(target)
    module = host.parse(host.port_ttir(kernel.ttir, gpu.backend), host.new_context(), _COPY)
    with tempfile.TemporaryDirectory() as folder, kernels.as_cached(kernel, target) as choice:
        with switch.pinned(choice._replace(report=f"{folder}/run")):
            host.lower_to_llir(module, gpu, kernel.options_for(target))
        text = next(Path(folder).glob("*.json")).read_text(encoding="utf-8")
    # Ops without a location of their own got the temporary copy's.
    text = re.sub(rf'"[^"]*/{_COPY}(?=:)', lambda _: json.dumps(str(kernel.path))[:-1], text)
    return dict(json.loads(text)["kernels"][0])


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def show(rows: wording.Rows, numeric: tuple[int, ...]) -> None:
    """Print a table, unless it has only its heading."""
    if len(rows) > 1:
        print(format_table([list(map(printable, row)) for row in rows], numeric))


def show_fitted(rows: wording.Rows, numeric: Container[int] | None = None) -> None:
    """Print a table whose first columns are kernels and their configurations, as `fit_table` takes it."""
    cells = [["\n".join(map(printable, cell.split("\n"))) for cell in row] for row in rows]
    print(fit_table(cells, numeric))


def tell(*sentences: str) -> None:
    """Print each within the width of a table."""
    for sentence in sentences:
        print(wrap(printable(sentence)))


def printable(text: str) -> str:
    """A file name must not put escape sequences on the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _print_tables(reports: list[Report], print_kernel: _Printer) -> None:
    with_paths = len({found["path"] for found in reports}) > 1
    for index, found in enumerate(map(wording.shorten_sources, reports)):
        print(end="\n" if index else "")
        if "error" in found:
            tell(f"{found['kernel']} on {found['target']} fails: {found['error']}")
        else:
            # Inductor's names, and their paths in a cache, are longer than a line.
            title = printable(wording.title(found) + f" ({found['path']})" * with_paths)
            print(textwrap.fill(title, WIDTH, subsequent_indent="  ", break_on_hyphens=False))
            print_kernel(found)


def _compile_all(arguments: argparse.Namespace, advise: _Adviser | None) -> list[Report]:
    settings.current()
    with Workers(arguments.jobs) as pool:
        jobs = kernels.jobs(arguments, pool)
        results = pool.map(compile_report, jobs, "compiling")
        if advise:
            # A second round, so that a variant that crashes Triton costs only the advice.
            compiled = [
                (*job, found) for job, found in zip(jobs, results, strict=True) if isinstance(found, dict)
            ]
            for (*_, found), advice in zip(compiled, pool.map(advise, compiled, "advising"), strict=True):
                found.update(advice if isinstance(advice, dict) else {"advice_error": str(advice)})
    return [
        {"path": str(kernel.path), "kernel": kernel.name, "target": target}
        | ({"error": str(result)} if isinstance(result, TritonExtError) else result)
        for (kernel, target), result in zip(jobs, results, strict=True)
    ]


def _present(reports: list[Report], arguments: argparse.Namespace, print_kernel: _Printer) -> int:
    """Return 1 if a kernel does not compile or has an overlap."""
    if arguments.json:
        print(report.document(reports))
    elif arguments.html:
        from ..report import page  # No other output waits for Jinja2 and Pillow to load.

        print(page.render(reports))
    else:
        _print_tables(reports, print_kernel)
    return int(any("error" in found or wording.overlaps(found["memory"]) for found in reports))


def run(arguments: argparse.Namespace, print_kernel: _Printer, advise: _Adviser | None = None) -> int:
    paths = arguments.paths
    if not (paths and all(path.lower().endswith(".json") for path in paths)):
        return _present(_compile_all(arguments, advise), arguments, print_kernel)
    if any(getattr(arguments, name) is not None for name in ("target", *kernels.OPTIONS)):
        raise TritonExtError("a stored report is not compiled again, so it takes no --target or --num-*")
    try:
        reports = [{"path": path} | kernel for path in paths for kernel in stored.read(path)]
        return _present(reports, arguments, print_kernel)
    except (TritonExtError, ImportError, OSError):
        raise
    except Exception as error:
        raise TritonExtError(f"{', '.join(paths)}: not a whole report: {error!r}") from None

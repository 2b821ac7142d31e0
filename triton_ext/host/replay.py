"""Runs Triton's passes on text. As a script, it does so for `helper.py` in a process of its own.

Takes a module and stages of passes. Gives the text after each stage. Changes the parsed module in place.
It imports nothing of this package or of Triton's but the bindings, which keeps that process quick to start.
"""

import fcntl
import functools
import importlib.util
import marshal
import os
import re
import resource
import select
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from io import FileIO
from typing import Any

AddPass = Callable[[Any], object]
_LENGTH_BYTES = 8


def new_context(libtriton: Any) -> Any:
    """Return a context with both vendors' dialects, and the profiler's."""
    context = libtriton.ir.context()
    for name in ("ir", "nvidia", "amd", "proton"):
        if part := getattr(libtriton, name, None):
            part.load_dialects(context)
    return context


def _with_wmma_ranks(text: str) -> str:
    """From 3.7 a WMMA layout is printed without its rank, which the parser then takes to be two."""
    if "amd_wmma" not in text:
        return text
    for alias in re.findall(r"^(#\w+) = #ttg\.amd_wmma<\{(?!.*rank).*ctaLayout", text, re.M):
        if re.search(rf"tensor<(\d+x){{3}}\w+, {alias}>", text):
            text = re.sub(rf"^{alias} = #ttg\.amd_wmma<\{{", r"\g<0>rank = 3, ", text, flags=re.M)
    return text


def generic_form(ir: Any, module: Any) -> str:
    """Print a module in MLIR's generic form, with locations."""
    # The bindings have no flag for it, but MLIR prints an invalid module that way.
    builder = ir.builder(module.context)
    invalid = {"sym_name": "triton_ext", "sym_visibility": "invalid"}
    for name, value in invalid.items():
        module.set_attr(name, builder.get_string_attr(value))
    text = _with_wmma_ranks(str(module))
    # Both are properties, which a value of the wrong type clears.
    for name in invalid:
        module.set_attr(name, builder.get_int32_attr(0))
    return text.replace(' <{sym_name = "triton_ext", sym_visibility = "invalid"}>', "", 1)


def parse(ir: Any, text: str, context: Any, name: str = "") -> Any:
    """Parse and verify a module. Triton prints what is wrong with it to standard error."""
    if "amd_wmma" in text:
        # From 3.7 a WMMA layout of one warp is printed without the list that the parser aborts without.
        text = re.sub(
            r"(#ttg\.amd_wmma<\{[^{}]*ctaLayout = \{)(register = [][\d, ]*)?\}",
            lambda found: f"{found[1]}{found[2] + ', ' if found[2] else ''}warp = []}}",
            _with_wmma_ranks(text),
        )
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/{name or 'module.mlir'}"
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
        module = ir.parse_mlir_module(path, context)
    module.context = context
    return module


def replay(ir: Any, module: Any, stages: Sequence[Sequence[AddPass]], dumps: bool = False) -> list[str]:
    """Change the module, and return it in generic form after each stage."""
    results = []
    for stage in stages:
        manager = ir.pass_manager(module.context)
        if dumps:
            manager.enable_debug()
        for add in stage:
            add(manager)
        manager.run(module, "make_ttgir")
        results.append(generic_form(ir, module))
    return results


def send(pipe: FileIO, message: Any) -> None:
    data = marshal.dumps(message)
    rest = memoryview(len(data).to_bytes(_LENGTH_BYTES, "little") + data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _read(pipe: FileIO, size: int) -> bytearray | None:
    rest = memoryview(data := bytearray(size))
    while rest:
        if not (count := pipe.readinto(rest)):
            return None
        rest = rest[count:]
    return data


def receive(pipe: FileIO) -> Any:
    """Return the next message, or None if the other side has ended."""
    # `marshal.load` would turn an exception from a signal handler into an EOFError.
    length = _read(pipe, _LENGTH_BYTES)
    data = length and _read(pipe, int.from_bytes(length, "little"))
    return data and marshal.loads(data)


def _end_with_parent(lifeline: int) -> None:
    """Have the kernel kill this process when the pipe's other end closes, even in the middle of a pass."""
    # PR_SET_PDEATHSIG would do so already when the thread that started this process ends.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline)
    if watch.poll(0):
        sys.exit("the parent has ended")


def _serve(library: str, answers: FileIO) -> None:
    """Answer each request with texts, or with an error's message. After an error, the state is unsound."""
    sys.stdout.flush()
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    spec: Any = importlib.util.spec_from_file_location("libtriton", library)
    libtriton = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(libtriton)
    context = new_context(libtriton)

    def adder(path: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> AddPass:
        add: Any = functools.reduce(getattr, path, libtriton)
        return lambda manager: add(manager, *args, **kwargs)

    requests, last_answer = FileIO(0), None
    while request := receive(requests):
        environment, seconds, text, stages = request
        if environment is not None:
            os.environb.clear()
            os.environb.update(environment)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            adders = [[adder(*step) for step in stage] for stage in stages]
            # Our pass often changes nothing, and parsing takes as long as several of Triton's.
            if text != last_answer:
                module = parse(libtriton.ir, text, context)
            *_, last_answer = results = replay(libtriton.ir, module, adders)
        except (OSError, MemoryError):
            # These say nothing about the kernel.
            raise
        except Exception as error:
            send(answers, f"{type(error).__name__}: {error}")
            return
        send(answers, results)


if __name__ == "__main__":
    _end_with_parent(int(sys.argv[3]))
    _serve(sys.argv[1], FileIO(int(sys.argv[2]), "w"))

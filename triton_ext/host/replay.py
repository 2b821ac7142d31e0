"""Runs Triton's passes on text. As a script, it does so for `helper.py` in a process of its own.

Takes a module and stages of passes. Gives the text after each stage. Changes the parsed module in place.
It imports nothing of this package or of Triton's but the bindings, which keeps that process quick to start.
"""

import functools
import importlib.util
import marshal
import os
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

AddPass = Callable[[Any], object]


def new_context(libtriton: Any) -> Any:
    """Return a context with both vendors' dialects, and the profiler's."""
    context = libtriton.ir.context()
    for name in ("ir", "nvidia", "amd", "proton"):
        if part := getattr(libtriton, name, None):
            part.load_dialects(context)
    return context


def _with_wmma_ranks(text: str) -> str:
    """From 3.7 a WMMA layout is printed without its rank, which the parser then takes to be two."""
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


def _serve(library: str) -> None:
    """Answer requests until the input ends. Any failure ends the process, which may no longer be sound."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    spec: Any = importlib.util.spec_from_file_location("libtriton", library)
    libtriton = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(libtriton)
    context = new_context(libtriton)

    def adder(path: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> AddPass:
        add: Any = functools.reduce(getattr, path, libtriton)
        return lambda manager: add(manager, *args, **kwargs)

    last_answer = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        environment, seconds, text, stages = marshal.load(sys.stdin.buffer)
        if environment is not None:
            os.environb.clear()
            os.environb.update(environment)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        adders = [[adder(*step) for step in stage] for stage in stages]
        # Our pass often changes nothing, and parsing takes as long as several of Triton's.
        if text != last_answer:
            module = parse(libtriton.ir, text, context)
        *_, last_answer = results = replay(libtriton.ir, module, adders)
        marshal.dump(results, answers)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])

"""The switch moves while a kernel compiles, and blocks overlap in threads."""

import asyncio
import contextlib
import inspect
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl

import triton_ext
from hooks.test_coexistence import compile_sample, in_new_process, outcome, row_sums
from triton_ext.core import switch
from triton_ext.hooks import control, slot
from triton_ext.host import gpu_target
from triton_ext.simt.compiler import TARGETS

OUTCOMES = {False: "stock", True: "assigned"}
POINTER = triton.MockTensor(tl.float32)
DRIVER = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda _: 0,
    get_current_target=lambda: gpu_target("cuda:90"),
)
both_ways = pytest.mark.parametrize("on", [False, True], ids=["off to on", "on to off"])


def turn(on):
    (triton_ext.enable if on else triton_ext.disable)()


def warm_up(kernel):
    return kernel.run(POINTER, POINTER, 64, grid=(1,), warmup=True)


def outcomes_off_and_on(build):
    found = []
    for on in (False, True):
        with triton_ext.enabled(on):
            found.append(outcome(build()))
    return found


@contextlib.contextmanager
def before_first_call(name, action):
    """Run `action` as this thread first enters a function of Triton's, as another thread might."""
    done = []

    def watch(frame, event, _):
        ours = frame.f_globals.get("__name__", "").startswith("triton.")
        if event == "call" and frame.f_code.co_name == name and ours:
            sys.setprofile(None)
            done.append(action())

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)
    assert done, f"{name} was never called"


@contextlib.contextmanager
def delayed_compiles():
    """Triton's asynchronous mode, whose compiles start only as the block ends."""
    start = threading.Event()
    with ThreadPoolExecutor(1) as threads, triton.AsyncCompileMode(threads):
        threads.submit(start.wait)
        try:
            yield
        finally:
            start.set()


@pytest.fixture(autouse=True)
def hooked_and_off(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(triton.runtime.driver, "_active", DRIVER)
    control.attach()
    yield
    triton_ext.disable()


@both_ways
@pytest.mark.parametrize("target", TARGETS)
def test_a_toggle_after_the_key_on_disk_is_made(on, target):
    turn(on)
    with before_first_call("get_group", lambda: turn(not on)):
        assert outcome(compile_sample(target=target)) == OUTCOMES[on]
    assert outcomes_off_and_on(lambda: compile_sample(target=target)) == ["stock", "assigned"]


def test_a_setting_that_changes_after_the_key_is_made(monkeypatch):
    turn(True)
    with before_first_call("get_group", lambda: monkeypatch.setenv("TRITON_EXT_SKIP", ".")):
        assert outcome(compile_sample()) == "assigned"
    assert outcome(compile_sample()) == "skipped"


@both_ways
@pytest.mark.parametrize("moment", ["compute_cache_key", "_pack_args", "compile", "add_stages"])
def test_a_toggle_during_a_launch(on, moment):
    kernel = triton.jit(row_sums)
    turn(on)
    with before_first_call(moment, lambda: turn(not on)):
        warm_up(kernel)
    assert outcomes_off_and_on(lambda: warm_up(kernel)) == ["stock", "assigned"]


@pytest.mark.parametrize("cached", [False, True])
def test_turning_off_between_tritons_two_looks_at_the_hook(cached):
    """Each look in turn is the one after which another thread turns the plugin off."""
    kernel, steps, step = triton.jit(row_sums), 0, 0
    outcomes_off_and_on(lambda: warm_up(kernel))

    def watch(frame, event, _):
        nonlocal steps
        if event == "return" and frame.f_code is slot.get_hook.__code__:
            steps += 1
            if steps == step:
                turn(False)

    while steps >= step:
        steps, step = 0, step + 1
        turn(True)
        sys.setprofile(watch)
        try:
            warm_up(kernel) if cached else compile_sample()
        finally:
            sys.setprofile(None)
    assert outcomes_off_and_on(lambda: warm_up(kernel)) == ["stock", "assigned"]


@both_ways
def test_a_toggle_before_an_asynchronous_compile_starts(on):
    kernel = triton.jit(row_sums)
    turn(on)
    with delayed_compiles():
        warm_up(kernel)
        turn(not on)
    assert outcomes_off_and_on(lambda: warm_up(kernel)) == ["stock", "assigned"]


@both_ways
def test_a_toggle_while_autotuning(on):
    measured = []

    class Unlaunched(triton.JITFunction):
        def run(self, *args, **kwargs):
            measured.append(outcome(super().run(*args, **{**kwargs, "warmup": True})))

    def benchmark(call, quantiles):
        call()
        turn(not on)
        return [1.0] * len(quantiles)

    configs = [triton.Config({}, num_warps=warps) for warps in (2, 4)]
    turn(on)
    triton.autotune(configs, ["COLS"], do_bench=benchmark)(Unlaunched(row_sums))[1,](POINTER, POINTER, 64)
    assert measured == [OUTCOMES[on]] * 3


@pytest.mark.parametrize("known", [True, False])
def test_preload_compiles_what_its_key_names(monkeypatch, known):
    saved = []
    with monkeypatch.context() as recording, triton_ext.enabled():
        recording.setattr(
            triton.knobs.runtime,
            "jit_cache_hook",
            lambda compile, **_: saved.append(compile["specialization_data"]),
        )
        warm_up(triton.jit(row_sums))
        data = saved[0] if known else saved[0].replace(switch.cache_key(), "-triton_ext-" + "0" * 32)
    kernel = triton.jit(row_sums)
    loaded = kernel.preload(data)
    with triton_ext.enabled():
        assert warm_up(kernel) is loaded
    assert outcomes_off_and_on(lambda: warm_up(kernel)) == ["stock", "assigned"]


def first_enable_at(moment):
    """Run in a new process, where nothing is hooked yet."""
    triton.runtime.driver.set_active(DRIVER)
    kernel = triton.jit(row_sums)
    if moment == "queued":
        with delayed_compiles():
            warm_up(kernel)
            triton_ext.enable()
    else:
        mode = delayed_compiles() if moment == "get_cache_key" else contextlib.nullcontext()
        with mode, before_first_call(moment, triton_ext.enable):
            warm_up(kernel)
    in_memory, on_disk = (lambda: warm_up(kernel)), (lambda: warm_up(triton.jit(row_sums)))
    print(*outcomes_off_and_on(in_memory), *outcomes_off_and_on(on_disk))


@pytest.mark.parametrize(
    "moment", ["_pack_args", "compile", "get_group", "add_stages", "get_cache_key", "queued"]
)
def test_the_first_enable_during_a_compile(moment):
    code = f"from hooks import test_switch_threads; test_switch_threads.first_enable_at({moment!r})"
    assert in_new_process(code, TRITON_EXT="0").stdout.split() == ["stock", "assigned"] * 2


@pytest.mark.parametrize("moment", ["get_cache_key", "get_group", "queued"])
def test_the_first_import_during_a_compile(moment, tmp_path):
    helpers = map(inspect.getsource, (row_sums, outcome, warm_up, before_first_call, delayed_compiles))
    program = f"""
import contextlib, sys, threading, types, triton, triton.language as tl
from concurrent.futures import ThreadPoolExecutor
{"".join(helpers)}
target, POINTER = triton.backends.compiler.GPUTarget("cuda", 90, 32), triton.MockTensor(tl.float32)
triton.runtime.driver.set_active(types.SimpleNamespace(
    get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target))

def enable():
    assert "triton_ext" not in sys.modules
    __import__("triton_ext").enable()

kernel = triton.jit(row_sums)
if {moment == "queued"}:
    with delayed_compiles():
        warm_up(kernel)
        enable()
else:
    with before_first_call({moment!r}, enable):
        warm_up(kernel)
from hooks.test_switch_threads import outcomes_off_and_on
print(*outcomes_off_and_on(lambda: warm_up(kernel)))
print(*outcomes_off_and_on(lambda: warm_up(triton.jit(row_sums))))
"""
    # Triton reads a kernel's source from its file.
    (path := tmp_path / "program.py").write_text(program)
    printed = in_new_process(f"runpy.run_path({str(path)!r})", "import runpy", TRITON_EXT="0").stdout
    assert printed.split() == ["stock", "assigned"] * 2


def first_enable_while_autotuning():
    """Run in a new process. The plugin comes on after the autotuner has stored its winner."""
    kernel = SimpleNamespace(fn=row_sums, arg_names=[], run=lambda *_, **__: None)
    configs = [triton.Config({}, num_warps=warps) for warps in (2, 4)]
    tuner = triton.autotune(
        configs, [], do_bench=lambda *_, **__: [1.0], pre_hook=lambda *_, **__: triton_ext.enable()
    )(kernel)
    tuner.run()
    with triton_ext.enabled(False):
        stocks = len(tuner.cache)
    print(stocks, len(tuner.cache))


def test_the_first_enable_while_autotuning():
    code = "from hooks import test_switch_threads; test_switch_threads.first_enable_while_autotuning()"
    assert in_new_process(code, TRITON_EXT="0").stdout == "1 0\n"


@both_ways
def test_stages_without_a_key_follow_the_switch(on):
    turn(not on)
    backend = triton.compiler.make_backend(gpu_target("cuda:90"))
    turn(on)
    stages = {}
    backend.add_stages(stages, backend.parse_options({}), triton.backends.compiler.Language.TRITON)
    assert stages["ttgir"].__module__.startswith("triton_ext") == on


class Thread:
    """Takes one step at a time, so that a test fixes how the blocks overlap."""

    def __init__(self, executor):
        self._executor, self._blocks = executor, contextlib.ExitStack()

    def do(self, function, *args):
        return self._executor.submit(function, *args).result()

    def enter(self, on):
        self.do(self._blocks.enter_context, triton_ext.enabled(on))

    def leave(self):
        self.do(self._blocks.close)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield Thread(first), Thread(second)


def views(threads):
    """Return what each thread sees, and then what this one does."""
    return [*(thread.do(triton_ext.is_enabled) for thread in threads), triton_ext.is_enabled()]


def test_the_first_block_ends_before_the_second(threads):
    first, second = threads
    first.enter(True)
    second.enter(True)
    first.leave()
    assert views(threads) == [True, True, True]
    second.leave()
    assert views(threads) == [False, False, False]


def test_a_thread_sees_its_own_block_and_other_threads_the_latest(threads):
    first, second = threads
    first.enter(True)
    second.enter(False)
    assert views(threads) == [True, False, False]
    assert [outcome(thread.do(compile_sample)) for thread in threads] == ["assigned", "stock"]
    second.leave()
    assert views(threads) == [True, True, True]
    first.leave()


def test_enable_outside_a_block_outlasts_other_threads_blocks(threads):
    first, _ = threads
    first.enter(False)
    triton_ext.enable()
    assert views(threads) == [False, True, True]
    first.leave()
    assert views(threads) == [True, True, True]


def test_a_task_that_outlives_its_block_follows_the_process():
    async def look():
        return triton_ext.is_enabled()

    async def main():
        with triton_ext.enabled():
            inside, late = await asyncio.create_task(look()), asyncio.create_task(look())
        return inside, await late

    assert asyncio.run(main()) == (True, False)

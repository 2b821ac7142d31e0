"""The option `triton_ext=`, and TRITON_EXT_AUTOTUNE with `triton.autotune`, on the virtual GPU."""

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from support import commands
from support.numpy_tensors import zeros
from support.simulated_clock import SimulatedGpu
from trials import kernels
from trials.kernels import noise, sum_columns, whose
from triton_ext.hooks import autotune
from triton_ext.launches import memory
from triton_ext.simt import virtual_gpu
from triton_ext.simt.driver import arguments, launches

ON_DISK = triton.runtime.Autotuner.check_disk_cache


@pytest.fixture
def gpu(monkeypatch):
    # This puts back what `set_clock` changes.
    monkeypatch.setattr(launches.Launcher, "_run", launches.Launcher._run)
    with virtual_gpu("cuda:90") as session:
        yield session


@pytest.fixture
def tuning(gpu, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_AUTOTUNE", "1")
    with triton_ext.enabled():
        yield gpu


@pytest.mark.parametrize("on", [False, True])
def test_the_option_overrules_the_switch_for_one_launch(gpu, on):
    with triton_ext.enabled(on):
        sides = [whose(sum_columns(triton_ext=side)[0]) for side in (False, True, None, False, True)]
        assert sides == ["stock", "assigned", "assigned" if on else "stock", "stock", "assigned"]
        with pytest.raises(triton_ext.TritonExtError, match="triton_ext='no' is neither True nor False"):
            sum_columns(triton_ext="no")


def test_the_option_works_in_a_program_that_never_turns_the_plugin_on(tmp_path):
    program = """from trials.kernels import *
found = [sum_columns(triton_ext=side)[0] for side in (False, True, True)]
print(*map(whose, found), found[1] is found[2], whose(sum_columns()[0]))"""
    (tmp_path / "program.py").write_text(program)
    result = commands.triton_ext(tmp_path, "run", "--target", "cuda:90", "program.py")
    assert result.stdout == "stock assigned assigned True stock\n", result.stderr


def tuned(*configs, kernel=kernels.column_sums, **options):
    return triton.autotune(list(configs), key=[], **options)(kernel)


@pytest.mark.parametrize(("slow", "fast"), [("stock", "assigned"), ("assigned", "stock")])
def test_a_config_may_name_its_side(gpu, slow, fast):
    kernels.set_clock(slow)
    kernel = tuned(*(triton.Config({"triton_ext": side}) for side in (True, False)))
    assert whose(kernel[(1,)](noise(4096), zeros(64), 64)) == fast


@pytest.mark.parametrize(("slow", "fast"), [("stock", "assigned"), ("assigned", "stock")])
def test_the_faster_side_is_chosen_and_kept(tuning, slow, fast):
    kernels.set_clock(slow)
    kernel = tuned(triton.Config({}, num_warps=4), triton.Config({}, num_warps=8))
    assert [whose(kernel[(1,)](noise(4096), zeros(64), 64)) for _ in range(2)] == [fast] * 2
    assert tuning.launches == 4 + 2 and len(kernel.configs) == 2


@pytest.mark.parametrize("options", [{}, {"reset_to_zero": ["sums"]}], ids=["plain", "reset"])
@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_lone_config_is_timed_and_leaves_no_trace(tuning, options, is_pruned):
    kernels.set_clock("assigned")
    pruning = {"prune_configs_by": {"early_config_prune": lambda configs, *_, **__: configs[:1]}}
    configs = [triton.Config({}), triton.Config({}, num_warps=2)][: 1 + is_pruned]
    kernel, tile, sums = (
        tuned(*configs, **options, **(pruning if is_pruned else {})),
        noise(4096),
        noise(64, 1),
    )
    expected = sums.array + tile.array.reshape(64, 64).sum(0)
    assert whose(kernel[(1,)](tile, sums, 64)) == "stock"
    np.testing.assert_allclose(sums.array, expected, atol=1e-5)


def test_a_lone_configs_hooks_are_not_called_and_its_tuner_is_never_changed(tuning):
    seen = []
    kernel = tuned(triton.Config({}), pre_hook=lambda *_, **__: 1 / 0, post_hook=lambda *_, **__: 1 / 0)
    # Another thread would see what the grid sees.
    kernel[lambda _: seen.append(len(kernel.configs)) or (1,)](noise(4096), zeros(64), 64)
    assert set(seen) == {1} and tuning.launches == 3 and kernel.best_config


@triton.jit
def sums_at_an_address(tile, sums: tl.pointer_type(tl.float32)):
    kernels.column_sums(tile, sums, 64)


def test_a_lone_config_with_a_bare_address_is_launched_once(tuning, monkeypatch):
    sums = zeros(64)
    monkeypatch.setattr(arguments, "_live_spans", lambda: [(sums.data_ptr(), 256)])
    tuned(triton.Config({}), kernel=sums_at_an_address)[(1,)](noise(4096), sums.data_ptr())
    assert tuning.launches == 1


def test_a_lone_config_whose_copies_find_no_room_is_launched_untimed(tuning, monkeypatch):
    kernels.set_clock("assigned")
    monkeypatch.setattr(memory, "ALIGNMENT", 1 << 60)
    tile, sums = noise(4096), zeros(64)
    assert whose(tuned(triton.Config({}))[(1,)](tile, sums, 64)) == "assigned"
    np.testing.assert_allclose(sums.array, tile.array.reshape(64, 64).sum(0), atol=1e-5)


@pytest.mark.once
@pytest.mark.parametrize(("ours_us", "winner"), [(1.9, "assigned"), (2.1, "stock")])
def test_a_lone_config_is_timed_alone_and_with_no_capture(tuning, monkeypatch, ours_us, winner):
    gpu = SimulatedGpu(monkeypatch, lambda kernel, _: ours_us if hasattr(kernel, "triton_ext") else 2)
    kernel = tuned(triton.Config({}), restore_value=["sums"])
    assert whose(kernel[(1,)](noise(4096), zeros(64), 64)) == winner and not gpu.graph_sizes


@triton.heuristics({"WIDTH": lambda _: 64})
@triton.jit(do_not_specialize=["length"])
def sums_with_a_key(tile, sums, length, WIDTH: tl.constexpr):
    kernels.column_sums(tile, sums, WIDTH)


@pytest.mark.parametrize("count", [1, 2], ids=["given", "pruned"])
def test_a_lone_config_is_timed_once_for_all_keys(tuning, count):
    kernels.set_clock("assigned")
    configs = [triton.Config({}), triton.Config({}, num_warps=2)][:count]
    pruning = {"early_config_prune": lambda configs, *_, **__: configs[:1]}
    kernel = triton.autotune(configs, ["length"], prune_configs_by=pruning)(sums_with_a_key)
    sides = {whose(kernel[lambda _: (1,)](noise(4096), zeros(64), length)) for length in range(5)}
    assert (sides, tuning.launches) == ({"stock"}, 2 + 5)


def test_nothing_is_timed_in_a_capture_and_a_later_launch_still_tunes(tuning, monkeypatch):
    kernels.set_clock("assigned")
    kernel = tuned(triton.Config({}))
    for is_capturing, side, launched in ((True, "assigned", 1), (False, "stock", 4), (True, "stock", 5)):
        monkeypatch.setattr(autotune, "is_capturing", lambda answer=is_capturing: answer)
        assert (whose(kernel[(1,)](noise(4096), zeros(64), 64)), tuning.launches) == (side, launched)


def test_equal_code_is_not_timed_twice(tuning):
    for configs, launched in (([triton.Config({})], 1), ([triton.Config({}, n) for n in (1, 2)], 3)):
        before = tuning.launches
        tuned(*configs, kernel=kernels.add_one)[(1,)](zeros(256), zeros(256), 256)
        assert tuning.launches - before == launched


def test_the_winner_comes_back_from_the_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(launches.Launcher, "_run", launches.Launcher._run)
    monkeypatch.setenv("TRITON_EXT_AUTOTUNE", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernels.set_clock("assigned")
    with virtual_gpu("cuda:90") as session, triton_ext.enabled(), monkeypatch.context() as inside:
        # The virtual GPU keeps its winners off the disk.
        inside.setattr(triton.runtime.Autotuner, "check_disk_cache", ON_DISK)
        for launched in (3, 4):
            kernel = tuned(triton.Config({}), cache_results=True)
            assert (whose(kernel[(1,)](noise(4096), zeros(64), 64)), session.launches) == ("stock", launched)


def test_a_lone_config_that_the_program_replaces_or_edits_is_obeyed(tuning):
    kernels.set_clock("assigned")
    kernel = tuned(triton.Config({}, num_warps=4), triton.Config({}, num_warps=8))

    def warps():
        return kernel[(1,)](noise(4096), zeros(64), 64).metadata.num_warps

    assert warps() in (4, 8)
    kernel.configs = [triton.Config({}, num_warps=2)]
    assert warps() == 2
    kernel.configs[0].num_warps = 1
    assert warps() == 1


def test_a_lone_configs_own_hook_runs_once_a_launch(tuning):
    calls = []
    kernel = tuned(triton.Config({}, pre_hook=lambda _: calls.append(tuning.launches)))
    for _ in range(2):
        kernel[(1,)](noise(4096), zeros(64), 64)
    assert (calls, tuning.launches) == ([0, 3], 4)


def test_a_warm_up_through_heuristics_launches_nothing(tuning):
    kernel = triton.heuristics({})(tuned(triton.Config({})))
    assert whose(kernel.warmup(noise(4096), zeros(64), 64, grid=(1,))) == "assigned" and not tuning.launches


@triton.jit
def sums_and(tile, sums, flag, EXTRA: tl.constexpr):
    if EXTRA == "prints":
        tl.device_print("flag", tl.load(flag))
    if EXTRA == "waits":
        while tl.load(flag, volatile=True) != 0:
            pass
    kernels.column_sums(tile, sums, 64)


@pytest.mark.parametrize(("extra", "launched"), [("prints", 1), ("waits", 1), ("nothing", 3)])
def test_a_lone_config_that_prints_or_waits_for_a_store_is_launched_once(tuning, extra, launched):
    tuned(triton.Config({}), kernel=sums_and)[(1,)](noise(4096), zeros(64), zeros(1, np.int32), extra)
    assert tuning.launches == launched


def test_a_lone_config_that_json_cannot_hold_stays_off_the_disk(tuning, monkeypatch):
    monkeypatch.setattr(triton.runtime.Autotuner, "check_disk_cache", ON_DISK)
    kernel = tuned(triton.Config({"EXTRA": tl.float16}), kernel=sums_and, cache_results=True)
    kernel[(1,)](noise(4096), zeros(64), zeros(1, np.int32))
    assert tuning.launches == 3

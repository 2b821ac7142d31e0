"""Launches through Triton's own runtime, with the executor as its driver."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from support.numpy_tensors import Tensor, counting, zeros
from triton_ext import simt
from triton_ext.simt.driver import devices, launches
from triton_ext.simt.regions import Region

both_vendors = pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])


@triton.jit
def scale(x, y, factor, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < size) * factor, at < size)


@triton.jit
def rotate(x, SIZE: tl.constexpr, WAITS: tl.constexpr):
    at = tl.arange(0, SIZE)
    row = tl.load(x + (at + 65) % SIZE)
    if WAITS:
        tl.debug_barrier()
    tl.store(x + at, row)


@triton.jit
def add_under_lock(total, lock, LOCKS: tl.constexpr):
    if LOCKS:
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
    at = total + tl.arange(0, 256)
    tl.store(at, tl.load(at) + 1 + tl.program_id(0))
    if LOCKS:
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize("target", devices.DEVICES)
def test_a_view_is_written_in_place(target):
    y = np.zeros(400, np.float32)
    with simt.virtual_gpu(target):
        kernel = scale[(3,)](counting(300), Tensor(y[7:]), 0.5, 300, BLOCK=128)
    assert f"{kernel.metadata.target.backend}:{kernel.metadata.target.arch}" == target
    np.testing.assert_array_equal(y, np.pad(np.arange(300) / 2, (7, 93)))


@pytest.mark.parametrize("ours", [False, True])
def test_the_switch_says_which_compiler_runs(ours):
    with simt.virtual_gpu("cuda:90"), triton_ext.enabled(ours):
        kernel = scale[(1,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)
    assert (getattr(kernel.metadata, "triton_ext", None) == "assigned") == ours


def test_the_driver_is_put_back():
    before = triton.runtime.driver._active
    with pytest.raises(KeyError), simt.virtual_gpu("cuda:80"):
        with simt.virtual_gpu("hip:gfx1100"):
            assert triton.runtime.driver.active.get_current_target().warp_size == 32
        assert triton.runtime.driver.active.get_current_target().arch == 80
        raise KeyError
    assert triton.runtime.driver._active is before


def test_autotuning_takes_the_fewest_instructions_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_AUTOTUNING", "1")
    configs = [triton.Config({"BLOCK": block}) for block in (2, 256, 4)]
    tuned = triton.autotune(configs, key=["size"])(triton.heuristics({"factor": lambda _: 3.0})(scale))
    y = zeros(256)
    with simt.virtual_gpu("cuda:90"):
        tuned[lambda meta: (256 // meta["BLOCK"],)](counting(256), y, size=256)
    assert tuned.best_config.kwargs == {"BLOCK": 256}
    assert not list(tmp_path.rglob("*.autotune.json"))
    np.testing.assert_array_equal(y.array, np.arange(256) * 3)


@pytest.mark.parametrize("ours", [False, True])
def test_each_gpu_tunes_for_itself(ours):
    tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (2, 64)], key=[])(scale)
    for target in ("cuda:80", "cuda:90"):
        with simt.virtual_gpu(target) as session, triton_ext.enabled(ours):
            for _ in range(2):
                tuned[lambda meta: (64 // meta["BLOCK"],)](counting(64), zeros(64), 2.0, 64)
        assert (session.launches, tuned.best_config.kwargs) == (4, {"BLOCK": 64})


def test_threads_keep_each_others_updates():
    rows = np.ones((2, 256), np.float32)

    def double_often(row):
        for _ in range(12):
            scale[(2,)](Tensor(row), Tensor(row), 2.0, 256, BLOCK=128)

    with simt.virtual_gpu("cuda:90"), ThreadPoolExecutor(2) as threads:
        list(threads.map(double_often, rows))
    assert (rows == 4096).all()


def test_a_launch_writes_back_only_what_it_changed():
    region = Region("x", 0, host := np.zeros(3, np.uint8))
    region.write(np.array([0]), np.array([[1]], np.uint8))
    host[2] = 3
    region.commit()
    assert host.tolist() == [1, 0, 3]


def test_a_grid_that_cuda_refuses_is_refused():
    with simt.virtual_gpu("cuda:90"):
        with pytest.raises(simt.LaunchTooLarge, match="65,535 along y"):
            scale[(1, 70_000)](counting(8), zeros(8), 2.0, 8, BLOCK=8, num_warps=1)
        with pytest.raises(TypeError, match="float"):
            scale[(1.5,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)


def test_a_grid_of_many_batches_and_an_empty_one():
    x = counting(100_000)
    with simt.virtual_gpu("cuda:90") as session:
        scale[(0,)](x, x, 5.0, 100_000, BLOCK=128)
        scale[(782,)](x, x, 2.0, 100_000, BLOCK=128)
    assert session.launches == 1
    np.testing.assert_array_equal(x.array, np.arange(100_000) * 2)


@both_vendors
def test_a_bad_access_names_kernel_line_and_thread_and_changes_nothing(target):
    y = zeros(299)
    with simt.virtual_gpu(target), pytest.raises(simt.BadAccess) as raised:
        scale[(3,)](counting(300), y, 2.0, 300, BLOCK=128)
    for part in ("kernel `scale`", "byte 1196 of `y`", "of program (2, 0, 0)", "tl.store(y + at"):
        assert part in str(raised.value)
    assert not y.array.any()


@both_vendors
def test_a_race_names_both_sides(target):
    x = counting(256)
    with simt.virtual_gpu(target), triton_ext.enabled(False):
        with pytest.raises(simt.Race, match=r"(?s)`rotate`.*read by thread.*tl.load.*written by.*tl.store"):
            rotate[(1,)](x, 256, False)
        rotate[(1,)](x, 256, True)
    np.testing.assert_array_equal(x.array, np.roll(np.arange(256), -65))


def test_a_race_may_be_a_warning():
    x = counting(256)
    with simt.virtual_gpu("cuda:90", races="warn"), triton_ext.enabled(False), pytest.warns(simt.RaceWarning):
        rotate[(1,)](x, 256, False)
    assert x.array[0] == 65


def test_a_racing_read_that_nothing_uses_is_no_race():
    x = counting(8)
    with simt.virtual_gpu("cuda:90"), triton_ext.enabled(False):
        scale[(1,)](x, x, 2.0, 8, BLOCK=8)
    np.testing.assert_array_equal(x.array, np.arange(8) * 2)


@triton.jit
def raise_flags(flags, seen):
    at = tl.arange(0, 256)
    tl.store(seen + at, (tl.load(flags + (at + 128) % 256) == 5).to(tl.int32))
    tl.store(flags + at, 5)


def test_a_race_that_only_the_stored_value_shows_is_found():
    with simt.virtual_gpu("cuda:90"), triton_ext.enabled(False), pytest.raises(simt.Race, match="`flags`"):
        raise_flags[(1,)](zeros(256, np.int32), zeros(256, np.int32))


@both_vendors
def test_programs_race_unless_they_take_a_lock(target):
    total, lock = zeros(256), zeros(1, np.int32)
    with simt.virtual_gpu(target):
        with pytest.raises(simt.Race, match="programs race"):
            add_under_lock[(9,)](total, lock, False)
        add_under_lock[(9,)](total, lock, True)
    assert set(total.array) == {45}


def test_a_launch_past_the_limits_is_refused(monkeypatch):
    with simt.virtual_gpu("cuda:90"):
        with pytest.raises(simt.LaunchTooLarge, match="137,438,953,472 threads"):
            scale[(2**30,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)
        monkeypatch.setattr(launches, "MAX_BYTES", 63)
        with pytest.raises(simt.LaunchTooLarge, match="64 bytes"):
            scale[(1,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)


def test_a_long_launch_shows_progress(monkeypatch, capsys):
    with simt.virtual_gpu("cuda:90"):
        scale[(5,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)
        assert not capsys.readouterr().err
        monkeypatch.setattr(launches, "_QUIET_SECONDS", 0)
        scale[(5,)](counting(8), zeros(8), 2.0, 8, BLOCK=8)
    assert "0/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"target": "cuda:100"}, "no virtual GPU for cuda:100"),
        ({"target": "cuda:90", "races": "ignore"}, "expected one of raise, warn"),
        ({"target": "cuda:90", "max_threads": 0}, "max_threads"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(triton_ext.TritonExtError, match=words), simt.virtual_gpu(**settings):
        pass

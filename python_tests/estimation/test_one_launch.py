"""What is made of one launch: its compulsory bytes, how often its loops run, and its times."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl

from triton_ext import host
from triton_ext.estimation import counting
from triton_ext.estimation.choosing import Search
from triton_ext.estimation.predicting import Gpu, predict
from triton_ext.launches.facts import facts_of
from triton_ext.sass.launch import Launch
from triton_ext.simt.compiler import specialise

BLOCKS = 4096


def floats(size):
    return {"dtype": "float32", "size": size, "range": [0, 1]}


def integers(*values):
    return {"dtype": "int32", "size": len(values), "values": list(values)}


def launch_of(kernel, grid, target="cuda:90", stages=1, **arguments):
    arrays = [value for value in arguments.values() if isinstance(value, dict)]
    empty = {name: np.empty(0, value["dtype"]) for name, value in arguments.items() if value in arrays}
    source = specialise(kernel, arguments | empty, target)
    signature = [[name, kind] for name, kind in source.signature.items() if kind != "constexpr"]
    numbers = {id(array): {"array": number, "offset": 0} for number, array in enumerate(arrays)}
    options = {"num_warps": 4, "num_stages": stages, "enable_fp_fusion": True, "debug": kernel is unpool}
    record = options | {"grid": grid, "arrays": arrays, "signature": signature, "disjoint": True}
    record["arguments"] = [numbers.get(id(arguments[name]), arguments[name]) for name, _ in signature]
    return Launch(host.front_end(source, host.gpu_target(target), options), record)


def floor_of(launch):
    return counting.traffic(launch, launch.array_bytes).floor_bytes


@triton.jit
def scale_rows(x, weights, y, width, stride, seed):
    at = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * stride + at, at < width) * tl.load(weights + at, at < width)
    tl.store(y + tl.program_id(0) * width + at, row * tl.rand(seed, at), at < width)


@triton.jit
def update(total, scratch):
    at = tl.program_id(1) * 256 + tl.arange(0, 256)
    tl.store(scratch + at, tl.load(total + at) + 1)
    tl.debug_barrier()
    tl.store(total + at, tl.load(scratch + (at ^ 1)))


@triton.jit
def sum_rows(x, y, lengths, width, IS_RAGGED: tl.constexpr):
    total = tl.zeros([512], tl.float32)
    for start in range(0, tl.load(lengths) if IS_RAGGED else width, 512):
        total += tl.load(x + tl.program_id(0).to(tl.int64) * width + start + tl.arange(0, 512))
    tl.store(y + tl.program_id(0), tl.sum(total))


@triton.jit
def iterate(x, rounds, IS_STEERED: tl.constexpr):
    at = x + tl.program_id(0) * 512 + tl.arange(0, 512)
    value, done = tl.load(at), 0
    while tl.max(value) > 1 if IS_STEERED else done < rounds:
        value = tl.sqrt(value) * tl.exp2(-value)
        done += 1
    tl.store(at, value)


@triton.jit
def unpool(places, x):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    target = at + tl.load(places + at) - 3
    tl.device_assert((target >= 0) & (target < 128 * tl.num_programs(0)))
    tl.store(x + target, 1.0)


@triton.jit
def product(a, b, c, depth):
    rows, inner = tl.arange(0, 128), tl.arange(0, 128)
    total = tl.zeros([128, 128], tl.float32)
    for start in range(0, depth, 128):
        left = tl.load(a + rows[:, None] * depth + start + inner)
        total += tl.dot(left, tl.load(b + (start + inner[:, None]) * 128 + rows))
    tl.store(c + rows[:, None] * 128 + rows, total)


@triton.jit
def persistent_product(a, b, c, tiles, depth):
    at = tl.arange(0, 64)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        total, rows = tl.zeros([64, 64], tl.float32), tile * 64 + at[:, None]
        for start in range(0, depth, 64):
            left = tl.load(a + rows % 64 * depth + start + at)
            total = tl.dot(left, tl.load(b + (start + at[:, None]) * 64 + at), total)
        tl.store(c + rows * 64 + at, total)


@pytest.mark.once
def test_the_floor_leaves_out_masked_elements_and_counts_shared_ones_once():
    arrays = {"x": floats(BLOCKS * 4000), "weights": floats(700), "y": floats(BLOCKS * 700)}
    launch = launch_of(scale_rows, [BLOCKS], **arrays, width=700, stride=4000, seed=5)
    assert floor_of(launch) == 4 * (2 * BLOCKS * 700 + 700)
    facts = facts_of(launch.ttir)
    assert (facts.steering_arguments, facts.read_only_arrays) == ([3, 4], [0, 1])


@pytest.mark.once
def test_the_floor_counts_an_update_twice_and_a_reading_of_its_own_store_not_at_all():
    launch = launch_of(update, [1, 40], total=floats(1 << 20), scratch=floats(1 << 21))
    assert floor_of(launch) == 4 * 3 * 40 * 256


@pytest.mark.once
def test_integers_that_were_never_computed_get_a_number_that_passes_the_assertions():
    places = {"dtype": "int8", "size": 128 * BLOCKS}
    launch = launch_of(unpool, [BLOCKS], places=places, x=floats(128 * BLOCKS))
    described = {"ttir": launch.ttir, "record": launch.record, "view_bytes": launch.array_bytes}
    search = Search({"configurations": [described]}, Gpu.of("cuda:90"), lambda call, *rest: call(*rest))
    assert search.launches[0].record["arrays"][0]["range"] == [3, 3]


def rows(target, width, length=None):
    arrays = {"x": floats(BLOCKS * width), "y": floats(BLOCKS), "lengths": integers(length or 0)}
    launch = launch_of(sum_rows, [BLOCKS], target, **arrays, width=width, IS_RAGGED=bool(length))
    return Launch(launch.ttir, launch.record | {"floor_bytes": floor_of(launch)})


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
@pytest.mark.parametrize(("width", "length"), [(1 << 14, None), (1 << 16, None), (1 << 16, 1 << 14)])
def test_a_loop_runs_as_often_as_the_arguments_or_a_known_array_say(target, width, length):
    launch, gpu = rows(target, width, length), Gpu.of(target)
    assert launch.floor_bytes == pytest.approx(4 * BLOCKS * (length or width), rel=0.001)
    for side in predict(launch, gpu, math.inf)[:2]:
        assert (side.by_clock is None) == (target != "cuda:90")
        for time in filter(None, (side.by_clock, side.by_cost_model)):
            assert 1 < time.us * gpu.bytes_per_us / launch.floor_bytes < 1.5 and not time.assumptions


@pytest.mark.once
def test_a_while_loop_is_followed_unless_floats_steer_it():
    def time(rounds, is_steered=False):
        launch = launch_of(iterate, [BLOCKS], x=floats(512 * BLOCKS), rounds=rounds, IS_STEERED=is_steered)
        return predict(launch, Gpu.of("cuda:90"), math.inf).stock

    assert time(300).by_cost_model.us == pytest.approx(3 * time(100).by_cost_model.us, rel=0.15)
    steered = time(100, True)
    assert not steered.trusts_clock and "runs 8 times" in steered.by_cost_model.assumptions[0]


@pytest.mark.once
def test_a_flattened_loop_runs_for_each_tile_and_step():
    def time(tiles):
        arrays = {"a": floats(1 << 18), "b": floats(1 << 18), "c": floats(tiles << 12)}
        launch = launch_of(persistent_product, [132], stages=2, **arrays, tiles=tiles, depth=4096)
        return predict(launch, Gpu.of("cuda:90"), math.inf).stock.by_cost_model

    short, long = time(132 * 16), time(132 * 64)
    assert long.us == pytest.approx(4 * short.us, rel=0.1) and not long.assumptions


@pytest.mark.once
def test_the_clock_takes_a_null_pointer():
    arrays = {"x": floats(BLOCKS * 512), "y": floats(BLOCKS), "lengths": integers(0)}
    launch = launch_of(sum_rows, [BLOCKS], **arrays, width=512, IS_RAGGED=False)
    launch.record["arguments"][2] = None
    assert predict(launch, Gpu.of("cuda:90"), math.inf).stock.trusts_clock


@pytest.mark.once
def test_the_clock_gives_up_only_on_code_that_is_slower_than_was_asked_for():
    launch, gpu = rows("cuda:90", 1 << 14), Gpu.of("cuda:90")
    us = predict(launch, gpu, math.inf).stock.by_clock.us
    assert [predict(launch, gpu, limit).stock.by_clock.us for limit in (us, 1)] == [us, math.inf]


@pytest.mark.once
def test_a_kernel_that_cannot_launch_has_no_time():
    arrays = {name: floats(128 * 1024) for name in "abc"}
    for side in predict(launch_of(product, [1], stages=4, **arrays, depth=1024), Gpu.of("cuda:90"), 9)[:2]:
        assert "shared memory" in side.obstacle and not side.by_cost_model and not side.by_clock

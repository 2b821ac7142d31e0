"""Which launches `triton-ext verify` compares."""

import re

import numpy as np
import pytest

from support.numpy_tensors import Tensor, zeros
from trials.kernels import noise
from triton_ext.trials import selection
from triton_ext.trials.sampling import Grade, content_of
from triton_ext.trials.selection import Choice, Selection

pytestmark = pytest.mark.once
GRID = 1, 1, 1


def compared(launches, shapes=64, trials=0):
    chooser = Selection(3, shapes)
    choices = [chooser.choose(GRID, values, at < trials) for at, values in enumerate(launches)]
    return [at for at, choice in enumerate(choices) if choice is Choice.COMPARE]


def test_real_data_of_one_shape_is_compared_three_times():
    assert compared([(noise(64, seed), zeros(64)) for seed in range(10)]) == [0, 1, 2]


@pytest.mark.parametrize(
    "other",
    [(zeros(64), 7, 1.0), (zeros(32), 8, 1.0), (zeros(64), 8, 0.0)],
    ids=["integer", "size", "factor"],
)
def test_each_new_shape_is_compared_once(other):
    assert compared([(zeros(64), 8, 1.0)] * 5 + [other] * 5) == [0, 1, 2, 5]


def test_a_decode_loop_is_bounded_but_each_scale_is_seen():
    assert compared([(zeros(8), length) for length in range(300)], shapes=8) == [
        *range(9),
        16,
        32,
        64,
        128,
        256,
    ]


@pytest.mark.parametrize("dummy", [zeros(64), Tensor(np.ones(64, np.float32)), noise(64, 99)])
def test_real_inputs_follow_a_warm_up_beside_real_weights_and_uninitialised_outputs(dummy):
    weights = noise(64)
    inputs = [dummy] * 20 + [noise(64, seed) for seed in range(1, 9)]
    launches = [(x, weights, noise(64, 100 + at)) for at, x in enumerate(inputs)]
    assert compared(launches)[:5] == [0, 1, 2, 20, 21]


def test_each_shape_that_was_warmed_up_on_zeros_is_compared_on_real_data():
    warm_up = [(zeros(64), size) for size in (1, 2, 3)]
    real = [(noise(64, seed), size) for seed, size in enumerate([1] * 5 + [2] * 5)]
    assert compared(warm_up + real) == [0, 1, 2, 3, 4, 5, 8]


def test_real_data_is_compared_even_if_a_warm_up_has_filled_the_bound():
    launches = [(zeros(64), size) for size in range(64, 80)] + [(noise(64), 99)]
    assert compared(launches, shapes=4) == [0, 1, 2, 3, 16]


def test_a_long_warm_up_is_sampled_ever_more_rarely(monkeypatch):
    monkeypatch.setattr(selection, "_ALL_SAMPLED", 10)
    assert compared([(zeros(64),)] * 20 + [(noise(64),)] * 50) == [0, 1, 2, 60]


def test_an_autotuners_trials_use_up_nothing():
    assert compared([(noise(64),)] * 2005, trials=2000) == [0, 2000, 2001, 2002]


def test_only_a_view_of_a_storage_is_graded_and_equal_rows_are_plain():
    torch = pytest.importorskip("torch")
    pool = torch.randn(2, 1000, 512, dtype=torch.bfloat16)
    bias = torch.randn(512)
    pool[1] = 0 * bias
    grades = {
        Grade.ZERO: [pool[1], pool[1].T, torch.zeros(()), torch.empty(0, 4)],
        Grade.PLAIN: [torch.ones(9), bias.repeat(300, 1), bias[:, None].repeat(3, 1, 70)],
        Grade.REAL: [pool[0], pool[0, ::3, 5:].T, bias.expand(8, 512), torch.ones(()), bias > 0],
    }
    for grade, tensors in grades.items():
        assert [content_of(tensor).grade for tensor in tensors] == [grade] * len(tensors)


def test_a_fault_that_only_real_data_shows_is_found_and_the_bound_is_reported(verify):
    result = verify(
        """
        @triton.jit(do_not_specialize=["size"])
        def triple(x, y, size):
            at = tl.arange(0, 256)
            tl.store(y + at, tl.load(x + at) * 3, at < size)

        plant("triple", lambda ttgir: ttgir.replace("3.000000e+00", "4.000000e+00"))
        for size in range(200, 210):
            triple[(1,)](zeros(256), zeros(256), size)
        triple[(1,)](noise(256), zeros(256), 200)
        """,
        "--shapes",
        4,
    )
    row = result.rows["triple"]
    assert (row["verdict"], row["launches"], row["compared"], row["past_bound"]) == ("different", 11, 5, 6)
    assert re.search("6 of its launches .* --shapes", result.stdout)


def test_a_lost_store_is_found_in_a_config_that_is_tried_after_a_right_one(verify):
    result = verify(
        """
        @triton.autotune([triton.Config({"END": end}) for end in (300, 777)], key=[])
        @triton.jit
        def copy(x, y, END: tl.constexpr):
            at = tl.arange(0, 512)
            tl.store(y + at, tl.load(x + at, at < 300), (at < 300) & (at * 7 != END * 10 + 1))

        plant("copy", lambda ttgir: ttgir.replace("7771", "70"))
        copy[(1,)](noise(300), zeros(300))
        """
    )
    assert result.rows["copy"]["verdict"] == "different"
    assert result.rows["copy"]["largest_error"]["index"] == 10

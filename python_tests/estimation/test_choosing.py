"""The search among a launch's configurations, with scripted times, and the words for what it finds."""

import json
import math

import pytest

from triton_ext import TritonExtError
from triton_ext.estimation import counting
from triton_ext.estimation.choosing import Search
from triton_ext.estimation.predicting import Gpu, Side, Sides, Time
from triton_ext.report import page
from triton_ext.report.estimates import Estimate
from triton_ext.report.table import WIDTH, fit_table
from triton_ext.sass.tracing import PLAIN_ATOMICS

pytestmark = pytest.mark.once
GPU = Gpu("cuda:90", "H100", 1000, 1000, "")
FLOOR_US = 100


def side(clock, cost=500, registers=32, assumptions=()):
    return Side("", registers, Time(cost, "issue"), clock and Time(clock, "latency", assumptions))


def search(*scripted, offered_after=None):
    """Return the result, and the configurations that were asked for."""
    asked = []

    def call(function, launch, *rest):
        if function is counting.traffic:
            return counting.Traffic(FLOOR_US * GPU.bytes_per_us, False)
        asked.append(number := launch.record["constants"]["N"])
        if not scripted[number]:
            raise TritonExtError("Triton crashed")
        cut = Time(math.inf, "")
        sides = (
            s._replace(by_clock=cut) if s.by_clock and s.by_clock.us > rest[1] else s
            for s in scripted[number]
        )
        return Sides(*sides)

    described = [
        {
            "ttir": "",
            "record": {"grid": [1], "arrays": [], "constants": {"N": n}},
            "view_bytes": [],
            "offered_after": None,
        }
        for n in range(len(scripted))
    ]
    described[-1]["offered_after"] = offered_after
    return Search({"configurations": described}, GPU, call).result(), asked


def best(result):
    return [(result[name]["us"], result[name].get("config")) for name in ("stock", "ours")]


def test_each_side_counts_at_its_own_best_and_a_failed_configuration_not_at_all():
    result, _ = search((side(300), side(150)), None, (side(200), side(190)), (Side("too large"), side(180)))
    assert best(result) == [(200, "N=2"), (150, "N=0")] and result["model"] == "clock"


def test_the_search_ends_only_once_both_sides_are_at_the_floor():
    assert search((side(300), side(101)), (side(102), side(200)), (side(101), side(101)))[1] == [0, 1]


def test_code_that_is_far_from_the_floor_is_traced_again():
    assert best(search((side(900), side(150)), (side(700), side(200)))[0]) == [(700, "N=1"), (150, "N=0")]


@pytest.mark.parametrize("doubtful", [side(None, 400), side(120, 400, assumptions=(PLAIN_ATOMICS,))])
def test_the_sides_are_never_compared_across_models(doubtful):
    result, _ = search((side(200, 300), side(150, 250)), (side(200, 300), doubtful))
    assert best(result) == [(300, "N=0"), (250, "N=0")] and result["model"] == "cost model"


def test_a_halved_block_counts_only_for_the_side_whose_registers_call_for_it():
    result, _ = search((side(300, registers=64), side(200)), (side(150), side(120)), offered_after=(0, 33))
    assert best(result) == [(150, "N=1"), (200, "N=0")]


def kernel(name, launches, stock, ours):
    return search((stock, ours))[0] | {"kernel": name, "shape": [64, 2048, 128, 128], "launches": launches}


def test_the_total_weighs_by_launches_and_leaves_out_a_kernel_without_a_time():
    kernels = [kernel("few", 1, side(400), side(400)), kernel("many", 3, side(200), side(100))]
    found = Estimate("cuda:90", "H100", [kernel("big", 9, side(300), Side("no room")), *kernels], [], True)
    assert [row[:1] + row[3:4] for row in found.rows(False)[1:]] == [["many", "60.0%"], ["few", "40.0%"]]
    total = json.loads(found.document())["total"]
    assert total == {
        "stock_us": 1000,
        "ours_us": 700,
        "floor_us": 400,
        "speed_up": 10 / 7,
        "median_error": pytest.approx(0.04),
    }
    assert found.remarks() == ["big has no time with the plugin: no room."]


def test_many_kernels_with_long_names_fit_a_terminal_and_stay_text_on_the_page():
    kernels = [kernel(f"<b>{'fused_' * 30}{n}", 10_000, side(200), side(100)) for n in range(40)]
    found = Estimate("hip:gfx942", "MI300X", kernels, ["<i>"], True)
    lines = fit_table(found.rows(False), range(2, 8)).splitlines()
    assert len(lines) == 22 and lines[-1].startswith("20 more") and max(map(len, lines)) <= WIDTH
    assert "No timing has checked" in found.conclusion()[0] and len(found.conclusion()[1]) <= WIDTH
    html = page.render_estimate("<script>", found)
    assert html.count('class="floor" style') == 2 * 41
    assert not any(tag in html for tag in ("<b>", "<i>", "<script>"))

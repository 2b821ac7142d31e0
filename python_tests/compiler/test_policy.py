"""The driver's decisions, on scripted outcomes. Nothing here compiles."""

import functools
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from triton_ext.compiler import fetching, guard, policy, recipes, versions
from triton_ext.compiler.estimate import Estimate
from triton_ext.compiler.outcomes import Candidate, Cause, Objective, Rejected, Start, Strategy, Unpromising
from triton_ext.compiler.passes import FullGpuTime, Prediction, Survey, Time
from triton_ext.core.settings import Settings
from triton_ext.host.assembly import Registers

LIMIT = 1000
REWRITTEN, AS_WRITTEN = Strategy(rewrites=True), Strategy()
FRUGAL = replace(REWRITTEN, objective=Objective.LEAST_SHARED_MEMORY)
AFTER_STOCK, STOCK_LAYOUTS = Strategy(Start.AFTER_STOCK), Strategy(Start.STOCK_LAYOUTS)
WITHOUT_STOCK, STOCK_CODE = Strategy(Start.TTIR_WITHOUT_STOCK), Strategy(Start.STOCK_CODE)
NEEDS_STOCK, FAILURE = Rejected(Cause.NEEDS_STOCK, "an op"), Rejected(Cause.FAILURE, "a bug")
ABORT = Rejected(Cause.STOCK_FAILS, "an abort")


def estimate(
    one_wave, full_gpu=None, blocks=4, shared=0, is_broken=False, roomy=(), accesses=4, registers=32, **more
):
    """`roomy` has the times with more resident blocks, which need less shared memory."""
    prediction = Prediction(
        gpu="test",
        multiprocessors=10,
        usage={"accesses": accesses},
        registers=registers,
        register_limit=255,
        registers_at_full_occupancy=32,
        one_wave=Time(one_wave, "latency"),
        full_gpu=(FullGpuTime(full_gpu or one_wave, "DRAM", blocks, LIMIT), *roomy),
        is_possibly_miscompiled=is_broken,
        needs_fixes=False,
        shared_bound=2 * shared,
        shared_limit=LIMIT,
        **more,
    )
    return Estimate(prediction, lambda: shared)


STOCK = estimate(100)


def candidate(*args, stock=STOCK, is_rewritten=False, has_more_barriers=False, real=None, **kwargs):
    """With `real` registers, each step of 32 past the first costs it half of its blocks and of its speed."""
    estimated = estimate(*args, **kwargs)

    def estimate_with(registers):
        share = 2 ** ((registers.used - 1) // 32)
        one_wave = estimated.prediction.one_wave.cycles + registers.spills
        return estimate(one_wave, estimated.full_gpu.cycles * share, blocks=4 / share)

    return Candidate(
        None,
        estimated,
        stock,
        is_rewritten,
        has_more_barriers=has_more_barriers,
        tagged=None,
        assemble=Mock(return_value=real),
        estimate_with=estimate_with,
        estimate_shortest=lambda _: estimated,
    )


def rewritten(recipe):
    """Every step changes the kernel, but a row is kept only in a restructured loop."""
    steps = tuple(name for name in recipe if name != recipes.KEEP_ROWS or recipes.RESTRUCTURE_LOOPS in recipe)
    return recipes.Rewritten(None, steps, {}, dict.fromkeys(recipes.TESTED.intersection(steps)))


def select(
    outcomes,
    needs_stock=None,
    survey=None,
    is_simple=False,
    is_sound=False,
    stock=STOCK,
    is_cooperative=False,
    **settings,
):
    """Return the strategy that wins, or the rejection. Just the scripted ones must be tried, in order."""
    job = SimpleNamespace(
        warps=4, needs_its_warps=is_cooperative, settings=Settings(False, None, "", "")._replace(**settings)
    )
    baseline, tried = (
        SimpleNamespace(
            job=job,
            survey=survey or Survey(),
            rewritten=rewritten,
            may_mirror_scans=False,
            needs_stock=needs_stock,
            takes_one_call=is_simple,
            has_no_known_fault=is_sound,
            reference=SimpleNamespace(estimate=stock),
        ),
        [],
    )
    selection = policy.select(baseline, functools.cache(lambda each: tried.append(each) or outcomes[each]))
    assert tried == list(outcomes)
    if isinstance(selection, Rejected):
        return selection
    (winner,) = (strategy for strategy, outcome in outcomes.items() if outcome is selection.candidate)
    assert selection.strategy == winner
    assert bool(selection.keeps_stock) == (winner in (STOCK_LAYOUTS, STOCK_CODE))
    return winner


@pytest.mark.parametrize(
    ("ours", "wins"),
    [
        (estimate(94, 100), True),
        (estimate(100, 94), True),
        (estimate(99, 100), False),
        (estimate(97.5, 101), False),
        (estimate(50, 101), True),
        (estimate(50, 103), False),
        (estimate(103, 50), False),
        (estimate(70, 90, blocks=3), True),
        (estimate(90, 70, blocks=3), False),
    ],
)
def test_ours_must_gain_in_one_regime_and_not_lose_in_the_other(ours, wins):
    assert guard.beats(ours, STOCK) == wins


@pytest.mark.parametrize(
    ("ours", "loses"),
    [
        (estimate(103, 103), False),
        (estimate(50, 105), True),
        (estimate(105, 50), True),
        (estimate(90, 100, blocks=3), False),
    ],
)
def test_a_loss_takes_twice_the_margin_in_either_regime(ours, loses):
    assert guard.loses(ours, STOCK) == loses and not guard.beats(ours, STOCK)


@pytest.mark.parametrize(
    ("spills", "pipelined_bytes", "is_risky"),
    [(10, 1000, False), (11, 1000, True), (0, 990, False), (0, 500, True)],
)
@pytest.mark.parametrize(("times", "is_clear"), [((88, 95), False), ((50, 95), False), ((85, 85), True)])
def test_more_spills_or_less_pipelining_take_a_clear_gain(spills, pipelined_bytes, is_risky, times, is_clear):
    stock = estimate(100, spills=8, pipelined_bytes=1000)
    ours = estimate(*times, spills=spills, pipelined_bytes=pipelined_bytes)
    assert guard.beats(ours, stock) == (is_clear or not is_risky) != guard.loses(ours, stock)


@pytest.mark.parametrize(("accesses", "one_wave", "wins"), [(8, 95, True), (16, 95, False), (16, 85, True)])
def test_giving_up_vectors_takes_a_clear_gain_on_one_grid(accesses, one_wave, wins):
    ours = estimate(one_wave, 100, accesses=accesses)
    assert guard.beats(ours, STOCK) == wins and not guard.loses(ours, STOCK)


@pytest.mark.parametrize(
    ("registers", "spills", "one_wave", "wins"),
    [
        (32, 0, 97, True),
        (40, 0, 95, False),
        (40, 0, 92, True),
        (255, 8, 92, False),
        (300, 0, 92, False),
        (255, 8, 88, True),
    ],
)
def test_code_whose_registers_are_in_doubt_must_gain_more(registers, spills, one_wave, wins):
    ours, stock = (estimate(time, 100, registers=registers, spills=spills) for time in (one_wave, 100))
    assert guard.beats(ours, stock) == wins and not guard.loses(ours, stock)


@pytest.mark.parametrize(
    ("stocks_estimate", "ours", "assembles_stock"),
    [
        pytest.param(40, candidate(80, real=Registers(64, 0)), True, id="stock may have full occupancy"),
        pytest.param(64, candidate(80, real=Registers(64, 0)), False, id="it cannot"),
        pytest.param(72, candidate(80, real=Registers(96, 0)), True, id="it may have one step more"),
    ],
)
def test_stock_is_assembled_if_fewer_registers_than_its_estimate_would_win(
    stocks_estimate, ours, assembles_stock
):
    rival = candidate(100, real=Registers(32, 0))
    rival.estimate.prediction = rival.estimate.prediction._replace(registers=stocks_estimate)
    assert guard.weigh(ours, STOCK, lambda: rival).is_won != assembles_stock
    assert rival.assemble.called == assembles_stock


def test_a_gain_that_rests_on_too_high_an_estimate_of_stocks_registers_is_none():
    ours, rival = candidate(80, 150, real=Registers(32, 0)), candidate(100, real=Registers(32, 0))
    stock = rival.estimate_with(Registers(40, 0))
    stock.prediction = stock.prediction._replace(registers=40)
    assert guard.beats(ours.estimate, stock) and not guard.weigh(ours, stock, lambda: rival).is_won


@pytest.mark.parametrize(("room", "wins"), [(10, True), (150, False)])
def test_tritons_own_allocation_tells_how_many_blocks_fit(room, wins):
    """Stock is the faster only if its shared memory leaves room for a second block."""
    stock = estimate(100, 200, blocks=1, shared=100, roomy=[FullGpuTime(80, "DRAM", 2, room)])
    assert guard.beats(estimate(100), stock) == wins


@pytest.mark.parametrize(("grid", "wins"), [(30, True), (31, False), (40, False), (41, True)])
def test_a_quicker_block_breaks_a_tie_at_the_speed_of_memory_unless_it_adds_a_second_wave(grid, wins):
    assert guard.beats(estimate(150, 100, blocks=3), estimate(300, 100, blocks=4), grid) == wins


@pytest.mark.parametrize(("grid", "wins"), [(0, False), (10, False), (20, False), (30, True), (1000, True)])
def test_a_loss_for_one_wave_does_not_count_if_the_grid_is_known_to_be_larger(grid, wins):
    """Ours has smaller blocks, and needs three on each of the ten multiprocessors to keep up."""
    more = [FullGpuTime(cycles, "latency", blocks, LIMIT) for blocks, cycles in ((2, 120), (3, 90), (4, 70))]
    assert guard.beats(estimate(200, blocks=1, roomy=more), estimate(100, blocks=1), grid) == wins


def test_a_clear_gain_takes_one_attempt():
    assert select({REWRITTEN: candidate(80)}) == REWRITTEN


@pytest.mark.parametrize("cycles", [99.5, 120])
def test_a_slight_gain_or_a_loss_gives_stocks_layouts(cycles):
    assert select({REWRITTEN: candidate(cycles), STOCK_LAYOUTS: candidate(100)}) == STOCK_LAYOUTS


@pytest.mark.parametrize(
    "fixed",
    [candidate(150), candidate(100, shared=2 * LIMIT), candidate(100, is_broken=True), FAILURE, ABORT],
    ids=["slower", "too large", "broken", "failure", "abort"],
)
def test_ours_stay_if_stocks_layouts_are_of_no_use_once_fixed(fixed):
    assert select({REWRITTEN: candidate(120), STOCK_LAYOUTS: fixed}) == REWRITTEN


@pytest.mark.parametrize("stock", [None, estimate(100, is_broken=True)], ids=["none", "broken"])
def test_ours_stay_where_stock_has_no_code_to_trust(stock):
    assert select({REWRITTEN: candidate(120, stock=stock, has_more_barriers=True)}) == REWRITTEN


def test_random_layouts_are_never_given_up():
    assert select({REWRITTEN: candidate(120, has_more_barriers=True)}, random_seed=1) == REWRITTEN


@pytest.mark.parametrize(
    ("ours", "registers", "stocks", "wins", "assembles_stock"),
    [
        pytest.param(80, Registers(64, 0), Registers(32, 0), False, True, id="ours alone loses blocks"),
        pytest.param(80, Registers(64, 0), Registers(40, 0), True, True, id="both lose blocks"),
        pytest.param(80, Registers(32, 30), Registers(32, 0), False, True, id="ours alone spills"),
        pytest.param(80, Registers(32, 30), Registers(32, 30), True, True, id="both spill"),
        pytest.param(40, Registers(64, 0), Registers(32, 0), True, False, id="ours wins anyway"),
        pytest.param(80, Registers(64, 0), None, True, True, id="stock's does not assemble"),
    ],
)
def test_real_registers_decide_where_ours_loses_blocks_or_spills(
    ours, registers, stocks, wins, assembles_stock
):
    outcomes = {REWRITTEN: candidate(ours, real=registers), STOCK_CODE: candidate(100, real=stocks)}
    assert select(outcomes, is_sound=True) == (REWRITTEN if wins else STOCK_CODE)
    assert outcomes[STOCK_CODE].assemble.called == assembles_stock


def test_a_candidate_that_loses_by_its_real_registers_makes_way_for_the_next():
    keeping = replace(REWRITTEN, recipe=(recipes.RESTRUCTURE_LOOPS, recipes.KEEP_ROWS))
    rereading = replace(REWRITTEN, recipe=(recipes.RESTRUCTURE_LOOPS,))
    outcomes = {
        keeping: candidate(60, real=Registers(96, 0)),
        STOCK_CODE: candidate(100, real=Registers(32, 0)),
        rereading: candidate(70, real=Registers(64, 0)),
        REWRITTEN: candidate(90, real=Registers(32, 0)),
    }
    assert select(outcomes, survey=Survey(has_tiled_loop=True), is_sound=True) == REWRITTEN


def test_a_rewrite_that_loses_takes_no_winner_with_it():
    loops, merge = recipes.RESTRUCTURE_LOOPS, "merge-strided"
    tried = (loops, recipes.KEEP_ROWS, merge), (loops, recipes.KEEP_ROWS), (loops, merge), (merge,)
    outcomes = {
        replace(REWRITTEN, recipe=recipe): candidate(110 if loops in recipe else 50) for recipe in tried
    }
    survey = Survey(has_tiled_loop=True, may_merge_strided=True)
    assert select(outcomes, survey=survey).recipe == (merge,)


def test_only_rewrites_that_keep_the_bits_run_where_the_order_is_kept():
    strategy = replace(AFTER_STOCK, recipe=("merge-strided",))
    survey = Survey(has_tiled_loop=True, may_merge_strided=True)
    assert select({strategy: candidate(50)}, "a sum", survey, keep_order=True) == strategy


DYNAMIC = Survey(has_slow_division=True, has_unaligned_size=True)
NARROWED = replace(REWRITTEN, recipe=("narrow-divisions",), otherwise=REWRITTEN)
ALIGNED = replace(REWRITTEN, recipe=("narrow-divisions", "align-sizes"), otherwise=NARROWED)


def limited(strategy):
    return replace(strategy, resident_blocks=4)


def test_a_version_stands_behind_the_next_only_if_it_clearly_gains():
    general = {REWRITTEN: candidate(80, real=Registers(32, 0))}
    outcomes = general | {NARROWED: candidate(60), ALIGNED: candidate(30), limited(ALIGNED): candidate(30)}
    assert select(outcomes, survey=DYNAMIC) == limited(ALIGNED)
    alone = replace(ALIGNED, otherwise=REWRITTEN)
    outcomes = general | {NARROWED: candidate(75), alone: candidate(30), limited(alone): candidate(30)}
    assert select(outcomes, survey=DYNAMIC) == limited(alone)
    assert select(general | {NARROWED: candidate(75), alone: candidate(75)}, survey=DYNAMIC) == REWRITTEN


def test_a_version_that_would_slow_the_general_code_makes_way_for_a_leaner_one():
    outcomes = {
        REWRITTEN: candidate(80, real=Registers(32, 0)),
        NARROWED: candidate(60),
        ALIGNED: candidate(10, registers=64, real=Registers(64, 0)),
        limited(ALIGNED): candidate(10, real=Registers(32, 200)),
    }
    lean = {limited(NARROWED): candidate(60, real=Registers(32, 0))}
    assert select(outcomes | lean, survey=DYNAMIC) == limited(NARROWED)
    # One more register than the limit would already cost the general code half of its blocks.
    assert not outcomes[ALIGNED].assemble.called
    assert select(outcomes | {NARROWED: candidate(60, registers=64)}, survey=DYNAMIC) == REWRITTEN


@pytest.mark.parametrize(("is_cooperative", "winner"), [(False, limited(NARROWED)), (True, REWRITTEN)])
def test_no_version_costs_a_cooperative_launch_a_resident_block(is_cooperative, winner, monkeypatch):
    monkeypatch.setattr(versions, "pays", lambda *_: True)
    outcomes = {
        REWRITTEN: candidate(80, real=Registers(32, 0)),
        NARROWED: candidate(10, real=Registers(64, 0)),
        limited(NARROWED): candidate(10, real=Registers(64, 0)),
    }
    assert select(outcomes, survey=Survey(has_slow_division=True), is_cooperative=is_cooperative) == winner


def test_stocks_code_is_left_alone_if_ours_keeps_all_its_blocks():
    assert select({REWRITTEN: candidate(80, real=Registers(32, 0))}) == REWRITTEN


def test_code_that_is_predicted_to_lose_is_never_assembled():
    outcomes = {REWRITTEN: candidate(100), STOCK_CODE: candidate(100)}
    assert select(outcomes, is_sound=True) == STOCK_CODE
    assert not any(outcome.assemble.called for outcome in outcomes.values())


def test_code_that_does_not_fit_gets_a_frugal_attempt_and_then_stocks_layouts():
    large = {REWRITTEN: candidate(50, shared=2 * LIMIT)}
    assert select(large | {FRUGAL: candidate(60)}) == FRUGAL
    assert select(large | {FRUGAL: NEEDS_STOCK, STOCK_LAYOUTS: candidate(100)}) == STOCK_LAYOUTS


def test_more_barriers_than_stock_give_stocks_layouts():
    waiting = candidate(50, has_more_barriers=True)
    assert select({REWRITTEN: waiting, STOCK_LAYOUTS: candidate(100)}) == STOCK_LAYOUTS


@pytest.mark.parametrize(
    "outcome",
    [replace(NEEDS_STOCK, is_rewritten=True), candidate(50, is_rewritten=True, has_more_barriers=True)],
)
def test_a_rewritten_kernel_is_tried_as_written_before_it_follows_stock(outcome):
    assert select({REWRITTEN: outcome, AS_WRITTEN: candidate(80)}) == AS_WRITTEN


def test_a_kernel_that_needs_stock_comes_closer_to_it_step_by_step():
    assert select({REWRITTEN: NEEDS_STOCK, AFTER_STOCK: candidate(80)}) == AFTER_STOCK
    assert select({AFTER_STOCK: NEEDS_STOCK, STOCK_LAYOUTS: candidate(100)}, "an op") == STOCK_LAYOUTS


def test_keeping_the_reduction_order_rules_out_rewrites():
    assert select({AS_WRITTEN: candidate(80)}, keep_order=True) == AS_WRITTEN


def test_where_stock_gives_no_layouts_only_an_op_without_a_rule_is_an_error():
    assert select({AFTER_STOCK: ABORT, WITHOUT_STOCK: candidate(80, stock=None)}, "a tree") == WITHOUT_STOCK
    rejected = select({AFTER_STOCK: ABORT, WITHOUT_STOCK: NEEDS_STOCK}, "an op")
    assert rejected == Rejected(Cause.STOCK_FAILS, "an op, but stock gives none: an abort")


def test_a_failure_of_the_first_attempt_is_reported():
    assert select({REWRITTEN: FAILURE}) == FAILURE


def test_stocks_code_ships_as_it_is_only_if_it_has_no_known_fault():
    assert select({REWRITTEN: candidate(99.5), STOCK_CODE: candidate(100)}, is_sound=True) == STOCK_CODE
    assert (
        select({REWRITTEN: candidate(99.5), STOCK_LAYOUTS: candidate(100)}, is_simple=True) == STOCK_LAYOUTS
    )


def test_a_simple_kernel_with_nothing_to_gain_stops_early():
    stopped = Unpromising(STOCK)
    outcomes = {replace(REWRITTEN, stops_early=True): stopped, STOCK_CODE: candidate(100)}
    assert select(outcomes, is_simple=True, is_sound=True) == STOCK_CODE


@pytest.mark.parametrize("has_more_barriers", [False, True])
def test_ours_never_give_way_to_code_that_does_not_fit(has_more_barriers):
    large = estimate(100, shared=2 * LIMIT)
    outcomes = {
        REWRITTEN: candidate(120, stock=large, has_more_barriers=has_more_barriers),
        STOCK_CODE: candidate(100, shared=2 * LIMIT),
    }
    assert select(outcomes, is_simple=True, is_sound=True, stock=large) == REWRITTEN


@pytest.mark.parametrize(("one_wave", "spills", "pays"), [(97, 0, True), (97, 2, False), (90, 2, True)])
def test_a_fetching_loop_spills_only_for_a_clear_gain(one_wave, spills, pays, monkeypatch):
    monkeypatch.setattr(fetching, "pays", lambda *_: True)
    held, free = (candidate(one_wave, real=real) for real in (Registers(32, spills), Registers(40, 0)))
    assert fetching.pays_limited(held, free, candidate(100)) == pays

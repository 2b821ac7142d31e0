"""The model orders layouts as others have timed them. docs/cost-model.md has the figures."""

import itertools

from cost.pieces import MMA, array, blocked, cycles, estimate, pointers, tensor


def assert_ever_slower(*estimates):
    """Each is clearly slower than the last in one regime, and no faster in the other."""
    for fast, slow in itertools.pairwise(map(cycles, estimates)):
        ratios = [late / early for early, late in zip(fast, slow, strict=True)]
        assert max(ratios) > 1.02 and min(ratios) > 0.995


def adding(shape, element, held, layout, target="cuda:90"):
    ops, at = pointers("total", shape, element, layout)
    source, values = tensor(shape, element, held), tensor(shape, element, layout)
    operation = "fadd" if element == "f32" else "add"
    return estimate(
        f"{array('total', element)}, %x: {source}",
        ops,
        f"%y = ttg.convert_layout %x : {source} -> {values}",
        f"%old = tt.atomic_rmw {operation}, relaxed, gpu, %total_at, %y : ({at}, {values}) -> {values}",
        target=target,
    )


def test_integer_atomics_slow_down_with_each_neighbour_in_a_thread():
    layouts = [blocked([1, run], [1, 32], [1, 4]) for run in (1, 4, 8)]
    assert_ever_slower(*(adding((1, 1024), "i32", layout, layout) for layout in layouts))


def test_a_convert_between_a_dot_and_its_atomic_loses():
    """It was timed when Triton had no vector atomics, as it still has none for `cuda:80`."""
    rows = blocked([1, 4], [2, 16], [4, 1])
    assert_ever_slower(*(adding((64, 64), "f32", MMA, layout, "cuda:80") for layout in (MMA, rows)))


def gathering(axis, layout):
    values, indices = tensor((32, 32), "f32", layout), tensor((32, 32), "i32", layout)
    return estimate(
        f"%x: {values}, %i: {indices}",
        f"%y = tt.gather %x[%i] {{axis = {axis} : i32}} : ({values}, {indices}) -> {values}",
    )


def test_a_gather_is_fastest_by_shuffles_and_slowest_with_bank_conflicts():
    along_rows, down_columns = blocked([1, 1], [1, 32], [4, 1]), blocked([1, 1], [32, 1], [1, 4])
    assert_ever_slower(gathering(1, along_rows), gathering(1, down_columns), gathering(0, along_rows))


def copying(layout):
    (reads, at), (writes, _) = (pointers(name, (1, 2048), "f32", layout) for name in ("x", "y"))
    arguments = f"{array('x', 'f32')}, {array('y', 'f32')}"
    return estimate(arguments, reads, writes, f"%v = tt.load %x_at : {at}", f"tt.store %y_at, %v : {at}")


def test_vectors_that_do_not_coalesce_lose():
    assert_ever_slower(*(copying(blocked([1, run], [1, 32], [1, 4])) for run in (4, 8)))


def summing_columns_in_order(loaded, summed):
    ops, at = pointers("x", (128, 32), "f32", loaded)
    before, after = (tensor((128, 32), "f32", layout) for layout in (loaded, summed))
    return estimate(
        array("x", "f32"),
        ops,
        f"%v = tt.load %x_at : {at}",
        f"%w = ttg.convert_layout %v : {before} -> {after}",
        f"""%s = "tt.scan"(%w) <{{axis = 0 : i32, reverse = false}}> ({{
            ^bb0(%a: f32, %b: f32):
              %c = arith.addf %a, %b : f32
              tt.scan.return %c : f32
            }}) : ({after}) -> {after}""",
        target="cuda:100",
    )


def test_an_ordered_sums_layout_pays_after_a_convert_and_not_in_the_load():
    """That fork's reduce has a fixed order, so each run of neighbours crosses lanes alone, as in a scan."""
    rows, columns = blocked([1, 4], [4, 8], [4, 1]), blocked([4, 1], [32, 1], [1, 4], [0, 1])
    assert_ever_slower(
        *itertools.starmap(summing_columns_in_order, [(rows, columns), (rows, rows), (columns, columns)])
    )

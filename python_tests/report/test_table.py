"""Tables of kernels fit a terminal, and each row can still be told from the others."""

import random

import pytest

from triton_ext.report import configs
from triton_ext.report.table import WIDTH, fit_table, shorten, wrap

pytestmark = pytest.mark.once
OPS = ["_to_copy", "add", "mul", "native_layer_norm_backward", "gelu", "sum", "view", "_log_softmax"]


def fused(*ops, number=0):
    return f"triton_red_fused_{'_'.join(ops)}_{number}"


def test_names_that_fit_stay_whole():
    assert shorten([fused("add"), fused(*OPS)], 30)[fused("add")] == fused("add")


def test_a_long_name_keeps_its_kind_its_first_ops_and_its_number():
    [short] = shorten([fused(*OPS * 2, number=17)], 36).values()
    assert short == "red_to_copy_add_mul_na..g_softmax_17"


def test_names_that_differ_only_in_the_middle_show_that_word():
    names = [fused(*OPS, op, *OPS) for op in ("tanh", "sigmoid")]
    assert [short.split("..")[1][:4] for short in shorten(names, 30).values()] == ["tanh", "sigm"]


@pytest.mark.parametrize("width", [24, 31, 60])
def test_any_names_stay_distinct(width):
    draw = random.Random(width)
    names = {fused(*OPS[:3], *draw.choices(OPS, k=draw.randrange(12)), *OPS[:3]) for _ in range(500)}
    names |= {"red_add_0", fused("add"), fused("_add"), "x" * 200, "x" * 201}
    short = shorten(sorted(names), width)
    assert len(set(short.values())) == len(names) and max(map(len, short.values())) <= width


def test_a_table_fits_and_loses_no_word_of_a_configuration():
    words = [f"BLOCK_SIZE_{axis}=128" for axis in "MNKLPQ"]
    rows = [["kernel", "config", "a", "b"], [fused(*OPS * 2), " ".join(words), "1" * 25, "2" * 25]]
    text = fit_table(rows)
    assert max(map(len, text.splitlines())) <= WIDTH and set(words) < set(text.split())


def test_a_column_without_configurations_is_left_out():
    assert fit_table([["kernel", "config", "n"], ["k", "", "10"]]) == "kernel   n\nk       10"


def test_a_path_is_never_broken():
    assert wrap(f"It is in /{'a-b/' * 40}").split("\n") == ["It is in", f"  /{'a-b/' * 40}"]


def variant(constants, warps=4, element="f32", size=128, hint="", option=None):
    ttir = (
        f"tt.func public @k(%x: !tt.ptr<{element}>, %y: !tt.ptr<{element}>, %n: i32 {hint}) {{\n"
        f"%0 = tt.splat %n : i32 -> tensor<4x{size}xi32>"
    )
    return configs.of(constants, {"num_warps": warps, "num_stages": 3, "maxnreg": option}, ttir)


@pytest.mark.parametrize(
    ("variants", "words"),
    [
        ([variant({"B": 1})], [""]),
        ([variant({"B": 1, "C": 0}), variant({"B": 2, "C": 0}, 8, size=8)], ["B=1 warps=4", "B=2 warps=8"]),
        ([variant({}), variant({}, 8, size=64)], ["tile=4x128 warps=4", "tile=4x64 warps=8"]),
        ([variant({"B": 1}), variant({"B": 1}, element="bf16")], ["x=*f32", "x=*bf16"]),
        ([variant({}), variant({}, hint="{tt.divisibility = 16 : i32}")], ["n%16=any", "n%16=0"]),
        ([variant({}), variant({}, option=80)], ["", "maxnreg=80"]),
        ([variant({"F": (1, 2)}), variant({"F": fused})], ["F=(1,2)", "F=fused"]),
        ([variant({}), variant({}), variant({}, 8)], ["warps=4 #1", "warps=4 #2", "warps=8"]),
    ],
)
def test_a_variant_shows_what_differs(variants, words):
    assert configs.what_differs(variants) == words


def test_only_namesakes_are_told_apart():
    kernels = [("a", variant({})), ("b", variant({}, 2)), ("a", variant({}, 8))]
    assert configs.tell_apart(kernels) == ["warps=4", "", "warps=8"]


def test_the_constants_that_inductor_writes_into_a_body():
    body = "def k(xnumel):\n    xnumel = 96\n    BLOCK_M : tl.constexpr = 64\n    total = 0\n"
    assert configs.declared_in(body) == {"xnumel": "96", "BLOCK_M": "64"}

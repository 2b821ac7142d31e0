"""The library answers any text with a result or an error, and the process lives on."""

import random
import re

import pytest

from cases import compile_case
from support.hand_written import FOUR, kernel, pointers
from support.lit_files import generic
from triton_ext import TritonExtError, host
from triton_ext.core import library

NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "16",
    "64",
    "-1",
    "65536",
    "16777216",
    "2147483648",
    "99999999999999999999",
]
OPS = "tt.load tt.store tt.reduce tt.scan tt.trans tt.join tt.split tt.cat tt.gather tt.histogram tt.dot "
OPS += "tt.broadcast tt.reshape tt.splat scf.for scf.if scf.yield cf.br tt.call arith.select arith.constant"


def mutant(rng, text):
    """Change one thing: mostly inside a layout, since the same change then reaches every user."""

    def replace(pattern, choices):
        hit = rng.choice(list(re.finditer(pattern, text, re.M)))
        return text[: hit.start(1)] + rng.choice(choices) + text[hit.end(1) :]

    kind = rng.randrange(8)
    if kind < 3:
        line = rng.choice(re.findall(r"^#\w+ = #ttg.*", text, re.M))
        hit = rng.choice(list(re.finditer(r"\b\d+|\[[\d, ]*\]|\w+(?= =|<)|[{}<>,]", line)))
        new = rng.choice(
            [*NUMBERS, "", "[]", "[1]", "[[1, 1]]", "[1, 1, 1]", "slice", "linear", "parent", '"x"']
        )
        return text.replace(line, line[: hit.start()] + new + line[hit.end() :])
    if kind == 3:
        old = rng.choice(re.findall(r"tensor<\d+x|!tt\.ptr<\w+>|x[fi]\d+,", text))
        new = {
            "t": f"tensor<{rng.choice(NUMBERS)}x",
            "!": rng.choice(["!tt.ptr<>", "!tt.x", "i0"]),
            "x": "xi128,",
        }
        return text.replace(old, new[old[0]])
    if kind == 4:
        return replace(r"[=:,] (-?\d+)\b", NUMBERS)
    if kind == 5:
        return replace(r'"(\w+\.[\w.]+)"\(', OPS.split())
    if kind == 6:
        return replace(r"[(,] ?(%\w+)[,)]", re.findall(r"%\w+", text))
    return replace(r"^(.+\n)", ["", *text.splitlines(keepends=True)])


def matmul(target):
    return host.generic_form(
        host.parse(compile_case("nearest_histogram", target).asm["ttgir"], host.new_context())
    )


@pytest.mark.once
@pytest.mark.parametrize(
    "source", ["welford", "control-flow", "rearranging", "memory", "cuda:90", "hip:gfx942", "hip:gfx1100"]
)
def test_mutants_never_crash(source):
    text = matmul(source) if ":" in source else generic(source)
    rng, accepted = random.Random(source), 0
    for _ in range(300):
        changed = mutant(rng, text)
        try:
            library.check(text, changed)
            passes = f"estimate-cost,assign-layouts{{stages=3 random-seed={rng.randrange(3)}}}"
            library.run(changed, passes, host.RELEASE)
            accepted += 1
        except TritonExtError as error:
            assert str(error).strip()
    assert 30 < accepted < 290, "the mutants should reach both the passes and the refusals"


def function(body):
    return f'"tt.func"() ({{\n^entry(%c: i1):\n{body}\n"tt.return"() : () -> ()\n}}) : () -> ()'


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the module is empty"),
        ("\0\xff", "cannot parse"),
        ("(" * 100_000, "brackets nest deeper than 1200"),
        ("#a0 = [1]\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60)), "is longer than"),
        (
            function('"x.y"() ({' * 520 + '"x.z"() : () -> ()' + "}) : () -> ()" * 520),
            "deeper than the limit of 512",
        ),
        (function('"x.y"() : () -> ()\n' * 200_001), "more ops than the limit of 200000"),
        (
            function('%a = "x.y"(%b) : (i1) -> i1\n%b = "x.y"() : () -> i1'),
            "uses a value before its definition",
        ),
        (function('%a = "x.y"() : () -> tensor<4xf32>'), "expected TTGIR, not TTIR"),
        (function('%a = "x.y"() : () -> tensor<3xf32, #ttg.a<>>'), "not powers of two"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(TritonExtError, match=cause):
        library.run(text, "assign-layouts", host.RELEASE)


def test_an_alias_inside_a_string_stays_text():
    text = "#a = #ttg.x<1>\n" + function(
        '"x.y"() {s = #ttg.y<"#a", #a>} : () -> ()\n%d = "arith.constant"() : () -> i1'
    )
    assert '#ttg.y<"#a", #ttg.x<1>>' in library.run(text, "assign-layouts", host.RELEASE).module


def test_branches_nested_nearly_to_the_limit_are_assigned():
    store = f"tt.store %at, %ones : tensor<1024x!tt.ptr<f32>, {FOUR}>"
    body = f"""%is_first = arith.constant true {pointers("at", "p", FOUR)}
        %ones = arith.constant dense<1.0> : tensor<1024xf32, {FOUR}>
        {f"scf.if %is_first {{ {store} }} else {{ " * 500} {"}" * 500}"""
    report = library.run(kernel(body), "assign-layouts", host.RELEASE).report
    assert report["assign-layouts"]["variables"] > 0

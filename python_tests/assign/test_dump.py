"""The dump of each phase, which tells a contributor why a layout won."""

import re

import pytest

from support.lit_files import FOLDER, generic
from triton_ext import TritonExtError, cli, host
from triton_ext.core import library

PHASES = ["analyse", "graph", "propose", "formulate", "solve", "rewrite"]


def run(options, name="argmax-after-extf"):
    return library.run(generic(name), f"assign-layouts{{{options}}}", host.RELEASE)


def headings(dump):
    return re.findall(r"^== (\w+)$", dump, re.M)


@pytest.mark.parametrize("phase", PHASES)
def test_each_phase_has_a_dump_of_its_own(phase):
    dump = run(f"dump={phase}").report["dump"]
    assert headings(dump) == [phase, "layouts"]
    assert "argmax-after-extf.mlir:" in dump


@pytest.mark.parametrize("name", ["welford", "control-flow", "memory", "rearranging"])
def test_dumping_and_verifying_change_nothing(name):
    plain, watched = run("", name), run("dump=all verify", name)
    assert headings(watched.report.pop("dump")) == [*PHASES, "layouts"]
    assert watched == plain


def test_each_variable_has_one_winner_and_each_loser_says_where_it_pays():
    dump = run("dump=solve", "welford").report["dump"]
    variables = re.split(r"^v\d+ .*\n", dump.partition("== layouts")[0], flags=re.M)[1:]
    assert {lines.count("chosen") for lines in variables} == {1}
    number = r"(-?[\d.]+)"
    losses = re.findall(
        rf"loses by {number}: here {number}, at other ops {number}, in .* {number}$", dump, re.M
    )
    assert len(losses) == sum(lines.count("\n") - 1 for lines in variables) > 10
    # What a loser pays "here" is its own cost less the winner's.
    for lines in variables:
        winner = float(re.search(rf"costs +{number} +chosen", lines)[1])
        for own, here in re.findall(rf"costs +{number} +loses by .*: here {number},", lines):
            assert float(own) - winner == pytest.approx(float(here), abs=0.2)
    # The optimum is proved, so no other is cheaper.
    assert min(float(loss) for loss, *_ in losses) >= 0 < max(float(loss) for loss, *_ in losses)
    assert set(re.findall(r"\bL\d+", dump)) == set(re.findall(r"^(L\d+) = #ttg", dump, re.M))


def test_an_unknown_phase_is_refused_with_the_known_ones():
    with pytest.raises(TritonExtError, match="cannot dump 'solver'; the phases are analyse, graph"):
        run("dump=solver")


def test_opt_prints_the_dump_beside_the_module(capsys):
    assert cli.main(["opt", str(FOLDER / "welford.mlir"), "--passes", "assign-layouts{dump=graph}"]) == 0
    printed = capsys.readouterr()
    assert printed.err.startswith("== graph\nv0 ") and "== graph" not in printed.out

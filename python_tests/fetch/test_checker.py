"""The checker names the faults that are planted in a loop's fast version."""

import re
from pathlib import Path

import pytest

from triton_ext import host
from triton_ext.core import library

FOLDER = Path(__file__).parents[2] / "test" / "Fetch"


def always_taken(text):
    """The test of addresses is left out, and that of the length and the grid stays."""
    test, bounds = re.search(r'(%\d+) = "scf\.if"\((%\d+)\)', text).groups()
    return text.replace(f'"scf.if"({test})', f'"scf.if"({bounds})')


def waits_too_little(text):
    return text.replace("num = 3", "num = 4")


def runs_past_the_end(text):
    head, tail = text.split("ttg.local_load")
    return head + "ttg.local_load" + tail.replace("predicate = 2", "predicate = 3", 1)


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "options", "plant", "complaint"),
    [
        ("fetch-ahead", "{shared-bytes=8192}", always_taken, "leaves other bits"),
        ("fetch-ahead", "", always_taken, "leaves other bits"),
        ("fetch-ahead", "{shared-bytes=8192}", waits_too_little, "leaves other bits"),
        ("fetch-ahead", "{shared-bytes=8192}", runs_past_the_end, "which the original does not"),
        ("drop-barriers", "", always_taken, "has lost a barrier"),
    ],
)
def test_a_planted_fault_is_found(name, options, plant, complaint):
    before = host.generic_form(host.parse((FOLDER / f"{name}.mlir").read_text(), host.new_context()))
    after = library.run(before, name + options, host.RELEASE).module
    assert library.check(before, after) is None
    assert complaint in library.check(before, plant(after))


@pytest.mark.once
@pytest.mark.parametrize(("sides", "is_reached"), [("^return, ^loop", True), ("^loop, ^return", False)])
def test_the_checker_follows_an_early_return(sides, is_reached):
    guard = f"""
        %is_idle = arith.cmpi slt, %rows, %c0 : i32
        cf.cond_br %is_idle, {sides}
      ^return:
        tt.return
      ^loop:
        %last = scf.for"""
    text = (FOLDER / "fetch-ahead.mlir").read_text().replace("%last = scf.for", guard)
    before = host.generic_form(host.parse(text, host.new_context()))
    after = library.run(before, "fetch-ahead{shared-bytes=8192}", host.RELEASE).module
    assert library.check(before, after) is None
    assert bool(library.check(before, waits_too_little(after))) == is_reached

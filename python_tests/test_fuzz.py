"""A quick, seeded run of the fuzzer, and proof that it can fail."""

import os
import re
from dataclasses import replace

import pytest
import simt
from fuzz import __main__ as command_line
from fuzz import trial
from fuzz.generator import generate
from simt.modes import MODES

SEEDS_PER_RUN = 20


@pytest.mark.parametrize("target", simt.TARGETS)
# Not stock, whose pass never ends on some of these kernels.
@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != "stock"])
@pytest.mark.parametrize("offset", range(SEEDS_PER_RUN))
def test_generated_kernel_matches_numpy(offset, mode, target):
    run = MODES.index(mode) * len(simt.TARGETS) + simt.TARGETS.index(target)
    trial.run_seed(run * SEEDS_PER_RUN + offset, target, mode)


def test_a_seed_always_gives_the_same_kernel():
    assert generate(7).source == generate(7).source != generate(8).source


def test_generated_kernels_cover_the_language():
    source = "".join(generate(seed).source for seed in range(200))
    calls = "join split cat gather histogram flip permute reshape broadcast_to atomic_cas atomic_add dot"
    patterns = [rf"tl\.{name}\(" for name in calls.split()] + [
        r"(v\d+, ){3}v\d+ = tl\.reduce",
        r"(v\d+, ){3}v\d+ = tl\.associative_scan",
        r"tl\.reduce\(\([^)]*\), None",
        r"\n {8}(for|while|if) ",
        r"\n {8}return\n",
    ]
    assert [pattern for pattern in patterns if not re.search(pattern, source)] == []


def test_a_wrong_lane_in_every_shuffle_is_noticed_in_most_kernels():
    outcomes = []
    for seed in range(15):
        kernel = trial.kernel_of(seed, "cuda:90", "stock")
        program = trial.compile_generated(kernel, seed, "cuda:90", "stock")
        wrong = re.sub(r"(shfl\.sync\.\w+\.i32\(i32 -1, i32 %[\w.]+, i32 )[%\w.]+", r"\g<1>0", program.llir)
        if wrong != program.llir:
            try:
                trial.check(kernel, replace(program, llir=wrong))
                outcomes.append(False)
            except (AssertionError, simt.ExecutionError):
                outcomes.append(True)
    assert sum(outcomes) > len(outcomes) / 2 > 0


def test_the_command_line_survives_a_crash_and_prints_the_kernel(monkeypatch, capsys):
    def crash_on_seed_one(kernel, seed, target, mode):
        if seed == 1 and mode != "stock":
            os._exit(1)
        return trial.compile_generated(kernel, seed, target, mode)

    monkeypatch.setattr(command_line, "compile_generated", crash_on_seed_one)
    assert command_line.main(["--count", "3"]) == 1
    output = capsys.readouterr().out
    assert "FAILED seed 1" in output
    assert "STOCK on seed 1: passes" in output
    assert trial.kernel_of(1, "cuda:90", "cheapest").source in output
    assert "passed 2, failed 1" in output

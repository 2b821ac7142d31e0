"""Scoring and refitting the cost model, on code that Triton 3.6.0 compiled and on planted times."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.campaign import journal, summary
from benchmarks.campaign.journal import Journal
from benchmarks.refit import scoring
from benchmarks.refit.__main__ import main
from benchmarks.refit.predicting import TimedLaunch
from triton_ext.core import gpu_files

STORED = Path(__file__).with_name("stored") / "rehearsal_triton_3.6.0.jsonl.xz"
BUILT_IN = gpu_files.describe("cuda:90")["speeds"]
PLANTED = {"memory_gb_per_s": 1500, "memory_latency": 1100}
MACHINE = {"gpu": "planted", "target": "cuda:90", "virtual": False, "unit": "us", "triton": "3.6.0"}


def planted(speeds_of, overhead=1.5):
    """Each stored launch at several grids, with the model's own times and 1% of noise."""
    random = np.random.default_rng(0)
    for stored in summary.timed_launches(Journal(STORED)):
        for blocks in (16, 600, 40_000):
            entry = copy.deepcopy(stored) | {"launch": f"{stored['launch']}/{blocks}"[6:], "grid": [blocks]}
            times = TimedLaunch(entry).forecast(BUILT_IN | speeds_of(entry)).microseconds
            for each, time in zip(entry["candidates"], times, strict=True):
                each["cold"] = (time + overhead) * random.normal(1, 0.01)
            yield entry


def refit(folder, entries, *options):
    with journal.appending(folder, MACHINE) as found:
        for entry in entries:
            found.append(entry | {"task": entry["launch"]})
    return main([str(folder), *map(str, options)])


def test_the_fit_recovers_planted_figures_and_the_plugin_takes_its_file(tmp_path, capsys):
    refit(tmp_path, planted(lambda _: PLANTED), "-o", path := tmp_path / "gpu.json")
    use = gpu_files.passes_for(gpu_files.condense(str(path)), "cuda:90")
    found = gpu_files.describe("cuda:90", use)["speeds"]
    assert {name: found[name] for name in PLANTED} == pytest.approx(PLANTED, rel=0.1)
    assert found["matrix_fmas"] == BUILT_IN["matrix_fmas"]
    capsys.readouterr()
    main([str(tmp_path), "--gpu", str(path)])
    [row] = (line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("held out"))
    assert row[2] == "given" and float(row[4].rstrip("%")) < 3


def test_a_fit_that_only_suits_its_own_kernels_is_not_written(tmp_path, capsys):
    fitted, held_out = scoring.split([TimedLaunch(entry) for entry in planted(lambda _: {})])
    families = {each.family for each in held_out}
    assert families and not families & {each.family for each in fitted}
    refit(
        tmp_path,
        planted(lambda entry: {} if entry["family"] in families else PLANTED),
        "-o",
        tmp_path / "gpu.json",
    )
    assert "is not written" in capsys.readouterr().out and not (tmp_path / "gpu.json").exists()


def test_the_score_counts_wrong_orders_and_the_guards_regret():
    [entry] = (each for each in planted(lambda _: {}, 0) if each["launch"] == "welford_columns/600")
    forecast = TimedLaunch(entry).forecast(BUILT_IN)
    for each, time in zip(entry["candidates"], forecast.microseconds, strict=True):
        each["cold"] = time
    right = scoring.score([TimedLaunch(entry)], BUILT_IN)
    assert forecast.chosen and right.error == 0 and right.ranked == right.pairs > 0
    entry["candidates"][0]["cold"] = min(forecast.microseconds) / 2
    wrong = scoring.score([TimedLaunch(entry)], BUILT_IN)
    assert wrong.ranked == wrong.pairs - 2
    assert wrong.regret == pytest.approx(
        2 * forecast.microseconds[forecast.chosen] / min(forecast.microseconds) - 1
    )


def test_a_table_of_a_rehearsal_is_refused_for_a_real_gpu(tmp_path, capsys):
    main([str(STORED), "-o", str(path := tmp_path / "gpu.json")])
    assert "only a virtual GPU takes it" in capsys.readouterr().out
    assert "instructions" in json.loads(path.read_text())["sources"]["fitted"]
    with pytest.warns(UserWarning, match="virtual"):
        assert not gpu_files.passes_for(gpu_files.condense(str(path)), "cuda:90")


def test_timings_without_code_cannot_be_scored(tmp_path, capsys):
    with pytest.raises(SystemExit):
        refit(
            tmp_path,
            ({key: each[key] for key in each.keys() - {"ttir"}} for each in planted(lambda _: {})),
            "-o",
            tmp_path / "gpu.json",
        )
    assert "stored only for the project's own launches" in capsys.readouterr().err


def test_the_committed_timings_give_the_figures_of_the_docs(capsys):
    assert main([str(Path(__file__).parents[1] / "timings/h100_launches.jsonl.xz")]) == 0
    assert "warm, launches 646 1.107 247 18 0.76 to 8.90" in " ".join(capsys.readouterr().out.split())

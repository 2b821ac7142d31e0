"""Inductor's own kernels, compiled by its own workers, with the plugin off and on."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from triton_ext import host
from triton_ext.core import choices

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")

ROOT = Path(__file__).parents[3]
BATCH_NORM = "batch_norm_welford"


def run_session(cache, steps, program="hooks.inductor.session", **environment):
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "python_tests"), *sys.path]),
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "2",
        "TRITON_EXT": "",
        **environment,
    }
    command = [sys.executable, "-m", program, json.dumps(steps)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def outcomes(step):
    return {outcome for kernel in step["kernels"] for outcome in kernel["outcomes"]}


def keys(step):
    return {key for kernel in step["kernels"] for key in (*kernel["triton_keys"], kernel["autotune_key"])}


def assert_built_by_workers(step, outcome):
    assert outcomes(step) == {outcome}
    assert all(kernel["in_worker"] for kernel in step["kernels"])
    assert step["compiled_here"] == 0


def assert_found_in_caches(step, original):
    assert step["aot_hits"] == 1
    assert step["fx_misses"] == step["aot_misses"] == step["compiled_here"] == 0
    assert keys(step) == keys(original)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(scope="module")
def first(cache):
    """One process, whose workers start before it has imported the plugin."""
    steps = {
        "off": {"model": BATCH_NORM},
        BATCH_NORM: {"model": BATCH_NORM, "switch": "enable"},
        **{model: {"model": model} for model in ("argmax", "layer_norm", "transformer")},
        "off again": {"model": BATCH_NORM, "switch": "disable"},
        "on again": {"model": BATCH_NORM, "switch": "enable"},
        "skip": {"model": "argmax", "environment": {"TRITON_EXT_SKIP": r"argmax\w*_\d+$|'''"}},
        "backend": {
            "model": "softmax",
            "switch": "disable",
            "backend": "triton_ext",
            "environment": {"TRITON_EXT_SKIP": ""},
        },
        "beside the backend": {"model": "softmax"},
        "backend, on": {"model": "softmax", "backend": "triton_ext", "switch": "enable"},
        "backend, skip": {
            "model": "softmax",
            "backend": "triton_ext",
            "environment": {"TRITON_EXT_SKIP": "."},
        },
        "tagged": {"model": "argmax", "tag": "mine", "environment": {"TRITON_EXT_SKIP": ""}},
    }
    return run_session(cache, steps)


@pytest.mark.parametrize("model", [BATCH_NORM, "argmax", "layer_norm", "transformer"])
def test_workers_that_started_earlier_run_our_pass(first, model):
    assert_built_by_workers(first[model], "assigned")


def test_batch_norm_has_a_welford_kernel_and_a_backward_graph(first):
    kernels = first[BATCH_NORM]["kernels"]
    assert any(kernel["welford"] for kernel in kernels)
    assert any("backward" in kernel["name"] for kernel in kernels)


def test_turning_on_misses_every_cache(first):
    off, on = first["off"], first[BATCH_NORM]
    assert_built_by_workers(off, "stock")
    assert (on["traced"], on["aot_misses"], on["fx_misses"]) == (1, 1, 2)
    assert on["aot_hits"] == on["fx_hits"] == 0
    assert not keys(on) & keys(off)


def test_turning_off_finds_what_stock_cached(first):
    assert outcomes(first["off again"]) == {"stock"}
    assert_found_in_caches(first["off again"], first["off"])


def test_turning_on_again_compiles_nothing(first):
    assert first["on again"]["traced"] == 0


def test_a_changed_setting_reaches_the_workers(first):
    found = {"argmax" in kernel["name"]: set(kernel["outcomes"]) for kernel in first["skip"]["kernels"]}
    assert found == {True: {"skipped"}, False: {"assigned"}}
    assert not keys(first["skip"]) & keys(first["argmax"])


def test_the_backend_is_on_for_its_model_alone(first):
    assert_built_by_workers(first["backend"], "assigned")
    assert_built_by_workers(first["beside the backend"], "stock")


def test_the_backend_follows_the_settings_and_not_the_switch(first):
    assert first["backend, on"]["traced"] == 0
    assert_built_by_workers(first["backend, skip"], "skipped")


def test_a_users_cache_tag_is_kept(first):
    tagged = first["tagged"]
    assert (tagged["tag"], tagged["fx_hits"], tagged["fx_misses"]) == ("mine", 0, 1)
    assert outcomes(tagged) == {"assigned"}


def test_the_variable_alone_finds_the_plugins_entries_and_off_finds_stocks(first, cache):
    steps = {
        "on": {"model": BATCH_NORM},
        "new": {"model": "cummax"},
        "off": {"model": BATCH_NORM, "switch": "disable"},
        "new, off": {"model": "cummax"},
    }
    second = run_session(cache, steps, TRITON_EXT="1")
    assert_found_in_caches(second["on"], first[BATCH_NORM])
    assert_found_in_caches(second["off"], first["off"])
    assert_built_by_workers(second["new"], "assigned")
    assert_built_by_workers(second["new, off"], "stock")


@pytest.mark.once
def test_the_workers_follow_a_file_of_choices(tmp_path):
    steps, file = {"on": {"model": "cummax", "switch": "enable"}}, tmp_path / "choices.json"
    before, winners = run_session(tmp_path, steps)["on"], []
    for path in tmp_path.glob("triton/*/*.ttir"):
        options = json.loads(path.with_suffix(".json").read_text())
        variant = choices.variant_of(host.parse(path.read_text(), host.new_context()), options)
        winners.append({"kernel": path.stem, "winner": "stock", "variants": [variant]})
    file.write_text(choices.document("cuda:90", "", host.VERSION, winners))
    after = run_session(tmp_path, steps, TRITON_EXT_CHOICES=str(file))["on"]
    assert_built_by_workers(after, "skipped")
    assert not keys(after) & keys(before)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_start_methods(tmp_path, method):
    steps = {"on": {"model": "cummax", "switch": "enable"}, "off": {"model": "cummax", "switch": "disable"}}
    session = run_session(tmp_path, steps, TORCHINDUCTOR_WORKER_START=method)
    assert_built_by_workers(session["on"], "assigned")
    assert_built_by_workers(session["off"], "stock")


def test_the_backend_without_workers(tmp_path):
    steps = {"on": {"model": "cummax", "backend": "triton_ext"}, "off": {"model": "cummax"}}
    session = run_session(tmp_path, steps, TORCHINDUCTOR_COMPILE_THREADS="1")
    assert (outcomes(session["on"]), outcomes(session["off"])) == ({"assigned"}, {"stock"})
    assert session["on"]["compiled_here"] > 0


def test_no_cache_of_inductors_keeps_the_fallback_for_a_helper_that_cannot_start(tmp_path):
    def run(**step):
        steps = {"only": {"model": "argmax", "switch": "enable", **step}}
        return run_session(tmp_path, steps, TORCHINDUCTOR_COMPILE_THREADS="1")["only"]

    assert outcomes(run(executable=os.devnull)) == {"uncached"}
    later = run()
    assert later["aot_hits"] == 1 and outcomes(later) == {"assigned"}

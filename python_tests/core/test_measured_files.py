"""The files that TRITON_EXT_CHOICES and TRITON_EXT_GPU name."""

import json
import subprocess
import sys

import pytest
import triton

import triton_ext
from promises import LAST_RELEASE, TRANSPOSE
from triton_ext import StaleFileWarning, TritonExtError, host
from triton_ext.core import choices, gpu_files, library, settings
from triton_ext.hooks import stamps
from triton_ext.simt import virtual_gpu

OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}


def compiled(**options):
    with triton_ext.enabled():
        return triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90"), OPTIONS | options)


def choosing_stock(**changes):
    variant = choices.variant_of(host.parse(compiled().asm["ttir"], host.new_context()), OPTIONS)
    kernels = [{"kernel": "transpose", "winner": "stock", "variants": [variant]}]
    return json.loads(choices.document("cuda:90", "a GPU", host.VERSION, kernels)) | changes


@pytest.fixture
def use(tmp_path, monkeypatch):
    def write(variable, content, name="file.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        monkeypatch.setenv(variable, str(tmp_path / name))
        return tmp_path / name

    return write


@pytest.mark.filterwarnings("error")
def test_choices_saved_on_windows_give_stocks_code(use):
    text = json.dumps(choosing_stock(), indent=1).replace('"stock"', '"Stock"').replace("\n", "\r\n\r\n")
    use("TRITON_EXT_CHOICES", text.encode("utf-8-sig"))
    stock = triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90"), OPTIONS)
    assert compiled().metadata.triton_ext == "skipped" and compiled().asm["ttgir"].count("convert_layout")
    assert compiled().metadata.shared == stock.metadata.shared and compiled().hash != stock.hash


@pytest.mark.parametrize(
    ("changes", "options", "words", "outcome"),
    [
        ({"build": "other"}, {}, "another build of triton_ext", "skipped"),
        ({"triton": "3.0.0"}, {}, "timed with Triton 3.0.0", "skipped"),
        ({"target": "hip:gfx942"}, {}, "timed on hip:gfx942", "assigned"),
        ({}, {"num_warps": 8}, "stale for kernel transpose", "assigned"),
    ],
)
def test_stale_choices_say_so(use, changes, options, words, outcome):
    use("TRITON_EXT_CHOICES", choosing_stock(**changes))
    with pytest.warns(StaleFileWarning, match=words):
        assert compiled(**options).metadata.triton_ext == outcome


def test_a_saved_kernel_outlives_its_file_of_choices(use, monkeypatch):
    path = use("TRITON_EXT_CHOICES", choosing_stock())
    saved = stamps.read(stamps.write(settings.current())).choices
    monkeypatch.setattr(choices, "_known", {})
    assert choices.renew(saved) == saved
    monkeypatch.setattr(choices, "_known", {})
    path.unlink()
    with pytest.warns(StaleFileWarning, match="No such file"):
        assert choices.renew(saved) == ""


@pytest.mark.parametrize("gpu", ["virtual NVIDIA H100", " Virtual\xa0NVIDIA H100"])
def test_choices_of_the_virtual_gpu_apply_only_there_whatever_the_caches_hold(use, gpu):
    use("TRITON_EXT_CHOICES", choosing_stock(gpu=gpu))
    with virtual_gpu("cuda:90"):
        assert compiled().metadata.triton_ext == "skipped"
        stamped = settings.current().choices
    with pytest.warns(StaleFileWarning, match="made on a virtual GPU"):
        assert compiled().metadata.triton_ext == "assigned"
    # This is how inductor's workers and saved kernels come by the file.
    assert choices.renew(stamped) == settings.current().choices != stamped


def test_speeds_of_the_virtual_gpu_apply_only_there(monkeypatch):
    monkeypatch.setenv("TRITON_EXT_GPU", str(LAST_RELEASE / "gpu.json"))
    with virtual_gpu("cuda:90"):
        there = settings.current()
        assert "virtual_NVIDIA_H100" in gpu_files.passes_for(there.gpu, "cuda:90")
    assert gpu_files.renew(there.gpu) == settings.current().gpu != there.gpu
    with pytest.warns(StaleFileWarning, match="made on a virtual GPU"):
        assert gpu_files.passes_for(settings.current().gpu, "cuda:90") == ""


CHOICES = {"format_version": 1, "target": "cuda:90", "triton": "", "build": "", "kernels": []}
GPU = {"format_version": 1, "name": "Mine {x}", "target": "cuda:90", "figures": {}}


def test_relative_paths_hold_after_a_change_of_directory_and_in_children(use, monkeypatch, tmp_path):
    use("TRITON_EXT_CHOICES", CHOICES, "choices.json")
    use("TRITON_EXT_GPU", GPU, "gpu.json")
    for name, path in {"CHOICES": "choices.json", "GPU": "gpu.json", "REPORT": "reports"}.items():
        monkeypatch.setenv(f"TRITON_EXT_{name}", path)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    show = "from triton_ext.core import settings; s = settings.current(); print(s.choices, s.gpu, s.report)"
    program = f"import os, sys, triton_ext; os.chdir('/'); {show}; sys.stdout.flush()\n"
    program += f"os.execv(sys.executable, [sys.executable, '-c', {show!r}])"
    parent, child = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).splitlines()
    for line in (parent.decode(), child.decode()):
        assert f"{tmp_path}/choices.json" in line and "Mine" in line and f"{tmp_path}/reports/" in line


def test_a_relative_path_that_the_program_sets_is_taken_from_where_it_is_then(monkeypatch, tmp_path):
    for folder in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("TRITON_EXT_REPORT", "reports")
        assert settings.current().report.startswith(f"{folder}/reports/")


@pytest.mark.parametrize(
    ("variable", "content", "words"),
    [
        ("TRITON_EXT_CHOICES", b"", "the file is empty"),
        ("TRITON_EXT_CHOICES", b'{"format_version": 1,', "not valid JSON"),
        ("TRITON_EXT_CHOICES", b"[" * 100_000, "not valid JSON"),
        ("TRITON_EXT_CHOICES", [], "expected a JSON object"),
        ("TRITON_EXT_CHOICES", GPU, "not a file of `triton-ext bench`"),
        ("TRITON_EXT_CHOICES", CHOICES | {"format_version": 2}, "format_version is 2"),
        ("TRITON_EXT_CHOICES", CHOICES | {"kernels": [{"kernel": "k", "winner": "both"}]}, "kernel 1 needs"),
        ("TRITON_EXT_GPU", CHOICES, "not a file of `triton-ext calibrate`"),
        (
            "TRITON_EXT_GPU",
            GPU | {"figures": {"l3_latency": {"value": 1}}},
            "no figure is called 'l3_latency'",
        ),
        ("TRITON_EXT_GPU", GPU | {"figures": {"l1_latency": 30}}, "l1_latency has no number"),
        ("TRITON_EXT_GPU", GPU | {"figures": {"l1_latency": {"value": 0}}}, "l1_latency is 0, not a number"),
        ("TRITON_EXT_GPU", GPU | {"figures": {"l1_latency": {"value": float("nan")}}}, "l1_latency is nan"),
        ("TRITON_EXT_GPU", GPU | {"target": "a b"}, "its target is 'a b'"),
    ],
)
def test_a_malformed_file_is_named_with_its_fault(use, variable, content, words):
    path = use(variable, content)
    with pytest.raises(TritonExtError) as error:
        settings.current()
    assert str(error.value).startswith(f"{variable}: {path}: ") and words in str(error.value)


def test_a_gpus_file_changes_the_prediction_and_the_key_of_its_own_target_alone(use):
    def cycles(first):
        module = host.generic_form(host.parse(usual.asm["ttgir"], host.new_context()))
        return library.run(module, first + "estimate-cost", host.RELEASE).report["estimate-cost"]["one_wave"][
            "cycles"
        ]

    usual = compiled()
    use("TRITON_EXT_GPU", GPU | {"figures": {"memory_latency": {"value": 5000}, "registers": {"value": 1}}})
    first = gpu_files.passes_for(settings.current().gpu, "cuda:90")
    assert cycles(first) > cycles("") + 2000 and compiled().hash != usual.hash
    assert gpu_files.describe("cuda:90", first)["capacities"]["registers"] == 65536
    with pytest.warns(StaleFileWarning, match="measured on cuda:90"):
        assert gpu_files.passes_for(settings.current().gpu, "cuda:80") == ""

"""A program given to a command that takes IR, and the reverse, get a message that says what to do."""

from pathlib import Path

import pytest

from promises import TRANSPOSE
from triton_ext.cli import main

pytestmark = pytest.mark.once
PROGRAM = "import triton\n\n@triton.jit\ndef kernel(x):\n    pass\n"


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        assert main(list(map(str, arguments))) == 2
        out, error = capsys.readouterr()
        assert not out and error.count("\n") == 1
        return error

    return call


@pytest.mark.parametrize("command", ["compare", "explain", "memory"])
@pytest.mark.parametrize("name", ["train.py", "TRAIN.PY", "train"])
def test_a_program_in_the_place_of_ttir(refusal, command, name):
    Path(name).write_text(PROGRAM)
    message = refusal(command, name)
    assert f"--save DIR {name}`" in message and f"`triton-ext record DIR {name}`" in message


@pytest.mark.parametrize("command", [["opt"], ["check", TRANSPOSE]])
@pytest.mark.parametrize("name", ["my train.Py", "my train"])
def test_a_program_in_the_place_of_ttgir(refusal, command, name):
    Path(name).write_text(PROGRAM)
    assert f"triton-ext run --target cuda:90 '{name}'`" in refusal(*command, name)


def test_the_programs_own_options_do_not_hide_the_message(refusal):
    assert "train.py is Python" in refusal("compare", "train.py", "--steps", 1)


def test_a_folder_of_programs(refusal):
    Path("train.py").write_text(PROGRAM)
    assert "triton-ext record DIR SCRIPT" in refusal("compare", ".")


@pytest.mark.parametrize("command", ["run", "verify", "bench", "record"])
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cache/A/k.ttir", "compare cache/A/k.ttir"),
        ("cache/A/k.json", "compare cache/A/k.ttir"),
        ("cache/A/k.ptx", "compare cache/A/k.ttir"),
        ("cache", "compare cache"),
        ("lone.ttir", "compare lone.ttir"),
        ("K.TTGIR", "opt K.TTGIR"),
    ],
)
def test_ir_in_the_place_of_a_program(refusal, command, name, advice):
    Path("cache/A").mkdir(parents=True)
    for file in (
        "lone.ttir",
        "K.TTGIR",
        *(f"cache/A/{each}" for each in ("k.ttir", "k.json", "k.ptx", "__grp__k.json")),
    ):
        Path(file).write_text("{}")
    folder = ["out"] * (command == "record")
    assert f"`triton-ext {advice}`" in refusal(command, "--target", "cuda:90", *folder, name)

"""`record`, and saved launches of both formats under `verify` and `bench`."""

import json
import os
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from triton.tools.tensor_descriptor import TensorDescriptor

from support.commands import environment, triton_ext
from support.numpy_tensors import counting, zeros
from trials.kernels import add_one
from triton_ext import TritonExtError, cli
from triton_ext.simt import small_floats, virtual_gpu
from triton_ext.simt.arrays import bf16_value
from triton_ext.trials import contents, recorded, replaying, reproducers, saved_launches

ROOT = Path(__file__).parents[2]
[RECORDED] = (ROOT / "benchmarks/tests/stored").glob("*.json")
REPRODUCER = ROOT / "python_tests/promises/stored/770581d/launch"
VIRTUAL = "--target", "cuda:90"
PROGRAM = """
import os, sys
import numpy as np, triton, triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor
from support.numpy_tensors import Tensor, zeros
from trials.kernels import noise, sum_columns

@triton.jit
def pick(table, rows, result, scale):
    at = tl.arange(0, 128)
    tl.store(result + at, tl.load(table + tl.load(rows) * 128 + at) * scale)

@triton.jit
def grow(tile):
    tile.store([0, 0], tile.load([0, 0]) + 5)

os.umask(0)
os.chdir("/")
table = noise(1024)
pick[(1,)](table, Tensor(np.array([7, 3], np.uint8)), Tensor(table.array[128:]), 0.5)
sum_columns(), sum_columns()
grow[(1,)](TensorDescriptor(noise(1024), [32, 32], [32, 1], [32, 32]))
pick[(1,)](table, zeros(1, np.int64), zeros(128), 2.0) if "more" in sys.argv else None
sys.exit(3 if "fail" in sys.argv else 0)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "program.py").write_text(PROGRAM)
    result = triton_ext(folder, "record", *VIRTUAL, "launches", "program.py")
    assert result.returncode == 0 and "3 launches in launches" in result.stdout, result.stderr
    return folder


def test_a_descriptor_from_an_earlier_release_has_all_that_a_real_launcher_reads(folder):
    [path] = folder.glob("launches/grow*.json")
    record = recorded.read(path)
    record["arguments"][0]["descriptor"].pop("round_f32_to_tf32", None)
    [descriptor] = recorded.launch_of(path.with_suffix(".ttir").read_text(), record).values(None)
    assert vars(descriptor).keys() == TensorDescriptor.__dataclass_fields__.keys()


def test_a_record_whose_keys_were_sorted_gives_each_argument_its_own_kind(folder):
    [path] = folder.glob("launches/pick*.json")
    record = json.loads(json.dumps(recorded.read(path), sort_keys=True))
    launch = recorded.launch_of(path.with_suffix(".ttir").read_text(), record)
    assert list(launch.signature) == ["table", "rows", "result", "scale"]


def arrays_of(launch):
    return [array.create(None).read() for array in launch.arrays]


def is_private(*paths):
    return not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in paths)


def test_a_record_keeps_aliasing_ranges_and_short_indices_and_is_private(folder):
    [path] = (folder / "launches").glob("pick*.json")
    launch = recorded.load(path)
    assert launch.signature == {"table": "*fp32", "rows": "*u8", "result": "*fp32", "scale": "fp32"}
    pointers = [{"array": 0, "offset": 0}, {"array": 1, "offset": 0}, {"array": 0, "offset": 512}]
    assert launch.arguments == [*pointers, 0.5]
    table, rows = arrays_of(launch)
    numbers, original = np.frombuffer(table, np.float32), np.random.default_rng(0).standard_normal(1024)
    assert list(rows) == [7, 3] and numbers.size == 1024
    assert np.allclose([numbers.min(), numbers.max()], [original.min(), original.max()], atol=0.05)
    assert is_private(path.parent, *path.parent.iterdir()) and str(folder) not in launch.ttir


def test_verify_takes_a_folder_with_both_formats_and_finds_a_fault_in_a_record(folder, tmp_path):
    shutil.copytree(folder / "launches", tmp_path / "all/recorded")
    shutil.copytree(REPRODUCER, tmp_path / "all/launch")
    (tmp_path / "all/broken.ttir").write_text("module {}")
    (tmp_path / "sitecustomize.py").write_text(
        "from support.planting import plant\n"
        "plant('grow', lambda ttgir: ttgir.replace('5.000000e+00', '6.000000e+00'))"
    )
    path = f"{tmp_path}:{environment()['PYTHONPATH']}"
    result = triton_ext(tmp_path, "verify", *VIRTUAL, "--json", "rows.json", "all", PYTHONPATH=path)
    assert result.returncode == 1 and "broken.json: No such file" in result.stderr, result.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())["kernels"]
    assert {row["kernel"]: row["verdict"] for row in rows} == {
        "scale": "identical",
        "column_sums": "within rounding",
        "grow": "different",
        "pick": "identical",
    }


@pytest.mark.once
def test_bench_takes_launches_of_both_formats(folder):
    result = triton_ext(folder, "bench", *VIRTUAL, "--only", "sums|scale", "launches", REPRODUCER)
    assert result.returncode == 0, result.stderr
    rows = json.loads((folder / "triton-ext-choices.json").read_text())["kernels"]
    assert {row["kernel"] for row in rows} == {"column_sums", "scale"}


@pytest.mark.once
def test_a_program_that_fails_keeps_what_it_launched(folder, tmp_path):
    options = "--only", "pick", tmp_path
    result = triton_ext(folder, "record", *VIRTUAL, *options, "-m", "program", "more", "fail")
    assert result.returncode == 2 and "failed with status 3" in result.stderr
    assert len(saved_launches(tmp_path)) == 2


@pytest.mark.once
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["record", *VIRTUAL, "out"], "give a script"),
        (["record", "out", *VIRTUAL, __file__], "give --target before the folder"),
        (["verify", *VIRTUAL, str(RECORDED), "missing"], "there is no saved launch in missing"),
    ],
)
def test_a_wrong_command_line_is_named(arguments, message, capsys):
    assert cli.main(arguments) == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_launch_that_770581d_recorded_runs_again(newline, tmp_path):
    """python_tests/promises/store.py wrote it: one view of an array is 1.5 times another."""
    for path in (RECORDED, RECORDED.with_suffix(".ttir")):
        (tmp_path / path.name).write_text(path.read_text(), encoding="utf-8-sig", newline=newline)
    launch = replaying.load(*saved_launches(tmp_path))
    assert list(launch.signature.values()) == ["*fp32", "*fp32", "fp32"]
    before, values = np.frombuffer(*arrays_of(launch), np.float32), launch.values(None)
    with virtual_gpu("cuda:90"):
        launch.compile("cuda:90", ours=True)[launch.grid](*values)
    after = np.frombuffer(values[0].base.view, np.float32)
    assert before.min() > 1.66 and np.array_equal(after, [*before[256:] * 0.5 * 3, *before[128:]])


@pytest.mark.once
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": [0]}, "the grid [0, 1, 1] is not"),
        ({"grid": None}, "damaged launch"),
        ({"arguments": [{"array": 0, "offset": 0}]}, "1 arguments for a kernel of 3"),
        ({"arguments": [{"array": 0, "offset": 2000}, None, 1]}, "the offset 2000 of source is outside"),
        ({"arguments": [{"array": -1, "offset": 0}, None, 1]}, "source points to none of the arrays"),
        ({"arguments": [4096, None, 1]}, "source points to none of the arrays"),
        ({"arguments": [None, None, "1"]}, "factor is '1', and not a number"),
        ({"arrays": [{"dtype": "real", "size": 384, "range": [0, 1]}]}, "no element type is called 'real'"),
        ({"arrays": [{"dtype": "int32", "size": 384, "values": [1]}]}, "the size 384 is not"),
        ({"arrays": [{"dtype": "float32", "size": 384, "range": [1, 0]}]}, "[1, 0] is not a range"),
    ],
)
def test_a_damaged_record_is_refused_with_its_cause(change, message, tmp_path):
    path = recorded.save(
        tmp_path, RECORDED.with_suffix(".ttir").read_text(), recorded.read(RECORDED) | change
    )
    with pytest.raises(TritonExtError, match=re.escape(message)):
        recorded.load(path)


@pytest.mark.once
@pytest.mark.parametrize(
    ("dtype", "decode"),
    [
        ("bfloat16", lambda content: bf16_value(np.frombuffer(content, np.uint16))),
        (
            "float8_e4m3fn",
            lambda content: small_floats.FORMATS["e4m3"].decode(np.frombuffer(content, np.uint8)),
        ),
        ("int16", lambda content: np.frombuffer(content, np.int16)),
    ],
)
def test_made_up_numbers_fill_a_long_array_and_its_range(dtype, decode):
    numbers = decode(
        contents.make_up({"dtype": dtype, "size": 900_001, "range": [2, 6]}, 0).create(None).read()
    )
    assert numbers.size == 900_001 and (numbers.min(), numbers.max()) == (2, 6)
    assert (numbers[-1000:].min(), numbers[-1000:].max()) == (2, 6)


@pytest.mark.once
def test_a_reproducer_is_private_whatever_the_umask(tmp_path):
    values, before = [counting(256), zeros(256), 256], os.umask(0)
    try:
        with virtual_gpu("cuda:90"):
            saved = reproducers.save(tmp_path, add_one[(1,)](*values), (1, 1, 1), values)
    finally:
        os.umask(before)
    assert is_private(saved, *saved.iterdir())
    assert values[0].array.tobytes() in arrays_of(replaying.load(saved))


def test_a_view_of_a_torch_tensor_counts_with_its_own_elements():
    torch = pytest.importorskip("torch", reason="this is about torch's tensors")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    table = torch.stack([torch.arange(70_000) % 5 + 1, torch.full([70_000], 10**9)], 1).to(device)
    weights, state = (
        torch.linspace(2, 3, 1000, device=device).bfloat16().requires_grad_(),
        torch.get_rng_state(),
    )

    def summary(tensor, kind):
        storage = tensor.untyped_storage()
        return contents.summarize(tensor, kind, storage.data_ptr(), storage.data_ptr() + storage.nbytes())

    assert summary(table[:, 0], "*i64") == {"dtype": "int64", "size": 140_000, "range": [1, 5]}
    assert summary(weights, "*bf16") == {"dtype": "bfloat16", "size": 1000, "range": [2, 3]}
    assert summary(weights * 0, "*bf16")["range"] == [-1, 1]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.once
def test_a_tuned_kernel_shows_its_configurations_live_and_saved(tmp_path):
    (tmp_path / "program.py").write_text(
        "import triton\n"
        "from support.numpy_tensors import zeros\n"
        "from trials.kernels import add_one\n"
        "configs = [triton.Config({'SIZE': 128}, num_warps=2), triton.Config({'SIZE': 256})]\n"
        "triton.autotune(configs, [])(add_one)[(1,)](zeros(256), zeros(256))"
    )
    assert triton_ext(tmp_path, "record", *VIRTUAL, "saved", "program.py").returncode == 0
    for command in (
        ("verify", *VIRTUAL, "--json", "rows.json", "program.py"),
        ("bench", *VIRTUAL, "saved"),
        ("compare", "saved", "--all", "--jobs", 1),
    ):
        table = triton_ext(tmp_path, *command).stdout.splitlines()[1:3]
        rows = sorted(" ".join(line.split()[:3]) for line in table)
        assert rows == ["add_one SIZE=128 warps=2", "add_one SIZE=256 warps=4"]
    [row] = json.loads((tmp_path / "rows.json").read_text())["kernels"]
    assert [variant["config"] for variant in row["variants"]] == ["SIZE=128 warps=2", "SIZE=256 warps=4"]
    assert sum(variant["launches"] for variant in row["variants"]) == row["launches"]

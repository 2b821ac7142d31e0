"""`triton-ext verify` on hand-written kernels."""

import os

import pytest

from support.commands import environment, triton_ext

AGREEING = """
x = zeros(256)
for _ in range(5):
    add_one[(1,)](x, x, 256)
print("after", x.array[0], sys.argv[1:])
sum_columns()
"""


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_kernels_that_agree_and_a_program_that_sees_each_launch_once(verify, target, tmp_path):
    result = verify(AGREEING, target=target)
    assert result.returncode == 0, result.stderr
    assert result.verdicts == {"add_one": "identical", "column_sums": "within rounding"}
    assert (
        "after 5.0 ['--exact']" in result.stdout
        and "2 kernels: 1 identical, 1 within rounding" in result.stdout
    )
    assert (result.rows["add_one"]["launches"], result.rows["add_one"]["compared"]) == (5, 3)
    assert 0 < result.rows["column_sums"]["largest_error"]["size"] < 1e-5
    assert not (tmp_path / "saved").exists()


@pytest.mark.once
@pytest.mark.parametrize(("keep_order", "status"), [("0", 1), ("1", 0)])
def test_exact_demands_the_bits_that_keep_order_gives(verify, keep_order, status):
    result = verify(AGREEING, "--exact", TRITON_EXT_KEEP_ORDER=keep_order)
    assert result.returncode == status and bool(result.rows["column_sums"]["reproducer"]) == bool(status)


@pytest.mark.once
def test_sums_that_cancel_to_pure_rounding_agree(verify):
    result = verify("sum_columns(CENTRED=True)")
    error = result.rows["column_sums"]["largest_error"]
    assert result.verdicts == {"column_sums": "within rounding"} and error["size"] > 0.1 * abs(
        error["expected"]
    )


@pytest.mark.once
@pytest.mark.parametrize(
    ("scale", "centred"), [(1, False), (1e-7, False), (1, True)], ids=["plain", "tiny", "cancelling"]
)
def test_no_excuse_covers_a_wrong_factor(verify, scale, centred):
    result = verify(f"""
        @triton.jit
        def scaled(tile, sums, CENTRED: tl.constexpr):
            x = tl.load(tile + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :])
            if CENTRED:
                x -= tl.sum(x, 0)[None, :] * 2.0 / 128
            tl.store(sums + tl.arange(0, 64), tl.sum(x * (1.0 if CENTRED else 2.0), 0) * {scale})

        plant("scaled", lambda ttgir: ttgir.replace("2.000000e+00", "2.002000e+00"))
        scaled[(1,)](noise(4096), zeros(64), {centred})
    """)
    assert result.verdicts == {"scaled": "different"}


def test_a_wrong_layout_is_named_and_saved_and_the_program_gets_stocks_results(verify, tmp_path):
    result = verify("""
        plant("add_one")
        y = zeros(256)
        add_one[(1,)](counting(256), y, 256)
        assert (y.array == np.arange(256) + 1).all()
        sum_columns()
    """)
    assert result.returncode == 1, result.stderr
    assert result.verdicts == {"add_one": "different", "column_sums": "within rounding"}
    saved = result.rows["add_one"]["reproducer"]
    assert result.rows["add_one"]["largest_error"]["argument"] == "result" and saved in result.stdout

    again = triton_ext(tmp_path, "verify", "--target", "cuda:90", saved)
    assert again.returncode == 0 and "1 identical" in again.stdout, again.stderr
    (tmp_path / "sitecustomize.py").write_text("from support.planting import plant; plant('add_one')")
    planted = triton_ext(tmp_path, "verify", "--target", "cuda:90", saved, PYTHONPATH=_with(tmp_path))
    assert planted.returncode == 1 and planted.stdout.split()[-2:] == ["1", "different"], planted.stderr
    assert triton_ext(tmp_path, "compare", saved, "--jobs", 1).returncode == 0
    assert "and this GPU is cuda:80" in triton_ext(tmp_path, "verify", "--target", "cuda:80", saved).stderr
    (tmp_path / saved / "0.bin").unlink()
    assert "damaged reproducer" in triton_ext(tmp_path, "verify", "--target", "cuda:90", saved).stderr


def _with(folder):
    return f"{folder}:{environment()['PYTHONPATH']}"


@pytest.mark.once
def test_a_small_error_beside_huge_numbers_is_found(verify):
    result = verify("""
        plant("add_one", lambda ttgir: ttgir.replace("1.000000e+00", "1.001000e+00"))
        x = noise(256)
        x.array[:200] = -3e38
        add_one[(1,)](x, zeros(256), 256)
    """)
    assert result.verdicts == {"add_one": "different"}


def test_views_of_one_array_overlap_in_the_copies_too(verify):
    result = verify("""
        @triton.jit
        def read_back(first, second, result):
            at = tl.arange(0, 128)
            tl.store(first + 4 + at, tl.full([128], 1, tl.float32))
            tl.debug_barrier()
            tl.store(result + at, tl.load(second + at) * 3)

        # Apart, `second` would hold zeros, and the factor would not show.
        plant("read_back", lambda ttgir: ttgir.replace("3.000000e+00", "4.000000e+00"))
        whole = zeros(132)
        read_back[(1,)](whole, Tensor(whole.array[4:]), zeros(128))
    """)
    error = result.rows["read_back"]["largest_error"]
    assert (error["expected"], error["found"]) == (3, 4)


def test_descriptors_and_tuples_are_copied_and_saved(verify, tmp_path):
    result = verify("""
        from triton.tools.tensor_descriptor import TensorDescriptor

        @triton.jit
        def grow(tile, pair):
            tile.store([0, 0], tile.load([0, 0]) + tl.load(pair[0]) * pair[1] + 5)

        plant("grow", lambda ttgir: ttgir.replace("5.000000e+00", "6.000000e+00"))
        x = zeros(1024)
        grow[(1,)](TensorDescriptor(x, [32, 32], [32, 1], [32, 32]), (Tensor(np.ones(1, np.float32)), 2.0))
        assert (x.array == 7).all()
    """)
    assert result.verdicts == {"grow": "different"}, result.stdout + result.stderr
    again = triton_ext(tmp_path, "verify", "--target", "cuda:90", result.rows["grow"]["reproducer"])
    assert "1 identical" in again.stdout, again.stdout + again.stderr


VARYING = """
import ctypes
from triton_ext.simt.driver import launches
run, turns = launches.Launcher._run, iter(range(1, 100))

def varying(launcher, grid, stream, values):
    run(launcher, grid, stream, values)
    ctypes.c_float.from_address(values[1].data_ptr()).value += next(turns) * {step}

launches.Launcher._run = varying
add_one[(1,)](zeros(256), zeros(256), 256)
"""


@pytest.mark.once
@pytest.mark.parametrize("step", [1e-6, 1])
def test_a_kernel_that_disagrees_with_itself_is_reported_as_that(verify, step):
    result = verify(VARYING.format(step=step), "--exact")
    assert result.returncode == 0 and result.verdicts == {"add_one": "disagrees with itself"}
    assert "the same code" in result.stdout


@pytest.mark.once
def test_rounding_that_varies_hides_no_wrong_result(verify):
    wrong = "plant('add_one', lambda ttgir: ttgir.replace('1.000000e+00', '2.000000e+00'))"
    assert verify(wrong + VARYING.format(step=1e-6)).verdicts == {"add_one": "different"}


@pytest.mark.once
def test_one_element_that_varies_hides_no_wrong_array(verify):
    wrong = "plant('add_one', lambda ttgir: ttgir.replace('1.000000e+00', '2.000000e+00'))"
    assert verify(wrong + VARYING.format(step=1)).verdicts == {"add_one": "different"}


@pytest.mark.once
def test_integers_that_are_all_one_off_are_found_in_a_large_cache(verify):
    result = verify("""
        @triton.jit
        def quantize(x, cache):
            at = tl.arange(0, 256)
            tl.store(cache + at, (tl.load(x + at) % 50 + 3).to(tl.int8))

        plant("quantize", lambda ttgir: ttgir.replace("3.000000e+00", "4.000000e+00"))
        quantize[(1,)](counting(256), zeros(1 << 20, np.int8))
    """)
    assert result.verdicts == {"quantize": "different"}


def test_a_reproducer_gets_memory_for_the_descriptors_that_it_makes(verify, tmp_path):
    result = verify("""
        from triton_ext.launches.memory import Memory, Pointer

        @triton.jit
        def grow(x):
            tile = tl.make_tensor_descriptor(x, [32, 32], [32, 1], [32, 32])
            tile.store([0, 0], tile.load([0, 0]) + 5)

        triton.set_allocator(lambda size, *_: Pointer(Memory.allocate(size)))
        plant("grow", lambda ttgir: ttgir.replace("5.000000e+00", "6.000000e+00"))
        grow[(1,)](zeros(1024))
    """)
    again = triton_ext(tmp_path, "verify", "--target", "cuda:90", result.rows["grow"]["reproducer"])
    assert "1 identical" in again.stdout, again.stdout + again.stderr


def test_a_gpu_that_can_no_longer_copy_still_gives_the_kernel(verify):
    result = verify("""
        from triton_ext.trials import reproducers

        def broken(_):
            raise RuntimeError("an illegal memory access was encountered")

        reproducers.Copies = broken
        plant("add_one")
        add_one[(1,)](counting(256), zeros(256), 256)
    """)
    assert sorted(os.listdir(result.rows["add_one"]["reproducer"])) == ["kernel.json", "kernel.ttir"]
    assert "has only its code" in result.stdout


def test_a_fault_of_ours_alone_is_a_difference(verify):
    result = verify("""
        plant("add_one", lambda ttgir: ttgir.replace("256 : i32, start = 0", "8448 : i32, start = 8192"))
        add_one[(1,)](x := zeros(256), x, 256)
    """)
    assert result.returncode == 1 and "only ours fails: BadAccess" in result.stdout


def test_a_launch_that_a_cuda_graph_captures_is_left_alone(verify):
    result = verify("""
        from triton_ext.trials import watching
        x = zeros(256)
        add_one[(1,)](x, x, 256)
        watching.is_capturing = lambda: True
        add_one[(1,)](x, x, 256)
        assert x.array[0] == 2
    """)
    assert result.returncode == 0 and result.rows["add_one"]["launches"] == 1


def test_what_cannot_be_copied_is_skipped_and_runs_once(verify):
    result = verify(
        """
        big, counter = zeros(1 << 19), zeros(1, np.int32)
        add_one[(1,)](big, big, 256)
        assert big.array[0] == 1
        from triton_ext.simt.driver import arguments
        arguments._live_spans = lambda: [(counter.data_ptr(), 4)]
        count_through[(1,)](Tensor(np.array([counter.data_ptr()], np.int64)))
        assert counter.array[0] == 1
        """,
        "--max-mib",
        1,
    )
    assert result.verdicts == {"add_one": "skipped", "count_through": "skipped"}
    assert (
        "takes 2.0 MiB, and 1.0 are allowed" in result.stdout and "addresses from its data" in result.stdout
    )
    assert result.returncode == 2 and result.stderr == "triton-ext: no launch could be compared\n"


@pytest.mark.once
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("print('nothing')", "launched no Triton kernel"),
        ("sum_columns(); sys.exit(3)", "failed with status 3"),
        ("sum_columns(); 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_program_that_proves_nothing_does_not_pass(verify, body, words):
    result = verify(body)
    assert result.returncode == 2 and words in result.stderr


@pytest.mark.once
@pytest.mark.parametrize("command", ["verify", "bench"])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give a script"),
        (["."], "a folder with no __main__.py"),
        (["--only", "(", __file__], "not a regular expression"),
        (["--max-mib", "0", __file__], "not a whole number above 0"),
        (["--target", "cuda:1", __file__], "unknown target"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, command, arguments, words):
    result = triton_ext(tmp_path, command, *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1) and words in result.stderr

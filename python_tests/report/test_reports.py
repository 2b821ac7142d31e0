"""`triton-ext memory`, `triton-ext explain`, the page and TRITON_EXT_REPORT."""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
import triton

import triton_ext
from cases import compile_case
from support.buffer_kernels import FLOATS, compile_with_report, matmul, matmul_arguments, transpose
from triton_ext import cli
from triton_ext.compiler import guard
from triton_ext.host import gpu_target
from triton_ext.report import converts, pictures
from triton_ext.simt.compiler import specialise

ROOT = Path(__file__).parents[2]
MARKUP = "<img src=x onerror=alert(1)>\x1b[2J&.py"


@pytest.fixture(scope="module")
def ttir(tmp_path_factory):
    """The transpose, from a source file whose name is markup."""
    folder = tmp_path_factory.mktemp("kernels")
    with triton.knobs.cache.scope(), triton_ext.enabled(False):
        triton.knobs.cache.dir = str(folder / "cache")
        text = triton.compile(specialise(transpose, FLOATS, "cuda:90"), gpu_target("cuda:90")).asm["ttir"]
    path = folder / "transpose.ttir"
    path.write_text(text.replace("buffer_kernels.py", MARKUP.replace("\x1b", "\\1B")))
    return path


def command(capsys, *arguments):
    status = cli.main([*map(str, arguments), "--jobs", "1"])
    return status, *capsys.readouterr()


def test_explain_names_the_conflict_and_the_alternative():
    program, report = compile_with_report(transpose, FLOATS, "cuda:90")
    (convert,) = report["layouts"]["converts"]
    assert program.ttgir.count("ttg.convert_layout") == 1
    assert convert["lowering"].startswith("shared memory")
    assert {convert["producer"]["op"], convert["consumer"]["op"]} < {"tt.load", "tt.trans", "tt.store"}
    file, line, _ = convert["consumer"]["source"].rsplit(":", 2)
    assert "tl.trans" in Path(file).read_text().splitlines()[int(line) - 1]
    # The solution is exact, so nothing without this convert can be cheaper.
    assert report["layouts"]["exact"] and convert["cost"] > 0
    assert convert["alternative"]["exact"] and convert["alternative"]["extra_cost"] >= 0


@pytest.mark.parametrize("target", ["cuda:80", "hip:gfx942"])
@pytest.mark.parametrize("whose", ["ours", "stock"])
def test_every_convert_and_operand_buffer_is_accounted_for(target, whose, monkeypatch):
    monkeypatch.setattr(guard, "beats", lambda *_: whose == "ours")
    program, report = compile_with_report(matmul, matmul_arguments(), target)
    listed = report["layouts"]["converts"]
    buffered = sum(convert["copies"] for convert in listed if convert["lowering"] == "buffer")
    assert sum(convert["copies"] for convert in listed) - buffered == program.ttgir.count(
        "ttg.convert_layout"
    )
    assert buffered == program.ttgir.count("ttg.local_load") > 0
    if whose == "ours":
        assert all(convert["producer"] for convert in listed if convert["lowering"] != "registers")
    else:
        assert report["layouts"]["solutions"][-1]["keeps_stock"]


def test_a_convert_that_the_solver_never_saw_is_listed_as_such():
    layout = {"spelling": "#unknown", "bases": None}
    move = {
        "shape": [8],
        "element": "f32",
        "from": layout,
        "to": layout,
        "lowering": "shuffles",
        "input": {},
        "source": "",
    }
    found = converts.account([move], [{"explain": [], "assign-layouts": {"exact": False}}])
    assert found["exact"] is False
    assert [convert["producer"] for convert in found["converts"]] == [None]


def test_pictures_give_each_element_to_its_first_thread():
    bases = {"register": [[0, 1]], "lane": [[0, 2], [0, 0]], "warp": [[1, 0]], "block": []}
    owner = pictures.owners([2, 4], bases)
    assert [owner[index] for index in range(8)] == [(warp, lane) for warp in (0, 1) for lane in (0, 0, 1, 1)]


@pytest.mark.parametrize(
    ("name", "words"), [("memory", "no overlap"), ("explain", "1 convert; the kernel keeps stock's layouts")]
)
def test_tables(capsys, ttir, name, words):
    status, out, _ = command(capsys, name, ttir)
    assert status == 0
    assert words in out
    assert "\x1b" not in out and "\\x1b[2J" in out


def test_json_for_both_vendors(capsys, ttir):
    _, out, _ = command(capsys, "memory", ttir, "--json", "--target", "cuda:90", "--target", "hip:gfx942")
    document = json.loads(out)
    assert document["format_version"] == 2
    assert [kernel["target"] for kernel in document["kernels"]] == ["cuda:90", "hip:gfx942"]
    assert all(kernel["memory"]["shared"]["total"] > 0 for kernel in document["kernels"])


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_stocks_converts_stand_beside_ours_with_their_lines_of_source(capsys, tmp_path):
    (path := tmp_path / "kernel.ttir").write_text(compile_case("welford_running_stats").asm["ttir"])
    layouts = json.loads(command(capsys, "explain", path, "--json")[1])["kernels"][0]["layouts"]
    assert len(layouts["stock_converts"]) > len(layouts["converts"])
    exchange = next(each for each in layouts["stock_converts"] if each["lowering"] != "registers")
    file, line, _ = exchange["source"].rsplit(":", 2)
    assert re.search(rf"line {line} .* by shared memory, barriers +-", command(capsys, "explain", path)[1])
    source = Path(file).read_text().splitlines()[int(line) - 1].strip()
    assert source in Page(command(capsys, "explain", path, "--html")[1]).text


def test_the_page_is_self_contained_and_names_stay_text(capsys, ttir):
    page = Page(command(capsys, "explain", ttir, "--html")[1])
    tags = [tag for tag, _ in page.elements]
    assert MARKUP in page.text
    assert "rect" in tags and "script" not in tags and "link" not in tags
    sources = [attributes["src"] for _, attributes in page.elements if "src" in attributes]
    assert [source.partition(",")[0] for source in sources] == ["data:image/png;base64"] * 2
    assert sources[0] != sources[1]


@pytest.mark.parametrize("arguments", [["--json", "--html"], ["--target", "cuda:1"], ["missing.ttir"]])
def test_bad_input_gets_one_line(capsys, ttir, arguments):
    status, out, error = command(capsys, "memory", ttir, *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)


def test_a_stored_report_prints_as_its_kernel_does(capsys, ttir, tmp_path):
    (path := tmp_path / "report.json").write_text(command(capsys, "explain", ttir, "--json")[1])
    assert command(capsys, "explain", path) == command(capsys, "explain", ttir)


@pytest.mark.parametrize(
    ("document", "options", "words"),
    [
        ({"format_version": 3, "kernels": []}, [], "format_version is 3"),
        ({"num_warps": 4}, [], "not a file of"),
        ({"format_version": 1, "kernels": [{"kernel": "k"}]}, [], "not a whole report"),
        ({"format_version": 2, "kernels": [7]}, ["--html"], "not a whole report"),
        ({"format_version": 2, "kernels": []}, ["--num-warps", 4], "not compiled again"),
    ],
)
def test_a_bad_stored_report_gets_one_line(capsys, tmp_path, document, options, words):
    (path := tmp_path / "report.json").write_text(json.dumps(document))
    status, out, error = command(capsys, "explain", path, *options)
    assert (status, out, error.count("\n")) == (2, "", 1) and words in error


def test_each_run_writes_its_reports_whatever_is_cached(capsys, ttir, tmp_path):
    program = (
        "import sys, triton, triton_ext; from triton.backends.compiler import GPUTarget; triton_ext.enable();"
        "print(triton.compile(sys.argv[1], GPUTarget('cuda', 90, 32)).metadata.shared)"
    )
    folder = tmp_path / "reports"
    environment = os.environ | {"TRITON_EXT_REPORT": str(folder), "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        shared = subprocess.check_output([sys.executable, "-c", program, ttir], env=environment, cwd=ROOT)
        (path,) = folder.iterdir()
        written = json.loads(path.read_text())
        path.unlink()
    assert written["kernels"][0]["memory"]["shared"]["total"] == int(shared)
    printed = json.loads(command(capsys, "explain", ttir, "--json", "--no-advice")[1])
    del printed["kernels"][0]["path"]
    assert written == printed


def test_a_report_that_cannot_be_written_warns_and_spares_the_kernel(monkeypatch, ttir, tmp_path):
    monkeypatch.setenv("TRITON_EXT_STRICT", "0")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_EXT_REPORT", str(ttir / "under a file"))
    with triton_ext.enabled(), pytest.warns(triton_ext.ReportWarning, match="no report for kernel transpose"):
        assert triton.compile(str(ttir), gpu_target("cuda:90")).asm["cubin"]


def test_a_file_is_no_folder_for_reports(monkeypatch, ttir):
    monkeypatch.setenv("TRITON_EXT_REPORT", str(ttir))
    with pytest.raises(triton_ext.TritonExtError, match="is not a folder"):
        triton_ext.enable()

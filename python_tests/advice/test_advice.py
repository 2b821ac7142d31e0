"""Planted mistakes get their line and remedy, and good kernels get no advice."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import pytest
import triton
from triton.compiler import ASTSource

from report.test_reports import Page, command
from support import commands
from triton_ext import TritonExtError, host
from triton_ext.core import library

from . import kernels

CUDA, ROCM = "cuda:90", "hip:gfx942"
_ARRAYS, _INDICES = ("x", "y", "out", "a", "b", "c", "table", "both"), ("starts", "indices", "tokens")


class Case(NamedTuple):
    kernel: object
    unhinted: str = ""
    """The argument that the launcher does not find to be a multiple of 16."""
    constants: Mapping = MappingProxyType({})
    options: Mapping = MappingProxyType({})
    dtype: str = "fp16"

    def fixed(self):
        return self._replace(constants=self.constants | {"FIXED": True})

    def save(self, path, target=CUDA):
        """Write its TTIR, without the rest of a compile."""
        signature, constants = {}, {}
        for parameter in self.kernel.params:
            name = parameter.name
            signature[name] = f"*{self.dtype}" if name in _ARRAYS else "*i32" if name in _INDICES else "i32"
            if parameter.is_constexpr:
                signature[name], constants[name] = "constexpr", self.constants.get(name, parameter.default)
        hinted = (index for index, name in enumerate(signature) if name not in (*constants, self.unhinted))
        source = ASTSource(
            self.kernel, signature, constants, {(i,): [["tt.divisibility", 16]] for i in hinted}
        )
        backend, stages = triton.compiler.make_backend(gpu := host.gpu_target(target)), {}
        options = backend.parse_options({"enable_fp_fusion": True})
        backend.add_stages(stages, options, source.language)
        context, functions = host.new_context(), backend.get_codegen_implementation(options)
        module = source.make_ir(gpu, options, functions, backend.get_module_map(), context)
        path.write_text(str(stages["ttir"](module, {})))
        path.with_suffix(".json").write_text(json.dumps(dict(self.options)))
        return path


SIZE = Case(kernels.add, "n")
TOO_DEEP = Case(kernels.matmul, constants={"TILE": 64, "DEPTH": 256}, options={"num_stages": 5})
PLANTED = {
    "size": (SIZE, "narrow", "`n` (a mask's bound at line", "`n = n // 8 * 8`"),
    "pointer": (Case(kernels.add, "x"), "narrow", "`x` is not known to be aligned to 16 bytes"),
    "row stride": (Case(kernels.scale_rows, "stride"), "narrow", "`stride = stride // 8 * 8`"),
    "step": (Case(kernels.strided_copy, "step"), "uncoalesced", "`step` at line", "is not known to be 1"),
    "column": (Case(kernels.sum_columns), "uncoalesced", "`columns` elements apart", "walks across rows"),
    "offset": (Case(kernels.shift), "narrow", "The offset 1 at line"),
    "constant": (Case(kernels.softmax, constants={"N": 1001}), "narrow", "constant 1001", "data to 1008"),
    "loaded start": (Case(kernels.ragged), "narrow", "is loaded at line", "`tl.multiple_of(..., 8)`"),
    "remainder": (Case(kernels.tile_again, "period"), "narrow", "`period` (the divisor of `%`"),
    "indices": (Case(kernels.gather), "uncoalesced", "`tl.max_contiguous(tl.multiple_of(..., 8), 8)`"),
    "clamp": (Case(kernels.clamp), "narrow", "The `tl.minimum` at line", "a mask"),
    "thin tile": (Case(kernels.thin_tiles), "uncoalesced", "uses 4 bytes of a 32-byte sector"),
    "small tile": (
        Case(kernels.add, constants={"BLOCK": 128}),
        "narrow",
        "128 for",
        "Launch with num_warps=",
    ),
    "combiner": (Case(kernels.last_maximum, constants={"BLOCK": 4096}), "combiner", "operands swapped"),
    "stages": (TOO_DEEP, "cannot-launch", "bytes of shared memory", "the most that fits"),
}
"""Each case with the kind of its advice, and some of the words."""
ONLY_ON = {
    CUDA: {
        "spills": (
            Case(
                kernels.center,
                constants={"BLOCK": 16384},
                options={"num_warps": 8, "maxnreg": 32},
                dtype="fp32",
            ),
            *("spills", "Launch without maxnreg: it then spills nothing"),
        ),
        "registers": (
            Case(kernels.follow_links, constants={"BLOCK": 4096}, options={"num_warps": 1}, dtype="fp32"),
            *("occupancy", "The limit is registers"),
        ),
        "shared memory": (
            Case(kernels.matmul, constants={"TILE": 64}, options={"num_stages": 10}),
            *("occupancy", "The limit is shared memory", "Launch with num_stages="),
        ),
    },
    ROCM: {"mask of bits": (Case(kernels.ring), "narrow", "The `&` at line", "`tl.max_contiguous(")},
}
GOOD = {
    "add": Case(kernels.add),
    "softmax": Case(kernels.softmax, constants={"N": 1008}),
    "matmul": Case(kernels.matmul, constants={"TILE": 64}),
    "embedding": Case(kernels.embedding),
    "transpose": Case(kernels.transpose),
    "gated": Case(kernels.gated),
    **{
        f"fixed {name}": PLANTED[name][0].fixed()
        for name in ("size", "row stride", "loaded start", "indices", "clamp", "combiner")
    },
}
FIVE = (
    "size",
    "step",
    "column",
    "loaded start",
    "stages",
    "add",
    "softmax",
    "matmul",
    "embedding",
    "transpose",
)
"""Of each sort, for every release of Triton."""


def explained(folder, cases, target):
    for name, case in cases.items():
        case.save(folder / f"{name}.ttir", target)
    result = commands.triton_ext(folder, "explain", ".", "--json", "--jobs", 1, "--target", target)
    assert result.returncode == 0, result.stderr
    return {Path(kernel["path"]).stem: kernel for kernel in json.loads(result.stdout)["kernels"]}


def check(folder, target, names):
    planted = {name: row for name, row in (PLANTED | ONLY_ON[target]).items() if name in names}
    good = {name: case for name, case in GOOD.items() if name in names}
    found = explained(folder, {name: row[0] for name, row in planted.items()} | good, target)
    assert {name: found[name]["advice"] for name in good} == {name: [] for name in good}
    for name, (_, kind, *words) in planted.items():
        assert [finding["kind"] for finding in found[name]["advice"]] == [kind], name
        (finding,) = found[name]["advice"]
        file, line, _ = finding["source"].rsplit(":", 2)
        assert Path(file).read_text().splitlines()[int(line) - 1].endswith("# planted"), name
        text = " ".join([finding["problem"], *finding["details"]])
        assert [each for each in words if each not in text] == [], text
        if finding["facts"]:
            assert max(finding["gain"].values()) > 1
    return found


@pytest.mark.parametrize("target", [CUDA, ROCM])
def test_five_mistakes_get_their_line_and_five_good_kernels_get_nothing(tmp_path, target):
    assert check(tmp_path, target, FIVE)["stages"]["layouts"]["predictions"] is None


@pytest.mark.once
@pytest.mark.parametrize("target", [CUDA, ROCM])
def test_further_mistakes_and_the_kernels_that_follow_the_advice(tmp_path, target):
    further = {*PLANTED, *GOOD} - set(FIVE) if target == CUDA else {"pointer", "small tile", "fixed size"}
    check(tmp_path, target, further | set(ONLY_ON[target]))


@pytest.mark.once
def test_the_stages_are_the_most_that_fit_and_a_loops_own_count(tmp_path):
    """A stage takes 64 KiB, of an H100's 227."""
    own = TOO_DEEP._replace(constants=TOO_DEEP.constants | {"STAGES": 4}, options={})
    (finding,) = explained(tmp_path, {"own": own}, CUDA)["own"]["advice"]
    assert finding["options"] == {"num_stages": 3} and finding["gain"] is None
    assert "in `tl.range`" in finding["details"][-1]


@pytest.mark.once
def test_a_saved_launch_tells_which_remedy_holds_and_whether_the_plugin_has_one(tmp_path):
    def launch(size, dtype):
        arguments = [{"array": 0, "offset": 0}] * 3 + [size]
        return SIZE._replace(
            dtype=dtype, options={"format_version": 1, "grid": [9999], "arguments": arguments}
        )

    launches = {"odd": launch(10238975, "fp16"), "tested": launch(10238972, "fp32")}
    found = explained(tmp_path, launches, CUDA)
    (odd,) = found["odd"]["advice"]
    assert "This launch has 10238975, so pad" in odd["details"][0] and odd["gain"]["grid"] > 1.1
    assert [(fact["argument"], fact["multiple"]) for fact in odd["facts"]] == [("n", 8)]
    assert "run-time test" in odd["details"][1] and found["tested"]["advice"] == []


@pytest.mark.once
def test_advice_comes_first_in_120_columns_and_a_stored_report_keeps_it(tmp_path, capsys):
    path = SIZE.save(tmp_path / "size.ttir")
    path.write_text(path.read_text().replace("%n", "%n" + "_long" * 9))
    (stored := tmp_path / "report.json").write_text(command(capsys, "explain", path, "--json")[1])
    title, first, *rest = command(capsys, "explain", stored)[1].splitlines()
    assert title.startswith("add in kernels.py") and re.match(r"line \d+: the load of `x` is narrow", first)
    assert max(map(len, [first, *rest])) <= 120 and any("| first = tl.load(" in line for line in rest)
    page = Page(command(capsys, "explain", stored, "--html")[1]).text
    assert page.index("is narrow") < page.index("Predicted speed-up") < page.index("0 converts")

    document = json.loads(stored.read_text())
    (kernel,) = document["kernels"]
    assert kernel.pop("advice") and kernel["layouts"]["predictions"]
    kernel["memory"]["shared"]["total"] = 300000
    stored.write_text(json.dumps(document))
    text, page, data = (command(capsys, "explain", stored, *form)[1] for form in ([], ["--html"], ["--json"]))
    for shown in text, page:
        assert "cannot launch" in shown and "takes the .ttir file" in shown and "predicted for" not in shown
    assert "cycles" not in data


@pytest.mark.once
@pytest.mark.parametrize(
    ("options", "words"), [("facts=99", "has no fact 99"), ("multiple=3", "power of two")]
)
def test_the_pass_refuses_a_fact_that_it_cannot_assume(tmp_path, options, words):
    ttir = host.generic_form(host.parse(SIZE.save(tmp_path / "size.ttir").read_text(), host.new_context()))
    with pytest.raises(TritonExtError, match=words):
        library.run(ttir, f"assume-facts{{{options}}}", host.RELEASE, is_ttir=True)

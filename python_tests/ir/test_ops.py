"""Every op of the installed Triton has a rule or is declared to have none, and gets what that says."""

import mmap
import re

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.lit_files import generic
from support.stage_passes import finalize, watch
from triton_ext import TritonExtError, host, simt
from triton_ext.core import library

DIALECTS = "tt ttg ttng nvws amdg tti"


def treatments(names):
    passes = f"describe-ops{{names={','.join(names)}}}"
    return library.run(generic("welford"), passes, host.RELEASE).report["describe-ops"]


def registered_ops(capfd):
    """The bindings cannot list ops. So take each name that the library spells, and ask its parser."""
    spelled = rf"(?:{DIALECTS.replace(' ', '|')})\.[a-z][a-z0-9_.]{{1,60}}(?=\0)".encode()
    with (
        open(host.libtriton.__file__, "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        names = {name.decode() for name in re.findall(spelled, data)}
    context, found = host.new_context(), []
    for name in sorted(names):
        with pytest.raises(TritonExtError):
            host.parse(f"{name} ?", context)
        if "is unknown" not in capfd.readouterr().err:
            found.append(name)
    return found


def test_no_op_of_this_release_is_unlisted(capfd):
    found = treatments(registered_ops(capfd))
    assert [name for name, treatment in found.items() if treatment == "unlisted"] == []
    assert len(found) > 130
    packed = [name for name in found if re.search("fp4_to_fp|scaled_upcast|local_load_packed", name)]
    assert [found[name] for name in packed] == ["ruled"] * 4


def test_an_op_of_a_later_release_is_unlisted():
    assert treatments(["tt.novelty", "tt.print"]) == {"tt.novelty": "unlisted", "tt.print": "kept"}


@triton.jit
def through_assembly(x, out, TEXT: tl.constexpr, PURE: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.inline_asm_elementwise(TEXT, "=r,r", [tl.load(x + at)], tl.int32, PURE, 1))


@pytest.mark.parametrize(
    ("text", "pure", "follows_stock"),
    [
        ("xor.b32 $0, $1, 1;", True, False),
        ("{ .reg .pred p; setp.eq.s32 p, $1, 0; // a comment\n @p mov.b32 $0, 1; }", True, False),
        ("xor.b32 $0, $1, 1;", False, True),
        ("mov.u32 $0, %laneid;", True, True),
        ("add.s32 $0, $1, 1; shfl.sync.bfly.b32 $0, $0, 1, 31, -1;", True, True),
        ("v_mov_b32 $0, $1 row_shr:1", True, True),
    ],
)
def test_assembly_that_can_tell_its_thread_gets_stocks_layouts(text, pure, follows_stock, monkeypatch):
    x = np.zeros(1024, np.int32)
    arguments, calls = dict(x=x, out=x, TEXT=text, PURE=pure), watch(monkeypatch)
    with layouts("random", 1):
        ours = simt.compile_kernel(through_assembly, arguments, "cuda:90").ttgir
    assert any("after-stock" in passes for passes, _ in calls) == follows_stock
    if follows_stock:
        layout = re.search(r"inline_asm.*(#\w+)>$", ours, re.M)[1]
        assert f"{layout} = #ttg.blocked<{{sizePerThread = [4]," in ours


def test_the_checker_holds_an_op_without_a_rule_to_stocks_layouts():
    def module(elements):
        layout = f"sizePerThread = [{elements}], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]"
        return f""""builtin.module"() ({{ "tt.func"() <{{sym_name = "kernel"}}> ({{
            %x = "tt.novelty"() : () -> tensor<1024xf32, #ttg.blocked<{{{layout}}}>>
            "tt.return"() : () -> () }}) : () -> () }}) : () -> ()"""

    assert "needs_stock" in library.run(module(1), "assign-layouts", host.RELEASE).report
    assert finalize(module(4), module(4))[1]["finalize"]["barriers_added"] == 0
    with pytest.raises(TritonExtError, match="other layouts than stock gives it"):
        finalize(module(1), module(4))

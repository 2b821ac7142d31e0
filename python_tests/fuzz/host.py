"""The known faults of the Triton under test, which the fuzzer leaves out or sees through."""

import json
import re

from triton_ext import host

# Stock compiles these and may get them wrong. The kind `vendor-faults` writes them all the same.
MISCOMPILED = frozenset(
    {"replicated atomic results", "scaled 16-bit operands", "computed codes", "bare histogram counts"}
)


def constructs_to_avoid(target, mode):
    rocm = target.startswith("hip")
    reasons = {
        # ROCm uses tensor cores even for fp32, and the executor models only the 16-bit ones.
        "fp32 dot": rocm,
        # Only one replica gets the old value.
        "replicated atomic results": rocm and host.RELEASE < 308,
        # With two elements in a thread, the lowering builds LLVM IR that does not verify.
        "long compare-and-swap": rocm and host.RELEASE < 307,
        # An exchange that becomes a buffer atomic names an intrinsic that LLVM lacks.
        "buffer exchanges": rocm,
        # An assertion fails in OptimizeThreadLocality.
        "long gathers": mode == "stock" and host.RELEASE < 309,
        # The same pass takes any update for the reduce's own combiner.
        "irregular accumulators": mode == "stock",
        # Many do not compile, for reasons that the generator cannot foresee.
        "scaled dots": rocm and host.RELEASE < 308,
        # The scale is ignored.
        "scaled 16-bit operands": rocm,
        # A scale that comes from a reduce gets another layout than its operand.
        "computed codes": rocm,
        # Widening asserts that each thread holds whole 32-bit words.
        "short narrow operands": rocm,
        # Each vendor has its own assembly.
        "PTX": rocm,
        # By default the order of a reduce is free.
        "results that depend on order": mode != "keep-order",
        # The range analysis takes a count to lie in [0, -1], and folds comparisons with it.
        "bare histogram counts": rocm,
        # Stock flattens each tensor in an order of its own.
        "reducing several tensors whole": mode == "stock",
        # Only the plugin promises to be right on negative quotients and the like.
        "mended faults": mode == "stock",
    }
    return frozenset(name for name, applies in reasons.items() if applies)


def reduces_wrongly(ttgir):
    """Before 3.8, a reduce is wrong unless the lanes along its axis are neighbours."""
    lanes = dict(re.findall(r"^(#\w+) = #ttg\.linear<.* lane = (.*), warp =", ttgir, re.M))
    for axis, layout in re.findall(r'"tt\.reduce".*?axis = (\d+).*?\}\) : \(tensor<\w+, (.*?)>', ttgir, re.S):
        along = "".join("x" if basis[int(axis)] else " " for basis in json.loads(lanes.get(layout, "[]")))
        if host.RELEASE < 308 and len(along.split()) > 1:
            return True
    return False


def reorders_one_operand(ttgir):
    """Whether a reduce takes a reshape that may reorder, beside a tensor that stays in order."""
    reordered = set(re.findall(r"(%\S+) = tt\.reshape \S+ allow_reorder", ttgir))
    for result, source in re.findall(r"(%\S+) = ttg\.convert_layout (\S+)", ttgir):
        if source in reordered:
            reordered.add(result)
    reduces = [set(operands.split(", ")) for operands in re.findall(r'"tt\.reduce"\((.*?)\)', ttgir)]
    return any(operands & reordered and operands - reordered for operands in reduces)

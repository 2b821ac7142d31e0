"""Static counts of a compiled kernel's PTX and SASS, or AMDGCN."""

import re
import subprocess
import tempfile
from functools import partial
from typing import Any

METRICS = ("barriers", "shared_bytes", "shared_accesses", "global_accesses", "registers", "instructions")
_LOOP_COMMENT = re.compile(r"in Loop: Header=|Loop Header: Depth=")
_SASS = {
    "barriers": re.compile(r"BAR$"),
    "shared_accesses": re.compile(r"(LDS|STS|LDSM|STSM|ATOMS)$"),
    "global_accesses": re.compile(r"(LDG|STG|LDGSTS|ATOMG|REDG?|UTMALDG|UTMASTG)$"),
    "local_accesses": re.compile(r"(LDL|STL)$"),
}

_MNEMONICS = {
    "barriers": re.compile(r"bar(rier)?(\.cta)?\.sync|s_barrier(_wait)?$"),
    "shared_accesses": re.compile(
        r"(ld|st|atom|red)\.(\S*\.)?shared|(ld|st)matrix|ds_(read|write|load|store)"
    ),
    "global_accesses": re.compile(
        r"(ld|st|atom|red|cp\.async)\.(\S*\.)?global|(global|buffer|flat)_(load|store|atomic)"
    ),
}


def _ptx_mnemonics(assembly: str) -> list[str]:
    """A PTX instruction ends with a semicolon, and may follow a brace, a label or a predicate."""
    code = re.sub(r"//.*|^\s*\.(loc|file)\b.*", "", assembly.partition(".section")[0], flags=re.M)
    return re.findall(r"(?:^|[;{])\s*(?:\S+:\s+)?(?:@\S+\s+)?([a-z][\w.:]*)[^;\n]*(?=;)", code, re.M)


def _amdgcn_mnemonics(assembly: str) -> list[str]:
    return re.findall(r"^\s+([a-z]+_\w+)", assembly.partition(".amdgpu_metadata")[0], re.M)


def _in_loops(assembly: str) -> str:
    """Return the blocks that LLVM's comments place in a loop."""
    blocks = re.split(r"^(?=\$L__BB|\.LBB|(?://|;) %bb\.|\.Lfunc_end)", assembly, flags=re.M)
    return "".join(filter(_LOOP_COMMENT.search, blocks))


def _count(mnemonics: list[str], patterns: dict[str, re.Pattern[str]], prefix: str = "") -> dict[str, int]:
    counts = {name: sum(map(bool, map(pattern.match, mnemonics))) for name, pattern in patterns.items()}
    return {prefix + name: count for name, count in (counts | {"instructions": len(mnemonics)}).items()}


def _read_cubin(cubin: bytes) -> dict[str, int]:
    from triton import knobs

    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        read = partial(subprocess.check_output, text=True, stderr=subprocess.DEVNULL)
        usage = read([knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name])
        sass = read([knobs.nvidia.nvdisasm.path, "-c", file.name])
    mnemonics = re.findall(r"^\s+/\*[0-9a-f]+\*/\s+(?:@\S+\s+)?(?!NOP)([A-Z]\w*)", sass, re.M)
    registers, spilled = (max(map(int, re.findall(rf"{name}:(\d+)", usage))) for name in ("REG", "STACK"))
    return {"registers": registers, "spill_bytes": spilled, **_count(mnemonics, _SASS, "sass_")}


def _read_amdgcn(amdgcn: str) -> dict[str, int]:
    names = "vgpr_count", "vgpr_spill_count"
    registers, spilled = (max(map(int, re.findall(rf"\.{name}:\s*(\d+)", amdgcn))) for name in names)
    return {"registers": registers, "spill_bytes": 4 * spilled}


def measure(kernel: Any) -> dict[str, int]:
    """Return each of METRICS, then the spills, the counts in loops and those of SASS.

    An instruction counts once, however often it runs.
    """
    if "ptx" in kernel.asm:
        assembly, mnemonics_of, found = kernel.asm["ptx"], _ptx_mnemonics, _read_cubin(kernel.asm["cubin"])
    else:
        assembly, mnemonics_of = kernel.asm["amdgcn"], _amdgcn_mnemonics
        found = _read_amdgcn(assembly)
    counts = {"shared_bytes": kernel.metadata.shared, **found, **_count(mnemonics_of(assembly), _MNEMONICS)}
    counts |= _count(mnemonics_of(_in_loops(assembly)), _MNEMONICS, "loop_")
    return {name: counts[name] for name in METRICS} | counts

"""Static counts of a compiled kernel's PTX or AMDGCN."""

import re
import subprocess
import tempfile
from typing import Any

METRICS = ("barriers", "shared_bytes", "shared_accesses", "global_accesses", "registers", "instructions")

_MNEMONICS = {
    "barriers": re.compile(r"bar(rier)?(\.cta)?\.sync|s_barrier(_wait)?$"),
    "shared_accesses": re.compile(
        r"(ld|st|atom|red)\.(\S*\.)?shared|(ld|st)matrix|ds_(read|write|load|store)"
    ),
    "global_accesses": re.compile(
        r"(ld|st|atom|red|cp\.async)\.(\S*\.)?global|(global|buffer|flat)_(load|store|atomic)"
    ),
}


def _ptx_mnemonics(ptx: str) -> list[str]:
    """A PTX instruction ends with a semicolon, and may follow a brace, a label or a predicate."""
    code = re.sub(r"//.*|^\s*\.(loc|file)\b.*", "", ptx.partition(".section")[0], flags=re.M)
    return re.findall(r"(?:^|[;{])\s*(?:\S+:\s+)?(?:@\S+\s+)?([a-z][\w.:]*)[^;\n]*(?=;)", code, re.M)


def _amdgcn_mnemonics(amdgcn: str) -> list[str]:
    return re.findall(r"^\s+([a-z]+_\w+)", amdgcn.partition(".amdgpu_metadata")[0], re.M)


def _nvidia_registers(cubin: bytes) -> int:
    from triton import knobs

    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        usage = subprocess.check_output(
            [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name], text=True
        )
    return max(map(int, re.findall(r"REG:(\d+)", usage)))


def measure(kernel: Any) -> dict[str, int]:
    """Return each of METRICS. An instruction counts once, however often it runs."""
    if "ptx" in kernel.asm:
        mnemonics, registers = _ptx_mnemonics(kernel.asm["ptx"]), _nvidia_registers(kernel.asm["cubin"])
    else:
        mnemonics = _amdgcn_mnemonics(kernel.asm["amdgcn"])
        registers = max(map(int, re.findall(r"\.vgpr_count:\s*(\d+)", kernel.asm["amdgcn"])))
    counts = {name: sum(map(bool, map(pattern.match, mnemonics))) for name, pattern in _MNEMONICS.items()}
    counts.update(shared_bytes=kernel.metadata.shared, registers=registers, instructions=len(mnemonics))
    return {name: counts[name] for name in METRICS}

"""A launch saved without its data, as NAME.ttir and its record NAME.json. docs/launches.md has the format."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import host
from ..compiler.stage import DISJOINT, GENERATED
from ..core import files
from ..core.errors import TritonExtError
from ..launches import code
from ..launches.copies import Span, overlapping, span_of, tensor_of
from . import contents, saved, sides

FORMAT_VERSION = 1
OPTIONS = ("num_warps", "num_stages", "enable_fp_fusion")
_FURTHER_OPTIONS = (
    *("num_ctas", "maxnreg", "launch_cooperative_grid", "launch_pdl", "enable_reflect_ftz"),
    *("waves_per_eu", "matrix_instr_nonkdim", "kpack"),
)
_REQUIRED = (*OPTIONS, "kernel", "grid", "arrays", "arguments", "disjoint")
_ELEMENTS = {
    **{f"f{bits}": f"fp{bits}" for bits in (16, 32, 64)},
    **{"f8E4M3FN": "fp8e4nv", "f8E5M2": "fp8e5", "f8E4M3FNUZ": "fp8e4b8", "f8E5M2FNUZ": "fp8e5b16"},
}
"""The types that a signature spells otherwise than MLIR does."""

Record = dict[str, Any]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:6]


def options_of(record: Record) -> dict[str, Any]:
    return {name: record[name] for name in (*OPTIONS, *_FURTHER_OPTIONS) if record.get(name) is not None}


def of_launch(kernel: Any, grid: sides.Grid, values: Sequence[Any]) -> tuple[str, Record]:
    """Return the TTIR and the record of a launch that is about to be made."""
    leaves = list(code.leaves(kernel.src.signature, values))
    tensors: dict[Span, tuple[Any, str]] = {}
    for _, kind, value in leaves:
        if (tensor := tensor_of(value)) is not None and tensor.data_ptr():
            tensors.setdefault(span_of(tensor), (tensor, kind))
    # Addresses change from run to run, and the order of the arguments does not.
    groups = sorted(overlapping(list(tensors)), key=lambda group: list(tensors).index(group[0][0]))
    starts = [spans[0][0] for spans, _ in groups]
    arrays = [contents.summarize(*tensors[spans[0]], spans[0][0], end) for spans, end in groups]
    # Locations name the user's files.
    ttir = str(host.parse(kernel.asm["ttir"], host.new_context()).str_nodebug())
    source = getattr(getattr(kernel.src, "fn", None), "src", ttir)
    shapes = [(array["dtype"], array["size"]) for array in arrays]
    return ttir, {
        **options_of(sides.options_of(kernel)),
        "kernel": f"{files.stem(kernel.name)[:60]}_{digest(source, shapes)}",
        "grid": grid,
        "arrays": arrays,
        "arguments": [saved.describe(value, starts) for _, _, value in leaves],
        # As a list, since a tool that sorts the keys of JSON would give the arguments each other's kinds.
        "signature": [[name, kind] for name, kind, _ in leaves],
        "constants": sides.constants_of(kernel),
        "disjoint": getattr(kernel.metadata, DISJOINT, False),
        "generated": getattr(kernel.metadata, GENERATED, None),
    }


def save(folder: Path, ttir: str, record: Record) -> Path:
    """The record comes first, since a folder's launches are found by their TTIR."""
    stem = f"{record['kernel']}_{digest(ttir, options_of(record))}"
    texts = {".json": json.dumps({"format_version": FORMAT_VERSION, **record}, default=float), ".ttir": ttir}
    for suffix, text in texts.items():
        with files.drafting(folder / f"{stem}{suffix}") as draft:
            draft.write_text(text, encoding="utf-8")
            saved.make_private(draft)
    return folder / f"{stem}.json"


def read(path: Path) -> Record:
    record = files.read_object(str(path))
    if record.get("format_version") != FORMAT_VERSION:
        raise TritonExtError(f"{path} is not a recorded launch of version {FORMAT_VERSION}")
    if missing := [name for name in _REQUIRED if name not in record]:
        raise TritonExtError(f"{path}: the launch has no {missing[0]!r}")
    return record


def _signature(ttir: str, record: Record) -> Iterator[tuple[str, str]]:
    """For a record that has none. TTIR's integers have no sign, so the arrays and the values tell it."""
    header = ttir.partition("tt.func public ")[2].partition("\n")[0]
    parameters = re.findall(r"%([\w.$-]+): (!tt\.ptr<)?(\w+)", header)
    for number, (name, is_pointer, element) in enumerate(parameters):
        value = record["arguments"][number] if number < len(record["arguments"]) else None
        if isinstance(value, dict):
            is_unsigned = record["arrays"][value["array"]]["dtype"].startswith(("u", "bool"))
        else:
            is_unsigned = type(value) is int and element[0] == "i" and value >> int(element[1:]) - 1 > 0
        element = re.sub("^i", "u", element) if is_unsigned else _ELEMENTS.get(element, element)
        yield name, "*" * bool(is_pointer) + element


def launch_of(ttir: str, record: Record) -> saved.SavedLaunch:
    grid: Any = (*record["grid"], 1, 1)[: max(len(record["grid"]), 3)]
    return saved.SavedLaunch(
        ttir=ttir,
        options=options_of(record),
        settings={"disjoint": "." * bool(record["disjoint"]), "generated": record.get("generated")},
        grid=grid,
        arrays=[contents.make_up(array, seed) for seed, array in enumerate(record["arrays"])],
        signature=dict(record.get("signature") or _signature(ttir, record)),
        arguments=record["arguments"],
        constants=dict(record.get("constants", {})),
    )


def load(path: Path) -> saved.SavedLaunch:
    """Take either of the two files."""
    record, ttir = read(path.with_suffix(".json")), files.read(str(path.with_suffix(".ttir")))
    try:
        return launch_of(ttir, record)
    except saved.DAMAGE as error:
        raise TritonExtError(
            f"{path.with_suffix('.json')} is a damaged launch: {sides.first_line(error)}"
        ) from None

"""A launch on which the compilers disagree, saved as a folder that `triton-ext verify` runs again.

It holds `kernel.ttir` and `kernel.json`, as a cache would, `launch.json`, and each array's bytes as they were
before the launch. Only its owner can read it, and nothing in it is executable.
"""

import contextlib
import functools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..compiler.stage import DISJOINT, GENERATED, KEEPS_ORDER
from ..core import files, settings
from ..core.errors import TritonExtError
from ..launches import code
from ..launches.copies import Copies
from ..launches.memory import ALIGNMENT, Memory
from . import LAUNCH_FILE, saved
from . import sides as both
from .sides import Grid

FORMAT_VERSION = 1
_PART_BYTES = 16 << 20


def _launch(ours: Any, grid: Grid, values: Sequence[Any], blocks: list[int]) -> dict[str, Any]:
    metadata = ours.metadata._asdict()
    return {
        "format_version": FORMAT_VERSION,
        "target": f"{ours.metadata.target.backend}:{ours.metadata.target.arch}",
        "grid": grid,
        "settings": {
            "disjoint": "." * metadata.get(DISJOINT, False),
            "keep_order": metadata.get(KEEPS_ORDER, False),
            "generated": metadata.get(GENERATED),
            **{name: getattr(settings.current(), name) for name in ("random_seed", "gpu")},
        },
        "alignments": [start % ALIGNMENT for start in blocks],
        "arguments": [
            {"name": name, "kind": kind, "value": saved.describe(value, blocks)}
            for name, kind, value in code.leaves(ours.src.signature, values)
        ],
    }


def save(folder: Path, ours: Any, grid: Grid, values: Sequence[Any]) -> Path:
    about = {"target": vars(ours.metadata.target), "constants": both.constants_of(ours)}
    documents = {"kernel.json": both.options_of(ours) | about}
    blocks: dict[int, Memory] = {}
    # A bad access leaves a real GPU unable to copy.
    with contextlib.suppress(RuntimeError):
        blocks = Copies(values).blocks
        documents[LAUNCH_FILE] = _launch(ours, grid, values, list(blocks))
    path = folder / f"{files.stem(ours.name)}-{os.urandom(6).hex()}"
    with files.drafting(path) as draft:
        draft.mkdir()
        (draft / "kernel.ttir").write_text(ours.asm["ttir"], encoding="utf-8")
        for name, content in documents.items():
            (draft / name).write_text(json.dumps(content, indent=1, default=float), encoding="utf-8")
        for number, block in enumerate(blocks.values()):
            with (draft / f"{number}.bin").open("wb") as file:
                for start in range(0, block.size, _PART_BYTES):
                    file.write(block.part(start, _PART_BYTES).read())
        saved.make_private(draft)
    return path


def _parts(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(functools.partial(file.read, _PART_BYTES), b"")


def _array(path: Path, alignment: int) -> saved.Array:
    return saved.Array(path.stat().st_size, int(alignment), functools.partial(_parts, path))


def load(folder: Path) -> saved.SavedLaunch:
    entries = {"target": str, "grid": list, "settings": dict, "arguments": list}
    launch = files.read_versioned(str(folder / LAUNCH_FILE), FORMAT_VERSION, "verify", **entries)
    metadata = files.read_object(str(folder / "kernel.json"))
    try:
        return saved.SavedLaunch(
            constants=dict(metadata.pop("constants", {})),
            ttir=files.read(str(folder / "kernel.ttir")),
            options=code.portable(code.options_of(metadata, "")),
            settings=launch["settings"],
            grid=tuple(launch["grid"]),
            arrays=[_array(folder / f"{n}.bin", each) for n, each in enumerate(launch["alignments"])],
            signature={argument["name"]: argument["kind"] for argument in launch["arguments"]},
            arguments=[argument["value"] for argument in launch["arguments"]],
            target=launch["target"],
        )
    except saved.DAMAGE as error:
        raise TritonExtError(f"{folder} is a damaged reproducer: {both.first_line(error)}") from None

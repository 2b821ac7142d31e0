"""Replay the launches of `benchmarks.gpu_record` under stock and ours: compare their arrays and their times."""

import argparse
import functools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks import gpu_workers


def replay(paths: Sequence[Path], sides: Mapping[str, Any], jobs: int, output: Path) -> list[dict[str, Any]]:
    from benchmarks.gpu_launch import measure

    rows = []
    answers = gpu_workers.run(functools.partial(measure, sides), paths, jobs)
    with output.open("w", buffering=1, encoding="utf-8") as file:
        for path, answer in zip(paths, answers, strict=True):
            rows.append(
                {"launch": path.stem, "error": repr(answer)[:600]}
                if isinstance(answer, Exception)
                else answer
            )
            print(json.dumps(rows[-1]), file=file)
    return rows

"""Run functions of Liger Kernel, flash-linear-attention and FlagGems on a virtual GPU, stock beside ours."""

import argparse
import importlib.metadata
import os
import re
import sys
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from conformance import gpus
from triton_ext.simt.driver import devices

from . import fla, flag_gems, liger, trial

LIBRARIES = {"liger-kernel": liger.CASES, "fla-core": fla.CASES, "flag-gems": flag_gems.CASES}
_INSTALL = "pip install --no-deps liger-kernel fla-core einops flag-gems==5.0.2 sqlalchemy pyyaml"


def _environment(target: str, folder: str) -> dict[str, str]:
    return {
        # A fallback would pass for ours.
        "TRITON_EXT_STRICT": "1",
        "GEMS_VENDOR": "amd" if target.startswith("hip") else "nvidia",
        # Configs that were taken untimed must not be remembered as the best.
        "FLAGGEMS_CACHE_DIR": folder,
        "FLAGGEMS_DB_URL": f"sqlite:///{folder}/configs.db",
        "FLA_CACHE_RESULTS": "0",
        "TRITON_CACHE_AUTOTUNING": "0",
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.libraries", description=__doc__)
    parser.add_argument("--target", choices=devices.DEVICES, default=gpus.default_targets("cuda:90")[0])
    parser.add_argument("--match", default="", metavar="REGEX", help="of the functions' names")
    parser.add_argument(
        "--config", type=int, default=0, metavar="N", help="which config each autotuner takes"
    )
    parser.add_argument(
        "--faults", type=Path, metavar="FOLDER", help="gets the TTIR of each function at fault"
    )
    options = parser.parse_args(argv)
    chosen = {
        name: [c for c in cases if re.search(options.match, c.name)] for name, cases in LIBRARIES.items()
    }
    if not (needed := [name for name, cases in chosen.items() if cases]):
        parser.error(f"no function matches {options.match!r}")
    try:
        versions = [f"{name} {importlib.metadata.version(name)}" for name in ("torch", "triton", *needed)]
    except importlib.metadata.PackageNotFoundError as error:
        parser.error(f"{error.name} is not installed: {_INSTALL}")
    print(f"{options.target}: {', '.join(versions)}")

    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, gpus.running_on(options.target, races="warn"):
        os.environ.update(_environment(options.target, folder))
        for case in (case for cases in chosen.values() for case in cases):
            start, (verdict, detail, kernels) = time.process_time(), trial.judge(case, options.config)
            tally[verdict] += 1
            dots = ", with dots" * any("tt.dot" in kernel.asm["ttir"] for kernel in kernels)
            print(
                f"{case.name}: {verdict} ({len(kernels)} launches{dots}, {time.process_time() - start:.0f} s)"
            )
            print(textwrap.indent(detail, "    "), end="\n" * bool(detail), flush=True)
            if options.faults and verdict in (trial.WRONG, trial.RACES):
                options.faults.mkdir(parents=True, exist_ok=True)
                for kernel in kernels:
                    (options.faults / f"{kernel.name}-{kernel.hash[:8]}.ttir").write_text(kernel.asm["ttir"])
    print(
        f"{tally.total()} functions",
        *(f"{count:5} {verdict}" for verdict, count in tally.most_common()),
        sep="\n",
    )
    return int(bool(tally[trial.WRONG] or tally[trial.RACES]))


if __name__ == "__main__":
    sys.exit(main())

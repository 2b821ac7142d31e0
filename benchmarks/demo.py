"""A full-size Welford batch norm, stock beside ours. It needs no GPU and no torch: `make demo`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.clock.launches import of_pair
from benchmarks.clock.measuring import Untimed, measure
from benchmarks.pairs import welford
from examples.modes import layouts
from triton_ext import TritonExtError, host, simt
from triton_ext.report.table import format_table
from triton_ext.sass.model import floor_us

_PAIRS = {
    "statistics, 64x256x56x56": welford.ROWS,
    "channels last, 64x512x28x28": welford.COLUMNS,
    "with ReLU, 64x1024x14x14": welford.RESIDENT,
}


def _table(cache: Path) -> str:
    title = f"Welford batch norm in bf16, Triton {host.VERSION}"
    rows = [[title, "", "modelled H100 us", "instructions a warp", "share of memory floor"]]
    for name, pair in _PAIRS.items():
        launch = of_pair(pair, "written")
        for side in ("stock", "ours"):
            if isinstance(found := measure(launch, side == "ours", cache), Untimed):
                raise TritonExtError(f"{pair.name} is {found.kind} ({side}): {found.reason}")
            figures = f"{found.us:.1f}", str(found.instructions), f"{floor_us(launch) / found.us:.0%}"
            rows.append([name if side == "stock" else "", side, *figures])
    return format_table(rows, numeric=(2, 3, 4))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        try:
            print(_table(Path(cache)), flush=True)
        except TritonExtError as error:
            sys.exit(str(error))
    with layouts("cheapest"):
        for target in simt.TARGETS:
            for pair in _PAIRS.values():
                pair.check("written", target)
    print(f"At a small size, ours gives NumPy's answers on the virtual {' and '.join(simt.TARGETS)}.")


if __name__ == "__main__":
    main()

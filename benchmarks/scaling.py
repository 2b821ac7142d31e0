"""Time and memory of one call of assign-layouts, checker included, as a kernel grows."""

import itertools
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from triton_ext.core import library
from triton_ext.report.table import format_table

_LAYOUTS = """
#wide = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [2, 2], order = [1, 0]}>
#tall = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [4, 8], warpsPerCTA = [1, 4], order = [0, 1]}>
!wide = tensor<16x256xf32, #wide>
!tall = tensor<16x256xf32, #tall>
!sums = tensor<16xf32, #ttg.slice<{dim = 1, parent = #tall}>>
!column = tensor<16x1xf32, #tall>
!offsets = tensor<16x256xi32, #wide>
!pointers = tensor<16x256x!tt.ptr<f32>, #wide>
"""
# Each round loads a tile, mixes it with the two rounds before, centres its rows and stores it.
_ROUND = """
%step@ = "arith.constant"() <{value = dense<@0000> : !offsets}> : () -> !offsets
%from@ = "tt.addptr"(%from, %step@) : (!pointers, !offsets) -> !pointers
%to@ = "tt.addptr"(%to, %step@) : (!pointers, !offsets) -> !pointers
%x@ = "tt.load"(%from@) : (!pointers) -> !wide
%moved@ = "ttg.convert_layout"(%x@) : (!wide) -> !tall
%mixed@ = "math.fma"(%moved@, LAST, EARLIER) : (!tall, !tall, !tall) -> !tall
%sums@ = "tt.reduce"(%mixed@) <{axis = 1 : i32}> ({
^bb0(%a: f32, %b: f32):
  %c = "arith.addf"(%a, %b) : (f32, f32) -> f32
  "tt.reduce.return"(%c) : (f32) -> ()
}) : (!tall) -> !sums
%column@ = "tt.expand_dims"(%sums@) <{axis = 1 : i32}> : (!sums) -> !column
%spread@ = "tt.broadcast"(%column@) : (!column) -> !tall
%y@ = "arith.subf"(%mixed@, %spread@) : (!tall, !tall) -> !tall
%back@ = "ttg.convert_layout"(%y@) : (!tall) -> !wide
"tt.store"(%to@, %back@) : (!pointers, !wide) -> ()
"""
# Accesses through one argument, with no barrier between any two.
_UPDATE = """
%step@ = "arith.constant"() <{value = dense<@0000> : !offsets}> : () -> !offsets
%at@ = "tt.addptr"(%to, %step@) : (!pointers, !offsets) -> !pointers
%x@ = "tt.load"(%at@) : (!pointers) -> !wide
%moved@ = "ttg.convert_layout"(%x@) : (!wide) -> !tall
%back@ = "ttg.convert_layout"(%moved@) : (!tall) -> !wide
"tt.store"(%at@, %back@) : (!pointers, !wide) -> ()
"""
_KERNELS = {"reductions": _ROUND, "updates in place": _UPDATE}


def kernel(ops: int, each_round: str = _ROUND) -> str:
    rounds = (
        each_round.replace("@", str(i)).replace("LAST", f"%y{i - 1}").replace("EARLIER", f"%y{max(i - 2, 0)}")
        for i in range(1, ops // each_round.count('"(') + 1)
    )
    aligned = "{tt.contiguity = dense<[1, 256]> : tensor<2xi32>, tt.divisibility = 16 : i32}"
    return (
        f'{_LAYOUTS}"tt.func"() <{{arg_attrs = [{aligned}, {aligned}, {{}}]}}> ({{\n'
        f"^entry(%from: !pointers, %to: !pointers, %y0: !tall):{''.join(rounds)}"
        '"tt.return"() : () -> ()\n}) : () -> ()'
    )


def _measure(name: str, ops: int) -> list[str]:
    text = kernel(ops, _KERNELS[name])
    library.run(kernel(20), "assign-layouts", 308)
    memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    report = library.run(text, "assign-layouts", 308).report["assign-layouts"]
    seconds = time.process_time() - start
    mebibytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 1024
    sizes = ops, len(re.findall(r"tt\.(load|store)", text)), report["variables"]
    return [name, *map(str, sizes), f"{seconds:.3f}", f"{mebibytes:.1f}", str(report["exact"])]


def main() -> None:
    rows = [["kernel", "ops", "accesses", "variables", "CPU seconds", "MiB", "exact"]]
    for name, ops in itertools.product(_KERNELS, (2_000, 12_000, 120_000)):
        # A process each, since the peak of memory never falls.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows.append(pool.submit(_measure, name, ops).result())
    print(format_table(rows))


if __name__ == "__main__":
    main()

// RUN: triton-ext opt %s --passes 'assign-layouts{explain},list-converts' --report 2>&1 >/dev/null | filecheck %s

// The argument and the print keep their layouts, so the convert can move but not go.
// CHECK:      "explain": [{"alternative": {"dearest_change": {"cost": {{[0-9.]+}}, "kind": "convert"
// CHECK-SAME: "extra_cost": {{[1-9][0-9.]*}}
// CHECK-SAME: "consumer": {"choices": 1, "op": "tt.print"
// CHECK-SAME: "element": "f16"
// CHECK-SAME: "producer": {"choices": {{[0-9]+}}, "op": "arith.truncf"
// CHECK-SAME: "list-converts": [{"element": "f16"

#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [16, 2], warpsPerCTA = [1, 4], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%x: tensor<64x64xf32, #rows>) {
    %moved = ttg.convert_layout %x : tensor<64x64xf32, #rows> -> tensor<64x64xf32, #columns>
    %narrow = arith.truncf %moved : tensor<64x64xf32, #columns> to tensor<64x64xf16, #columns>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %narrow : tensor<64x64xf16, #columns>
    tt.return
  }
}

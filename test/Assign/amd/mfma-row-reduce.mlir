// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// A row of the transposed MFMA result lies in two lanes of one wavefront, so it is reduced where it is.
// Only the 128 maxima are converted, and not the tile.

// CHECK:       #[[MFMA:[a-z0-9]+]] = #ttg.amd_mfma
// CHECK:       %[[PRODUCT:[a-z0-9_]+]] = tt.dot
// CHECK-NEXT:  %[[PEAKS:[a-z0-9_]+]] = "tt.reduce"(%[[PRODUCT]])
// CHECK:       }) : (tensor<128x32xf32, #[[MFMA]]>) -> tensor<128xf32, #ttg.slice<{dim = 1, parent = #[[MFMA]]}>>
// CHECK-NEXT:  ttg.convert_layout %[[PEAKS]]
// CHECK-NEXT:  tt.print

#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#rows = #ttg.slice<{dim = 1, parent = #tile}>
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [4, 1], instrShape = [32, 32, 8], isTransposed = true}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @row_maxima(%a: tensor<128x16xf16, #left>, %b: tensor<16x32xf16, #right>) {
    %zero = arith.constant dense<0.0> : tensor<128x32xf32, #mfma>
    %product = tt.dot %a, %b, %zero : tensor<128x16xf16, #left> * tensor<16x32xf16, #right> -> tensor<128x32xf32, #mfma>
    %moved = ttg.convert_layout %product : tensor<128x32xf32, #mfma> -> tensor<128x32xf32, #tile>
    %peaks = "tt.reduce"(%moved) <{axis = 1 : i32}> ({
    ^bb0(%x: f32, %y: f32):
      %larger = arith.maxnumf %x, %y : f32
      tt.reduce.return %larger : f32
    }) : (tensor<128x32xf32, #tile>) -> tensor<128xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %peaks : tensor<128xf32, #rows>
    tt.return
  }
}

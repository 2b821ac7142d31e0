// Triton 3.6 describes the warps of a WMMA layout by their counts.
// RUN: %if triton-3.6 %{ sed 's/ctaLayout = .*]]./warpsPerCTA = [4, 1]/' %s | triton-ext opt - %} \
// RUN:   %else %{ triton-ext opt %s %} --passes assign-layouts | filecheck %s

// On RDNA, with 32 lanes, a row of biases is converted to the WMMA layout before its broadcast.
// The product then goes through the addition and into the next dot without a convert.

// CHECK:       #[[WMMA:[a-z0-9]+]] = #ttg.amd_wmma
// CHECK:       ttg.convert_layout
// CHECK-SAME:  -> tensor<1x32xf32, #[[WMMA]]>
// CHECK-NOT:   ttg.convert_layout
// CHECK:       arith.addf {{.*}} : tensor<128x32xf32, #[[WMMA]]>
// CHECK-NOT:   ttg.convert_layout
// CHECK:       tt.return

#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#wmma = #ttg.amd_wmma<{version = 2, isTranspose = true, ctaLayout = {warp = [[1, 0], [2, 0]]}}>
#left = #ttg.dot_op<{opIdx = 0, parent = #wmma, kWidth = 8}>
#right = #ttg.dot_op<{opIdx = 1, parent = #wmma, kWidth = 8}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx1200", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @bias_between_dots(%a: tensor<128x16xf16, #left>, %b: tensor<16x32xf16, #right>, %bias: tensor<1x32xf32, #tile>) {
    %zero = arith.constant dense<0.0> : tensor<128x32xf32, #wmma>
    %first = tt.dot %a, %b, %zero : tensor<128x16xf16, #left> * tensor<16x32xf16, #right> -> tensor<128x32xf32, #wmma>
    %moved = ttg.convert_layout %first : tensor<128x32xf32, #wmma> -> tensor<128x32xf32, #tile>
    %biases = tt.broadcast %bias : tensor<1x32xf32, #tile> -> tensor<128x32xf32, #tile>
    %biased = arith.addf %moved, %biases : tensor<128x32xf32, #tile>
    %back = ttg.convert_layout %biased : tensor<128x32xf32, #tile> -> tensor<128x32xf32, #wmma>
    %second = tt.dot %a, %b, %back : tensor<128x16xf16, #left> * tensor<16x32xf16, #right> -> tensor<128x32xf32, #wmma>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %second : tensor<128x32xf32, #wmma>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// The loop carries the accumulator in the MFMA layout, so its two converts in each iteration become one after it.

// CHECK:       #[[MFMA:[a-z0-9]+]] = #ttg.amd_mfma
// CHECK-NOT:   ttg.convert_layout
// CHECK:       %[[SUM:[a-z0-9_]+]] = scf.for {{.*}} -> (tensor<128x32xf32, #[[MFMA]]>)
// CHECK-NEXT:  tt.dot
// CHECK-NEXT:  scf.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  ttg.convert_layout %[[SUM]]
// CHECK-NEXT:  tt.print

#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [4, 1], instrShape = [32, 32, 8], isTransposed = true}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @accumulate(%a: tensor<128x16xf16, #left>, %b: tensor<16x32xf16, #right>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<128x32xf32, #tile>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<128x32xf32, #tile>) : i32 {
      %c = ttg.convert_layout %acc : tensor<128x32xf32, #tile> -> tensor<128x32xf32, #mfma>
      %d = tt.dot %a, %b, %c : tensor<128x16xf16, #left> * tensor<16x32xf16, #right> -> tensor<128x32xf32, #mfma>
      %next = ttg.convert_layout %d : tensor<128x32xf32, #mfma> -> tensor<128x32xf32, #tile>
      scf.yield %next : tensor<128x32xf32, #tile>
    }
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %sum : tensor<128x32xf32, #tile>
    tt.return
  }
}

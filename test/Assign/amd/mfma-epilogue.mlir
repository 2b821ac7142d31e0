// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s
// RUN: triton-ext opt %s --passes 'assign-layouts{before-epilogue}' | filecheck %s --check-prefix=EPILOGUE

// The activation and the store take the MFMA layout, so the tile does not pass through LDS.

// CHECK:       #[[MFMA:[a-z0-9]+]] = #ttg.amd_mfma
// CHECK-NOT:   ttg.convert_layout
// CHECK:       tt.store {{.*}} : tensor<128x32x!tt.ptr<f32>, #[[MFMA]]>

// OptimizeEpilogue makes that store itself, but only where nothing but unary ops follow the convert.
// So while it has yet to run, the convert sinks below the activation and the store stays blocked.

// EPILOGUE:       #[[TILE:[a-z0-9]+]] = #ttg.blocked
// EPILOGUE:       #[[MFMA:[a-z0-9]+]] = #ttg.amd_mfma
// EPILOGUE-NOT:   ttg.convert_layout
// EPILOGUE:       %[[RELU:[a-z0-9_]+]] = arith.maxnumf {{.*}} : tensor<128x32xf32, #[[MFMA]]>
// EPILOGUE-NEXT:  %[[MOVED:[a-z0-9_]+]] = ttg.convert_layout %[[RELU]]
// EPILOGUE-NEXT:  tt.store %{{.*}}, %[[MOVED]] : tensor<128x32x!tt.ptr<f32>, #[[TILE]]>

#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#rows = #ttg.slice<{dim = 1, parent = #tile}>
#columns = #ttg.slice<{dim = 0, parent = #tile}>
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [4, 1], instrShape = [32, 32, 8], isTransposed = true}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @relu_epilogue(%a: tensor<128x16xf16, #left>, %b: tensor<16x32xf16, #right>, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %zero = arith.constant dense<0.0> : tensor<128x32xf32, #mfma>
    %floor = arith.constant dense<0.0> : tensor<128x32xf32, #tile>
    %stride = arith.constant dense<32> : tensor<128x1xi32, #tile>
    %r = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #rows>
    %r2 = tt.expand_dims %r {axis = 1 : i32} : tensor<128xi32, #rows> -> tensor<128x1xi32, #tile>
    %start = arith.muli %r2, %stride : tensor<128x1xi32, #tile>
    %starts = tt.broadcast %start : tensor<128x1xi32, #tile> -> tensor<128x32xi32, #tile>
    %c = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32, #columns>
    %c2 = tt.expand_dims %c {axis = 0 : i32} : tensor<32xi32, #columns> -> tensor<1x32xi32, #tile>
    %cs = tt.broadcast %c2 : tensor<1x32xi32, #tile> -> tensor<128x32xi32, #tile>
    %offsets = arith.addi %starts, %cs : tensor<128x32xi32, #tile>
    %base = tt.splat %out : !tt.ptr<f32> -> tensor<128x32x!tt.ptr<f32>, #tile>
    %at = tt.addptr %base, %offsets : tensor<128x32x!tt.ptr<f32>, #tile>, tensor<128x32xi32, #tile>
    %product = tt.dot %a, %b, %zero : tensor<128x16xf16, #left> * tensor<16x32xf16, #right> -> tensor<128x32xf32, #mfma>
    %moved = ttg.convert_layout %product : tensor<128x32xf32, #mfma> -> tensor<128x32xf32, #tile>
    %relu = arith.maxnumf %moved, %floor : tensor<128x32xf32, #tile>
    tt.store %at, %relu : tensor<128x32x!tt.ptr<f32>, #tile>
    tt.return
  }
}

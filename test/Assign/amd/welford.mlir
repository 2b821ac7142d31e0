// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// The four partial statistics of each channel start in four wavefronts, so merging them would go through LDS.
// With a channel for each of the 4 x 64 lanes, every merge stays in one thread's registers.

// CHECK:       #[[TILE:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [64, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
// CHECK-NOT:   ttg.convert_layout
// CHECK:       }) : (tensor<256x4xf32, #[[TILE]]>, tensor<256x4xf32, #[[TILE]]>, tensor<256x4xf32, #[[TILE]]>)
// CHECK-NOT:   ttg.convert_layout
// CHECK:       tt.return

#tile = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [64, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#line = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [64], warpsPerCTA = [4], order = [0]}>
#parts = #ttg.slice<{dim = 0, parent = #tile}>
#channels = #ttg.slice<{dim = 1, parent = #tile}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @welford(%means: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %zero = arith.constant dense<0.0> : tensor<256x4xf32, #tile>
    %one = arith.constant dense<1.0> : tensor<256x4xf32, #tile>
    %stride = arith.constant dense<256> : tensor<1x4xi32, #tile>
    %c = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32, #channels>
    %c2 = tt.expand_dims %c {axis = 1 : i32} : tensor<256xi32, #channels> -> tensor<256x1xi32, #tile>
    %cs = tt.broadcast %c2 : tensor<256x1xi32, #tile> -> tensor<256x4xi32, #tile>
    %p = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32, #parts>
    %p2 = tt.expand_dims %p {axis = 0 : i32} : tensor<4xi32, #parts> -> tensor<1x4xi32, #tile>
    %skip = arith.muli %p2, %stride : tensor<1x4xi32, #tile>
    %skips = tt.broadcast %skip : tensor<1x4xi32, #tile> -> tensor<256x4xi32, #tile>
    %offsets = arith.addi %cs, %skips : tensor<256x4xi32, #tile>
    %base = tt.splat %means : !tt.ptr<f32> -> tensor<256x4x!tt.ptr<f32>, #tile>
    %at = tt.addptr %base, %offsets : tensor<256x4x!tt.ptr<f32>, #tile>, tensor<256x4xi32, #tile>
    %mean = tt.load %at : tensor<256x4x!tt.ptr<f32>, #tile>
    %merged:3 = "tt.reduce"(%mean, %zero, %one) <{axis = 1 : i32}> ({
    ^bb0(%mu_a: f32, %sq_a: f32, %n_a: f32, %mu_b: f32, %sq_b: f32, %n_b: f32):
      %n = arith.addf %n_a, %n_b : f32
      %none = arith.constant 0.0 : f32
      %is_empty = arith.cmpf oeq, %n, %none : f32
      %ratio = arith.divf %n_b, %n : f32
      %share = arith.select %is_empty, %none, %ratio : f32
      %gap = arith.subf %mu_b, %mu_a : f32
      %step = arith.mulf %gap, %share : f32
      %mu_ab = arith.addf %mu_a, %step : f32
      %cross = arith.mulf %gap, %step : f32
      %extra = arith.mulf %cross, %n_a : f32
      %both = arith.addf %sq_a, %sq_b : f32
      %sq_ab = arith.addf %both, %extra : f32
      tt.reduce.return %mu_ab, %sq_ab, %n : f32, f32, f32
    }) : (tensor<256x4xf32, #tile>, tensor<256x4xf32, #tile>, tensor<256x4xf32, #tile>)
      -> (tensor<256xf32, #channels>, tensor<256xf32, #channels>, tensor<256xf32, #channels>)
    %variance = arith.divf %merged#1, %merged#2 : tensor<256xf32, #channels>
    %moved = ttg.convert_layout %variance : tensor<256xf32, #channels> -> tensor<256xf32, #line>
    %index = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32, #line>
    %out_base = tt.splat %out : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>, #line>
    %out_at = tt.addptr %out_base, %index : tensor<256x!tt.ptr<f32>, #line>, tensor<256xi32, #line>
    tt.store %out_at, %moved : tensor<256x!tt.ptr<f32>, #line>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s
// RUN: triton-ext opt %s --passes 'assign-layouts{disjoint}' | filecheck %s --check-prefix=DISJOINT

// Batch norm's last step: three partial statistics of 128 channels, three parts padded to four.
// With a channel per thread, neither the reduce nor the five stores move any data.

// CHECK:       #[[TILE:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
// CHECK-NOT:   ttg.convert_layout
// CHECK:       }) : (tensor<128x4xf32, #[[TILE]]>, tensor<128x4xf32, #[[TILE]]>, tensor<128x4xf32, #[[TILE]]>)
// CHECK-NOT:   {{ttg.convert_layout|tt.store}}
// CHECK:       barrier
// CHECK-NOT:   {{ttg.convert_layout|barrier}}
// CHECK:       tt.return

// The barrier is for a caller whose outputs overlap its inputs.
// DISJOINT:      tt.func
// DISJOINT-NOT:  {{ttg.convert_layout|barrier}}
// DISJOINT:      tt.return

#tile = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#column = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#parts = #ttg.slice<{dim = 0, parent = #tile}>
#channels = #ttg.slice<{dim = 1, parent = #tile}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @welford(
      %mean_in: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %m2_in: !tt.ptr<f32> {tt.divisibility = 16 : i32},
      %count_in: !tt.ptr<f32> {tt.divisibility = 16 : i32},
      %out0: !tt.ptr<f32>, %out1: !tt.ptr<f32>, %out2: !tt.ptr<f32>, %out3: !tt.ptr<f32>, %out4: !tt.ptr<f32>) {
    %zero = arith.constant dense<0.0> : tensor<128x4xf32, #tile>
    %three = arith.constant dense<3> : tensor<1x4xi32, #tile>
    %stride = arith.constant dense<128> : tensor<1x4xi32, #tile>
    %size = arith.constant dense<4096.0> : tensor<128x1xf32, #tile>
    %c = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #channels>
    %c2 = tt.expand_dims %c {axis = 1 : i32} : tensor<128xi32, #channels> -> tensor<128x1xi32, #tile>
    %p = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32, #parts>
    %p2 = tt.expand_dims %p {axis = 0 : i32} : tensor<4xi32, #parts> -> tensor<1x4xi32, #tile>
    %real = arith.cmpi slt, %p2, %three : tensor<1x4xi32, #tile>
    %mask = tt.broadcast %real : tensor<1x4xi1, #tile> -> tensor<128x4xi1, #tile>
    %skip = arith.muli %p2, %stride : tensor<1x4xi32, #tile>
    %skips = tt.broadcast %skip : tensor<1x4xi32, #tile> -> tensor<128x4xi32, #tile>
    %cs = tt.broadcast %c2 : tensor<128x1xi32, #tile> -> tensor<128x4xi32, #tile>
    %at = arith.addi %cs, %skips : tensor<128x4xi32, #tile>
    %mean_base = tt.splat %mean_in : !tt.ptr<f32> -> tensor<128x4x!tt.ptr<f32>, #tile>
    %mean_at = tt.addptr %mean_base, %at : tensor<128x4x!tt.ptr<f32>, #tile>, tensor<128x4xi32, #tile>
    %mean = tt.load %mean_at, %mask, %zero : tensor<128x4x!tt.ptr<f32>, #tile>
    %m2_base = tt.splat %m2_in : !tt.ptr<f32> -> tensor<128x4x!tt.ptr<f32>, #tile>
    %m2_at = tt.addptr %m2_base, %at : tensor<128x4x!tt.ptr<f32>, #tile>, tensor<128x4xi32, #tile>
    %m2 = tt.load %m2_at, %mask, %zero : tensor<128x4x!tt.ptr<f32>, #tile>
    %count_base = tt.splat %count_in : !tt.ptr<f32> -> tensor<128x4x!tt.ptr<f32>, #tile>
    %count_at = tt.addptr %count_base, %at : tensor<128x4x!tt.ptr<f32>, #tile>, tensor<128x4xi32, #tile>
    %count = tt.load %count_at, %mask, %zero : tensor<128x4x!tt.ptr<f32>, #tile>
    %merged:3 = "tt.reduce"(%mean, %m2, %count) <{axis = 1 : i32}> ({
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
    }) : (tensor<128x4xf32, #tile>, tensor<128x4xf32, #tile>, tensor<128x4xf32, #tile>)
      -> (tensor<128xf32, #channels>, tensor<128xf32, #channels>, tensor<128xf32, #channels>)
    %mu = tt.expand_dims %merged#0 {axis = 1 : i32} : tensor<128xf32, #channels> -> tensor<128x1xf32, #tile>
    %sq = tt.expand_dims %merged#1 {axis = 1 : i32} : tensor<128xf32, #channels> -> tensor<128x1xf32, #tile>
    %var = arith.divf %sq, %size : tensor<128x1xf32, #tile>
    %inv = math.rsqrt %var : tensor<128x1xf32, #tile>
    %scaled = arith.mulf %mu, %inv : tensor<128x1xf32, #tile>
    %channel = ttg.convert_layout %c2 : tensor<128x1xi32, #tile> -> tensor<128x1xi32, #column>
    %mu_base = tt.splat %out0 : !tt.ptr<f32> -> tensor<128x1x!tt.ptr<f32>, #column>
    %mu_at = tt.addptr %mu_base, %channel : tensor<128x1x!tt.ptr<f32>, #column>, tensor<128x1xi32, #column>
    %mu_moved = ttg.convert_layout %mu : tensor<128x1xf32, #tile> -> tensor<128x1xf32, #column>
    tt.store %mu_at, %mu_moved : tensor<128x1x!tt.ptr<f32>, #column>
    %sq_base = tt.splat %out1 : !tt.ptr<f32> -> tensor<128x1x!tt.ptr<f32>, #column>
    %sq_at = tt.addptr %sq_base, %channel : tensor<128x1x!tt.ptr<f32>, #column>, tensor<128x1xi32, #column>
    %sq_moved = ttg.convert_layout %sq : tensor<128x1xf32, #tile> -> tensor<128x1xf32, #column>
    tt.store %sq_at, %sq_moved : tensor<128x1x!tt.ptr<f32>, #column>
    %var_base = tt.splat %out2 : !tt.ptr<f32> -> tensor<128x1x!tt.ptr<f32>, #column>
    %var_at = tt.addptr %var_base, %channel : tensor<128x1x!tt.ptr<f32>, #column>, tensor<128x1xi32, #column>
    %var_moved = ttg.convert_layout %var : tensor<128x1xf32, #tile> -> tensor<128x1xf32, #column>
    tt.store %var_at, %var_moved : tensor<128x1x!tt.ptr<f32>, #column>
    %inv_base = tt.splat %out3 : !tt.ptr<f32> -> tensor<128x1x!tt.ptr<f32>, #column>
    %inv_at = tt.addptr %inv_base, %channel : tensor<128x1x!tt.ptr<f32>, #column>, tensor<128x1xi32, #column>
    %inv_moved = ttg.convert_layout %inv : tensor<128x1xf32, #tile> -> tensor<128x1xf32, #column>
    tt.store %inv_at, %inv_moved : tensor<128x1x!tt.ptr<f32>, #column>
    %scaled_base = tt.splat %out4 : !tt.ptr<f32> -> tensor<128x1x!tt.ptr<f32>, #column>
    %scaled_at = tt.addptr %scaled_base, %channel : tensor<128x1x!tt.ptr<f32>, #column>, tensor<128x1xi32, #column>
    %scaled_moved = ttg.convert_layout %scaled : tensor<128x1xf32, #tile> -> tensor<128x1xf32, #column>
    tt.store %scaled_at, %scaled_moved : tensor<128x1x!tt.ptr<f32>, #column>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// Moving the convert above the extf must not retype one result of the reduce and leave the other.
// The store takes the tile's threads, less its duplicate registers, so no data moves.

// CHECK:       #[[TILE:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
// CHECK-NEXT:  #[[STORE:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
// CHECK-NEXT:  module
// CHECK-NOT:   ttg.convert_layout
// CHECK:       arith.extf
// CHECK-NOT:   ttg.convert_layout
// CHECK:       }) : (tensor<128x16xf32, #[[TILE]]>, tensor<128x16xi32, #[[TILE]]>)
// CHECK-SAME:  -> (tensor<128xf32, #ttg.slice<{dim = 1, parent = #[[TILE]]}>>, tensor<128xi32, #ttg.slice<{dim = 1, parent = #[[TILE]]}>>)
// CHECK:       tt.store %{{.*}} : tensor<128x1x!tt.ptr<i32>, #[[STORE]]>

#tile = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
#column = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#row = #ttg.slice<{dim = 0, parent = #tile}>
#reduced = #ttg.slice<{dim = 1, parent = #tile}>
#index = #ttg.slice<{dim = 1, parent = #column}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @argmax_column(%x: tensor<128x16xf16, #tile>, %dst: !tt.ptr<i32> {tt.divisibility = 16 : i32}) {
    %c = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32, #row>
    %c2 = tt.expand_dims %c {axis = 0 : i32} : tensor<16xi32, #row> -> tensor<1x16xi32, #tile>
    %cs = tt.broadcast %c2 : tensor<1x16xi32, #tile> -> tensor<128x16xi32, #tile>
    %wide = arith.extf %x : tensor<128x16xf16, #tile> to tensor<128x16xf32, #tile>
    %best:2 = "tt.reduce"(%wide, %cs) <{axis = 1 : i32}> ({
    ^bb0(%va: f32, %ia: i32, %vb: f32, %ib: i32):
      %above = arith.cmpf ogt, %va, %vb : f32
      %level = arith.cmpf oeq, %va, %vb : f32
      %first = arith.cmpi slt, %ia, %ib : i32
      %left = arith.select %level, %first, %above : i1
      %v = arith.select %left, %va, %vb : f32
      %i = arith.select %left, %ia, %ib : i32
      tt.reduce.return %v, %i : f32, i32
    }) : (tensor<128x16xf32, #tile>, tensor<128x16xi32, #tile>) -> (tensor<128xf32, #reduced>, tensor<128xi32, #reduced>)
    %where = tt.expand_dims %best#1 {axis = 1 : i32} : tensor<128xi32, #reduced> -> tensor<128x1xi32, #tile>
    %moved = ttg.convert_layout %where : tensor<128x1xi32, #tile> -> tensor<128x1xi32, #column>
    %r = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #index>
    %r2 = tt.expand_dims %r {axis = 1 : i32} : tensor<128xi32, #index> -> tensor<128x1xi32, #column>
    %base = tt.splat %dst : !tt.ptr<i32> -> tensor<128x1x!tt.ptr<i32>, #column>
    %at = tt.addptr %base, %r2 : tensor<128x1x!tt.ptr<i32>, #column>, tensor<128x1xi32, #column>
    tt.store %at, %moved : tensor<128x1x!tt.ptr<i32>, #column>
    tt.return
  }
}

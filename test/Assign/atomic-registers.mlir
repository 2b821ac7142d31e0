// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// In the tile's layout a thread holds its element of the column four times, and
// Triton would add each of them.
// CHECK-DAG: #[[ONCE:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [1, 1]
// CHECK:     tt.atomic_rmw {{.*}} -> tensor<8x1xf32, #[[ONCE]]>
#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#column = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [8, 4], warpsPerCTA = [1, 4], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @column_added_once(%at: tensor<8x1x!tt.ptr<f32>, #tile>, %sums: tensor<8x1xf32, #tile>) {
    %at_moved = ttg.convert_layout %at : tensor<8x1x!tt.ptr<f32>, #tile> -> tensor<8x1x!tt.ptr<f32>, #column>
    %sums_moved = ttg.convert_layout %sums : tensor<8x1xf32, #tile> -> tensor<8x1xf32, #column>
    %old = tt.atomic_rmw fadd, relaxed, gpu, %at_moved, %sums_moved : (tensor<8x1x!tt.ptr<f32>, #column>, tensor<8x1xf32, #column>) -> tensor<8x1xf32, #column>
    tt.return
  }
}

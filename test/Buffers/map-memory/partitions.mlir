// RUN: triton-ext opt %s --passes 'map-memory{sizes=512,512}' --report 2>&1 >/dev/null | filecheck %s

// One is written after the other, but they run side by side.
// CHECK:      "overlaps": [{"at": {{.*}}, "buffers": [0, 1]
// CHECK-SAME: "lower_bound": 1024, "total": 512

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, ttg.shared = 512 : i32} {
  tt.func public @kernel() {
    ttg.warp_specialize()
    default {
      %ours = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
      ttg.warp_yield
    }
    partition0() num_warps(4) {
      %theirs = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
      ttg.warp_return
    } : () -> ()
    tt.return
  }
}

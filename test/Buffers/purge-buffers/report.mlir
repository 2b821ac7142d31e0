// RUN: triton-ext opt %s --passes purge-buffers --report 2>&1 >/dev/null | filecheck %s

// CHECK: "allocations_after": 1, "allocations_before": 3, "bytes_after": 512, "bytes_before": 2048, "share_saved": 0.75

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%x: !values) -> !values {
    %unused = ttg.local_alloc : () -> !ring
    %written = ttg.local_alloc %x : (!values) -> !buffer
    %read = ttg.local_alloc %x : (!values) -> !buffer
    %y = ttg.local_load %read : !buffer -> !values
    tt.return %y : !values
  }
}

// RUN: triton-ext opt %s --passes 'map-memory{sizes=512,512,512}' --report 2>&1 >/dev/null | filecheck %s
// RUN: not triton-ext opt %s --passes map-memory 2>&1 | filecheck %s --check-prefix NO-SIZES

// All three have the same bytes. The first is done with them in time; the copy into the second is not.
// CHECK:      "live": {{\[\[}}1, 2]]
// CHECK-SAME: "live": {{\[\[}}3, 7]]
// CHECK-SAME: "live": {{\[\[}}6, 6]]
// CHECK-SAME: "overlaps": [{"at": {"op": "ttg.local_alloc", "source": "{{[^"]*}}"}, "buffers": [1, 2], "step": 6}]
// CHECK-SAME: "lower_bound": 1024, "total": 512

// NO-SIZES: map-memory needs 3 sizes and 0 rows

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, ttg.shared = 512 : i32} {
  tt.func public @kernel(%x: !values, %at: !pointers) {
    %first = ttg.local_alloc %x {allocation.offset = 0 : i32} : (!values) -> !buffer
    %y = ttg.local_load %first : !buffer -> !values
    %second = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %copy = ttg.async_copy_global_to_local %at, %second : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    %third = ttg.local_alloc %y {allocation.offset = 0 : i32} : (!values) -> !buffer
    %done = ttg.async_wait %group {num = 0 : i32}
    ttg.local_dealloc %first : !buffer
    tt.return
  }
}

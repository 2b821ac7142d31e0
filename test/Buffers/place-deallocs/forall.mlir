// RUN: triton-ext opt %s --passes place-deallocs | filecheck %s

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK:      %[[OUTER:.*]] = ttg.local_alloc
  // CHECK-NEXT: scf.forall
  // CHECK-NEXT:   ttg.local_load %[[OUTER]]
  // CHECK-NEXT:   %[[OWN:.*]] = ttg.local_alloc
  // CHECK-NEXT:   ttg.local_load %[[OWN]]
  // CHECK-NEXT:   ttg.local_dealloc %[[OWN]]
  // CHECK-NEXT: }
  // CHECK-NEXT: ttg.local_dealloc %[[OUTER]]
  tt.func public @kernel(%x: !values) {
    %outer = ttg.local_alloc %x : (!values) -> !buffer
    scf.forall (%i) in (4) {
      %y = ttg.local_load %outer : !buffer -> !values
      %own = ttg.local_alloc %y : (!values) -> !buffer
      %z = ttg.local_load %own : !buffer -> !values
      scf.forall.in_parallel {
      }
    }
    tt.return
  }
}

// RUN: triton-ext opt %s --passes purge-buffers | filecheck %s

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x128xf32, #shared, #ttg.shared_memory, mutable>
!barrier = !ttg.memdesc<1xi64, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @unused_written_or_freed
  // CHECK-NEXT:  tt.return
  tt.func public @unused_written_or_freed(%x: !values) {
    %unused = ttg.local_alloc : () -> !buffer
    %filled = ttg.local_alloc %x : (!values) -> !buffer
    %written = ttg.local_alloc : () -> !buffer
    ttg.local_store %x, %written : !values -> !buffer
    %freed = ttg.local_alloc : () -> !buffer
    ttg.local_dealloc %freed : !buffer
    %never_awaited = ttg.local_alloc : () -> !barrier
    ttng.init_barrier %never_awaited, 1 : !barrier
    ttng.inval_barrier %never_awaited : !barrier
    tt.return
  }

  // Only once the second buffer has gone is the first one unread.
  // CHECK-LABEL: @chain_goes_with_what_fed_it
  // CHECK-NEXT:  tt.return
  tt.func public @chain_goes_with_what_fed_it(%at: !pointers) {
    %x = tt.load %at : !pointers
    %first = ttg.local_alloc %x : (!values) -> !buffer
    %y = ttg.local_load %first : !buffer -> !values
    %z = arith.mulf %y, %y : !values
    %second = ttg.local_alloc %z : (!values) -> !buffer
    tt.return
  }

  // CHECK-LABEL: @views_and_loops_are_followed
  // CHECK-NOT:   memdesc
  // CHECK:       tt.return
  tt.func public @views_and_loops_are_followed(%x: !values, %i: i32, %n: i32) {
    %ring = ttg.local_alloc : () -> !ring
    %slot = ttg.memdesc_index %ring[%i] : !ring -> !buffer
    %last = scf.for %k = %i to %n step %n iter_args(%current = %slot) -> (!buffer) : i32 {
      ttg.local_store %x, %current : !values -> !buffer
      %next = ttg.memdesc_index %ring[%k] : !ring -> !buffer
      scf.yield %next : !buffer
    }
    ttg.local_dealloc %ring : !ring
    tt.return
  }

  // The group stays, because later waits count groups.
  // CHECK-LABEL: @copy_leaves_its_group
  // CHECK-NEXT:  %[[GROUP:.*]] = ttg.async_commit_group
  // CHECK-NEXT:  ttg.async_wait %[[GROUP]]
  // CHECK-NEXT:  tt.return
  tt.func public @copy_leaves_its_group(%at: !pointers) {
    %buffer = ttg.local_alloc : () -> !buffer
    %copy = ttg.async_copy_global_to_local %at, %buffer : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    %done = ttg.async_wait %group {num = 0 : i32}
    tt.return
  }

  // CHECK-LABEL: @capture_becomes_poison
  // CHECK-NEXT:  %[[NOWHERE:.*]] = ub.poison
  // CHECK-NEXT:  ttg.warp_specialize(%[[NOWHERE]])
  // CHECK-NOT:   ttg.local_store
  // CHECK:       tt.return
  tt.func public @capture_becomes_poison() {
    %buffer = ttg.local_alloc : () -> !buffer
    ttg.warp_specialize(%buffer)
    default {
      ttg.warp_yield
    }
    partition0(%own: !buffer) num_warps(4) {
      %zero = arith.constant dense<0.0> : !values
      ttg.local_store %zero, %own : !values -> !buffer
      ttg.warp_return
    } : (!buffer) -> ()
    tt.return
  }

  // The barrier between the two writes was all that kept the load behind the store.
  // CHECK-LABEL: @global_accesses_stay_ordered
  // CHECK:       tt.store
  // CHECK-NEXT:  barrier
  // CHECK-NEXT:  tt.load
  tt.func public @global_accesses_stay_ordered(%base: !tt.ptr<f32>, %x: !values, %out: !pointers) {
    %range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #blocked>
    %bases = tt.splat %base : !tt.ptr<f32> -> !pointers
    %at = tt.addptr %bases, %range : !pointers, tensor<128xi32, #blocked>
    %buffer = ttg.local_alloc %x : (!values) -> !buffer
    tt.store %at, %x : !pointers
    ttg.local_store %x, %buffer : !values -> !buffer
    %first = tt.load %bases : !pointers
    tt.store %out, %first : !pointers
    tt.return
  }
}

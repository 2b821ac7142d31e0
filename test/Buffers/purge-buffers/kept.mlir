// RUN: triton-ext opt %s --passes purge-buffers | filecheck %s

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @read_through_a_view
  // CHECK:       ttg.local_alloc
  // CHECK:       ttg.local_store
  tt.func public @read_through_a_view(%x: !values, %i: i32, %j: i32) -> !values {
    %ring = ttg.local_alloc : () -> !ring
    %in = ttg.memdesc_index %ring[%i] : !ring -> !buffer
    ttg.local_store %x, %in : !values -> !buffer
    %out = ttg.memdesc_index %ring[%j] : !ring -> !buffer
    %y = ttg.local_load %out : !buffer -> !values
    tt.return %y : !values
  }

  // Nothing reads the second buffer, but the store may go to either.
  // CHECK-LABEL:   @name_shared_with_a_read_buffer
  // CHECK-COUNT-2: ttg.local_alloc
  // CHECK:         ttg.local_store
  tt.func public @name_shared_with_a_read_buffer(%x: !values, %which: i1) -> !values {
    %read = ttg.local_alloc : () -> !buffer
    %unread = ttg.local_alloc : () -> !buffer
    %either = scf.if %which -> (!buffer) {
      scf.yield %read : !buffer
    } else {
      scf.yield %unread : !buffer
    }
    ttg.local_store %x, %either : !values -> !buffer
    %y = ttg.local_load %read : !buffer -> !values
    tt.return %y : !values
  }

  // CHECK-LABEL: @unknown_user
  // CHECK-NEXT:  ttg.local_alloc
  tt.func public @unknown_user(%x: !values) {
    %buffer = ttg.local_alloc %x : (!values) -> !buffer
    %address = builtin.unrealized_conversion_cast %buffer : !buffer to i32
    tt.return
  }

  // CHECK-LABEL: @from_outside_or_returned
  // CHECK-NEXT:  ttg.local_store
  // CHECK-NEXT:  ttg.local_alloc
  tt.func public @from_outside_or_returned(%x: !values, %theirs: !buffer) -> !buffer {
    ttg.local_store %x, %theirs : !values -> !buffer
    %ours = ttg.local_alloc %x : (!values) -> !buffer
    tt.return %ours : !buffer
  }

  // CHECK-LABEL: @volatile_load_outlives_its_buffer
  // CHECK-NEXT:  tt.load
  // CHECK-NEXT:  tt.return
  tt.func public @volatile_load_outlives_its_buffer(%at: !pointers) {
    %x = tt.load %at {isVolatile = true} : !pointers
    %buffer = ttg.local_alloc %x : (!values) -> !buffer
    tt.return
  }
}

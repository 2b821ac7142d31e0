// RUN: triton-ext opt %s --passes place-deallocs | filecheck %s
// RUN: triton-ext opt %s --passes place-deallocs,place-deallocs --report 2>&1 >/dev/null | filecheck %s --check-prefix AGAIN

// AGAIN: "added": 0, "moved": 0

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x128xf32, #shared, #ttg.shared_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @late_one_moves_and_missing_one_is_added
  // CHECK-NEXT:  %[[A:.*]] = ttg.local_alloc
  // CHECK-NEXT:  ttg.local_load %[[A]]
  // CHECK-NEXT:  ttg.local_dealloc %[[A]]
  // CHECK-NEXT:  %[[B:.*]] = ttg.local_alloc
  // CHECK-NEXT:  ttg.local_load %[[B]]
  // CHECK-NEXT:  ttg.local_dealloc %[[B]]
  // CHECK-NEXT:  tt.return
  tt.func public @late_one_moves_and_missing_one_is_added(%x: !values) -> !values {
    %a = ttg.local_alloc %x : (!values) -> !buffer
    %y = ttg.local_load %a : !buffer -> !values
    %b = ttg.local_alloc %y : (!values) -> !buffer
    %z = ttg.local_load %b : !buffer -> !values
    ttg.local_dealloc %a : !buffer
    tt.return %z : !values
  }

  // CHECK-LABEL: @use_in_a_loop_keeps_it_live_through_the_loop
  // CHECK:       %[[OUTER:.*]] = ttg.local_alloc
  // CHECK:       scf.for
  // CHECK-NEXT:    ttg.local_load %[[OUTER]]
  // CHECK-NEXT:    %[[INNER:.*]] = ttg.local_alloc
  // CHECK-NEXT:    ttg.local_load %[[INNER]]
  // CHECK-NEXT:    ttg.local_dealloc %[[INNER]]
  // CHECK-NEXT:    tt.store
  // CHECK-NEXT:  }
  // CHECK-NEXT:  ttg.local_dealloc %[[OUTER]]
  tt.func public @use_in_a_loop_keeps_it_live_through_the_loop(%x: !values, %at: !pointers, %n: i32) {
    %outer = ttg.local_alloc %x : (!values) -> !buffer
    scf.for %k = %n to %n step %n : i32 {
      %y = ttg.local_load %outer : !buffer -> !values
      %inner = ttg.local_alloc %y : (!values) -> !buffer
      %z = ttg.local_load %inner : !buffer -> !values
      tt.store %at, %z : !pointers
    }
    tt.return
  }

  // CHECK-LABEL: @carried_view_is_a_use
  // CHECK:       %[[RING:.*]] = ttg.local_alloc
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       ttg.local_load
  // CHECK-NEXT:  ttg.local_dealloc %[[RING]]
  tt.func public @carried_view_is_a_use(%n: i32) -> !values {
    %ring = ttg.local_alloc : () -> !ring
    %slot = ttg.memdesc_index %ring[%n] : !ring -> !buffer
    %last = scf.for %k = %n to %n step %n iter_args(%current = %slot) -> (!buffer) : i32 {
      %next = ttg.memdesc_index %ring[%k] : !ring -> !buffer
      scf.yield %next : !buffer
    }
    %y = ttg.local_load %last : !buffer -> !values
    tt.return %y : !values
  }

  // CHECK-LABEL: @one_in_each_branch_becomes_one
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       scf.yield
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       scf.yield
  // CHECK-NEXT:  }
  // CHECK-NEXT:  ttg.local_dealloc
  // CHECK-NEXT:  tt.return
  tt.func public @one_in_each_branch_becomes_one(%x: !values, %which: i1) -> !values {
    %buffer = ttg.local_alloc %x : (!values) -> !buffer
    %z = scf.if %which -> (!values) {
      %y = ttg.local_load %buffer : !buffer -> !values
      ttg.local_dealloc %buffer : !buffer
      scf.yield %y : !values
    } else {
      ttg.local_dealloc %buffer : !buffer
      scf.yield %x : !values
    }
    tt.return %z : !values
  }

  // CHECK-LABEL: @use_in_a_later_block
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       ttg.local_load
  // CHECK-NEXT:  ttg.local_dealloc
  tt.func public @use_in_a_later_block(%x: !values, %again: i1) -> !values {
    %buffer = ttg.local_alloc : () -> !buffer
    cf.br ^loop
  ^loop:
    ttg.local_store %x, %buffer : !values -> !buffer
    cf.cond_br %again, ^loop, ^exit
  ^exit:
    %y = ttg.local_load %buffer : !buffer -> !values
    tt.return %y : !values
  }

  // CHECK-LABEL: @escaping_foreign_and_unknown_stay
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       tt.return
  tt.func public @escaping_foreign_and_unknown_stay(%x: !values, %theirs: !buffer, %which: i1) -> !values {
    %either = scf.if %which -> (!buffer) {
      %escapes = ttg.local_alloc %x : (!values) -> !buffer
      scf.yield %escapes : !buffer
    } else {
      scf.yield %theirs : !buffer
    }
    %y = ttg.local_load %either : !buffer -> !values
    %exposed = ttg.local_alloc %x : (!values) -> !buffer
    %address = builtin.unrealized_conversion_cast %exposed : !buffer to i32
    tt.return %y : !values
  }
}

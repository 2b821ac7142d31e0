// RUN: triton-ext opt %s --passes drop-barriers | filecheck %s

module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @copies
  tt.func public @copies(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    // The barrier goes to either side of the loop, if the two arrays are apart.
    // CHECK:       %[[APART:.*]] = scf.if
    // CHECK:       scf.if %[[APART]] {
    // CHECK-NEXT:    {{ttg|gpu}}.barrier
    // CHECK-NEXT:    scf.for
    // CHECK-NOT:       barrier
    // CHECK:           tt.store
    // CHECK-NEXT:    }
    // CHECK-NEXT:    {{ttg|gpu}}.barrier
    // CHECK-NEXT:  } else {
    // CHECK:           gpu.barrier
    // CHECK:       } {triton_ext.versions}
    scf.for %i = %c0 to %n step %c1 : i32 {
      %from = tt.addptr %x, %i : !tt.ptr<f32>, i32
      %to = tt.addptr %y, %i : !tt.ptr<f32>, i32
      %value = tt.load %from : !tt.ptr<f32>
      gpu.barrier
      tt.store %to, %value : !tt.ptr<f32>
    }
    // An update in place needs its barrier whatever the arguments.
    // CHECK-NOT:   scf.if
    // CHECK:       gpu.barrier
    scf.for %i = %c0 to %n step %c1 : i32 {
      %at = tt.addptr %x, %i : !tt.ptr<f32>, i32
      %value = tt.load %at : !tt.ptr<f32>
      gpu.barrier
      tt.store %at, %value : !tt.ptr<f32>
    }
    tt.return
  }
}

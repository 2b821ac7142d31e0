// RUN: triton-ext opt %s --passes 'fetch-ahead{shared-bytes=8192 programs=132}' | filecheck %s
// RUN: triton-ext opt %s --passes fetch-ahead | filecheck %s --check-prefix REGISTERS

#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // The grid and the length are tested first, and then the bounds and the addresses.
  // CHECK-LABEL: @running_sums
  // CHECK-COUNT-3: tt.get_num_programs
  // CHECK:       arith.constant 132
  // CHECK:       %[[SAFE:.*]] = scf.if
  // CHECK-COUNT-2: tt.ptr_to_int
  // CHECK:       scf.if %[[SAFE]]
  // CHECK:         %[[RING:.*]] = ttg.local_alloc : () -> !ttg.memdesc<4x512xf32
  // CHECK:         scf.for
  // CHECK:           ttg.async_copy_global_to_local {{.*}}triton_ext.prologue
  // CHECK:         scf.for
  // CHECK:           ttg.async_wait {num = 3 : i32}
  // CHECK-NEXT:      {{ttg|gpu}}.barrier
  // CHECK:           ttg.local_load
  // CHECK:           tt.store
  // CHECK-NEXT:      {{ttg|gpu}}.barrier
  // CHECK:           ttg.async_copy_global_to_local {{.*}} mask {{.*}}triton_ext.fetch
  // CHECK:         ttg.async_wait {num = 0 : i32}
  // CHECK:         ttg.local_dealloc %[[RING]]
  // CHECK:       } else {
  // CHECK-NEXT:    scf.for
  // CHECK:           tt.load
  // CHECK:       } {triton_ext.versions}

  // Without shared memory, the loop carries the next row.
  // REGISTERS-NOT: arith.constant 132
  // REGISTERS:     %[[FIRST:.*]] = tt.load {{.*}}triton_ext.prologue
  // REGISTERS:     scf.for {{.*}}, %[[ROW:.*]] = %[[FIRST]])
  // REGISTERS:       %[[NEXT:.*]] = tt.load %{{.*}}, %{{.*}}triton_ext.fetch
  // REGISTERS:       %[[SUM:.*]] = arith.addf %{{.*}}, %[[ROW]]
  // REGISTERS:       scf.yield %[[SUM]], %[[NEXT]]
  tt.func public @running_sums(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %rows: i32, %stride: i32 {tt.divisibility = 16 : i32}) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zeros = arith.constant dense<0.0> : tensor<512xf32, #row>
    %columns = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %last = scf.for %i = %c0 to %rows step %c1 iter_args(%total = %zeros) -> (tensor<512xf32, #row>) : i32 {
      %start = arith.muli %i, %stride : i32
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %columns : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %value = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %sum = arith.addf %total, %value : tensor<512xf32, #row>
      tt.store %to, %sum : tensor<512x!tt.ptr<f32>, #row>
      scf.yield %sum : tensor<512xf32, #row>
    }
    tt.return
  }
}

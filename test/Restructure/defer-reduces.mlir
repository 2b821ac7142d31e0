// RUN: triton-ext opt %s --passes defer-reduces | filecheck %s

#tile = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [1, 0]}>
#rows = #ttg.slice<{dim = 1, parent = #tile}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // The loop carries one partial for each thread and row, and the initial value joins them after it.
  // CHECK-LABEL: @sums
  // CHECK:       %[[IDENTITY:.*]] = arith.constant dense<-0.000000e+00> : tensor<4x128xf32
  // CHECK:       %[[PARTIALS:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %[[IDENTITY]]) -> (tensor<4x128xf32
  // CHECK:       scf.yield
  // CHECK:       %[[SUM:.*]] = "tt.reduce"(%[[PARTIALS]]) <{axis = 1 : i32}>
  // CHECK:       arith.addf %arg1, %{{.*}} : tensor<4xf32
  tt.func public @sums(%x: tensor<4x1024xf32, #tile>, %initial: tensor<4xf32, #rows>, %n: i32) -> tensor<4xf32, #rows> {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %result = scf.for %iteration = %c0 to %n step %c1 iter_args(%total = %initial) -> (tensor<4xf32, #rows>) : i32 {
      %sum = "tt.reduce"(%x) <{axis = 1 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<4x1024xf32, #tile>) -> tensor<4xf32, #rows>
      %next = arith.addf %total, %sum : tensor<4xf32, #rows>
      scf.yield %next : tensor<4xf32, #rows>
    }
    tt.return %result : tensor<4xf32, #rows>
  }

  // 32 partials beside 32 initial values would take too many registers.
  // CHECK-LABEL: @many_rows
  // CHECK:       scf.for {{.*}} -> (tensor<32xf32
  tt.func public @many_rows(%x: tensor<32x512xf32, #tile>, %initial: tensor<32xf32, #rows>, %n: i32) -> tensor<32xf32, #rows> {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %result = scf.for %iteration = %c0 to %n step %c1 iter_args(%total = %initial) -> (tensor<32xf32, #rows>) : i32 {
      %sum = "tt.reduce"(%x) <{axis = 1 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<32x512xf32, #tile>) -> tensor<32xf32, #rows>
      %next = arith.addf %total, %sum : tensor<32xf32, #rows>
      scf.yield %next : tensor<32xf32, #rows>
    }
    tt.return %result : tensor<32xf32, #rows>
  }
}

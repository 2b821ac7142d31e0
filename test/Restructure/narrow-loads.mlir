// RUN: triton-ext opt %s --passes narrow-loads | filecheck %s

#tile = #ttg.blocked<{sizePerThread = [8], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // The load and the exponential are done once for each run of 64.
  // CHECK-LABEL: @runs
  // CHECK:       tt.load {{.*}} : tensor<16x!tt.ptr<f32>
  // CHECK:       math.exp2 {{.*}} : tensor<16xf32
  // CHECK:       tt.broadcast {{.*}} -> tensor<16x64xf32
  // CHECK:       tt.reshape {{.*}} -> tensor<1024xf32
  tt.func public @runs(%scales: !tt.ptr<f32>) -> tensor<1024xf32, #tile> {
    %group = arith.constant dense<64> : tensor<1024xi32, #tile>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #tile>
    %g = arith.divsi %i, %group : tensor<1024xi32, #tile>
    %base = tt.splat %scales : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #tile>
    %at = tt.addptr %base, %g : tensor<1024x!tt.ptr<f32>, #tile>, tensor<1024xi32, #tile>
    %s = tt.load %at : tensor<1024x!tt.ptr<f32>, #tile>
    %e = math.exp2 %s : tensor<1024xf32, #tile>
    tt.return %e : tensor<1024xf32, #tile>
  }

  // -64 / 64 is -1, but -63 / 64 is 0.
  // CHECK-LABEL: @unknown_sign
  // CHECK:       tt.load {{.*}} : tensor<1024x!tt.ptr<f32>
  tt.func public @unknown_sign(%scales: !tt.ptr<f32>, %start: i32 {tt.divisibility = 64 : i32}) -> tensor<1024xf32, #tile> {
    %group = arith.constant dense<64> : tensor<1024xi32, #tile>
    %range = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #tile>
    %first = tt.splat %start : i32 -> tensor<1024xi32, #tile>
    %i = arith.addi %first, %range : tensor<1024xi32, #tile>
    %g = arith.divsi %i, %group : tensor<1024xi32, #tile>
    %base = tt.splat %scales : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #tile>
    %at = tt.addptr %base, %g : tensor<1024x!tt.ptr<f32>, #tile>, tensor<1024xi32, #tile>
    %s = tt.load %at : tensor<1024x!tt.ptr<f32>, #tile>
    tt.return %s : tensor<1024xf32, #tile>
  }

  // A hint is no proof.
  // CHECK-LABEL: @hinted
  // CHECK:       tt.load {{.*}} : tensor<1024x!tt.ptr<f32>
  tt.func public @hinted(%scales: !tt.ptr<f32>) -> tensor<1024xf32, #tile> {
    %group = arith.constant dense<3> : tensor<1024xi32, #tile>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #tile>
    %g = arith.divsi %i, %group {tt.constancy = dense<64> : tensor<1xi32>} : tensor<1024xi32, #tile>
    %base = tt.splat %scales : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #tile>
    %at = tt.addptr %base, %g : tensor<1024x!tt.ptr<f32>, #tile>, tensor<1024xi32, #tile>
    %s = tt.load %at : tensor<1024x!tt.ptr<f32>, #tile>
    tt.return %s : tensor<1024xf32, #tile>
  }

  // The index starts in runs, but each iteration moves it by one.
  // CHECK-LABEL: @drifting
  // CHECK:       tt.load {{.*}} : tensor<1024x!tt.ptr<f32>
  tt.func public @drifting(%scales: !tt.ptr<f32>, %n: i32) -> tensor<1024xf32, #tile> {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant dense<1> : tensor<1024xi32, #tile>
    %zero = arith.constant dense<0.0> : tensor<1024xf32, #tile>
    %group = arith.constant dense<64> : tensor<1024xi32, #tile>
    %range = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #tile>
    %base = tt.splat %scales : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #tile>
    %r:2 = scf.for %iteration = %c0 to %n step %c1 iter_args(%i = %range, %sum = %zero) -> (tensor<1024xi32, #tile>, tensor<1024xf32, #tile>) : i32 {
      %g = arith.divsi %i, %group : tensor<1024xi32, #tile>
      %at = tt.addptr %base, %g : tensor<1024x!tt.ptr<f32>, #tile>, tensor<1024xi32, #tile>
      %s = tt.load %at : tensor<1024x!tt.ptr<f32>, #tile>
      %more = arith.addf %sum, %s : tensor<1024xf32, #tile>
      %next = arith.addi %i, %one : tensor<1024xi32, #tile>
      scf.yield %next, %more : tensor<1024xi32, #tile>, tensor<1024xf32, #tile>
    }
    tt.return %r#1 : tensor<1024xf32, #tile>
  }
}

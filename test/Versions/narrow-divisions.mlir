// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},narrow-divisions' | filecheck %s

// One comparison shows that the dividend fits 31 bits and that the divisor is positive. A dividend that subtracts
// has no bound, and keeps its sign.
// CHECK-LABEL: @channels
// CHECK:       arith.subi %arg2, %c1
// CHECK:       arith.shrui %{{.*}}, %c31
// CHECK:       llvm.intr.assume
// CHECK-NOT:   llvm.intr.assume
// CHECK:       %[[NARROW:.*]] = arith.divui {{.*}} : tensor<512xi32>
// CHECK:       arith.extui %[[NARROW]]
// CHECK:       arith.remsi {{.*}} : tensor<512xi64>
module {
  tt.func public @channels(%x: !tt.ptr<f32>, %out: !tt.ptr<i64>, %plane: i64) {
    %c512 = arith.constant 512 : i32
    %block = tt.get_program_id x : i32
    %start = arith.muli %block, %c512 : i32
    %starts = tt.splat %start : i32 -> tensor<512xi32>
    %lane = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
    %at = arith.addi %starts, %lane : tensor<512xi32>
    %wide = arith.extsi %at : tensor<512xi32> to tensor<512xi64>
    %planes = tt.splat %plane : i64 -> tensor<512xi64>
    %channel = arith.divsi %wide, %planes : tensor<512xi64>
    %before = arith.subi %channel, %wide : tensor<512xi64>
    %rest = arith.remsi %before, %planes : tensor<512xi64>
    %outs = tt.splat %out : !tt.ptr<i64> -> tensor<512x!tt.ptr<i64>>
    %to = tt.addptr %outs, %at : tensor<512x!tt.ptr<i64>>, tensor<512xi32>
    tt.store %to, %rest : tensor<512x!tt.ptr<i64>>
    tt.return
  }
}

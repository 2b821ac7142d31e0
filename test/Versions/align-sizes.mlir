// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},align-sizes{threads=128}' | filecheck %s
// RUN: triton-ext opt %s --passes 'mark-ops{threads=512},align-sizes{threads=512}' | filecheck %s --check-prefix=ONE

// The plane and the length are tested. The side need not be a multiple, and the number of planes bounds no vector.
// CHECK-LABEL: @planes
// CHECK:       %[[PLANE:.*]] = arith.muli %arg1, %arg1
// CHECK:       %[[BOTH:.*]] = arith.ori %[[PLANE]], %arg2
// CHECK:       arith.andi %[[BOTH]], %c3
// CHECK:       llvm.intr.assume
// CHECK-NOT:   arith.shrsi %arg{{1|3}}
// CHECK:       %[[OWN:.*]] = arith.muli %arg1, %arg1
// CHECK:       arith.shrsi %[[OWN]]

// With one element for each thread, there is nothing to widen.
// ONE-NOT:     llvm.intr.assume
module {
  tt.func public @planes(%out: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %side: i32, %length: i32, %count: i32) {
    %block = tt.get_program_id x : i32
    %rows = arith.muli %block, %side : i32
    %start = arith.muli %rows, %side : i32
    %plane = tt.addptr %out, %start : !tt.ptr<i32>, i32
    %lane = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
    %lengths = tt.splat %length : i32 -> tensor<512xi32>
    %inside = arith.cmpi slt, %lane, %lengths : tensor<512xi32>
    %live = arith.cmpi slt, %block, %count : i32
    %lives = tt.splat %live : i1 -> tensor<512xi1>
    %mask = arith.andi %inside, %lives : tensor<512xi1>
    %planes = tt.splat %plane : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
    %to = tt.addptr %planes, %lane : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
    tt.store %to, %lane, %mask : tensor<512x!tt.ptr<i32>>
    tt.return
  }
}

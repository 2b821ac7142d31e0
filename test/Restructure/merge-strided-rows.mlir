// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},merge-strided-rows' | filecheck %s
// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},merge-strided' | filecheck %s --check-prefix UNTESTED

// The stores become one if the stride is at least a row of 64 pairs.
// CHECK:          %[[STRIDE:.*]] = arith.extsi %arg1
// CHECK-NEXT:     %[[ROW:.*]] = arith.constant 128 : i64
// CHECK-NEXT:     %[[HOLDS:.*]] = arith.cmpi sge, %[[STRIDE]], %[[ROW]]
// CHECK:          llvm.intr.assume %[[HOLDS]]
// CHECK:          tt.store {{.*}} : tensor<8x32x4x!tt.ptr<f32>>
// CHECK-NEXT:     tt.return
// UNTESTED-COUNT-2: tt.store {{.*}} : tensor<8x64x!tt.ptr<f32>>
module {
  tt.func public @rows(%out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %stride: i32 {tt.divisibility = 16 : i32}) {
    %real = arith.constant dense<1.0> : tensor<8x64xf32>
    %imaginary = arith.constant dense<2.0> : tensor<8x64xf32>
    %one = arith.constant dense<1> : tensor<8x64xi32>
    %rows = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
    %strides = tt.splat %stride : i32 -> tensor<8xi32>
    %starts = arith.muli %rows, %strides : tensor<8xi32>
    %column = tt.expand_dims %starts {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
    %down = tt.broadcast %column : tensor<8x1xi32> -> tensor<8x64xi32>
    %pairs = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %row = tt.expand_dims %pairs {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %along = tt.broadcast %row : tensor<1x64xi32> -> tensor<8x64xi32>
    %twice = arith.shli %along, %one : tensor<8x64xi32>
    %at = arith.addi %down, %twice : tensor<8x64xi32>
    %base = tt.splat %out : !tt.ptr<f32> -> tensor<8x64x!tt.ptr<f32>>
    %even = tt.addptr %base, %at : tensor<8x64x!tt.ptr<f32>>, tensor<8x64xi32>
    %odd = tt.addptr %even, %one : tensor<8x64x!tt.ptr<f32>>, tensor<8x64xi32>
    tt.store %even, %real : tensor<8x64x!tt.ptr<f32>>
    tt.store %odd, %imaginary : tensor<8x64x!tt.ptr<f32>>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},merge-strided' | filecheck %s

// Four pairs make a vector of 16 bytes. The odd load comes first, and the store has no neighbour.
// CHECK-LABEL: @pairs
// CHECK:       tt.make_range {end = 256 : i32
// CHECK:       tt.load {{.*}} : tensor<256x8x!tt.ptr<f16>>
// CHECK-NEXT:  tt.reshape {{.*}} -> tensor<1024x2xf16>
// CHECK-NEXT:  %[[EVEN:.*]], %[[ODD:.*]] = tt.split
// CHECK-NOT:   tt.load
// CHECK:       arith.subf %[[EVEN]], %[[ODD]]
// CHECK:       tt.store {{.*}} : tensor<1024x!tt.ptr<f16>>
module {
  tt.func public @pairs(%x: !tt.ptr<f16> {tt.divisibility = 16 : i32}) {
    %one = arith.constant dense<1> : tensor<1024xi32>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %base = tt.splat %x : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
    %twice = arith.shli %i, %one : tensor<1024xi32>
    %next = arith.ori %twice, %one : tensor<1024xi32>
    %odd = tt.addptr %base, %next : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
    %b = tt.load %odd : tensor<1024x!tt.ptr<f16>>
    %even = tt.addptr %base, %twice : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
    %a = tt.load %even : tensor<1024x!tt.ptr<f16>>
    %gap = arith.subf %a, %b : tensor<1024xf16>
    tt.store %even, %gap : tensor<1024x!tt.ptr<f16>>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes 'mark-ops{threads=128},sort-permuted' | filecheck %s

// The two digits of the index change places in the data, and no longer in the address.
// CHECK-LABEL: @transposing
// CHECK:       %[[DENSE:.*]] = tt.addptr {{.*}} {tt.divisibility = dense<16> : tensor<1xi32>}
// CHECK-NEXT:  tt.reshape {{.*}} -> tensor<16x64xi8>
// CHECK-NEXT:  tt.trans {{.*}} -> tensor<64x16xi8>
// CHECK-NEXT:  %[[SORTED:.*]] = tt.reshape {{.*}} -> tensor<1024xi8>
// CHECK-NEXT:  tt.store %[[DENSE]], %[[SORTED]]
module {
  tt.func public @transposing(%out: !tt.ptr<i8> {tt.divisibility = 16 : i32}) {
    %four = arith.constant dense<4> : tensor<1024xi32>
    %six = arith.constant dense<6> : tensor<1024xi32>
    %last = arith.constant dense<63> : tensor<1024xi32>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %low = arith.andi %i, %last : tensor<1024xi32>
    %high = arith.shrsi %i, %six : tensor<1024xi32>
    %raised = arith.shli %low, %four : tensor<1024xi32>
    %at = arith.ori %raised, %high : tensor<1024xi32>
    %base = tt.splat %out : !tt.ptr<i8> -> tensor<1024x!tt.ptr<i8>>
    %to = tt.addptr %base, %at : tensor<1024x!tt.ptr<i8>>, tensor<1024xi32>
    %bytes = arith.trunci %i : tensor<1024xi32> to tensor<1024xi8>
    tt.store %to, %bytes : tensor<1024x!tt.ptr<i8>>
    tt.return
  }
}

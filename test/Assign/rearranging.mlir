// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// A layout passes through each op that rearranges, so the converts around it go.

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [8, 4], warpsPerCTA = [1, 4], order = [0, 1]}>
#flat = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#flat_t = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>
#pair = #ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @trans
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @trans(%x: tensor<32x32xf32, #rows>) {
    %y = ttg.convert_layout %x : tensor<32x32xf32, #rows> -> tensor<32x32xf32, #flat>
    %t = tt.trans %y {order = array<i32: 1, 0>} : tensor<32x32xf32, #flat> -> tensor<32x32xf32, #flat_t>
    %back = ttg.convert_layout %t : tensor<32x32xf32, #flat_t> -> tensor<32x32xf32, #columns>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<32x32xf32, #columns>
    tt.return
  }

  // CHECK-LABEL: @reshape
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @reshape(%x: tensor<32x32xf32, #rows>) {
    %y = ttg.convert_layout %x : tensor<32x32xf32, #rows> -> tensor<32x32xf32, #flat>
    %line = tt.reshape %y : tensor<32x32xf32, #flat> -> tensor<1024xf32, #one>
    %back = ttg.convert_layout %line : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @join_and_split
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @join_and_split(%a: tensor<1024xf32, #four>, %b: tensor<1024xf32, #four>) {
    %x = ttg.convert_layout %a : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %y = ttg.convert_layout %b : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %both = tt.join %x, %y : tensor<1024xf32, #one> -> tensor<1024x2xf32, #pair>
    %negated = arith.negf %both : tensor<1024x2xf32, #pair>
    %even, %odd = tt.split %negated : tensor<1024x2xf32, #pair> -> tensor<1024xf32, #one>
    %sum = arith.addf %even, %odd : tensor<1024xf32, #one>
    %back = ttg.convert_layout %sum : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @cat
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @cat(%a: tensor<512xf32, #four>, %b: tensor<512xf32, #four>) {
    %x = ttg.convert_layout %a : tensor<512xf32, #four> -> tensor<512xf32, #one>
    %y = ttg.convert_layout %b : tensor<512xf32, #four> -> tensor<512xf32, #one>
    %both = tt.cat %x, %y : tensor<512xf32, #one> -> tensor<1024xf32, #one>
    %back = ttg.convert_layout %both : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @gather
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @gather(%table: tensor<1024xf32, #four>, %picks: tensor<1024xi32, #four>) {
    %x = ttg.convert_layout %table : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %i = ttg.convert_layout %picks : tensor<1024xi32, #four> -> tensor<1024xi32, #one>
    %got = tt.gather %x[%i] {axis = 0 : i32} : (tensor<1024xf32, #one>, tensor<1024xi32, #one>) -> tensor<1024xf32, #one>
    %back = ttg.convert_layout %got : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @histogram
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @histogram(%values: tensor<1024xi32, #four>) {
    %x = ttg.convert_layout %values : tensor<1024xi32, #four> -> tensor<1024xi32, #one>
    %bins = tt.histogram %x : tensor<1024xi32, #one> -> tensor<512xi32, #one>
    %back = ttg.convert_layout %bins : tensor<512xi32, #one> -> tensor<512xi32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<512xi32, #four>
    tt.return
  }

  // CHECK-LABEL: @scan_with_two_results
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @scan_with_two_results(%a: tensor<1024xf32, #four>, %b: tensor<1024xf32, #four>) {
    %x = ttg.convert_layout %a : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %y = ttg.convert_layout %b : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %run:2 = "tt.scan"(%x, %y) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%a0: f32, %a1: f32, %b0: f32, %b1: f32):
      %r0 = arith.maxnumf %a0, %b0 : f32
      %r1 = arith.addf %a1, %b1 : f32
      tt.scan.return %r0, %r1 : f32, f32
    }) : (tensor<1024xf32, #one>, tensor<1024xf32, #one>) -> (tensor<1024xf32, #one>, tensor<1024xf32, #one>)
    %back = ttg.convert_layout %run#1 : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // Rows and columns lie differently in the threads, so the reshapes pair them up only if neither reorders.
  // CHECK-LABEL: @siblings_keep_their_order
  // CHECK-NOT:   allow_reorder
  // CHECK:       tt.return
  tt.func public @siblings_keep_their_order(%keys: tensor<32x32xf32, #rows>, %payloads: tensor<32x32xf32, #columns>, %out: !tt.ptr<f32>) {
    %k = ttg.convert_layout %keys : tensor<32x32xf32, #rows> -> tensor<32x32xf32, #flat>
    %p = ttg.convert_layout %payloads : tensor<32x32xf32, #columns> -> tensor<32x32xf32, #flat>
    %ks = tt.reshape %k allow_reorder : tensor<32x32xf32, #flat> -> tensor<1024xf32, #one>
    %ps = tt.reshape %p allow_reorder : tensor<32x32xf32, #flat> -> tensor<1024xf32, #one>
    %best:2 = "tt.reduce"(%ks, %ps) <{axis = 0 : i32}> ({
    ^bb0(%a0: f32, %a1: f32, %b0: f32, %b1: f32):
      %r0 = arith.maxnumf %a0, %b0 : f32
      %r1 = arith.addf %a1, %b1 : f32
      tt.reduce.return %r0, %r1 : f32, f32
    }) : (tensor<1024xf32, #one>, tensor<1024xf32, #one>) -> (f32, f32)
    tt.store %out, %best#1 : !tt.ptr<f32>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

// Arguments and prints keep their layouts; everything between them is free.

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @for_carries_the_outer_layout
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @for_carries_the_outer_layout(%x: tensor<1024xf32, #four>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<1024xf32, #one>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<1024xf32, #one>) : i32 {
      %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
      %next = arith.addf %acc, %y : tensor<1024xf32, #one>
      scf.yield %next : tensor<1024xf32, #one>
    }
    %back = ttg.convert_layout %sum : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @needed_convert_leaves_the_loop
  // CHECK:       ttg.convert_layout
  // CHECK-NEXT:  scf.for
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @needed_convert_leaves_the_loop(%x: tensor<1024xf32, #four>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
      tt.print "" {hex = false, isSigned = array<i32: 0>} : %y : tensor<1024xf32, #one>
    }
    tt.return
  }

  // CHECK-LABEL: @needed_convert_enters_the_branch
  // CHECK:       scf.if
  // CHECK-NEXT:  ttg.convert_layout
  tt.func public @needed_convert_enters_the_branch(%x: tensor<1024xf32, #four>, %rare: i1) {
    %next = arith.negf %x : tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %next : tensor<1024xf32, #four>
    scf.if %rare {
      %y = ttg.convert_layout %next : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
      tt.print "" {hex = false, isSigned = array<i32: 0>} : %y : tensor<1024xf32, #one>
    }
    tt.return
  }

  // CHECK-LABEL: @dead_loop_argument_goes
  // CHECK-NOT:   iter_args
  // CHECK:       tt.return
  tt.func public @dead_loop_argument_goes(%x: tensor<1024xf32, #four>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %unused = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %x) -> (tensor<1024xf32, #four>) : i32 {
      %next = arith.addf %acc, %x : tensor<1024xf32, #four>
      tt.print "" {hex = false, isSigned = array<i32: 0>} : %x : tensor<1024xf32, #four>
      scf.yield %next : tensor<1024xf32, #four>
    }
    tt.return
  }

  // The flag is carried but is no result, so arguments and results do not line up.
  // CHECK-LABEL: @while_with_fewer_results
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @while_with_fewer_results(%x: tensor<1024xf32, #four>, %first: i1, %later: i1) {
    %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %sum = scf.while (%again = %first, %acc = %y) : (i1, tensor<1024xf32, #one>) -> tensor<1024xf32, #one> {
      scf.condition(%again) %acc : tensor<1024xf32, #one>
    } do {
    ^bb0(%kept: tensor<1024xf32, #one>):
      %next = arith.addf %kept, %y : tensor<1024xf32, #one>
      scf.yield %later, %next : i1, tensor<1024xf32, #one>
    }
    %back = ttg.convert_layout %sum : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @if_results
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @if_results(%x: tensor<1024xf32, #four>, %which: i1) {
    %picked = scf.if %which -> tensor<1024xf32, #one> {
      %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
      scf.yield %y : tensor<1024xf32, #one>
    } else {
      %ones = arith.constant dense<1.0> : tensor<1024xf32, #one>
      scf.yield %ones : tensor<1024xf32, #one>
    }
    %back = ttg.convert_layout %picked : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @unstructured_loop
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @unstructured_loop(%x: tensor<1024xf32, #four>, %again: i1) {
    %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    cf.br ^body(%y : tensor<1024xf32, #one>)
  ^body(%acc: tensor<1024xf32, #one>):
    %next = arith.addf %acc, %y : tensor<1024xf32, #one>
    cf.cond_br %again, ^body(%next : tensor<1024xf32, #one>), ^exit(%acc : tensor<1024xf32, #one>)
  ^exit(%last: tensor<1024xf32, #one>):
    %back = ttg.convert_layout %last : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }

  // CHECK-LABEL: @square
  // CHECK-SAME:  tensor<1024xf32, #[[FOUR:[a-z0-9]+]]>) -> tensor<1024xf32, #[[FOUR]]>
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       @call_retypes_its_callee(%{{.*}}: tensor<1024xf32, #[[FOUR]]>)
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func private @square(%v: tensor<1024xf32, #one>) -> tensor<1024xf32, #one> attributes {noinline = true} {
    %squared = arith.mulf %v, %v : tensor<1024xf32, #one>
    tt.return %squared : tensor<1024xf32, #one>
  }
  tt.func public @call_retypes_its_callee(%x: tensor<1024xf32, #four>) {
    %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    %z = tt.call @square(%y) : (tensor<1024xf32, #one>) -> tensor<1024xf32, #one>
    %back = ttg.convert_layout %z : tensor<1024xf32, #one> -> tensor<1024xf32, #four>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf32, #four>
    tt.return
  }
}

// RUN: triton-ext opt %s --passes assign-layouts | filecheck %s

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#along = #ttg.slice<{dim = 0, parent = #rows}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @load_takes_its_users_layout
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @load_takes_its_users_layout(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %at_range = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #one>
    %at_base = tt.splat %src : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #one>
    %at = tt.addptr %at_base, %at_range : tensor<64x!tt.ptr<f32>, #one>, tensor<64xi32, #one>
    %x = tt.load %at : tensor<64x!tt.ptr<f32>, #one>
    %x_moved = ttg.convert_layout %x : tensor<64xf32, #one> -> tensor<64xf32, #along>
    %x_row = tt.expand_dims %x_moved {axis = 0 : i32} : tensor<64xf32, #along> -> tensor<1x64xf32, #rows>
    %x_tile = tt.broadcast %x_row : tensor<1x64xf32, #rows> -> tensor<32x64xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x_tile : tensor<32x64xf32, #rows>
    tt.return
  }

  // In the tile's layout every warp would read what only one of them overwrites.
  // CHECK-LABEL: @update_in_place_keeps_its_threads
  // CHECK:       tt.load %{{.*}} : tensor<128x!tt.ptr<f32>, #[[OWNER:[a-z0-9]+]]>
  // CHECK:       tt.store %{{.*}} : tensor<128x!tt.ptr<f32>, #[[OWNER]]>
  // CHECK:       ttg.convert_layout
  tt.func public @update_in_place_keeps_its_threads(%state: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %at_range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #one>
    %at_base = tt.splat %state : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #one>
    %at = tt.addptr %at_base, %at_range : tensor<128x!tt.ptr<f32>, #one>, tensor<128xi32, #one>
    %x = tt.load %at : tensor<128x!tt.ptr<f32>, #one>
    %next = arith.negf %x : tensor<128xf32, #one>
    tt.store %at, %next : tensor<128x!tt.ptr<f32>, #one>
    %x_moved = ttg.convert_layout %x : tensor<128xf32, #one> -> tensor<128xf32, #along>
    %x_row = tt.expand_dims %x_moved {axis = 0 : i32} : tensor<128xf32, #along> -> tensor<1x128xf32, #rows>
    %x_tile = tt.broadcast %x_row : tensor<1x128xf32, #rows> -> tensor<32x128xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x_tile : tensor<32x128xf32, #rows>
    tt.return
  }

  // The caller may pass one tensor for both.
  // CHECK-LABEL: @two_arguments_at_the_same_offsets
  // CHECK:       tt.load %{{.*}} : tensor<128x!tt.ptr<f32>, #[[SAME:[a-z0-9]+]]>
  // CHECK:       tt.store %{{.*}} : tensor<128x!tt.ptr<f32>, #[[SAME]]>
  // CHECK:       ttg.convert_layout
  tt.func public @two_arguments_at_the_same_offsets(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %dst: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %from_range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #one>
    %from_base = tt.splat %src : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #one>
    %from = tt.addptr %from_base, %from_range : tensor<128x!tt.ptr<f32>, #one>, tensor<128xi32, #one>
    %to_range = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #one>
    %to_base = tt.splat %dst : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #one>
    %to = tt.addptr %to_base, %to_range : tensor<128x!tt.ptr<f32>, #one>, tensor<128xi32, #one>
    %x = tt.load %from : tensor<128x!tt.ptr<f32>, #one>
    tt.store %to, %x : tensor<128x!tt.ptr<f32>, #one>
    %x_moved = ttg.convert_layout %x : tensor<128xf32, #one> -> tensor<128xf32, #along>
    %x_row = tt.expand_dims %x_moved {axis = 0 : i32} : tensor<128xf32, #along> -> tensor<1x128xf32, #rows>
    %x_tile = tt.broadcast %x_row : tensor<1x128xf32, #rows> -> tensor<32x128xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x_tile : tensor<32x128xf32, #rows>
    tt.return
  }

  // Only the convert's barrier kept the reversed writes behind the reads.
  // CHECK-LABEL: @reversal_in_place_keeps_a_barrier
  // CHECK:       tt.load
  // CHECK:       {{barrier|ttg.convert_layout}}
  // CHECK:       tt.store
  tt.func public @reversal_in_place_keeps_a_barrier(%data: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %from_range = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #four>
    %from_base = tt.splat %data : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #four>
    %from = tt.addptr %from_base, %from_range : tensor<1024x!tt.ptr<f32>, #four>, tensor<1024xi32, #four>
    %x = tt.load %from : tensor<1024x!tt.ptr<f32>, #four>
    %last = arith.constant dense<1023> : tensor<1024xi32, #one>
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #one>
    %mirror = arith.subi %last, %i : tensor<1024xi32, #one>
    %base = tt.splat %data : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #one>
    %to = tt.addptr %base, %mirror : tensor<1024x!tt.ptr<f32>, #one>, tensor<1024xi32, #one>
    %y = ttg.convert_layout %x : tensor<1024xf32, #four> -> tensor<1024xf32, #one>
    tt.store %to, %y : tensor<1024x!tt.ptr<f32>, #one>
    tt.return
  }

  // CHECK-LABEL: @small_load_is_copied
  // CHECK:       tt.load
  // CHECK-NEXT:  tt.load
  // CHECK-NOT:   ttg.convert_layout
  // CHECK:       tt.return
  tt.func public @small_load_is_copied(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %at_range = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32, #one>
    %at_base = tt.splat %src : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>, #one>
    %at = tt.addptr %at_base, %at_range : tensor<32x!tt.ptr<f32>, #one>, tensor<32xi32, #one>
    %x = tt.load %at : tensor<32x!tt.ptr<f32>, #one>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x : tensor<32xf32, #one>
    %x_moved = ttg.convert_layout %x : tensor<32xf32, #one> -> tensor<32xf32, #along>
    %x_row = tt.expand_dims %x_moved {axis = 0 : i32} : tensor<32xf32, #along> -> tensor<1x32xf32, #rows>
    %x_tile = tt.broadcast %x_row : tensor<1x32xf32, #rows> -> tensor<32x32xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x_tile : tensor<32x32xf32, #rows>
    tt.return
  }

  // CHECK-LABEL: @volatile_load_is_not
  // CHECK:       tt.load
  // CHECK-NOT:   tt.load
  // CHECK:       tt.return
  tt.func public @volatile_load_is_not(%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
    %at_range = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32, #one>
    %at_base = tt.splat %src : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>, #one>
    %at = tt.addptr %at_base, %at_range : tensor<32x!tt.ptr<f32>, #one>, tensor<32xi32, #one>
    %x = tt.load %at {isVolatile = true} : tensor<32x!tt.ptr<f32>, #one>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x : tensor<32xf32, #one>
    %x_moved = ttg.convert_layout %x : tensor<32xf32, #one> -> tensor<32xf32, #along>
    %x_row = tt.expand_dims %x_moved {axis = 0 : i32} : tensor<32xf32, #along> -> tensor<1x32xf32, #rows>
    %x_tile = tt.broadcast %x_row : tensor<1x32xf32, #rows> -> tensor<32x32xf32, #rows>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %x_tile : tensor<32x32xf32, #rows>
    tt.return
  }

  // Which elements are packed together depends on the layout.
  // CHECK-LABEL: @packed_assembly_keeps_its_layout
  // CHECK:       ttg.convert_layout
  // CHECK-NEXT:  tt.elementwise_inline_asm
  // CHECK-NEXT:  ttg.convert_layout
  tt.func public @packed_assembly_keeps_its_layout(%x: tensor<1024xf16, #one>) {
    %y = ttg.convert_layout %x : tensor<1024xf16, #one> -> tensor<1024xf16, #four>
    %z = tt.elementwise_inline_asm "neg.f16x2 $0, $1;" {constraints = "=r,r", packed_element = 2 : i32, pure = true}
      %y : tensor<1024xf16, #four> -> tensor<1024xf16, #four>
    %back = ttg.convert_layout %z : tensor<1024xf16, #four> -> tensor<1024xf16, #one>
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : tensor<1024xf16, #one>
    tt.return
  }
}

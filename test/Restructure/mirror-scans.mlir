// RUN: triton-ext opt %s --passes mirror-scans | filecheck %s

#row = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // Five shuffles scan the lanes' totals, and a sixth brings each lane its start. The forward scan stays.
  // CHECK-LABEL:   @suffixes
  // CHECK-NOT:     tt.scan
  // CHECK-COUNT-6: tt.gather
  // CHECK-NOT:     tt.gather
  // CHECK:         "tt.scan"{{.*}}reverse = false
  tt.func public @suffixes(%x: !tt.ptr<i32>) {
    %i = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #row>
    %base = tt.splat %x : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>, #row>
    %at = tt.addptr %base, %i : tensor<64x!tt.ptr<i32>, #row>, tensor<64xi32, #row>
    %terms = tt.load %at : tensor<64x!tt.ptr<i32>, #row>
    %once = "tt.scan"(%terms) <{axis = 0 : i32, reverse = true}> ({
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      tt.scan.return %sum : i32
    }) : (tensor<64xi32, #row>) -> tensor<64xi32, #row>
    %twice = "tt.scan"(%once) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      tt.scan.return %sum : i32
    }) : (tensor<64xi32, #row>) -> tensor<64xi32, #row>
    tt.store %at, %twice : tensor<64x!tt.ptr<i32>, #row>
    tt.return
  }
}

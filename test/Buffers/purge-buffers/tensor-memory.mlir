// RUN: triton-ext opt %s --passes purge-buffers | filecheck %s

#blocked = #ttg.blocked<{sizePerThread = [1, 64], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 1>
!tile = tensor<128x64xf32, #blocked>
!buffer = !ttg.memdesc<128x64xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @kernel
  // CHECK-NEXT:  %[[READ:.*]] = ttng.tmem_alloc %arg0
  // CHECK-NEXT:  ttng.tmem_load %[[READ]]
  tt.func public @kernel(%x: !tile, %when: i1) -> !tile {
    %written = ttng.tmem_alloc : () -> !buffer
    ttng.tmem_store %x, %written, %when : !tile -> !buffer
    %read = ttng.tmem_alloc %x : (!tile) -> !buffer
    %y = ttng.tmem_load %read : !buffer -> !tile
    tt.return %y : !tile
  }
}

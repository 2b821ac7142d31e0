// RUN: triton-ext opt %s --passes 'map-memory{sizes=8,16384,16384,128,512 rows=128}' --report 2>&1 >/dev/null | filecheck %s

// No one waits for either product, and the last buffer takes bytes of both operands. The first product has a
// predicate, like those that the pipeliner switches off at a loop's end; the second certainly runs.
// CHECK: "overlaps": [{"at": {{[^[]*}}[2, 4], "step": {{[0-9]+}}}]

#flat = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#operand = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 8}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
!barrier = !ttg.memdesc<1xi64, #flat, #ttg.shared_memory, mutable>
!matrix = !ttg.memdesc<128x128xf8E5M2, #operand, #ttg.shared_memory, mutable>
!product = !ttg.memdesc<128x128xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.shared = 32776 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @kernel(%maybe: i1) {
    %true = arith.constant true
    %done = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !barrier
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !matrix
    %b = ttg.local_alloc {allocation.offset = 16384 : i32} : () -> !matrix
    %d = ttng.tmem_alloc {tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32} : () -> !product
    ttng.tc_gen5_mma %a, %a, %d, %true, %maybe, %done[%true] {is_async} : !matrix, !matrix, !product, !barrier
    ttng.tc_gen5_mma %b, %b, %d, %maybe, %true, %done[%true] {is_async} : !matrix, !matrix, !product, !barrier
    %next = ttg.local_alloc {allocation.offset = 16128 : i32} : () -> !ttg.memdesc<128xf32, #flat, #ttg.shared_memory, mutable>
    tt.return
  }
}

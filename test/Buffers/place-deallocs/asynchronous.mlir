// RUN: triton-ext opt %s --passes place-deallocs | filecheck %s

#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!values = tensor<128xf32, #blocked>
!pointers = tensor<128x!tt.ptr<f32>, #blocked>
!buffer = !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
!barrier = !ttg.memdesc<1xi64, #shared, #ttg.shared_memory, mutable>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
#operand = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!matrix = !ttg.memdesc<64x64xf16, #operand, #ttg.shared_memory, mutable>
!product = tensor<64x64xf32, #mma>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  // The first wait leaves the latest group running.
  // CHECK-LABEL: @copy_keeps_it_live_until_its_own_wait
  // CHECK:       %[[A:.*]] = ttg.local_alloc
  // CHECK-NEXT:  %[[B:.*]] = ttg.local_alloc
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       ttg.async_wait {num = 1
  // CHECK-NEXT:  ttg.local_dealloc %[[A]]
  // CHECK-NEXT:  ttg.async_wait {num = 0
  // CHECK-NEXT:  ttg.local_dealloc %[[B]]
  tt.func public @copy_keeps_it_live_until_its_own_wait(%at: !pointers) {
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    %copy_a = ttg.async_copy_global_to_local %at, %a : !pointers -> !buffer
    %group_a = ttg.async_commit_group tokens %copy_a
    %copy_b = ttg.async_copy_global_to_local %at, %b : !pointers -> !buffer
    %group_b = ttg.async_commit_group tokens %copy_b
    %first = ttg.async_wait {num = 1 : i32}
    %second = ttg.async_wait {num = 0 : i32}
    tt.return
  }

  // CHECK-LABEL: @wait_on_one_path_is_not_enough
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       tt.return
  tt.func public @wait_on_one_path_is_not_enough(%at: !pointers, %sometimes: i1) {
    %buffer = ttg.local_alloc : () -> !buffer
    %copy = ttg.async_copy_global_to_local %at, %buffer : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    scf.if %sometimes {
      %done = ttg.async_wait {num = 0 : i32}
    }
    tt.return
  }

  // CHECK-LABEL: @dot_keeps_it_live_until_its_wait
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       pendings = 0
  // CHECK-NEXT:  ttg.local_dealloc
  tt.func public @dot_keeps_it_live_until_its_wait(%c: !product) -> !product {
    %a = ttg.local_alloc : () -> !matrix
    %d = ttng.warp_group_dot %a, %a, %c {inputPrecision = 0 : i32, isAsync = true} : !matrix * !matrix -> !product
    %running = ttng.warp_group_dot_wait %d {pendings = 1 : i32} : !product
    %done = ttng.warp_group_dot_wait %running {pendings = 0 : i32} : !product
    tt.return %done : !product
  }

  // CHECK-LABEL: @mbarrier_lives_until_invalidated
  // CHECK:       %[[DATA:.*]] = ttg.local_alloc
  // CHECK-NEXT:  %[[BARRIER:.*]] = ttg.local_alloc
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       ttng.wait_barrier
  // CHECK-NEXT:  ttg.local_dealloc %[[DATA]]
  // CHECK-NEXT:  ttng.inval_barrier
  // CHECK-NEXT:  ttg.local_dealloc %[[BARRIER]]
  tt.func public @mbarrier_lives_until_invalidated(%at: !pointers, %phase: i32) {
    %data = ttg.local_alloc : () -> !buffer
    %barrier = ttg.local_alloc : () -> !barrier
    ttng.init_barrier %barrier, 1 : !barrier
    %copy = ttg.async_copy_global_to_local %at, %data : !pointers -> !buffer
    ttng.async_copy_mbarrier_arrive %barrier : !barrier
    ttng.wait_barrier %barrier, %phase : !barrier
    ttng.inval_barrier %barrier : !barrier
    tt.return
  }

  // CHECK-LABEL: @mbarrier_that_stays_valid_is_not_freed
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       tt.return
  tt.func public @mbarrier_that_stays_valid_is_not_freed(%phase: i32) {
    %barrier = ttg.local_alloc : () -> !barrier
    ttng.init_barrier %barrier, 1 : !barrier
    ttng.wait_barrier %barrier, %phase : !barrier
    tt.return
  }

  // CHECK-LABEL: @capture_lives_until_the_join
  // CHECK:       %[[BUFFER:.*]] = ttg.local_alloc
  // CHECK-NOT:   ttg.local_dealloc
  // CHECK:       ttg.warp_return
  // CHECK-NEXT:  }
  // CHECK-NEXT:  ttg.local_dealloc %[[BUFFER]]
  tt.func public @capture_lives_until_the_join(%x: !values) {
    %buffer = ttg.local_alloc %x : (!values) -> !buffer
    ttg.warp_specialize(%buffer)
    default {
      ttg.warp_yield
    }
    partition0(%own: !buffer) num_warps(4) {
      %y = ttg.local_load %own : !buffer -> !values
      ttg.warp_return
    } : (!buffer) -> ()
    tt.return
  }
}

// RUN: triton-ext opt %s --passes write-probes --report 2>&1 >/dev/null | filecheck %s --check-prefix WRITE
// RUN: triton-ext opt %s --passes read-probes --report 2>&1 >/dev/null | filecheck %s --check-prefix READ

// This is a probe, as Triton would allocate it. Each of its two buffers gets a probe in turn.
// WRITE:     probe0{{.*}}probe1
// WRITE-NOT: probe2
// READ:      "rows": [], "sizes": [512]

#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32, ttg.shared = 513 : i32} {
  tt.func public @kernel() {
    %marker = ttg.local_alloc {allocation.offset = 512 : i32} : () -> !ttg.memdesc<1xi8, #shared, #ttg.shared_memory, mutable>
    %subject = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !ttg.memdesc<128xf32, #shared, #ttg.shared_memory, mutable>
    tt.return
  }
}

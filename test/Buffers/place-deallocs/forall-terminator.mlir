// RUN: not triton-ext opt %s --passes place-deallocs 2>&1 | filecheck %s

// CHECK: 'scf.forall.in_parallel' holds ops of its own, so no dealloc can go before it

// In generic form, because Triton does not load the dialect of any op that may stand in the terminator.
"builtin.module"() ({
  "tt.func"() <{function_type = () -> (), sym_name = "kernel"}> ({
    "scf.forall"() ({
    ^body(%i: index):
      %own = "ttg.local_alloc"() : () -> !ttg.memdesc<128xf32, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable>
      "scf.forall.in_parallel"() ({
        "tensor.parallel_insert_slice"() : () -> ()
      }) : () -> ()
    }) : () -> ()
    "tt.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

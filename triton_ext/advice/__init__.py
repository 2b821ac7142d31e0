"""What a kernel's author can change to make it faster, or to make it launch (docs/advice.md).

    builds     compiles the kernel or a variant of it, and predicts the gain of one over another
    accesses   narrow and uncoalesced accesses, and the facts that they lack
    causes     those facts in words, with what to write
    resources  kernels that cannot launch, spills and occupancy
    combiners  reduces and scans that keep stock's tree

Each remedy is tried by compiling the kernel again. This file imports no Triton, but the others do.
"""

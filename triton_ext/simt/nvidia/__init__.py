"""NVIDIA's instructions: `intrinsics` has those of LLVM, and `ptx` those of inline assembly."""

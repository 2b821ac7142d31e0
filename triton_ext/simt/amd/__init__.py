"""AMD's instructions: `intrinsics` gathers those of LLVM, and `assembly` has those of inline assembly."""

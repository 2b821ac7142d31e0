"""AMD's instructions: `intrinsics` has those of LLVM, and `assembly` those of inline assembly."""

// Recognises the inline PTX and AMDGCN that works in any layout.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace triton_ext {

/// Whether `text` is plain arithmetic on a thread's own operands, so that any
/// thread computes the same result. False for anything that is not recognised.
bool isLaneLocal(llvm::StringRef text);

/// Whether `symbol` is in one of the vendors' math libraries.
bool isMathRoutine(llvm::StringRef symbol);

} // namespace triton_ext

// Reads as much of inline PTX and AMDGCN as a choice of layouts depends on.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace triton_ext {

/// Whether `text` is plain arithmetic on a thread's own operands, so that it
/// gives the same in any thread. False for anything that is not recognised.
bool isLaneLocal(llvm::StringRef text);

/// The same for a function: whether it is of the vendors' math libraries.
bool isMathRoutine(llvm::StringRef symbol);

} // namespace triton_ext

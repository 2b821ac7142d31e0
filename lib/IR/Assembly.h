// Reads as much of inline PTX and AMDGCN as a choice of layouts depends on.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace triton_ext {

/// Whether `text` is plain arithmetic on a thread's own operands, so that it
/// gives the same in any thread. False for anything that is not recognised.
bool staysInItsLane(llvm::StringRef text);

} // namespace triton_ext

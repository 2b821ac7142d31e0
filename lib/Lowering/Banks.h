// Bank conflicts of a warp that reads or writes a buffer in shared memory.
#pragma once

#include "Layout/BufferLayout.h"
#include "Layout/LinearLayout.h"
#include "Target/Target.h"

namespace triton_ext {

/// How many times slower an access is than one without bank conflicts. Each
/// lane takes its first `vector` registers at a time.
unsigned bankConflicts(const LinearLayout &layout, unsigned elementBytes,
                       unsigned vector, BufferLayout buffer,
                       SharedMemory shared);

} // namespace triton_ext

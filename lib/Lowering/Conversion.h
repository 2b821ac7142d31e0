// How Triton lowers a change of layout.
#pragma once

#include "Layout/LinearLayout.h"
#include "Target/Target.h"

namespace triton_ext {

struct Conversion {
  enum Kind {
    /// Each thread already holds its elements.
    Registers,
    Shuffles,
    /// Through shared memory, with only the warp waiting.
    WarpShared,
    /// Through shared memory, with the whole block waiting at barriers.
    BlockShared,
    /// Through other blocks' shared memory.
    ClusterShared
  };
  Kind kind = Registers;
  /// Lane bits that become register bits.
  unsigned exchangedBits = 0;
  /// Elements that one shuffle or shared-memory instruction moves.
  unsigned vector = 1;
  /// How many times the scratch buffer is filled and emptied.
  unsigned rounds = 1;
  uint64_t scratchBytes = 0;
};

Conversion classifyConversion(const LinearLayout &from, const LinearLayout &to,
                              unsigned elementBytes, SharedMemory shared = {});

} // namespace triton_ext

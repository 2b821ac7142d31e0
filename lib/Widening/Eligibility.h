// Which accesses of marked TTIR may become part of a wider one, and what they
// may pass on the way.
#pragma once

#include "Observable/Exposure.h"
#include "Order/Marks.h"

namespace triton_ext {

/// Whether `op` is a plain load or store of a tile, whose layout the kernel
/// cannot observe, unless by colliding elements.
bool mayWiden(Operation *op);

/// Which accesses may change places.
class Aliases {
public:
  /// `disjoint` says that two arguments overlap only at the same offsets.
  Aliases(ModuleOp module, bool disjoint);

  /// Whether `access` may run on the other side of `root`, with all inside it.
  bool commute(Operation *access, Operation *root) const;
  /// The pipeliner takes a wide load where it leaves narrow ones, and starts it
  /// ahead of the last iteration's stores. Whether that could matter here.
  bool mayPassStores(Operation *access) const;

private:
  bool areApart(Operation *a, Operation *b) const;

  bool disjoint;
  std::map<uint64_t, uint64_t> basesByOffsets;
};

} // namespace triton_ext

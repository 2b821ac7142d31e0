// Finds the loads, and the stores, whose elements are neighbours in memory:
// `p`, `p + 1` and so on up to a power of two, under one mask.
#pragma once

#include "Analysis/AffineForms.h"

namespace triton_ext {

struct StridedGroup {
  /// By address. They are in one block, and nothing between them can tell if
  /// the loads run with the first or the stores with the last.
  SmallVector<AccessOp, 4> members;
  /// Along `dim`, this many elements of each member cover a dense range
  /// together, which is aligned as one vector and has one mask.
  int64_t run = 1;
  unsigned dim = 0;
  /// Whether they are stores that may write one address twice.
  bool mayCollide = false;
};

/// Takes marked TTIR. `disjoint` says that two arguments overlap only at the
/// same offsets.
std::vector<StridedGroup> findStridedGroups(ModuleOp module, AffineForms &forms,
                                            bool disjoint);

/// A quick test that needs no analysis. If it fails, there is no group.
bool mayHaveStridedGroups(ModuleOp module);

} // namespace triton_ext

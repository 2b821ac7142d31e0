// The ops and merges that get no variable, since their layouts must not change.
#pragma once

#include "Graph/Kernel.h"

namespace triton_ext {

/// Whether `op` must keep the layouts that it came with.
bool isPinned(Kernel &kernel, Operation *op);

/// Whether `value` is the result of a cat, converts aside.
bool comesFromCat(Value value);

/// The merges that must keep their layout.
DenseSet<const Merge *> pinnedMerges(Kernel &kernel);

} // namespace triton_ext

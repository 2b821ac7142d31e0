// How Triton lowers a gather: by shuffles, or with its source in shared memory.
#pragma once

#include "Layout/LinearLayout.h"

namespace triton_ext {

/// It shuffles if each column of both tensors is in the same lanes of one warp.
bool gathersByShuffles(const LinearLayout &source, const LinearLayout &indices,
                       unsigned axis);

/// How many shuffles a thread makes in the layouts that OptimizeThreadLocality
/// would give a gather. It tries each register of a column for each index.
double shufflesOnceTiled(const LinearLayout &source,
                         const LinearLayout &indices, unsigned axis);

} // namespace triton_ext

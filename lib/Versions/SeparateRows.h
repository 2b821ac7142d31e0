// Shows by a run-time test that the rows of a store do not overlap.
#pragma once

#include "Versions/RunTimeTest.h"

namespace triton_ext {

/// Frees the stores that are pinned because their rows might overlap, where a
/// test that a stride equals the length of a row shows that they do not.
void separateRows(ModuleOp module, RunTimeTest &test);

} // namespace triton_ext

// Brings the other ways of writing a tiled loop into the form of TiledLoop.h.
// Each keeps the iterations and their values.
//
//   for i in range(cdiv(n, B)): ... i * B    ->   for start in range(0, n, B)
//   pointers += B * stride                   ->   pointers + start * stride
#pragma once

#include "IR/Views.h"

namespace triton_ext {

/// Whether some loop is tiled, or may be once it is normalized.
bool mayHaveTiledLoop(ModuleOp module);
bool mayBeTiled(ForOp loop);

void normalizeLoops(ModuleOp module);

} // namespace triton_ext

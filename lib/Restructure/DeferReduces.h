// Finishes a loop's reduce after the loop.
//
//   for ...:                       for ...:
//     total += reduce(x)      ->     partials += reduce in each thread(x)
//                                  total += reduce(partials)
//
// This preserves the program, up to a reduce's rounding. The update and the
// combiner are one associative and commutative op, nothing else reads the
// running total, and the partials start at that op's exact identity. So the
// same terms are combined, and a loop with no iterations gives its initial
// value. A float sum is deferred only if it is its accumulator's only term, and
// if all equivalent reduces can be deferred too (Observable/Rounding.h).
//
// An online softmax first scales its total by a factor of at most one. That
// distributes over the partials, and cannot take one of them to infinity.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Whether some loop does nothing with a reduce but accumulate it. Takes TTIR.
bool accumulatesReduces(ModuleOp module);

/// Returns how many reduces no longer cross threads in their loops.
llvm::json::Value deferReduces(ModuleOp module);

} // namespace triton_ext

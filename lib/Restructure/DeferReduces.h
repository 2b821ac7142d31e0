// Finishes a loop's reduce after the loop.
//
//   for ...:                       for ...:
//     total += reduce(x)      ->     partials += reduce in each thread(x)
//                                  total += reduce(partials)
//
// Why that is the same program, up to a reduce's rounding: the update and the
// combiner are one associative and commutative op, the loop shows the running
// total to nothing else, and the partials start at that op's exact identity. So
// the same terms are combined, and a loop without a trip gives its initial
// value. A float sum is taken only if it is its accumulator's one term, and if
// its twins are taken too (Observable/Rounding.h).
//
// An online softmax first scales its total by a factor of at most one. That
// distributes over the partials, and cannot take one of them to infinity.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// Whether some loop does nothing with a reduce but accumulate it. Takes TTIR.
bool accumulatesReduces(ModuleOp module);

/// Returns how many reduces no longer cross threads in their loops.
unsigned deferReduces(ModuleOp module);

} // namespace triton_ext

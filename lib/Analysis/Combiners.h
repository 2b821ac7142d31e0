// Whether the result of a reduce or scan can depend on its combining tree,
// beyond rounding. That is decided by running the combiner, so it does not
// matter how that is written.
//
// The members of its tuple are split into groups that do not read each other. A
// group is safe in any tree in two cases:
//  - It compares only inputs and constants, so a few values of each compared
//    member cover every order that three of them can be in, with infinities and
//    NaN. In each of those cases it computes a polynomial of the other members
//    and of exponentials, which random points identify. It must be associative
//    in all of them, and for a reduce commutative. That covers sums, extremes,
//    arg-extremes with a total order, online softmax and linear recurrences.
//  - It gives Welford's merge, and a finite state for two empty ones.
//
// A combiner that never tests for NaN need not obey the laws for NaN keys:
// `tl.argmax` of those has no defined answer. The two zeros count as equal.
#pragma once

#include "IR/Session.h"

namespace triton_ext {

struct Combiner {
  /// Why the result may depend on the tree. Empty if any tree will do.
  std::string whyUnknown;
  /// Whether the threads that end up with a result all have the same one,
  /// though each has combined in an order of its own.
  bool copiesAgree = true;
  /// Whether it does arithmetic on floats.
  bool rounds = false;
};

Combiner classifyCombiner(Operation *reduceOrScan);

} // namespace triton_ext

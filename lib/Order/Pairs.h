// Decides whether two accesses with no barrier between them need one.
//
// Any two pointers may alias, at any offsets. So if one of two accesses writes,
// a barrier that stock has between them must stay. If stock has none, two
// elements that it gives to one thread, or to one warp, must stay together. The
// exceptions:
//  - Accesses through one pointer need only be made by the same threads, if
//    each element is proved to have an address of its own
//    (Analysis/Distinctness.h).
//  - Accesses at the same offsets of one argument are always ordered, whatever
//    stock does.
//  - A relaxed atomic whose result is not used needs no order with itself. It
//    is one reduction, whose terms may come in any order.
//  - A kernel may declare that its arguments do not partially alias.
#pragma once

#include "Order/Trace.h"

namespace triton_ext {

/// How the addresses of an access relate to those of a later one.
struct Overlap {
  bool sameOffsets = false, sameForm = false;
  /// Whether a loop has advanced the earlier one's addresses in between.
  bool moved = false;
};

/// `barrierRequired` says that stock has a barrier between them.
bool needsBarrier(const Step &first, const Step &second, Overlap overlap,
                  bool barrierRequired, bool disjoint);

/// Whether two of stock's accesses are ordered by thread alone, and so would
/// need a barrier if either went to other threads.
bool reliesOnThreads(const Step &first, const Step &second, Overlap overlap);

} // namespace triton_ext

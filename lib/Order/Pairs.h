// Which two accesses need a barrier between them, where we have none.
//
// Any two pointers may alias, at any offsets. So where one of two accesses
// writes, a barrier that stock has between them must stay. Where stock has
// none, the elements that it gives to one thread, or to one warp, must still be
// there together. The departures:
//  - Accesses through one pointer need only be made by the same threads, if
//    each element is proved to meet itself alone (Analysis/Distinctness.h).
//  - Accesses at the same offsets of one argument get an order, whatever stock
//    does.
//  - A relaxed atomic whose result is not used needs none against itself: it is
//    one reduction, whose terms may come in any order.
//  - A kernel may vouch that two arguments overlap only at the same offsets.
#pragma once

#include "Order/Trace.h"

namespace triton_ext {

/// How the addresses of an access relate to those of a later one.
struct Overlap {
  bool sameOffsets = false, sameForm = false;
  /// Whether a loop has moved the earlier one's addresses on since.
  bool moved = false;
};

/// `barrierRequired` says that stock has a barrier between them.
bool needsBarrier(const Step &first, const Step &second, Overlap overlap,
                  bool barrierRequired, bool disjoint);

/// Whether these two of stock's, with no barrier between them, would need one
/// if either went to other threads.
bool reliesOnThreads(const Step &first, const Step &second, Overlap overlap);

} // namespace triton_ext

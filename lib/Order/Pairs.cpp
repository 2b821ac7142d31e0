#include "Order/Pairs.h"

namespace triton_ext {

static bool isKnown(const Step &step, const Layout *layout) {
  return step.scalar || (layout && layout->known);
}

/// For each bit of a thread id, its basis in each of two layouts. A zero basis
/// replicates: every copy loads, and only the first one writes.
using ThreadBases = SmallVector<std::pair<Basis, Basis>, 12>;

static ThreadBases threadBasesOf(const Layout *a, const Layout *b,
                                 bool withLanes) {
  ThreadBases found;
  for (auto level :
       {&LinearLayout::block, &LinearLayout::warp, &LinearLayout::lane}) {
    if (level == &LinearLayout::lane && !withLanes)
      break;
    ArrayRef<Basis> first = a ? ArrayRef(a->linear.*level) : ArrayRef<Basis>();
    ArrayRef<Basis> second = b ? ArrayRef(b->linear.*level) : ArrayRef<Basis>();
    for (auto [x, y] : llvm::zip_longest(first, second))
      found.emplace_back(x.value_or(0), y.value_or(0));
  }
  return found;
}

/// Whether several lanes load what one of them writes, so that stock orders the
/// two by warp and not by thread.
static bool spreadsOverLanes(const Step &a, const Step &b) {
  ThreadBases all = threadBasesOf(a.stockLayout, b.stockLayout, true);
  size_t outer = threadBasesOf(a.stockLayout, b.stockLayout, false).size();
  return llvm::any_of(llvm::drop_begin(all, outer), [&](auto bits) {
    return (!a.writes && !bits.first && bits.second) ||
           (!b.writes && !bits.second && bits.first);
  });
}

/// Whether any two elements that stock has in one warp, or in one thread, are
/// still together.
static bool keepsElementsTogether(const Step &a, const Step &b) {
  if (!a.matched || !b.matched)
    return false;
  if (sameThreads(a.layout, a.stockLayout) &&
      sameThreads(b.layout, b.stockLayout))
    return true;
  if (!isKnown(a, a.layout) || !isKnown(a, a.stockLayout) ||
      !isKnown(b, b.layout) || !isKnown(b, b.stockLayout))
    return false;
  for (bool withLanes : {false, true}) {
    ThreadBases stock = threadBasesOf(a.stockLayout, b.stockLayout, withLanes);
    if (withLanes && spreadsOverLanes(a, b))
      return true;
    if (a.writes && b.writes)
      stock.emplace_back(0, 0);
    for (auto bits : threadBasesOf(a.layout, b.layout, withLanes))
      if (!llvm::is_contained(stock, bits))
        return false;
  }
  return true;
}

/// How many warps load each element. A scalar is loaded by all of them.
static unsigned readingWarps(const Step &step, const Layout *layout) {
  if (step.writes)
    return 1;
  return layout && layout->known ? layout->linear.warpCopies() : ~0u;
}

static bool shareWarps(const Layout *a, const Layout *b) {
  return a && b && a->known && b->known && a->linear.sameWarps(b->linear);
}

static bool conflict(const Step &a, const Step &b) {
  return (a.writes || b.writes) &&
         (!a.mark.accumulates || a.mark.id != b.mark.id);
}

/// Whether each element of one can alias only the same element of the other.
static bool isAligned(const Step &a, const Step &b, Overlap overlap,
                      bool disjoint) {
  if (disjoint)
    return overlap.sameOffsets;
  auto distinct = overlap.moved ? &Mark::distinctInLoops : &Mark::distinct;
  return overlap.sameForm && a.mark.*distinct &&
         a.mark.*distinct == b.mark.*distinct && a.mark.bases == b.mark.bases &&
         llvm::has_single_bit(a.mark.bases);
}

bool needsBarrier(const Step &a, const Step &b, Overlap overlap,
                  bool barrierRequired, bool disjoint) {
  bool oneBase = a.mark.bases & b.mark.bases;
  // The declaration says nothing of two accesses through one argument.
  disjoint &= !oneBase;
  if (!conflict(a, b) || (disjoint && !overlap.sameOffsets))
    return false;

  const Step &reader = a.writes ? b : a;
  unsigned warps = readingWarps(reader, reader.layout);
  bool together = (a.layout || a.scalar) && (b.layout || b.scalar) &&
                  sameThreads(a.layout, b.layout);
  // These certainly alias, so they are ordered even if stock leaves a race.
  if (oneBase && overlap.sameOffsets && !overlap.moved && a.layout &&
      b.layout &&
      (b.writes
           ? overlap.sameForm && !together && !shareWarps(a.layout, b.layout)
           : !together || b.feedsAllWarps))
    return true;
  // A prefetch for a later iteration does not alias this iteration's store to
  // another argument.
  if (disjoint && b.prefetches && !barrierRequired)
    return false;

  bool known = a.matched && b.matched;
  bool wereTogether = known && sameThreads(a.stockLayout, b.stockLayout);
  bool noWider = known && warps <= readingWarps(reader, reader.stockLayout);
  bool aligned = isAligned(a, b, overlap, disjoint);
  if (aligned && warps == 1 &&
      (together || (known && !wereTogether && shareWarps(a.layout, b.layout))))
    return false;
  if (barrierRequired)
    return true;
  if ((together && noWider && aligned) || keepsElementsTogether(a, b))
    return false;
  return !disjoint || !known || wereTogether ||
         shareWarps(a.stockLayout, b.stockLayout);
}

bool reliesOnThreads(const Step &a, const Step &b, Overlap overlap) {
  if (!conflict(a, b))
    return false;
  return !isAligned(a, b, overlap, /*disjoint=*/false) ||
         !sameThreads(a.layout, b.layout);
}

} // namespace triton_ext

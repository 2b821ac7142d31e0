#include "Analysis/Timeline.h"

#include "IR/ControlFlow.h"

namespace triton_ext {

static Block *firstBlock(Operation *op) {
  for (Region &region : op->getRegions())
    if (!region.empty())
      return &region.front();
  return nullptr;
}

Timeline::Timeline(Operation *function,
                   function_ref<bool(Operation *)> isBarrier) {
  LoopBarriers loops;
  markForward(function, 0, loops, isBarrier);
  marks[function] = {};
  markBackward(function, kNever);
}

unsigned Timeline::markForward(Operation *parent, unsigned sure,
                               LoopBarriers &loops,
                               function_ref<bool(Operation *)> isBarrier) {
  unsigned start = clock, sureHere = sure;
  for (Region &region : parent->getRegions()) {
    // The entry block runs before every other block of its region.
    unsigned afterEntry = sure;
    for (Block &block : region) {
      LoopBarriers::ScopeTy scope(loops);
      sureHere = afterEntry;
      for (Operation &op : block) {
        bool barrier = isBarrier(&op);
        marks[&op] = {++clock, sureHere, kNever, barrier};
        if (barrier)
          sureHere = clock;
        if (auto loop = dyn_cast<ForOp>(&op)) {
          // A second loop over the same range runs only if the first one did.
          std::pair bounds(loop.getLowerBound(), loop.getUpperBound());
          unsigned inside = std::max(sureHere, loops.lookup(bounds));
          loops.insert(bounds, markForward(&op, inside, loops, isBarrier));
        } else {
          markForward(&op, sureHere, loops, isBarrier);
        }
      }
      if (block.isEntryBlock())
        afterEntry = sureHere;
    }
  }
  if (Block *first = firstBlock(parent))
    extents[first] = {start, clock};
  return sureHere;
}

void Timeline::markBackward(Operation *parent, unsigned sure) {
  for (Region &region : llvm::reverse(parent->getRegions()))
    for (Block &block : llvm::reverse(region)) {
      unsigned sureHere = sure;
      for (Operation &op : llvm::reverse(block)) {
        markBackward(&op, sureHere);
        Mark &mark = marks[&op];
        mark.sureAfter = sureHere;
        if (mark.barrier)
          sureHere = mark.position;
      }
    }
}

bool Timeline::isSeparated(const Span &span) const {
  const Mark &from = marks.at(span.from), &to = marks.at(span.to);
  unsigned start = from.position, stop = to.position;
  if (span.loop) {
    start = extents.at(span.loop).first;
    stop = extents.at(span.loop).second + 1;
  }
  return from.sureAfter < stop || to.sureBefore > start;
}

SmallVector<Timeline::Span, 3> Timeline::spans(Operation *first,
                                               Operation *second) {
  SmallVector<Span, 3> found;
  Region *common = first->getParentRegion();
  while (!common->getParentOp()->isProperAncestor(second))
    common = common->getParentRegion();
  // Of one op's regions, only a while loop's run one after the other.
  if (common->isAncestor(second->getParentRegion()) ||
      kindOf(common->getParentOp()) == OpKind::While)
    found.push_back({first, second});
  for (; common->getParentOp()->getParentOp();
       common = common->getParentRegion())
    if (repeats(*common)) {
      Block *loop = firstBlock(common->getParentOp());
      found.push_back({second, first, loop});
      if (found.size() == 1)
        found.push_back({first, second, loop});
      break;
    }
  return found;
}

} // namespace triton_ext

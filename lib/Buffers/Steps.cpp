#include "Buffers/Steps.h"

#include "IR/Memory.h"
#include "IR/Ops.h"

namespace triton_ext {

Steps::Steps(Operation *function) { number(function); }

void Steps::number(Operation *op) {
  unsigned start = size();
  ops.push_back(op);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner);
  if (op->getNumRegions())
    ops.push_back(op);
  bounds[op] = {start, size() - 1};
  if (runsConcurrently(op))
    concurrent.push_back(op);
}

SmallVector<unsigned, 2> Steps::successors(unsigned step) const {
  Operation *op = ops[step];
  SmallVector<unsigned, 2> next;
  auto enter = [&](Region &region) {
    bool isEmpty = region.empty() || region.front().empty();
    next.push_back(isEmpty ? last(region.getParentOp())
                           : first(&region.front().front()));
  };
  // An op that we do not know may run its regions in any order, or none.
  auto runsEachOnce = [](Operation *owner) {
    return kindOf(owner) == OpKind::If || kindOf(owner) == OpKind::Func ||
           runsConcurrently(owner);
  };

  if (step != last(op)) {
    if (kindOf(op) == OpKind::While)
      return {step + 1};
    llvm::for_each(op->getRegions(), enter);
    if (!runsEachOnce(op))
      next.push_back(last(op));
  } else if (step + 1 == size()) {
    return {};
  } else if (op->getNextNode()) {
    return {step + 1};
  } else if (op->getNumSuccessors()) {
    for (Block *block : op->getSuccessors())
      next.push_back(first(&block->front()));
  } else if (Operation *owner = op->getParentOp();
             kindOf(owner) == OpKind::While) {
    bool mayLeave = kindOf(op) == OpKind::Condition;
    enter(owner->getRegion(mayLeave));
    if (mayLeave)
      next.push_back(last(owner));
  } else {
    if (!runsEachOnce(owner))
      llvm::for_each(owner->getRegions(), enter);
    next.push_back(last(owner));
  }
  return next;
}

BitVector Steps::between(Operation *from, Operation *to) const {
  return BitVector(size()).set(first(from), last(to) + 1);
}

BitVector Steps::withConcurrent(const BitVector &steps) const {
  BitVector widened = steps;
  for (Operation *op : concurrent)
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      unsigned begin = first(&region.front().front());
      unsigned end = last(&region.back().back()) + 1;
      if (steps.find_first_in(begin, end) >= 0)
        widened.set(first(op) + 1, begin).set(end, last(op));
    }
  return widened;
}

} // namespace triton_ext

#include "IR/DeadCode.h"

#include "IR/ControlFlow.h"
#include "IR/Ops.h"

namespace triton_ext {
namespace {

bool carriesOptionally(Operation *op) {
  return kindOf(op) == OpKind::For || kindOf(op) == OpKind::If;
}

bool isRemovable(Operation *op) { return isComputation(op) || isPlainRead(op); }

DenseSet<Value> liveValues(ModuleOp module) {
  ControlFlow flow(module);
  DenseSet<Value> live;
  SmallVector<Value> pending;
  auto mark = [&](Value value) {
    if (live.insert(value).second)
      pending.push_back(value);
  };
  for (Operation *op : opsInOrder(module))
    if (!isRemovable(op))
      for (OpOperand &operand : op->getOpOperands()) {
        const Merge *merge = flow.mergeFedBy(&operand);
        if (!merge || !carriesOptionally(merge->owner))
          mark(operand.get());
      }
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (const Merge *merge = flow.mergeOf(value)) {
      llvm::for_each(merge->targets, mark);
      for (OpOperand *source : merge->sources)
        mark(source->get());
    } else if (Operation *op = value.getDefiningOp()) {
      llvm::for_each(op->getOperands(), mark);
    }
  }
  return live;
}

/// An op cannot lose results, so this moves its regions into a narrower one.
void dropResults(Operation *op, const BitVector &dead) {
  bool isLoop = kindOf(op) == OpKind::For;
  for (unsigned i = dead.size(); i-- > 0;) {
    if (!dead[i])
      continue;
    for (Region &region : op->getRegions())
      region.front().back().eraseOperand(i);
    if (isLoop)
      op->eraseOperand(i + 3);
  }
  SmallVector<Value> kept;
  for (OpResult result : op->getResults())
    if (!dead[result.getResultNumber()])
      kept.push_back(result);
  Operation *narrow = Operation::create(
      op->getLoc(), op->getName(), ValueRange(kept).getTypes(),
      op->getOperands(), op->getDiscardableAttrDictionary(),
      op->getPropertiesStorage(), {}, op->getNumRegions());
  op->getBlock()->getOperations().insert(op->getIterator(), narrow);
  for (auto [to, from] : llvm::zip(narrow->getRegions(), op->getRegions()))
    to.takeBody(from);
  for (auto [from, to] : llvm::zip(kept, narrow->getResults()))
    from.replaceAllUsesWith(to);

  for (unsigned i = dead.size(); isLoop && i-- > 0;)
    if (dead[i]) {
      narrow->getRegion(0).getArgument(i + 1).dropAllUses();
      narrow->getRegion(0).eraseArgument(i + 1);
    }
  op->dropAllUses();
  op->erase();
}

} // namespace

void eraseDeadCode(ModuleOp module) {
  DenseSet<Value> live = liveValues(module);
  auto isLive = [&](Value value) { return live.contains(value); };
  SmallVector<Operation *> deadOps;
  SmallVector<std::pair<Operation *, BitVector>> narrowed;
  module.walk([&](Operation *op) {
    if (isRemovable(op) && llvm::none_of(op->getResults(), isLive)) {
      deadOps.push_back(op);
    } else if (carriesOptionally(op) &&
               !llvm::all_of(op->getResults(), isLive)) {
      BitVector &dead = narrowed.emplace_back(op, BitVector()).second;
      for (Value result : op->getResults())
        dead.push_back(!isLive(result));
    }
  });
  // Inner ops come first in both lists, and a dead reduce may hold either kind.
  for (auto &[op, dead] : narrowed)
    dropResults(op, dead);
  for (Operation *op : deadOps) {
    op->dropAllUses();
    op->erase();
  }
}

} // namespace triton_ext

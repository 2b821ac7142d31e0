#include "IR/DeadCode.h"

#include "IR/ControlFlow.h"

namespace triton_ext {

static bool carriesOptionally(Operation *op) {
  return kindOf(op) == OpKind::For || kindOf(op) == OpKind::If;
}

static bool isRemovable(Operation *op) {
  return isComputation(op) || isPlainRead(op);
}

static DenseSet<Value> liveValues(ModuleOp module) {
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
      llvm::for_each(merge->sourceValues(), mark);
    } else if (Operation *op = value.getDefiningOp()) {
      llvm::for_each(op->getOperands(), mark);
    }
  }
  return live;
}

static void dropResults(Operation *op, const BitVector &dead) {
  SmallVector<Value> kept;
  for (unsigned i = dead.size(); i-- > 0;) {
    if (!dead[i]) {
      kept.insert(kept.begin(), op->getResult(i));
      continue;
    }
    for (Region &region : op->getRegions())
      region.front().back().eraseOperand(i);
    if (kindOf(op) == OpKind::For) {
      op->eraseOperand(i + 3);
      op->getRegion(0).getArgument(i + 1).dropAllUses();
      op->getRegion(0).eraseArgument(i + 1);
    }
  }
  recreateWithResults(op, kept);
}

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

#include "Observable/Effects.h"

#include "IR/ControlFlow.h"

namespace triton_ext {

SmallVector<CopiedEffect> findCopiedEffects(ModuleOp module,
                                            const Exposures &exposures) {
  SmallVector<CopiedEffect> copies;
  // Copies are adjacent, so any other effect ends the search.
  DenseMap<uint64_t, Operation *> firsts;
  for (Operation *op : opsInOrder(module)) {
    auto found = exposures.find(op);
    if (found == exposures.end() || !isUnrepeatable(op)) {
      if (!isComputation(op) && !isPlainRead(op))
        firsts.clear();
      continue;
    }
    // One in the same layout is the pipeliner's, for another iteration.
    Operation *&first = firsts[found->second.id];
    if (first && first->getBlock() == op->getBlock() &&
        first->getResultTypes() != op->getResultTypes() &&
        llvm::equal(first->getResults(), op->getResults(),
                    [](Value a, Value b) { return shapeOf(a) == shapeOf(b); }))
      copies.push_back({first, op});
    else
      first = op;
  }
  return copies;
}

} // namespace triton_ext

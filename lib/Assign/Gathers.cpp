#include "Assign/Gathers.h"

#include "IR/Edits.h"
#include "IR/Ops.h"
#include "Lowering/Gathers.h"

namespace triton_ext {

static bool wouldBeTiled(Operation *gather) {
  return shapeOf(gather->getResult(0)).size() > 1 &&
         !hasEfficientLayout(gather);
}

void keepCheapGathers(ModuleOp module, Costs &costs) {
  for (Operation *op : opsInOrder(module))
    if (kindOf(op) == OpKind::Gather && wouldBeTiled(op) &&
        costs.work.prefersCurrentLayouts(
            op, [&](const Usage &usage) { return costs.prices.of(usage); }))
      markEfficient(op);
}

void wrapSharedGathers(ModuleOp module, Layouts &layouts,
                       bool tilingIsUpcoming) {
  for (Operation *op : opsInOrder(module)) {
    if (kindOf(op) != OpKind::Gather || (tilingIsUpcoming && wouldBeTiled(op)))
      continue;
    const Layout *source = layouts.of(op->getOperand(0)),
                 *indices = layouts.of(op->getOperand(1));
    if (source->known && indices->known &&
        !gathersByShuffles(source->linear, indices->linear, axisOf(op)))
      wrapIndices(op);
  }
}

} // namespace triton_ext

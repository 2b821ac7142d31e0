#include "Assign/Gathers.h"

#include "IR/Edits.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

static bool wouldBeTiled(Operation *gather) {
  return shapeOf(gather->getResult(0)).size() > 1 &&
         !hasEfficientLayout(gather);
}

void keepCheapGathers(ModuleOp module, Costs &costs) {
  for (GatherOp op : opsOfType<GatherOp>(module))
    if (wouldBeTiled(op) &&
        costs.work.prefersCurrentLayouts(
            op, [&](const Usage &usage) { return costs.prices.of(usage); }))
      markEfficient(op);
}

void wrapSharedGathers(ModuleOp module, Layouts &layouts,
                       bool tilingIsUpcoming) {
  for (GatherOp op : opsOfType<GatherOp>(module)) {
    if (tilingIsUpcoming && wouldBeTiled(op))
      continue;
    const Layout *source = layouts.of(op.getSrc()),
                 *indices = layouts.of(op.getIndices());
    if (source->known && indices->known &&
        !gathersByShuffles(source->linear, indices->linear, axisOf(op)))
      wrapIndices(op);
  }
}

} // namespace triton_ext

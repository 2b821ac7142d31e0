// What advice needs to know of finished code. Of a kernel with versions, only
// the fast one is described.

#include "Analysis/Frequencies.h"
#include "Cost/Traffic.h"
#include "IR/Json.h"

namespace triton_ext {

namespace json = llvm::json;

static SmallVector<Operation *> opsOfFastVersion(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getParentOp() && op->getParentOp()->hasAttr(kVersionsAttribute) &&
        op->getParentRegion()->getRegionNumber())
      return WalkResult::skip();
    ops.push_back(op);
    return WalkResult::advance();
  });
  return ops;
}

json::Value listAccesses(ModuleOp module) {
  Kernel kernel(module, {}, {});
  Frequencies frequencies;
  json::Array entries;
  for (Operation *op : opsOfFastVersion(module)) {
    AddressOperands address = addressOperandsOf(op);
    const Layout *layout =
        address ? kernel.layouts.of(address.tensor) : nullptr;
    if (!layout || !layout->known)
      continue;
    Traffic traffic = trafficOf(kernel, op, layout->linear);
    double runs = frequencies.of(op->getBlock()) * kernel.target.warps;
    double held = layout->linear.elementsPerThread() * address.elementBytes;
    entries.push_back(json::Object{
        {"source", toJson(op->getLoc())},
        {"reads", infoOf(op).global == Effect::Reads},
        {"element_bytes", address.elementBytes},
        {"elements", int64_t(1) << indexBits(layout->shape())},
        {"vector_bytes", int64_t(held / traffic.instructions)},
        {"instructions", runs * traffic.instructions},
        {"sectors", runs * traffic.sectors},
        {"dense_sectors", runs * held * kernel.target.lanes / kSectorBytes}});
  }
  return entries;
}

json::Value findLargestTile(ModuleOp module) {
  Layouts layouts(module.getContext());
  json::Value largest = nullptr;
  // An accumulator is live for longer than any other tile of its size.
  std::pair<uint64_t, bool> most;
  for (Operation *op : opsOfFastVersion(module))
    for (Value result : llvm::make_filter_range(op->getResults(), isTensor)) {
      // Indices are mostly folded into the instructions that use them.
      bool isData = kindOf(op) == OpKind::Load || isMatmul(op) ||
                    (kindOf(op) == OpKind::Elementwise &&
                     isa<FloatType>(getElementTypeOrSelf(result)));
      const Layout *layout = layouts.of(result);
      if (!isData || !layout->known)
        continue;
      uint64_t bytes =
          layout->linear.elementsPerThread() * elementBytes(result.getType());
      if (std::pair size(bytes, isMatmul(op)); size > most) {
        most = size;
        largest = json::Object{{"source", toJson(op->getLoc())},
                               {"shape", json::Array(shapeOf(result))},
                               {"registers", llvm::divideCeil(bytes, 4)}};
      }
    }
  return largest;
}

} // namespace triton_ext

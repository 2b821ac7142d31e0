#include "Lowering/Instructions.h"

#include "IR/Views.h"

namespace triton_ext {

unsigned instructionsPerElement(Operation *op) {
  CostClass cost = infoOf(op).cost;
  if (cost == CostClass::Free || kindOf(op) == OpKind::Unknown)
    return 0;
  unsigned words = elementBytes(op->getResult(0).getType()) == 8 ? 2 : 1;
  switch (cost) {
  case CostClass::Division:
    // By a constant it is a multiplication and a few shifts.
    return (constantOf(cast<BinaryOp>(op).getRhs()) ? 4 : 16) * words;
  case CostClass::Special:
    return 4 * words;
  case CostClass::Routine:
    return 20 * words;
  case CostClass::Single:
    return 1;
  default:
    return words;
  }
}

unsigned widestAtomic(const Target &target, Operation *op) {
  constexpr int64_t kFloatAdd = 5;
  unsigned bytes = elementBytes(op->getResult(0).getType());
  if (target.vendor == Target::Amd ||
      integerOf(op, "atomic_rmw_op") != kFloatAdd || bytes == 8)
    return 1;
  return std::max(target.floatAtomicBytes / bytes, 1u);
}

bool gathersByShuffles(const LinearLayout &source, const LinearLayout &indices,
                       unsigned axis) {
  auto columns = [&](const LinearLayout &layout, Bases LinearLayout::*level) {
    return llvm::map_to_vector(layout.*level, [&](Basis basis) {
      unsigned dim = dimOf(layout.shape, basis);
      return !basis || dim == axis
                 ? std::pair(axis, Basis(0))
                 : std::pair(dim, basis / strideOf(layout.shape, dim));
    });
  };
  for (const LinearLayout *layout : {&source, &indices})
    if (countBases(layout->warp, maskOf(layout->shape, axis)) ||
        countBases(layout->block, maskOf(layout->shape, axis)))
      return false;
  return llvm::all_of(std::array{&LinearLayout::lane, &LinearLayout::warp,
                                 &LinearLayout::block},
                      [&](auto level) {
                        return columns(source, level) ==
                               columns(indices, level);
                      });
}

double shufflesOnceTiled(const LinearLayout &source,
                         const LinearLayout &indices, unsigned axis) {
  // Lanes go along the axis first, and warps only across it.
  double length = source.shape[axis], lanes = 1u << source.lane.size();
  double columns = (1u << indexBits(source.shape)) / length;
  double along = std::min(length, lanes);
  double across = lanes / along * (1u << source.warp.size());
  double picks = std::max<double>(indices.shape[axis], length) / along;
  return std::max(columns / across, 1.0) * picks * length / along;
}

} // namespace triton_ext

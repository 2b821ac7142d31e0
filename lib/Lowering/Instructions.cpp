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

} // namespace triton_ext

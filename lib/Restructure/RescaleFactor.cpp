#include "Restructure/RescaleFactor.h"

#include "IR/Opcode.h"

namespace triton_ext {

/// The predicates of `arith.cmpf`.
static constexpr int64_t kEqual = 1, kGreater = 2;

static Operation *madeBy(Value value, Opcode opcode) {
  Operation *op = producerOf(value);
  return opcodeOf(op) == opcode ? op : nullptr;
}

static bool takes(Operation *op, Value value) {
  return op && llvm::any_of(op->getOperands(), [&](Value operand) {
           return stripConverts(operand) == stripConverts(value);
         });
}

static bool isMinusInfinity(Value value) {
  auto real = dyn_cast_or_null<FloatAttr>(constantAttrOf(value));
  return real && real.getValue().isNegInfinity();
}

/// Whether `old - peak` is never positive.
static bool isPeakOver(Value peak, Value old) {
  Operation *select = madeBy(peak, Opcode::Select);
  if (!select)
    return takes(madeBy(peak, Opcode::Max), old);
  // Where the maximum is minus infinity or NaN, so is `old`, and then anything
  // may stand in for it.
  Operation *test = madeBy(select->getOperand(0), Opcode::Compare);
  if (!test || !isMinusInfinity(test->getOperand(1)))
    return false;
  std::optional<int64_t> predicate = integerOf(test, "predicate");
  Value usual = select->getOperand(predicate == kGreater ? 1 : 2);
  return (predicate == kEqual || predicate == kGreater) &&
         stripConverts(test->getOperand(0)) == stripConverts(usual) &&
         takes(madeBy(usual, Opcode::Max), old) &&
         !propagatesNan(producerOf(usual));
}

bool isRescaleFactor(Value factor) {
  Operation *power = producerOf(factor);
  if ((opcodeOf(power) != Opcode::Exp && opcodeOf(power) != Opcode::Exp2) ||
      infoOf(power).cost == CostClass::Routine)
    return false;
  Operation *gap = madeBy(power->getOperand(0), Opcode::Sub);
  return gap && isPeakOver(gap->getOperand(1), gap->getOperand(0));
}

} // namespace triton_ext

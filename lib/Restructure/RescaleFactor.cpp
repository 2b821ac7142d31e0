#include "Restructure/RescaleFactor.h"

#include "IR/Ops.h"

namespace triton_ext {
namespace {

/// The predicates of `arith.cmpf`.
constexpr int64_t kEqual = 1, kGreater = 2;

Operation *madeBy(Value value, std::initializer_list<StringRef> names) {
  Operation *op = stripConverts(value).getDefiningOp();
  return op && isNamed(op, names) ? op : nullptr;
}

bool takes(Operation *op, Value value) {
  return op && llvm::any_of(op->getOperands(), [&](Value operand) {
           return stripConverts(operand) == stripConverts(value);
         });
}

bool isMinusInfinity(Value value) {
  Operation *constant = madeBy(value, {"arith.constant"});
  Attribute element = constant ? attributeOf(constant, "value") : Attribute();
  if (auto splat = dyn_cast_or_null<SplatElementsAttr>(element))
    element = splat.getSplatValue<Attribute>();
  auto real = dyn_cast_or_null<FloatAttr>(element);
  return real && real.getValue().isNegInfinity();
}

/// Whether `old - peak` is never positive.
bool isPeakOver(Value peak, Value old) {
  Operation *select = madeBy(peak, {"arith.select"});
  if (!select)
    return takes(madeBy(peak, {"arith.maxnumf", "arith.maximumf"}), old);
  // Where the maximum is minus infinity or NaN, so is `old`, and then anything
  // may stand in for it.
  Operation *test = madeBy(select->getOperand(0), {"arith.cmpf"});
  if (!test || !isMinusInfinity(test->getOperand(1)))
    return false;
  std::optional<int64_t> predicate = integerOf(test, "predicate");
  Value usual = select->getOperand(predicate == kGreater ? 1 : 2);
  return (predicate == kEqual || predicate == kGreater) &&
         stripConverts(test->getOperand(0)) == stripConverts(usual) &&
         takes(madeBy(usual, {"arith.maxnumf"}), old);
}

} // namespace

bool isRescaleFactor(Value factor) {
  Operation *power = madeBy(factor, {"math.exp", "math.exp2"});
  Operation *gap =
      power ? madeBy(power->getOperand(0), {"arith.subf"}) : nullptr;
  return gap && isPeakOver(gap->getOperand(1), gap->getOperand(0));
}

} // namespace triton_ext

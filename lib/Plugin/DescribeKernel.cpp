// Reports what must be known of a kernel to launch it on copies of its arrays,
// and to compare the results of two such launches.

#include "IR/Views.h"

namespace triton_ext {

static constexpr unsigned kTf32Mantissa = 10, kF64Mantissa = 52;
/// The value of `InputPrecision::TF32`.
static constexpr int64_t kTf32Precision = 0;

/// The stored mantissa bits of the coarsest float among `values`.
static unsigned leastMantissaOf(ValueRange values) {
  unsigned bits = kF64Mantissa;
  for (Value value : values)
    if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value)))
      bits = std::min(bits, type.getFPMantissaWidth() - 1);
  return bits;
}

/// The mantissa bits that `op` rounds to, if it narrows or reduces floats.
static unsigned roundedMantissaOf(Operation *op) {
  if (kindOf(op) == OpKind::Yield && isa<ReduceOp>(op->getParentOp()))
    return leastMantissaOf(op->getOperands());
  if (mayNarrowFloats(op) &&
      leastMantissaOf(op->getResults()) < leastMantissaOf(op->getOperands()))
    return leastMantissaOf(op->getResults());
  return integerOf(op, "inputPrecision") == kTf32Precision ? kTf32Mantissa
                                                           : kF64Mantissa;
}

/// Impure assembly or a routine may use any 64-bit operand as an address.
static bool mayTakeAddressFromData(Operation *op) {
  return isIntToPointer(op) ||
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return pointeeName(operand.getType()).contains("ptr<") ||
                  (integerWidthOf(operand) == 64 && integerOf(op, "pure") == 0);
         });
}

llvm::json::Value describeKernel(ModuleOp module) {
  unsigned mantissa = kF64Mantissa;
  bool makesIntegers = false, takesAddresses = false;
  module.walk([&](Operation *op) {
    mantissa = std::min(mantissa, roundedMantissaOf(op));
    makesIntegers |= isFloatToInt(op);
    takesAddresses |= mayTakeAddressFromData(op);
  });
  return llvm::json::Object{{"least_mantissa", mantissa},
                            {"makes_integers_of_floats", makesIntegers},
                            {"takes_addresses", takesAddresses}};
}

} // namespace triton_ext

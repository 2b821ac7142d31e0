// Reports what must be known of a kernel to launch it on copies of its arrays,
// and to compare the results of two such launches.

#include "IR/Attributes.h"
#include "IR/Types.h"
#include "mlir/IR/TypeUtilities.h"

namespace triton_ext {
namespace {

constexpr unsigned kTf32Mantissa = 10, kF64Mantissa = 52;
/// The value of `InputPrecision::TF32`.
constexpr int64_t kTf32Precision = 0;

/// The stored mantissa bits of the coarsest float among `values`.
unsigned leastMantissaOf(ValueRange values) {
  unsigned bits = kF64Mantissa;
  for (Value value : values)
    if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(value)))
      bits = std::min(bits, type.getFPMantissaWidth() - 1);
  return bits;
}

/// The mantissa bits that `op` rounds to, if it narrows or reduces floats.
unsigned roundedMantissaOf(Operation *op) {
  if (isNamed(op, {"tt.reduce.return"}))
    return leastMantissaOf(op->getOperands());
  if (isNamed(op, {"arith.truncf", "tt.fp_to_fp"}) &&
      leastMantissaOf(op->getResults()) < leastMantissaOf(op->getOperands()))
    return leastMantissaOf(op->getResults());
  return integerOf(op, "inputPrecision") == kTf32Precision ? kTf32Mantissa
                                                           : kF64Mantissa;
}

/// Impure assembly or a routine may use any 64-bit operand as an address.
bool mayTakeAddressFromData(Operation *op) {
  return isNamed(op, {"tt.int_to_ptr"}) ||
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return pointeeName(operand.getType()).contains("ptr<") ||
                  (integerWidthOf(operand) == 64 && integerOf(op, "pure") == 0);
         });
}

} // namespace

llvm::json::Value describeKernel(ModuleOp module) {
  unsigned mantissa = kF64Mantissa;
  bool makesIntegers = false, takesAddresses = false;
  module.walk([&](Operation *op) {
    mantissa = std::min(mantissa, roundedMantissaOf(op));
    makesIntegers |= isNamed(op, {"arith.fptosi", "arith.fptoui"});
    takesAddresses |= mayTakeAddressFromData(op);
  });
  return llvm::json::Object{{"least_mantissa", mantissa},
                            {"makes_integers_of_floats", makesIntegers},
                            {"takes_addresses", takesAddresses}};
}

} // namespace triton_ext

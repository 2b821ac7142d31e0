#include "Observable/Facts.h"

#include "Observable/Corrections.h"

namespace triton_ext {

/// The bits of an index along `dim` from runs of `low` to runs of `high`.
static Basis bitsBetween(Value value, unsigned dim, int64_t low, int64_t high) {
  return high > low ? (high - low) * strideOf(shapeOf(value), dim) : 0;
}

/// Triton follows runs through integer arithmetic and selects alone.
static bool isTracked(Value value) {
  Operation *op = value.getDefiningOp();
  return isTensor(value) && (!op || !hintOf(value, kConstancy).empty() ||
                             (kindOf(op) == OpKind::Elementwise
                                  ? arithmeticOf(op) != Arithmetic::Other
                                  : kindOf(op) != OpKind::Load &&
                                        (integerWidthOf(value) ||
                                         holdsPointers(value.getType()))));
}

void noteUnprovedFacts(const AxisInfo &believed, const AxisInfo &proved,
                       Operation *op, Exposure &exposure) {
  if (kindOf(op) != OpKind::Elementwise && !isAccess(op))
    return;
  // An op's layout is also the one in which its indices are rematerialized.
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (isTracked(value) && (isComputation(op) || value.getDefiningOp() != op))
      exposure.unprovedRuns |=
          proved.varyingBits(value) & ~believed.varyingBits(value);
  if (auto access = dyn_cast<AccessOp>(op))
    for (unsigned dim = 0; dim < access.getShape().size(); ++dim)
      exposure.unprovedVector |=
          bitsBetween(access.getPtr(), dim, proved.maxVector(op, dim),
                      believed.maxVector(op, dim));
}

bool reliesOnUnprovedFact(Operation *op) {
  std::optional<Exposure> exposure = readExposure(op);
  return hasCorrection(op) ||
         (exposure && (exposure->unprovedRuns || exposure->unprovedVector));
}

Reliance::Reliance(const Exposure &exposure, const Layout *layout) {
  if (!layout)
    return;
  runs = exposure.unprovedRuns;
  vector = exposure.unprovedVector;
  if (!layout->known || indexBits(layout->shape()) != exposure.size)
    return;
  Basis inVector = 0;
  for (unsigned dim = 0; dim < layout->shape().size(); ++dim)
    inVector |=
        (layout->linear.runAlong(dim) - 1) * strideOf(layout->shape(), dim);
  runs &= unionOf(layout->linear.reg);
  vector &= inVector;
}

} // namespace triton_ext

#include "Analysis/Frequencies.h"

#include "IR/ControlFlow.h"
#include "IR/Tags.h"

#include <cmath>

namespace triton_ext {

static constexpr StringLiteral kTripCountTag = "trip_count",
                               kTakenShareTag = "taken_share";
static constexpr double kBranchTaken = 0.75;
/// Not zero, since the model divides one frequency by another.
static constexpr double kNeverTaken = 1e-9;
/// Keeps sums of costs precise however deep the loops.
static constexpr double kMaxFrequency = 1 << 16;

void expectTripCount(Operation *loop, double count) {
  setTag(loop, kTripCountTag,
         Builder(loop).getF64FloatAttr(std::max(count, kNeverTaken)));
}

void expectTakenShare(Operation *branch, double share) {
  setTag(branch, kTakenShareTag, Builder(branch).getF64FloatAttr(share));
}

static double tripCountOf(Operation *op) {
  if (auto expected = dyn_cast_or_null<FloatAttr>(tagOf(op, kTripCountTag)))
    return expected.getValueAsDouble();
  auto loop = dyn_cast<ForOp>(op);
  if (!loop)
    return kUsualTripCount;
  Value first = loop.getLowerBound(), last = loop.getUpperBound();
  std::optional<double> length;
  if (constantOf(first) && constantOf(last))
    length = double(*constantOf(last)) - *constantOf(first);
  else if (auto sum = BinaryOp::match(last, Arithmetic::Add);
           sum && sum.getLhs() == first)
    length = constantOf(sum.getRhs());
  int64_t step = constantOf(loop.getStep()).value_or(0);
  if (!length || step <= 0)
    return kUsualTripCount;
  return std::max(std::ceil(*length / step), 1.0);
}

/// The share of the runs of an `scf.if` that take `region`.
static double shareOf(Region &region) {
  Operation *branch = region.getParentOp();
  if (auto share = dyn_cast_or_null<FloatAttr>(tagOf(branch, kTakenShareTag)))
    return std::max(
        std::abs(region.getRegionNumber() - share.getValueAsDouble()),
        kNeverTaken);
  if (branch->hasAttr(kVersionsAttribute))
    return region.getRegionNumber() ? kNeverTaken : 1;
  // A branch around all of a kernel's work only spares the blocks past its end.
  if (kindOf(branch->getParentOp()) == OpKind::Func &&
      kindOf(branch->getNextNode()) == OpKind::Return &&
      (branch->getRegion(1).empty() ||
       llvm::hasSingleElement(branch->getRegion(1).front())))
    return 1;
  auto test = BinaryOp::match(branch->getOperand(0), Arithmetic::Compare);
  ForOp loop = test ? ForOp::owning(test.getLhs()) : ForOp();
  if (!loop || test.getLhs() != loop.getInductionVar() ||
      comparisonOf(test) != Comparison::Eq)
    return kBranchTaken;
  double once = 1 / std::max(tripCountOf(loop), 1.0);
  return region.getRegionNumber() ? std::max(1 - once, once) : once;
}

double Frequencies::of(Block *block) {
  if (!block)
    return 1;
  if (auto found = known.find(block); found != known.end())
    return found->second;
  Operation *parent = block->getParentOp();
  double runs = of(parent->getBlock());
  if (kindOf(parent) == OpKind::If)
    runs *= shareOf(*block->getParent());
  else if (repeats(*block->getParent()) &&
           (block->getParent()->hasOneBlock() || !block->isEntryBlock()))
    runs *= tripCountOf(parent);
  return known[block] = std::min(runs, kMaxFrequency);
}

} // namespace triton_ext

#include "Analysis/Frequencies.h"

#include "IR/ControlFlow.h"

namespace triton_ext {

/// The trip count assumed for unknown bounds, and the clamp on known ones. Even
/// a short loop may be unrolled, and no loop should outweigh all other code.
static constexpr double kUsualTripCount = 8, kMinTripCount = 4,
                        kMaxTripCount = 128;
static constexpr double kBranchTaken = 0.75;
/// Keeps sums of costs precise however deep the loops.
static constexpr double kMaxFrequency = 4096;

static double tripCountOf(Operation *op) {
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
  return *length <= step
             ? 1
             : std::clamp(*length / step, kMinTripCount, kMaxTripCount);
}

double Frequencies::of(Block *block) {
  if (!block)
    return 1;
  if (auto found = known.find(block); found != known.end())
    return found->second;
  Operation *parent = block->getParentOp();
  double runs = of(parent->getBlock());
  if (kindOf(parent) == OpKind::If)
    runs *= kBranchTaken;
  else if (repeats(*block->getParent()) &&
           (block->getParent()->hasOneBlock() || !block->isEntryBlock()))
    runs *= tripCountOf(parent);
  return known[block] = std::min(runs, kMaxFrequency);
}

} // namespace triton_ext

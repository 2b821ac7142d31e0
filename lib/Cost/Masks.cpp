#include "Cost/Masks.h"

namespace triton_ext {
namespace {

/// Index arithmetic is a graph, which would take long to walk as a tree.
constexpr unsigned kMaxDepth = 6;

struct Range {
  double first, last;
  /// The least distance between two of its values.
  double step = 1;
};

/// `value` before the ops that only repeat, move or widen its elements.
Value elementsOf(Value value) {
  using enum OpKind;
  Operation *op = value.getDefiningOp();
  while (op && (llvm::is_contained(
                    {Splat, Broadcast, ExpandDims, Reshape, Trans, Convert},
                    kindOf(op)) ||
                isSignExtension(op))) {
    value = op->getOperand(0);
    op = value.getDefiningOp();
  }
  return value;
}

std::optional<Range> rangeOfInductionVar(ForOp loop) {
  auto first = constantOf(loop.getLowerBound()),
       end = constantOf(loop.getUpperBound()),
       step = constantOf(loop.getStep());
  if (!first || !end || !step || *step <= 0 || *end <= *first)
    return {};
  double iterations = std::ceil((double(*end) - *first) / *step);
  return Range{double(*first), *first + (iterations - 1) * *step,
               double(*step)};
}

std::optional<Range> rangeOf(Value value, unsigned depth) {
  value = elementsOf(value);
  if (std::optional<int64_t> constant = constantOf(value))
    return Range{double(*constant), double(*constant)};
  if (ForOp loop = ForOp::owning(value);
      loop && value == loop.getInductionVar())
    return rangeOfInductionVar(loop);
  Operation *op = value.getDefiningOp();
  if (kindOf(op) == OpKind::MakeRange) {
    double first = rangeStartOf(op);
    return Range{first, first + shapeOf(value).front() - 1};
  }
  Arithmetic arithmetic = arithmeticOf(op);
  if (depth == kMaxDepth ||
      (arithmetic != Arithmetic::Add && arithmetic != Arithmetic::Mul))
    return {};
  auto a = rangeOf(cast<BinaryOp>(op).getLhs(), depth + 1),
       b = rangeOf(cast<BinaryOp>(op).getRhs(), depth + 1);
  if (!a || !b || a->first < 0 || b->first < 0)
    return {};
  if (a->first == a->last)
    std::swap(a, b);
  bool isConstant = b->first == b->last;
  return arithmetic == Arithmetic::Add
             ? Range{a->first + b->first, a->last + b->last,
                     isConstant ? a->step : std::min(a->step, b->step)}
             : Range{a->first * b->first, a->last * b->last,
                     isConstant ? std::max(a->step * b->first, 1.0) : 1};
}

double activeShareOf(Value mask, unsigned depth) {
  mask = elementsOf(mask);
  if (auto both = BinaryOp::match(mask, Arithmetic::And);
      both && depth < kMaxDepth)
    return std::min(activeShareOf(both.getLhs(), depth + 1),
                    activeShareOf(both.getRhs(), depth + 1));
  auto compare = BinaryOp::match(mask, Arithmetic::Compare);
  if (!compare || comparisonOf(compare) != Comparison::Lt)
    return 1;
  std::optional<Range> index = rangeOf(compare.getLhs(), 0);
  std::optional<int64_t> bound = constantOf(elementsOf(compare.getRhs()));
  if (!index || !bound)
    return 1;
  return std::clamp((*bound - index->first) /
                        (index->last + index->step - index->first),
                    0.0, 1.0);
}

} // namespace

double activeShareOf(Value mask) { return activeShareOf(mask, 0); }

} // namespace triton_ext

#include "Analysis/Signs.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

namespace triton_ext {

using enum Sign;

/// Bounds the search through a sum, and keeps its numbers within 64 bits.
static constexpr unsigned kMaxTerms = 64;
static constexpr int64_t kMaxFactor = 1 << 24;
/// Enough sweeps for a value that a loop multiplies to overflow, but not one
/// that it increments.
static constexpr unsigned kGrowingSweeps = 8;

static bool isView(Operation *op) {
  using enum OpKind;
  return llvm::is_contained(
      {Splat, ExpandDims, Broadcast, Reshape, Trans, Convert}, kindOf(op));
}

/// The value that a `tl.assume` claims not to be negative, or null.
static Value assumedNonNegative(Operation *op) {
  if (!isAssume(op) || op->getNumOperands() != 1)
    return {};
  auto test = BinaryOp::match(op->getOperand(0), Arithmetic::Compare);
  if (!test)
    return {};
  Comparison comparison = comparisonOf(test);
  bool isAbove = comparison == Comparison::Gt || comparison == Comparison::Ge;
  bool isBelow = comparison == Comparison::Lt || comparison == Comparison::Le;
  return (isAbove || isBelow) && constantOf(test->getOperand(isAbove)) >= 0
             ? test->getOperand(isBelow)
             : Value();
}

/// Whether `op` is `x - x / y * y`, which is a remainder.
static bool isExpandedRemainder(BinaryOp op) {
  auto isQuotient = [&](Value value, Value divisor) {
    auto quotient = BinaryOp::match(value, Arithmetic::Div);
    return quotient && quotient.getLhs() == op.getLhs() &&
           quotient.getRhs() == divisor;
  };
  auto product = BinaryOp::match(op.getRhs(), Arithmetic::Mul);
  return product && (isQuotient(product.getLhs(), product.getRhs()) ||
                     isQuotient(product.getRhs(), product.getLhs()));
}

Signs::Signs(ModuleOp module, const ControlFlow &flow, Distrust distrusts)
    : flow(flow) {
  SmallVector<Value> integers;
  for (Operation *op : opsInOrder(module)) {
    integers.append(
        llvm::filter_to_vector(valuesDefinedBy(op), integerWidthOf));
    assumed.insert(assumedNonNegative(op));
  }
  for (Value value : integers)
    facts[value] = {NonNegative, 0};
  // Signs only get worse, and sizes stop growing, so this ends.
  bool changed = true;
  for (unsigned sweep = 0; std::exchange(changed, false); ++sweep)
    for (Value value : integers) {
      auto [sign, size] = compute(value);
      Operation *op = flow.mergeOf(value) ? nullptr : value.getDefiningOp();
      if (size >= std::ldexp(1, integerWidthOf(value) - 1) ||
          (distrusts && op && distrusts(*this, op)))
        sign = std::max(sign, Unknown);
      // `tl.assume` is not checked, so it proves nothing.
      if (assumed.contains(value))
        sign = std::min(sign, Unknown);
      Facts &known = facts[value];
      bool grows = sweep < kGrowingSweeps && size > known.size;
      changed |= grows || sign > known.sign;
      known = {std::max(sign, known.sign), grows ? size : known.size};
    }
}

Sign Signs::ofDividend(Operation *op) const {
  return isUnsigned(op) ? NonNegative : of(op->getOperand(0));
}

Signs::Facts Signs::compute(Value value) const {
  if (const Merge *merge = flow.mergeOf(value)) {
    Facts worst{NonNegative, 0};
    for (Value source : merge->sourceValues()) {
      Facts found = facts.lookup(source);
      worst = {std::max(worst.sign, found.sign),
               std::max(worst.size, found.size)};
    }
    return worst;
  }
  Operation *op = value.getDefiningOp();
  if (ForOp loop = ForOp::owning(value)) {
    Facts first = facts.lookup(loop.getLowerBound());
    return {first.sign,
            first.size + kUsualSize * facts.lookup(loop.getStep()).size};
  }
  if (!op)
    return {};
  // Widened with its sign, a true boolean is minus one.
  if (integerWidthOf(value) == 1)
    return {Unknown, 1};
  if (isView(op))
    return facts.lookup(op->getOperand(0));
  switch (kindOf(op)) {
  case OpKind::Constant:
    if (std::optional<int64_t> number = constantOf(value))
      return {*number < 0 ? LikelyNegative : NonNegative,
              std::abs(double(*number))};
    return {};
  case OpKind::MakeRange:
    return {rangeStartOf(op) < 0 ? LikelyNegative : NonNegative,
            std::abs(double(rangeStartOf(op))) + shapeOf(value)[0] - 1};
  case OpKind::Elementwise:
    return isProgramId(op) || isNumPrograms(op) ? Facts{NonNegative}
                                                : ofArithmetic(op);
  default:
    return {};
  }
}

Signs::Facts Signs::ofArithmetic(Operation *op) const {
  using enum Arithmetic;
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Other)
    return {};
  Value result = op->getResult(0), left = op->getOperand(arithmetic == Select),
        right = op->getOperands().back();
  Facts a = facts.lookup(left), b = facts.lookup(right);
  Sign worst = std::max(a.sign, b.sign);
  double larger = std::max(a.size, b.size);
  // A scalar quotient or remainder is usually a tile's index, as in a grouped
  // matmul.
  Sign divided = isUnsigned(op)     ? std::min(a.sign, Unknown)
                 : isTensor(result) ? a.sign
                                    : std::min(a.sign, PossiblyNegative);
  std::optional<int64_t> number = constantOf(right);
  switch (arithmetic) {
  case Sub:
    return {isExpandedRemainder(cast<BinaryOp>(op)) ? divided : ofSum(result),
            a.size + b.size};
  case Add:
    return {worst > Unknown ? ofSum(result) : worst, a.size + b.size};
  case Mul:
    return {worst > Unknown && number ? ofSum(result)
                                      : std::min(worst, PossiblyNegative),
            a.size * b.size};
  case ShiftLeft:
    return {a.sign, a.size * std::exp2(b.size)};
  case Div:
    if (number.value_or(0) < 0 && !isUnsigned(op))
      return {PossiblyNegative, a.size};
    return {std::max(divided, std::min(b.sign, Unknown)),
            a.size / std::max<int64_t>(number.value_or(1), 1)};
  case Rem:
    return {divided, number ? std::min(a.size, b.size) : a.size};
  case ShiftRight:
    return a;
  case And:
    // What is not proved may have any bits.
    if (a.sign != b.sign)
      return a.sign < b.sign ? a : b;
    return {worst, std::min(a.size, b.size)};
  case Or:
  case Xor:
    return {worst, a.size + b.size};
  case Max:
    return {isUnsigned(op) ? worst : std::min(a.sign, b.sign), larger};
  case Cast:
    if (isZeroExtension(op) && a.sign != NonNegative)
      return {NonNegative, std::ldexp(1, integerWidthOf(left)) - 1};
    if (isZeroExtension(op) || isSignExtension(op))
      return a;
    return {std::max(a.sign, Unknown), a.size};
  default:
    return {worst, larger};
  }
}

/// An induction variable stays below its upper bound, and a program id below
/// the grid's size. So `n - 1 - i` is not negative for either.
Sign Signs::ofSum(Value sum) const {
  // Only scalars cancel, since one vector may lie along two axes.
  llvm::SmallMapVector<Value, int64_t, 8> scalars;
  SmallVector<std::pair<Sign, int64_t>> terms;
  llvm::SmallMapVector<unsigned, int64_t, 4> gridSizes;
  int64_t constant = 0;
  SmallVector<std::pair<Value, int64_t>> pending = {{sum, 1}};
  for (unsigned count = 0; !pending.empty(); ++count) {
    auto [value, factor] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    ForOp loop = ForOp::owning(value);
    Arithmetic arithmetic = arithmeticOf(op);
    std::optional<int64_t> number =
        constantOf(arithmetic == Arithmetic::Mul ? op->getOperand(1) : value);
    if (count == kMaxTerms || std::abs(factor) > kMaxFactor ||
        std::abs(double(number.value_or(0))) > kMaxFactor)
      return PossiblyNegative;

    // An assumption holds for a sum as a whole.
    bool isOpen = value == sum || !assumed.contains(value);
    if (isOpen && (isView(op) || isSignExtension(op))) {
      pending.emplace_back(op->getOperand(0), factor);
    } else if (isOpen && (arithmetic == Arithmetic::Add ||
                          arithmetic == Arithmetic::Sub)) {
      pending.emplace_back(op->getOperand(0), factor);
      pending.emplace_back(op->getOperand(1),
                           arithmetic == Arithmetic::Add ? factor : -factor);
    } else if (isOpen && number && arithmetic == Arithmetic::Mul) {
      pending.emplace_back(op->getOperand(0), factor * *number);
    } else if (number && arithmetic != Arithmetic::Mul) {
      constant += factor * *number;
    } else if (isNumPrograms(op)) {
      gridSizes[axisOf(op)] += factor;
    } else if (isProgramId(op) && factor < 0) {
      gridSizes[axisOf(op)] += factor;
      constant -= factor;
    } else if (loop && value == loop.getInductionVar() && factor < 0) {
      pending.emplace_back(loop.getUpperBound(), factor);
      constant -= factor;
    } else if (isTensor(value)) {
      terms.emplace_back(of(value), factor);
    } else {
      scalars[value] += factor;
    }
  }
  for (auto [value, factor] : scalars)
    terms.emplace_back(of(value), factor);
  for (auto [axis, factor] : gridSizes) {
    terms.emplace_back(NonNegative, factor);
    constant += factor;
  }

  Sign worst = constant < 0 ? LikelyNegative : NonNegative;
  bool mayBeOutweighed = constant > 0;
  for (auto [sign, factor] : terms) {
    if (!factor)
      continue;
    Sign own = factor < 0 ? LikelyNegative : sign;
    mayBeOutweighed |= own == Unknown || own == PossiblyNegative;
    // A scaled term is usually a tile's index.
    worst = std::max(
        worst, std::abs(factor) > 1 ? std::min(own, PossiblyNegative) : own);
  }
  return mayBeOutweighed ? std::min(worst, PossiblyNegative) : worst;
}

} // namespace triton_ext

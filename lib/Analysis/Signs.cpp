#include "Analysis/Signs.h"

#include "IR/Ops.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {
namespace {

using enum Sign;

/// Bounds the search through a sum, and keeps its numbers within 64 bits.
constexpr unsigned kMaxTerms = 32;
constexpr int64_t kMaxFactor = 1 << 24;

std::optional<int64_t> numberOf(Value value) {
  return constantOf(stripConverts(value).getDefiningOp());
}

bool isGridValue(Operation *op) {
  return isNamed(op, {"tt.get_program_id", "tt.get_num_programs"});
}

/// The value that a `tl.assume` claims not to be negative, or null.
Value assumedNonNegative(Operation *op) {
  if (!isNamed(op, {"llvm.intr.assume"}) || op->getNumOperands() != 1)
    return {};
  Operation *test = op->getOperand(0).getDefiningOp();
  if (!test || arithmeticOf(test) != Arithmetic::Compare)
    return {};
  Comparison comparison = comparisonOf(test);
  bool isAbove = comparison == Comparison::Gt || comparison == Comparison::Ge;
  bool isBelow = comparison == Comparison::Lt || comparison == Comparison::Le;
  return (isAbove || isBelow) && numberOf(test->getOperand(isAbove)) >= 0
             ? test->getOperand(isBelow)
             : Value();
}

/// Whether `op` is `x - x / y * y`, a remainder spelled out.
bool spellsRemainder(Operation *op) {
  Operation *product = op->getOperand(1).getDefiningOp();
  if (!product || arithmeticOf(product) != Arithmetic::Mul)
    return false;
  return llvm::any_of(product->getOpOperands(), [&](OpOperand &factor) {
    Operation *quotient = factor.get().getDefiningOp();
    return quotient && arithmeticOf(quotient) == Arithmetic::Div &&
           quotient->getOperand(0) == op->getOperand(0) &&
           quotient->getOperand(1) ==
               product->getOperand(1 - factor.getOperandNumber());
  });
}

} // namespace

bool onlySteps(Operation *op) {
  constexpr int64_t kTileBits = 16, kOffsetBits = 24;
  int64_t largest = -1;
  for (Value operand : op->getOperands())
    largest = std::max(largest, numberOf(operand).value_or(-1));
  if (arithmeticOf(op) == Arithmetic::Add)
    return largest < 1 << kOffsetBits;
  return largest >= 0 &&
         largest <=
             (arithmeticOf(op) == Arithmetic::Mul ? 1 << kTileBits : kTileBits);
}

Signs::Signs(ModuleOp module, const ControlFlow &flow) : flow(flow) {
  SmallVector<Value> integers;
  DenseSet<Value> assumed;
  for (Operation *op : opsInOrder(module)) {
    SmallVector<Value> values(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(values, block.getArguments());
    llvm::append_range(integers,
                       llvm::make_filter_range(values, integerWidthOf));
    assumed.insert(assumedNonNegative(op));
  }
  for (Value value : integers)
    signs[value] = NonNegative;
  // Signs only get worse, so this ends.
  for (bool changed = true; std::exchange(changed, false);)
    for (Value value : integers) {
      Sign sign = compute(value);
      // An assumption is the author's word, and no proof.
      if (assumed.contains(value))
        sign = std::min(sign, Unknown);
      if (sign > signs[value]) {
        signs[value] = sign;
        changed = true;
      }
    }
}

Sign Signs::ofDividend(Operation *op) const {
  return isUnsigned(op) ? NonNegative : of(op->getOperand(0));
}

Sign Signs::compute(Value value) const {
  Sign worst = NonNegative;
  if (const Merge *merge = flow.mergeOf(value)) {
    for (OpOperand *source : merge->sources)
      worst = std::max(worst, of(source->get()));
    return worst;
  }
  Operation *op = value.getDefiningOp();
  if (!op) {
    Operation *loop = value.getParentBlock()->getParentOp();
    return kindOf(loop) == OpKind::For ? of(loop->getOperand(0)) : Unknown;
  }
  // Widened with its sign, a true boolean is minus one.
  if (integerWidthOf(value) == 1)
    return Unknown;
  switch (kindOf(op)) {
  case OpKind::Constant:
    if (std::optional<int64_t> number = constantOf(op))
      return *number < 0 ? VisiblyNegative : NonNegative;
    return Unknown;
  case OpKind::MakeRange:
    return rangeStartOf(op) < 0 ? VisiblyNegative : NonNegative;
  case OpKind::Splat:
  case OpKind::ExpandDims:
  case OpKind::Broadcast:
  case OpKind::Reshape:
  case OpKind::Trans:
  case OpKind::Convert:
    return of(op->getOperand(0));
  case OpKind::Elementwise:
    return isGridValue(op) ? NonNegative : ofArithmetic(op);
  default:
    return Unknown;
  }
}

Sign Signs::ofArithmetic(Operation *op) const {
  using enum Arithmetic;
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Other)
    return Unknown;
  Value result = op->getResult(0), right = op->getOperands().back();
  Sign a = of(op->getOperand(arithmetic == Select)), b = of(right);
  Sign worst = std::max(a, b);
  // Tiles are numbered by dividing differences that cannot be negative, as in
  // a grouped matmul, and their accesses must keep their vectors.
  Sign divided = isTensor(result) && !isUnsigned(op) ? a : std::min(a, Unknown);
  switch (arithmetic) {
  case Sub:
    return spellsRemainder(op) ? divided : ofLowerBound(result);
  case Add:
    if (worst == VisiblyNegative)
      return ofLowerBound(result);
    [[fallthrough]];
  case Mul:
  case ShiftLeft: {
    unsigned width = integerWidthOf(result);
    bool spansGrid = llvm::all_of(op->getOperands(), [](Value operand) {
      return operand.getDefiningOp() && isGridValue(operand.getDefiningOp());
    });
    bool fits = width >= 32 && (spansGrid || onlySteps(op));
    return fits ? worst : std::max(worst, Unknown);
  }
  case Div:
    return numberOf(right).value_or(0) < 0 && !isUnsigned(op)
               ? VisiblyNegative
               : std::max(divided, std::min(b, Unknown));
  case Rem:
    return divided;
  case ShiftRight:
    return a;
  case And:
    return std::min(a, b);
  case Max:
    return isUnsigned(op) ? worst : std::min(a, b);
  case Cast:
    return isNamed(op, {"arith.extui"})   ? NonNegative
           : isNamed(op, {"arith.extsi"}) ? a
                                          : std::max(a, Unknown);
  default:
    return worst;
  }
}

/// A counter stays below its loop's end, and a program's number below the
/// grid's size. So counting either of them down gives no negative number.
Sign Signs::ofLowerBound(Value sum) const {
  llvm::SmallMapVector<Value, int64_t, 8> terms;
  llvm::SmallMapVector<unsigned, int64_t, 4> gridSizes;
  int64_t constant = 0;
  SmallVector<std::pair<Value, int64_t>> pending = {{sum, 1}};
  for (unsigned count = 0; !pending.empty(); ++count) {
    auto [value, factor] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    Operation *parent = value.getParentBlock()->getParentOp();
    Arithmetic arithmetic = op ? arithmeticOf(op) : Arithmetic::Other;
    std::optional<int64_t> number = numberOf(value);
    if (arithmetic == Arithmetic::Mul)
      number = numberOf(op->getOperand(1));
    if (count == kMaxTerms || factor > kMaxFactor || factor < -kMaxFactor ||
        number.value_or(0) > kMaxFactor || number.value_or(0) < -kMaxFactor)
      return VisiblyNegative;

    if (arithmetic == Arithmetic::Add || arithmetic == Arithmetic::Sub) {
      pending.emplace_back(op->getOperand(0), factor);
      pending.emplace_back(op->getOperand(1),
                           arithmetic == Arithmetic::Add ? factor : -factor);
    } else if (number && arithmetic == Arithmetic::Mul) {
      pending.emplace_back(op->getOperand(0), factor * *number);
    } else if (number) {
      constant += factor * *number;
    } else if (op && isNamed(op, {"tt.get_num_programs"})) {
      gridSizes[axisOf(op)] += factor;
    } else if (op && isGridValue(op) && factor < 0) {
      gridSizes[axisOf(op)] += factor;
      constant -= factor;
    } else if (!op && kindOf(parent) == OpKind::For && !flow.mergeOf(value) &&
               factor < 0) {
      pending.emplace_back(parent->getOperand(1), factor);
      constant -= factor;
    } else {
      terms[value] += factor;
    }
  }

  Sign worst = integerWidthOf(sum) < 32 ? Unknown : NonNegative;
  for (auto [axis, factor] : gridSizes) {
    if (factor < 0)
      return VisiblyNegative;
    constant += factor;
  }
  for (auto [value, factor] : terms)
    if (factor)
      worst = std::max(worst, factor < 0 ? VisiblyNegative : of(value));
  return constant < 0 ? VisiblyNegative : worst;
}

} // namespace triton_ext

#include "Restructure/Runs.h"

#include "IR/ControlFlow.h"
#include "IR/Ops.h"

namespace triton_ext {
namespace {

/// Stands for the divisor of zero. Products of two still fit 64 bits.
constexpr int64_t kMaxDivisor = 1 << 30;

int64_t divisorOf(int64_t value) {
  return int64_t(1) << llvm::countr_zero(uint64_t(value | kMaxDivisor));
}

/// Whether a sum or product steps through an array, and is no hash that is
/// meant to overflow: it scales by no more than a tile's size, and adds no huge
/// number.
bool onlySteps(Operation *op) {
  constexpr int64_t kTileBits = 16, kOffsetBits = 24;
  int64_t largest = -1;
  for (Value operand : op->getOperands())
    largest = std::max(
        largest,
        constantOf(stripConverts(operand).getDefiningOp()).value_or(-1));
  if (arithmeticOf(op) == Arithmetic::Add)
    return largest < 1 << kOffsetBits;
  return largest >= 0 &&
         largest <=
             (arithmeticOf(op) == Arithmetic::Mul ? 1 << kTileBits : kTileBits);
}

/// Whether an index that has overflowed is still out of range after this use.
bool keepsOverflow(OpOperand &use) {
  using enum Arithmetic;
  Operation *op = use.getOwner();
  if (kindOf(op) == OpKind::Load)
    return use.getOperandNumber() == 0;
  return llvm::is_contained({Add, Mul, AddPointer}, arithmeticOf(op)) ||
         (isNamed(op, {"arith.divsi", "arith.shrsi", "arith.extsi"}) &&
          use.getOperandNumber() == 0);
}

} // namespace

void Runs::Facts::meet(const Facts &other) {
  for (unsigned dim = 0; dim < equal.size(); ++dim) {
    equal[dim] = std::min(equal[dim], other.equal[dim]);
    counting[dim] = std::min(counting[dim], other.counting[dim]);
  }
  divisor = std::min(divisor, other.divisor);
  isNonNegative &= other.isNonNegative;
  signMayWrap |= other.signMayWrap;
  runsMayWrap |= other.runsMayWrap;
}

Runs::Runs(ModuleOp module) {
  std::vector<Operation *> ops = opsInOrder(module);
  // A carried value starts with the facts of its initial one, and can only lose
  // them, so this ends.
  for (bool changed = true; changed;) {
    changed = false;
    for (Operation *op : ops) {
      if (kindOf(op) == OpKind::For)
        for (BlockArgument argument : op->getRegion(0).getArguments()) {
          Facts found = ofArgument(argument);
          auto [known, isNew] = facts.try_emplace(argument, found);
          found.meet(known->second);
          changed |= isNew || std::exchange(known->second, found) != found;
        }
      if (op->getNumResults() == 1 && !op->getNumRegions()) {
        Facts found = ofResult(op);
        facts[op->getResult(0)] = found;
      }
    }
  }
}

Runs::Facts Runs::unknown(Value value) {
  Shape ones(shapeOf(value).size(), 1);
  return {ones, ones};
}

Runs::Facts Runs::factsOf(Value value) const {
  if (auto known = facts.find(value); known != facts.end())
    return known->second;
  Facts result = unknown(value);
  if (isa<BlockArgument>(value) && !isTensor(value) && integerWidthOf(value) &&
      isPublic(value.getParentBlock()->getParentOp()))
    for (int64_t hint : hintOf(value, "divisibility"))
      result.divisor = divisorOf(hint);
  return result;
}

Runs::Facts Runs::ofOperand(OpOperand &operand) const {
  Facts found = factsOf(operand.get());
  return found.runsMayWrap && !keepsOverflow(operand) ? unknown(operand.get())
                                                      : found;
}

Runs::Facts Runs::ofArgument(BlockArgument argument) const {
  Operation *loop = argument.getOwner()->getParentOp();
  if (argument.getArgNumber() == 0) {
    Facts counter = factsOf(loop->getOperand(0));
    counter.divisor =
        std::min(counter.divisor, factsOf(loop->getOperand(2)).divisor);
    return counter;
  }
  auto [initial, yielded] = sourcesOf(argument);
  Facts result = factsOf(initial->get());
  if (facts.contains(argument))
    result.meet(factsOf(yielded->get()));
  return result;
}

Runs::Facts Runs::ofResult(Operation *op) const {
  Value value = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(value);
  Facts result = unknown(value);
  switch (kindOf(op)) {
  case OpKind::Constant:
    result.equal.assign(shape.begin(), shape.end());
    if (std::optional<int64_t> number = constantOf(op)) {
      result.divisor = divisorOf(*number);
      result.isNonNegative = *number >= 0 && integerWidthOf(value) > 1;
    }
    break;
  case OpKind::MakeRange:
    result.counting[0] = std::min(shape[0], divisorOf(rangeStartOf(op)));
    result.isNonNegative = rangeStartOf(op) >= 0;
    break;
  case OpKind::Splat:
    result = factsOf(op->getOperand(0));
    result.equal.assign(shape.begin(), shape.end());
    result.counting.assign(shape.size(), 1);
    break;
  case OpKind::Convert:
    return factsOf(op->getOperand(0));
  case OpKind::ExpandDims:
    result = factsOf(op->getOperand(0));
    for (Shape *runs : {&result.equal, &result.counting})
      runs->insert(runs->begin() + axisOf(op), 1);
    break;
  case OpKind::Broadcast:
    result = factsOf(op->getOperand(0));
    for (auto [dim, size] : llvm::enumerate(shapeOf(op->getOperand(0))))
      if (size == 1)
        result.equal[dim] = shape[dim];
    break;
  case OpKind::Trans: {
    Facts source = result = factsOf(op->getOperand(0));
    for (auto [to, from] : llvm::enumerate(transposeOrderOf(op))) {
      result.equal[to] = source.equal[from];
      result.counting[to] = source.counting[from];
    }
    break;
  }
  case OpKind::Load:
    return isPlainRead(op) ? ofElementwise(op) : result;
  case OpKind::Elementwise:
    // Assembly may read its thread's number.
    if (isNamed(op, {"tt.elementwise_inline_asm"}))
      break;
    result = ofElementwise(op);
    result.isNonNegative =
        isNamed(op, {"tt.get_program_id", "tt.get_num_programs"});
    if (op->getNumOperands() && integerWidthOf(value) &&
        integerWidthOf(op->getOperand(0)))
      addArithmetic(op, result);
    break;
  default:
    break;
  }
  return result;
}

Runs::Facts Runs::ofElementwise(Operation *op) const {
  Facts result = unknown(op->getResult(0));
  result.equal = Shape(shapeOf(op->getResult(0)));
  for (OpOperand &operand : op->getOpOperands()) {
    Facts found = ofOperand(operand);
    for (auto [run, other] : llvm::zip(result.equal, found.equal))
      run = std::min(run, other);
    result.runsMayWrap |= found.runsMayWrap && kindOf(op) != OpKind::Load;
  }
  return result;
}

void Runs::addArithmetic(Operation *op, Facts &result) const {
  using enum Arithmetic;
  Arithmetic arithmetic = arithmeticOf(op);
  Value right = op->getOperands().back();
  Facts a = ofOperand(op->getOpOperand(arithmetic == Select)),
        b = ofOperand(op->getOpOperands().back());
  unsigned width = integerWidthOf(op->getResult(0));
  bool bothNonNegative = a.isNonNegative && b.isNonNegative;
  bool staysNonNegative = bothNonNegative && width >= 32 && onlySteps(op);
  bool roundsDown =
      a.isNonNegative || isNamed(op, {"arith.divui", "arith.remui"});
  int64_t shift = constantOf(stripConverts(right).getDefiningOp()).value_or(0);
  int64_t power = int64_t(1) << std::clamp<int64_t>(shift, 0, 30);

  for (unsigned dim = 0; dim < result.equal.size(); ++dim) {
    // The runs of `counter` that no multiple of `step` cuts.
    auto uncut = [&](const Facts &counter, const Facts &step) {
      return std::min({counter.counting[dim], step.equal[dim], step.divisor});
    };
    int64_t &equal = result.equal[dim], &counting = result.counting[dim];
    if (arithmetic == Add)
      counting = std::max(uncut(a, b), uncut(b, a));
    else if (arithmetic == Sub || (arithmetic == Rem && roundsDown))
      counting = uncut(a, b);
    else if (arithmetic == Cast)
      counting = a.counting[dim];
    else if (arithmetic == Div && roundsDown)
      equal = std::max(equal, uncut(a, b));
    else if (arithmetic == ShiftRight)
      equal = std::max(equal, std::min(a.counting[dim], power));
    else if (arithmetic == Compare && comparisonOf(op) > Comparison::Ne)
      equal = std::max(equal, comparisonOf(op) == Comparison::Lt ||
                                      comparisonOf(op) == Comparison::Ge
                                  ? uncut(a, b)
                                  : uncut(b, a));
  }

  switch (arithmetic) {
  case Add:
    result.isNonNegative = staysNonNegative;
    [[fallthrough]];
  case Sub:
    result.divisor = std::min(a.divisor, b.divisor);
    break;
  case Mul:
  case ShiftLeft:
    result.divisor = a.divisor * (arithmetic == Mul ? b.divisor : power);
    result.isNonNegative = staysNonNegative;
    break;
  case Min:
  case Max:
  case Select:
    result.divisor = std::min(a.divisor, b.divisor);
    result.isNonNegative =
        bothNonNegative ||
        (isNamed(op, {"arith.maxsi"}) && (a.isNonNegative || b.isNonNegative));
    break;
  case Div:
    result.isNonNegative = bothNonNegative;
    break;
  case Rem:
  case ShiftRight:
    result.isNonNegative = a.isNonNegative;
    break;
  case And:
    result.isNonNegative = a.isNonNegative || b.isNonNegative;
    break;
  case Cast:
    result.divisor = a.divisor;
    result.isNonNegative = isNamed(op, {"arith.extui"}) ||
                           (isNamed(op, {"arith.extsi"}) && a.isNonNegative);
    break;
  default:
    break;
  }

  result.signMayWrap = a.signMayWrap || b.signMayWrap ||
                       llvm::is_contained({Add, Mul, ShiftLeft}, arithmetic);
  result.runsMayWrap |= a.signMayWrap && isTensor(right) &&
                        isNamed(op, {"arith.divsi", "arith.remsi"});

  // No run may reach across the sign bit.
  int64_t limit = int64_t(1) << std::min(width - 1, 30u);
  result.divisor = std::min(result.divisor, limit);
  for (int64_t &run : result.counting)
    run = std::min(run, limit);
}

} // namespace triton_ext

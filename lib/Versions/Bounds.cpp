#include "Versions/Bounds.h"

#include "IR/Attributes.h"
#include "Loops/TiledLoop.h"

namespace triton_ext {

using enum Arithmetic;

static bool keepsElements(Operation *op) {
  return op && (repeatsElements(op) || arithmeticOf(op) == Cast ||
                kindOf(op) == OpKind::Reshape || kindOf(op) == OpKind::Trans);
}

/// The loop whose induction variable `value` is, or null.
static ForOp loopCounting(Value value) {
  ForOp loop = ForOp::owning(value);
  return loop && value == loop.getInductionVar() ? loop : ForOp();
}

bool Bounds::canBound(Value index) {
  if (auto found = boundable.find(index); found != boundable.end())
    return found->second;
  bool can = computeCanBound(index);
  return boundable[index] = can;
}

bool Bounds::boundsOperands(Value index) {
  auto op = index.getDefiningOp<BinaryOp>();
  return op && llvm::is_contained({Add, Mul}, arithmeticOf(op)) &&
         !RunTimeTest::isSameInAllPrograms(index) && canBound(op.getLhs()) &&
         canBound(op.getRhs());
}

bool Bounds::computeCanBound(Value index) {
  if (integerWidthOf(index) < 32)
    return false;
  if (std::optional<int64_t> number = constantOf(index))
    return llvm::isUInt<31>(*number);
  if (boundsOperands(index) || test.mayRead(index) ||
      isProgramId(index.getDefiningOp()))
    return true;
  auto canBoundAll = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value value) { return canBound(value); });
  };
  if (ForOp loop = loopCounting(index))
    return canBoundAll(loop->getOperands().take_front(3));
  Operation *op = index.getDefiningOp();
  if (kindOf(op) == OpKind::MakeRange)
    return rangeStartOf(op) >= 0;
  switch (arithmeticOf(op)) {
  case Div:
  case Rem:
    return constantOf(op->getOperand(1)) != 0 &&
           (constantOf(op->getOperand(1)) ||
            test.mayRead(stripRepeats(op->getOperand(1)))) &&
           canBoundAll(op->getOperands());
  case Min:
  case Max:
  case Select:
    return canBoundAll(op->getOperands().take_back(2));
  default:
    return keepsElements(op) && canBound(op->getOperand(0));
  }
}

Value Bounds::wide(int64_t number) {
  return test.builder.integer(
      IntegerType::get(test.builder.location.getContext(), 64), number);
}

Value Bounds::check(Value number) {
  if (!constantOf(number) || !llvm::isUInt<31>(*constantOf(number)))
    checked.insert(number);
  return number;
}

Value Bounds::upperBound(Value index) {
  if (Value known = upperBounds.lookup(index))
    return known;
  Value bound = computeUpperBound(index);
  return upperBounds[index] = bound;
}

Value Bounds::computeUpperBound(Value index) {
  TtirBuilder &builder = test.builder;
  if (std::optional<int64_t> number = constantOf(index))
    return wide(*number);
  if (!boundsOperands(index) && test.mayRead(index))
    return check(builder.resize(test.atEntry(index),
                                IntegerType::get(index.getContext(), 64)));
  if (ForOp loop = loopCounting(index)) {
    require(loop.getLowerBound());
    Value end = checkedUpperBound(loop.getUpperBound());
    // The last step must not wrap around either.
    check(builder.add(end, checkedUpperBound(loop.getStep())));
    return end;
  }
  Operation *op = index.getDefiningOp();
  if (kindOf(op) == OpKind::MakeRange)
    return wide(rangeStartOf(op) + shapeOf(index)[0] - 1);
  if (isProgramId(op))
    return lastProgram(op);
  if (keepsElements(op))
    return upperBound(op->getOperand(0));

  Value left = op->getOperand(op->getNumOperands() - 2),
        right = op->getOperands().back();
  // A chain of sums cannot overflow, and its end exceeds every link.
  Value a = arithmeticOf(op) == Add ? upperBound(left)
                                    : checkedUpperBound(left),
        b = checkedUpperBound(right);
  switch (arithmeticOf(op)) {
  case Add:
    return builder.add(a, b);
  case Mul:
    return check(builder.multiply(a, b));
  case Div:
    requirePositive(stripRepeats(right));
    return quotientBound(index, a, b);
  case Rem:
    requirePositive(stripRepeats(right));
    return b;
  default:
    return builder.apply("arith.maxsi", {a, b});
  }
}

Value Bounds::lastProgram(Operation *programId) {
  Value one = wide(1);
  Value count = test.builder.createValue("tt.get_num_programs", {},
                                         programId->getResult(0).getType(),
                                         propertiesOf(programId).getValue());
  return test.builder.subtract(test.builder.resize(count, one.getType()), one);
}

/// Takes the bounds of the operands, of which the divisor's is exact.
Value Bounds::quotientBound(Value quotient, Value dividend, Value divisor) {
  TtirBuilder &builder = test.builder;
  if (constantOf(divisor))
    return builder.apply("arith.divui", {dividend, divisor});
  // A tile's quotient is not worth a division in the test. A scalar's tends to
  // number large pieces of an array.
  if (isTensor(quotient))
    return dividend;
  Type word = IntegerType::get(quotient.getContext(), 32);
  Value nonZero = builder.apply(
      "arith.maxui", {builder.resize(divisor, word), builder.integer(word, 1)});
  Value bound =
      builder.apply("arith.divui", {builder.resize(dividend, word), nonZero});
  return builder.cast("arith.extui", bound, dividend.getType());
}

void Bounds::requirePositive(Value scalar) {
  // The bound of a scalar that the test may read is that scalar itself.
  if (!constantOf(scalar))
    check(test.builder.subtract(checkedUpperBound(scalar), wide(1)));
}

void Bounds::finish() {
  if (checked.empty())
    return;
  Value bits = checked.front();
  for (Value number : llvm::drop_begin(checked))
    bits = test.builder.apply("arith.ori", {bits, number});
  Value high = test.builder.apply("arith.shrui", {bits, wide(31)});
  test.require(test.builder.compare(Comparison::Eq, high, wide(0)));
  checked.clear();
}

} // namespace triton_ext

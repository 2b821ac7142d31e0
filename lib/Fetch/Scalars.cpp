#include "Fetch/Scalars.h"

#include "Fetch/PlainLoop.h"

namespace triton_ext {

static Type integerType(Value like, unsigned width) {
  return IntegerType::get(like.getContext(), width);
}

Value Scalars::number(int64_t value) {
  auto attribute = IntegerAttr::get(integerType(loop.getStep(), 64), value);
  Value &constant = constants[attribute];
  if (!constant) {
    constant = builder.constant(attribute.getType(), attribute);
    widths[constant] = attribute.getValue().getSignificantBits();
  }
  return constant;
}

Value Scalars::truth(bool isTrue) {
  IntegerAttr attribute = BoolAttr::get(loop->getContext(), isTrue);
  Value &constant = constants[attribute];
  if (!constant)
    constant = builder.constant(attribute.getType(), attribute);
  return constant;
}

Value Scalars::hoist(Value scalar) {
  if (!isInside(loop, scalar))
    return scalar;
  if (auto found = hoisted.find(scalar); found != hoisted.end())
    return found->second;
  Operation *op = scalar.getDefiningOp();
  // A branch may be what keeps a divisor from being zero.
  if (!op || !mayRunEarly(op) ||
      (op->getParentOp() != loop && infoOf(op).cost == CostClass::Division))
    return {};
  SmallVector<Value, 3> operands = llvm::map_to_vector<3>(
      op->getOperands(), [&](Value operand) { return hoist(operand); });
  return hoisted[scalar] = llvm::is_contained(operands, Value())
                               ? Value()
                               : builder.copy(op, operands, {})->getResult(0);
}

Value Scalars::read(Value scalar) {
  unsigned width = integerWidthOf(scalar);
  if (std::optional<int64_t> known = constantOf(scalar))
    return number(llvm::SignExtend64(*known, width));
  if (Operation *op = scalar.getDefiningOp(); isSignExtension(op))
    return read(op->getOperand(0));
  Value early = hoist(scalar);
  if (!early || (!width && !holdsPointers(scalar.getType())))
    return {};
  StringRef name = width ? "arith.extsi" : "tt.ptr_to_int";
  Value wide = once(name, early, {}, [&] {
    return builder.cast(name, early, integerType(early, 64));
  });
  widths[wide] = width ? width : 64;
  return wide;
}

Value Scalars::once(StringRef name, Value a, Value b,
                    function_ref<Value()> write) {
  Value &result = written[{name, a, b}];
  return result ? result : result = write();
}

Value Scalars::apply(StringRef name, Value a, Value b, unsigned width) {
  Value result = once(name, a, b, [&] { return builder.apply(name, {a, b}); });
  widths[result] = std::min(width, 64u);
  return result;
}

Value Scalars::add(Value a, Value b) {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  return x && y   ? number(uint64_t(*x) + *y)
         : x == 0 ? b
         : y == 0
             ? a
             : apply("arith.addi", a, b, std::max(widthOf(a), widthOf(b)) + 1);
}

Value Scalars::subtract(Value a, Value b) {
  if (std::optional<int64_t> y = constantOf(b))
    return add(a, number(-uint64_t(*y)));
  return apply("arith.subi", a, b, std::max(widthOf(a), widthOf(b)) + 1);
}

Value Scalars::multiply(Value a, Value b) {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  return x && y             ? number(uint64_t(*x) * *y)
         : x == 1 || y == 0 ? b
         : y == 1 || x == 0
             ? a
             : apply("arith.muli", a, b, widthOf(a) + widthOf(b));
}

Value Scalars::min(Value a, Value b) {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  return a == b ? a
         : x && y
             ? number(std::min(*x, *y))
             : apply("arith.minsi", a, b, std::max(widthOf(a), widthOf(b)));
}

Value Scalars::max(Value a, Value b) {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  return a == b ? a
         : x && y
             ? number(std::max(*x, *y))
             : apply("arith.maxsi", a, b, std::max(widthOf(a), widthOf(b)));
}

Value Scalars::divide(Value a, Value b) {
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  if (y == 1 || (x && y > 0))
    return y == 1 ? a : number(*x / *y);
  // A GPU divides 64-bit integers in a long routine.
  Type narrow = integerType(a, 32);
  Value divisor = builder.apply(
      "arith.maxsi", {builder.resize(b, narrow), builder.integer(narrow, 1)});
  return read(
      builder.apply("arith.divui", {builder.resize(a, narrow), divisor}));
}

Value Scalars::compare(Comparison how, Value a, Value b) {
  constexpr StringLiteral kNames[] = {"==", "!=", "<", "<=", ">", ">="};
  std::optional<int64_t> x = constantOf(a), y = constantOf(b);
  if (a == b || (x && y))
    return truth(holds(how, x, y));
  return once(kNames[unsigned(how)], a, b,
              [&] { return builder.compare(how, a, b); });
}

Value Scalars::fits(Value value, unsigned bits) {
  return widthOf(value) <= bits
             ? truth(true)
             : both(isAtMost(number(llvm::minIntN(bits)), value),
                    isAtMost(value, number(llvm::maxIntN(bits))));
}

Value Scalars::both(Value a, Value b) {
  return a == truth(true) || b == truth(false)   ? b
         : b == truth(true) || a == truth(false) ? a
                                                 : apply("arith.andi", a, b, 1);
}

Value Scalars::either(Value a, Value b) {
  return a == truth(false) || b == truth(true)   ? b
         : b == truth(false) || a == truth(true) ? a
                                                 : apply("arith.ori", a, b, 1);
}

} // namespace triton_ext

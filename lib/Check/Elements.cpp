#include "Check/Elements.h"

#include "llvm/Support/xxhash.h"

#include <cmath>

namespace triton_ext {

Elements Elements::uninitialized(Basis varying) {
  Elements result;
  result.varying = varying;
  result.cells.reset(new Cell[result.size()]);
  return result;
}

Elements Elements::splat(Cell cell) {
  Elements result = uninitialized(0);
  result[0] = cell;
  return result;
}

Elements Elements::spreadOver(Basis bits) const {
  if (!(bits & ~varying))
    return *this;
  // Each bit doubles a list of indices, which then become the cells.
  Elements result = uninitialized(varying | bits);
  Cell *out = &result[0];
  size_t filled = 1, stride = 1;
  out[0] = 0;
  for (Basis left = result.varying; left; left &= left - 1, filled *= 2) {
    size_t step =
        varying & left & -left ? std::exchange(stride, stride * 2) : 0;
    for (size_t i = 0; i < filled; ++i)
      out[filled + i] = out[i] + step;
  }
  for (size_t i = 0; i < filled; ++i)
    out[i] = cells[out[i]];
  return result;
}

Elements Elements::half(Basis bit, bool isSet) const {
  if (!(varying & bit))
    return *this;
  Elements result = uninitialized(varying ^ bit);
  size_t run = size_t(1) << std::popcount(varying & (bit - 1));
  for (size_t i = 0, size = result.size(); i < size; ++i)
    result[i] = cells[i + (i & -run) + isSet * run];
  return result;
}

Elements Elements::part(bool isSecond) const {
  Elements result = half(1, isSecond);
  result.varying /= 2;
  return result;
}

Elements Elements::transposed(ArrayRef<int64_t> shape,
                              ArrayRef<unsigned> order) const {
  Elements result = uninitialized(transposeIndex(shape, order, varying));
  // Each bit doubles the list of the places that the cells go to.
  std::vector<size_t> places = {0};
  for (Basis left = varying; left; left &= left - 1) {
    Basis moved = transposeIndex(shape, order, left & -left);
    size_t step = size_t(1) << std::popcount(result.varying & (moved - 1));
    for (size_t i = 0, filled = places.size(); i < filled; ++i)
      places.push_back(places[i] + step);
  }
  for (auto [index, place] : llvm::enumerate(places))
    result[place] = cells[index];
  return result;
}

Elements join(const Elements &first, const Elements &second) {
  Elements even = first.spreadOver(second.varying),
           odd = second.spreadOver(first.varying),
           result = Elements::uninitialized(2 * even.varying + 1);
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = (i % 2 ? odd : even)[i / 2];
  return result;
}

Elements gather(const Elements &source, ArrayRef<int64_t> sourceShape,
                const Elements &indices, ArrayRef<int64_t> shape,
                unsigned axis) {
  Elements all = source.spreadOver((Basis(1) << indexBits(sourceShape)) - 1),
           picks = indices.spreadOver((Basis(1) << indexBits(shape)) - 1),
           result = Elements::uninitialized(picks.varying);
  size_t inner = strideOf(shape, axis), length = sourceShape[axis];
  unsigned rowBits = indexBits(shape.drop_front(axis));
  for (size_t i = 0, size = result.size(); i < size; ++i)
    result[i] =
        all[((i >> rowBits) * length + (picks[i] & (length - 1))) * inner +
            (i & (inner - 1))];
  return result;
}

/// Applies `function` to three cells at a time. The last operand stands in for
/// any that are missing.
template <typename Function>
static Elements map(ArrayRef<Elements> operands, Function function) {
  Basis varying = 0;
  for (const Elements &operand : operands)
    varying |= operand.varying;
  Elements spread[3], result = Elements::uninitialized(varying);
  const Cell *in[3];
  size_t masks[3];
  for (size_t i = 0; i < 3; ++i) {
    const Elements *operand = &operands[std::min(i, operands.size() - 1)];
    if (i < operands.size() && operand->varying && operand->varying != varying)
      operand = &(spread[i] = operand->spreadOver(varying));
    in[i] = operand->cells.get();
    masks[i] = operand->size() - 1;
  }
  Cell *out = &result[0];
  auto [a, b, c] = in;
  auto [aMask, bMask, cMask] = masks;
  for (size_t i = 0, size = result.size(); i < size; ++i)
    out[i] = function(a[i & aMask], b[i & bMask], c[i & cMask]);
  return result;
}

Elements select(const Elements &condition, const Elements &ifTrue,
                const Elements &ifFalse) {
  if (!condition.varying)
    return condition[0] ? ifTrue : ifFalse;
  return map({condition, ifTrue, ifFalse},
             [](Cell a, Cell b, Cell c) { return (a & b) | (~a & c); });
}

static unsigned widthOf(Value value) {
  unsigned bits = integerWidthOf(value);
  return holdsFloats(value) ? 0 : bits && bits < 64 ? bits : 64;
}

Formula::Formula(OpResult result) : result(result), width(widthOf(result)) {
  Operation *op = result.getOwner();
  opcode = opcodeOf(op);
  arithmetic = arithmeticOf(op);
  isElementwise = kindOf(op) == OpKind::Elementwise && op->getNumOperands();
  if (isElementwise)
    operandWidth = widthOf(op->getOperand(0));
  readsUnsigned = isUnsigned(op);
  keepsNan = propagatesNan(op);
  stride =
      arithmetic == Arithmetic::AddPointer ? pointeeBytes(result.getType()) : 1;
  identity =
      scramble(llvm::xxh3_64bits(nameOf(op)) + result.getResultNumber()) +
      scramble(llvm::xxh3_64bits(stringOf(op, "symbol")) +
               llvm::xxh3_64bits(stringOf(op, "asm_string")));
  constexpr unsigned kOfIntegers[] = {2, 5, 1, 3, 4, 6},
                     kOfFloats[] = {0,  2,  4,  6, 1,  3,  5, 7,
                                    10, 12, 14, 9, 11, 13, 8, 15};
  if (opcode == Opcode::Compare)
    outcomes = operandWidth
                   ? kOfIntegers[unsigned(comparisonOf(op))]
                   : kOfFloats[integerOf(op, "predicate").value_or(0) & 15];
}

Elements Formula::apply(ArrayRef<Elements> operands) const {
  if (arithmetic == Arithmetic::Select)
    return select(operands[0], operands[1], operands[2]);
  std::optional<Elements> exact;
  if (isElementwise)
    exact = operandWidth ? applyToIntegers(operands) : applyToFloats(operands);
  return exact ? std::move(*exact) : applyArbitrary(operands);
}

std::optional<Elements>
Formula::applyToFloats(ArrayRef<Elements> operands) const {
#define REALS(expression)                                                      \
  map(operands, [keepsNan = keepsNan](Cell x, Cell y, Cell z) {                \
    [[maybe_unused]] double a = toReal(x), b = toReal(y), c = toReal(z);       \
    (void)keepsNan;                                                            \
    return toCell(expression);                                                 \
  })
  switch (opcode.value_or(Opcode::Input)) {
    using enum Opcode;
  case Add:
    return REALS(a + b);
  case Sub:
    return REALS(a - b);
  case Mul:
    return REALS(a * b);
  case Fma:
    return REALS(a * b + c);
  case Div:
    return REALS(a / b);
  case Negate:
    return REALS(-a);
  case Abs:
    return REALS(std::abs(a));
  case Exp:
    return REALS(std::exp(a));
  case Exp2:
    return REALS(std::exp2(a));
  case Min:
    return REALS(std::isnan(keepsNan ? b : a) ? b : std::min(a, b));
  case Max:
    return REALS(std::isnan(keepsNan ? b : a) ? b : std::max(a, b));
  case Cast:
    return operands[0];
  case Compare:
    return map(operands, [outcomes = outcomes](Cell x, Cell y, Cell) {
      double a = toReal(x), b = toReal(y);
      return -Cell(outcomes >> (!(a < b) + !(a <= b) + std::isunordered(a, b)) &
                   1);
    });
  default:
    return std::nullopt;
  }
#undef REALS
}

std::optional<Elements>
Formula::applyToIntegers(ArrayRef<Elements> operands) const {
  // With these bits alone, an operand reads as the op means it.
  uint64_t kept = readsUnsigned ? llvm::maxUIntN(operandWidth) : ~uint64_t(0);
  // With this bit flipped, the order of signed numbers is the op's.
  Cell flip = readsUnsigned ? INT64_MIN : 0;
  if (!width)
    return opcode != Opcode::Cast ? std::optional<Elements>()
                                  : map(operands, [=](Cell a, Cell, Cell) {
                                      return toCell(double(Cell(a & kept)));
                                    });
#define INTEGERS(expression)                                                   \
  map(operands, [=, *this, unused = 64 - width](Cell a, Cell b, Cell) {        \
    [[maybe_unused]] uint64_t x = a, y = b;                                    \
    return Cell(uint64_t(expression) << unused) >> unused;                     \
  })
  switch (arithmetic) {
    using enum Arithmetic;
  case Add:
  case AddPointer:
    return INTEGERS(x + y * stride);
  case Sub:
    return INTEGERS(x - y);
  case Mul:
    return INTEGERS(x * y);
  case Div:
    return INTEGERS(!b        ? 0
                    : flip    ? (x & kept) / (y & kept)
                    : b == -1 ? -x
                              : a / b);
  case Rem:
    return INTEGERS(!b        ? 0
                    : flip    ? (x & kept) % (y & kept)
                    : b == -1 ? 0
                              : a % b);
  case And:
    // Under a uniform mask that fails, loads and all their users cost nothing.
    for (const Elements &operand : operands)
      if (!operand.varying && !operand[0])
        return operand;
    return INTEGERS(x & y);
  case Or:
    return INTEGERS(x | y);
  case Xor:
    return INTEGERS(x ^ y);
  case ShiftLeft:
    return INTEGERS(x << y % 64);
  case ShiftRight:
    return INTEGERS(flip ? (x & kept) >> y % 64 : a >> y % 64);
  case Min:
    return INTEGERS(std::min(a ^ flip, b ^ flip) ^ flip);
  case Max:
    return INTEGERS(std::max(a ^ flip, b ^ flip) ^ flip);
  case Compare:
    return INTEGERS(outcomes >> (((a ^ flip) > (b ^ flip)) * 2 + (a == b)));
  case Cast:
    return INTEGERS(x & kept);
  default:
    return std::nullopt;
  }
#undef INTEGERS
}

Elements Formula::applyArbitrary(ArrayRef<Elements> operands) const {
  auto weight = [&](uint64_t index) {
    return 0.5 + scramble(identity + index) % 1024 / 1024.0;
  };
  Elements mix = Elements::splat(toCell(weight(0)));
  for (auto [number, operand] : llvm::enumerate(operands)) {
    bool isFloat = holdsFloats(result.getOwner()->getOperand(number));
    auto termOf = [=, factor = weight(number + 1)](Cell cell) {
      return factor * (isFloat ? toReal(cell) : double(cell % 1021));
    };
    if (isElementwise) {
      mix = map({mix, operand}, [=](Cell sum, Cell cell, Cell) {
        return toCell(toReal(sum) + termOf(cell));
      });
      continue;
    }
    // Each element of a dot or a histogram may depend on all of the operand's.
    Elements all =
        operand.spreadOver((Basis(1) << indexBits(shapeOf(
                                result.getOwner()->getOperand(number)))) -
                           1);
    double sum = 0;
    for (size_t i = 0, size = all.size(); i < size; ++i)
      sum += termOf(all[i]) * (weight(i) - 1) / std::sqrt(size);
    mix[0] = toCell(toReal(mix[0]) + sum);
  }
  return map(mix, [width = width](Cell cell, Cell, Cell) {
    double x = toReal(cell);
    x = std::isfinite(x) ? 1.5 + x / (1 + std::abs(x)) : 1;
    return width ? llvm::SignExtend64(Cell(x * 24), width) : toCell(x);
  });
}

} // namespace triton_ext

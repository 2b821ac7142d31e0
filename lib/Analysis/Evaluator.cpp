#include "Analysis/Evaluator.h"

#include "IR/ControlFlow.h"

#include <cmath>

namespace triton_ext {

using enum Opcode;

static unsigned arityOf(Opcode opcode) {
  if (opcode == Constant)
    return 0;
  if (llvm::is_contained({Negate, Abs, Exp, Exp2, Cast}, opcode))
    return 1;
  return opcode == Fma || opcode == Select ? 3 : 2;
}

static bool isScalar(Type type) {
  return isa<FloatType>(type) ||
         (type.isSignlessInteger() && type.getIntOrFloatBitWidth() &&
          type.getIntOrFloatBitWidth() <= 64);
}

/// `arith.cmpf` has seven ordered predicates after "false", and then the same
/// for unordered operands.
static bool comparesFloats(int64_t predicate, double a, double b) {
  constexpr int64_t kOrdered = 7, kTrue = 15;
  if (std::isnan(a) || std::isnan(b))
    return predicate > kOrdered;
  bool outcomes[] = {false, a == b, a > b, a >= b, a < b, a <= b, a != b};
  return predicate == kOrdered || predicate == kTrue ||
         outcomes[uint64_t(predicate) % kOrdered];
}

/// The opcodes that floats and integers share. A cast keeps `a`.
template <typename Number>
static Number computeCommon(Opcode opcode, Number a, Number b) {
  return opcode == Add   ? a + b
         : opcode == Sub ? a - b
         : opcode == Mul ? a * b
                         : a;
}

static double computeFloat(const Instruction &instruction, double a, double b,
                           double c) {
  switch (instruction.opcode) {
  case Fma:
    return a * b + c;
  case Div:
    return a / b;
  case Negate:
    return -a;
  case Abs:
    return std::abs(a);
  case Exp:
    return std::exp(a);
  case Exp2:
    return std::exp2(a);
  case Min:
  case Max:
    if (instruction.propagatesNan && (std::isnan(a) || std::isnan(b)))
      return NAN;
    return instruction.opcode == Min ? std::fmin(a, b) : std::fmax(a, b);
  default:
    return computeCommon(instruction.opcode, a, b);
  }
}

static uint64_t computeInteger(const Instruction &instruction, uint64_t a,
                               uint64_t b) {
  // Widening with the sign keeps the unsigned order too.
  bool isLess = instruction.isUnsigned ? a < b : int64_t(a) < int64_t(b);
  switch (instruction.opcode) {
  case Abs:
    return int64_t(a) < 0 ? -a : a;
  case And:
    return a & b;
  case Or:
    return a | b;
  case Xor:
    return a ^ b;
  case Min:
    return isLess ? a : b;
  case Max:
    return isLess ? b : a;
  default:
    return computeCommon(instruction.opcode, a, b);
  }
}

Evaluator::Evaluator(Operation *reduce) {
  Region &region = cast<ReduceOrScanOp>(reduce).getCombineOp();
  for (Value argument : region.getArguments()) {
    if (!isScalar(argument.getType()))
      unreadable = reduce;
    numbers[argument] = code.size();
    code.push_back({Input, nullptr, argument.getType(), {}});
  }
  results = addRegion(region);
  if (!unreadable && (results.size() != reduce->getNumOperands() ||
                      2 * results.size() != region.getNumArguments()))
    unreadable = reduce;
  values.resize(code.size());
}

Evaluator::Evaluator(ValueRange inputs, ValueRange outputs) {
  for (Value input : inputs) {
    numbers[input] = code.size();
    code.push_back({Input, nullptr, getElementTypeOrSelf(input), {}});
  }
  for (Value output : outputs) {
    addProducers(output);
    results.push_back(numbers.lookup(output));
  }
  values.resize(code.size());
}

void Evaluator::addProducers(Value value) {
  if (numbers.contains(value) || unreadable)
    return;
  auto result = dyn_cast<OpResult>(value);
  if (!result) {
    unreadable = value.getParentBlock()->getParentOp();
    return;
  }
  Operation *op = result.getOwner();
  OpKind kind = kindOf(op);
  SmallVector<Value, 3> operands = partsOf(value);
  bool repeats = repeatsElements(op);
  if (!repeats && kind != OpKind::If && !opcodeOf(op)) {
    unreadable = op;
    return;
  }
  for (Value operand : operands)
    addProducers(operand);
  auto own = llvm::map_to_vector<3>(
      operands, [&](Value operand) { return numbers.lookup(operand); });
  if (repeats) {
    numbers[value] = own.front();
  } else if (kind == OpKind::If) {
    numbers[value] = code.size();
    code.push_back({Select, op, getElementTypeOrSelf(value), own});
  } else {
    addOp(op);
  }
}

SmallVector<unsigned, 4> Evaluator::addRegion(Region &region) {
  if (region.empty())
    return {};
  Operation *last = &region.front().back();
  if (!region.hasOneBlock())
    unreadable = last;
  for (Operation &op : llvm::drop_end(region.front()))
    addOp(&op);
  return llvm::map_to_vector<4>(
      last->getOperands(), [&](Value value) { return numberOf(value, last); });
}

unsigned Evaluator::numberOf(Value value, Operation *user) {
  // Triton's canonicalizer moves constants out of the region.
  Operation *outer = value.getDefiningOp();
  if (!numbers.contains(value) && kindOf(outer) == OpKind::Constant)
    addOp(outer);
  if (!numbers.contains(value) && !unreadable)
    unreadable = user;
  return numbers.lookup(value);
}

void Evaluator::addOp(Operation *op) {
  if (unreadable)
    return;
  auto operands = llvm::map_to_vector<3>(
      op->getOperands(), [&](Value value) { return numberOf(value, op); });
  if (kindOf(op) == OpKind::If) {
    auto taken = addRegion(op->getRegion(0)),
         other = addRegion(op->getRegion(1));
    for (auto [result, a, b] : llvm::zip(op->getResults(), taken, other)) {
      numbers[result] = code.size();
      code.push_back({Select, op, result.getType(), {operands[0], a, b}});
    }
    return;
  }
  std::optional<Opcode> opcode = opcodeOf(op);
  if (!opcode || !isComputation(op) || op->getNumResults() != 1 ||
      operands.size() != arityOf(*opcode) ||
      !isScalar(getElementTypeOrSelf(op->getResult(0)))) {
    unreadable = op;
    return;
  }
  Instruction instruction{*opcode, op, getElementTypeOrSelf(op->getResult(0)),
                          operands};
  instruction.isUnsigned = isUnsigned(op);
  instruction.propagatesNan = propagatesNan(op);
  instruction.predicate = arithmeticOf(op) == Arithmetic::Compare
                              ? int64_t(comparisonOf(op))
                              : integerOf(op, "predicate").value_or(0);
  if (auto real = dyn_cast_or_null<FloatAttr>(constantAttrOf(op->getResult(0))))
    instruction.constant.real = real.getValueAsDouble();
  else if (opcode == Constant && !instruction.isFloat())
    instruction.constant.whole =
        llvm::SignExtend64(constantOf(op->getResult(0)).value_or(0),
                           instruction.type.getIntOrFloatBitWidth());
  numbers[op->getResult(0)] = code.size();
  code.push_back(instruction);
}

Scalar Evaluator::execute(const Instruction &instruction) const {
  if (instruction.opcode == Constant)
    return instruction.constant;
  ArrayRef<unsigned> operands = instruction.operands;
  const Instruction &source = code[operands.front()];
  Scalar a = values[operands.front()],
         b = values[operands[operands.size() > 1]], c = values[operands.back()];
  if (instruction.opcode == Select)
    return a.whole ? b : c;
  if (instruction.opcode == Compare) {
    auto how = Comparison(instruction.predicate);
    bool outcome =
        source.isFloat() ? comparesFloats(instruction.predicate, a.real, b.real)
        : instruction.isUnsigned ? holds<uint64_t>(how, a.whole, b.whole)
                                 : holds(how, a.whole, b.whole);
    return {0, -int64_t(outcome)};
  }
  if (instruction.opcode == Cast && !source.isFloat()) {
    if (instruction.isUnsigned)
      a.whole &= llvm::maxUIntN(source.type.getIntOrFloatBitWidth());
    a.real = a.whole;
  }
  if (instruction.isFloat())
    return {computeFloat(instruction, a.real, b.real, c.real), 0};
  return {0, llvm::SignExtend64(computeInteger(instruction, a.whole, b.whole),
                                instruction.type.getIntOrFloatBitWidth())};
}

Evaluator::Tuple Evaluator::runFrom(size_t first) {
  for (size_t i = first; i < code.size(); ++i)
    values[i] = execute(code[i]);
  return llvm::map_to_vector<4>(results,
                                [&](unsigned index) { return values[index]; });
}

Evaluator::Tuple Evaluator::run(ArrayRef<Scalar> inputs) {
  llvm::copy(inputs, values.begin());
  return runFrom(inputs.size());
}

Evaluator::Tuple Evaluator::combine(const Tuple &left, const Tuple &right) {
  llvm::copy(right, llvm::copy(left, values.begin()));
  return runFrom(2 * results.size());
}

bool isClose(Scalar a, Scalar b) {
  // Far above the rounding of doubles near one, and far below that of floats.
  constexpr double kTolerance = 1e-11;
  if (!std::isfinite(a.real) || !std::isfinite(b.real))
    return a.real == b.real || (std::isnan(a.real) && std::isnan(b.real));
  return a.whole == b.whole && std::abs(a.real - b.real) <=
                                   kTolerance * std::max(1.0, std::abs(a.real));
}

} // namespace triton_ext

#include "Advice/Facts.h"

#include "Analysis/Addresses.h"
#include "Analysis/AxisInfo.h"
#include "IR/Dependencies.h"
#include "IR/Divisions.h"
#include "IR/TtirBuilder.h"

#include <map>

namespace triton_ext {

/// Padding may add a third to a size, as from three fields to four.
static constexpr double kMostPadding = 4.0 / 3;

SetVector<Value> inputsOf(Operation *access, const ControlFlow &flow) {
  AddressOperands address = addressOperandsOf(access);
  auto isArithmetic = [](Operation *op) {
    return isComputation(op) && !op->getNumRegions() && !isIntToPointer(op);
  };
  SmallVector<Value> roots = {address.tensor};
  if (address.mask)
    roots.push_back(address.mask);
  SetVector<Value> inputs = dependenciesOf(roots, isArithmetic, &flow);
  for (size_t i = 0; i < inputs.size(); ++i)
    if (ForOp loop = ForOp::owning(inputs[i]))
      inputs.insert_range(dependenciesOf({loop.getLowerBound(), loop.getStep()},
                                         isArithmetic, &flow));
  return inputs;
}

Value stripRepeatsAndCasts(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    if (!repeatsElements(op) && arithmeticOf(op) != Arithmetic::Cast)
      break;
    value = op->getOperand(0);
  }
  return value;
}

OpOperand *strideOperandOf(Value scaled) {
  Operation *op = scaled.getDefiningOp();
  Arithmetic arithmetic = arithmeticOf(op);
  if (!isTensor(scaled) ||
      (arithmetic != Arithmetic::Mul && arithmetic != Arithmetic::ShiftLeft))
    return nullptr;
  for (OpOperand &operand : op->getOpOperands().drop_front(
           /*n=*/arithmetic == Arithmetic::ShiftLeft))
    if (Value factor = stripRepeatsAndCasts(operand.get());
        constantOf(factor) ? constantOf(factor) > 0 : !isTensor(factor))
      return &operand;
  return nullptr;
}

/// The kind of fact that a constant operand of `op` can be the subject of.
static std::optional<Fact::Kind> kindOfConstant(Operation *op) {
  using enum Arithmetic;
  if (llvm::is_contained({Add, Sub, AddPointer}, arithmeticOf(op)))
    return Fact::Offset;
  if (llvm::is_contained({Mul, Div, Rem, Compare}, arithmeticOf(op)))
    return Fact::Size;
  return std::nullopt;
}

/// The longest aligned run along `dim` in which sampled values rise by `step`.
static int64_t sampledRun(const Addresses &addresses, Value value, unsigned dim,
                          uint64_t step) {
  const Addresses::Samples &samples = addresses.offsets(value);
  int64_t run = 1, most = std::min(shapeOf(value)[dim], kVectorBytes);
  unsigned probe = 1 + llvm::Log2_32(strideOf(shapeOf(value), dim));
  while (run < most && samples[probe++] - samples[0] == run * step &&
         samples[0] * step % (2 * run) == 0)
    run *= 2;
  return run;
}

/// Adds the runs that `value` has for usual sizes, and that Triton loses.
static void addHiddenRuns(std::vector<Fact> &facts, Value value,
                          const AxisInfo &axes, const Addresses &addresses) {
  for (auto [dim, axis] : llvm::enumerate(axes.of(value))) {
    int64_t rising = sampledRun(addresses, value, dim, 1),
            level = sampledRun(addresses, value, dim, 0);
    if (rising > axis.contiguity && integerWidthOf(value) > 1)
      facts.push_back({Fact::Contiguous, value, {}, unsigned(dim), rising});
    if (level > axis.constancy)
      facts.push_back({Fact::Constant, value, {}, unsigned(dim), level});
  }
}

static void addFactsAbout(std::vector<Fact> &facts, Value value,
                          const AxisInfo &axes, const Addresses &addresses) {
  using enum Arithmetic;
  Operation *op = value.getDefiningOp();
  bool isAligned = axes.of(value).back().divisibility >= kVectorBytes;
  bool isRead = op && (isAccess(op) || isa<ReduceOrScanOp>(op));
  if (holdsPointers(value.getType())) {
    if (!isAligned && (!op || isRead || isIntToPointer(op)))
      facts.push_back({Fact::Pointer, value});
    return;
  }
  // Of a mask, it is a comparison that lacks a fact, and not their conjunction.
  if (!integerWidthOf(value) ||
      (integerWidthOf(value) == 1 && arithmeticOf(op) != Compare))
    return;
  if (!isAligned && arithmeticOf(op) != Compare) {
    if (!op || isAccess(op))
      facts.push_back({op ? Fact::Loaded : Fact::Argument, value});
    else if (!isTensor(value) &&
             (isRead || llvm::is_contained({Div, ShiftRight, And, Or, Xor},
                                           arithmeticOf(op))))
      facts.push_back({Fact::Computed, value});
    else if (kindOf(op) == OpKind::MakeRange)
      facts.push_back({Fact::Offset, value});
  }
  if (strideOperandOf(value))
    facts.push_back({Fact::UnitStride, value});
  else if (isTensor(value) && isa_and_nonnull<LoadOp>(op))
    facts.push_back(
        {Fact::LoadedRuns, value, {}, unsigned(shapeOf(value).size() - 1)});
  else if (isTensor(value) &&
           !llvm::is_contained({Other, Add, Sub, Mul, Cast}, arithmeticOf(op)))
    addHiddenRuns(facts, value, axes, addresses);
}

std::vector<Fact> possibleFacts(ModuleOp module, const ControlFlow &flow) {
  SetVector<Value> inputs;
  for (Operation *op : opsInOrder(module))
    if (isAccess(op) && addressOperandsOf(op))
      inputs.insert_range(inputsOf(op, flow));

  AxisInfo axes(module, flow);
  Addresses addresses(module, flow);
  std::vector<Fact> facts;
  // One `tl.constexpr` leaves several constants, of different shapes.
  std::map<std::pair<Fact::Kind, int64_t>, size_t> byNumber;
  for (Value value : inputs) {
    if (flow.mergeOf(value) || ForOp::owning(value))
      continue;
    addFactsAbout(facts, value, axes, addresses);
    Operation *op = value.getDefiningOp();
    std::optional<Fact::Kind> kind = kindOfConstant(op);
    if (!kind)
      continue;
    for (OpOperand &use : op->getOpOperands()) {
      Value constant = stripRepeatsAndCasts(use.get());
      int64_t number = constantOf(constant).value_or(0);
      // A small divisor counts fields or taps, which cannot be padded.
      if (number % kVectorBytes == 0 ||
          (number < kVectorBytes && isDivision(op)))
        continue;
      auto [entry, isNew] = byNumber.insert({{*kind, number}, facts.size()});
      if (isNew)
        facts.push_back({*kind, constant});
      facts[entry->second].uses.push_back(&use);
    }
  }
  llvm::stable_sort(facts, [](auto &a, auto &b) { return a.kind < b.kind; });
  return facts;
}

int64_t paddedNumber(const Fact &fact, int64_t multiple) {
  int64_t number = *constantOf(fact.value);
  // Different offsets must stay different, or their loads would become one.
  if (fact.kind == Fact::Offset)
    return number % multiple ? uint64_t(number) * multiple : number;
  if (number <= 0)
    return number;
  while (llvm::alignTo(number, multiple) > kMostPadding * number)
    multiple /= 2;
  return llvm::alignTo(number, multiple);
}

/// Sets a hint as `tl.multiple_of` and its kin do: along `dim`, or all axes.
static void hint(Value value, StringRef name, int64_t number,
                 std::optional<unsigned> dim = {}) {
  Builder builder(value.getContext());
  if (Operation *op = value.getDefiningOp()) {
    SmallVector<int32_t> numbers(std::max<size_t>(shapeOf(value).size(), 1),
                                 dim ? 1 : number);
    numbers[dim.value_or(0)] = number;
    op->setDiscardableAttr(name, builder.getI32TensorAttr(numbers));
    return;
  }
  auto argument = cast<BlockArgument>(value);
  Operation *function = argument.getOwner()->getParentOp();
  SmallVector<Attribute> all;
  if (auto old =
          dyn_cast_or_null<ArrayAttr>(attributeOf(function, "arg_attrs")))
    llvm::append_range(all, old);
  all.resize(argument.getOwner()->getNumArguments(),
             builder.getDictionaryAttr({}));
  Attribute &own = all[argument.getArgNumber()];
  NamedAttrList hints(dyn_cast<DictionaryAttr>(own));
  hints.set(name, builder.getI32IntegerAttr(number));
  own = hints.getDictionary(value.getContext());
  replaceAttribute(function, "arg_attrs", builder.getArrayAttr(all));
}

void assume(const Fact &fact, int64_t multiple, const IRMapping &copies) {
  Value value = copies.lookup(fact.value);
  for (OpOperand *use : fact.uses) {
    Operation *user =
        copies.lookup(use->getOwner()->getResult(0)).getDefiningOp();
    user->setOperand(
        use->getOperandNumber(),
        TtirBuilder(user, user->getLoc())
            .integer(use->get().getType(), paddedNumber(fact, multiple)));
  }
  int64_t run = std::min(multiple, fact.longestRun);
  switch (fact.kind) {
  case Fact::Pointer:
    return hint(value, kDivisibility, kVectorBytes);
  case Fact::Constant:
    return hint(value, kConstancy, run, fact.dim);
  case Fact::Contiguous:
  case Fact::LoadedRuns:
    hint(value, kContiguity, run, fact.dim);
    return hint(value, kDivisibility, run, fact.dim);
  case Fact::UnitStride: {
    Value index = value;
    while (OpOperand *stride = strideOperandOf(index))
      index = stride->getOwner()->getOperand(1 - stride->getOperandNumber());
    return value.replaceAllUsesWith(index);
  }
  default:
    if (fact.uses.empty())
      hint(value, kDivisibility, multiple);
  }
}

} // namespace triton_ext

#include "Versions/RunTimeTest.h"

#include "IR/ControlFlow.h"
#include "IR/Divisions.h"
#include "IR/Tags.h"
#include "Observable/Exposure.h"

namespace triton_ext {

static constexpr StringLiteral kTag = "condition";
/// Bounds the cost of a test, and the depth to which it is copied.
static constexpr size_t kMaxSlice = 64;

bool mayVersion(ModuleOp module) {
  if (!llvm::hasSingleElement(*module.getBody()))
    return false;
  Operation *function = &module.getBody()->front();
  if (kindOf(function) != OpKind::Func || !function->getRegion(0).hasOneBlock())
    return false;
  Block &body = function->getRegion(0).front();
  // Each version would give a descriptor a layout of its own.
  return kindOf(&body.back()) == OpKind::Return &&
         !body.back().getNumOperands() &&
         llvm::all_of(body.getArguments(), [](Value argument) {
           return !isTensor(argument) && (argument.getType().isIntOrFloat() ||
                                          holdsPointers(argument.getType()));
         });
}

bool isCondition(Operation *op) {
  return isAssume(op) && op->getNumOperands() == 1 && tagOf(op, kTag);
}

OwningOpRef<ModuleOp> copyTest(ModuleOp module) {
  OwningOpRef<ModuleOp> test = module.clone();
  Block &body = test->getBody()->front().getRegion(0).front();
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (op.use_empty() && !isCondition(&op))
      op.erase();
  return test;
}

/// An unused constant, which parts the test from the kernel's own ops.
static Operation *createEnd(ModuleOp module) {
  Operation &function = module.getBody()->front();
  TtirBuilder builder(&function.getRegion(0).front().front(),
                      withoutTags(function.getLoc()));
  return builder.integer(IntegerType::get(module.getContext(), 32), 0)
      .getDefiningOp();
}

RunTimeTest::RunTimeTest(ModuleOp module)
    : RunTimeTest(
          createEnd(module),
          llvm::any_of(opsOfType<ReduceOrScanOp>(module), isRoundingReduce)) {}

/// Whether `op` has a defined result for any operands, once `atEntry` has
/// guarded its divisor.
static bool maySpeculate(Operation *op) {
  Arithmetic arithmetic = arithmeticOf(op);
  if (arithmetic == Arithmetic::ShiftLeft ||
      arithmetic == Arithmetic::ShiftRight)
    return uint64_t(constantOf(op->getOperand(1)).value_or(-1)) <
           integerWidthOf(op->getResult(0));
  return arithmetic != Arithmetic::Other || kindOf(op) == OpKind::Constant ||
         isProgramId(op) || isNumPrograms(op);
}

static bool isKnown(Value scalar, bool mayUseProgramIds) {
  SetVector<Value> slice;
  slice.insert(scalar);
  for (size_t i = 0; i < slice.size(); ++i) {
    Value value = slice[i];
    Operation *op = value.getDefiningOp();
    if (i == kMaxSlice || (!mayUseProgramIds && isProgramId(op)) ||
        isTensor(value) ||
        !(integerWidthOf(value) || holdsPointers(value.getType())) ||
        !(op ? maySpeculate(op)
             : kindOf(value.getParentBlock()->getParentOp()) == OpKind::Func))
      return false;
    if (op)
      slice.insert_range(op->getOperands());
  }
  return true;
}

bool RunTimeTest::isKnownAtEntry(Value scalar) {
  return isKnown(scalar, /*mayUseProgramIds=*/true);
}

bool RunTimeTest::isSameInAllPrograms(Value scalar) {
  return isKnown(scalar, /*mayUseProgramIds=*/false);
}

Value RunTimeTest::atEntry(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (!op || copies.contains(scalar))
    return copies.lookupOrDefault(scalar);
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return atEntry(operand); });
  if (isDivision(op) && constantOf(operands[1]).value_or(0) <= 0) {
    Value one = builder.integer(scalar.getType(), 1);
    require(builder.compare(Comparison::Ge, operands[1], one));
    operands[1] = builder.apply("arith.maxsi", {operands[1], one});
  }
  Operation *copy = builder.copy(op, operands, {});
  copy->setLoc(builder.location);
  copies.map(scalar, copy->getResult(0));
  return copy->getResult(0);
}

SmallVector<OpOperand *> RunTimeTest::usesInKernel(Value value) const {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(value.getUses()),
      [&](OpOperand *use) { return !contains(use->getOwner()); });
}

void RunTimeTest::require(Value condition) {
  OpBuilder atEnd(end);
  OperationState state(builder.location, "llvm.intr.assume", condition, {});
  state.propertiesAttr = atEnd.getDictionaryAttr(
      atEnd.getNamedAttr("op_bundle_sizes", atEnd.getDenseI32ArrayAttr({})));
  Operation *op = atEnd.create(state);
  setTag(op, kTag, UnitAttr::get(op->getContext()));
}

} // namespace triton_ext

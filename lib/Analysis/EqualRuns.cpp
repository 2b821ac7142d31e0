#include "Analysis/EqualRuns.h"

#include "IR/Divisions.h"

namespace triton_ext {

using enum Arithmetic;

static bool mayOverflow(Operation *op) {
  return llvm::is_contained({Add, Sub, Mul, ShiftLeft}, arithmeticOf(op));
}

/// Whether `op` steps forward through an array, unlike a hash that is meant to
/// overflow: it scales by no more than a tile's size, and adds no huge number.
static bool stepsByTiles(BinaryOp op, const Signs &signs) {
  constexpr int64_t kTileBits = 16, kOffsetBits = 24;
  if (arithmeticOf(op) == Sub || integerWidthOf(op.getLhs()) < 32 ||
      std::max(signs.of(op.getLhs()), signs.of(op.getRhs())) !=
          Sign::NonNegative)
    return false;
  std::optional<int64_t> constant =
      std::max(constantOf(op.getLhs()), constantOf(op.getRhs()));
  if (arithmeticOf(op) == Add)
    return constant < 1 << kOffsetBits;
  return constant &&
         constant <= (arithmeticOf(op) == Mul ? 1 << kTileBits : kTileBits);
}

/// Whether an index that has overflowed is still out of range after this use.
static bool keepsOverflow(OpOperand &use) {
  using enum OpKind;
  Operation *op = use.getOwner();
  if (llvm::is_contained({Div, ShiftRight}, arithmeticOf(op)))
    return !isUnsigned(op) && use.getOperandNumber() == 0;
  return llvm::is_contained({Add, Mul, AddPointer}, arithmeticOf(op)) ||
         isSignExtension(op) ||
         llvm::is_contained({Convert, ExpandDims, Broadcast, Trans},
                            kindOf(op));
}

/// The signed quotients and remainders of tensors that may have overflowed,
/// and the addresses that are computed from them.
static SetVector<Value> findConditional(ModuleOp module,
                                        const ControlFlow &flow) {
  SmallVector<Value> sums, quotients;
  for (Operation *op : opsInOrder(module))
    if (mayOverflow(op) && arithmeticOf(op) != Sub)
      sums.push_back(op->getResult(0));
    else if (auto loop = dyn_cast<ForOp>(op))
      sums.push_back(loop.getInductionVar());
  SetVector<Value> overflowed = forwardSlice(sums, flow, [](OpOperand &use) {
    Operation *op = use.getOwner();
    return !isa<LoadOp>(op) &&
           (arithmeticOf(op) != Select || use.getOperandNumber());
  });
  for (BinaryOp op : opsOfType<BinaryOp>(module))
    if (isDivision(op) && !isUnsigned(op) && isTensor(op.getLhs()) &&
        overflowed.contains(op.getLhs()))
      quotients.push_back(op->getResult(0));
  return forwardSlice(quotients, flow, keepsOverflow);
}

EqualRuns::EqualRuns(ModuleOp module)
    : flow(module), conditional(findConditional(module, flow)),
      signs(module, flow,
            [&](const Signs &known, Operation *op) {
              return hidesOverflow(op) ||
                     (mayOverflow(op) &&
                      !stepsByTiles(cast<BinaryOp>(op), known));
            }),
      axes(module, flow, signs,
           [&](auto &, Value value, AxisInfo::Axes &found) {
             if (value.getDefiningOp() && !flow.mergeOf(value))
               dropUntrusted(value.getDefiningOp(), found);
           }) {}

void EqualRuns::dropUntrusted(Operation *op, AxisInfo::Axes &found) const {
  // Assembly may read its thread's id, and no rewrite sees through a reshape.
  bool dropsAll = hidesOverflow(op) || isInlineAssembly(op) ||
                  kindOf(op) == OpKind::Reshape ||
                  (isa<LoadOp>(op) && !isPlainRead(op));
  // A choice between two indices may hide that one of them has overflowed.
  bool chooses = llvm::is_contained({Select, Min, Max}, arithmeticOf(op));
  for (Axis &axis : found)
    if (dropsAll || (chooses && axis.contiguity > 1))
      axis = {};
}

/// Whether `op` may turn an overflowed index into a wrong but harmless value.
bool EqualRuns::hidesOverflow(Operation *op) const {
  auto load = dyn_cast<LoadOp>(op);
  return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
    return conditional.contains(use.get()) && !keepsOverflow(use) &&
           !(load && use.get() == load.getPtr());
  });
}

Shape EqualRuns::of(Value value) const {
  Shape runs(shapeOf(value).size(), 1);
  if (!conditional.contains(value))
    for (auto [run, axis] : llvm::zip(runs, axes.of(value)))
      run = axis.constancy;
  return runs;
}

} // namespace triton_ext

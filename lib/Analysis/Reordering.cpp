#include "Analysis/Reordering.h"

#include "IR/ControlFlow.h"
#include "IR/Ops.h"

namespace triton_ext {
namespace {

/// For each bit of a row-major index of the operand, the result's bit that it
/// becomes when registers are simply relabelled.
using Permutation = SmallVector<std::pair<Basis, Basis>>;

Permutation permutationOf(Operation *op, Layouts &layouts) {
  LinearLayout in =
      layouts.of(op->getOperand(0))->linear.withoutDuplicateRegisters();
  LinearLayout out =
      layouts.of(op->getResult(0))->linear.withoutDuplicateRegisters();
  // A cat's second operand follows the first in each thread's registers.
  if (kindOf(op) == OpKind::Cat)
    in.reg.push_back(Basis(1) << indexBits(in.shape));
  Permutation moved;
  for (auto level : {&LinearLayout::reg, &LinearLayout::lane,
                     &LinearLayout::warp, &LinearLayout::block})
    for (auto [from, to] : llvm::zip(in.*level, out.*level))
      if (from != to)
        moved.emplace_back(from, to);
  llvm::sort(moved);
  return moved;
}

} // namespace

bool permuteAlike(Operation *a, Operation *b, Layouts &layouts) {
  return permutationOf(a, layouts) == permutationOf(b, layouts);
}

Operation *
findPartedReshapes(ModuleOp module, Layouts &layouts,
                   function_ref<bool(Operation *)> isSubject,
                   function_ref<bool(Operation *, Operation *)> excuses) {
  using enum OpKind;
  // For each value, a reshape that decided the order of its elements.
  DenseMap<Value, Operation *> deciders;
  for (Operation *op : opsInOrder(module)) {
    OpKind kind = kindOf(op);
    if (kind == Reshape && (isSubject ? isSubject(op) : mayReorder(op)))
      deciders[op->getResult(0)] = op;
    if (deciders.empty() ||
        !llvm::is_contained(
            {Convert, Elementwise, Reduce, Scan, Store, Atomic, Join}, kind))
      continue;
    Operation *first = nullptr;
    for (Value operand : op->getOperands()) {
      Operation *reshape = deciders.lookup(operand);
      if (!first)
        first = reshape;
      else if (reshape && !permuteAlike(first, reshape, layouts) &&
               !(excuses && excuses(first, reshape)))
        return reshape;
    }
    if (first && kind != Reduce)
      for (Value result : op->getResults())
        deciders[result] = first;
  }
  return nullptr;
}

} // namespace triton_ext

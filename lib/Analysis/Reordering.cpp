#include "Analysis/Reordering.h"

#include "IR/ControlFlow.h"

namespace triton_ext {

/// For each bit of a row-major index of the operand, the result's bit that it
/// becomes when registers are simply relabelled.
using Permutation = SmallVector<std::pair<Basis, Basis>>;

static Permutation permutationOf(Operation *op, Layouts &layouts) {
  LinearLayout in = layouts.ofSource(op)->linear.withoutDuplicateRegisters();
  LinearLayout out = layouts.ofResult(op)->linear.withoutDuplicateRegisters();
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

/// Whether some result of a reduce depends on another's operand.
static bool mixesOperands(ReduceOp reduce) {
  if (!reduce.getCombineOp().hasOneBlock())
    return true;
  Block &body = reduce.getCombineOp().front();
  DenseMap<Value, unsigned> sources;
  for (BlockArgument argument : body.getArguments())
    sources[argument] = argument.getArgNumber() % reduce->getNumOperands();
  auto isFromOther = [&](Value value, unsigned source) {
    return sources.contains(value) && sources.at(value) != source;
  };
  for (Operation &op : body.without_terminator()) {
    if (op.getNumRegions())
      return true;
    for (Value operand : op.getOperands())
      if (sources.contains(operand))
        for (Value result : op.getResults()) {
          unsigned source = sources.at(operand);
          if (isFromOther(result, source))
            return true;
          sources[result] = source;
        }
  }
  return llvm::any_of(llvm::enumerate(body.back().getOperands()), [&](auto it) {
    return isFromOther(it.value(), it.index());
  });
}

/// Triton itself lets a flat reshape reorder if only reduces take it.
static bool feedsOnlyReduces(Value value) {
  return allUsersPastConverts(value, [](Operation *user) {
    return kindOf(user) == OpKind::Reduce || kindOf(user) == OpKind::Histogram;
  });
}

/// Whether a reduce takes one operand from a reshape that permutes, and another
/// that is neither permuted nor uniform.
static bool separatesOperands(ReduceOp reduce, Layouts &layouts) {
  bool permutes = false, stays = false;
  for (Value operand : reduce->getOperands()) {
    Operation *op = producerOf(operand);
    if (op && mayReorder(op))
      permutes |= shapeOf(operand).size() == 1 &&
                  feedsOnlyReduces(op->getResult(0)) &&
                  !permutationOf(op, layouts).empty();
    else
      stays |=
          !llvm::is_contained({OpKind::Constant, OpKind::Splat}, kindOf(op));
  }
  return permutes && stays && mixesOperands(reduce);
}

bool permuteAlike(Operation *a, Operation *b, Layouts &layouts) {
  return permutationOf(a, layouts) == permutationOf(b, layouts);
}

Operation *
findMismatchedReshapes(ModuleOp module, Layouts &layouts,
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

bool separatesKeysFromPayloads(ModuleOp module, Layouts &layouts) {
  return findMismatchedReshapes(module, layouts) ||
         llvm::any_of(opsOfType<ReduceOp>(module), [&](ReduceOp reduce) {
           return separatesOperands(reduce, layouts);
         });
}

} // namespace triton_ext

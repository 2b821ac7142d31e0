#include "Check/Difference.h"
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

SmallVector<const Layout *> layoutsOf(ValueRange values, Layouts &layouts) {
  SmallVector<const Layout *> found;
  for (Value value : values)
    if (const Layout *layout = layouts.of(value))
      found.push_back(layout);
  return found;
}

bool isSliceOf(const Layout *slice, const Layout *whole, unsigned dim) {
  const Encoding &encoding = *slice->encoding;
  return !whole->known ||
         (encoding.kind == Encoding::Slice && encoding.slicedDim == dim &&
          encoding.parent == whole->encoding);
}

bool equivalent(const std::optional<LinearLayout> &a, const Layout *b) {
  return a && a->withoutDuplicateRegisters() ==
                  b->linear.withoutDuplicateRegisters();
}

bool isConsistent(Operation *op, Layouts &layouts) {
  OpKind kind = kindOf(op);
  if (kind == OpKind::Unknown || kind >= OpKind::For || kind == OpKind::Dot ||
      kind == OpKind::Convert)
    return true;
  auto operands = layoutsOf(op->getOperands(), layouts);
  auto results = layoutsOf(op->getResults(), layouts);
  if (kind == OpKind::Gather)
    operands.erase(operands.begin());
  if (!llvm::all_equal(operands) || !llvm::all_equal(results))
    return false;
  if (operands.empty() || results.empty() || !operands[0]->known ||
      !results[0]->known)
    return true;

  const Layout *in = operands[0], *out = results[0];
  switch (kind) {
  case OpKind::Reduce:
    return isSliceOf(out, in, axisOf(op));
  case OpKind::ExpandDims:
    return isSliceOf(in, out, axisOf(op));
  case OpKind::Broadcast:
    return equivalent(linearize(*out->encoding, in->shape()), in);
  case OpKind::Reshape:
    return mayReorder(op) || equivalent(in->linear.reshaped(out->shape()), out);
  case OpKind::Trans:
    return equivalent(in->linear.transposed(transposeOrderOf(op)), out);
  case OpKind::Join:
    return equivalent(out->linear.split(), in);
  case OpKind::Split:
    return equivalent(in->linear.split(), out);
  case OpKind::Cat:
  case OpKind::Histogram:
    return true;
  default:
    return in == out;
  }
}

/// Whether `op` may mean something else in other layouts.
bool dependsOnLayout(Operation *op) {
  return kindOf(op) == OpKind::Unknown || hasEfficientLayout(op);
}

bool readsConvert(Operation *op) {
  return stripConverts(op->getOperand(0)) != op->getOperand(0);
}

bool keptLayouts(Operation *before, Operation *after, Layouts &layouts) {
  return layoutsOf(before->getOperands(), layouts) ==
             layoutsOf(after->getOperands(), layouts) &&
         layoutsOf(before->getResults(), layouts) ==
             layoutsOf(after->getResults(), layouts);
}

/// Tracks, for each value, a reshape that decided the order of its elements.
class Siblings {
public:
  Siblings(const Matches &matches, Layouts &layouts) : layouts(layouts) {
    for (auto [before, after] : matches)
      if (kindOf(before) == OpKind::Reshape && mayReorder(before))
        originals[after] = before;
  }

  /// Where two such values meet element by element, their reshapes must permute
  /// alike if they did before.
  void visit(Operation *op) {
    if (originals.contains(op)) {
      deciders[op->getResult(0)] = op;
      return;
    }
    using enum OpKind;
    if (originals.empty() || !llvm::is_contained({Convert, Elementwise, Reduce,
                                                  Scan, Store, Atomic, Join},
                                                 kindOf(op)))
      return;
    Operation *first = nullptr;
    for (Value operand : op->getOperands()) {
      Operation *reshape = deciders.lookup(operand);
      if (!first)
        first = reshape;
      else if (reshape && !permuteAlike(first, reshape) &&
               permuteAlike(originals.at(first), originals.at(reshape)))
        throw Difference{reshape,
                         "permutes its elements differently from its sibling"};
    }
    if (first && kindOf(op) != Reduce)
      for (Value result : op->getResults())
        deciders[result] = first;
  }

private:
  bool permuteAlike(Operation *a, Operation *b) {
    return permutationOf(a, layouts) == permutationOf(b, layouts);
  }

  Layouts &layouts;
  DenseMap<Operation *, Operation *> originals;
  DenseMap<Value, Operation *> deciders;
};

} // namespace

void checkLayouts(const Matches &matches, ModuleOp module, Layouts &layouts) {
  Siblings siblings(matches, layouts);
  for (Operation *op : opsInOrder(module)) {
    if (!isConsistent(op, layouts))
      throw Difference{
          op, "has operands and results whose layouts do not fit together"};
    siblings.visit(op);
  }

  ControlFlow flow(module);
  for (const Merge &merge : flow.merges()) {
    SmallVector<Value> values(merge.targets.begin(), merge.targets.end());
    for (OpOperand *source : merge.sources)
      values.push_back(source->get());
    if (!llvm::all_equal(layoutsOf(values, layouts)))
      throw Difference{merge.owner, "carries one value in different layouts"};
  }

  for (auto [before, after] : matches) {
    if (dependsOnLayout(before) && !keptLayouts(before, after, layouts))
      throw Difference{after, "changed layouts that its meaning may depend on"};
    if (kindOf(before) == OpKind::Reshape && hasEfficientLayout(before) &&
        readsConvert(after) && !readsConvert(before))
      throw Difference{after, "gained a convert that Triton would fold away"};
    if (kindOf(before) == OpKind::Cat &&
        permutationOf(before, layouts) != permutationOf(after, layouts))
      throw Difference{after, "orders its elements differently"};
  }
}

} // namespace triton_ext

#include "Analysis/Reordering.h"
#include "Check/Difference.h"

#include <set>

namespace triton_ext {

static SmallVector<const Layout *> layoutsOf(ValueRange values,
                                             Layouts &layouts) {
  SmallVector<const Layout *> found;
  for (Value value : values)
    if (const Layout *layout = layouts.of(value))
      found.push_back(layout);
  return found;
}

static bool isSliceOf(const Layout *slice, const Layout *whole, unsigned dim) {
  const Encoding &encoding = *slice->encoding;
  return !whole->known ||
         (encoding.kind == Encoding::Slice && encoding.slicedDim == dim &&
          encoding.parent == whole->encoding);
}

static bool equivalent(const std::optional<LinearLayout> &a, const Layout *b) {
  return a && a->withoutDuplicateRegisters() ==
                  b->linear.withoutDuplicateRegisters();
}

static bool isConsistent(Operation *op, Layouts &layouts) {
  OpKind kind = kindOf(op);
  if (kind == OpKind::Unknown || kind >= OpKind::For || kind == OpKind::Dot ||
      kind == OpKind::Convert)
    return true;
  auto operands = layoutsOf(op->getOperands(), layouts);
  auto results = layoutsOf(op->getResults(), layouts);
  if (kind == OpKind::Gather)
    operands.erase(operands.begin());
  // Scales have the layout of what they scale.
  if (kind == OpKind::Upcast && operands.size() == 2)
    results.push_back(operands.pop_back_val());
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
  case OpKind::Upcast:
    return unpacksPairs(op) ? equivalent(in->linear.unpacked(axisOf(op)), out)
                            : in == out;
  case OpKind::Cat:
  case OpKind::Histogram:
    return true;
  default:
    return in == out;
  }
}

/// Whether `op` may mean something else in other layouts.
static bool dependsOnLayout(Operation *op) {
  return kindOf(op) == OpKind::Unknown || hasEfficientLayout(op) ||
         transposesPacked(op);
}

static bool readsConvert(Operation *op) {
  return stripConverts(op->getOperand(0)) != op->getOperand(0);
}

static bool keptLayouts(Operation *before, Operation *after, Layouts &layouts) {
  return layoutsOf(before->getOperands(), layouts) ==
             layoutsOf(after->getOperands(), layouts) &&
         layoutsOf(before->getResults(), layouts) ==
             layoutsOf(after->getResults(), layouts);
}

/// If two reordered values are combined element by element, their reshapes must
/// still permute the same way if they did before.
static void checkSiblings(const Matches &matches, ModuleOp module,
                          Layouts &layouts) {
  DenseMap<Operation *, Operation *> originals;
  for (auto [before, after] : matches)
    if (mayReorder(before))
      originals[after] = before;
  if (Operation *reshape = findMismatchedReshapes(
          module, layouts,
          [&](Operation *op) { return originals.contains(op); },
          [&](Operation *a, Operation *b) {
            return !permuteAlike(originals.at(a), originals.at(b), layouts);
          }))
    throw Difference{reshape,
                     "permutes its elements differently from its sibling"};
}

void checkLayouts(const Matches &matches, ModuleOp module, Layouts &layouts) {
  for (Operation *op : opsInOrder(module))
    if (!isConsistent(op, layouts))
      throw Difference{
          op, "has operands and results whose layouts do not fit together"};
  checkSiblings(matches, module, layouts);

  ControlFlow flow(module);
  for (const Merge &merge : flow.merges()) {
    SmallVector<Value> values(merge.targets.begin(), merge.targets.end());
    values.append(merge.sourceValues());
    if (!llvm::all_equal(layoutsOf(values, layouts)))
      throw Difference{merge.owner, "carries one value in different layouts"};
  }

  for (auto [before, after] : matches) {
    if (dependsOnLayout(before) && !keptLayouts(before, after, layouts))
      throw Difference{after, "changed layouts that its meaning may depend on"};
    if (kindOf(before) == OpKind::Reshape && hasEfficientLayout(before) &&
        readsConvert(after) && !readsConvert(before))
      throw Difference{after, "gained a convert that Triton would fold away"};
    if (kindOf(before) == OpKind::Cat && !permuteAlike(before, after, layouts))
      throw Difference{after, "orders its elements differently"};
  }
}

void checkStockLayouts(ModuleOp ours, ModuleOp stock, Layouts &layouts) {
  auto signatureOf = [&](Operation *op) {
    std::vector<const void *> signature = {op->getName().getAsOpaquePointer()};
    llvm::append_range(signature, layoutsOf(op->getOperands(), layouts));
    llvm::append_range(signature, layoutsOf(op->getResults(), layouts));
    return signature;
  };
  std::set<std::vector<const void *>> known;
  for (Operation *op : opsInOrder(stock))
    if (treatmentOf(op) >= Treatment::NeedsStock)
      known.insert(signatureOf(op));
  for (Operation *op : opsInOrder(ours))
    if (treatmentOf(op) >= Treatment::NeedsStock &&
        !known.contains(signatureOf(op)))
      throw Difference{op, "has other layouts than stock gives it"};
}

} // namespace triton_ext

#include "Graph/Pins.h"

#include "Graph/Rules.h"
#include "IR/Ops.h"
#include "Lowering/Faults.h"
#include "Lowering/Scans.h"

namespace triton_ext {
namespace {

/// OptimizeThreadLocality makes reshapes that are right for their source's
/// layout alone, yet Triton's canonicalizer folds a convert into them.
bool feedsEfficientReshape(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return kindOf(user) == OpKind::Reshape && hasEfficientLayout(user);
  });
}

/// The canonicalizer also folds a convert on either side into a reshape that
/// may reorder, which then permutes otherwise than in stock and its siblings.
bool mustPermuteAsInStock(Kernel &kernel, Operation *op) {
  return op && mayReorder(op) && kernel.staysAsInStock(op);
}

bool adjoinsStockReshape(Kernel &kernel, ValueRange inputs,
                         ValueRange outputs) {
  auto comesFromOne = [&](Value value) {
    return mustPermuteAsInStock(kernel, stripConverts(value).getDefiningOp());
  };
  auto feedsOne = [&](Value value) {
    return !allUsersPastConverts(value, [&](Operation *user) {
      return !mustPermuteAsInStock(kernel, user);
    });
  };
  return llvm::any_of(inputs, comesFromOne) || llvm::any_of(outputs, feedsOne);
}

/// Stock's layouts are kept only where they are right. For its bits or its
/// order of elements, so is a replicated scan, which we avoid before 3.7 but
/// which need not be wrong.
bool isWrongInStock(Kernel &kernel, Operation *op) {
  OpKind kind = kindOf(op);
  if (kind != OpKind::Reduce && kind != OpKind::Scan && kind != OpKind::Atomic)
    return false;
  const Layout *in = kernel.layouts.of(op->getOperand(0));
  if (!in)
    return false;
  return kind == OpKind::Scan && (kernel.keepsReductionOrder ||
                                  kernel.constraints.keepsTree(op) ||
                                  adjoinsStockReshape(kernel, op->getOperands(),
                                                      op->getResults()))
             ? !scanFindsItsRegisters(in, axisOf(op))
             : !lowersCorrectly(kernel.target, op, in);
}

} // namespace

bool comesFromCat(Value value) {
  Operation *op = stripConverts(value).getDefiningOp();
  return op && kindOf(op) == OpKind::Cat;
}

bool isPinned(Kernel &kernel, Operation *op) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (const Layout *layout = kernel.layouts.of(value))
      if (!layout->known)
        return true;
  if (llvm::any_of(op->getResults(), feedsEfficientReshape))
    return true;
  if ((kernel.staysAsInStock(op) ||
       adjoinsStockReshape(kernel, op->getOperands(), op->getResults())) &&
      !isWrongInStock(kernel, op))
    return true;

  const Target &target = kernel.target;
  switch (kindOf(op)) {
  case OpKind::Reshape:
  case OpKind::Gather:
    return hasEfficientLayout(op);
  case OpKind::Cat: {
    // Any other cat permutes, and its siblings must go on permuting alike.
    Choice present{kernel.layouts.of(op->getOperand(0)),
                   kernel.layouts.of(op->getResult(0))};
    return chooseByOperand(kernel.layouts, op, present.in) != present;
  }
  case OpKind::Reduce:
  case OpKind::Scan:
    // How often the combiner runs depends on the layout.
    return !isComputation(op);
  case OpKind::Atomic:
    // AMD pairs up 16-bit atomics across lanes, and 3.6 widens masked ones,
    // both trusting the layout to be the coalesced one.
    if (target.vendor == Target::Amd &&
        (elementBytes(op->getResult(0).getType()) < 4 ||
         (target.host < k3_7 && maskOf(op))))
      return true;
    [[fallthrough]];
  case OpKind::Load:
  case OpKind::Store:
    return kernel.ordering.isPinned(op) || kernel.expectations.keepsLayout(op);
  case OpKind::LocalLoad:
    return transposesPacked(op);
  case OpKind::Constant:
  case OpKind::MakeRange:
  case OpKind::Splat:
  case OpKind::Unsplat:
  case OpKind::Elementwise:
  case OpKind::ExpandDims:
  case OpKind::Broadcast:
  case OpKind::Trans:
  case OpKind::Join:
  case OpKind::Split:
  case OpKind::Histogram:
  case OpKind::Upcast:
  case OpKind::LocalWrite:
  case OpKind::Assert:
    return false;
  default:
    return true;
  }
}

DenseSet<const Merge *> pinnedMerges(Kernel &kernel) {
  DenseSet<const Merge *> pinned;
  // A convert of an accumulator that is still in flight would read it too soon.
  SmallVector<Value> inFlight;
  for (Operation *op : opsInOrder(kernel.module))
    if (isAsyncDot(op))
      llvm::append_range(inFlight, op->getResults());
  while (!inFlight.empty())
    for (OpOperand &use : inFlight.pop_back_val().getUses())
      if (const Merge *merge = kernel.flow.mergeFedBy(&use))
        if (pinned.insert(merge).second)
          inFlight.append(merge->targets);

  for (const Merge &merge : kernel.flow.merges()) {
    auto sources = llvm::map_to_vector(
        merge.sources, [](OpOperand *source) { return source->get(); });
    if (const Layout *layout = kernel.layouts.of(merge.targets.front()))
      if (!layout->known || kernel.staysAsInStock(merge.owner) ||
          llvm::any_of(merge.targets, feedsEfficientReshape) ||
          adjoinsStockReshape(kernel, sources, merge.targets))
        pinned.insert(&merge);
  }
  return pinned;
}

} // namespace triton_ext

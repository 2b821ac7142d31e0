#include "Graph/Pins.h"

#include "Graph/Rules.h"
#include "Lowering/Faults.h"

namespace triton_ext {

/// OptimizeThreadLocality makes reshapes that are correct only for their
/// source's layout, yet Triton's canonicalizer folds a convert into them.
static bool feedsEfficientReshape(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return kindOf(user) == OpKind::Reshape && hasEfficientLayout(user);
  });
}

/// The canonicalizer also folds a convert on either side into a reshape that
/// may reorder, which then permutes differently from stock's and from its
/// siblings.
static bool mustPermuteAsInStock(Kernel &kernel, Operation *op) {
  return op && mayReorder(op) && kernel.staysAsInStock(op);
}

static bool adjoinsStockReshape(Kernel &kernel, ValueRange inputs,
                                ValueRange outputs) {
  auto comesFromOne = [&](Value value) {
    return mustPermuteAsInStock(kernel, producerOf(value));
  };
  auto feedsOne = [&](Value value) {
    return !allUsersPastConverts(value, [&](Operation *user) {
      return !mustPermuteAsInStock(kernel, user);
    });
  };
  return llvm::any_of(inputs, comesFromOne) || llvm::any_of(outputs, feedsOne);
}

/// Whether stock's layout is miscompiled, and so must not be kept. Before 3.7
/// we avoid replicated scans, but they need not be wrong. So one is kept if its
/// reduction order or its order of elements matters.
static bool isWrongInStock(Kernel &kernel, Operation *op) {
  const Layout *in =
      isa<ReduceOrScanOp, AtomicOp>(op) ? kernel.layouts.ofSource(op) : nullptr;
  if (!in)
    return false;
  return isa<ScanOp>(op) && (kernel.keepsReductionOrder ||
                             kernel.constraints.keepsTree(op) ||
                             adjoinsStockReshape(kernel, op->getOperands(),
                                                 op->getResults()))
             ? !scanFindsItsRegisters(in, axisOf(op))
             : !lowersCorrectly(kernel.target, op, in);
}

bool comesFromCat(Value value) {
  return kindOf(producerOf(value)) == OpKind::Cat;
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
    // Any other cat permutes, and its siblings must go on permuting the same
    // way.
    Choice present{kernel.layouts.ofSource(op), kernel.layouts.ofResult(op)};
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
         (target.host < k3_7 && cast<AtomicOp>(op).getMask())))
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
  for (Value value :
       forwardSlice(inFlight, kernel.flow, [](auto &) { return false; }))
    if (const Merge *merge = kernel.flow.mergeOf(value))
      pinned.insert(merge);

  for (const Merge &merge : kernel.flow.merges()) {
    if (const Layout *layout = kernel.layouts.of(merge.targets.front()))
      if (!layout->known || kernel.staysAsInStock(merge.owner) ||
          llvm::any_of(merge.targets, feedsEfficientReshape) ||
          adjoinsStockReshape(kernel, merge.sourceValues(), merge.targets))
        pinned.insert(&merge);
  }
  return pinned;
}

} // namespace triton_ext

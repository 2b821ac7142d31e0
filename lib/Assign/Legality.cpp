#include "Assign/Legality.h"

#include "IR/Ops.h"
#include "Lowering/Scans.h"

namespace triton_ext {
namespace {

/// LLVM takes minutes over code that is unrolled much further than this.
constexpr unsigned kMaxElementsPerThread = 64;

bool isReplicated(const LinearLayout &layout) {
  return layout.threadCopies() > 1 || layout.hasDuplicateRegisters();
}

bool hasAdjacentLanes(const LinearLayout &layout, Basis axis) {
  unsigned bits = 0;
  for (auto [bit, basis] : llvm::enumerate(layout.lane))
    bits |= unsigned(bool(basis & axis)) << bit;
  return !bits || llvm::isShiftedMask_32(bits);
}

/// Before 3.8, a reduce across warps finds a thread's place along the axis as
/// though each dimension had its bits of `level` side by side.
bool findsAxis(const LinearLayout &layout, ArrayRef<Basis> level,
               unsigned axis) {
  Dims dims;
  for (Basis basis : level)
    if (basis)
      dims.push_back(dimOf(layout.shape, basis));
  Dims grouped = dims;
  llvm::stable_sort(grouped, [&](unsigned a, unsigned b) {
    return llvm::find(dims, a) < llvm::find(dims, b);
  });
  return llvm::equal(dims, grouped, [&](unsigned a, unsigned b) {
    return (a == axis) == (b == axis);
  });
}

bool isLegalAtomic(const Target &target, Operation *op,
                   const LinearLayout &layout) {
  // Triton masks out the copies in other threads, but applies each register.
  if (layout.hasDuplicateRegisters())
    return false;
  // A thread's second compare-and-swap takes the wrong member of its result.
  if (target.vendor == Target::Amd && target.host < k3_7 &&
      isCompareAndSwap(op) && !layout.reg.empty())
    return false;
  if (target.host >= k3_8 || !isReplicated(layout))
    return true;
  // Every copy of a thread would act, or all but one would miss the result.
  if (target.vendor == Target::Amd)
    return !isCompareAndSwap(op) && op->use_empty();
  // The copies would get the results with their registers permuted.
  return op->use_empty() || layout.elementsPerThread() == 1;
}

/// Triton's canonicalizer folds a convert into the cat before it, going by the
/// number of registers alone. That is right only if the copies lie alike.
bool mayFollowCat(const Target &target, const LinearLayout &cat,
                  const LinearLayout &layout) {
  bool folds = target.host >= k3_8
                   ? layout.elementsPerThread() == cat.elementsPerThread()
                   : layout.reg.size() >= cat.reg.size();
  auto alike = [](ArrayRef<Basis> a, ArrayRef<Basis> b) {
    return llvm::equal(a, b, [](Basis x, Basis y) { return !x == !y; });
  };
  return !folds ||
         (alike(cat.reg, layout.reg) && alike(cat.lane, layout.lane) &&
          alike(cat.warp, layout.warp));
}

SmallVector<Value> operandsOf(const Variable &variable) {
  SmallVector<Value> operands;
  for (Operation *op : variable.ops)
    llvm::append_range(operands, op->getOperands());
  if (variable.merge)
    for (OpOperand *source : variable.merge->sources)
      operands.push_back(source->get());
  return operands;
}

/// Each group of bytes takes the scale of its first element.
bool isLegalUpcast(const Kernel &kernel, Operation *op, Choice choice) {
  const LinearLayout &in = choice.in->linear;
  if (in.hasDuplicateRegisters() || in.elementsPerThread() < kUpcastGroup)
    return false;
  unsigned bits = llvm::Log2_32(kUpcastGroup) + unpacksPairs(op);
  return op->getNumOperands() == 1 ||
         !countBases(ArrayRef(choice.out->linear.reg).take_front(bits),
                     kernel.axes.varyingBits(op->getOperand(1)));
}

/// Layouts that verify, but that some release lowers wrongly or not at all.
bool lowersCorrectly(const Kernel &kernel, Operation *op, Choice choice) {
  const Target &target = kernel.target;
  const Layout *in = choice.in;
  const LinearLayout &layout = in->linear;
  switch (kindOf(op)) {
  case OpKind::Scan:
    return in->is(Encoding::Blocked) && scanFindsItsRegisters(in, axisOf(op)) &&
           !countBases(layout.block, maskOf(in->shape(), axisOf(op))) &&
           (target.host >= k3_7 || !isReplicated(layout));
  case OpKind::Reduce: {
    Basis axis = maskOf(in->shape(), axisOf(op));
    return (target.host >= k3_7 || !countBases(layout.block, axis)) &&
           (target.host >= k3_8 ||
            (hasAdjacentLanes(layout, axis) &&
             (!countBases(layout.warp, axis) ||
              (findsAxis(layout, layout.lane, axisOf(op)) &&
               findsAxis(layout, layout.warp, axisOf(op))))));
  }
  case OpKind::Cat:
    return !isReplicated(layout);
  case OpKind::Upcast:
    return isLegalUpcast(kernel, op, choice);
  case OpKind::Atomic:
    return isLegalAtomic(target, op, layout);
  default:
    return true;
  }
}

/// Stock's layouts are kept only where they are right. For its bits, so is a
/// replicated scan, which we avoid before 3.7 but which need not be wrong.
bool isWrongInStock(Kernel &kernel, Operation *op) {
  OpKind kind = kindOf(op);
  if (kind != OpKind::Reduce && kind != OpKind::Scan && kind != OpKind::Atomic)
    return false;
  const Layout *in = kernel.layouts.of(op->getOperand(0));
  if (!in)
    return false;
  return kind == OpKind::Scan && kernel.keepsOrder
             ? !scanFindsItsRegisters(in, axisOf(op))
             : !lowersCorrectly(kernel, op, {in, nullptr});
}

/// OptimizeThreadLocality makes reshapes that are right for their source's
/// layout alone, yet Triton's canonicalizer folds a convert into them.
bool feedsEfficientReshape(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return kindOf(user) == OpKind::Reshape && hasEfficientLayout(user);
  });
}

/// Before 3.8, Triton aborts on a WMMA layout over part of a tile.
bool cutsWmmaTile(const Layout *layout) {
  const Encoding *root = layout ? &layout->encoding->unsliced() : nullptr;
  if (root && root->kind == Encoding::DotOperand)
    root = root->parent;
  return root && root->kind == Encoding::Wmma &&
         llvm::any_of(layout->shape().take_back(2),
                      [](int64_t size) { return size > 1 && size < 16; });
}

/// Such an op emits no code, however many elements a thread holds.
bool onlyRenames(const Variable &variable) {
  return variable.op() && (kindOf(variable.op()) == OpKind::Trans ||
                           kindOf(variable.op()) == OpKind::Reshape);
}

bool mayHoldOperandLayout(const Variable &variable) {
  if (variable.ops.empty())
    return false;
  using enum OpKind;
  return llvm::is_contained({Elementwise, ExpandDims, Broadcast, Reshape, Trans,
                             Join, Split, Load, LocalLoad, Constant, Splat,
                             MakeRange, Upcast},
                            kindOf(variable.ops.front()));
}

} // namespace

bool mergesNeedOneSpelling(const Target &target) {
  return target.vendor == Target::Amd && target.host < k3_8;
}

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
  if (kernel.asInStock.contains(op) && !isWrongInStock(kernel, op))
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

  for (const Merge &merge : kernel.flow.merges())
    if (const Layout *layout = kernel.layouts.of(merge.targets.front()))
      if (!layout->known || kernel.asInStock.contains(merge.owner) ||
          llvm::any_of(merge.targets, feedsEfficientReshape))
        pinned.insert(&merge);
  return pinned;
}

bool isLegal(Kernel &kernel, const Variable &variable, Choice choice) {
  if (!choice.in->known || (choice.out && !choice.out->known))
    return false;
  if (kernel.target.host < k3_8 &&
      (cutsWmmaTile(choice.in) || cutsWmmaTile(choice.out)))
    return false;
  const LinearLayout &layout = choice.in->linear;
  const LinearLayout &present = variable.present.in->linear;
  if (layout.lane.size() != present.lane.size() ||
      layout.warp.size() != present.warp.size() ||
      layout.block.size() != present.block.size())
    return false;
  if (!onlyRenames(variable) &&
      layout.elementsPerThread() >
          std::max(kMaxElementsPerThread, 4 * present.elementsPerThread()))
    return false;
  // A histogram counts duplicate registers twice, and Triton's canonicalizer
  // would fold away any convert that stood between it and such a vector.
  if (layout.shape.size() == 1 && layout.hasDuplicateRegisters())
    return false;
  if (choice.in->encoding->unsliced().kind == Encoding::DotOperand &&
      choice != variable.present && !mayHoldOperandLayout(variable))
    return false;
  // Every choice of a cat has its copies where the present one has them.
  for (Value operand : operandsOf(variable))
    if (comesFromCat(operand) && shapeOf(operand) == choice.in->shape() &&
        !mayFollowCat(kernel.target,
                      kernel.layouts.of(stripConverts(operand))->linear,
                      layout))
      return false;

  return llvm::all_of(variable.ops, [&](Operation *op) {
    // Which block touches an address is not ours to change.
    if (!isComputation(op) && layout.block != present.block)
      return false;
    return layout.warpCopies() <= kernel.ordering.maxWarpCopies(op) &&
           lowersCorrectly(kernel, op, choice);
  });
}

Operation *findOpWithoutLayout(const Graph &graph) {
  for (const Variable &variable : graph.variables)
    if (Operation *op = variable.op())
      if (kindOf(op) == OpKind::Upcast &&
          !lowersCorrectly(graph.kernel, op, variable.choices.front()))
        return op;
  return nullptr;
}

} // namespace triton_ext

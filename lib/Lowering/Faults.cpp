#include "Lowering/Faults.h"

#include "IR/Ops.h"
#include "Lowering/Scans.h"

namespace triton_ext {
namespace {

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

} // namespace

bool lowersCorrectly(const Target &target, Operation *op, const Layout *in) {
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
  case OpKind::Atomic:
    return isLegalAtomic(target, op, layout);
  default:
    return true;
  }
}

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

bool cutsWmmaTile(const Layout *layout) {
  const Encoding *root = layout ? &layout->encoding->unsliced() : nullptr;
  if (root && root->kind == Encoding::DotOperand)
    root = root->parent;
  return root && root->kind == Encoding::Wmma &&
         llvm::any_of(layout->shape().take_back(2),
                      [](int64_t size) { return size > 1 && size < 16; });
}

bool upcastsCorrectly(Operation *op, const LinearLayout &in,
                      const LinearLayout &out, Basis scaleVaries) {
  if (in.hasDuplicateRegisters() || in.elementsPerThread() < kUpcastGroup)
    return false;
  unsigned bits = llvm::Log2_32(kUpcastGroup) + unpacksPairs(op);
  return op->getNumOperands() == 1 ||
         !countBases(ArrayRef(out.reg).take_front(bits), scaleVaries);
}

bool isPossiblyMiscompiled(const Target &target, Operation *op,
                           Layouts &layouts) {
  // Such a scan aborts, and a small one has no layout without copies.
  if (kindOf(op) == OpKind::Scan && target.host < k3_7)
    return layouts.of(op->getOperand(0))->linear.hasDuplicateRegisters();
  // A convert may have been folded into a cat already.
  return kindOf(op) == OpKind::Cat ||
         (target.host < k3_8 &&
          llvm::any_of(
              op->getResults(),
              [&](Value result) { return cutsWmmaTile(layouts.of(result)); }));
}

bool mergesNeedOneEncoding(const Target &target) {
  return target.vendor == Target::Amd && target.host < k3_8;
}

} // namespace triton_ext

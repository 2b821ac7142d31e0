#include "Lowering/Faults.h"

#include "IR/Views.h"

namespace triton_ext {

static bool hasAdjacentLanes(const LinearLayout &layout, Basis axis) {
  unsigned bits = 0;
  for (auto [bit, basis] : llvm::enumerate(layout.lane))
    bits |= unsigned(bool(basis & axis)) << bit;
  return !bits || llvm::isShiftedMask_32(bits);
}

/// Before 3.8, a reduce across warps computes a thread's position along the
/// axis as if each dimension's bits of `level` were adjacent.
static bool findsAxis(const LinearLayout &layout, ArrayRef<Basis> level,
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

static bool isLegalAtomic(const Target &target, Operation *op,
                          const LinearLayout &layout) {
  // Triton masks out the copies in other threads, but applies each register.
  if (layout.hasDuplicateRegisters())
    return false;
  // A thread's second compare-and-swap takes the wrong member of its result.
  if (target.vendor == Target::Amd && target.host < k3_7 &&
      isCompareAndSwap(op) && !layout.reg.empty())
    return false;
  if (target.host >= k3_8 || !layout.isReplicated())
    return true;
  // Every copy of a thread would act, or all but one would miss the result.
  if (target.vendor == Target::Amd)
    return !isCompareAndSwap(op) && op->use_empty();
  // The copies would get the results with their registers permuted.
  return op->use_empty() || layout.elementsPerThread() == 1;
}

bool scanFindsItsRegisters(const Layout *blocked, unsigned axis) {
  if (!blocked->is(Encoding::Blocked))
    return false;
  LinearLayout layout = blocked->linear.withoutDuplicateRegisters();
  ArrayRef<int64_t> shape = layout.shape;

  // How many bits of each dimension Triton takes to be contiguous in a thread.
  // It visits each dimension once, in the order of the register bases.
  Dims own(shape.size(), 0);
  unsigned previous = 0;
  for (Basis basis : layout.reg) {
    unsigned dim = dimOf(shape, basis);
    if (basis != strideOf(shape, dim) << own[dim] ||
        (own[dim] && dim != previous))
      break;
    ++own[previous = dim];
  }

  // It expects those bits first and then the tile's repetitions, both in the
  // layout's dimension order.
  SmallVector<bool> isAlongAxis;
  for (bool repeats : {false, true})
    for (unsigned dim : blocked->encoding->order) {
      unsigned all = countBases(layout.reg, maskOf(shape, dim));
      isAlongAxis.append(repeats ? all - own[dim] : own[dim], dim == axis);
    }
  Basis along = maskOf(shape, axis);
  if (!llvm::equal(isAlongAxis, layout.reg, [&](bool expected, Basis basis) {
        return expected == bool(basis & along);
      }))
    return false;

  // If one thread holds the whole axis in several groups, Triton adds to each
  // later group its own total instead of the preceding one.
  return countBases(layout.lane, along) || countBases(layout.warp, along) ||
         !own[axis] || own[axis] == countBases(layout.reg, along);
}

bool lowersCorrectly(const Target &target, Operation *op, const Layout *in) {
  const LinearLayout &layout = in->linear;
  switch (kindOf(op)) {
  case OpKind::Scan:
    return in->is(Encoding::Blocked) && scanFindsItsRegisters(in, axisOf(op)) &&
           !countBases(layout.block, cast<ReduceOrScanOp>(op).getAxisBits()) &&
           (target.host >= k3_7 || !layout.isReplicated());
  case OpKind::Reduce: {
    Basis axis = cast<ReduceOrScanOp>(op).getAxisBits();
    return (target.host >= k3_7 || !countBases(layout.block, axis)) &&
           (target.host >= k3_8 ||
            (hasAdjacentLanes(layout, axis) &&
             (!countBases(layout.warp, axis) ||
              (findsAxis(layout, layout.lane, axisOf(op)) &&
               findsAxis(layout, layout.warp, axisOf(op))))));
  }
  case OpKind::Cat:
    return !layout.isReplicated();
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
  // A scan with duplicate registers aborts, and a small one always has them.
  if (auto scan = dyn_cast<ScanOp>(op); scan && target.host < k3_7)
    return layouts.of(scan.getSrc())->linear.hasDuplicateRegisters();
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

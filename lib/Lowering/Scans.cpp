#include "Lowering/Scans.h"

namespace triton_ext {

bool scanFindsItsRegisters(const Layout *blocked, unsigned axis) {
  if (!blocked->is(Encoding::Blocked))
    return false;
  LinearLayout layout = blocked->linear.withoutDuplicateRegisters();
  ArrayRef<int64_t> shape = layout.shape;

  // The bits of each dimension that it takes for one thread's neighbours. It
  // goes through the dimensions once, as the registers first name them.
  Dims own(shape.size(), 0);
  unsigned previous = 0;
  for (Basis basis : layout.reg) {
    unsigned dim = dimOf(shape, basis);
    if (basis != strideOf(shape, dim) << own[dim] ||
        (own[dim] && dim != previous))
      break;
    ++own[previous = dim];
  }

  // It expects those first and the repeats after, both in the layout's order.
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

  // With the whole axis in one thread, it adds a later group's own total to the
  // group, in place of the total before it.
  return countBases(layout.lane, along) || countBases(layout.warp, along) ||
         !own[axis] || own[axis] == countBases(layout.reg, along);
}

} // namespace triton_ext

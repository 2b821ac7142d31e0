#include "Lowering/Gathers.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace triton_ext {

bool gathersByShuffles(const LinearLayout &source, const LinearLayout &indices,
                       unsigned axis) {
  auto columns = [&](const LinearLayout &layout, Bases LinearLayout::*level) {
    return llvm::map_to_vector(layout.*level, [&](Basis basis) {
      unsigned dim = dimOf(layout.shape, basis);
      return !basis || dim == axis
                 ? std::pair(axis, Basis(0))
                 : std::pair(dim, basis / strideOf(layout.shape, dim));
    });
  };
  for (const LinearLayout *layout : {&source, &indices})
    if (countBases(layout->warp, maskOf(layout->shape, axis)) ||
        countBases(layout->block, maskOf(layout->shape, axis)))
      return false;
  return llvm::all_of(std::array{&LinearLayout::lane, &LinearLayout::warp,
                                 &LinearLayout::block},
                      [&](auto level) {
                        return columns(source, level) ==
                               columns(indices, level);
                      });
}

double shufflesOnceTiled(const LinearLayout &source,
                         const LinearLayout &indices, unsigned axis) {
  // Lanes go along the axis first, and warps only across it.
  double length = source.shape[axis], lanes = 1u << source.lane.size();
  double columns = (1u << indexBits(source.shape)) / length;
  double along = std::min(length, lanes);
  double across = lanes / along * (1u << source.warp.size());
  double picks = std::max<double>(indices.shape[axis], length) / along;
  return std::max(columns / across, 1.0) * picks * length / along;
}

} // namespace triton_ext

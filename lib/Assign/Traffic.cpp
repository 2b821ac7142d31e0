#include "Assign/Traffic.h"

#include "IR/Ops.h"

namespace triton_ext {

static constexpr unsigned kSectorBytes = 32, kCacheLineBytes = 128;
/// What each doubling of the gap between lanes adds to a scattered access.
static constexpr double kGapPenalty = 0.1;

/// How many aligned `granule`s a warp touches, if each lane touches `bytes` and
/// each lane bit moves it by one of the ascending `strides`.
static double footprint(ArrayRef<uint64_t> strides, double bytes,
                        double granule) {
  double runs = 1;
  for (uint64_t stride : strides) {
    if (stride <= std::max(bytes, granule))
      bytes += stride;
    else
      runs *= 2;
  }
  return runs * std::ceil(bytes / granule);
}

Traffic trafficOf(const Kernel &kernel, Operation *access,
                  const LinearLayout &layout) {
  Value pointer = access->getOperand(0);
  OpKind kind = kindOf(access);
  unsigned vector = 1;
  for (unsigned dim = 0; dim < layout.shape.size(); ++dim)
    if (unsigned run = layout.runAlong(dim); run > 1)
      vector = std::min(run, kernel.axes.maxVector(access, dim));
  if (kind == OpKind::Atomic && kernel.target.vendor == Target::Amd)
    vector = 1;
  double instructions = layout.elementsPerThread() / vector;

  SmallVector<uint64_t, 6> strides;
  for (Basis basis : layout.lane)
    if (basis)
      strides.push_back(kernel.addresses.stride(pointer, llvm::Log2_32(basis)));
  llvm::sort(strides);

  double scale = instructions;
  // Strides that we had to guess may be small, and then it pays to keep
  // neighbours in neighbouring lanes.
  if (!strides.empty() && strides.front() >= Addresses::kLeastGuess)
    if (Basis first = layout.lane.front()) {
      Basis gap = first / strideOf(layout.shape, dimOf(layout.shape, first));
      scale *= 1 + kGapPenalty * llvm::Log2_32(std::max(gap / vector, 1u));
    }
  // Of the warps that hold an element, only one writes it.
  if (kind != OpKind::Load)
    scale /= layout.warpCopies();
  double bytes = vector * pointeeBytes(pointer.getType());
  return {instructions, scale * footprint(strides, bytes, kCacheLineBytes),
          scale * footprint(strides, bytes, kSectorBytes)};
}

} // namespace triton_ext

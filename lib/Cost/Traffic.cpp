#include "Cost/Traffic.h"

#include "Cost/CostTable.h"
#include "IR/Ops.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

static constexpr unsigned kSectorBytes = 32, kCacheLineBytes = 128;
/// What each doubling of the gap between lanes adds to a scattered access.
static constexpr double kGapPenalty = 0.1;

/// The most that Triton is ever told about a pointer argument.
static constexpr int64_t kKnownAlignment = 16;

/// What divides the start of each row of neighbours, up to a sector.
static uint64_t rowAlignment(const Kernel &kernel, Value pointer) {
  ArrayRef<int64_t> shape = shapeOf(pointer);
  uint64_t alignment = kSectorBytes;
  for (auto [dim, axis] : llvm::enumerate(kernel.axes.of(pointer))) {
    int64_t rowBytes = axis.contiguity * pointeeBytes(pointer.getType());
    if (axis.contiguity > 1 &&
        axis.divisibility < std::min(rowBytes, kKnownAlignment))
      alignment = std::min<uint64_t>(alignment, axis.divisibility);
    if (axis.contiguity > 1 || shape[dim] == 1)
      continue;
    uint64_t stride =
        kernel.addresses.stride(pointer, llvm::Log2_32(strideOf(shape, dim)));
    if (stride > kSectorBytes)
      alignment = llvm::MinAlign(alignment, stride);
  }
  return alignment;
}

/// How many aligned `granule`s a warp touches on average, if each lane touches
/// `bytes` and each lane bit moves it by one of the ascending `strides`.
static double footprint(ArrayRef<uint64_t> strides, double bytes,
                        double alignment, double granule) {
  double runs = 1;
  for (uint64_t stride : strides) {
    if (stride <= std::max(bytes, granule))
      bytes += stride;
    else
      runs *= 2;
  }
  if (alignment < std::min<double>(bytes, kSectorBytes))
    return runs * (1 + (bytes - alignment) / granule);
  return runs * std::ceil(bytes / granule);
}

Traffic trafficOf(const Kernel &kernel, Operation *access,
                  const LinearLayout &layout) {
  Value pointer = access->getOperand(0);
  bool reads = globalEffectOf(access) == Effect::Reads;
  unsigned vector = 1, neighbours = 1;
  for (unsigned dim = 0; dim < layout.shape.size(); ++dim)
    if (unsigned run = layout.runAlong(dim); run > 1) {
      vector = std::min(run, kernel.axes.maxVector(access, dim));
      neighbours =
          std::min<int64_t>(run, kernel.axes.of(pointer)[dim].contiguity);
    }
  if (kindOf(access) == OpKind::Atomic)
    vector = std::min(vector, widestAtomic(kernel.target, access));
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
  if (!reads)
    scale /= layout.warpCopies();
  double bytes = vector * pointeeBytes(pointer.getType());
  double alignment = rowAlignment(kernel, pointer);
  auto touched = [&](double granule) {
    double apart = scale * footprint(strides, bytes, alignment, granule);
    if (!reads || neighbours <= vector)
      return apart;
    // A thread's next vector lies beside its last, and so mostly in the cache.
    double parts = neighbours / vector;
    double together =
        scale / parts * footprint(strides, bytes * parts, alignment, granule);
    return together + (1 - kRefetchHitRate) * (apart - together);
  };
  return {instructions, touched(kCacheLineBytes), touched(kSectorBytes)};
}

} // namespace triton_ext

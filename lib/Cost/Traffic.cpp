#include "Cost/Traffic.h"

#include "Cost/Parameters.h"
#include "Lowering/Instructions.h"

namespace triton_ext {

/// The most that Triton is ever told about a pointer argument.
static constexpr int64_t kKnownAlignment = 16;

static uint64_t strideAt(const Kernel &kernel, const AddressOperands &address,
                         unsigned bit) {
  return kernel.addresses.stride(address.tensor, bit) * address.unitBytes;
}

/// What divides the start of each contiguous row, up to a sector.
static uint64_t rowAlignment(const Kernel &kernel,
                             const AddressOperands &address) {
  ArrayRef<int64_t> shape = shapeOf(address.tensor);
  uint64_t alignment = kSectorBytes;
  for (auto [dim, axis] : llvm::enumerate(kernel.axes.of(address.tensor))) {
    int64_t rowBytes = axis.contiguity * address.elementBytes;
    int64_t divisor = axis.divisibility * address.unitBytes;
    if (address.base)
      divisor = std::min(divisor, kernel.axes.of(address.base)[0].divisibility);
    if (axis.contiguity > 1 && divisor < std::min(rowBytes, kKnownAlignment))
      alignment = std::min<uint64_t>(alignment, divisor);
    if (axis.contiguity > 1 || shape[dim] == 1)
      continue;
    uint64_t stride =
        strideAt(kernel, address, llvm::Log2_32(strideOf(shape, dim)));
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

/// The strides of the index bits that move the address, ascending.
static SmallVector<uint64_t, 16> allStrides(const Kernel &kernel,
                                            const AddressOperands &address) {
  SmallVector<uint64_t, 16> strides;
  for (unsigned bit = 0; bit < indexBits(shapeOf(address.tensor)); ++bit)
    if (uint64_t stride = strideAt(kernel, address, bit))
      strides.push_back(stride);
  llvm::sort(strides);
  return strides;
}

/// How many times over the warps halve each cache line between them.
static unsigned lineSplits(const Kernel &kernel, const AddressOperands &address,
                           const LinearLayout &layout) {
  return llvm::count_if(layout.warp, [&](Basis basis) {
    uint64_t stride =
        basis ? strideAt(kernel, address, llvm::Log2_32(basis)) : 0;
    return stride && stride < kCacheLineBytes;
  });
}

/// How many times over one instruction skips cache lines that another reaches.
static unsigned scatters(ArrayRef<uint64_t> allStrides,
                         ArrayRef<uint64_t> laneStrides) {
  if (laneStrides.empty())
    return 0;
  auto isNearer = [&](uint64_t stride) {
    return kCacheLineBytes <= stride && stride < laneStrides.back();
  };
  int skipped = llvm::count_if(allStrides, isNearer) -
                llvm::count_if(laneStrides, isNearer);
  return std::clamp<int>(skipped, 0, model::kMaxScatters);
}

static unsigned widestAlong(const Kernel &kernel, Operation *access,
                            unsigned dim) {
  AddressOperands address = addressOperandsOf(access);
  // AMD's loads need no alignment, so LLVM merges contiguous ones that have no
  // mask.
  if (kernel.target.vendor == Target::Amd && kindOf(access) == OpKind::Load &&
      !address.mask && isPlainRead(access))
    return std::min<int64_t>(kernel.axes.of(address.tensor)[dim].contiguity,
                             kKnownAlignment / address.elementBytes);
  return kernel.axes.maxVector(access, dim);
}

unsigned vectorWidth(const Kernel &kernel, Operation *access,
                     const LinearLayout &layout) {
  unsigned vector = 1;
  for (unsigned dim = 0; dim < layout.shape.size(); ++dim)
    if (unsigned run = layout.runAlong(dim); run > 1)
      vector = std::min(run, widestAlong(kernel, access, dim));
  return isAtomic(access)
             ? std::min(vector, widestAtomic(kernel.target, access))
             : vector;
}

/// LLVM also merges AMD's loads of the fields of a thread's records, unless
/// they are buffer loads that have a mask or are narrower than a word. Gives
/// the elements in each merged load, or one.
static unsigned mergedWithFields(const Kernel &kernel, Operation *access,
                                 const LinearLayout &layout) {
  AddressOperands own = addressOperandsOf(access);
  if (kernel.target.vendor != Target::Amd ||
      infoOf(access).global != Effect::Reads || isUnrepeatable(access) ||
      (own.base ? own.mask || own.elementBytes < 4 : !isa<LoadOp>(access)))
    return 1;
  uint64_t record = 0, bytes = 0;
  for (Basis basis : layout.reg) {
    if (!basis || (own.mask && kernel.axes.varyingBits(own.mask) & basis))
      break;
    uint64_t stride = strideAt(kernel, own, llvm::Log2_32(basis));
    if (record && stride != bytes)
      break;
    record = record ? record : stride;
    bytes = 2 * stride;
  }
  if (record <= own.elementBytes || record > kKnownAlignment)
    return 1;
  auto startOf = [&](const AddressOperands &address) {
    return kernel.addresses.offsets(address.tensor).front() *
               address.unitBytes +
           (address.base ? kernel.addresses.offsets(address.base).front() : 0);
  };
  auto basesOf = [&](const AddressOperands &address) -> auto & {
    return kernel.addresses.bases(address.base ? address.base : address.tensor);
  };
  uint64_t fields = llvm::count_if(*access->getBlock(), [&](Operation &op) {
    if (op.getName() != access->getName())
      return false;
    AddressOperands other = addressOperandsOf(&op);
    return other && other.mask == own.mask && basesOf(other) == basesOf(own) &&
           startOf(other) / record == startOf(own) / record;
  });
  return fields * own.elementBytes == record
             ? std::min<uint64_t>(bytes, kKnownAlignment) / own.elementBytes
             : 1;
}

Traffic trafficOf(const Kernel &kernel, Operation *access,
                  const LinearLayout &layout) {
  AddressOperands address = addressOperandsOf(access);
  unsigned vector = vectorWidth(kernel, access, layout);
  vector = std::max(vector, mergedWithFields(kernel, access, layout));
  double instructions = double(layout.elementsPerThread()) / vector;

  SmallVector<uint64_t, 6> strides;
  for (Basis basis : layout.lane)
    if (basis)
      strides.push_back(strideAt(kernel, address, llvm::Log2_32(basis)));
  llvm::sort(strides);

  double scale = instructions;
  if (!strides.empty() && strides.front() >= model::kFarApart)
    if (Basis first = layout.lane.front()) {
      Basis gap = first / strideOf(layout.shape, dimOf(layout.shape, first));
      scale *= 1 + (strides.front() >= Addresses::kMinGuess
                        ? model::kGuessedGapPenalty
                        : model::kGapPenalty) *
                       llvm::Log2_32(std::max(gap / vector, 1u));
    }
  // Of the warps that hold an element, only one writes it.
  if (infoOf(access).global != Effect::Reads)
    scale /= layout.warpCopies();
  double alignment = rowAlignment(kernel, address);
  auto touched = [&](double granule) {
    return scale * footprint(strides, vector * address.elementBytes, alignment,
                             granule);
  };
  double sectors = touched(kSectorBytes);
  auto all = allStrides(kernel, address);
  double warps = 1u << (layout.warp.size() + countBases(layout.block));
  double least = std::min(
      footprint(all, address.elementBytes, alignment, kSectorBytes) / warps,
      sectors);
  double bytes = std::min(std::ldexp(address.elementBytes, all.size()) / warps,
                          least * kSectorBytes);
  bytes *= 1 + model::kSplitPenalty * lineSplits(kernel, address, layout) +
           model::kScatterPenalty * scatters(all, strides);
  return {instructions, touched(kCacheLineBytes), sectors, least, bytes};
}

} // namespace triton_ext
